#include "analysis/flame/flame.h"

#include "analysis/diff/scope.h"
#include "analysis/gpu/kernel_names.h"
#include "analysis/range_name.h"
#include "analysis/samples/sums.h"
#include "base/intern.h"
#include "trace/kinds.h"
#include "trace/times.h"

static const struct column columns[] = {
    {"depth", NULL},   {"name", NULL},        {"kind", NULL},
    {"file", NULL},    {"line", NULL},        {"total_us", NULL},
    {"self_us", NULL}, {"baseline_us", NULL}, {"delta_us", NULL},
};

enum {
    SHOWN,
    BEFORE,
};

/** One stack, on all ranks and both sides. */
struct frame {
    const struct symbol *symbol; // the shown side's, if that has the frame
    uint32_t parent, depth;
    uint32_t first_child, next_sibling; // among those that get rows
    uint32_t small_children;
    uint8_t kind;
    double self[2];
    int64_t total[2], small[2]; // `small` is of the children that get no rows
};

struct flame {
    VECTOR(struct frame) frames; // the root first, and a parent before its children
    bool is_differential, has_two_traces, is_history;
    uint64_t samples[2];
    struct interner names;
    struct map name_by_symbol; // of the side at hand
    struct map frame_by_path;
    struct buffer text, key;
};

static void scoped_flame(struct flame *flame)
{
    vector_free(&flame->frames);
    interner_free(&flame->names);
    map_free(&flame->name_by_symbol);
    map_free(&flame->frame_by_path);
    buffer_free(&flame->text);
    buffer_free(&flame->key);
}

/** Layers become one: torch.profiler's "Block_3" is "Block", and our "(h.3.mlp)" is "(h.*.mlp)". */
static void append_module(struct buffer *out, const char *name)
{
    for (const char *at = name; *at;) {
        size_t digits = strspn(at + 1, "0123456789");
        char after = at[1 + digits];
        if (digits && *at == '_' && !after)
            return;
        bool is_index = digits && (*at == '(' || *at == '.') && (after == '.' || after == ')');
        buffer_append(out, at, 1);
        if (is_index)
            buffer_text(out, "*");
        at += 1 + (is_index ? digits : 0);
    }
}

/** It lasts until the next call. */
static const char *name_of(struct flame *flame, const struct symbol *symbol, uint8_t kind)
{
    const char *name = stack_frame_name(symbol);
    flame->text.size = 0;
    if (kind == EVENT_KERNEL)
        return kernel_short_name(name, &flame->text);
    if (kind == EVENT_MODULE)
        append_module(&flame->text, name);
    else
        buffer_append(&flame->text, name,
                      kind == EVENT_RANGE ? size_without_number(name) : strlen(name));
    return buffer_string(&flame->text);
}

/** Equal for what is one thing; between two runs, code may have moved. 0 when out of memory. */
static uint32_t identify(struct flame *flame, const struct trace *trace,
                         const struct stack_node *node)
{
    uint64_t *id = map_slot(&flame->name_by_symbol, map_pair(node->symbol, node->kind));
    if (!id || *id)
        return id ? *id : 0;
    const struct symbol *symbol = &trace->symbols.items[node->symbol];
    // A sampled frame has the line that was being run, not that of its function.
    uint32_t line = node->kind == EVENT_FRAME ? symbol->line > 0
                    : flame->has_two_traces   ? 0
                                              : symbol->line;
    flame->key.size = 0;
    buffer_printf(&flame->key, "%d %u %s%c%s", node->kind, line,
                  flame->has_two_traces ? basename(symbol->file) : symbol->file, 0,
                  name_of(flame, symbol, node->kind));
    return *id = intern(&flame->names, flame->key.data, flame->key.size, &(bool){0});
}

/** 0 when out of memory. */
static uint32_t find_frame(struct flame *flame, uint32_t parent, const struct trace *trace,
                           const struct stack_node *node)
{
    uint32_t name = identify(flame, trace, node);
    uint64_t *id = name ? map_slot(&flame->frame_by_path, map_pair(parent, name)) : NULL;
    if (!id)
        return 0;
    const struct symbol *symbol = &trace->symbols.items[node->symbol];
    if (*id) {
        struct frame *known = &flame->frames.items[*id];
        if (node->kind == EVENT_FRAME && symbol->line < known->symbol->line &&
            !flame->has_two_traces)
            known->symbol = symbol;
        return *id;
    }
    struct frame frame = {.symbol = symbol,
                          .parent = parent,
                          .depth = flame->frames.items[parent].depth + 1,
                          .kind = node->kind};
    return *id = vector_push(&flame->frames, frame) ? flame->frames.count - 1 : 0;
}

