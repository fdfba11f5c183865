// What is written is read back; what is cut, damaged or from the future is handled.
#include "base/embed.h"
#include "trace/index.h"
#include "unit/trace_checks.h"

EMBED_FILE(version1, "traces/version1.tap");

#define VERSION1_SIZE ((size_t)(version1_end - version1))

static void assert_sample_args(const struct trace *trace, uint32_t id)
{
    assert_int_equal(trace->args.items[id].count, 4);
    assert_string_equal(trace_arg(trace, id, "grid", ARG_JSON)->text, "[8,1,1]");
    assert_true(trace_arg(trace, id, "loss", ARG_REAL)->real == 0.125);
    assert_int_equal(trace_arg(trace, id, "micro_batches", ARG_INTEGER)->integer, -4);
    assert_string_equal(trace_text_arg(trace, id, "group"), "tp \xce\xb1");
    assert_null(trace_text_arg(trace, id, "loss"));
}

static void assert_sample_definitions(const struct trace *trace)
{
    for (size_t i = 0; i < COUNT_OF(sample_symbols); i++) {
        const struct symbol *got = &trace->symbols.items[i + 1], *expected = &sample_symbols[i];
        assert_string_equal(got->name, expected->name);
        assert_string_equal(got->file, expected->file);
        assert_string_equal(got->build_id, expected->build_id);
        assert_int_equal(got->line, expected->line);
        assert_int_equal(got->offset, expected->offset);
    }
    assert_true(trace->frames.items[2].symbol == 4 && trace->frames.items[2].caller == 1);
    assert_sample_args(trace, 1);

    assert_string_equal(trace->hosts.items[1].name, "node-b");
    assert_int_equal(trace->anchors.items[1].wall_time, 1700000000000000000);
    const struct trace_process *process = trace->processes.items;
    assert_int_equal(trace->processes.count, 2);
    assert_true(process[0].pid == 100 && process[0].container_pid == 7 && process[0].rank == 0);
    assert_true(process[1].host == 1 && process[1].container_pid == UNKNOWN);
    assert_string_equal(process->command, "train");
    assert_sample_args(trace, process->args);
    assert_int_equal(trace->devices.count, 1);
    assert_string_equal(trace->devices.items[0].name, "H100");
    assert_sample_args(trace, trace->devices.items[0].args);
    const struct trace_track *stream = &trace->tracks.items[SAMPLE_STREAM];
    assert_true(stream->type == TRACK_STREAM && stream->id == 7 && stream->device == 3);
    assert_int_equal(trace->sources.count, 2);
    assert_int_equal(trace->sources.items[1].status, SOURCE_UNAVAILABLE);
    assert_string_equal(trace->sources.items[0].reason, "late");
    assert_int_equal(trace_dropped(trace), 3);
    assert_true(trace->window.start == 1000 && trace->window.end == 2000);
    assert_string_equal(trace->window.note, "interrupted");
}

static void assert_is_sample(const char *path)
{
    SCOPED(trace) struct trace *trace = open_path(path);
    assert_true(trace->complete);
    assert_sample_definitions(trace);
    size_t next = 0;
    uint64_t kinds = 0;
    for (uint32_t track = 0; track < SAMPLE_TRACK_COUNT; track++) {
        SCOPED(vector) struct event_list events = read_track(trace, track);
        VECTOR_EACH (event, &events) {
            struct event expected = sample_events[next++];
            expected.start += track == SAMPLE_FAR_HOST ? 5000 : 0;
            assert_same_event(event, &expected);
            kinds |= KIND_BIT(event->kind);
        }
    }
    assert_int_equal(next, COUNT_OF(sample_events));
    assert_int_equal(kinds, KIND_BIT(EVENT_GAP + 1) - 1);
}

TEST(every_kind_of_event_and_definition_comes_back)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = scratch_writer(&file);
    sample_write(writer);
    assert_ok(trace_writer_close(writer));
    assert_is_sample(file.path);
}

TEST(a_version_1_file_opens_whole)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(version1, VERSION1_SIZE);
    assert_is_sample(file.path);
}

TEST(a_file_cut_anywhere_opens_to_its_last_whole_chunk)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(version1, VERSION1_SIZE);
    SCOPED(chunk_index) struct chunk_index index = {0};
    assert_ok(index_read(file.fd, file.path, VERSION1_SIZE, &index));
    for (size_t size = VERSION1_SIZE - 1; size >= sizeof(struct file_header); size--) {
        uint64_t expected = 0, end = sizeof(struct file_header);
        VECTOR_EACH (header, &index.headers)
            expected += (end += chunk_total_size(header)) <= size ? header->count : 0;
        assert_int_equal(ftruncate(file.fd, size), 0);
        SCOPED(trace) struct trace *trace = open_path(file.path);
        assert_false(trace->complete);
        assert_int_equal(trace->events, expected);
        assert_int_equal(count_readable(trace), expected);
    }
}

static bool seems_whole(const char *path)
{
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(error) struct error *error = trace_open(&path, 1, &trace);
    for (uint32_t track = 0; !error && track < trace->tracks.count; track++) {
        SCOPED(cursor)
        struct cursor *cursor = cursor_open(trace, select_tracks(&track, 1, ALL_KINDS));
        while (cursor_next(cursor)) {
        }
        error = cursor_failure(cursor);
    }
    return !error && trace->complete;
}

