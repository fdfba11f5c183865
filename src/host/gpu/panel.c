#include "host/gpu/panel.h"

#include "base/clock.h"

#define OPEN_PATIENCE (4 * SECOND)
#define READ_PATIENCE (500 * MILLISECOND)
#define MOST_STALLS 3 // in a row, after which a GPU no longer holds up the others

// Each fills in what those before it leave absent.
static const struct gpu_meter *const meters[METER_COUNT] = {&dcgm_meter, &nvml_meter,
                                                            &amdsmi_meter};

#define COMPLAIN(panel, meter, ...)                                                                \
    snprintf((panel)->problems[meter], sizeof(*(panel)->problems), __VA_ARGS__)

static void note_failure(struct panel *panel, size_t meter, enum meter_outcome outcome,
                         const char *when)
{
    COMPLAIN(panel, meter, "%s %s %s; look for Xid or amdgpu errors in dmesg", meters[meter]->name,
             outcome == METER_DIED ? "crashed" : "stalled", when);
}

static void add_gpus(struct panel *panel, size_t meter)
{
    const struct gpu_identities *found = &panel->children[meter].greeting.gpus;
    for (size_t place = 0; place < found->count; place++) {
        const struct gpu_identity *identity = &found->items[place];
        size_t i = 0;
        while (i < panel->gpu_count && (panel->gpus[i].meters[meter].knows ||
                                        strcmp(panel->gpus[i].identity.uuid, identity->uuid) != 0))
            i++;
        if (i == METER_MAX_GPUS)
            return;
        panel->gpu_count = MAX(panel->gpu_count, i + 1);
        // The last word is NVML's, whose numbers are those of nvidia-smi.
        panel->gpus[i].identity = *identity;
        panel->gpus[i].meters[meter].knows = true;
        panel->gpus[i].meters[meter].place = place;
    }
}

static void greet(struct panel *panel, size_t meter, int64_t deadline)
{
    struct meter_child *child = &panel->children[meter];
    const struct meter_greeting *greeting = &child->greeting;
    enum meter_outcome outcome = meter_child_await(child, deadline);
    if (outcome != METER_ANSWERED)
        note_failure(panel, meter, outcome, "as it started");
    else if (greeting->is_installed && !greeting->gpus.count && !*greeting->problem)
        COMPLAIN(panel, meter, "%s sees no GPU; in a container, give gputap the job's devices",
                 meters[meter]->name);
    else if (greeting->is_installed)
        COMPLAIN(panel, meter, "%s", greeting->problem);
    if (outcome != METER_ANSWERED || !greeting->gpus.count)
        return meter_child_stop(child);
    if (meters[meter]->watch)
        panel->fields = greeting->fields;
    add_gpus(panel, meter);
}

void panel_problems(const struct panel *panel, struct buffer *out)
{
    for (size_t meter = 0; meter < METER_COUNT; meter++)
        if (*panel->problems[meter])
            buffer_printf(out, "%s%s", out->size ? ". " : "", panel->problems[meter]);
}

double panel_limit(const struct panel *panel, const struct panel_gpu *gpu, uint16_t field)
{
    double value = NAN;
    for (size_t meter = 0; meter < METER_COUNT && isnan(value); meter++)
        if (gpu->meters[meter].knows)
            value = readings_find(&panel->children[meter].greeting.limits[gpu->meters[meter].place],
                                  field);
    return value;
}

static void ask(struct panel *panel, size_t meter, struct panel_gpu *gpu,
                struct gpu_readings *readings)
{
    struct meter_child *child = &panel->children[meter];
    if (!child->pid || !gpu->meters[meter].knows || gpu->meters[meter].stalls == MOST_STALLS)
        return;
    bool was_late = child->is_late;
    enum meter_outcome outcome =
        meter_child_read(child, gpu->meters[meter].place, clock_now() + READ_PATIENCE, readings);
    if (outcome == METER_ANSWERED)
        gpu->meters[meter].stalls = 0;
    if (outcome == METER_ANSWERED || (outcome == METER_STALLED && was_late))
        return;
    gpu->meters[meter].stalls++;
    char when[64];
    snprintf(when, sizeof(when), "on GPU %u, so readings are missing", gpu->identity.index);
    note_failure(panel, meter, outcome, when);
    if (outcome == METER_DIED)
        meter_child_stop(child);
}

struct error *panel_open(struct panel *panel, const char *fields, int64_t interval)
{
    struct error *error = gpu_fields_parse(fields, &panel->fields);
    for (size_t meter = 0; meter < METER_COUNT && !error; meter++)
        error = meter_child_start(&panel->children[meter], meters[meter], &panel->fields, interval);
    if (error)
        return error;
    int64_t deadline = clock_now() + OPEN_PATIENCE;
    for (size_t meter = 0; meter < METER_COUNT; meter++)
        greet(panel, meter, deadline);
    if (panel->gpu_count)
        return NULL;
    SCOPED(buffer) struct buffer problems = {0};
    panel_problems(panel, &problems);
    return error_new(ERROR_NOT_FOUND, "%s",
                     problems.size ? buffer_string(&problems)
                                   : "neither DCGM, NVML nor AMD SMI is installed; run gputap "
                                     "where nvidia-smi or amd-smi works");
}

void panel_read(struct panel *panel, struct panel_gpu *gpu, unsigned skipped_flags,
                struct gpu_readings *readings)
{
    for (size_t i = 0; i < panel->fields.count; i++)
        if (!(panel->fields.items[i].flags & (skipped_flags | FIELD_IS_LIMIT)))
            readings_add(readings, panel->fields.items[i].id);
    for (size_t meter = 0; meter < METER_COUNT; meter++)
        ask(panel, meter, gpu, readings);
}

void panel_close(struct panel *panel)
{
    for (size_t meter = 0; meter < METER_COUNT; meter++)
        meter_child_stop(&panel->children[meter]);
}
