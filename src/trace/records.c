// Reads a file's dictionary and metadata into the trace, checking every reference.
#include <string.h>

#include "trace/storage.h"
#include "trace/times.h"

struct parser {
    struct trace *trace;
    struct trace_file *file;
    struct scanner in; // one record's fields
    bool copies;       // what it keeps, so that the records need not be
};

// Each parse_ function returns false when out of memory, and leaves in.failed for a bad record.

static int64_t scan_signed(struct parser *parser)
{
    return unzigzag(scan_varint(&parser->in));
}

static int64_t scan_time(struct parser *parser)
{
    int64_t time = scan_signed(parser);
    return time_clamp(time);
}

static int32_t scan_int32(struct parser *parser)
{
    return unzigzag(scan_at_most(&parser->in, UINT32_MAX));
}

/** A file's id for one of the items from `first` up to `end`, as the trace's id. */
static uint32_t scan_id(struct parser *parser, size_t first, size_t end)
{
    uint64_t id = scan_varint(&parser->in);
    parser->in.failed |= id >= end - first;
    return parser->in.failed ? first : first + id;
}

static uint32_t scan_host(struct parser *parser)
{
    return scan_id(parser, parser->file->first_host, parser->trace->hosts.count);
}

static uint32_t scan_process(struct parser *parser)
{
    return scan_id(parser, parser->file->first_process, parser->trace->processes.count);
}

static const char *scan_text_id(struct parser *parser)
{
    return parser->file->texts.items[scan_id(parser, 0, parser->file->texts.count)];
}

static bool parse_symbol(struct parser *parser)
{
    struct symbol symbol;
    symbol.name = scan_text_id(parser);
    symbol.file = scan_text_id(parser);
    symbol.line = scan_at_most(&parser->in, UINT32_MAX);
    symbol.build_id = scan_text_id(parser);
    symbol.offset = scan_varint(&parser->in);

    // Equal texts share an address.
    uint64_t key[] = {(uintptr_t)symbol.name, (uintptr_t)symbol.file, symbol.line,
                      (uintptr_t)symbol.build_id, symbol.offset};
    bool added;
    uint32_t id = intern(&parser->trace->storage->symbol_ids, key, sizeof(key), &added);
    return id && (!added || vector_push(&parser->trace->symbols, symbol)) &&
           vector_push(&parser->file->symbols, id);
}

static bool parse_text(struct parser *parser)
{
    struct trace_storage *storage = parser->trace->storage;
    const char *text = scan_text(&parser->in);
    bool added;
    uint32_t id = intern(&storage->text_ids, text, strlen(text), &added);
    if (id && added && parser->copies && !(text = trace_keep_text(parser->trace, text)))
        return false;
    return id && (!added || vector_push(&storage->texts, text)) &&
           vector_push(&parser->file->texts, storage->texts.items[id - 1]);
}

static bool share_frame(struct parser *parser, uint32_t symbol, uint32_t caller_in_file)
{
    struct trace *trace = parser->trace;
    struct stack_frame frame = {
        symbol, caller_in_file ? parser->file->frames.items[caller_in_file - 1] : 0};
    uint64_t *id = map_slot(&trace->storage->frame_ids, map_pair(frame.caller, frame.symbol));
    if (!id || (!*id && !vector_push(&trace->frames, frame)))
        return false;
    *id = *id ?: trace->frames.count - 1;
    return vector_push(&parser->file->frames, *id);
}

static bool parse_frame(struct parser *parser)
{
    struct trace_file *file = parser->file;
    struct stack_frame frame;
    frame.symbol = file->symbols.items[scan_id(parser, 0, file->symbols.count)];
    uint32_t caller = scan_at_most(&parser->in, file->frame_count++);
    if (parser->trace->store)
        return parser->in.failed || share_frame(parser, frame.symbol, caller);
    frame.caller = caller ? file->frame_base + caller : 0;
    return vector_push(&parser->trace->frames, frame);
}

