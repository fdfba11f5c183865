// The groups of equal stacks, merged into trees.
#include <inttypes.h>

#include "base/bytes.h"
#include "diagnose/digest.h"
#include "trace/part_request.h"

static const struct column columns[] = {
    {"parent", NULL}, {"is_driving", NULL},  {"ranks", NULL},  {"count", NULL},
    {"frames", NULL}, {"has_culprit", NULL}, {"stacks", NULL},
};

static const struct column frame_columns[] = {{"text", NULL}, {"kind", NULL}};
static const char *const kind_names[] = {"user", "package", "native", "system"};

/** A row of the stacks. */
struct group {
    size_t row;
    const struct table *frames;
    bool is_driving, is_culprit;
};

/** Groups that share their frames up to `depth`. */
struct branch {
    const struct group *groups;
    size_t count, depth;
    int64_t parent;
    bool has_culprit;
    size_t first_row;
};

typedef VECTOR(struct branch) branch_list;

/** Counted from the outermost; NULL beyond the innermost. */
static const char *frame_at(const struct group *group, size_t depth)
{
    size_t count = group->frames->rows.count;
    return depth < count ? digest_text(group->frames, count - 1 - depth, "value") ?: "" : NULL;
}

static int compare_at(const struct group *a, const struct group *b, size_t depth)
{
    const char *left = frame_at(a, depth), *right = frame_at(b, depth);
    return COMPARE(b->is_driving, a->is_driving)
               ?: left && right ? strcmp(left, right)
                                : COMPARE(!!left, !!right);
}

static int by_stack(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    for (size_t depth = 0;; depth++) {
        int order = compare_at(a, b, depth);
        if (order || !frame_at(a, depth))
            return order ?: COMPARE(a->row, b->row);
    }
}

static int by_first(const void *left, const void *right)
{
    return COMPARE(((const struct rank_range *)left)->first,
                   ((const struct rank_range *)right)->first);
}

static void print_united_ranks(const struct table *stacks, const struct branch *branch,
                               struct buffer *out)
{
    SCOPED(vector) VECTOR(struct rank_range) spans = {0};
    for (size_t i = 0; i < branch->count; i++) {
        const char *list = digest_text(stacks, branch->groups[i].row, "ranks") ?: "";
        for (struct rank_range span; ranks_next(&list, &span);)
            out->failed |= !vector_push(&spans, span);
    }
    vector_sort(&spans, by_first);
    for (size_t i = 0; i < spans.count;) {
        struct rank_range span = spans.items[i];
        for (; i < spans.count && spans.items[i].first - 1 <= span.last; i++)
            span.last = MAX(span.last, spans.items[i].last);
        buffer_printf(out, "%s%" PRId64, out->size ? "," : "", span.first);
        if (span.last > span.first)
            buffer_printf(out, "-%" PRId64, span.last);
    }
}

/** As the last is taken first: the culprit's branch, then in the order of the stacks. */
static int by_turn(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return COMPARE(a->groups->is_driving, b->groups->is_driving)
               ?: COMPARE(a->has_culprit, b->has_culprit) ?: COMPARE(b->first_row, a->first_row);
}

static bool push_branches(branch_list *pending, const struct group *groups, size_t count,
                          size_t depth, int64_t parent)
{
    size_t start = pending->count;
    for (size_t i = 0; i < count; i++) {
        if ((!i || compare_at(&groups[i - 1], &groups[i], depth)) &&
            !vector_push(pending, (struct branch){&groups[i], 0, depth, parent, false, SIZE_MAX}))
            return false;
        struct branch *branch = vector_last(pending);
        branch->count++;
        branch->has_culprit |= groups[i].is_culprit;
        branch->first_row = MIN(branch->first_row, groups[i].row);
    }
    if (count)
        qsort(pending->items + start, pending->count - start, sizeof(*pending->items), by_turn);
    return true;
}

static bool add_branch(struct table *tree, const struct table *stacks, struct branch branch,
                       branch_list *pending)
{
    const struct group *first = branch.groups, *last = first + branch.count - 1;
    struct table *frames = table_new(frame_columns, COUNT_OF(frame_columns));
    size_t depth = branch.depth, ending = 0;
    for (const char *frame; (frame = frame_at(first, depth)) && !compare_at(first, last, depth);
         depth++)
        TABLE_ADD(frames, cell_text(frame), cell_text(kind_names[digest_frame_kind(frame)]));
    struct table *ends = table_new_list();
    for (; ending < branch.count && !frame_at(&first[ending], depth); ending++)
        TABLE_ADD(ends, cell_id(first[ending].row));
    int64_t threads = 0;
    for (const struct group *group = first; group <= last; group++)
        threads += table_cell(stacks, group->row, "count").integer;
    SCOPED(buffer) struct buffer ranks = {0};
    print_united_ranks(stacks, &branch, &ranks);
    TABLE_ADD(tree, cell_id(branch.parent), cell_bool(first->is_driving),
              cell_text(buffer_string(&ranks)), cell_count(threads), cell_table(frames),
              cell_bool(branch.has_culprit), cell_table(ends));
    return !ranks.failed && push_branches(pending, first + ending, branch.count - ending, depth,
                                          (int64_t)tree->rows.count - 1);
}

struct table *digest_stack_tree(const struct table *diagnosis)
{
    const struct table *stacks = digest_part(diagnosis, 0, "stacks");
    SCOPED(table) struct table *tree = table_new(columns, COUNT_OF(columns));
    SCOPED(vector) VECTOR(struct group) groups = {0};
    SCOPED(vector) branch_list pending = {0};
    bool has_room = tree;
    for (size_t row = 0; has_room && row < stacks->rows.count; row++)
        has_room = vector_push(
            &groups,
            (struct group){row, digest_part(stacks, row, "stack"),
                           digest_is_set(stacks, row, "is_driving"),
                           strcmp(digest_text(stacks, row, "standing") ?: "", "culprit") == 0});
    vector_sort(&groups, by_stack);
    has_room = has_room && push_branches(&pending, groups.items, groups.count, 0, -1);
    while (has_room && pending.count) {
        struct branch next = pending.items[--pending.count];
        has_room = add_branch(tree, stacks, next, &pending);
    }
    return has_room && !tree->failed ? TAKE(tree) : NULL;
}
