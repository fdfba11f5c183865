#include "watch/incident.h"

#include <inttypes.h>
#include <malloc.h>

#include "analysis/median.h"
#include "analysis/phrases.h"
#include "base/clock.h"
#include "base/print.h"
#include "base/words.h"
#include "trace/store/layout.h"
#include "watch/child.h"
#include "watch/incident_folder.h"

#define NORMAL_CAPTURE (500 * MILLISECOND)
#define SLOW_CAPTURE (2 * SECOND)
#define FEWEST_STEPS 3
#define MOST_STEPS 20
#define LONG_STEP (5 * SECOND) // of which one is enough for a normal capture
#define CAPTURE_ALLOWANCE (5 * SECOND)
#define CHILD_PATIENCE (120 * SECOND)
#define LARGEST_FILE (64 << 20)
#define MOST_ROWS 20
#define LONGEST_TEXT 4096

void task_free(struct task *task)
{
    if (!task)
        return;
    VECTOR_EACH (worker, &task->workers)
        watched_release(worker->watched);
    vector_free(&task->workers);
    scoped_fd(&task->normal.fd);
    free(task->job);
    free(task);
    malloc_trim(0); // what the children printed may have been large
}

static struct child child_of(struct task *task, const char *const *words, int first, int second)
{
    return (struct child){.words = words,
                          .files = {first, second},
                          .patience = CHILD_PATIENCE,
                          .most_bytes = LARGEST_FILE,
                          .is_cancelled = &task->is_cancelled};
}

/** Leaves out any PID that is no longer the same process. */
static struct error *list_pids(const struct task *task, struct buffer *pids)
{
    VECTOR_EACH (worker, &task->workers)
        if (watched_runs(worker->watched))
            buffer_printf(pids, "%s%d", pids->size ? "," : "", worker->watched->pid);
    return pids->failed ? error_no_memory()
           : pids->size ? NULL
                        : error_new(ERROR_NOT_FOUND, "the job had ended");
}

static struct error *capture(struct task *task, int64_t steps, int64_t step_time, int file)
{
    SCOPED(buffer) struct buffer pids = {0};
    struct error *error = file < 0 ? error_no_memory() : list_pids(task, &pids);
    if (error)
        return error;
    char count[32], timeout[32];
    int64_t seconds = 10 + 4 * step_time / SECOND;
    snprintf(count, sizeof(count), "%" PRId64, steps);
    snprintf(timeout, sizeof(timeout), "%" PRId64, seconds);
    const char *entry = task->options->step_entry;
    // Never torch.profiler, which pauses the job: nobody asked for this capture.
    struct child child = child_of(task,
                                  WORDS("attach", buffer_string(&pids), "--steps", count,
                                        "--timeout", timeout, "--engine=native", "-fo",
                                        CHILD_FILE_0, entry ? "--step-entry" : NULL, entry),
                                  file, -1);
    // Recording can slow a job that is bound by Python many times over.
    child.enough = CAPTURE_ALLOWANCE + 2 * (steps + 2) * step_time;
    child.patience += child.enough;
    error = child_run(&child, NULL);
    if (error && lseek(file, 0, SEEK_END) >= LARGEST_FILE)
        error_free(TAKE(error)); // the steps that fit can be read
    return error;
}

static int64_t steps_within(int64_t time, int64_t step_time)
{
    return MAX(FEWEST_STEPS, MIN(time / MAX(step_time, 1), MOST_STEPS));
}

void task_capture_normal(void *context)
{
    struct task *task = context;
    struct watched *first = task->workers.items[0].watched;
    int64_t start = clock_now(), level = task->usual_step;
    int64_t steps = level > LONG_STEP ? 1 : steps_within(NORMAL_CAPTURE, level);
    task->normal.fd = child_new_file();
    SCOPED(error) struct error *error = capture(task, steps, level, task->normal.fd);
    task->normal.end = clock_now();
    task->normal.level = level;
    task->has_result = !error;
    first->totals.normal_captures++;
    if (!error)
        task->options->say("recorded %" PRId64 " normal step%s of process %d in %s, to compare "
                           "with slow ones",
                           steps, steps == 1 ? "" : "s", first->pid, TIME(clock_now() - start));
    else if (!task->is_cancelled && watched_runs(first))
        task->options->say("cannot record normal steps of process %d yet: %s", first->pid,
                           error->message);
}

