#include "agent/tasks.h"

#include "agent/collection.h"
#include "agent/courier.h"
#include "agent/processes.h"
#include "agent/uplink.h"
#include "agent/watching/watching.h"
#include "base/errand.h"
#include "base/http_client.h"
#include "base/vector.h"

#define POLL_WAIT_S 25
#define MOST_OF_A_KIND 4 // so that profiles cannot crowd out the diagnosis of a stall
#define REST_IN_VAIN (200 * MILLISECOND)
#define TIME_TO_LET_GO (5 * SECOND) // well within a lease, as nothing polls meanwhile

struct running {
    struct collection collection;
    struct choice_of_processes choice; // when it came
    char record[LONGEST_TASK_ID + 1];
    struct errand *errand;
};

struct tasks {
    VECTOR(struct running *) running;
};

static void conclude(struct agent *agent, const char *id, const char *failure)
{
    if (failure) {
        agent_say(agent, "task %s failed: %s", id, failure);
        error_free(spool_note(agent->spool, id, result_of_failure(failure)));
    }
    spool_finish(agent->spool, id);
    courier_call(agent->courier);
}

static void carry_out(void *context)
{
    struct collection *collection = context;
    SCOPED(error) struct error *error = collection_run(collection);
    const char *stop = collection->agent->is_ending ? "the agent was stopped during the task; rerun"
                                                    : "it was cancelled";
    conclude(collection->agent, collection->id,
             !error                     ? NULL
             : collection->is_cancelled ? stop
                                        : error->message);
}

static void free_running(struct running *running)
{
    if (!running)
        return;
    scoped_task_spec(&running->collection.spec);
    scoped_choice_of_processes(&running->choice);
    free(running);
}
DEFINE_SCOPED(running, free_running)

static void reap(struct tasks *tasks, int64_t deadline)
{
    for (size_t i = tasks->running.count; i-- > 0;) {
        if (!errand_finish(tasks->running.items[i]->errand, deadline))
            continue;
        free_running(tasks->running.items[i]);
        tasks->running.items[i] = tasks->running.items[--tasks->running.count];
    }
}

static struct error *check_room(const struct tasks *tasks, bool is_diagnosis)
{
    size_t count = 0;
    VECTOR_EACH (running, &tasks->running)
        count += (*running)->collection.spec.is_diagnosis == is_diagnosis;
    return count < MOST_OF_A_KIND
               ? NULL
               : error_new(ERROR_BUSY, "this node runs %d %s, which is its limit; rerun later",
                           MOST_OF_A_KIND, is_diagnosis ? "diagnoses" : "profiles");
}

/**
 * A process takes one recording at a time. Tasks come to all nodes in one order, so deciding here
 * keeps two records from each winning half of a job. A diagnosis can do without recording.
 */
static struct error *check_turn(struct agent *agent, struct running *newcomer)
{
    error_free(processes_choose(&newcomer->collection.spec, agent->kube, &newcomer->choice));
    int64_t deadline = clock_now() + TIME_TO_LET_GO;
    VECTOR_EACH (running, &agent->tasks->running) {
        const struct collection *earlier = &(*running)->collection;
        pid_t pid = processes_in_common(&(*running)->choice, &newcomer->choice);
        if (pid && earlier->is_cancelled)
            rest_unless(&earlier->has_let_go, deadline - clock_now());
        else if (pid && !earlier->has_let_go && !newcomer->collection.spec.is_diagnosis)
            return error_new(ERROR_BUSY,
                             "process %d is taken by the %s of record %s; read that record, or "
                             "rerun when it has ended",
                             pid, earlier->spec.is_diagnosis ? "diagnosis" : "profile",
                             (*running)->record);
    }
    return NULL;
}

static struct error *read_task(const json_t *task, const char *type, struct collection *out)
{
    if (strcmp(type, "capture") != 0 && strcmp(type, "diagnose") != 0)
        return error_new(ERROR_UNSUPPORTED,
                         "this agent takes no task of the type '%.64s'; upgrade it", type);
    json_int_t start_us = json_whole(task, "start_us");
    if (start_us < 0 || start_us > INT64_MAX / 2 / MICROSECOND)
        return error_new(ERROR_USAGE, "'start_us' is no time; check the server's clock");
    out->start = start_us * MICROSECOND;
    out->most_bytes = MAX(json_whole(task, "most_bytes") ?: INT64_MAX, LEAST_TRACE_ROOM);
    struct error *error = task_spec_read(json_object_get(task, "spec"), &out->spec);
    if (!error && out->spec.is_diagnosis != (strcmp(type, "diagnose") == 0))
        return error_new(ERROR_USAGE, "the task's type and its 'kind' differ; make them agree");
    return error;
}

