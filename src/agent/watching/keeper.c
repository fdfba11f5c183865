// Runs `gputap watch` as the node's plan wants it, and again whenever it ends.
#include <sys/resource.h>

#include "agent/durable.h"
#include "agent/watching/parts.h"
#include "base/errand.h"
#include "base/futex.h"
#include "base/lock.h"
#include "base/utf8.h"
#include "base/words.h"
#include "console/plans/config.h"

#define WISH_FILE "watch.json"
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (300 * SECOND)
#define TIME_TO_END (20 * SECOND) // the watch takes its probes out of the jobs first
#define LONGEST_REASON 1000
#define COMPLAINT "gputap: "

struct keeper {
    struct agent *agent;
    struct stall_reporter *reporter;
    struct errand *errand;
    _Atomic bool is_outdated; // the watch that runs
    _Atomic uint32_t changes; // to sleep on

    pthread_mutex_t lock; // of the rest
    json_t *wish;         // {task, plan, config}, or NULL
    const char *status;
    char reason[LONGEST_REASON + 8];
    int64_t since;
    bool is_stopping;
};

/** With the lock. */
static void set_state(struct keeper *keeper, const char *status, const char *reason)
{
    if (!keeper->status || strcmp(status, keeper->status) != 0)
        keeper->since = clock_read(CLOCK_REALTIME);
    keeper->status = status;
    SCOPED(buffer) struct buffer text = {0};
    utf8_append_repaired(&text, reason, LONGEST_REASON);
    snprintf(keeper->reason, sizeof(keeper->reason), "%s", buffer_string(&text));
}

static void tell_state(struct keeper *keeper, const char *status, const char *reason)
{
    {
        HOLD(&keeper->lock);
        if (keeper->is_outdated ||
            (strcmp(status, keeper->status) == 0 && strcmp(reason, keeper->reason) == 0))
            return;
        set_state(keeper, status, reason);
    }
    agent_report_soon(keeper->agent);
}

struct run_of_watch {
    struct keeper *keeper;
    bool has_begun;
};

/** A watch that has begun says so in a line that is no complaint. */
static void hear(void *listener, const char *line)
{
    struct run_of_watch *run = listener;
    bool complains = STARTS_WITH(line, COMPLAINT);
    line += complains ? strlen(COMPLAINT) : 0;
    agent_say(run->keeper->agent, "watch: %s", line);
    run->has_begun |= !complains && !starts_with(line, "See ");
    if (run->has_begun)
        tell_state(run->keeper, "running", complains ? line : "");
    stall_reporter_wake(run->keeper->reporter);
}

/** Each flag is one word with its value, so that no value can pass for a flag. */
static json_t *flags_for(const json_t *config, const char *store)
{
    static const char *const numbers[][2] = {
        {"rate_hz", "rate"},        {"gpu_overhead_percent", "overhead"},
        {"silence_s", "silence"},   {"slowdown_percent", "slowdown"},
        {"cooldown_s", "cooldown"}, {"max_size_bytes", "max-size"},
        {"max_age_s", "max-age"}};
    const json_t *triggers = json_object_get(config, "triggers");
    json_t *flags = json_pack("[s+]", "--triggers=",
                              json_array_size(triggers) > 1
                                  ? "slow,hang"
                                  : json_string_value(json_array_get(triggers, 0)) ?: "none");
    json_array_append_new(flags, json_sprintf("--store=%s", store));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_array_append_new(
            flags, json_sprintf("--%s=%.*f", numbers[i][1],
                                json_is_real(json_object_get(config, numbers[i][0])) ? 6 : 0,
                                json_number_value(json_object_get(config, numbers[i][0]))));
    if (json_text(config, "job"))
        json_array_append_new(flags, json_sprintf("--job=%s", json_text(config, "job")));
    if (json_text(config, "entry_module"))
        json_array_append_new(flags,
                              json_sprintf("--step-entry=%s:%s", json_text(config, "entry_module"),
                                           json_text(config, "entry_function")));
    return flags;
}

/** Returns why it ended. */
static struct error *run_watch(struct keeper *keeper, const json_t *wish)
{
    SCOPED(json_t) json_t *config = NULL;
    SCOPED(error) struct error *error = config_read(json_object_get(wish, "config"), &config);
    if (error)
        return error_new(ERROR_FAILED, "its agent cannot use the configuration: %s",
                         error->message);
    char store[PATH_MAX];
    path_in_data(keeper->agent, HISTORY_FOLDER, store);
    SCOPED(json_t) json_t *flags = flags_for(config, store);
    const char *words[16] = {"watch", "--hide-bystanders"};
    for (size_t i = 0; i < json_array_size(flags); i++)
        words[i + 2] = json_string_value(json_array_get(flags, i));
    struct run_of_watch run = {.keeper = keeper};
    struct child child = {.words = words,
                          .files = {-1, -1},
                          .patience = CHILD_FOR_EVER,
                          .most_bytes = RLIM_INFINITY,
                          .is_cancelled = &keeper->is_outdated,
                          .time_to_end = TIME_TO_END,
                          .hear = hear,
                          .listener = &run};
    bool was_short = false;
    agent_allow_memory(keeper->agent, json_whole(config, "memory_limit_bytes"));
    error = agent_run_child(keeper->agent, &child, NULL, &was_short);
    agent_allow_memory(keeper->agent, 0);
    if (was_short)
        return error_new(ERROR_FAILED, "the watch reached the agent's limit of memory; raise "
                                       "memory_limit_bytes, or watch fewer jobs");
    return TAKE(error) ?: error_new(ERROR_FAILED, "the watch was told to end");
}

