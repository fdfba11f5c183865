#include "export/output.h"

#include <errno.h>

#include "base/words.h"

#define DRAIN_SIZE (256 << 10)

struct error *output_open(struct output *output, int fd, const char *path, bool always_gzip)
{
    // Level 3 is twice as fast as the default, for a file a little larger; T does not compress.
    const char *mode = always_gzip || ends_with(path, ".gz") ? "w3" : "wT";
    *output = (struct output){.file = gzdopen(fd, mode), .path = path};
    if (output->file)
        return NULL;
    close(fd);
    return error_no_memory();
}

static struct error *write_pending(struct output *output)
{
    struct buffer *pending = &output->pending;
    if (pending->failed)
        return error_no_memory();
    if (gzfwrite(pending->data, 1, pending->size, output->file) != pending->size)
        return error_os(errno, "cannot write '%s'", output->path);
    pending->size = 0;
    return NULL;
}

struct error *output_drain(struct output *output)
{
    return output->pending.size >= DRAIN_SIZE || output->pending.failed ? write_pending(output)
                                                                        : NULL;
}

struct error *output_finish(struct output *output)
{
    struct error *error = write_pending(output);
    if (!error && gzclose(TAKE(output->file)) != Z_OK)
        return error_os(errno, "cannot write '%s'", output->path);
    return error;
}

void scoped_output(struct output *output)
{
    if (output->file)
        gzclose(output->file);
    buffer_free(&output->pending);
}