static json_t *text_or_null(const char *text)
{
    return json_of_text(text, LONGEST_TEXT);
}

static json_t *step_or_null(int64_t time)
{
    return time ? json_real((double)time / MICROSECOND) : json_null();
}

static json_t *first_rows(json_t *rows)
{
    while (json_array_size(rows) > MOST_ROWS)
        json_array_remove(rows, json_array_size(rows) - 1);
    return rows;
}

/** What came of a task. */
struct outcome {
    const char *kind;
    struct watched *subject;
    struct buffer title;
    const char *location; // within the JSON
    struct error *failure;
    json_t *diff, *findings, *diagnosis;
};

static void scoped_outcome(struct outcome *outcome)
{
    buffer_free(&outcome->title);
    error_free(outcome->failure);
    json_decref(outcome->diff);
    json_decref(outcome->findings);
    json_decref(outcome->diagnosis);
}

/** Makes the process that a row names by its `pid`, or else its `rank`, the subject. */
static void blame(const struct task *task, const json_t *row, struct outcome *outcome)
{
    const json_t *pid = json_object_get(row, "pid"), *rank = json_object_get(row, "rank");
    VECTOR_EACH (worker, &task->workers)
        if (json_is_integer(rank) && json_integer_value(rank) == worker->watched->rank)
            outcome->subject = worker->watched;
    VECTOR_EACH (worker, &task->workers)
        if (json_integer_value(pid) == worker->watched->pid)
            outcome->subject = worker->watched;
    outcome->location = json_text(row, "location");
}

static json_t *describe(const struct task *task, struct outcome *outcome, char *id, size_t size)
{
    const struct watched *subject = outcome->subject;
    int64_t now = clock_read(CLOCK_REALTIME), since = now - (clock_now() - task->since);
    snprintf(id, size, "%013" PRId64 "-%s-%d", since / MILLISECOND, outcome->kind, subject->pid);
    json_t *pids = json_array();
    VECTOR_EACH (worker, &task->workers)
        json_array_append_new(pids, json_integer(worker->watched->pid));
    int rank = subject->rank;
    // clang-format off
    return json_pack("{si ss ss si sI so so so sI sI so so so so s[] so sO? sO? sO?}",
        "version", 1,
        "id", id,
        "kind", outcome->kind,
        "pid", subject->pid,
        "began_us", (json_int_t)(subject->began / MICROSECOND),
        "rank", rank < 0 ? json_null() : json_integer(rank),
        "job", text_or_null(task->job),
        "pids", pids,
        "time_us", (json_int_t)(since / MICROSECOND),
        "end_us", (json_int_t)(now / MICROSECOND),
        "title", text_or_null(buffer_string(&outcome->title)),
        "location", text_or_null(outcome->location),
        "baseline_step_us", step_or_null(task->usual_step),
        "step_us", step_or_null(task->slow_step),
        "files",
        "failure", text_or_null(outcome->failure ? outcome->failure->message : NULL),
        "diff", first_rows(outcome->diff),
        "findings", first_rows(outcome->findings),
        "diagnosis", outcome->diagnosis);
    // clang-format on
}

static void announce(struct task *task, struct outcome *outcome, const struct incident_file *files,
                     size_t count)
{
    char id[64];
    SCOPED(json_t) json_t *description = describe(task, outcome, id, sizeof(id));
    SCOPED(error) struct error *error = incident_save(task->options, description, files, count);
    if (outcome->location)
        buffer_printf(&outcome->title, " (%.300s)", outcome->location);
    const char *title = buffer_string(&outcome->title);
    if (error)
        task->options->say("process %d: %s; %s", outcome->subject->pid, title, error->message);
    else
        task->options->say("process %d: %s; see %s/" STORE_INCIDENTS "/%s", outcome->subject->pid,
                           title, task->options->folder, id);
    task->has_result = true;
}

