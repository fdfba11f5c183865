#include "diagnose/absence.h"

#include "diagnose/examination.h"

struct error *absence_write(int fd, const char *path, const char *host, const char *reason)
{
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    struct error *error = trace_writer_open(fd, path, &writer);
    if (error)
        return error;
    SCOPED(examination) struct examination examination = {.writer = writer};
    uint32_t process = examination_add_host(&examination, host, &examination.host);
    examination_gap(&examination, process, GAP_MATTERS, "the host", "%s", reason);
    return trace_writer_close(TAKE(writer));
}
