#include <errno.h>
#include <semaphore.h>

#include "analysis/activity.h"
#include "base/clock.h"
#include "cli/progress.h"
#include "cli/runs.h"
#include "import/inputs.h"
#include "server/server.h"
#include "server/shelf.h"
#include "server/stored.h"

#define IMPORT_SHARE 0.9    // of the progress, where there is something to import
#define MANY_EVENTS 5000000 // about a second of analysis
#define TIME_TO_FAIL (SECOND / 2)

enum {
    OPTION_LISTEN = 256,
};

// Threads use these until the process ends.
static struct viewing viewing;
static struct runs runs;
static sem_t operands_read; // well or not
static sem_t announced;
static struct {
    int argc;
    char **argv;
    struct part_request part;
} command;

/** What can be told without reading the traces. */
static struct error *check_operands(int argc, char **argv)
{
    SCOPED(inputs) struct inputs inputs = {0};
    struct error *error = optind < argc ? NULL : error_new(ERROR_USAGE, "name a trace to view");
    for (int i = optind; i < argc && !error; i++)
        error = inputs_add(&inputs, argv[i], true);
    return error;
}

static void note_progress(struct import_progress *progress)
{
    viewing.progress = IMPORT_SHARE * progress->done / MAX(progress->total, 1);
    progress_show_import(progress);
}

struct progress_share {
    double from, size;
};

static bool note_timeline_progress(void *context, double done)
{
    const struct progress_share *share = context;
    viewing.progress = share->from + share->size * done;
    return true;
}

static void *read_activities(void *trace)
{
    // The overview will meet any failure again, and tell of it.
    const struct activity *activity;
    for (uint32_t id = 0; id < ((struct trace *)trace)->processes.count; id++)
        error_free(activity_of(trace, id, &activity));
    return NULL;
}

/** Begins the overview's pass over the events, which would else wait for the timeline's. */
static void hasten_overview(const struct trace *trace)
{
    if (trace->events < MANY_EVENTS || stored_has(trace, "summary"))
        return;
    pthread_t reader;
    if (pthread_create(&reader, NULL, read_activities, (void *)trace) == 0)
        pthread_detach(reader);
    if (!trace->part)
        cli_say(
            "gputap: the first view has to read all events; 'gputap import TRACE... -o new.tap' "
            "writes a copy that opens at once");
}

static void *open_runs(void *unused)
{
    struct import_progress progress = {.changed = note_progress};
    struct error *error =
        cli_open_runs(command.argc, command.argv, &command.part, &progress, &runs);
    viewing.failure = error ? error->message : NULL;
    sem_post(&operands_read);
    if (error)
        return unused;
    sem_wait(&announced);
    VECTOR_EACH (run, &runs.list)
        cli_tell_of_operands(run->trace);
    struct progress_share share = {viewing.progress, (1 - viewing.progress) / runs.list.count};
    hasten_overview(vector_last(&runs.list)->trace);
    VECTOR_EACH (run, &runs.list) {
        struct timeline_progress watcher = {note_timeline_progress, &share};
        if ((error = timeline_open(run->trace, watcher, &run->timeline))) {
            viewing.failure = error->message;
            return unused;
        }
        share.from += share.size;
        cli_warn_if_partial(run->trace);
    }
    viewing.runs = runs.list.items;
    viewing.run_count = runs.list.count;
    return unused;
}

/** Waits a moment, so that a trace that fails at once gets no URL. */
static struct error *begin_opening(void)
{
    sem_init(&operands_read, 0, 0);
    pthread_t opener;
    int failure = pthread_create(&opener, NULL, open_runs, NULL);
    if (failure)
        return error_os(failure, "cannot start a thread");
    pthread_detach(opener);
    struct timespec deadline = timespec_of(clock_read(CLOCK_REALTIME) + TIME_TO_FAIL);
    sem_timedwait(&operands_read, &deadline);
    return viewing.failure ? error_new(ERROR_FAILED, "%s", viewing.failure) : NULL;
}

static struct error *announce(const struct server *server)
{
    if (printf("%s\n", server_url(server)) < 0 || fflush(stdout) != 0)
        return error_os(errno, "cannot write the output");
    if (!server_is_loopback(server))
        cli_say("gputap: other machines can reach this address, and the token and the trace travel "
                "unencrypted; an ssh -L tunnel to the default address is safer");
    cli_say("gputap: open that URL in a browser; Ctrl-C stops the server");
    return NULL;
}

static struct error *run_view(int argc, char **argv, enum exit_status *status)
{
    static const struct option options[] = {{"listen", required_argument, NULL, OPTION_LISTEN},
                                            {0}};
    struct address address = {.host = LOOPBACK};
    int option;
    struct error *error;
    while (!(error = cli_next_trace_option(argc, argv, ":", options, &command.part, &option)) &&
           option != -1)
        if ((error = address_parse_option("--listen", optarg, &address)))
            break;
    cli_expand_incident(&argc, &argv);
    if (error || (!cli_names_store(argc, argv) && (error = check_operands(argc, argv))))
        return error;
    if (!(viewing.name = cli_name_paths((const char *const *)argv + optind, argc - optind)))
        return error_no_memory();
    command.argc = argc;
    command.argv = argv;
    sem_init(&announced, 0, 0);

    struct server *server;
    if ((error = server_open(&address, &viewing, &server)) ||
        (error = cli_names_store(argc, argv) ? shelf_open(argv[optind], &command.part, &viewing)
                                             : begin_opening()) ||
        (error = announce(server)))
        return error;
    sem_post(&announced);
    server_run(server);
    (void)status;
    return viewing.failure ? error_new(ERROR_FAILED, "%s", viewing.failure) : NULL;
}

const struct verb view_verb = {
    .name = "view",
    .summary = "explore a trace in a browser: report, timeline, flame graphs and SQL",
    .help =
        "usage: gputap view TRACE... [--listen HOST:PORT]\n\n"
        "Serves the trace until Ctrl-C, to whoever has the URL that it prints.\n" TRACE_HELP
        "But separate runs, such as two captures of one job, are kept apart to compare.\n"
        "A store of 'gputap watch' opens with its whole history, and follows the watch; the other\n"
        "pages show its last 10 minutes, or the part that --from and --to name.\n\n"
        "  --listen HOST:PORT  default: a free port of 127.0.0.1; PORT alone will do\n\n" PART_HELP
        "example: gputap view train.tap\n"
        "From another machine, after --listen 8080 here: ssh -L 8080:127.0.0.1:8080 HOST\n",
    .run = run_view,
};
