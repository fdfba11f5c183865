#include "record/readings.h"

#define MOST_COUNTERS 65536

void readings_note(struct readings *readings, const struct event *reading)
{
    uint64_t key = map_pair(reading->track, reading->symbol);
    const uint64_t *number = map_find(&readings->numbers, key);
    if (number && readings->events.count) {
        struct event *known = &readings->events.items[*number - 1];
        *known = reading->start >= known->start ? *reading : *known;
    } else if (readings->events.count < MOST_COUNTERS && vector_push(&readings->events, *reading) &&
               !map_put(&readings->numbers, key, readings->events.count)) {
        readings->events.count--;
    }
}

void readings_free(struct readings *readings)
{
    vector_free(&readings->events);
    map_free(&readings->numbers);
}
