// Copies a ledger's definitions into one file, each when it is first needed.
#include "trace/ledger_state.h"

/** The file's ids by the ledger's; 0 until first used. */
typedef VECTOR(uint32_t) id_table;

struct relay {
    struct ledger *ledger;
    struct trace_writer *file;
    id_table symbols, frames, args;
    id_table new_frames;
    id_table processes;                // the ledger's ids by the file's
    struct map process_ids, track_ids; // the file's ids by the ledger's
    struct map drops;                  // by process and place among its records
    uint64_t updated_at;               // by the ledger's count of changes
};

/** NULL when out of memory. The pointer lasts until the next call. */
static uint32_t *slot_of(struct relay *relay, id_table *table, uint32_t id)
{
    if (!vector_reserve(table, (size_t)id + 1)) {
        writer_fail(relay->file, error_no_memory());
        return NULL;
    }
    while (table->count <= id)
        table->items[table->count++] = 0;
    return &table->items[id];
}

static const char *text_of(const struct relay *relay, uint32_t id)
{
    struct scanner in = record_table_get(&relay->ledger->texts, id);
    return in.failed ? NULL : scan_text(&in);
}

static uint32_t copy_symbol(struct relay *relay, uint32_t id)
{
    uint32_t *known = id ? slot_of(relay, &relay->symbols, id) : NULL;
    if (known && !*known) {
        struct scanner in = record_table_get(&relay->ledger->symbols, id);
        struct symbol symbol;
        symbol.name = text_of(relay, scan_varint(&in));
        symbol.file = text_of(relay, scan_varint(&in));
        symbol.line = scan_varint(&in);
        symbol.build_id = text_of(relay, scan_varint(&in));
        symbol.offset = scan_varint(&in);
        *known = trace_writer_symbol(relay->file, &symbol);
    }
    return known ? *known : 0;
}

static struct stack_frame frame_of(const struct relay *relay, uint32_t id)
{
    struct scanner in = record_table_get(&relay->ledger->frames, id);
    uint32_t symbol = scan_varint(&in);
    return (struct stack_frame){symbol, scan_varint(&in)};
}

static uint32_t copy_stack(struct relay *relay, uint32_t id)
{
    if (!id || !slot_of(relay, &relay->frames, id))
        return 0;
    uint32_t *known = relay->frames.items; // callers have smaller ids
    for (uint32_t at = id; at && !known[at]; at = frame_of(relay, at).caller)
        if (!vector_push(&relay->new_frames, at))
            writer_fail(relay->file, error_no_memory());
    while (relay->new_frames.count) {
        uint32_t at = relay->new_frames.items[--relay->new_frames.count];
        struct stack_frame frame = frame_of(relay, at);
        known[at] =
            trace_writer_stack(relay->file, (struct stack_frame){copy_symbol(relay, frame.symbol),
                                                                 known[frame.caller]});
    }
    return known[id];
}

static uint32_t copy_args(struct relay *relay, uint32_t id)
{
    if (id & FLEETING_BIT)
        return writer_define_args(relay->file, ledger_fleeting_bytes(relay->ledger, id));
    uint32_t *known = id ? slot_of(relay, &relay->args, id) : NULL;
    if (known && !*known)
        *known = writer_define_args(relay->file, writer_args_bytes(relay->ledger->writer, id));
    return known ? *known : 0;
}

/** After the ids that the caller has put first. */
static void finish_record(struct relay *relay, const struct kept_record *record, unsigned tag,
                          const uint64_t *dropped)
{
    struct buffer *out = &relay->file->record;
    buffer_append(out, record->bytes.data, record->bytes.size);
    if (tag == RECORD_SOURCE)
        buffer_varint(out, dropped ? *dropped : 0);
    writer_add_metadata(relay->file, tag);
}

static void write_record(struct relay *relay, uint32_t process_in_file, size_t index)
{
    uint32_t process = relay->processes.items[process_in_file];
    const struct kept_record *record =
        &ledger_process(relay->ledger, process)->records.items[index];
    if (record->tag == RECORD_TRACK) {
        const uint64_t *track = map_find(&relay->track_ids, record->key);
        if (!track)
            return;
        buffer_varint(&relay->file->record, *track);
    }
    buffer_varint(&relay->file->record, process_in_file);
    finish_record(relay, record, record->tag, map_find(&relay->drops, map_pair(process, index)));
}

