#include "analysis/gpu/groups.h"

#include "trace/times.h"

struct group *groups_add(struct groups *groups, uint64_t key, int64_t value)
{
    uint64_t *number = map_slot(&groups->number_by_key, key);
    struct group first = {.key = key, .min = value, .max = value};
    if (!number || (!*number && !vector_push(&groups->list, first)))
        return NULL;
    if (!*number)
        *number = groups->list.count;
    struct group *group = &groups->list.items[*number - 1];
    group->total = time_add(group->total, value);
    group->min = MIN(group->min, value);
    group->max = MAX(group->max, value);
    groups->total = time_add(groups->total, value);
    return vector_push(&group->values, value) ? group : NULL;
}

struct group *groups_find(const struct groups *groups, uint64_t key)
{
    const uint64_t *number = map_find(&groups->number_by_key, key);
    return number ? &groups->list.items[*number - 1] : NULL;
}

void scoped_groups(struct groups *groups)
{
    VECTOR_EACH (group, &groups->list)
        vector_free(&group->values);
    vector_free(&groups->list);
    map_free(&groups->number_by_key);
}
