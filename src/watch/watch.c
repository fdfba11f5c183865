#include "watch/watch.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/heap.h"
#include "process/access.h"
#include "watch/part.h"
#include "watch/roster.h"

#define TICK SECOND
#define TIME_TO_STOP (5 * SECOND)

// They stop in this order, so what the first ones still store is pushed too.
static const struct watch_part *const parts[] = {&trigger_part, &probe_part, &cpu_part,
                                                 &metrics_part, &push_part};

struct watch {
    const struct watch_options *options;
    struct store *store;
    void *states[COUNT_OF(parts)];
    bool has_welcomed, is_store_failing;
};

static void welcome(void *context, struct watched *watched)
{
    struct watch *watch = context;
    // Loaders come and go with every epoch.
    if (watched->role != ROLE_HELPER || !watch->has_welcomed) {
        watch->options->say("watching process %d: %.120s", watched->pid, watched->command);
        SCOPED(error) struct error *denial = access_check_permission(watched->pid);
        if (denial)
            watch->options->say("gputap: cannot look into process %d: %s", watched->pid,
                                denial->message);
    }
    watch->has_welcomed = true;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (watch->states[i] && parts[i]->add)
            parts[i]->add(watch->states[i], watched);
}

static void tend_store(struct watch *watch)
{
    store_tend(watch->store);
    struct store_health health = store_health(watch->store);
    bool is_failing = *health.failure;
    if (is_failing && !watch->is_store_failing)
        watch->options->say("gputap: %s", health.failure);
    if (!is_failing && watch->is_store_failing)
        watch->options->say("gputap: the store is being written again");
    watch->is_store_failing = is_failing;
}

static void follow(struct watch *watch, struct roster *roster)
{
    const struct watch_options *options = watch->options;
    int64_t end = options->duration ? clock_now() + options->duration : INT64_MAX;
    for (bool is_first = true; !*options->interrupted && clock_now() < end; is_first = false) {
        roster_refresh(roster, watch->store, (struct roster_listener){welcome, watch});
        if (roster_is_over(roster))
            return;
        if (is_first && !roster_count(roster))
            options->say("no such process runs yet; waiting for one");
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (watch->states[i] && parts[i]->tick)
                parts[i]->tick(watch->states[i]);
        tend_store(watch);
        clock_sleep(MAX(MIN(TICK, end - clock_now()), 0));
    }
}

struct error *watch_run(const struct watch_options *options)
{
    heap_keep_small(128 << 10);
    struct watch watch = {.options = options};
    SCOPED(roster) struct roster *roster = NULL;
    struct error *error = roster_open(options, &roster);
    for (size_t i = 0; i < COUNT_OF(parts) && !error; i++)
        error = parts[i]->check ? parts[i]->check(options) : NULL;
    if (error || (error = store_open(options->folder, options->limits, &watch.store)))
        return error;
    // Each process takes a few descriptors, and services often start with room for 1,024.
    file_raise_limit();
    for (size_t i = 0; i < COUNT_OF(parts) && !error; i++)
        error = parts[i]->start(options, watch.store, &watch.states[i]);
    if (!error)
        follow(&watch, roster);
    bool all_stopped = true;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (watch.states[i])
            all_stopped &= parts[i]->stop(watch.states[i], clock_now() + TIME_TO_STOP);
    roster_close(TAKE(roster));
    if (!all_stopped) {
        store_tend(watch.store);
        return error;
    }
    SCOPED(error) struct error *unsaved = store_close(watch.store);
    if (!error && !unsaved)
        options->say("the history is in %s; 'gputap view %s' shows it", options->folder,
                     options->folder);
    return error ?: TAKE(unsaved);
}
