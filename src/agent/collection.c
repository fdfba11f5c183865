#include "agent/collection.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "agent/examining.h"
#include "agent/processes.h"
#include "base/words.h"
#include "trace/index.h"
#include "trace/wall_lead.h"

#define TIME_TO_PREPARE (3 * SECOND) // a capture loads its probes before the start
#define LONGEST_WAIT (120 * SECOND)
#define ALLOWANCE (120 * SECOND) // beyond the window
#define LONGEST_STEPS (7200 * SECOND)
#define TIME_TO_END (10 * SECOND) // a capture takes its hooks off the job
#define DIGEST_PATIENCE (240 * SECOND)
#define ROOM_FOR_CLOCK 4096

struct word {
    char text[640];
};

PRINTF_LIKE(1) static struct word word_of(const char *format, ...)
{
    struct word word;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(word.text, sizeof(word.text), format, arguments);
    va_end(arguments);
    return word;
}

/** By our wall clock. */
static int64_t own_start(const struct collection *collection)
{
    return collection->start - agent_clock_offset(collection->agent);
}

static struct error *wait_for_start(struct collection *collection, int64_t lead)
{
    int64_t left = own_start(collection) - clock_read(CLOCK_REALTIME);
    if (left > LONGEST_WAIT)
        return error_new(ERROR_USAGE,
                         "the task is to start in %lld s; synchronise the clocks of the server's "
                         "replicas",
                         (long long)(left / SECOND));
    rest_unless(&collection->is_cancelled, left - lead);
    return collection->is_cancelled ? error_new(ERROR_FAILED, "it was cancelled") : NULL;
}

static struct child child_of(struct collection *collection, int64_t patience)
{
    return (struct child){.files = {-1, -1},
                          .patience = patience,
                          .most_bytes = collection->most_bytes - ROOM_FOR_CLOCK,
                          .is_cancelled = &collection->is_cancelled,
                          .time_to_end = TIME_TO_END,
                          .folder = spool_folder(collection->agent->spool)};
}

/** Each value is checked, and stands after its option's '=', so none can be an option. */
static struct error *capture(struct collection *collection, const char *targets, bool *was_short)
{
    const struct task_spec *spec = &collection->spec;
    if (!*targets)
        return error_new(ERROR_NOT_FOUND, "no %sprocess of the target runs on this node; %s",
                         spec->names ? "" : "AI ",
                         spec->names ? "give names as the node's list of processes shows them"
                                     : "see whether the job runs, or give its PID or name");
    SCOPED(buffer) struct buffer sources = {0};
    for (size_t i = 0; i < json_array_size(spec->sources); i++)
        buffer_printf(&sources, "%s%s",
                      i ? "," : "--trace=", json_string_value(json_array_get(spec->sources, i)));
    int64_t start = MAX(own_start(collection), clock_read(CLOCK_REALTIME));
    struct word options[6] = {
        word_of("--output=%s" TRACE_SUFFIX, collection->id),
        word_of("--start-at=%.6f", (double)start / SECOND),
        spec->steps ? word_of("--steps=%d", spec->steps)
                    : word_of("--duration=%lldms", (long long)(spec->duration / MILLISECOND)),
    };
    size_t count = 3;
    if (spec->skip)
        options[count++] = word_of("--skip=%d", spec->skip);
    if (spec->steps)
        options[count++] = word_of("--timeout=%d", SPEC_STEP_PATIENCE_S);
    if (spec->entry_module)
        options[count++] = word_of("--step-entry=%s:%s", spec->entry_module, spec->entry_function);
    const char *words[COUNT_OF(options) + 6] = {"attach", targets, "--stats=false", "--force",
                                                buffer_string(&sources)};
    for (size_t i = 0; i < count; i++)
        words[5 + i] = options[i].text;

    struct child child =
        child_of(collection, (spec->steps ? LONGEST_STEPS : spec->duration) + ALLOWANCE);
    child.words = words;
    child.enough = spec->steps ? LONGEST_STEPS : 0;
    return sources.failed ? error_no_memory()
                          : agent_run_child(collection->agent, &child, NULL, was_short);
}

static void add_gap(json_t *gaps, const char *subject, const char *reason, bool matters)
{
    json_array_append_new(gaps,
                          json_pack("{so so sb}", "subject", json_of_text(subject, 512), "reason",
                                    json_of_text(reason, 1024), "matters", matters));
}

/** What the target's processes cannot tell, as they are not there. */
static json_t *list_absences(const struct collection *collection,
                             const struct choice_of_processes *choice)
{
    const struct task_spec *spec = &collection->spec;
    SCOPED(json_t) json_t *pods = kube_pods(collection->agent->kube);
    json_t *gaps = json_array(), *pod;
    size_t i;
    json_array_foreach (pods, i, pod) {
        const char *namespace = json_text(pod, "namespace") ?: "";
        const char *name = json_text(pod, "name") ?: "", *phase = json_text(pod, "phase") ?: "";
        const char *ending = json_text(pod, "exit_reason");
        struct word key = word_of("%s/%s", namespace, name);
        bool runs = json_object_get(choice->pods, key.text);
        if (target_has_pod(spec, namespace, name) && (ending || !runs))
            add_gap(gaps, word_of("pod %s", key.text).text,
                    ending ? word_of("%s; see its log and events", ending).text
                           : word_of("it is %s, and has no AI process", phase).text,
                    !runs && strcmp(phase, "Succeeded") != 0 &&
                        (ending || strcmp(phase, "Running") != 0));
    }
    if (!choice->targets.size && !json_array_size(gaps))
        add_gap(gaps, "jobs",
                "no AI process of the target runs on this node; see whether it has ended, or give "
                "its PID or name",
                spec->job || spec->pods || spec->names);
    return gaps;
}