static struct error *add_stacks(struct flame *flame, int side, const struct scope *scope,
                                const struct stacks *stacks, enum measure measure)
{
    SCOPED(memory) uint32_t *frame_of = calloc(stacks->nodes.count, sizeof(*frame_of));
    if (!frame_of)
        return error_no_memory();
    map_free(&flame->name_by_symbol);
    flame->samples[side] = stacks->samples;
    for (uint32_t id = 1; id < stacks->nodes.count; id++) {
        const struct stack_node *node = &stacks->nodes.items[id];
        if (node->parent &&
            !(frame_of[id] = find_frame(flame, frame_of[node->parent], scope->trace, node)))
            return error_no_memory();
        double periods =
            flame->is_differential && !flame->is_history ? scope_periods(scope, node->lane) : 1;
        flame->frames.items[frame_of[id]].self[side] += (double)node->time[measure] / periods;
    }
    return NULL;
}

static struct error *add_side(struct flame *flame, int side, const struct scope *scope,
                              enum measure measure)
{
    SCOPED(stacks) struct stacks stacks = {0};
    return stacks_add_scope(scope, measure, &stacks)
               ?: add_stacks(flame, side, scope, &stacks, measure);
}

static int64_t own_time(const struct frame *frame, int side)
{
    return time_rounded(frame->self[side]);
}

static void add_up(struct flame *flame)
{
    struct frame *frames = flame->frames.items;
    for (size_t id = flame->frames.count; id-- > 0;) {
        for (int side = SHOWN; side <= BEFORE; side++) {
            int64_t *total = &frames[id].total[side],
                    *above = &frames[frames[id].parent].total[side];
            *total = time_add(*total, own_time(&frames[id], side));
            if (id)
                *above = time_add(*above, *total);
        }
    }
}

static int64_t size_of(const struct frame *frame)
{
    return MAX(frame->total[SHOWN], frame->total[BEFORE]);
}

/** A frame comes before those within it. */
static int largest_first(const void *left, const void *right)
{
    const struct frame *const *a = left, *const *b = right;
    return size_of(*a) != size_of(*b) ? COMPARE(size_of(*b), size_of(*a)) : COMPARE(*a, *b);
}

static bool link_largest(struct flame *flame)
{
    struct frame *frames = flame->frames.items;
    SCOPED(vector) VECTOR(struct frame *) order = {0};
    for (size_t id = 1; id < flame->frames.count; id++)
        if (size_of(&frames[id]) && !vector_push(&order, &frames[id]))
            return false;
    vector_sort(&order, largest_first);
    while (order.count--) {
        struct frame *frame = order.items[order.count], *parent = &frames[frame->parent];
        if (order.count < FLAME_FRAMES) {
            frame->next_sibling = parent->first_child;
            parent->first_child = frame - frames;
            continue;
        }
        parent->small_children++;
        for (int side = SHOWN; side <= BEFORE; side++)
            parent->small[side] = time_add(parent->small[side], frame->total[side]);
    }
    return true;
}

struct row {
    uint32_t depth;
    const char *name, *kind;
    const struct symbol *symbol; // may be NULL
    const int64_t *total;
    int64_t self;
};

static void add_row(const struct flame *flame, struct row row, struct table *table)
{
    bool has_file = row.symbol && *row.symbol->file;
    TABLE_ADD(table, cell_count(row.depth), cell_text(row.name), cell_text(row.kind),
              cell_text(has_file ? row.symbol->file : NULL),
              cell_id(has_file ? (int64_t)row.symbol->line : UNKNOWN), cell_time(row.total[SHOWN]),
              cell_time(row.self), cell_if(flame->is_differential, cell_time(row.total[BEFORE])),
              cell_if(flame->is_differential, cell_time(row.total[SHOWN] - row.total[BEFORE])));
}

static void add_frame(struct flame *flame, const struct frame *frame, struct table *table)
{
    const struct symbol *symbol = frame->symbol;
    add_row(flame,
            (struct row){frame->depth, symbol ? name_of(flame, symbol, frame->kind) : "all",
                         symbol ? drawn_kind_name(frame->kind, symbol) : "root", symbol,
                         frame->total, own_time(frame, SHOWN)},
            table);
}

