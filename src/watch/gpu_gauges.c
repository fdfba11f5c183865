#include "watch/gpu_gauges.h"

#include "base/clock.h"
#include "host/gpu/panel.h"

#define INTERVAL SECOND
#define NAP (100 * MILLISECOND)
#define REOPEN_INTERVAL (300 * SECOND) // a driver may be installed, or recover, in a long watch
#define EXPORTED_FIELDS                                                                            \
    "MEM_COPY_UTIL,FB_RESERVED,MEMORY_TEMP,TOTAL_ENERGY_CONSUMPTION,PCIE_REPLAY_COUNTER"

// Power changes with every reading, so it is stored in coarser steps.
static const struct {
    uint16_t id;
    double grain;
} stored_fields[] = {{FIELD_GPU_UTIL, 1}, {FIELD_FB_USED, 1},  {FIELD_POWER_USAGE, 5},
                     {FIELD_SM_CLOCK, 1}, {FIELD_GPU_TEMP, 1}, {FIELD_CLOCK_THROTTLE_REASONS, 1}};

struct user {
    struct watched *watched;
    uint64_t gpus;   // a bit for each that it has had
    bool was_listed; // by the driver, whose silence then means that it has none
    int64_t observed_until;
    double stored[METER_MAX_GPUS][COUNT_OF(stored_fields)];
};

struct gauges {
    struct gauge_board *board;
    struct panel panel;
    struct error *failure;
    struct gpu_gauge latest[METER_MAX_GPUS];
    VECTOR(struct user) users;
};

static bool is_user(const struct gauges *gauges, const struct watched *watched)
{
    VECTOR_EACH (user, &gauges->users)
        if (user->watched == watched)
            return true;
    return false;
}

static void update_users(struct gauges *gauges)
{
    for (size_t i = gauges->users.count; i-- > 0;) {
        if (!gauges->users.items[i].watched->has_ended)
            continue;
        watched_release(gauges->users.items[i].watched);
        gauges->users.items[i] = gauges->users.items[--gauges->users.count];
    }
    pthread_mutex_lock(&gauges->board->lock);
    VECTOR_EACH (entry, &gauges->board->processes)
        if ((*entry)->role == ROLE_WORKER && !(*entry)->has_ended && !is_user(gauges, *entry) &&
            vector_push(&gauges->users, (struct user){.watched = *entry}))
            watched_hold(*entry);
    pthread_mutex_unlock(&gauges->board->lock);
}

static uint64_t gpus_that_list(const struct gauges *gauges, pid_t pid)
{
    uint64_t gpus = 0;
    for (size_t gpu = 0; gpu < gauges->panel.gpu_count; gpu++) {
        const struct gpu_readings *readings = &gauges->latest[gpu].readings;
        for (size_t i = 0; i < readings->user_count; i++)
            gpus |= (uint64_t)(readings->users[i] == pid) << gpu;
    }
    return gpus;
}

static void store_gpu(struct gauges *gauges, struct user *user, size_t gpu, bool is_used,
                      int64_t now)
{
    const struct gpu_gauge *gauge = &gauges->latest[gpu];
    bool is_first = !(user->gpus >> gpu & 1);
    if (is_first && !is_used)
        return;
    user->gpus |= UINT64_C(1) << gpu;
    for (size_t i = 0; i < COUNT_OF(stored_fields); i++) {
        const struct gpu_field *field = gpu_fields_find(&gauges->panel.fields, stored_fields[i].id);
        double grain = stored_fields[i].grain, *last = &user->stored[gpu][i];
        double value =
            is_used ? round(readings_find(&gauge->readings, field->id) / grain) * grain : NAN;
        if (isnan(value) ? !is_first && !isnan(*last) : is_first || value != *last)
            store_level(gauges->board->store, user->watched->handle, gauge->identity.index,
                        field->label, field->unit, now, value * field->scale);
        *last = value;
    }
}

