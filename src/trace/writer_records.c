// The writer's dictionary and metadata, as records.
#include <string.h>
#include <xxhash.h>

#include "base/utf8.h"
#include "trace/times.h"
#include "trace/writer_state.h"

// Together these keep a record within a column, even if every byte needs repair.
#define MAX_TEXT_SIZE (256 << 10)
#define MAX_ARGS_SIZE (4 << 20)

static void put_number(struct trace_writer *writer, uint64_t value)
{
    buffer_varint(&writer->record, value);
}

static void put_signed(struct trace_writer *writer, int64_t value)
{
    put_number(writer, zigzag(value));
}

static void put_text(struct trace_writer *writer, const char *text)
{
    utf8_append_repaired(&writer->record, text ? text : "", MAX_TEXT_SIZE);
}

struct scanner writer_args_bytes(const struct trace_writer *writer, uint32_t id)
{
    if (writer->ledger && id & FLEETING_BIT)
        return ledger_fleeting_bytes(writer->ledger, id);
    if (!id || id > writer->args_ends.count)
        return (struct scanner){0};
    size_t start = id > 1 ? writer->args_ends.items[id - 2] : 0;
    return (struct scanner){writer->args_contents.data + start,
                            writer->args_ends.items[id - 1] - start, false};
}

static void put_args(struct trace_writer *writer, uint32_t id)
{
    struct scanner bytes = writer_args_bytes(writer, id);
    put_number(writer, bytes.left);
    if (bytes.left)
        buffer_append(&writer->record, bytes.next, bytes.left);
}

/** Moves the record that was made into `log`. */
static void commit(struct trace_writer *writer, struct buffer *log, unsigned tag)
{
    if (writer->ledger && !writer->record.failed) {
        ledger_keep(writer->ledger, log == &writer->metadata, tag, &writer->record);
    } else if (!writer->record.failed &&
               buffer_room(log, 2 * VARINT_MAX_SIZE + writer->record.size)) {
        buffer_varint(log, tag);
        buffer_varint(log, writer->record.size);
        buffer_append(log, writer->record.data, writer->record.size);
    } else {
        writer_fail(writer, error_no_memory());
    }
    writer->record.size = 0;
}

void writer_add_metadata(struct trace_writer *writer, enum metadata_tag tag)
{
    commit(writer, &writer->metadata, tag);
}

/** A long capture describes its processes each second. The first `key_size` bytes say of what. */
static void commit_if_news(struct trace_writer *writer, enum metadata_tag tag, size_t key_size)
{
    const struct buffer *record = &writer->record;
    uint64_t *last = writer->ledger || record->failed
                         ? NULL
                         : map_slot(&writer->last_words, XXH3_64bits(record->data, key_size));
    uint64_t hash = last ? XXH3_64bits(record->data, record->size) : 0;
    if (last && *last == hash) {
        writer->record.size = 0;
        return;
    }
    if (last)
        *last = hash;
    commit(writer, &writer->metadata, tag);
}

/** The id of the record that was made, which joins the dictionary if it is new. */
static uint32_t define(struct trace_writer *writer, struct interner *ids, enum dictionary_tag tag)
{
    bool added;
    uint32_t id = intern(ids, writer->record.data, writer->record.size, &added);
    if (!id || writer->record.failed)
        writer_fail(writer, error_no_memory());
    if (added && tag == RECORD_ARGS) {
        buffer_append(&writer->args_contents, writer->record.data, writer->record.size);
        if (!vector_push(&writer->args_ends, writer->args_contents.size) ||
            writer->args_contents.failed)
            writer_fail(writer, error_no_memory());
    }
    if (added && !writer->failure)
        commit(writer, &writer->dictionary, tag);
    writer->record.size = 0;
    return id;
}

static uint32_t define_text(struct trace_writer *writer, const char *text)
{
    if (!text || !*text)
        return 0;
    put_text(writer, text);
    return define(writer, &writer->texts, RECORD_TEXT);
}

/** A reference to something undefined would make the file unreadable. */
static bool is_defined(struct trace_writer *writer, uint32_t id, uint64_t limit, const char *what)
{
    if (id >= limit)
        writer_fail(writer, error_new(ERROR_FAILED, "cannot write '%s': %s %u is not defined",
                                      writer->sink.path, what, id));
    return id < limit;
}

