#include <math.h>
#include <string.h>

#include "record/files/file_series_state.h"

#define MANY_COUNTERS 4096 // as of connections, which come and go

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