static void add_small(const struct flame *flame, const struct frame *parent, struct table *table)
{
    if (!parent->small_children)
        return;
    char name[32];
    snprintf(name, sizeof(name), "(%u smaller)", parent->small_children);
    add_row(
        flame,
        (struct row){parent->depth + 1, name, "merged", NULL, parent->small, parent->small[SHOWN]},
        table);
}

/** Without recursion, as a stack may be thousands deep. Uses up the links. */
static void add_rows(struct flame *flame, struct table *table)
{
    struct frame *frames = flame->frames.items, *frame = frames;
    add_frame(flame, frame, table);
    while (frame->first_child || frame != frames) {
        if (frame->first_child) {
            struct frame *child = &frames[frame->first_child];
            frame->first_child = child->next_sibling;
            add_frame(flame, frame = child, table);
        } else {
            add_small(flame, frame, table);
            frame = &frames[frame->parent];
        }
    }
    add_small(flame, frames, table);
}

static struct error *tabulate(struct flame *flame, struct table **out)
{
    add_up(flame);
    if (!link_largest(flame))
        return error_no_memory();
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    if (size_of(flame->frames.items))
        add_rows(flame, table);
    return flame->text.failed || flame->key.failed ? error_no_memory() : table_finish(&table, out);
}

static struct error *add_period(struct flame *flame, int which, struct diff_side side,
                                enum measure measure, struct flame_basis *basis)
{
    SCOPED(scope) struct scope scope = {0};
    struct error *error = scope_of_window(side, &scope);
    if (error || (error = add_side(flame, which, &scope, measure)))
        return error;
    basis->samples = flame->samples[which];
    return coverage_of_trace(side.trace, side.rank, source_of_measure(measure), &basis->time);
}

static struct error *tabulate_periods(struct flame *flame, const struct flame_basis *basis,
                                      struct table **out)
{
    if (flame->is_differential && basis[SHOWN].time.represented && basis[BEFORE].time.represented)
        VECTOR_EACH (frame, &flame->frames)
            frame->self[BEFORE] *=
                (double)basis[SHOWN].time.represented / basis[BEFORE].time.represented;
    return tabulate(flame, out);
}

struct error *flame_of_history(enum measure measure, struct diff_side side,
                               const struct diff_side *baseline, struct flame_basis *basis,
                               struct table **out)
{
    SCOPED(flame) struct flame flame = {.is_differential = baseline, .is_history = true};
    if (!vector_push(&flame.frames, (struct frame){0}))
        return error_no_memory();
    struct error *error = add_period(&flame, SHOWN, side, measure, &basis[SHOWN]);
    if (error ||
        (baseline && (error = add_period(&flame, BEFORE, *baseline, measure, &basis[BEFORE]))))
        return error;
    return tabulate_periods(&flame, basis, out);
}

struct error *flame_of_stacks(enum measure measure, const struct trace *symbols,
                              const struct stacks *sides, const struct flame_basis *basis,
                              size_t count, struct table **out)
{
    SCOPED(flame) struct flame flame = {.is_differential = count > 1, .is_history = true};
    struct error *error = vector_push(&flame.frames, (struct frame){0}) ? NULL : error_no_memory();
    for (int side = SHOWN; !error && side < (int)count; side++)
        error = add_stacks(&flame, side, &(struct scope){.trace = symbols}, &sides[side], measure);
    return error ?: tabulate_periods(&flame, basis, out);
}

struct error *flame_table(enum measure measure, struct diff_side side,
                          const struct diff_side *baseline, struct table **out)
{
    if (trace_is_history(side.trace))
        return flame_of_history(measure, side, baseline, (struct flame_basis[2]){0}, out);
    SCOPED(scope) struct scope shown = {0};
    SCOPED(scope) struct scope before = {0};
    SCOPED(flame)
    struct flame flame = {.is_differential = baseline,
                          .has_two_traces = baseline && baseline->trace != side.trace};
    if (!vector_push(&flame.frames, (struct frame){0}))
        return error_no_memory();
    struct error *error = baseline          ? scopes_to_compare(*baseline, side, &before, &shown)
                          : side.step_count ? scope_of_steps(side, &shown)
                                            : scope_of_window(side, &shown);
    if (error || (error = add_side(&flame, SHOWN, &shown, measure)) ||
        (baseline && (error = add_side(&flame, BEFORE, &before, measure))))
        return error;
    return tabulate(&flame, out);
}
