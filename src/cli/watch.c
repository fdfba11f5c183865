#include "watch/watch.h"

#include <string.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/values.h"

#define MOST_HERTZ 1000
#define MOST_STORE_MB 10000000

static const char help[] =
    "usage: gputap watch [TARGET...] --store DIR [options]\n"
    "\n"
    "Profiles all the time, cheaply, and keeps the history in DIR for every other command to "
    "read.\n"
    "TARGET is PIDs and process names, comma-separated, with their Python children. With no\n"
    "TARGET it follows all of the host's processes that use a GPU or torch, as they come and go.\n"
    "\n"
    "      --store DIR         where the history goes; it is added to\n"
    "      --max-size SIZE     the oldest is deleted beyond this size (default 10GB)\n"
    "      --max-age TIME      or this age (default 14d)\n"
    "      --job PREFIX        the processes whose pod name, Slurm job or run id starts so\n"
    "  -d, --duration TIME     stop after this long (default: at Ctrl-C or SIGTERM)\n"
    "      --rate HZ           CPU samples per second and busy thread (default 50)\n"
    "      --no-ebpf           sample from outside even where eBPF is allowed\n"
    "      --no-probe          load nothing into the jobs: no steps, kernels or triggers\n"
    "      --overhead PERCENT  what recording kernels may cost a job (default 1; 0 for none)\n"
    "      --step-entry MODULE:FUNCTION\n"
    "                          each call of this function or Class.method is a step\n"
    "to catch trouble in the act:\n"
    "      --triggers LIST     slow, hang or none (default slow,hang)\n"
    "      --slowdown PERCENT  capture when steps take this much longer than usual (default 20)\n"
    "      --silence TIME      diagnose when no step has ended for at least this long (default "
    "30s)\n"
    "      --cooldown TIME     the least time between two of a kind in one job (default 30m)\n"
    "      --hide-bystanders   as for diagnose, in the evidence of a hang\n"
    "for other tools:\n"
    "      --metrics HOST:PORT serve Prometheus metrics; PORT alone is on 127.0.0.1\n"
    "      --push URL          push profiles to a Pyroscope-compatible server\n"
    "      --push-tenant NAME  as this tenant\n"
    "      --push-interval TIME  (default 15s)\n"
    "\n"
    "  gputap watch --store /var/lib/gputap\n"
    "  gputap view /var/lib/gputap\n"
    "  gputap export /var/lib/gputap --pid 1234 --from 03:00 --to 03:10 --format pprof -o "
    "slow.pb.gz\n";

enum {
    OPTION_STORE = 256,
    OPTION_MAX_SIZE,
    OPTION_MAX_AGE,
    OPTION_JOB,
    OPTION_RATE,
    OPTION_NO_EBPF,
    OPTION_NO_PROBE,
    OPTION_OVERHEAD,
    OPTION_STEP_ENTRY,
    OPTION_TRIGGERS,
    OPTION_SLOWDOWN,
    OPTION_SILENCE,
    OPTION_COOLDOWN,
    OPTION_HIDE_BYSTANDERS,
    OPTION_METRICS,
    OPTION_PUSH,
    OPTION_PUSH_TENANT,
    OPTION_PUSH_INTERVAL,
};

static _Atomic bool interrupted;

// Threads that are stuck may use it until the process ends.
static struct watch_options asked = {
    .limits = {.bytes = UINT64_C(10000000000), .age = 14 * 86400 * SECOND},
    .hertz = 50,
    .overhead = 0.01,
    .triggers = {true, true, .slowdown = 20, .silence = 30 * SECOND, .cooldown = 1800 * SECOND},
    .push = {.interval = 15 * SECOND},
    .interrupted = &interrupted,
    .say = cli_say,
};

static struct error *parse_share(const char *option, const char *text, double least, double most,
                                 double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !(*percent >= least && *percent <= most))
        return error_new(ERROR_USAGE, "%s takes a percentage from %g to %g, not '%s'", option,
                         least, most, text);
    return NULL;
}

static struct error *parse_triggers(const char *text, struct trigger_options *triggers)
{
    triggers->on_slow_steps = triggers->on_hang = false;
    SCOPED(memory) char *copy = strdup(text);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " ");
        if (strcmp(name, "slow") == 0)
            triggers->on_slow_steps = true;
        else if (strcmp(name, "hang") == 0)
            triggers->on_hang = true;
        else if (strcmp(text, "none") != 0)
            return error_new(ERROR_USAGE, "--triggers takes slow, hang, both or none, not '%s'",
                             text);
    }
    return copy ? NULL : error_no_memory();
}

