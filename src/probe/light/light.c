#include "probe/light/light.h"

#include <stdio.h>

#include "probe/light/search.h"
#include "probe/light/wrap.h"
#include "probe/python/python.h"
#include "probe/torch/torch.h"

#define FIRST_SEARCH_INTERVAL INT64_C(1500000000)
#define LONGEST_SEARCH_INTERVAL INT64_C(60000000000)

static _Atomic bool is_on;

static char step_entry[sizeof(probe_shared->light.step_entry)];
static struct search_result found;
static int64_t next_search, search_interval;
static uint64_t marks_at_search;

bool light_is_on(void)
{
    return atomic_load_explicit(&is_on, memory_order_relaxed);
}

void light_mark(enum wire_light_kind kind, int64_t start, uint32_t optimizer)
{
    int64_t now = wire_now();
    struct wire_light_mark mark = {
        .start = start,
        .end = now,
        .recorded_until = probe_phase == WIRE_PHASE_IDLE ? probe_shared->reply.stopped_at : now,
        .optimizer = optimizer,
        .kind = kind,
    };
    wire_light_write(&probe_shared->light, mark);
}

static bool is_watched(void)
{
    static uint32_t last_heartbeat;
    static int64_t last_heard;
    uint32_t heartbeat = probe_shared->light.heartbeat;
    if (heartbeat != last_heartbeat)
        last_heard = wire_now();
    last_heartbeat = heartbeat;
    return heartbeat && wire_now() - last_heard < WIRE_LIGHT_TIMEOUT;
}

static void switch_on(void)
{
    struct wire_light *light = &probe_shared->light;
    wrap_want_only(*step_entry ? step_entry : NULL); // which is no function, until one is found
    is_on = true;
    search_interval = FIRST_SEARCH_INTERVAL;
    next_search = *step_entry || found.has_wrapped ? 0 : wire_now() + search_interval;
    marks_at_search = light->count;
    *found.problem = '\0';
    wire_read_clocks(&light->time, &light->wall_time);
    light->on_since = light->time;
    light->off_since = 0;
}

void light_end(void)
{
    if (atomic_exchange(&is_on, false))
        probe_shared->light.off_since = wire_now();
}

/** Whether the watch names another function than it did. */
static bool take_step_entry(void)
{
    char entry[sizeof(step_entry)];
    snprintf(entry, sizeof(entry), "%.*s", (int)sizeof(entry) - 1, probe_shared->light.step_entry);
    bool is_new = strcmp(entry, step_entry) != 0;
    memcpy(step_entry, entry, sizeof(entry));
    return is_new;
}

// A job whose marks keep coming is never asked for its GIL.
static void search_if_silent(void)
{
    if (wire_now() < next_search)
        return;
    uint64_t marks = probe_shared->light.count;
    bool is_due = !next_search || marks == marks_at_search;
    if (is_due && !search_begin(step_entry))
        return;
    marks_at_search = marks;
    next_search = wire_now() + search_interval;
    if (is_due && 2 * search_interval < LONGEST_SEARCH_INTERVAL)
        search_interval *= 2;
}

static const char *problem_with(const char *torch_problem)
{
    if (*found.problem || found.has_wrapped)
        return found.problem;
    if (*step_entry && !python_is_found())
        return "the process runs no Python that gputap supports; leave out --step-entry";
    return torch_problem && !*step_entry ? torch_problem : "";
}

void light_tend(void)
{
    struct wire_light *light = &probe_shared->light;
    bool wanted = is_watched();
    if (!wanted || take_step_entry())
        light_end();
    if (wanted)
        python_is_found();
    const char *torch_problem = torch_mark_updates(wanted && !*step_entry);
    if (!wanted)
        return;
    if (!is_on)
        switch_on();
    if (search_is_running())
        return;
    search_take_result(&found);
    snprintf(light->problem, sizeof(light->problem), "%s", problem_with(torch_problem));
    search_if_silent();
}

void light_in_child(void)
{
    is_on = false;
    search_in_child();
}
