// The input is a list of edits to a valid trace. Most are made before compression and checksums,
// so that they reach the parsers behind those. Whatever opens is then put to use.
#include <jansson.h>

#include "../unit/sample_trace.h"
#include "analysis/analysis.h"
#include "analysis/diff/screen.h"
#include "analysis/flame/flame.h"
#include "analysis/sql/sql.h"
#include "analysis/summary/screen.h"
#include "analysis/timeline/timeline.h"
#include "base/embed.h"
#include "export/export.h"
#include "trace/clip.h"
#include "trace/index.h"
#include "trace/part.h"
#include "trace/store/read_join.h"

EMBED_FILE(version1, "traces/version1.tap");

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    MOST_CHUNKS = 16,
    PART_HEADER = EVENT_COLUMN_COUNT, // the parts before it are columns
    PART_BODY,
    PART_FILE,
    PART_COUNT,
};

struct edit {
    uint8_t chunk, part, place, value, how;
};

struct edits {
    const struct edit *items;
    size_t count;
};

static struct {
    struct chunk_header header;
    struct buffer columns[EVENT_COLUMN_COUNT];
} originals[MOST_CHUNKS];
static size_t original_count;

static void take_apart(void)
{
    size_t size = version1_end - version1;
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(version1, size);
    SCOPED(chunk_reader) struct chunk_reader chunk = {0};
    for (uint64_t at = sizeof(struct file_header);; at += chunk_total_size(&chunk.header)) {
        if (original_count == MOST_CHUNKS || chunk_read(&chunk, file.fd, file.path, at))
            abort();
        if (chunk.header.type == CHUNK_END)
            return;
        for (int i = 0; i < EVENT_COLUMN_COUNT; i++)
            if (chunk_column(&chunk, i, &originals[original_count].columns[i]))
                abort();
        originals[original_count++].header = chunk.header;
    }
}

/** Changes a byte or, if the size may change, cuts there or puts a huge varint in its place. */
static void apply(struct edits edits, size_t chunk, int part, struct buffer *bytes, size_t from)
{
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        if (edit->chunk % original_count != chunk || edit->part % PART_COUNT != part)
            continue;
        if (bytes->size == from)
            buffer_append(bytes, "", 1);
        size_t at = from + (edit->place + edit->how / 4 * 256) % (bytes->size - from);
        bytes->data[at] = edit->value;
        if (part == PART_HEADER || edit->how % 4 < 2)
            continue;
        SCOPED(buffer) struct buffer rest = {0};
        buffer_append(&rest, bytes->data + at + 1, bytes->size - at - 1);
        bytes->size = at;
        if (edit->how % 4 == 2)
            continue;
        buffer_varint(bytes, UINT64_MAX >> edit->value % 64);
        buffer_append(bytes, rest.data, rest.size);
    }
}

static void put_together(struct edits edits, bool with_index, struct buffer *file)
{
    static struct chunk_builder chunk;
    SCOPED(chunk_index) struct chunk_index index = {0};
    SCOPED(buffer) struct buffer part = {0};
    buffer_append(file, version1, sizeof(struct file_header));
    for (size_t i = 0; i < original_count; i++) {
        part.size = 0;
        buffer_append(&part, &originals[i].header, sizeof(struct chunk_header));
        apply(edits, i, PART_HEADER, &part, 0);
        chunk_begin(&chunk, *(struct chunk_header *)part.data);
        for (int column = 0; column < EVENT_COLUMN_COUNT; column++) {
            part.size = 0;
            buffer_append(&part, originals[i].columns[column].data,
                          originals[i].columns[column].size);
            apply(edits, i, column, &part, 0);
            if (part.size)
                chunk_add_column(&chunk, column, part.data, part.size);
        }
        apply(edits, i, PART_BODY, &chunk.bytes, sizeof(struct chunk_header));
        if (!chunk_seal(&chunk) || !vector_push(&index.headers, chunk.header))
            abort();
        buffer_append(file, chunk.bytes.data, chunk.bytes.size);
    }
    index_encode(&index, file->size, &chunk);
    apply(edits, 1, PART_FILE, &chunk.bytes, sizeof(struct chunk_header));
    if (with_index && chunk_seal(&chunk))
        buffer_append(file, chunk.bytes.data, chunk.bytes.size);
    apply(edits, 0, PART_FILE, file, 0);
}

static struct export_request request_for(const struct scratch_file *file, enum measure measure)
{
    return (struct export_request){
        .fd = dup(file->fd), .path = "out", .rank = UNKNOWN, .measure = measure};
}

static void export_is_strict_json(const struct trace *trace)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    SCOPED(error)
    struct error *error = export_chrome(trace, request_for(&file, MEASURE_CPU));
    json_t *parsed = json_load_file(file.path, 0, NULL);
    if (!error && !parsed)
        abort();
    json_decref(parsed);
}

