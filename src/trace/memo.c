#include "trace/memo.h"

#include <xxhash.h>

#include "trace/derived.h"
#include "trace/storage.h"

void memos_write_for(const struct trace *trace, uint64_t build)
{
    // Times are noted against the one clock of the file.
    trace->storage->writes_memos = trace->hosts.count == 1 && trace->storage->files.count == 1;
    trace->storage->memo_build = build;
}

void memos_recall_for(const struct trace *trace, uint64_t build)
{
    trace->storage->memo_build = build;
}

static uint32_t file_number(const struct memo *memo)
{
    return memo->trace->parts.items[memo->process].file;
}

static const struct trace_file *file_of(const struct memo *memo)
{
    return &memo->trace->storage->files.items[file_number(memo)];
}

static struct derived_key key_of(const struct memo *memo)
{
    uint64_t seed = memo->trace->storage->memo_build + memo->process - file_of(memo)->first_process;
    return (struct derived_key){"memo", 1,
                                XXH3_64bits_withSeed(memo->name, strlen(memo->name), seed)};
}

bool memo_recall(struct memo *memo)
{
    const struct trace *trace = memo->trace;
    return trace->storage->is_of_nodes && !trace->cut &&
           derived_of_file(trace, file_number(memo), key_of(memo), &memo->in);
}

bool memo_begin(struct memo *memo)
{
    return memo->is_writing = memo->trace->storage->writes_memos && !memo->trace->cut;
}

struct error *memo_end(struct memo *memo)
{
    if (!memo->is_writing)
        return memo->in.failed || memo->in.left
                   ? error_new(ERROR_FORMAT, "the analysis in '%s' is damaged; record again",
                               file_of(memo)->path)
                   : NULL;
    if (memo->out.failed)
        return error_no_memory();
    return memo->out.size > DERIVED_MAX_SIZE
               ? NULL
               : derived_put(memo->trace, key_of(memo), memo->out.data, memo->out.size);
}

void memo_integer(struct memo *memo, int64_t *value, int64_t least, int64_t most)
{
    if (memo->is_writing)
        return buffer_varint(&memo->out, zigzag(MAX(least, MIN(*value, most))));
    *value = unzigzag(scan_varint(&memo->in));
    if (*value < least || *value > most) {
        memo->in.failed = true;
        *value = least;
    }
}

static int64_t carry(struct memo *memo, int64_t value, int64_t least, int64_t most)
{
    memo_integer(memo, &value, least, most);
    return value;
}

void memo_flag(struct memo *memo, bool *value)
{
    *value = carry(memo, *value, false, true);
}

size_t memo_count(struct memo *memo, size_t count)
{
    return carry(memo, count, 0, memo->is_writing ? INT64_MAX : (int64_t)memo->in.left);
}

void memo_instant(struct memo *memo, int64_t *time)
{
    int64_t base = file_of(memo)->window.start;
    int64_t since = carry(memo, time_add(*time, -base), -TIME_LIMIT, TIME_LIMIT);
    if (!memo->is_writing)
        *time = time_add(since, base);
}

void memo_symbol(struct memo *memo, uint32_t *symbol)
{
    const struct trace_file *file = file_of(memo);
    // Alone in a trace, a file's symbols keep their ids, less the repeated ones before them.
    uint32_t own = *symbol;
    while (memo->is_writing && own < file->symbols.count && file->symbols.items[own] != *symbol)
        own++;
    *symbol = file->symbols.items[carry(memo, own, 0, file->symbols.count - 1)];
}

void memo_track(struct memo *memo, uint32_t *track)
{
    const struct process_parts *parts = &memo->trace->parts.items[memo->process];
    int64_t place = (int64_t)parts->tracks.count - 1;
    while (memo->is_writing && place > 0 && parts->tracks.items[place] != *track)
        place--;
    place = carry(memo, place, 0, (int64_t)parts->tracks.count - 1);
    if (!memo->is_writing)
        *track = parts->tracks.count ? parts->tracks.items[place] : 0;
}

void memo_text(struct memo *memo, const char **text)
{
    bool is_there = carry(memo, *text != NULL, false, true);
    if (!memo->is_writing)
        *text = is_there ? scan_text(&memo->in) : NULL;
    else if (*text)
        buffer_whole_text(&memo->out, *text);
}

void memo_cell(struct memo *memo, struct cell *cell)
{
    cell->type = carry(memo, cell->type, CELL_NULL, CELL_BOOL);
    if (cell->type == CELL_TEXT) {
        memo_text(memo, &cell->text);
        *cell = cell_text(cell->text);
    } else if (cell->type != CELL_NULL) {
        int64_t most = cell->type == CELL_TIME ? TIME_LIMIT : INT64_MAX;
        memo_integer(memo, &cell->integer, cell->type == CELL_TIME ? -most : INT64_MIN, most);
    }
}

static struct error *recall_rows(struct memo *memo, struct table *table)
{
    SCOPED(memory) struct cell *cells = calloc(table->column_count, sizeof(*cells));
    if (!cells)
        return error_no_memory();
    for (size_t rows = memo_count(memo, 0); rows && !memo->in.failed; rows--) {
        for (size_t i = 0; i < table->column_count; i++)
            memo_cell(memo, &cells[i]);
        table_add(table, cells);
    }
    return memo_end(memo);
}

struct error *memo_rows(const struct trace *trace, uint32_t process, const char *name,
                        struct table *table, row_adder *add, void *context)
{
    SCOPED(memo) struct memo memo = {.trace = trace, .process = process, .name = name};
    if (!table)
        return error_no_memory();
    if (memo_recall(&memo))
        return recall_rows(&memo, table);
    size_t row = table->rows.count;
    struct error *error = add(trace, process, table, context);
    if (error || table->failed || !memo_begin(&memo))
        return error;
    memo_count(&memo, table->rows.count - row);
    for (; row < table->rows.count; row++)
        for (size_t i = 0; i < table->column_count; i++)
            memo_cell(&memo, &table->rows.items[row][i]);
    return memo_end(&memo);
}