/** Keeps the first failure. */
static json_t *ask(struct task *task, struct outcome *outcome, const char *const *words, int first,
                   int second)
{
    json_t *answer = NULL;
    struct child child = child_of(task, words, first, second);
    SCOPED(error) struct error *error = child_run(&child, &answer);
    if (!outcome->failure)
        outcome->failure = TAKE(error);
    return answer;
}

static int64_t time_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key)) * MICROSECOND;
}

static int64_t median_step(struct task *task, struct outcome *outcome, int trace)
{
    SCOPED(json_t)
    json_t *rows =
        ask(task, outcome, WORDS("stats", CHILD_FILE_0, "-r", "steps", "--json"), trace, -1);
    SCOPED(vector) VECTOR(int64_t) times = {0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!vector_push(&times, time_in(json_array_get(rows, i), "duration_us")))
            break;
    return times.count ? median_of(times.items, times.count) : 0;
}

static void name_cause(const struct task *task, struct outcome *outcome)
{
    const json_t *cause = json_array_get(outcome->diff, 0);
    if (!json_is_true(json_object_get(cause, "root_cause")))
        return buffer_text(&outcome->title, ", and no one thing accounts for it");
    blame(task, cause, outcome);
    buffer_printf(&outcome->title, ": %.200s %s %s longer",
                  json_text(cause, "short_name") ?: json_text(cause, "name") ?: "a call",
                  json_is_true(json_object_get(cause, "waits")) ? "waits" : "takes",
                  TIME(MAX(time_in(cause, "blamed_us"), time_in(cause, "delta_us"))));
    const json_t *rank = json_object_get(cause, "rank");
    if (json_is_integer(rank) && task->workers.count > 1)
        buffer_printf(&outcome->title, " on rank %d", (int)json_integer_value(rank));
}

static void compare(struct task *task, struct outcome *outcome, int slow)
{
    int normal = task->normal.fd;
    int64_t after = median_step(task, outcome, slow), before = median_step(task, outcome, normal);
    if (outcome->failure)
        return;
    if (!after || !before) {
        buffer_text(&outcome->title, ", but a capture ended before its first whole step");
    } else if (after - before >= (task->slow_step - task->usual_step) / 3) {
        outcome->diff =
            ask(task, outcome, WORDS("diff", CHILD_FILE_0, CHILD_FILE_1, "--json"), normal, slow);
        if (outcome->diff)
            name_cause(task, outcome);
    } else if (task->since < task->normal.end + 2 * (SECOND + task->slow_step)) {
        buffer_text(&outcome->title, " at about the time of the normal capture, so the two "
                                     "captures are alike");
    } else {
        buffer_text(&outcome->title, ", but that had passed by the time of the capture");
    }
}

/** With nothing to compare, a warning about the slow steps is the best lead. */
static void name_finding(const struct task *task, struct outcome *outcome)
{
    buffer_text(&outcome->title, ", before normal steps were recorded to compare");
    const json_t *finding = json_array_get(outcome->findings, 0);
    if (!json_text(finding, "title") ||
        starts_with(json_text(finding, "severity") ?: "info", "info"))
        return;
    blame(task, finding, outcome);
    buffer_printf(&outcome->title, ". %s", json_text(finding, "title"));
}

void task_capture_slowdown(void *context)
{
    struct task *task = context;
    SCOPED(fd) int slow = child_new_file();
    SCOPED(outcome)
    struct outcome outcome = {
        .kind = "slow",
        .subject = task->workers.items[0].watched,
        .failure =
            capture(task, steps_within(SLOW_CAPTURE, task->slow_step), task->slow_step, slow),
    };
    buffer_printf(&outcome.title, "Steps slowed from %s to %s", TIME(task->usual_step),
                  TIME(task->slow_step));
    if (outcome.failure) {
        buffer_text(&outcome.title, ", and could not be recorded");
    } else {
        if (task->normal.fd >= 0)
            compare(task, &outcome, slow);
        outcome.findings = ask(task, &outcome, WORDS("analyze", CHILD_FILE_0, "--json"), slow, -1);
        if (task->normal.fd < 0)
            name_finding(task, &outcome);
    }
    outcome.subject->totals.slow_incidents++;
    const struct incident_file files[] = {{"slow.tap", slow}, {"normal.tap", task->normal.fd}};
    announce(task, &outcome, files, COUNT_OF(files));
}