TEST(no_changed_byte_goes_unnoticed)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(version1, VERSION1_SIZE);
    for (size_t at = 0; at < VERSION1_SIZE; at++) {
        assert_int_equal(pwrite(file.fd, &(char){version1[at] ^ 1 << at % 8}, 1, at), 1);
        assert_false(seems_whole(file.path));
        assert_int_equal(pwrite(file.fd, &version1[at], 1, at), 1);
    }
    assert_true(seems_whole(file.path));
}

static void append_chunk(struct buffer *file, struct chunk_index *index,
                         struct chunk_builder *chunk)
{
    assert_true(chunk_seal(chunk) && vector_push(&index->headers, chunk->header));
    buffer_append(file, chunk->bytes.data, chunk->bytes.size);
}

TEST(unknown_chunks_columns_and_records_are_skipped)
{
    SCOPED(scratch_file) struct scratch_file old = scratch_file_new(version1, VERSION1_SIZE);
    SCOPED(chunk_index) struct chunk_index old_index = {0};
    assert_ok(index_read(old.fd, old.path, VERSION1_SIZE, &old_index));

    SCOPED(buffer) struct buffer bytes = {0};
    SCOPED(chunk_index) struct chunk_index index = {0};
    struct chunk_builder chunk = {0};
    buffer_append(&bytes, version1, sizeof(struct file_header));
    const char *next = version1 + sizeof(struct file_header);
    VECTOR_EACH (header, &old_index.headers) {
        chunk_begin(&chunk, *header);
        chunk_add_column(&chunk, 900, "from the future", 15);
        buffer_append(&chunk.bytes, next + sizeof(*header), header->size);
        append_chunk(&bytes, &index, &chunk);
        next += chunk_total_size(header);
    }
    // A derived chunk; then a record with an unknown tag, and a known one with a field more.
    chunk_begin(&chunk, (struct chunk_header){.type = 99, .count = 5, .kinds = ALL_KINDS});
    chunk_add_column(&chunk, 0, "zoom levels", 11);
    append_chunk(&bytes, &index, &chunk);
    static const char records[] = "\x63\x02??\x01\x09\x01node-b\0?";
    chunk_begin(&chunk, (struct chunk_header){.type = CHUNK_METADATA});
    chunk_add_column(&chunk, COLUMN_RECORDS, records, sizeof(records) - 1);
    append_chunk(&bytes, &index, &chunk);
    index_encode(&index, bytes.size, &chunk);
    append_chunk(&bytes, &index, &chunk);
    chunk_builder_free(&chunk);

    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(bytes.data, bytes.size);
    assert_is_sample(file.path);
}

TEST(two_files_share_symbols_and_keep_their_own_stacks_and_args)
{
    SCOPED(scratch_file) struct scratch_file first = scratch_file_new(version1, VERSION1_SIZE);
    SCOPED(scratch_file) struct scratch_file second = scratch_file_new(version1, VERSION1_SIZE);
    SCOPED(trace) struct trace *trace = NULL;
    assert_ok(trace_open((const char *[]){first.path, second.path, first.path}, 3, &trace));
    assert_int_equal(trace->events, 2 * COUNT_OF(sample_events));
    assert_int_equal(trace->symbols.count, COUNT_OF(sample_symbols) + 1);
    assert_int_equal(trace->tracks.items[SAMPLE_TRACK_COUNT + SAMPLE_FAR_HOST].process, 3);

    uint64_t kinds = KIND_BIT(EVENT_KERNEL) | KIND_BIT(EVENT_SAMPLE);
    SCOPED(vector)
    struct event_list events = read_selection(trace, select_process(trace, 2, kinds));
    assert_int_equal(events.count, 2);
    assert_string_equal(trace->symbols.items[events.items[0].symbol].name, "nvjet_tst");
    assert_sample_args(trace, events.items[0].args);
    assert_int_equal(events.items[1].stack, 4);
    assert_true(trace->frames.items[4].symbol == 4 && trace->frames.items[4].caller == 3);
}

TEST(text_is_repaired_and_may_be_long_and_repetitive)
{
    enum {
        LONG = 200000
    };
    SCOPED(memory) char *long_name = calloc(LONG + 1, 1);
    memset(long_name, 'a', LONG);
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = scratch_writer(&file);
    struct symbol bad = {.name = "a\xff\xc3\xa9\xed\xa0\x80\xc3"};
    assert_int_equal(trace_writer_symbol(writer, &bad), 1);
    assert_int_equal(trace_writer_symbol(writer, &bad), 1);
    for (int i = 0; i < 100; i++) {
        long_name[0] = '!' + i % 90;
        long_name[1] = 'a' + i / 90;
        trace_writer_symbol(writer, &(struct symbol){.name = long_name});
    }
    assert_ok(trace_writer_close(writer));

    SCOPED(trace) struct trace *trace = open_path(file.path);
    assert_string_equal(trace->symbols.items[1].name, "a\ufffd\u00e9\ufffd\ufffd\ufffd\ufffd");
    assert_int_equal(trace->symbols.count, 102);
    assert_string_equal(vector_last(&trace->symbols)->name, long_name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_event_and_definition_comes_back),
        cmocka_unit_test(a_version_1_file_opens_whole),
        cmocka_unit_test(a_file_cut_anywhere_opens_to_its_last_whole_chunk),
        cmocka_unit_test(no_changed_byte_goes_unnoticed),
        cmocka_unit_test(unknown_chunks_columns_and_records_are_skipped),
        cmocka_unit_test(two_files_share_symbols_and_keep_their_own_stacks_and_args),
        cmocka_unit_test(text_is_repaired_and_may_be_long_and_repetitive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
