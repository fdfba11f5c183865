// A client of the DCGM host engine that runs here. The engine drops our watches when we disconnect.
#include <dlfcn.h>
#include <string.h>

#include "abi/dcgm.h"
#include "base/clock.h"
#include "base/words.h"
#include "host/gpu/meter.h"

#define ADDRESS_VARIABLE "GPUTAP_DCGM"
#define DEFAULT_ADDRESS "127.0.0.1:5555"
#define CONNECT_PATIENCE_MS 1000
#define STALE_AFTER (2 * SECOND)
// We read only the last. But before 4.1, the engine keeps of a field what its most modest client
// asks for, and its health checks and job statistics need minutes.
#define KEPT_SAMPLES 6000

#define POINTER(result, name, parameters) result(*name) parameters;
static struct {
    DC_FUNCTIONS(POINTER)
} dcgm;

static uintptr_t connection;
static unsigned gpu_ids[DC_MAX_GPUS];
static struct dc_value answers[GPU_MAX_FIELDS];
static bool watching;

static struct error *load(void)
{
    void *library = dlopen("libdcgm.so.4", RTLD_LAZY) ?: dlopen("libdcgm.so.3", RTLD_LAZY);
    if (!library)
        return error_new(ERROR_NOT_FOUND, "%s", dlerror());
#define BIND(result, name, parameters)                                                             \
    if (!(dcgm.name = dlsym(library, #name)))                                                      \
        return error_new(ERROR_UNSUPPORTED, "DCGM lacks " #name "; install release 3.3 or later");
    DC_FUNCTIONS(BIND)
    return NULL;
}

static const char *status_text(int status)
{
    return dcgm.errorString(status) ?: "unknown error";
}

static bool ask(unsigned gpu_id, uint16_t *fields, size_t count, unsigned flags)
{
    struct dc_entity entity = {DC_ENTITY_GPU, gpu_id};
    return dcgm.dcgmEntitiesGetLatestValues(connection, &entity, 1, fields, count, flags,
                                            answers) == DC_OK;
}

static bool ask_text(unsigned gpu_id, uint16_t field, char text[METER_TEXT_SIZE])
{
    if (!ask(gpu_id, &field, 1, DC_LIVE_DATA) || answers->status != DC_OK ||
        answers->type != DC_TYPE_TEXT || starts_with(answers->text, "<<<")) // a blank
        return false;
    snprintf(text, METER_TEXT_SIZE, "%s", answers->text);
    return true;
}

static struct error *open_dcgm(struct gpu_identities *gpus)
{
    const char *address = getenv(ADDRESS_VARIABLE) ?: DEFAULT_ADDRESS;
    if (strcmp(address, "off") == 0)
        return error_new(ERROR_NOT_FOUND, ADDRESS_VARIABLE " is off");
    struct error *error = load();
    if (error)
        return error;
    struct dc_connection settings = {
        .version = DC_VERSION(struct dc_connection, 2),
        .timeout_ms = CONNECT_PATIENCE_MS,
        .is_unix_socket = *address == '/',
    };
    unsigned ids[DC_MAX_GPUS];
    int count = 0;
    int status = dcgm.dcgmInit()
                     ?: dcgm.dcgmConnect_v2(address, &settings, &connection)
                     ?: dcgm.dcgmGetAllSupportedDevices(connection, ids, &count);
    if (status != DC_OK)
        return error_new(ERROR_FAILED,
                         "DCGM does not answer at %s (%s); start nv-hostengine, or put its address "
                         "in " ADDRESS_VARIABLE,
                         address, status_text(status));
    for (int i = 0; i < MIN(count, DC_MAX_GPUS); i++) {
        struct gpu_identity gpu = {.index = ids[i]};
        if (!ask_text(ids[i], FIELD_UUID, gpu.uuid))
            continue;
        ask_text(ids[i], FIELD_NAME, gpu.name);
        gpu_ids[gpus->count] = ids[i];
        gpus->items[gpus->count++] = gpu;
    }
    return NULL;
}

/** One field that DCGM does not know would fail a whole request. */
static bool is_number(uint16_t id)
{
    const struct dc_field *field = id ? dcgm.DcgmFieldGetById(id) : NULL;
    return field && (field->type == DC_TYPE_INTEGER || field->type == DC_TYPE_REAL);
}

static void identify(struct gpu_field *field)
{
    const struct dc_field *known =
        field->id ? dcgm.DcgmFieldGetById(field->id) : dcgm.DcgmFieldGetByTag(field->name);
    if (!known || field->label)
        return;
    field->id = known->id;
    snprintf(field->name, sizeof(field->name), "%.*s", (int)sizeof(known->tag), known->tag);
}

static int watch_group(const struct gpu_fields *fields, bool profiling, int64_t interval)
{
    uint16_t ids[GPU_MAX_FIELDS];
    int count = 0;
    for (size_t i = 0; i < fields->count; i++) {
        uint16_t id = fields->items[i].id;
        if (is_number(id) && field_is_profiling(id) == profiling &&
            !(fields->items[i].flags & FIELD_IS_LIMIT))
            ids[count++] = id;
    }
    if (!count)
        return DC_OK;
    // Names are shared by all clients, whose PIDs may be equal.
    char name[64];
    snprintf(name, sizeof(name), "gputap-%d-%lld", getpid(), (long long)clock_now());
    uintptr_t group;
    return dcgm.dcgmFieldGroupCreate(connection, count, ids, name, &group)
               ?: dcgm.dcgmWatchFields(connection, DC_GROUP_ALL_GPUS, group, interval / MICROSECOND,
                                       (double)(KEPT_SAMPLES * interval) / SECOND, 0);
}

static struct error *watch_dcgm(struct gpu_fields *fields, int64_t interval)
{
    for (size_t i = 0; i < fields->count; i++)
        identify(&fields->items[i]);
    // Apart, since profiling fields fail on many GPUs and while a profiler holds the counters.
    int plain = watch_group(fields, false, interval),
        profiling = watch_group(fields, true, interval);
    dcgm.dcgmUpdateAllFields(connection, true);
    watching = true;
    if (plain == DC_OK && profiling == DC_OK)
        return NULL;
    return error_new(ERROR_FAILED, "DCGM refused to watch %s (%s); see the log of nv-hostengine",
                     plain ? "fields" : "profiling fields", status_text(plain ?: profiling));
}

static double value_of(const struct dc_value *answer)
{
    int64_t oldest_us = (clock_read(CLOCK_REALTIME) - STALE_AFTER) / MICROSECOND;
    if (answer->status != DC_OK || (watching && answer->wall_time_us < oldest_us))
        return NAN;
    if (answer->type == DC_TYPE_INTEGER && answer->integer < DC_BLANK_INT64)
        return (double)answer->integer;
    return answer->type == DC_TYPE_REAL && answer->real < DC_BLANK_REAL ? answer->real : NAN;
}

static void read_dcgm(size_t gpu, struct gpu_readings *readings)
{
    uint16_t fields[GPU_MAX_FIELDS];
    double *values[GPU_MAX_FIELDS];
    size_t count = 0;
    for (size_t i = 0; i < readings->count; i++) {
        if (isnan(readings->values[i]) && is_number(readings->fields[i])) {
            fields[count] = readings->fields[i];
            values[count++] = &readings->values[i];
        }
    }
    if (!count || !ask(gpu_ids[gpu], fields, count, watching ? 0 : DC_LIVE_DATA))
        return;
    // Answers need not come in the order of the questions.
    for (size_t answer = 0; answer < count; answer++)
        for (size_t i = 0; i < count; i++)
            if (answers[answer].field == fields[i])
                *values[i] = value_of(&answers[answer]);
}

const struct gpu_meter dcgm_meter = {
    .name = "DCGM",
    .open = open_dcgm,
    .watch = watch_dcgm,
    .read = read_dcgm,
};
