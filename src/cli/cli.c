#include "cli/cli.h"

#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/print.h"
#include "base/words.h"

#define NARROWEST_WIDTH 60

struct error *cli_next_option(int argc, char **argv, const char *letters,
                              const struct option *options, int *option)
{
    *option = getopt_long(argc, argv, letters, options, NULL);
    if (*option == ':')
        return error_new(ERROR_USAGE, "%s needs a value", argv[optind - 1]);
    if (*option == '?' && optopt > ' ' && optopt <= '~' && !starts_with(argv[optind - 1], "--"))
        return error_new(ERROR_USAGE, "unknown option -%c", optopt);
    if (*option == '?')
        return error_new(ERROR_USAGE, "unknown option %s", argv[optind - 1]);
    return NULL;
}

void cli_say(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    SCOPED(buffer) struct buffer visible = {0};
    print_visible(&visible, text);
    fprintf(stderr, "%s\n", visible.failed ? "gputap: out of memory" : buffer_string(&visible));
}

struct error *cli_print(const struct buffer *text)
{
    if (text->failed)
        return error_no_memory();
    if (text->size)
        fwrite(text->data, 1, text->size, stdout);
    return NULL;
}

size_t cli_terminal_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

size_t cli_screen_width(void)
{
    size_t width = cli_terminal_width();
    return width ? MAX(width, NARROWEST_WIDTH) : CLI_USUAL_WIDTH;
}

static _Atomic bool *interrupted;

static void on_interrupt(int number)
{
    *interrupted = true;
    // A second Ctrl-C kills us, which the job survives.
    if (number == SIGINT)
        signal(SIGINT, SIG_DFL);
}

void cli_catch_signals(_Atomic bool *flag)
{
    interrupted = flag;
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    if (signal(SIGHUP, on_interrupt) == SIG_IGN) // under nohup
        signal(SIGHUP, SIG_IGN);
    // A file that can grow no more is a failed write, which saves what it can.
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}
