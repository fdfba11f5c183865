#include "cli/traces.h"

#include <inttypes.h>
#include <sys/ioctl.h>

struct error *cli_open_traces(int argc, char **argv, struct trace **out)
{
    if (optind >= argc)
        return error_new(ERROR_USAGE, "name a trace: a .tap file, or a folder of them");
    return trace_open((const char *const *)argv + optind, argc - optind, out);
}

void cli_warn_if_partial(const struct trace *trace)
{
    if (!trace->complete)
        fputs("gputap: the trace is cut short; reading it up to its last whole chunk\n", stderr);
    if (trace_dropped(trace))
        fprintf(stderr, "gputap: %" PRIu64 " events were dropped; 'gputap report' says where\n",
                trace_dropped(trace));
}

size_t cli_terminal_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

struct error *cli_print(const struct buffer *text)
{
    if (text->failed)
        return error_no_memory();
    if (text->size)
        fwrite(text->data, 1, text->size, stdout);
    return NULL;
}