static struct word describe_target(const struct task_spec *spec)
{
    if (spec->job)
        return word_of("job %s", spec->job);
    if (spec->pods)
        return word_of("pod %s%s", json_string_value(json_array_get(spec->pods, 0)),
                       json_array_size(spec->pods) > 1 ? " and others" : "");
    return word_of("%s",
                   spec->pids || spec->names ? "chosen processes" : "the node and its AI jobs");
}

static struct error *diagnose(struct collection *collection, struct choice_of_processes *choice,
                              const char *path, bool *was_short)
{
    const struct task_spec *spec = &collection->spec;
    struct word entry = word_of("%s:%s", spec->entry_module ?: "", spec->entry_function ?: "");
    // clang-format off
    SCOPED(json_t) json_t *order = json_pack("{ss* sI sI ss* so sb so}",
        "targets", choice->targets.size ? buffer_string(&choice->targets) : NULL,
        "duration_ns", (json_int_t)spec->duration,
        "clock_offset_ns", (json_int_t)agent_clock_offset(collection->agent),
        "step_entry", spec->entry_module ? entry.text : NULL,
        "item", json_of_text(describe_target(spec).text, 512),
        "hides_bystanders", spec->namespaces != NULL,
        "gaps", list_absences(collection, choice));
    // clang-format on
    SCOPED(fd) int evidence = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    // It looks from outside for as long as it records.
    return examining_run(collection->agent, order, evidence,
                         child_of(collection, 2 * spec->duration + ALLOWANCE), NULL, was_short);
}

/** Without this the server analyses the events itself, so a failure loses nothing. */
static void digest(struct collection *collection)
{
    struct word file = word_of("%s" TRACE_SUFFIX, collection->id);
    struct child child = child_of(collection, DIGEST_PATIENCE);
    child.words = WORDS("digest", file.text);
    SCOPED(error)
    struct error *error = agent_run_child(collection->agent, &child, NULL, NULL);
    if (error && !collection->is_cancelled)
        agent_say(collection->agent, "task %s: the analysis is left to the server: %s",
                  collection->id, error->message);
}

/** The server then prefers the stacks that a watch took while the job ran. */
static bool job_has_ended(const struct collection *collection)
{
    const struct task_spec *spec = &collection->spec;
    if (!spec->job && !spec->pods && !spec->pids)
        return false;
    SCOPED(choice_of_processes) struct choice_of_processes left = {0};
    error_free(processes_choose(spec, collection->agent->kube, &left));
    return !left.targets.size;
}

static void keep_result(const struct collection *collection, json_t *result)
{
    SCOPED(error)
    struct error *error = spool_note(collection->agent->spool, collection->id, json_incref(result));
    if (error)
        agent_say(collection->agent, "task %s: a restart would lose its result: %s", collection->id,
                  error->message);
}

/** By the headers alone, as the trace may be what ran out of memory. */
static bool has_events(const char *path)
{
    SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED(chunk_index) struct chunk_index index = {0};
    if (fd >= 0)
        error_free(index_read(fd, path, lseek(fd, 0, SEEK_END), &index));
    VECTOR_EACH (header, &index.headers)
        if (header->type == CHUNK_EVENTS)
            return true;
    return false;
}

/** *flaw says why a trace that is worth keeping is not all that was asked for. */
static struct error *gather(struct collection *collection, const char *path, struct error **flaw)
{
    const struct task_spec *spec = &collection->spec;
    SCOPED(choice_of_processes) struct choice_of_processes choice = {0};
    bool was_short = false;
    struct error *error = wait_for_start(collection, spec->is_diagnosis ? 0 : TIME_TO_PREPARE)
                              ?: processes_choose(spec, collection->agent->kube, &choice)
                              ?: (spec->is_diagnosis
                                      ? diagnose(collection, &choice, path, &was_short)
                                      : capture(collection, buffer_string(&choice.targets), &was_short));
    if (error && (spec->is_diagnosis || collection->is_cancelled || !has_events(path)))
        return error;
    *flaw = error || !was_short
                ? error
                : error_new(ERROR_NO_MEMORY, "it was cut short for lack of memory; ask for less, "
                                             "or raise the agent's --memory-limit");
    return NULL;
}

struct error *collection_run(struct collection *collection)
{
    struct agent *agent = collection->agent;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s" TRACE_SUFFIX, spool_folder(agent->spool), collection->id);
    SCOPED(error) struct error *flaw = NULL;
    // With this on disk a restarted agent does not run the task again, which may be what killed it.
    const char *killed = "the agent was killed during the task; see its log, then rerun";
    struct error *error = spool_reserve(agent->spool, collection->id, &collection->most_bytes)
                              ?: spool_note(agent->spool, collection->id, result_of_failure(killed))
                              ?: gather(collection, path, &flaw);
    collection->has_let_go = true;
    int64_t offset = agent_clock_offset(agent);
    if (error || (offset && (error = trace_note_wall_lead(path, -offset))))
        return error;
    if (flaw)
        agent_say(agent, "task %s is incomplete: %s", collection->id, flaw->message);
    SCOPED(json_t)
    json_t *result = json_pack("{ss so sb}", "status", "completed", "reason",
                               json_of_text(flaw ? flaw->message : NULL, 1024), "job_has_ended",
                               collection->spec.is_diagnosis && job_has_ended(collection));
    keep_result(collection, result);
    digest(collection);
    keep_result(collection, result); // which flushes what that added
    return NULL;
}
