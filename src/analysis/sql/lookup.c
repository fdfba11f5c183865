#include "analysis/sql/lookup.h"

static int by_hash_and_start(const void *left, const void *right)
{
    const struct lookup_entry *a = left, *b = right;
    return a->hash != b->hash ? COMPARE(a->hash, b->hash) : COMPARE(a->row, b->row);
}

static struct error *hash_row(struct database *database, uint64_t keys, struct buffer *scratch,
                              struct lookup_entry *entry)
{
    for (; keys; keys &= keys - 1) {
        enum field field = __builtin_ctzll(keys);
        struct cell value;
        struct error *error = field_read(&database->relations, entry->row, field, scratch, &value);
        if (error)
            return error;
        entry->hash += key_hash(field, value);
    }
    return database_is_cancelled(database) ? error_new(ERROR_FAILED, "cancelled") : NULL;
}

struct error *lookup_build(struct database *database, const struct row_list *list,
                           struct lookup *lookup)
{
    lookup->count = list->rows.count;
    for (lookup->leaves = 1; lookup->leaves <= lookup->count;)
        lookup->leaves *= 2;
    lookup->entries = calloc(lookup->count + 1, sizeof(*lookup->entries));
    lookup->last_ends = calloc(2 * lookup->leaves, sizeof(*lookup->last_ends));
    if (!lookup->entries || !lookup->last_ends)
        return error_no_memory();
    SCOPED(buffer) struct buffer scratch = {0};
    for (size_t i = 0; i < lookup->count; i++) {
        lookup->entries[i].row = &list->rows.items[i];
        struct error *error = hash_row(database, lookup->keys, &scratch, &lookup->entries[i]);
        if (error)
            return error;
    }
    qsort(lookup->entries, lookup->count, sizeof(*lookup->entries), by_hash_and_start);
    // The leaves past the entries, of which there is one at least, stop every search.
    int64_t *tree = lookup->last_ends;
    for (size_t i = 0; i < lookup->leaves; i++)
        tree[lookup->leaves + i] =
            i < lookup->count ? event_end(&lookup->entries[i].row->event) : INT64_MAX;
    for (size_t node = lookup->leaves - 1; node; node--)
        tree[node] = MAX(tree[2 * node], tree[2 * node + 1]);
    return NULL;
}

static size_t count_before(const struct lookup *lookup, uint64_t hash, int64_t start)
{
    size_t count = 0;
    for (size_t limit = lookup->count; count < limit;) {
        size_t middle = (count + limit) / 2;
        const struct lookup_entry *entry = &lookup->entries[middle];
        if (entry->hash < hash || (entry->hash == hash && entry->row->event.start < start))
            count = middle + 1;
        else
            limit = middle;
    }
    return count;
}

struct lookup_range lookup_find(const struct lookup *lookup, const struct filter *filter)
{
    return (struct lookup_range){count_before(lookup, filter->key_hash, filter->first_start),
                                 count_before(lookup, filter->key_hash, filter->last_start + 1),
                                 filter->first_end};
}

const struct event_row *lookup_next(const struct lookup *lookup, struct lookup_range *range)
{
    if (range->next >= range->end)
        return NULL;
    const int64_t *tree = lookup->last_ends;
    size_t node = lookup->leaves + range->next;
    while (tree[node] < range->first_end)
        node = node % 2 ? node / 2 + 1 : node + 1;
    while (node < lookup->leaves)
        node = 2 * node + (tree[2 * node] < range->first_end);
    size_t found = node - lookup->leaves;
    range->next = found + 1;
    return found < range->end ? lookup->entries[found].row : NULL;
}

void lookup_free(struct lookup *lookup)
{
    free(lookup->entries);
    free(lookup->last_ends);
}
