#include "base/error.h"

#include <stdarg.h>
#include <string.h>

static struct error no_memory = {.code = ERROR_NO_MEMORY, .message = "out of memory"};

struct error *error_no_memory(void)
{
    return &no_memory;
}

struct error *error_new(enum error_code code, const char *format, ...)
{
    SCOPED(memory) struct error *error = calloc(1, sizeof(*error));
    if (!error)
        return error_no_memory();
    error->code = code;

    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&error->message, format, arguments);
    va_end(arguments);
    return length < 0 ? error_no_memory() : TAKE(error);
}

struct error *error_os(int os_errno, const char *format, ...)
{
    char *action;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&action, format, arguments);
    va_end(arguments);
    if (length < 0)
        return error_no_memory();

    struct error *error = error_new(ERROR_OS, "%s: %s", action, strerror(os_errno));
    free(action);
    if (error != &no_memory)
        error->os_errno = os_errno;
    return error;
}

void error_free(struct error *error)
{
    if (!error || error == &no_memory)
        return;
    free(error->message);
    free(error);
}
