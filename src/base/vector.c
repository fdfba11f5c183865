#include "base/vector.h"

#include <string.h>

bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    void *old;
    memcpy(&old, items, sizeof(old));
    size_t grown = MAX(wanted, MAX(*capacity * 2, 8));
    void *moved = reallocarray(old, grown, item_size);
    if (!moved)
        return false;
    memcpy(items, &moved, sizeof(moved));
    *capacity = grown;
    return true;
}
