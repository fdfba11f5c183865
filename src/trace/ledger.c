#include <xxhash.h>

#include "trace/ledger_state.h"

static uint32_t add_to_table(struct ledger *ledger, struct record_table *table, struct scanner in)
{
    buffer_append(&table->bytes, in.next, in.left);
    if (!table->bytes.failed && vector_push(&table->ends, table->bytes.size))
        return table->ends.count;
    writer_fail(ledger->writer, error_no_memory());
    return 0;
}

struct scanner record_table_get(const struct record_table *table, uint32_t id)
{
    if (!id || id > table->ends.count)
        return (struct scanner){.failed = true};
    size_t start = id > 1 ? table->ends.items[id - 2] : 0;
    return (struct scanner){table->bytes.data + start, table->ends.items[id - 1] - start, false};
}

static void free_table(struct record_table *table)
{
    buffer_free(&table->bytes);
    vector_free(&table->ends);
}

struct kept_process *ledger_process(const struct ledger *ledger, uint32_t id)
{
    const uint64_t *found = map_find(&ledger->processes, id);
    return found ? (struct kept_process *)(uintptr_t)*found : NULL; // NOLINT(*-no-int-to-ptr)
}

static struct kept_track unpack_track(uint64_t packed)
{
    return (struct kept_track){{packed >> 32, packed & 1}, (uint32_t)packed >> 1};
}

const struct kept_record *ledger_track(const struct ledger *ledger, uint32_t id)
{
    const uint64_t *found = map_find(&ledger->tracks, id);
    if (!found)
        return NULL;
    struct kept_track track = unpack_track(*found);
    return &ledger_process(ledger, track.owner.process)->records.items[track.index];
}

bool ledger_find_owner(const struct ledger *ledger, uint32_t track, struct track_owner *owner)
{
    const uint64_t *found = map_find(&ledger->tracks, track);
    if (found)
        *owner = unpack_track(*found).owner;
    return found;
}

static void update(struct ledger *ledger, struct kept_record *record, struct scanner in)
{
    if (!record || (record->changed_at && record->bytes.size == in.left &&
                    memcmp(record->bytes.data, in.next, in.left) == 0))
        return;
    record->bytes.size = 0;
    buffer_append(&record->bytes, in.next, in.left);
    record->changed_at = ++ledger->changes;
    if (record->bytes.failed)
        writer_fail(ledger->writer, error_no_memory());
}

static struct kept_record *add_record(struct ledger *ledger, struct kept_process *process,
                                      unsigned tag, uint64_t key)
{
    if (vector_push(&process->records, (struct kept_record){.tag = tag, .key = key}))
        return vector_last(&process->records);
    writer_fail(ledger->writer, error_no_memory());
    return NULL;
}

/** Finds or adds it. NULL if the process is forgotten. */
static struct kept_record *record_of(struct ledger *ledger, uint32_t id, unsigned tag, uint64_t key)
{
    struct kept_process *process = ledger_process(ledger, id);
    if (!process)
        return NULL;
    VECTOR_EACH (record, &process->records)
        if (record->tag == tag && record->key == key)
            return record;
    return add_record(ledger, process, tag, key);
}

static void keep_process(struct ledger *ledger, struct scanner in)
{
    uint32_t id = scan_varint(&in);
    if (!ledger_process(ledger, id)) {
        struct kept_process *process = calloc(1, sizeof(*process));
        if (!process || !vector_reserve(&process->records, 1) ||
            !map_put(&ledger->processes, id, (uintptr_t)process)) {
            free(process ? process->records.items : NULL);
            free(process);
            return writer_fail(ledger->writer, error_no_memory());
        }
    }
    update(ledger, record_of(ledger, id, RECORD_PROCESS, 0), in);
}

static void keep_track(struct ledger *ledger, struct scanner in)
{
    uint32_t id = scan_varint(&in), owner = scan_varint(&in);
    struct kept_process *process = ledger_process(ledger, owner);
    if (process && !ledger_track(ledger, id) && add_record(ledger, process, RECORD_TRACK, id)) {
        struct scanner type = in;
        uint32_t place = (process->records.count - 1) << 1 | (scan_varint(&type) == TRACK_HOST);
        if (!map_put(&ledger->tracks, id, map_pair(owner, place)))
            writer_fail(ledger->writer, error_no_memory());
    }
    update(ledger, (struct kept_record *)ledger_track(ledger, id), in);
}