/** False at a type from a later version, whose size we cannot know. */
static bool scan_arg(struct scanner *in, struct arg *arg)
{
    arg->key = scan_text(in);
    uint64_t type = scan_varint(in);
    if (type > ARG_JSON)
        return false;
    arg->type = type;
    if (type == ARG_INTEGER) {
        arg->integer = unzigzag(scan_varint(in));
    } else if (type == ARG_REAL) {
        struct scanner bits = scan_bytes(in, sizeof(arg->real));
        if (!bits.failed)
            memcpy(&arg->real, bits.next, sizeof(arg->real));
    } else {
        arg->text = scan_text(in);
    }
    return !in->failed;
}

static bool parse_args(struct parser *parser, struct scanner in)
{
    struct arg arg;
    size_t count = 0;
    struct scanner ahead = in;
    while (ahead.left && scan_arg(&ahead, &arg))
        count++;
    parser->in.failed |= ahead.failed;

    struct arg *args = calloc(MAX(count, 1), sizeof(*args));
    if (!args || !vector_push(&parser->trace->storage->blocks, args)) {
        free(args);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        scan_arg(&in, &args[i]);
    return vector_push(&parser->trace->args, (struct arg_list){args, count});
}

static bool parse_inline_args(struct parser *parser, uint32_t *id)
{
    struct scanner in = scan_bytes(&parser->in, scan_varint(&parser->in));
    *id = in.left ? parser->trace->args.count : 0;
    return !in.left || parse_args(parser, in);
}

static bool parse_listed_args(struct parser *parser)
{
    struct scanner in = parser->in;
    parser->file->args_count++;
    if (parser->copies && in.left) {
        SCOPED(memory) uint8_t *copy = malloc(in.left);
        if (!copy || !vector_push(&parser->trace->storage->blocks, copy))
            return false;
        in.next = memcpy(TAKE(copy), in.next, in.left);
    }
    return parse_args(parser, in);
}

static bool parse_dictionary(struct parser *parser, uint64_t tag)
{
    switch (tag) {
    case RECORD_TEXT:
        return parse_text(parser);
    case RECORD_SYMBOL:
        return parse_symbol(parser);
    case RECORD_FRAME:
        return parse_frame(parser);
    case RECORD_ARGS:
        return parse_listed_args(parser);
    default:
        return true;
    }
}

static bool parse_host(struct parser *parser)
{
    uint32_t id = scan_id(parser, parser->file->first_host, parser->trace->hosts.count + 1);
    struct trace_host host = {scan_text(&parser->in)};
    return PUT(&parser->trace->hosts, id, host);
}

static bool parse_anchor(struct parser *parser)
{
    struct trace_anchor anchor;
    anchor.host = scan_host(parser);
    anchor.time = scan_time(parser);
    anchor.wall_time = time_add(scan_time(parser), parser->file->wall_lead);
    return vector_push(&parser->trace->anchors, anchor);
}

static bool parse_process(struct parser *parser)
{
    uint32_t id = scan_id(parser, parser->file->first_process, parser->trace->processes.count + 1);
    struct trace_process process;
    process.host = scan_host(parser);
    process.pid = scan_int32(parser);
    process.container_pid = scan_int32(parser);
    process.rank = scan_int32(parser);
    process.command = scan_text(&parser->in);
    return parse_inline_args(parser, &process.args) && PUT(&parser->trace->processes, id, process);
}

static bool parse_device(struct parser *parser)
{
    struct trace_device device;
    device.process = scan_process(parser);
    device.id = scan_int32(parser);
    device.name = scan_text(&parser->in);
    uint64_t key = map_pair(device.process, device.id);
    bool added;
    uint32_t id = intern(&parser->trace->storage->device_ids, &key, sizeof(key), &added);
    return id && parse_inline_args(parser, &device.args) &&
           PUT(&parser->trace->devices, id - 1, device);
}

static bool parse_track(struct parser *parser)
{
    uint32_t id = scan_id(parser, parser->file->first_track, parser->trace->tracks.count + 1);
    struct trace_track track;
    track.process = scan_process(parser);
    uint64_t type = scan_varint(&parser->in);
    track.type = type > TRACK_HOST ? TRACK_PROCESS : type;
    track.id = scan_signed(parser);
    track.device = scan_int32(parser);
    track.name = scan_text(&parser->in);
    return PUT(&parser->trace->tracks, id, track);
}

static bool parse_source(struct parser *parser)
{
    struct trace_source source;
    source.process = scan_process(parser);
    source.name = scan_text(&parser->in);
    uint64_t status = scan_varint(&parser->in);
    source.status = MIN(status, SOURCE_UNAVAILABLE);
    source.reason = scan_text(&parser->in);
    source.dropped = scan_varint(&parser->in);

    SCOPED(buffer) struct buffer key = {0};
    buffer_varint(&key, source.process);
    buffer_append(&key, source.name, strlen(source.name));
    bool added;
    uint32_t id = intern(&parser->trace->storage->source_ids, key.data, key.size, &added);
    return id && !key.failed && PUT(&parser->trace->sources, id - 1, source);
}

static void parse_window(struct parser *parser)
{
    struct trace_window *window = &parser->file->window;
    window->start = scan_time(parser);
    window->end = scan_time(parser);
    window->note = scan_text(&parser->in);
}

static bool parse_repair(struct parser *parser)
{
    struct trace_repair repair;
    repair.file = scan_text(&parser->in);
    repair.kind = scan_text(&parser->in);
    repair.description = scan_text(&parser->in);
    repair.count = scan_varint(&parser->in);
    repair.offset = scan_signed(parser);
    parser->trace->complete &= strcmp(repair.kind, REPAIR_KIND_TRUNCATED) != 0;
    return vector_push(&parser->trace->repairs, repair);
}

static bool parse_category(struct parser *parser)
{
    struct trace_category category;
    category.file = scan_text(&parser->in);
    category.name = scan_text(&parser->in);
    category.count = scan_varint(&parser->in);
    category.kept = scan_varint(&parser->in);
    return vector_push(&parser->trace->categories, category);
}

static bool parse_metadata(struct parser *parser, uint64_t tag)
{
    switch (tag) {
    case RECORD_HOST:
        return parse_host(parser);
    case RECORD_ANCHOR:
        return parse_anchor(parser);
    case RECORD_PROCESS:
        return parse_process(parser);
    case RECORD_DEVICE:
        return parse_device(parser);
    case RECORD_TRACK:
        return parse_track(parser);
    case RECORD_SOURCE:
        return parse_source(parser);
    case RECORD_REPAIR:
        return parse_repair(parser);
    case RECORD_CATEGORY:
        return parse_category(parser);
    case RECORD_WINDOW:
        parse_window(parser);
        return true;
    case RECORD_WALL_LEAD:
        parser->file->wall_lead = time_add(parser->file->wall_lead, scan_time(parser));
        return true;
    case RECORD_LOST:
        parser->file->lost = scan_varint(&parser->in);
        parser->trace->lost_reason = scan_text(&parser->in);
        return true;
    default:
        return true;
    }
}

struct error *trace_add_records(struct trace *trace, struct chunk_reader *chunk)
{
    SCOPED(buffer) struct buffer column = {0};
    struct error *error = chunk_column(chunk, COLUMN_RECORDS, &column);
    if (error)
        return error;
    struct parser parser = {.trace = trace,
                            .file = vector_last(&trace->storage->files),
                            .copies = trace->store && chunk->header.type == CHUNK_DICTIONARY};
    if (!parser.copies && !vector_push(&trace->storage->blocks, column.data))
        return error_no_memory();
    struct scanner records = {.next = parser.copies ? column.data : TAKE(column.data),
                              .left = column.size};
    while (records.left) {
        uint64_t tag = scan_varint(&records);
        parser.in = scan_bytes(&records, scan_varint(&records));
        if (!(chunk->header.type == CHUNK_DICTIONARY ? parse_dictionary(&parser, tag)
                                                     : parse_metadata(&parser, tag)))
            return error_no_memory();
        if (parser.in.failed)
            return chunk_damaged(chunk);
    }
    return NULL;
}