static void export_others(const struct trace *trace)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    error_free(export_perfetto(trace, request_for(&file, MEASURE_CPU)));
    error_free(export_folded(trace, request_for(&file, MEASURE_GPU)));
    error_free(export_pprof(trace, request_for(&file, MEASURE_CPU)));
}

static void compare(const struct trace *trace)
{
    struct diff_side all = {.trace = trace, .rank = UNKNOWN}, one = all;
    one.rank = trace->processes.count ? vector_last(&trace->processes)->rank : UNKNOWN;
    SCOPED(diff) struct diff diff = {0};
    SCOPED(buffer) struct buffer text = {0};
    SCOPED(error) struct error *error = diff_compare(all, one, &diff);
    if (!error)
        error = diff_screen_render((struct diff_screen){&diff, trace, "a", "b", 80, 8}, &text);
}

static void draw_flames(const struct trace *trace)
{
    struct diff_side all = {.trace = trace, .rank = UNKNOWN};
    SCOPED(table) struct table *cpu = NULL;
    SCOPED(table) struct table *gpu = NULL;
    error_free(flame_table(MEASURE_CPU, all, &all, &cpu));
    error_free(flame_table(MEASURE_GPU, all, NULL, &gpu));
}

static void join(const struct trace *trace)
{
    static const char sql[] = "SELECT * FROM events a LEFT JOIN events b ON b.track = a.track AND "
                              "b.end_us >= a.start_us LEFT JOIN kernels k ON k.id = b.id";
    SCOPED(query) struct query *query = NULL;
    SCOPED(table) struct table *rows = NULL;
    SCOPED(error) struct error *error = query_open(trace, sql, NULL, &query);
    if (!error)
        error = query_next(query, 100, &rows);
}

static void pack_timeline(const struct trace *trace)
{
    SCOPED(timeline) struct timeline *timeline = NULL;
    SCOPED(buffer) struct buffer text = {0};
    SCOPED(table) struct table *area = NULL;
    struct time_range all = {-TIMELINE_LIMIT, TIMELINE_LIMIT};
    SCOPED(error)
    struct error *error = timeline_open(trace, (struct timeline_progress){0}, &timeline);
    if (!error)
        error = timeline_pack(timeline, 1 << 20, &text)
                    ?: timeline_area(timeline, all, (struct lane_list){0}, NULL, &area)
                    ?: timeline_search(timeline, "m", (struct position){0}, &text)
                    ?: timeline_event(timeline, (struct position){0}, TIMELINE_LIMIT, &text);
}

static void (*const tools[])(const struct trace *) = {
    pack_timeline, export_is_strict_json, export_others, compare, join, draw_flames};

static void clip_opens(const char *path)
{
    static const struct clip_window windows[] = {{1045, 1645}, {-4000, 4000}};
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = scratch_writer(&file);
    error_free(trace_clip(path, windows, COUNT_OF(windows), writer));
    SCOPED(trace) struct trace *trace = NULL;
    if (trace_writer_close(writer) || trace_open((const char *[]){file.path}, 1, &trace))
        abort();
}

static void use(const struct trace *trace, const char *path, int how)
{
    SCOPED(buffer) struct buffer text = {0};
    SCOPED(table) struct table *table = NULL;
    if (how == 0)
        error_free(screen_render(trace, 80, &text));
    else if (how == 1)
        clip_opens(path);
    else if (how < 2 + (int)COUNT_OF(tools))
        tools[how - 2](trace);
    else
        error_free(reports[how - 2 - COUNT_OF(tools)].run(trace, &table));
}

/** Either segment may be left out as damaged. */
static struct error *open_as_store(const char *first, const char *second, struct trace **out)
{
    SCOPED(segment_join) struct segment_join segments = {0};
    if (!(*out = trace_new()))
        abort();
    (*out)->store = "/dev/null";
    error_free(join_add(&segments, *out, first));
    error_free(join_add(&segments, *out, second));
    return join_finish(&segments, *out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    if (!original_count)
        take_apart();
    SCOPED(buffer) struct buffer bytes = {0};
    struct edits edits = {(const struct edit *)(data + 1), (size - 1) / sizeof(struct edit)};
    put_together(edits, data[0] & 1, &bytes);
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(bytes.data, bytes.size);
    SCOPED(scratch_file) struct scratch_file again = scratch_file_new(bytes.data, bytes.size);

    int uses = 2 + COUNT_OF(tools);
    for (const struct report *report = reports; report->name; report++)
        uses++;
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(error)
    struct error *error = size % 5 == 0 ? open_as_store(file.path, again.path, &trace)
                                        : trace_open((const char *[]){file.path}, 1, &trace);
    static const struct part_request middle = {
        .from = {"10%", EDGE_PERCENT, 10, 0}, .to = {"35%", EDGE_PERCENT, 35, 0}, .ranks = "0"};
    if (!error && size % 3 == 0)
        error_free(trace_take_part(&trace, &middle));
    if (!error)
        use(trace, file.path, data[0] / 2 % uses);
    return 0;
}
