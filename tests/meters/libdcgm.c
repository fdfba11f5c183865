// A double of DCGM's client and of its host engine, at the address in the file "dcgm.address". It
// opens no socket. A field's value is in the file dcgm.ID; "dcgm.stale" stops the engine's clock.
#include "abi/dcgm.h"
#include "base/clock.h"
#include "base/macros.h"
#include "fake_gpus.h"

#define DECLARE(result, name, parameters) result name parameters;
DC_FUNCTIONS(DECLARE)

#define CONNECTION 77
#define NOT_SUPPORTED 2 // added to a blank
#define NO_CONNECTION (-21)
#define MODULE_NOT_LOADED (-33)

static const struct dc_field known[] = {
    {50, 's', 0, "name"},
    {54, 's', 0, "uuid"},
    {100, 'i', 8, "sm_clock"},
    {113, 'i', 8, "sm_max_clock"},
    {155, 'd', 8, "power_usage"},
    {190, 'i', 8, "pstate"},
    {200, 'i', 8, "pcie_tx_throughput"},
    {203, 'i', 8, "gpu_utilization"},
    {206, 'i', 8, "enc_utilization"},
    {251, 'i', 8, "fb_free"},
    {252, 'i', 8, "fb_used"},
    {449, 'i', 8, "nvlink_bandwidth_total"},
    {1002, 'd', 8, "sm_active"},
};

static bool started, watched[2048];
static struct {
    char name[64];
    uint16_t fields[128];
    int count;
} groups[4];
static size_t group_count;

static void enter(uintptr_t connection)
{
    CONTRACT(connection == CONNECTION);
    MISBEHAVE("dcgm");
}

int dcgmInit(void)
{
    started = true;
    return DC_OK;
}

const char *errorString(int status)
{
    return status == NO_CONNECTION ? "Host engine connection invalid/disconnected"
                                   : "This request is serviced by a module that is not loaded";
}

const struct dc_field *DcgmFieldGetById(uint16_t id)
{
    CONTRACT(started);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].id == id)
            return &known[i];
    return NULL;
}

const struct dc_field *DcgmFieldGetByTag(const char *tag)
{
    CONTRACT(started);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(known[i].tag, tag) == 0)
            return &known[i];
    return NULL;
}

int dcgmConnect_v2(const char *address, struct dc_connection *settings, uintptr_t *connection)
{
    CONTRACT(started && settings->version == 0x02000010 && !settings->persists);
    CONTRACT(settings->is_unix_socket == (*address == '/'));
    char listening[PATH_MAX];
    if (!fake_text(0, "../dcgm.address", listening, sizeof(listening)) ||
        strcmp(listening, address) != 0)
        return NO_CONNECTION;
    *connection = CONNECTION;
    return DC_OK;
}

int dcgmGetAllSupportedDevices(uintptr_t connection, unsigned *ids, int *count)
{
    enter(connection);
    *count = (int)fake_count();
    // In another order than NVML's.
    for (int i = 0; i < *count; i++)
        ids[i] = *count - 1 - i;
    return DC_OK;
}

int dcgmFieldGroupCreate(uintptr_t connection, int count, const uint16_t *fields, const char *name,
                         uintptr_t *group)
{
    enter(connection);
    CONTRACT(count > 0 && count <= 128 && group_count < COUNT_OF(groups));
    for (size_t i = 0; i < group_count; i++)
        CONTRACT(strcmp(groups[i].name, name) != 0);
    for (int i = 0; i < count; i++)
        CONTRACT(DcgmFieldGetById(groups[group_count].fields[i] = fields[i]));
    snprintf(groups[group_count].name, sizeof(groups->name), "%s", name);
    groups[group_count].count = count;
    *group = group_count++;
    return DC_OK;
}

int dcgmWatchFields(uintptr_t connection, uintptr_t gpus, uintptr_t group, long long interval_us,
                    double keep_seconds, int keep_samples)
{
    enter(connection);
    CONTRACT(gpus == DC_GROUP_ALL_GPUS && group < group_count);
    CONTRACT(interval_us >= 100000 && interval_us <= 1000000);
    // Less would cut short the history of other clients, such as that of the health checks.
    CONTRACT(keep_seconds >= 600 && !keep_samples);
    for (int i = 0; i < groups[group].count; i++)
        if (groups[group].fields[i] > 1000 && fake_exists("dcgm.no-profiling"))
            return MODULE_NOT_LOADED;
    for (int i = 0; i < groups[group].count; i++)
        watched[groups[group].fields[i]] = true;
    return DC_OK;
}

int dcgmUpdateAllFields(uintptr_t connection, int waits)
{
    (void)waits;
    enter(connection);
    return DC_OK;
}

static void answer(struct dc_entity gpu, uint16_t id, bool is_live, struct dc_value *out)
{
    const struct dc_field *field = DcgmFieldGetById(id);
    CONTRACT(field);
    int64_t age = fake_exists("dcgm.stale") ? 60 * SECOND : 0;
    *out = (struct dc_value){DC_VERSION(struct dc_value, 2), gpu, id, field->type,
                             .wall_time_us = (clock_read(CLOCK_REALTIME) - age) / MICROSECOND};
    char key[16];
    snprintf(key, sizeof(key), "dcgm.%u", id);
    double value;
    if (!is_live && !watched[id])
        out->status = -16;
    else if (field->type == DC_TYPE_TEXT)
        fake_text(gpu.id, field->tag, out->text, 256);
    else if (field->type == DC_TYPE_REAL)
        out->real = fake_value_or(gpu.id, key, DC_BLANK_REAL + NOT_SUPPORTED);
    else
        out->integer =
            fake_value(gpu.id, key, &value) ? (int64_t)value : DC_BLANK_INT64 + NOT_SUPPORTED;
}

int dcgmEntitiesGetLatestValues(uintptr_t connection, struct dc_entity *gpus, unsigned gpu_count,
                                uint16_t *fields, unsigned count, unsigned flags,
                                struct dc_value *values)
{
    enter(connection);
    CONTRACT(gpu_count == 1 && gpus->group == DC_ENTITY_GPU && gpus->id < fake_count());
    CONTRACT(count > 0 && count <= 128);
    for (unsigned i = 0; i < count; i++)
        answer(*gpus, fields[i], flags & DC_LIVE_DATA, &values[count - 1 - i]);
    return DC_OK;
}
