#include "console/reports/stored_file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "console/fleet/records.h"

static void name_part(const char *file, json_int_t part, char key[BLOB_KEY_SIZE])
{
    snprintf(key, BLOB_KEY_SIZE, "%s/%lld", file, part);
}

struct error *stored_file_part(struct console *console, const json_t *file, json_int_t part,
                               struct buffer *out)
{
    char key[BLOB_KEY_SIZE];
    name_part(json_text(file, "key"), part, key);
    return blobs_get(console->blobs, key, out);
}

struct error *stored_file_fetch(const json_t *file, const struct workspace *workspace,
                                const char *name, struct tending tending)
{
    unlinkat(workspace->fd, name, 0);
    SCOPED(fd) int fd = openat(workspace->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written = fd >= 0;
    for (json_int_t part = 0; is_written && part < json_whole(file, "parts"); part++) {
        SCOPED(buffer) struct buffer bytes = {0};
        struct error *error =
            tend(tending) ?: stored_file_part(workspace->console, file, part, &bytes);
        if (error)
            return error;
        is_written = file_write(fd, bytes.data, bytes.size);
    }
    return is_written
               ? NULL
               : error_new(ERROR_BUSY, "cannot write to the server's cache: %m; check its --data");
}

struct error *read_part(int fd, struct buffer *out)
{
    uint8_t *room = buffer_room(out, PART_SIZE);
    if (!room)
        return error_no_memory();
    ssize_t got = read(fd, room, PART_SIZE);
    if (got < 0)
        return error_os(errno, "cannot read the server's cache");
    out->size += got;
    return NULL;
}

struct error *stored_file_add(const char *record, const struct workspace *workspace,
                              const char *name, struct tending tending, json_t **file)
{
    // A key of its own, since a replica that lost its claim may still be writing.
    char id[ID_SIZE], folder[BLOB_KEY_SIZE], key[BLOB_KEY_SIZE];
    db_new_id(id);
    snprintf(folder, sizeof(folder), RECORD_FOLDER "/%s%s", record, id, name);
    SCOPED(fd) int fd = -1;
    uint64_t size = 0;
    struct error *error = workspace_open_output(workspace, name, &fd, &size);
    json_int_t parts = (json_int_t)(size + PART_SIZE - 1) / PART_SIZE;
    for (json_int_t part = 0; !error && part < parts; part++) {
        SCOPED(buffer) struct buffer bytes = {0};
        name_part(folder, part, key);
        error = tend(tending) ?: read_part(fd, &bytes) ?: blobs_put(workspace->console->blobs, key, bytes.data, bytes.size);
    }
    if (error)
        return error;
    *file = json_pack("{ss sI sI}", "key", folder, "parts", parts, "bytes", (json_int_t)size);
    return *file ? NULL : error_no_memory();
}
