#include "analysis/gpu/groups.h"

#include "base/keyed.h"
#include "trace/times.h"

struct group *groups_add(struct groups *groups, uint64_t key, int64_t value)
{
    struct group first = {.key = key, .min = value, .max = value};
    struct group *group = keyed_item(&groups->list, &groups->number_by_key, key, first);
    if (!group)
        return NULL;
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
