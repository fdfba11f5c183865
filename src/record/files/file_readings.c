#include <math.h>
#include <string.h>

#include "record/files/file_series_state.h"

#define MOST_COUNTERS 65536
#define MANY_COUNTERS 4096 // as of connections, which come and go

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

static bool is_unknown(const struct event *reading)
{
    double value;
    memcpy(&value, &reading->value, sizeof(value));
    return reading->flags & EVENT_REAL_VALUE && isnan(value);
}

void readings_write(const struct readings *readings, const struct ledger *ledger,
                    struct series_file *file)
{
    VECTOR_EACH (reading, &readings->events) {
        struct track_owner owner;
        if (is_unknown(reading) || !ledger_find_owner(ledger, reading->track, &owner) ||
            !(owner.is_of_host || relay_has_process(file->relay, owner.process)))
            continue;
        struct event copy = *reading;
        copy.start = MAX(copy.start, file->hull.start);
        relay_event(file->relay, copy);
    }
}

void readings_prune(struct readings *readings, const struct ledger *ledger, int64_t time)
{
    struct readings kept = {0};
    VECTOR_EACH (reading, &readings->events)
        if (ledger_find_owner(ledger, reading->track, &(struct track_owner){0}) &&
            (readings->events.count < MANY_COUNTERS || reading->start >= time))
            readings_note(&kept, reading);
    readings_free(readings);
    *readings = kept;
}

void readings_free(struct readings *readings)
{
    vector_free(&readings->events);
    map_free(&readings->numbers);
}
