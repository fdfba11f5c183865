#include "host/kernel_log/tally.h"

#include <stdio.h>
#include <string.h>

#include "base/words.h"

#define MOST_REPEATS 1000000000

/** The index for a key: `count` if it is new. Negative if there is no room for it. */
static int64_t index_of(struct tally *tally, struct interner *ids, const void *key, size_t size)
{
    bool added;
    bool is_full = interner_count(ids) >= TALLY_LIMIT;
    uint32_t id = tally->failed ? 0
                  : is_full     ? interner_find(ids, key, size)
                                : intern(ids, key, size, &added);
    if (!id)
        *(is_full ? &tally->overflowed : &tally->failed) = true;
    return (int64_t)id - 1;
}

/** The item for a key, added as given if the key is new; NULL if there is no room for it. */
#define FIND_OR_ADD(tally, vector, ids, key, size, ...)                                            \
    ({                                                                                             \
        int64_t index_ = index_of(tally, ids, key, size);                                          \
        if (index_ == (int64_t)(vector)->count && !vector_push(vector, __VA_ARGS__))               \
            (tally)->failed = true;                                                                \
        index_ < 0 || (tally)->failed ? NULL : &(vector)->items[index_];                           \
    })

static struct tally_host *host_of(struct tally *tally, const char *name)
{
    struct tally_host host = {0};
    snprintf(host.name, sizeof(host.name), "%s", name);
    return FIND_OR_ADD(tally, &tally->hosts, &tally->host_ids, name, strlen(name), host);
}

static struct tally_device *device_of(struct tally *tally, uint32_t host, struct pci_slot pci)
{
    char key[32];
    int size = snprintf(key, sizeof(key), "%u %s", host, pci.text);
    return FIND_OR_ADD(tally, &tally->devices, &tally->device_ids, key, size,
                       (struct tally_device){.host = host, .pci = pci});
}

static struct xid_series *series_of(struct tally *tally, uint32_t device,
                                    const struct gpu_message *message)
{
    uint32_t key[] = {device, message->is_switch, message->code};
    return FIND_OR_ADD(tally, &tally->series, &tally->series_ids, key, sizeof(key),
                       (struct xid_series){.device = device,
                                           .is_switch = message->is_switch,
                                           .code = message->code});
}

bool tally_is_recovered(const struct tally *tally, const struct xid_series *series)
{
    const struct tally_device *device = &tally->devices.items[series->device];
    return MAX(device->renewed, tally->hosts.items[device->host].renewed) >= series->last_position;
}

/** Echoes count only in an incident that has no proper line. */
static void count_lines(struct tally *tally, struct xid_series *series, struct log_time time,
                        bool is_echo, int64_t lines)
{
    int64_t now = time.microseconds, before = series->last.microseconds;
    if (!series->count) {
        series->first = time;
        series->first_position = tally->position;
    } else if (tally_is_recovered(tally, series) ||
               (now >= 0 && before >= 0 && llabs(now - before) > INCIDENT_SPAN)) {
        series->proper = series->echoes = 0;
    }
    series->count -= series->proper ?: series->echoes;
    *(is_echo ? &series->echoes : &series->proper) += lines;
    series->count += series->proper ?: series->echoes;
    series->last = time;
    series->last_position = tally->latest_position = tally->position;
    tally->latest_series = series - tally->series.items;
}

static void put_process_first(struct xid_series *series, const struct gpu_message *message)
{
    struct xid_process *list = series->processes;
    size_t at = 0;
    while (at < series->process_count && at < SERIES_PROCESSES - 1 && list[at].pid != message->pid)
        at++;
    series->process_count = MAX(series->process_count, at + 1);
    memmove(list + 1, list, at * sizeof(*list));
    *list = (struct xid_process){message->pid, .microseconds = series->last.microseconds};
    memcpy(list->name, message->name, sizeof(list->name));
}

/** Syslog's count of a line that it did not write again; 0 if the text is not that. */
static int64_t repeats_after(const char *text, const char *phrase)
{
    long long repeats = strtoll(text_after(text, phrase) ?: "", NULL, 10);
    return MIN(MAX(repeats, 0), MOST_REPEATS);
}

static void add_xid(struct tally *tally, struct tally_device *device, const struct log_line *line,
                    const struct gpu_message *message)
{
    struct xid_series *series = series_of(tally, device - tally->devices.items, message);
    if (!series)
        return;
    bool is_action = !message->is_switch && message->code == XID_RECOVERY_ACTION;
    if (!series->count || is_action || message->fatality > series->fatality)
        snprintf(series->detail, sizeof(series->detail), "%s", message->detail);
    series->fatality = MAX(series->fatality, message->fatality);
    count_lines(tally, series, line->time, message->is_echo || line->speaker == SPEAKER_PROGRAM,
                repeats_after(line->message, "message repeated ") ?: 1);
    if (message->pid >= 0)
        put_process_first(series, message);
    if (is_action && strstr(message->detail, "to 0x0 ("))
        device->renewed = tally->position;
}

void tally_add(struct tally *tally, const struct log_line *line)
{
    int64_t repeats = repeats_after(line->message, "last message repeated ");
    if (repeats && tally->latest_position && tally->latest_position == tally->position - 1) {
        struct xid_series *series = &tally->series.items[tally->latest_series];
        count_lines(tally, series, line->time, !series->proper, repeats);
    }
    struct gpu_message message = gpu_message_parse(line->message);
    if (message.type == MESSAGE_OTHER ||
        (message.type != MESSAGE_XID && line->speaker == SPEAKER_PROGRAM))
        return;
    struct tally_host *host = host_of(tally, line->host);
    if (!host)
        return;
    if (message.type == MESSAGE_NEW_DRIVER) {
        host->renewed = tally->position;
        return;
    }
    if (message.type == MESSAGE_SUBJECT) {
        host->subject = message.pci;
        return;
    }
    struct tally_device *device = device_of(tally, host - tally->hosts.items,
                                            *message.pci.text ? message.pci : host->subject);
    if (device && message.type == MESSAGE_XID)
        add_xid(tally, device, line, &message);
    else if (device && message.type == MESSAGE_NEW_DEVICE)
        device->renewed = tally->position;
    else if (device)
        sscanf(message.detail, "%47[GPUa-f0-9-]", device->uuid);
}

void scoped_tally(struct tally *tally)
{
    vector_free(&tally->hosts);
    vector_free(&tally->devices);
    vector_free(&tally->series);
    interner_free(&tally->host_ids);
    interner_free(&tally->device_ids);
    interner_free(&tally->series_ids);
}
