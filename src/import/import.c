#include "import/import.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "import/formats.h"
#include "import/inputs.h"

static struct error *convert_one(const struct input *input, struct import_job *job)
{
    if (input->format == INPUT_NSYS)
        return import_nsys(job);
    int fd = open(input->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_os(errno, "cannot open trace '%s'", input->path);
    return import_chrome(job, fd);
}

/** A folder's files that are no trace are passed over and noted, if any other is one. */
static struct error *convert_all(const struct inputs *inputs, struct trace_writer *writer)
{
    SCOPED(error) struct error *first_refusal = NULL;
    struct import_job job = {.writer = writer, .has_company = inputs->list.count > 1};
    size_t traces = 0;
    VECTOR_EACH (input, &inputs->list) {
        job.path = input->path;
        job.repairs = (struct repairs){0};
        SCOPED(error)
        struct error *error = input->format == INPUT_TAP ? NULL : convert_one(input, &job);
        if (error && (error->code != ERROR_FORMAT || !input->from_folder))
            return TAKE(error);
        if (error)
            repairs_add(&job.repairs, REPAIR_NO_TRACE, 0);
        else
            traces++;
        if (!first_refusal)
            first_refusal = TAKE(error);
        repairs_write(&job.repairs, input->path, writer);
    }
    return traces ? NULL : TAKE(first_refusal);
}

static struct error *convert_to_temporary(const struct inputs *inputs, int *fd)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/gputap-XXXXXX", folder && *folder ? folder : "/tmp");
    if ((*fd = mkostemp(path, O_CLOEXEC)) < 0)
        return error_os(errno, "set TMPDIR to a folder that can be written; cannot create '%s'",
                        path);
    unlink(path);
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    struct error *error = trace_writer_open(fcntl(*fd, F_DUPFD_CLOEXEC, 0), path, &writer);
    if (error || (error = convert_all(inputs, writer)))
        return error;
    return trace_writer_close(TAKE(writer));
}

static struct error *list_inputs(const char *const *paths, size_t count, bool wants_tap,
                                 struct inputs *inputs)
{
    struct error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = inputs_add(inputs, paths[i], wants_tap);
    return error;
}

static struct error *open_inputs(const struct inputs *inputs, struct trace **out, int *fd)
{
    struct error *error;
    SCOPED(vector) VECTOR(const char *) taps = {0};
    SCOPED(fd) int converted = -1;
    char converted_path[32];
    VECTOR_EACH (input, &inputs->list) {
        const char *path = input->path;
        if (input->format != INPUT_TAP) {
            if (converted >= 0)
                continue;
            if ((error = convert_to_temporary(inputs, &converted)))
                return error;
            snprintf(converted_path, sizeof(converted_path), "/proc/self/fd/%d", converted);
            path = converted_path;
        }
        if (!vector_push(&taps, path))
            return error_no_memory();
    }

    SCOPED(trace) struct trace *trace = NULL;
    if ((error = trace_open(taps.items, taps.count, &trace)))
        return error;
    *fd = converted;
    trace_adopt_fd(trace, take_fd(&converted));
    VECTOR_EACH (input, &inputs->list)
        if (input->format != INPUT_TAP && (error = trace_add_origin(trace, input->path)))
            return error;
    *out = TAKE(trace);
    return NULL;
}

struct error *import_open(const char *const *paths, size_t count, struct trace **out)
{
    SCOPED(inputs) struct inputs inputs = {0};
    struct error *error = list_inputs(paths, count, true, &inputs);
    return error ? error : open_inputs(&inputs, out, &(int){0});
}

struct error *import_convert(const char *const *paths, size_t count, struct trace **out, int *fd)
{
    SCOPED(inputs) struct inputs inputs = {0};
    struct error *error = list_inputs(paths, count, false, &inputs);
    if (error)
        return error;
    VECTOR_EACH (input, &inputs.list)
        if (input->format == INPUT_TAP)
            return error_new(ERROR_FAILED, "'%s' is a .tap file already; use it as it is",
                             input->path);
    return open_inputs(&inputs, out, fd);
}
