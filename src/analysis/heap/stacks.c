// The stacks that allocate, and what they hold at the peak and at the end.
#include "analysis/stacks.h"
#include "analysis/heap/tables.h"
#include "analysis/heap/use.h"
#include "analysis/places.h"
#include "analysis/stored_stacks.h"
#include "analysis/words.h"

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

static void describe(const struct trace *trace, uint32_t stack, struct description *out)
{
    SCOPED(buffer) struct buffer scratch = {0};
    const struct symbol *line = &trace->symbols.items[stack_line(trace, stack)];
    if (line->line) {
        place_in_full(line, &out->location);
        buffer_printf(&out->where, "%s in %s", place_in_brief(line, &scratch), line->name);
    }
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

/** `label` is for a row that has no one stack, or NULL. */
static bool add_row(struct table *table, const struct trace *trace, uint32_t process,
                    const struct heap_use *use, const struct heap_holder *holder, const char *label)
{
    SCOPED(description) struct description texts = {0};
    describe(trace, holder->stack, &texts);
    const char *where = texts.where.size ? buffer_string(&texts.where) : "(no stack)";
    TABLE_ADD(table, HOST_OWNER_CELLS(trace, process), cell_bytes(holder->at_peak.bytes),
              cell_count(holder->at_peak.blocks),
              cell_share(holder->at_peak.bytes, use->all.at_peak.bytes),
              cell_bytes(holder->live.bytes), cell_count(holder->live.blocks),
              cell_bytes(holder->allocated.bytes), cell_count(holder->allocated.blocks),
              cell_bool(holder->is_estimate), cell_if(holder->is_estimate, cell_bool(true)),
              cell_text(texts.function), cell_text(buffer_string(&texts.location)),
              cell_text(label ?: where), cell_text(buffer_string(&texts.stack)));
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

/** The leaders by each measure get rows, and the rest share one. */
static bool add_process(struct table *table, const struct trace *trace, uint32_t process,
                        struct heap_use *use)
{
    int (*const rankings[])(const void *, const void *) = {by_peak, by_end, by_bytes, by_blocks};
    struct heap_holder *next = use->holders.items, rest = {0};
    size_t left = use->holders.count;
    for (size_t ranking = 0; left && ranking < COUNT_OF(rankings); ranking++) {
        qsort(next, left, sizeof(*next), rankings[ranking]);
        for (size_t taken = 0; left && taken < ROWS_PER_RANKING; taken++, left--)
            if (!add_row(table, trace, process, use, next++, NULL))
                return false;
    }
    for (size_t i = 0; i < left; i++)
        heap_holder_add(&rest, &next[i]);
    char label[64];
    snprintf(label, sizeof(label), "(%zu smaller stacks)", left);
    return !left || add_row(table, trace, process, use, &rest, label);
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