static void keep_device(struct ledger *ledger, struct scanner in)
{
    uint32_t process = scan_varint(&in);
    struct scanner id = in;
    update(ledger, record_of(ledger, process, RECORD_DEVICE, scan_varint(&id)), in);
}

static void keep_source(struct ledger *ledger, struct scanner in)
{
    uint32_t process = scan_varint(&in);
    struct scanner rest = in;
    const char *name = scan_text(&rest);
    scan_varint(&rest);
    scan_text(&rest);
    in.left -= rest.left;
    struct kept_record *record =
        record_of(ledger, process, RECORD_SOURCE, XXH3_64bits(name, strlen(name)));
    if (record)
        record->dropped = scan_varint(&rest);
    update(ledger, record, in);
}

static void keep_metadata(struct ledger *ledger, enum metadata_tag tag, struct scanner in)
{
    switch (tag) {
    case RECORD_HOST:
        return update(ledger, &ledger->host, in);
    case RECORD_ANCHOR:
        return update(ledger, &ledger->anchor, in);
    case RECORD_PROCESS:
        return keep_process(ledger, in);
    case RECORD_TRACK:
        return keep_track(ledger, in);
    case RECORD_DEVICE:
        return keep_device(ledger, in);
    case RECORD_SOURCE:
        return keep_source(ledger, in);
    default: // each file has its own
        return;
    }
}

void ledger_keep(struct ledger *ledger, bool is_metadata, unsigned tag, const struct buffer *record)
{
    struct scanner in = {record->data, record->size, false};
    if (is_metadata)
        keep_metadata(ledger, tag, in);
    else if (tag != RECORD_ARGS) // which the writer keeps
        add_to_table(ledger,
                     tag == RECORD_TEXT     ? &ledger->texts
                     : tag == RECORD_SYMBOL ? &ledger->symbols
                                            : &ledger->frames,
                     in);
}

uint32_t ledger_keep_fleeting(struct ledger *ledger, const struct buffer *record)
{
    struct scanner in = {record->data, record->size, false};
    return FLEETING_BIT | add_to_table(ledger, &ledger->fleeting, in);
}

struct scanner ledger_fleeting_bytes(const struct ledger *ledger, uint32_t id)
{
    return record_table_get(&ledger->fleeting, id & ~FLEETING_BIT);
}

void ledger_forget_fleeting(struct ledger *ledger)
{
    ledger->fleeting.bytes.size = ledger->fleeting.ends.count = 0;
}

static void free_process(struct kept_process *process)
{
    VECTOR_EACH (record, &process->records)
        buffer_free(&record->bytes);
    vector_free(&process->records);
    free(process);
}

void ledger_forget_process(struct ledger *ledger, uint32_t id)
{
    struct kept_process *process = ledger_process(ledger, id);
    if (!process)
        return;
    VECTOR_EACH (record, &process->records)
        if (record->tag == RECORD_TRACK)
            map_remove(&ledger->tracks, record->key);
    map_remove(&ledger->processes, id);
    free_process(process);
}

struct error *ledger_open(struct ledger **out)
{
    struct ledger *ledger = calloc(1, sizeof(*ledger));
    if (!ledger)
        return error_no_memory();
    struct error *error =
        trace_writer_open_memory(&ledger->unused_file, "the trace", &ledger->writer);
    if (error) {
        ledger_close(ledger);
        return error;
    }
    ledger->writer->ledger = ledger;
    *out = ledger;
    return NULL;
}

struct trace_writer *ledger_writer(struct ledger *ledger)
{
    return ledger->writer;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    trace_writer_abandon(ledger->writer);
    buffer_free(&ledger->unused_file);
    free_table(&ledger->texts);
    free_table(&ledger->symbols);
    free_table(&ledger->frames);
    free_table(&ledger->fleeting);
    buffer_free(&ledger->host.bytes);
    buffer_free(&ledger->anchor.bytes);
    for (size_t i = 0; i < ledger->processes.capacity; i++)
        if (ledger->processes.entries[i].used)
            free_process(ledger_process(ledger, ledger->processes.entries[i].key));
    map_free(&ledger->processes);
    map_free(&ledger->tracks);
    free(ledger);
}