uint32_t trace_writer_symbol(struct trace_writer *writer, const struct symbol *symbol)
{
    uint32_t name = define_text(writer, symbol->name);
    uint32_t file = define_text(writer, symbol->file);
    uint32_t build_id = define_text(writer, symbol->build_id);
    put_number(writer, name);
    put_number(writer, file);
    put_number(writer, symbol->line);
    put_number(writer, build_id);
    put_number(writer, symbol->offset);
    return define(writer, &writer->symbols, RECORD_SYMBOL);
}

uint32_t trace_writer_stack(struct trace_writer *writer, struct stack_frame frame)
{
    if (!is_defined(writer, frame.symbol, interner_count(&writer->symbols) + 1, "symbol") ||
        !is_defined(writer, frame.caller, interner_count(&writer->frames) + 1, "stack"))
        return 0;
    put_number(writer, frame.symbol);
    put_number(writer, frame.caller);
    return define(writer, &writer->frames, RECORD_FRAME);
}

static void put_arg_list(struct trace_writer *writer, const struct arg *args, size_t count)
{
    for (size_t i = 0; i < count && writer->record.size < MAX_ARGS_SIZE; i++) {
        put_text(writer, args[i].key);
        put_number(writer, args[i].type);
        if (args[i].type == ARG_INTEGER)
            put_signed(writer, args[i].integer);
        else if (args[i].type == ARG_REAL)
            buffer_append(&writer->record, &args[i].real, sizeof(double));
        else
            put_text(writer, args[i].text);
    }
}

uint32_t trace_writer_args(struct trace_writer *writer, const struct arg *args, size_t count)
{
    put_arg_list(writer, args, count);
    return count ? define(writer, &writer->args, RECORD_ARGS) : 0;
}

uint32_t trace_writer_fleeting_args(struct trace_writer *writer, const struct arg *args,
                                    size_t count)
{
    if (!writer->ledger || !count)
        return trace_writer_args(writer, args, count);
    put_arg_list(writer, args, count);
    uint32_t id = ledger_keep_fleeting(writer->ledger, &writer->record);
    writer->record.size = 0;
    return id;
}

uint32_t writer_define_args(struct trace_writer *writer, struct scanner bytes)
{
    if (!bytes.left)
        return 0;
    buffer_append(&writer->record, bytes.next, bytes.left);
    return define(writer, &writer->args, RECORD_ARGS);
}

uint32_t trace_writer_host(struct trace_writer *writer, const struct trace_host *host)
{
    trace_writer_update_host(writer, writer->host_count++, host);
    return writer->host_count - 1;
}

void trace_writer_update_host(struct trace_writer *writer, uint32_t id,
                              const struct trace_host *host)
{
    if (!is_defined(writer, id, writer->host_count, "host"))
        return;
    put_number(writer, id);
    put_text(writer, host->name);
    commit(writer, &writer->metadata, RECORD_HOST);
}

void trace_writer_anchor(struct trace_writer *writer, const struct trace_anchor *anchor)
{
    if (!is_defined(writer, anchor->host, writer->host_count, "host"))
        return;
    put_number(writer, anchor->host);
    put_signed(writer, anchor->time);
    put_signed(writer, anchor->wall_time);
    commit(writer, &writer->metadata, RECORD_ANCHOR);
}

void trace_writer_list_lazily(struct trace_writer *writer)
{
    writer->lists_lazily = true;
}

uint32_t trace_writer_listed_as(const struct trace_writer *writer, uint32_t id)
{
    return id < writer->listings.count ? writer->listings.items[id].id_in_file : id;
}

uint32_t trace_writer_list_process(struct trace_writer *writer, uint32_t id)
{
    if (trace_writer_listed_as(writer, id) == NOT_LISTED) {
        struct listing *listing = &writer->listings.items[id];
        put_number(writer, listing->id_in_file = writer->listed_count++);
        buffer_append(&writer->record, listing->record.data, listing->record.size);
        writer->record.failed |= listing->record.failed;
        commit(writer, &writer->metadata, RECORD_PROCESS);
        buffer_free(&listing->record);
    }
    return trace_writer_listed_as(writer, id);
}

uint32_t trace_writer_process(struct trace_writer *writer, const struct trace_process *process)
{
    uint32_t id = writer->process_count;
    if (writer->lists_lazily &&
        !vector_push(&writer->listings, (struct listing){.id_in_file = NOT_LISTED}))
        writer_fail(writer, error_no_memory());
    if (is_defined(writer, process->host, writer->host_count, "host")) {
        writer->process_count++;
        trace_writer_update_process(writer, id, process);
    }
    return id;
}