static void keep(void *context)
{
    struct keeper *keeper = context;
    for (int64_t pause = FIRST_PAUSE;;) {
        SCOPED(json_t) json_t *wish = NULL;
        uint32_t changes;
        {
            HOLD(&keeper->lock);
            if (keeper->is_stopping)
                return;
            wish = json_deep_copy(keeper->wish);
            changes = keeper->changes;
            pause = keeper->is_outdated ? FIRST_PAUSE : pause;
            keeper->is_outdated = false;
        }
        int64_t start = clock_now();
        SCOPED(error) struct error *ending = wish ? run_watch(keeper, wish) : NULL;
        pause = clock_now() - start > LONGEST_PAUSE ? FIRST_PAUSE : pause;
        if (ending && !keeper->is_outdated) {
            agent_say(keeper->agent, "the watch ended, and starts again in %d s: %s",
                      (int)(pause / SECOND), ending->message);
            tell_state(keeper, "failed", ending->message);
        }
        futex_wait(&keeper->changes, changes, clock_now() + pause);
        pause = MIN(2 * pause, LONGEST_PAUSE);
    }
}

/** With the lock. */
static void note_change(struct keeper *keeper)
{
    keeper->is_outdated = true;
    keeper->changes++;
    futex_wake(&keeper->changes);
}

struct error *keeper_start(struct agent *agent, struct stall_reporter *reporter,
                           struct keeper **out)
{
    SCOPED(memory) struct keeper *keeper = malloc(sizeof(*keeper));
    if (!keeper)
        return error_no_memory();
    SCOPED(json_t) json_t *wish = durable_read(agent_data(agent), WISH_FILE);
    *keeper = (struct keeper){.agent = agent,
                              .reporter = reporter,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .wish = json_text(wish, "task") ? wish : NULL};
    set_state(keeper, "starting", "");
    json_incref(keeper->wish);
    if ((keeper->errand = errand_start(keep, keeper))) {
        *out = TAKE(keeper);
        return NULL;
    }
    json_decref(keeper->wish);
    return error_no_memory();
}

void keeper_want(struct keeper *keeper, const char *task, const json_t *spec)
{
    const char *plan = json_text(spec, "plan");
    SCOPED(json_t)
    json_t *wish = plan ? json_pack("{ss ss so?}", "task", task, "plan", plan, "config",
                                    json_deep_copy(json_object_get(spec, "config")))
                        : NULL;
    char path[PATH_MAX];
    path_in_data(keeper->agent, WISH_FILE, path);
    SCOPED(error)
    struct error *unsaved = wish ? durable_write(agent_data(keeper->agent), WISH_FILE, wish) : NULL;
    if (unsaved)
        agent_say(keeper->agent, "after a restart the watch will wait for the server: %s",
                  unsaved->message);
    if (unsaved || !wish)
        unlink(path);
    {
        HOLD(&keeper->lock);
        if (wish == keeper->wish || json_equal(wish, keeper->wish))
            return;
        json_decref(keeper->wish);
        keeper->wish = TAKE(wish);
        set_state(keeper, "starting", "");
        note_change(keeper);
    }
    agent_report_soon(keeper->agent);
}

json_t *keeper_state(struct keeper *keeper)
{
    HOLD(&keeper->lock);
    if (!keeper->wish)
        return NULL;
    return json_pack("{ss ss? ss? ss ss? sI}", "task", json_text(keeper->wish, "task"), "plan",
                     json_text(keeper->wish, "plan"), "config",
                     json_text(json_object_get(keeper->wish, "config"), "name"), "status",
                     keeper->status, "reason", *keeper->reason ? keeper->reason : NULL, "since_us",
                     (json_int_t)(keeper->since / MICROSECOND));
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper)
        return;
    {
        HOLD(&keeper->lock);
        keeper->is_stopping = true;
        note_change(keeper);
    }
    if (!errand_finish(keeper->errand, clock_now() + 2 * TIME_TO_END))
        return;
    json_decref(keeper->wish);
    free(keeper);
}