static void write_changes(struct relay *relay, uint32_t process_in_file, uint64_t since)
{
    const struct kept_process *process =
        ledger_process(relay->ledger, relay->processes.items[process_in_file]);
    for (size_t i = 0; process && i < process->records.count; i++)
        if (process->records.items[i].changed_at > since)
            write_record(relay, process_in_file, i);
}

bool relay_has_process(const struct relay *relay, uint32_t process)
{
    return map_find(&relay->process_ids, process);
}

void relay_add_process(struct relay *relay, uint32_t process)
{
    if (relay_has_process(relay, process) || !ledger_process(relay->ledger, process))
        return;
    if (!vector_reserve(&relay->processes, relay->processes.count + 1) ||
        !map_put(&relay->process_ids, process, relay->processes.count))
        return writer_fail(relay->file, error_no_memory());
    relay->processes.items[relay->processes.count++] = process;
    write_changes(relay, relay->file->process_count++, 0);
}

/** NULL if it is unknown, or memory ran out. */
static const uint64_t *copy_track(struct relay *relay, uint32_t track)
{
    const uint64_t *known = map_find(&relay->track_ids, track);
    struct track_owner owner;
    if (known || !ledger_find_owner(relay->ledger, track, &owner))
        return known;
    relay_add_process(relay, owner.process);
    const uint64_t *process = map_find(&relay->process_ids, owner.process);
    if (!process || !map_put(&relay->track_ids, track, relay->file->track_count))
        return NULL;
    relay->file->track_count++;
    write_record(relay, *process,
                 ledger_track(relay->ledger, track) -
                     ledger_process(relay->ledger, owner.process)->records.items);
    return map_find(&relay->track_ids, track);
}

void relay_event(struct relay *relay, struct event event)
{
    const uint64_t *track = copy_track(relay, event.track);
    if (!track)
        return trace_writer_lost(relay->file, 1, "they referred to something undefined");
    event.track = *track;
    event.symbol = copy_symbol(relay, event.symbol);
    event.site = copy_symbol(relay, event.site);
    event.stack = copy_stack(relay, event.stack);
    event.args = copy_args(relay, event.args);
    trace_writer_event(relay->file, &event);
}

static void claim_drops_of(struct relay *relay, uint32_t process_in_file)
{
    uint32_t id = relay->processes.items[process_in_file];
    struct kept_process *process = ledger_process(relay->ledger, id);
    for (size_t i = 0; process && i < process->records.count; i++) {
        struct kept_record *record = &process->records.items[i];
        uint64_t *own =
            record->dropped > record->claimed ? map_slot(&relay->drops, map_pair(id, i)) : NULL;
        if (!own)
            continue;
        *own += record->dropped - record->claimed;
        record->claimed = record->dropped;
        write_record(relay, process_in_file, i);
    }
}

void relay_claim_drops(struct relay *relay)
{
    for (uint32_t i = 0; i < relay->processes.count; i++)
        claim_drops_of(relay, i);
    struct ledger *ledger = relay->ledger;
    if (ledger->writer->lost > ledger->claimed_losses)
        trace_writer_lost(relay->file, ledger->writer->lost - ledger->claimed_losses,
                          buffer_string(&ledger->writer->lost_reason));
    ledger->claimed_losses = ledger->writer->lost;
}

void relay_update(struct relay *relay)
{
    const struct ledger *ledger = relay->ledger;
    if (ledger->host.changed_at > relay->updated_at) {
        finish_record(relay, &ledger->host, RECORD_HOST, NULL);
        relay->file->host_count = 1;
    }
    if (ledger->anchor.changed_at > relay->updated_at)
        finish_record(relay, &ledger->anchor, RECORD_ANCHOR, NULL);
    for (uint32_t i = 0; i < relay->processes.count; i++)
        write_changes(relay, i, relay->updated_at);
    relay->updated_at = ledger->changes;
}

struct relay *relay_open(struct ledger *ledger, struct trace_writer *file)
{
    struct relay *relay = malloc(sizeof(*relay));
    if (!relay)
        return NULL;
    *relay = (struct relay){.ledger = ledger, .file = file};
    relay_update(relay);
    return relay;
}

void relay_close(struct relay *relay)
{
    if (!relay)
        return;
    vector_free(&relay->symbols);
    vector_free(&relay->frames);
    vector_free(&relay->args);
    vector_free(&relay->new_frames);
    vector_free(&relay->processes);
    map_free(&relay->process_ids);
    map_free(&relay->track_ids);
    map_free(&relay->drops);
    free(relay);
}
