// The input is a list of edits to the memos of two nodes' files, which are then merged.
#include "../unit/sample_trace.h"
#include "analysis/analysis.h"
#include "base/render.h"
#include "diagnose/diagnosis.h"
#include "server/prepare.h"
#include "server/stored.h"
#include "trace/derived.h"
#include "trace/index.h"
#include "trace/memo.h"
#include "trace/nodes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    NODES = 2,
    STEPS = 6,
    STEP_TIME = 100000000,
};

struct edit {
    uint8_t memo, place, value, how;
};

static struct scratch_file originals[NODES];

/** Rank 1 is late, as it collects garbage. */
static void write_rank(struct trace_writer *writer, int rank)
{
    trace_writer_host(writer, &(struct trace_host){"node"});
    trace_writer_process(writer, &(struct trace_process){0, 100, UNKNOWN, rank, "job", 0});
    uint32_t thread =
        trace_writer_track(writer, &(struct trace_track){0, TRACK_THREAD, 100, UNKNOWN, NULL});
    uint32_t stream =
        trace_writer_track(writer, &(struct trace_track){0, TRACK_STREAM, 7, 0, NULL});
    uint32_t steps =
        trace_writer_track(writer, &(struct trace_track){0, TRACK_PROCESS, 0, UNKNOWN, NULL});
    uint32_t launch = trace_writer_symbol(writer, &(struct symbol){.name = "cudaLaunchKernel"});
    uint32_t reduce = trace_writer_symbol(
        writer, &(struct symbol){.name = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"});
    int64_t arrival = STEP_TIME / 10 * (rank ? 9 : 5);
    for (int64_t step = 0, start = 0; step < STEPS; step++, start += STEP_TIME) {
        struct event events[] = {
            {start, arrival - 2000, .track = thread, .kind = rank ? EVENT_GC : EVENT_PYTHON},
            {start + arrival - 1000, 500, .link = step + 1, .track = thread, .symbol = launch,
             .kind = EVENT_RUNTIME_API},
            {start + arrival, STEP_TIME - arrival, .link = step + 1, .track = stream,
             .symbol = reduce, .kind = EVENT_KERNEL},
            {start, STEP_TIME, step, .track = steps, .kind = EVENT_STEP},
        };
        for (size_t i = 0; i < COUNT_OF(events); i++)
            trace_writer_event(writer, &events[i]);
    }
}

static void make_original(struct scratch_file *file, int rank)
{
    *file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = scratch_writer(file);
    write_rank(writer, rank);
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(table) struct table *diagnosis = NULL;
    if (trace_writer_close(writer) || prepare_file_for_merging(file->path) ||
        trace_open((const char *[]){file->path}, 1, &trace))
        abort();
    memos_write_for(trace, stored_build());
    if (diagnosis_table(trace, &diagnosis) || derived_save(trace))
        abort();
}

/** Changes a byte, cuts there, or puts a varint of any size in the place of one. */
static void apply(const struct edit *edit, struct buffer *memo)
{
    if (!memo->size)
        return;
    size_t at = (edit->place + edit->how / 4 * 256) % memo->size;
    if (edit->how % 4 == 0) {
        memo->data[at] = edit->value;
        return;
    }
    struct scanner after = {memo->data + at, memo->size - at, false};
    scan_varint(&after);
    SCOPED(buffer) struct buffer rest = {0};
    buffer_append(&rest, after.next, after.left);
    memo->size = at;
    if (edit->how % 4 == 1)
        return;
    buffer_varint(memo, (UINT64_MAX >> edit->value % 64) - edit->value / 64);
    buffer_append(memo, rest.data, rest.size);
}

static struct scratch_file edited(int node, const struct edit *edits, size_t count)
{
    const struct scratch_file *original = &originals[node];
    static struct chunk_builder built;
    SCOPED(chunk_reader) struct chunk_reader chunk = {0};
    SCOPED(buffer) struct buffer bytes = {0};
    struct file_header header = {TAP_MAGIC, TAP_VERSION};
    buffer_append(&bytes, &header, sizeof(header));
    off_t end = lseek(original->fd, 0, SEEK_END);
    for (off_t at = sizeof(header), number = node; at < end;
         at += chunk_total_size(&chunk.header)) {
        SCOPED(buffer) struct buffer memo = {0};
        if (chunk_read(&chunk, original->fd, original->path, at))
            abort();
        if (chunk.header.type != CHUNK_DERIVED) {
            buffer_append(&bytes, chunk.bytes.data, chunk_total_size(&chunk.header));
            continue;
        }
        if (chunk_column(&chunk, COLUMN_BLOB, &memo))
            abort();
        for (size_t i = 0; i < count; i++)
            if (edits[i].memo % 16 == number)
                apply(&edits[i], &memo);
        number += NODES;
        chunk_begin(&built, chunk.header);
        if (memo.size)
            chunk_add_column(&built, COLUMN_BLOB, memo.data, memo.size);
        if (!chunk_seal(&built))
            abort();
        buffer_append(&bytes, built.bytes.data, built.bytes.size);
    }
    return scratch_file_new(bytes.data, bytes.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int node = 0; node < NODES; node++)
        if (!originals[node].fd)
            make_original(&originals[node], node);
    size_t count = size / sizeof(struct edit);
    SCOPED(scratch_file) struct scratch_file first = edited(0, (const struct edit *)data, count);
    SCOPED(scratch_file) struct scratch_file second = edited(1, (const struct edit *)data, count);
    SCOPED(trace) struct trace *trace = NULL;
    if (trace_open_nodes((struct node_file[]){{"a", first.path}, {"b", second.path}}, NODES,
                         &trace))
        abort();
    memos_recall_for(trace, stored_build());
    SCOPED(memo) struct memo probe = {.trace = trace, .process = 1, .name = "findings"};
    SCOPED(table) struct table *report = NULL;
    SCOPED(error)
    struct error *error = (size % 2 ? diagnosis_table : summary_table)(trace, &report);
    if (!count && (error || !memo_recall(&probe))) // an edit may cut a memo to nothing
        abort();
    SCOPED(buffer) struct buffer text = {0};
    if (report)
        render_json_object(report, &text);
    return 0;
}
