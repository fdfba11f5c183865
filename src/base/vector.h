// A growable array. A zeroed vector is empty.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/** False when out of memory, as is vector_push. */
#define vector_reserve(vector, wanted)                                                             \
    ((size_t)(wanted) <= (vector)->capacity ||                                                     \
     vector_grow(&(vector)->items, &(vector)->capacity, (wanted), sizeof(*(vector)->items)))

#define vector_push(vector, ...)                                                                   \
    (vector_reserve(vector, (vector)->count + 1)                                                   \
         ? ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true)             \
         : false)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare)                                                               \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)  \
                     : (void)0)

/** It must have that many items, and at least one. */
#define vector_drop_first(vector, number)                                                          \
    ((vector)->count -= (number), memmove((vector)->items, (vector)->items + (number),             \
                                          (vector)->count * sizeof(*(vector)->items)))

#define vector_free(vector)                                                                        \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

#define VECTOR_EACH(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->count; item++)

MUST_USE bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/** `SCOPED(vector) VECTOR(int) numbers = {0};` */
static inline void scoped_vector(void *vector)
{
    free(*(void **)vector);
}

/** How many items have a `field` of at most `value`, in a vector that is sorted by that field. */
#define vector_count_up_to(vector, field, value)                                                   \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (vector)->count; low_ < high_;) {                                      \
            size_t middle_ = (low_ + high_) / 2;                                                   \
            if ((vector)->items[middle_].field <= (value))                                         \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })
