// A vector whose items are found by a key, through a map from keys to their indexes plus one.
#pragma once

#include "base/map.h"
#include "base/vector.h"

/**
 * The item with that key, which is added as `...` if there is none. NULL when out of memory.
 * The pointer lasts until the vector grows.
 */
#define keyed_item(vector, numbers, key, ...)                                                      \
    ({                                                                                             \
        uint64_t *number_ = map_slot(numbers, key);                                                \
        if (number_ && !*number_ && vector_push(vector, __VA_ARGS__))                              \
            *number_ = (vector)->count;                                                            \
        !number_ || !*number_ ? NULL : &(vector)->items[*number_ - 1];                             \
    })
