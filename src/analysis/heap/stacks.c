// The stacks that allocate, and what they hold at the peak and at the end.
#include "analysis/flame/stacks.h"
#include "analysis/heap/tables.h"
#include "analysis/heap/use.h"
#include "analysis/places.h"
#include "analysis/stored_stacks.h"
#include "base/keyed.h"
#include "base/words.h"

#define ROWS_PER_RANKING 300 // of a process
#define BRIEF_FRAMES 2

static const struct column columns[] = {
    HOST_OWNER_COLUMNS,           {"at_peak_bytes", "At peak"},
    {"at_peak_blocks", NULL},     {"share", "Share"},
    {"at_end_bytes", "At end"},   {"at_end_blocks", "Blocks at end"},
    {"total_bytes", "Allocated"}, {"allocations", "Blocks"},
    {"is_estimate", NULL},        {NULL, "Estimate"},
    {"function", NULL},           {"location", NULL},
    {"where", "Where"},           {"stack", NULL},
};

/** Frames that only pass a request on. */
static bool is_plumbing(const struct symbol *symbol)
{
    return !symbol->line && (STARTS_WITH(symbol->name, "operator new",
                                         "std::", "void std::", "__gnu_cxx::", "reallocarray",
                                         "_PyMem_", "PyMem_", "_PyObject_", "PyObject_") ||
                             CONTAINS(symbol->file, "gputap-probe"));
}

struct description {
    const char *function;
    struct buffer location, where, stack;
};

static void scoped_description(struct description *description)
{
    buffer_free(&description->location);
    buffer_free(&description->where);
    buffer_free(&description->stack);
}

/** Its Python line's symbol, or 0. */
static uint32_t line_of(const struct trace *trace, uint32_t stack)
{
    uint32_t line = stack_line(trace, stack);
    return trace->symbols.items[line].line ? line : 0;
}

static void describe_line(const struct symbol *line, struct description *out)
{
    if (!line->line)
        return;
    SCOPED(buffer) struct buffer scratch = {0};
    place_in_full(line, &out->location);
    buffer_printf(&out->where, "%s in %s", place_in_brief(line, &scratch), line->name);
}

static void describe(const struct trace *trace, uint32_t stack, struct description *out)
{
    SCOPED(buffer) struct buffer scratch = {0};
    const struct symbol *line = &trace->symbols.items[line_of(trace, stack)];
    describe_line(line, out);
    size_t named = 0;
    for (; stack; stack = trace->frames.items[stack].caller) {
        const struct symbol *symbol = &trace->symbols.items[trace->frames.items[stack].symbol];
        const char *name = stack_frame_name(symbol);
        buffer_text(&out->stack, out->stack.size ? "\n" : "");
        if (symbol->line)
            buffer_text(&out->stack, place_in_full(symbol, &scratch));
        else
            buffer_printf(&out->stack, *symbol->file ? "%s (%s)" : "%s", name,
                          basename(symbol->file));
        if (is_plumbing(symbol))
            continue;
        out->function = out->function ?: name;
        if (line->line && !named++ && !symbol->line)
            buffer_printf(&out->where, ", by %s", name);
        if (!line->line && named < BRIEF_FRAMES)
            buffer_printf(&out->where, "%s%s", named++ ? " < " : "", name);
    }
    out->stack.failed |= scratch.failed;
}

/** One stack, or several that are too small for rows of their own. */
struct row {
    struct heap_holder holder;
    size_t stack_count; // 0 for one
    uint32_t line;      // that several share, or 0
};

static bool add_row(struct table *table, const struct trace *trace, uint32_t process,
                    const struct heap_use *use, const struct row *row)
{
    const struct heap_holder *holder = &row->holder;
    SCOPED(description) struct description texts = {0};
    if (row->stack_count) {
        describe_line(&trace->symbols.items[row->line], &texts);
        buffer_printf(&texts.where, "%s(%zu smaller stack%s)", row->line ? " " : "",
                      row->stack_count, row->stack_count == 1 ? "" : "s");
    } else {
        describe(trace, holder->stack, &texts);
    }
    const char *where = texts.where.size ? buffer_string(&texts.where) : "(no stack)";
    TABLE_ADD(table, HOST_OWNER_CELLS(trace, process), cell_bytes(holder->at_peak.bytes),
              cell_count(holder->at_peak.blocks),
              cell_share(holder->at_peak.bytes, use->all.at_peak.bytes),
              cell_bytes(holder->live.bytes), cell_count(holder->live.blocks),
              cell_bytes(holder->allocated.bytes), cell_count(holder->allocated.blocks),
              cell_bool(holder->is_estimate), cell_if(holder->is_estimate, cell_bool(true)),
              cell_text(texts.function), cell_text(buffer_string(&texts.location)),
              cell_text(where), cell_text(buffer_string(&texts.stack)));
    return !texts.location.failed && !texts.where.failed && !texts.stack.failed;
}

#define DEFINE_RANKING(name, field)                                                                \
    static int name(const void *left, const void *right)                                           \
    {                                                                                              \
        const struct heap_holder *a = left, *b = right;                                            \
        return COMPARE(b->field, a->field) ?: COMPARE(a->stack, b->stack);                         \
    }
DEFINE_RANKING(by_peak, at_peak.bytes)
DEFINE_RANKING(by_end, live.bytes)
DEFINE_RANKING(by_bytes, allocated.bytes)
DEFINE_RANKING(by_blocks, allocated.blocks)

/** A row for each Python line. */
static bool add_rest(struct table *table, const struct trace *trace, uint32_t process,
                     const struct heap_use *use, const struct heap_holder *holders, size_t count)
{
    SCOPED(vector) VECTOR(struct row) rows = {0};
    SCOPED(map) struct map row_by_line = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t line = line_of(trace, holders[i].stack);
        if (rows.count >= ROWS_PER_RANKING && !map_find(&row_by_line, line))
            line = 0;
        struct row *row = keyed_item(&rows, &row_by_line, line, (struct row){.line = line});
        if (!row)
            return false;
        heap_holder_add(&row->holder, &holders[i]);
        row->stack_count++;
    }
    VECTOR_EACH (row, &rows)
        if (!add_row(table, trace, process, use, row))
            return false;
    return true;
}

/** The leaders by each measure get rows of their own. */
static bool add_process(struct table *table, const struct trace *trace, uint32_t process,
                        struct heap_use *use)
{
    int (*const rankings[])(const void *, const void *) = {by_blocks, by_bytes, by_end, by_peak};
    struct heap_holder *next = use->holders.items;
    size_t left = use->holders.count;
    for (size_t ranking = 0; left && ranking < COUNT_OF(rankings); ranking++) {
        qsort(next, left, sizeof(*next), rankings[ranking]);
        for (size_t taken = 0; left && taken < ROWS_PER_RANKING; taken++, left--)
            if (!add_row(table, trace, process, use, &(struct row){.holder = *next++}))
                return false;
    }
    return add_rest(table, trace, process, use, next, left);
}

struct error *heap_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        SCOPED(heap_use) struct heap_use use = {0};
        struct error *error = heap_use_read(trace, process, NULL, &use);
        if (error)
            return error;
        if (!add_process(table, trace, process, &use))
            return error_no_memory();
    }
    table_sort(table, "at_peak_bytes", LARGEST_FIRST);
    return table_finish(&table, out);
}