static struct error *start(struct agent *agent, const char *id, const char *type,
                           const json_t *task)
{
    struct tasks *tasks = agent->tasks;
    SCOPED(running) struct running *running = calloc(1, sizeof(*running));
    if (!running || !vector_reserve(&tasks->running, tasks->running.count + 1))
        return error_no_memory();
    struct collection *collection = &running->collection;
    collection->agent = agent;
    snprintf(collection->id, sizeof(collection->id), "%s", id);
    snprintf(running->record, sizeof(running->record), "%s", json_text(task, "record") ?: "?");
    struct error *error = read_task(task, type, collection)
                              ?: check_room(tasks, collection->spec.is_diagnosis)
                              ?: check_turn(agent, running);
    if (error)
        return error;
    agent_say(agent, "task %s: %s, for record %s", id, type, running->record);
    if (!(running->errand = errand_start(carry_out, collection)))
        return error_no_memory();
    tasks->running.items[tasks->running.count++] = TAKE(running);
    return NULL;
}

static void take(struct agent *agent, const json_t *task)
{
    const char *id = json_text(task, "id"), *type = json_text(task, "type") ?: "";
    // It becomes part of file names and URLs.
    SCOPED(error) struct error *bad_id = spec_check_name("id", id);
    if (bad_id)
        return;
    if (strcmp(type, "watch") == 0 || strcmp(type, "history") == 0)
        return watching_take(agent->watching, id, type, json_object_get(task, "spec"));
    if (strlen(id) > LONGEST_TASK_ID || !spool_begin(agent->spool, id))
        return;
    SCOPED(error) struct error *error = start(agent, id, type, task);
    if (error)
        conclude(agent, id, error->message);
}

static void cancel(struct agent *agent, const char *id)
{
    watching_cancel(agent->watching, id);
    spool_drop(agent->spool, id);
    VECTOR_EACH (running, &agent->tasks->running)
        if (strcmp((*running)->collection.id, id) == 0)
            (*running)->collection.is_cancelled = true;
}

static json_t *list_held(struct agent *agent)
{
    json_t *ids = json_array();
    spool_list(agent->spool, ids);
    watching_list_tasks(agent->watching, ids);
    return ids;
}

static void obey(struct agent *agent, const json_t *answer)
{
    reap(agent->tasks, 0);
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(answer, "cancelled"), i, item)
        cancel(agent, json_string_value(item) ?: "");
    json_array_foreach (json_object_get(answer, "tasks"), i, item)
        take(agent, item);
}

static struct error *poll_once(struct agent *agent, int wait_s, long *status)
{
    SCOPED(json_t) json_t *held = list_held(agent);
    SCOPED(buffer) struct buffer path = {0};
    buffer_printf(&path, "agent/tasks?wait=%d&running=", wait_s);
    for (size_t i = 0; i < json_array_size(held); i++) {
        buffer_text(&path, i ? "," : "");
        http_escape(&path, json_string_value(json_array_get(held, i)) ?: "");
    }
    SCOPED(json_t) json_t *answer = NULL;
    struct exchange exchange = {"GET", buffer_string(&path),
                                .is_cancelled = agent->options->ending};
    int64_t asked_at = clock_now();
    struct error *error = uplink_exchange(agent->uplink, &exchange, &answer);
    *status = exchange.status;
    if (error)
        return error;
    obey(agent, answer);
    // An offer that we cannot take comes again at once, for as long as we ask.
    SCOPED(json_t) json_t *now_held = list_held(agent);
    if (wait_s && json_equal(held, now_held))
        rest_unless(agent->options->ending, asked_at + REST_IN_VAIN - clock_now());
    return NULL;
}

struct error *tasks_serve(struct agent *agent)
{
    if (!(agent->tasks = calloc(1, sizeof(*agent->tasks))))
        return error_no_memory();
    bool must_join = !uplink_has_token(agent->uplink), has_waited = true;
    for (struct retry retry = {0}; !*agent->options->ending;) {
        long status = 0;
        bool joins = must_join;
        has_waited = !joins && (!has_waited || !uplink_wants_time(agent->uplink));
        SCOPED(error)
        struct error *error = joins ? uplink_join(agent, &status)
                                    : poll_once(agent, has_waited ? POLL_WAIT_S : 0, &status);
        if (*agent->options->ending)
            break;
        if (joins && error && error->code != ERROR_BUSY)
            return TAKE(error);
        retry.awaits_admin = joins && status == HTTP_CONFLICT;
        must_join = joins ? error != NULL : status == HTTP_UNAUTHORIZED;
        if (error) {
            rest_unless(agent->options->ending,
                        retry_note(&retry, agent, joins ? "join" : "ask for tasks", error));
            continue;
        }
        if (joins)
            agent_say(agent, "joined the console");
        if (joins || retry.wait) {
            agent_report_soon(agent);
            courier_call(agent->courier);
        }
        has_waited |= joins;
        if (!joins)
            retry = (struct retry){0};
    }
    return NULL;
}

void tasks_close(struct tasks *tasks)
{
    if (!tasks)
        return;
    VECTOR_EACH (running, &tasks->running)
        (*running)->collection.is_cancelled = true;
    while (tasks->running.count)
        reap(tasks, clock_now() + SECOND);
    vector_free(&tasks->running);
    free(tasks);
}
