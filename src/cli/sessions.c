#include "base/render.h"
#include "cli/cli.h"
#include "record/session/client.h"

#define OPTION_JSON 256

static const char help[] =
    "usage: gputap sessions list [--json]\n"
    "\n"
    "Lists your sessions on this host: the programs that run under 'gputap launch', or under\n"
    "'gputap profile --session-new'. Other users' are not shown, not even to root.\n"
    "\n"
    "  --json  an array of objects: name, state, pid, age_us, traces, command\n"
    "\n"
    "The state is idle, waiting (for a delay, steps to skip or a range), recording, saving, or\n"
    "stopped (as by Ctrl-Z). The PID is the program's, for attach, diagnose and watch.\n";

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {{"json", no_argument, NULL, OPTION_JSON}, {0}};
    bool json = false;
    int option;
    struct error *error;
    while (!(error = cli_next_option(argc, argv, ":", options, &option)) && option != -1)
        json = true;
    if (error)
        return error;
    if (optind != argc - 1 || strcmp(argv[optind], "list") != 0)
        return error_new(ERROR_USAGE, "sessions has one command; write 'gputap sessions list'");
    SCOPED(table) struct table *sessions = NULL;
    if ((error = sessions_table(&sessions)))
        return error;
    SCOPED(buffer) struct buffer text = {0};
    if (json)
        render_json(sessions, &text);
    else if (sessions->rows.count)
        render_text(sessions, (struct text_layout){.width = cli_terminal_width()}, &text);
    else
        cli_say("You have no sessions on this host; 'gputap launch COMMAND' begins one.");
    return cli_print(&text);
}

const struct verb sessions_verb = {
    .name = "sessions", .summary = "list the launched programs", .help = help, .run = run};