/** The first of a diagnosis's rows that supports the verdict `hang`, or NULL. */
static const json_t *first_of_hang(const json_t *diagnosis, const char *key)
{
    const json_t *rows = json_object_get(diagnosis, key);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_has_text(json_array_get(rows, i), "verdict", "hang"))
            return json_array_get(rows, i);
    return NULL;
}

static bool name_hang(const struct task *task, struct outcome *outcome)
{
    const json_t *finding = first_of_hang(outcome->diagnosis, "findings");
    if (!finding)
        return false;
    blame(task, first_of_hang(outcome->diagnosis, "culprits") ?: finding, outcome);
    buffer_text(&outcome->title, json_text(finding, "title") ?: "The job hangs");
    outcome->location = outcome->location ?: json_text(finding, "location");
    return true;
}

/**
 * A process that polls or spins at one place, with no peer waiting, gets no verdict from its few
 * seconds of diagnosis, as an idle server looks the same. The watch knows that this one trained.
 */
static bool name_standstill(struct task *task, struct outcome *outcome)
{
    size_t i;
    const json_t *row;
    json_array_foreach (json_object_get(outcome->diagnosis, "unexamined"), i, row) {
        if (task->trains && json_has_text(row, "subject", "progress") &&
            json_is_integer(json_object_get(row, "pid"))) {
            blame(task, row, outcome);
            task->is_doubtful = true;
            break;
        }
    }
    if (!task->is_doubtful)
        return false;
    json_array_foreach (json_object_get(outcome->diagnosis, "stacks"), i, row) {
        if (!outcome->location && json_is_true(json_object_get(row, "is_driving")) &&
            json_has_text(row, "role", "worker"))
            outcome->location = json_text(row, "location");
    }
    buffer_text(&outcome->title, "The job stays at one place, and may hang");
    return true;
}

static bool is_still_silent(const struct task *task)
{
    VECTOR_EACH (worker, &task->workers)
        if (worker->is_silent && worker->watched->totals.steps == worker->steps &&
            watched_runs(worker->watched))
            return true;
    return false;
}

void task_diagnose_silence(void *context)
{
    struct task *task = context;
    SCOPED(fd) int evidence = child_new_file();
    SCOPED(buffer) struct buffer pids = {0};
    SCOPED(outcome)
    struct outcome outcome = {.kind = "hang",
                              .subject = task->workers.items[0].watched,
                              .failure = list_pids(task, &pids)};
    if (!outcome.failure)
        outcome.diagnosis =
            ask(task, &outcome,
                WORDS("diagnose", buffer_string(&pids), "--no-probe", "--json", "-fo", CHILD_FILE_0,
                      task->options->triggers.hides_bystanders ? "--hide-bystanders" : NULL),
                evidence, -1);
    if (task->is_cancelled || !is_still_silent(task))
        return;
    if (outcome.failure)
        return task->options->say("process %d makes no steps, and cannot be diagnosed: %s",
                                  outcome.subject->pid, outcome.failure->message);
    buffer_printf(&outcome.title, "No step for %s. ", TIME(clock_now() - task->since));
    if (!name_hang(task, &outcome) && !name_standstill(task, &outcome))
        return;
    outcome.subject->totals.hang_incidents++;
    // A copy is shortened, as the location lies in the whole.
    SCOPED(json_t) json_t *whole = outcome.diagnosis;
    outcome.diagnosis = json_deep_copy(whole);
    const char *key;
    json_t *rows;
    json_object_foreach (outcome.diagnosis, key, rows) {
        first_rows(rows);
    }
    announce(task, &outcome, &(struct incident_file){"evidence.tap", evidence}, 1);
}
