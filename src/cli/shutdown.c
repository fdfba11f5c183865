#include <signal.h>

#include "cli/cli.h"
#include "cli/session/call.h"
#include "cli/values.h"

static const char help[] =
    "usage: gputap shutdown [--session NAME] [--kill SIGNAL|none]\n"
    "\n"
    "Ends a session: saves what is being recorded, frees the name, and signals the program.\n"
    "It waits up to 5 s for the program to end.\n"
    "\n"
    "  --session NAME  may be left out if you have one session on this host\n"
    "  --kill SIGNAL   for the program's process group: sigterm (default), sigkill, sigint or a\n"
    "                  number. With none the program runs on, and attach still reaches it\n"
    "\n"
    "  gputap shutdown --session train --kill none\n";

enum {
    OPTION_SESSION = 256,
    OPTION_KILL,
};

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    static const struct option options[] = {{"session", required_argument, NULL, OPTION_SESSION},
                                            {"kill", required_argument, NULL, OPTION_KILL},
                                            {0}};
    struct session_request request = {.verb = SESSION_SHUTDOWN, .signal = SIGTERM};
    const char *session = NULL;
    struct error *error;
    for (int option; !(error = cli_next_option(argc, argv, ":", options, &option)) && option != -1;)
        if (option == OPTION_SESSION)
            session = optarg;
        else if ((error = parse_signal("--kill", optarg, &request.signal)))
            break;
    if (error)
        return error;
    if (optind < argc)
        return error_new(ERROR_USAGE, "shutdown takes no '%s'; name the session with --session",
                         argv[optind]);
    SCOPED(session_exchange) struct session_exchange exchange = {0};
    return session_call(session, &request, &exchange)
               ?: session_tell(&exchange.reply, exchange.reply.wants_summary);
}

const struct verb shutdown_verb = {
    .name = "shutdown", .summary = "end a launched program's session", .help = help, .run = run};
