#include "cli/cli.h"
#include "cli/session/call.h"
#include "cli/values.h"

static const char help[] =
    "usage: gputap stop [--session NAME] [--stats]\n"
    "\n"
    "Ends the recording that 'gputap start' began, and returns once the trace is saved. The\n"
    "program runs on, and may be recorded again. If the recording has ended by itself, or with\n"
    "the program, stop names what it saved.\n"
    "\n"
    "  --session NAME  may be left out if you have one session on this host\n"
    "  --stats         print a summary of the trace\n"
    "\n"
    "  gputap stop --session train --stats\n";

enum {
    OPTION_SESSION = 256,
    OPTION_STATS,
};

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {{"session", required_argument, NULL, OPTION_SESSION},
                                            {"stats", optional_argument, NULL, OPTION_STATS},
                                            {0}};
    const char *session = NULL, *stats = NULL;
    int option, wants_summary = false;
    struct error *error;
    while (!(error = cli_next_option(argc, argv, ":", options, &option)) && option != -1)
        if (option == OPTION_SESSION)
            session = optarg;
        else
            stats = optarg ?: optind < argc && *argv[optind] != '-' ? argv[optind++] : "true";
    if (error || (stats && (error = parse_choice("--stats", stats, "false|true", &wants_summary))))
        return error;
    if (optind < argc)
        return error_new(ERROR_USAGE, "stop takes no '%s'; name the session with --session",
                         argv[optind]);
    SCOPED(session_exchange) struct session_exchange exchange = {0};
    return session_call(session, &(struct session_request){.verb = SESSION_STOP}, &exchange)
               ?: session_tell(&exchange.reply,
                               stats ? wants_summary : exchange.reply.wants_summary);
}

const struct verb stop_verb = {
    .name = "stop", .summary = "stop that recording and save it", .help = help, .run = run};