void trace_writer_reserve_process(struct trace_writer *writer, uint32_t id)
{
    const struct trace_process blank = {.container_pid = UNKNOWN, .rank = UNKNOWN};
    while (writer->host_count && writer->process_count <= id)
        trace_writer_process(writer, &blank);
}

void trace_writer_update_process(struct trace_writer *writer, uint32_t id,
                                 const struct trace_process *process)
{
    if (!is_defined(writer, id, writer->process_count, "process") ||
        !is_defined(writer, process->host, writer->host_count, "host"))
        return;
    uint32_t id_in_file = trace_writer_listed_as(writer, id);
    if (id_in_file != NOT_LISTED)
        put_number(writer, id_in_file);
    size_t key_size = writer->record.size;
    put_number(writer, process->host);
    put_signed(writer, process->pid);
    put_signed(writer, process->container_pid);
    put_signed(writer, process->rank);
    put_text(writer, process->command);
    put_args(writer, process->args);
    if (id_in_file != NOT_LISTED)
        return commit_if_news(writer, RECORD_PROCESS, key_size);
    struct buffer *held = &writer->listings.items[id].record;
    held->size = 0;
    buffer_append(held, writer->record.data, writer->record.size);
    writer->record.size = 0;
}

uint32_t trace_writer_track(struct trace_writer *writer, const struct trace_track *track)
{
    uint32_t id = writer->track_count;
    if (is_defined(writer, track->process, writer->process_count, "process")) {
        writer->track_count++;
        trace_writer_update_track(writer, id, track);
    }
    return id;
}

void trace_writer_update_track(struct trace_writer *writer, uint32_t id,
                               const struct trace_track *track)
{
    if (!is_defined(writer, id, writer->track_count, "track") ||
        !is_defined(writer, track->process, writer->process_count, "process"))
        return;
    uint32_t process = trace_writer_list_process(writer, track->process);
    put_number(writer, id);
    put_number(writer, process);
    put_number(writer, track->type);
    put_signed(writer, track->id);
    put_signed(writer, track->device);
    put_text(writer, track->name);
    commit(writer, &writer->metadata, RECORD_TRACK);
}

void trace_writer_device(struct trace_writer *writer, const struct trace_device *device)
{
    if (!is_defined(writer, device->process, writer->process_count, "process"))
        return;
    put_number(writer, trace_writer_list_process(writer, device->process));
    put_signed(writer, device->id);
    put_text(writer, device->name);
    put_args(writer, device->args);
    commit(writer, &writer->metadata, RECORD_DEVICE);
}

void trace_writer_source(struct trace_writer *writer, const struct trace_source *source)
{
    uint32_t process = trace_writer_listed_as(writer, source->process);
    if (!is_defined(writer, source->process, writer->process_count, "process") ||
        process == NOT_LISTED)
        return;
    put_number(writer, process);
    put_text(writer, source->name);
    size_t key_size = writer->record.size;
    put_number(writer, source->status);
    put_text(writer, source->reason);
    put_number(writer, source->dropped);
    commit_if_news(writer, RECORD_SOURCE, key_size);
}

void trace_writer_window(struct trace_writer *writer, const struct trace_window *window)
{
    put_signed(writer, window->start);
    put_signed(writer, window->end);
    put_text(writer, window->note);
    commit(writer, &writer->metadata, RECORD_WINDOW);
}

void trace_writer_repair(struct trace_writer *writer, const struct trace_repair *repair)
{
    put_text(writer, repair->file);
    put_text(writer, repair->kind);
    put_text(writer, repair->description);
    put_number(writer, repair->count);
    put_signed(writer, repair->offset);
    commit(writer, &writer->metadata, RECORD_REPAIR);
}

void trace_writer_category(struct trace_writer *writer, const struct trace_category *category)
{
    put_text(writer, category->file);
    put_text(writer, category->name);
    put_number(writer, category->count);
    put_number(writer, category->kept);
    commit(writer, &writer->metadata, RECORD_CATEGORY);
}

void trace_writer_lost(struct trace_writer *writer, uint64_t count, const char *reason)
{
    writer->lost += count;
    if (!writer->lost_reason.size)
        utf8_append_repaired(&writer->lost_reason, reason, MAX_TEXT_SIZE);
}

void writer_record_lost(struct trace_writer *writer)
{
    put_number(writer, writer->lost);
    put_text(writer, buffer_string(&writer->lost_reason));
    commit(writer, &writer->metadata, RECORD_LOST);
}

uint32_t trace_writer_process_count(const struct trace_writer *writer)
{
    return writer->process_count;
}
