#include "record/readings.h"

#include "base/keyed.h"

#define MOST_COUNTERS 65536

void readings_note(struct readings *readings, const struct event *reading)
{
    uint64_t key = map_pair(reading->track, reading->symbol);
    if (readings->events.count == MOST_COUNTERS && !map_find(&readings->numbers, key))
        return;
    struct event *known = keyed_item(&readings->events, &readings->numbers, key, *reading);
    if (known && reading->start >= known->start)
        *known = *reading;
}

void readings_free(struct readings *readings)
{
    vector_free(&readings->events);
    map_free(&readings->numbers);
}
