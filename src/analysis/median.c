#include "analysis/median.h"

#include "base/macros.h"

/** The value of that rank, found a byte at a time: linear whatever the values. */
static int64_t select_rank(int64_t *values, size_t count, size_t rank)
{
    int64_t least = values[0], most = values[0];
    for (size_t i = 1; i < count; i++) {
        least = MIN(least, values[i]);
        most = MAX(most, values[i]);
    }
    if (least == most)
        return least;
    int shift = MAX(0, 56 - __builtin_clzll((uint64_t)most - least));
    size_t sizes[256] = {0}, bucket = 0, kept = 0;
    for (size_t i = 0; i < count; i++)
        sizes[((uint64_t)values[i] - least) >> shift]++;
    while (rank >= sizes[bucket])
        rank -= sizes[bucket++];
    for (size_t i = 0; i < count; i++) {
        int64_t value = values[i];
        if (((uint64_t)value - least) >> shift == bucket) {
            values[i] = values[kept];
            values[kept++] = value;
        }
    }
    return select_rank(values, kept, rank);
}

int64_t median_of(int64_t *values, size_t count)
{
    int64_t lower = select_rank(values, count, (count - 1) / 2);
    if (count % 2)
        return lower;
    return lower + (int64_t)(((uint64_t)select_rank(values, count, count / 2) - lower) / 2);
}
