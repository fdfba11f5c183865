#include <errno.h>

#include "base/clock.h"
#include "cli/capture_flags.h"
#include "cli/cli.h"
#include "cli/session/call.h"

// For 'gputap launch ... & gputap start'.
#define WAIT_FOR_LAUNCH (5 * SECOND)
#define LOOK_INTERVAL (10 * MILLISECOND)

static const char help[] =
    "usage: gputap start [--session NAME] [options]\n"
    "\n"
    "Starts to record a program that runs under 'gputap launch', and returns once recording is\n"
    "on. It goes on until 'gputap stop', the program's end, or the end that an option sets.\n"
    "\n"
    "      --session NAME    may be left out if you have one session on this host\n"
    "  -t, --trace SOURCES   instead of those given to launch\n"
    "  -o, --output FILE     default: report1.tap, report2.tap, ... in this folder.\n"
    "                        %h is the host, %p the PID, %t the time, %i a count, and %q{VAR}\n"
    "                        a variable of this shell\n"
    "  -f, --force           overwrite FILE\n"
    "      --stats           have stop print a summary\n"
    "to end by itself:\n"
    "  -d, --duration TIME   500ms, 2s, 5m\n"
    "      --steps N         N whole steps\n"
    "      --kill SIGNAL     and then signal the program (default: none)\n"
    "to begin later, in which case start returns at once:\n"
    "  -y, --delay TIME\n"
    "      --skip N          with --steps\n"
    "  -c, --capture-range nvtx|cudaProfilerApi\n"
    "\n"
    "The other options of 'gputap profile' that say what and when to record work here too.\n"
    "\n"
    "  gputap start; sleep 5; gputap stop\n"
    "  gputap start --session train --steps 5 -o after-warmup\n"
    "  gputap start -d 1m --trace-rotation 10\n";

static struct error *call_once_launched(const char *session, const struct session_request *request,
                                        struct session_exchange *exchange)
{
    for (int64_t deadline = clock_now() + WAIT_FOR_LAUNCH;; clock_sleep(LOOK_INTERVAL)) {
        SCOPED(error) struct error *error = session_call(session, request, exchange);
        if (!error || error->code != ERROR_NOT_FOUND)
            return TAKE(error);
        if (clock_now() > deadline)
            return error_new(ERROR_NOT_FOUND,
                             "%s. To record a program from its first instruction, use 'gputap "
                             "profile --session-new NAME', which obeys stop",
                             error->message);
    }
}

static const char *describe_wait(const struct capture_options *options)
{
    return options->settings.trigger ? "once the range begins"
           : options->delay          ? "after the delay"
           : options->steps          ? "once the steps come"
                                     : "once a process matches";
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    SCOPED(capture_request) struct capture_request flags = {0};
    SCOPED(error) struct error *refusal = capture_request_parse(FOR_START, argc, argv, &flags);
    // Whether the options go together depends on launch's too, so the session has the last word.
    bool is_well_formed = flags.operands && !flags.operand_count;
    if (!is_well_formed)
        return TAKE(refusal);
    SCOPED(memory) char *folder = getcwd(NULL, 0);
    if (!folder)
        return error_os(errno, "cannot tell the current folder, where the trace would go");
    struct session_request request = {
        .verb = SESSION_START,
        .folder = folder,
        .options = {.items = flags.words.items, .count = flags.words.count},
        .environment = {.items = environ},
    };
    while (environ[request.environment.count])
        request.environment.count++;

    SCOPED(session_exchange) struct session_exchange exchange = {0};
    SCOPED(error)
    struct error *error =
        (refusal ? session_call : call_once_launched)(flags.session, &request, &exchange);
    if (error)
        return refusal ? TAKE(refusal) : TAKE(error);
    if ((error = session_tell(&exchange.reply, false)))
        return TAKE(error);
    if (exchange.reply.state == SESSION_WAITING)
        cli_say("Session '%s' will record %s", exchange.name.text, describe_wait(&flags.capture));
    else if (exchange.reply.state == SESSION_RECORDING)
        cli_say("Recording session '%s'", exchange.name.text);
    return NULL;
}

const struct verb start_verb = {
    .name = "start", .summary = "start recording a launched program", .help = help, .run = run};
