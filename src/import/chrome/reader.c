// Reads one Chrome JSON file from start to end.
#include "import/chrome/reader.h"

#include "base/words.h"

static void free_meanings(struct meanings *meanings)
{
    interner_free(&meanings->numbers);
    vector_free(&meanings->list);
}

static void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    window_close(&reader->window);
    free(reader->parser);
    error_free(reader->refusal);
    buffer_free(&reader->scratch);
    buffer_free(&reader->texts);
    free(reader->facts.host);
    VECTOR_EACH (device, &reader->facts.devices)
        free(device->name);
    vector_free(&reader->facts.devices);
    VECTOR_EACH (category, &reader->categories) {
        free(category->name);
        free(category->written);
    }
    vector_free(&reader->categories);
    interner_free(&reader->category_numbers);
    for (int i = 0; i < TREATMENT_COUNT; i++)
        free_meanings(&reader->names[i]);
    free_meanings(&reader->args);
    vector_free(&reader->processes);
    map_free(&reader->process_by_pid);
    map_free(&reader->device_by_pid);
    VECTOR_EACH (row, &reader->rows)
        vector_free(&row->begun);
    vector_free(&reader->rows);
    interner_free(&reader->row_numbers);
    map_free(&reader->name_by_place);
    buffer_free(&reader->row_names);
    vector_free(&reader->equals);
    vector_free(&reader->at_zero);
    vector_free(&reader->steps);
    vector_free(&reader->batches);
    gpu_order_free(&reader->gpu_order);
    free(reader);
}
DEFINE_SCOPED(reader, reader_free)

/** What a file that begins so is, if that helps its owner. */
static const char *recognise(const char *head)
{
    static const struct {
        const char *magic, *advice;
    } known[] = {
        {"\xff\xfe", "it is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'"},
        {"\xfe\xff", "it is UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'"},
        {"PK\x03\x04", "it is a zip archive; unpack it first"},
        {"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
        {"\xfd"
         "7zXZ",
         "it is compressed with xz; unpack it first"},
        {"BZh", "it is compressed with bzip2; unpack it first"},
        {"\x1f\x8b", "it is gzipped twice; unpack it first"},
        {"\x89TAP", "it is a gzipped .tap file; unpack it first"},
        {"SQLite format 3", "it is a gzipped database; unpack it first"},
        {"(dp0\n", "it is a pickle of protocol 0; save it with protocol 2 or later"},
        {"}q", "it is a pickle of protocol 1; save it with protocol 2 or later"},
        {"```", "it begins with a Markdown fence; delete all before the JSON"},
        {"//", "it begins with a comment, which JSON lacks; delete it"},
        {"/*", "it begins with a comment, which JSON lacks; delete it"},
        {"version https://git-lfs", "it is a Git LFS pointer; run 'git lfs pull'"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (starts_with(head, known[i].magic))
            return known[i].advice;
    return NULL;
}

static struct error *refuse(const struct reader *reader, const char *advice)
{
    const struct window *window = &reader->window;
    const char *cause = "it is not a .tap trace, Chrome JSON or an Nsight Systems database";
    if (window->zlib_error != Z_OK)
        cause = "its gzip data is damaged before any event";
    else if (!window_offset(window, window->end))
        cause = "it is empty";
    else if (reader->job->repairs.of[REPAIR_TRUNCATED].count && !reader->categories.count)
        cause = "it ends before any event";
    else if (window_offset(window, window->next) > 0 && window->next == window->end)
        cause = "its JSON has no 'traceEvents'";
    return error_new(ERROR_FORMAT, "'%s' is not a trace: %s%s", reader->job->path,
                     advice ? advice : cause,
                     advice ? ""
                            : "; record one with 'gputap attach', torch.profiler's "
                              "export_chrome_trace or 'nsys export --type sqlite'");
}

static void finish(struct reader *reader)
{
    struct repairs *repairs = &reader->job->repairs;
    int64_t size = window_offset(&reader->window, reader->window.end);
    if (reader->window.zlib_error == Z_DATA_ERROR ||
        (reader->window.zlib_error == Z_BUF_ERROR && !repairs->of[REPAIR_TRUNCATED].count))
        repairs_add(repairs, REPAIR_CHECKSUM, size);
    events_finish(reader);
    steps_finish(reader);
    rows_write_names(reader);
    facts_write(reader);
    VECTOR_EACH (category, &reader->categories)
        trace_writer_category(reader->writer,
                              &(struct trace_category){reader->job->path, category->name,
                                                       category->count, category->kept});
}

static bool ran_out_of_memory(const struct reader *reader)
{
    return reader->failed || reader->gpu_order.failed || reader->scratch.failed ||
           reader->texts.failed || reader->row_names.failed ||
           reader->window.zlib_error == Z_MEM_ERROR;
}

struct error *import_chrome(struct import_job *job, int fd)
{
    SCOPED(reader) struct reader *reader = calloc(1, sizeof(*reader));
    if (!reader) {
        close(fd);
        return error_no_memory();
    }
    struct error *error = window_open(&reader->window, fd, job->progress);
    if (error)
        return error;
    reader->job = job;
    reader->writer = job->writer;
    reader->facts.rank = UNKNOWN;
    reader->earliest = INT64_MAX;
    reader->latest = reader->recording_end = INT64_MIN;
    reader->last_start = reader->last_operator = reader->last_launch = INT64_MIN;
    reader->parser = entry_parser_new();
    if (!reader->parser)
        return error_no_memory();

    const char *advice = recognise(reader->window.next);
    bool is_trace = document_read(reader);
    if (reader->refusal)
        return TAKE(reader->refusal);
    if (reader->window.os_errno)
        return error_os(reader->window.os_errno, "cannot read '%s'", job->path);
    if (!reader->failed && (!is_trace || (!reader->event_count && reader->list_is_cut))) {
        error = refuse(reader, advice);
        job->repairs = (struct repairs){0};
        return error;
    }
    rows_begin(reader);
    if (!reader->failed)
        finish(reader);
    return ran_out_of_memory(reader) ? error_no_memory() : NULL;
}