static void store_user(struct gauges *gauges, struct user *user, int64_t now)
{
    struct store *store = gauges->board->store;
    const struct watched *watched = user->watched;
    uint64_t gpus = gpus_that_list(gauges, watched->pid);
    user->was_listed |= gpus != 0;
    SCOPED(buffer) struct buffer reason = {0};
    if (gauges->failure) {
        buffer_text(&reason, gauges->failure->message);
    } else if (!user->was_listed && watched->has_gpu) {
        gpus = UINT64_MAX;
        buffer_text(&reason, "these are all of the host's GPUs, as the driver does not say which "
                             "the process uses; with NVIDIA's, run in the host's PID namespace");
    } else if (!gpus) {
        buffer_text(&reason, "the process uses no GPU");
    } else {
        panel_problems(&gauges->panel, &reason);
    }
    for (size_t gpu = 0; gpu < METER_MAX_GPUS; gpu++)
        store_gpu(gauges, user, gpu, gpu < gauges->panel.gpu_count && gpus >> gpu & 1, now);
    if (gpus && user->observed_until)
        store_observed(store, watched->handle, STORE_METRICS, user->observed_until, now);
    user->observed_until = gpus ? now : 0;
    // Losing its GPUs, as a process does on its way out, does not unsay what was recorded.
    if (gpus || !user->gpus)
        store_status(store, watched->handle, STORE_METRICS,
                     gpus ? SOURCE_RECORDED : SOURCE_UNAVAILABLE, buffer_string(&reason));
}

static void read_gpus(struct gauges *gauges)
{
    struct panel *panel = &gauges->panel;
    for (size_t gpu = 0; gpu < panel->gpu_count; gpu++) {
        gauges->latest[gpu] =
            (struct gpu_gauge){panel->gpus[gpu].identity, .readings.wants_users = true};
        panel_read(panel, &panel->gpus[gpu], FIELD_IS_SLOW, &gauges->latest[gpu].readings);
    }
    struct gauge_board *board = gauges->board;
    pthread_mutex_lock(&board->lock);
    board->fields = panel->fields;
    board->gpu_count = panel->gpu_count;
    memcpy(board->gpus, gauges->latest, panel->gpu_count * sizeof(*board->gpus));
    pthread_mutex_unlock(&board->lock);
}

static bool needs_reopening(const struct gauges *gauges)
{
    SCOPED(buffer) struct buffer problems = {0};
    panel_problems(&gauges->panel, &problems);
    // A meter that stalled may be stuck in the driver for good, and each try would leave one more.
    return (gauges->failure || problems.size) && !strstr(buffer_string(&problems), "stalled");
}

static void reopen(struct gauges *gauges)
{
    panel_close(&gauges->panel);
    memset(&gauges->panel, 0, sizeof(gauges->panel));
    error_free(gauges->failure);
    gauges->failure = panel_open(&gauges->panel, EXPORTED_FIELDS, INTERVAL);
}

void gauges_keep(void *context)
{
    struct gauge_board *board = context;
    SCOPED(memory) struct gauges *gauges = calloc(1, sizeof(*gauges));
    if (!gauges)
        return;
    gauges->board = board;
    reopen(gauges);
    for (int64_t opened = clock_now(); !board->stops;) {
        int64_t now = clock_now();
        if (now - opened > REOPEN_INTERVAL && needs_reopening(gauges)) {
            reopen(gauges);
            opened = now = clock_now();
        }
        read_gpus(gauges);
        update_users(gauges);
        VECTOR_EACH (user, &gauges->users)
            store_user(gauges, user, now);
        while (!board->stops && clock_now() < now + INTERVAL)
            clock_sleep(NAP);
    }
    VECTOR_EACH (user, &gauges->users)
        watched_release(user->watched);
    vector_free(&gauges->users);
    panel_close(&gauges->panel);
    error_free(gauges->failure);
}