static struct error *take_option(int option)
{
    struct error *error = NULL;
    size_t count = 0;
    switch (option) {
    case OPTION_STORE:
        asked.folder = optarg;
        break;
    case OPTION_MAX_SIZE:
        error = parse_size("--max-size", optarg, MOST_STORE_MB, &count);
        asked.limits.bytes = count;
        break;
    case OPTION_MAX_AGE:
        return parse_time("--max-age", optarg, &asked.limits.age);
    case OPTION_JOB:
        asked.jobs.prefix = optarg;
        break;
    case 'd':
        return parse_time("-d", optarg, &asked.duration);
    case OPTION_RATE:
        if (!(error = parse_count("--rate", optarg, 1, &count)) && count > MOST_HERTZ)
            return error_new(ERROR_USAGE, "--rate %s is over the limit of %d", optarg, MOST_HERTZ);
        asked.hertz = count;
        break;
    case OPTION_NO_EBPF:
        asked.avoids_ebpf = true;
        break;
    case OPTION_NO_PROBE:
        asked.stays_outside = true;
        break;
    case OPTION_OVERHEAD:
        error = parse_share("--overhead", optarg, 0, 100, &asked.overhead);
        asked.overhead /= 100;
        break;
    case OPTION_STEP_ENTRY:
        asked.step_entry = optarg;
        return check_step_entry(optarg);
    case OPTION_TRIGGERS:
        return parse_triggers(optarg, &asked.triggers);
    case OPTION_SLOWDOWN:
        return parse_share("--slowdown", optarg, 1, 10000, &asked.triggers.slowdown);
    case OPTION_SILENCE:
        return parse_time("--silence", optarg, &asked.triggers.silence);
    case OPTION_COOLDOWN:
        return parse_time("--cooldown", optarg, &asked.triggers.cooldown);
    case OPTION_HIDE_BYSTANDERS:
        asked.triggers.hides_bystanders = true;
        break;
    case OPTION_METRICS:
        return address_parse_option("--metrics", optarg, &asked.metrics);
    case OPTION_PUSH:
        asked.push.url = optarg;
        break;
    case OPTION_PUSH_TENANT:
        asked.push.tenant = optarg;
        break;
    default:
        return parse_time("--push-interval", optarg, &asked.push.interval);
    }
    return error;
}

static struct error *parse_request(int argc, char **argv)
{
    static const struct option options[] = {
        {"store", required_argument, NULL, OPTION_STORE},
        {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
        {"max-age", required_argument, NULL, OPTION_MAX_AGE},
        {"job", required_argument, NULL, OPTION_JOB},
        {"duration", required_argument, NULL, 'd'},
        {"rate", required_argument, NULL, OPTION_RATE},
        {"no-ebpf", no_argument, NULL, OPTION_NO_EBPF},
        {"no-probe", no_argument, NULL, OPTION_NO_PROBE},
        {"overhead", required_argument, NULL, OPTION_OVERHEAD},
        {"step-entry", required_argument, NULL, OPTION_STEP_ENTRY},
        {"triggers", required_argument, NULL, OPTION_TRIGGERS},
        {"slowdown", required_argument, NULL, OPTION_SLOWDOWN},
        {"silence", required_argument, NULL, OPTION_SILENCE},
        {"cooldown", required_argument, NULL, OPTION_COOLDOWN},
        {"hide-bystanders", no_argument, NULL, OPTION_HIDE_BYSTANDERS},
        {"metrics", required_argument, NULL, OPTION_METRICS},
        {"push", required_argument, NULL, OPTION_PUSH},
        {"push-tenant", required_argument, NULL, OPTION_PUSH_TENANT},
        {"push-interval", required_argument, NULL, OPTION_PUSH_INTERVAL},
        {0},
    };
    struct error *error;
    for (int option; !(error = cli_next_option(argc, argv, ":d:", options, &option));)
        if (option == -1 || (error = take_option(option)))
            break;
    if (error)
        return error;
    asked.jobs.targets = argv + optind;
    asked.jobs.target_count = argc - optind;
    if (!asked.folder || !*asked.folder)
        return error_new(ERROR_USAGE, "name a folder for the history, with --store");
    if (asked.jobs.prefix && !*asked.jobs.prefix)
        return error_new(ERROR_USAGE, "--job takes the start of a job's name, which is not empty");
    if (asked.stays_outside && asked.step_entry)
        return error_new(ERROR_USAGE, "--step-entry needs the probe; leave out --no-probe");
    if (asked.push.tenant && !asked.push.url)
        return error_new(ERROR_USAGE, "--push-tenant goes with --push");
    return NULL;
}

static struct error *run(int argc, char **argv, enum exit_status *status)
{
    (void)status;
    struct error *error = parse_request(argc, argv);
    if (error)
        return error;
    cli_catch_signals(&interrupted);
    return watch_run(&asked);
}

const struct verb watch_verb = {.name = "watch",
                                .summary = "profile all the time, and keep the history",
                                .help = help,
                                .run = run};
