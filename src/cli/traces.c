#include "cli/traces.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>

#include "base/map.h"
#include "cli/progress.h"
#include "diagnose/diagnosis.h"
#include "import/import.h"
#include "import/inputs.h"
#include "trace/runs.h"
#include "trace/store/layout.h"
#include "trace/store/read.h"

#define FIRST_PART_OPTION 1024 // above those of any verb

struct error *cli_next_trace_option(int argc, char **argv, const char *letters,
                                    const struct option *options, struct part_request *part,
                                    int *option)
{
    static const char *const names[] = {"from", "to",      "percent",     "ranks",
                                        "pid",  "without", "peak-tflops", "peak-gbps"};
    size_t own = 0;
    while (options[own].name)
        own++;
    SCOPED(memory) struct option *all = calloc(own + COUNT_OF(names) + 1, sizeof(*all));
    if (!all)
        return error_no_memory();
    memcpy(all, options, own * sizeof(*all));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        all[own + i] = (struct option){names[i], required_argument, NULL, FIRST_PART_OPTION + i};
    struct error *error;
    while (!(error = cli_next_option(argc, argv, letters, all, option)) &&
           *option >= FIRST_PART_OPTION)
        if ((error = part_request_set(part, names[*option - FIRST_PART_OPTION], optarg)))
            break;
    return error;
}

static void tell_repeated_ranks(const struct trace *trace)
{
    SCOPED(map) struct map seen = {0};
    VECTOR_EACH (process, &trace->processes) {
        uint64_t *count = process->rank == UNKNOWN
                              ? NULL
                              : map_slot(&seen, map_pair(process->rank, process->pid));
        if (count && ++*count > 1) {
            cli_say("gputap: rank %d is in several files; any that hold the same recording, as an "
                    "export does, count twice",
                    process->rank);
            return;
        }
    }
}

bool cli_names_store(int argc, char **argv)
{
    return argc - optind == 1 && store_is_at(argv[optind]);
}

void cli_expand_incident(int *argc, char ***argv)
{
    static const char *const names[] = {INCIDENT_FILE, "normal.tap", "slow.tap"};
    static char paths[COUNT_OF(names)][PATH_MAX], *words[] = {NULL, paths[1], paths[2], NULL};
    if (*argc - optind != 1)
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        snprintf(paths[i], PATH_MAX, "%s/%s", (*argv)[optind], names[i]);
        if (access(paths[i], F_OK) != 0)
            return;
    }
    words[0] = (*argv)[0];
    *argv = words;
    *argc = COUNT_OF(words) - 1;
    optind = 1;
}

struct error *cli_open_traces(int argc, char **argv, const struct part_request *part,
                              struct trace **out)
{
    if (cli_names_store(argc, argv)) {
        struct error *error = store_read_part(argv[optind], part, out);
        if (!error)
            cli_tell_repairs(*out);
        return error;
    }
    struct import_progress progress = {.changed = progress_show_import};
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(run_grouping) struct run_grouping runs = {0};
    struct error *error = cli_open_whole(argc, argv, &progress, &trace);
    if (error || (error = trace_group_runs(trace, &runs)))
        return error;
    if (runs.count > 1)
        cli_say("gputap: these are %u separate runs, read here as one on one clock; 'gputap diff' "
                "and 'gputap view' keep runs apart",
                runs.count);
    if ((error = trace_take_part(&trace, part)))
        return error;
    cli_tell_of_operands(trace);
    *out = TAKE(trace);
    return NULL;
}

struct error *cli_open_whole(int argc, char **argv, struct import_progress *progress,
                             struct trace **out)
{
    if (optind >= argc)
        return error_new(ERROR_USAGE, "name a trace: a .tap, .json, .json.gz or .sqlite file, "
                                      "or a folder of them");
    signal(SIGXFSZ, SIG_IGN); // a limit on file size should fail a conversion, not kill us
    return import_open_watched((const char *const *)argv + optind, argc - optind, progress, out);
}

void cli_tell_of_operands(const struct trace *trace)
{
    VECTOR_EACH (path, &trace->operands)
        if (inputs_hides_some(*path))
            cli_say(
                "gputap: reading only the .tap files of '%s'; name its other traces to read them",
                *path);
    cli_tell_repairs(trace);
    tell_repeated_ranks(trace);
}

void cli_tell_repairs(const struct trace *trace)
{
    VECTOR_EACH (repair, &trace->repairs) {
        char place[48] = "";
        if (repair->offset != UNKNOWN)
            snprintf(place, sizeof(place), ", %sat byte %" PRId64,
                     repair->count > 1 ? "the first " : "", repair->offset);
        if (strcmp(repair->kind, REPAIR_KIND_SEGMENT) == 0)
            cli_say("gputap: %s: %s", repair->file, repair->description);
        else
            cli_say("gputap: %s: %s (%" PRIu64 "%s)", repair->file, repair->description,
                    repair->count, place);
    }
}

void cli_tell_unprepared(struct error *failure)
{
    if (failure)
        cli_say("gputap: the trace is whole, but 'gputap view' will open it more slowly: %s",
                failure->message);
    error_free(failure);
}

static bool was_imported_cut(const struct trace *trace)
{
    VECTOR_EACH (repair, &trace->repairs)
        if (strcmp(repair->kind, REPAIR_KIND_TRUNCATED) == 0)
            return true;
    return false;
}

void cli_tell_damage_met(const struct trace *trace)
{
    if (store_damage_met(trace))
        cli_say("gputap: %s: some of the segment is damaged and left out", store_damage_met(trace));
}

void cli_warn_if_partial(const struct trace *trace)
{
    if (!trace->complete && !trace->store && !was_imported_cut(trace))
        fputs("gputap: the trace is cut short; reading it up to its last whole chunk\n", stderr);
    if (trace_dropped(trace))
        fprintf(stderr, "gputap: %" PRIu64 " events were dropped; 'gputap report' says where\n",
                trace_dropped(trace));
}

void cli_point_to_diagnosis(const struct trace *trace, char *const *paths, size_t count)
{
    if (diagnosis_has_evidence(trace))
        cli_say(
            "gputap: this is the evidence of a diagnosis; 'gputap diagnose --evidence %s%s' gives "
            "its verdict",
            paths[0], count > 1 ? " ..." : "");
}
