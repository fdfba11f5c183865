#include "console/http/parking.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/lock.h"
#include "console/http/lanes.h"
#include "console/http/metrics.h"

/** Keys share these, so at worst a handler runs once too often. */
static struct row {
    TAILQ_HEAD(, exchange) parked;
    uint64_t last_wake;
} rows[16384];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t wakes;

static struct row *row_of(const char *key)
{
    return &rows[XXH3_64bits(key, strlen(key)) % COUNT_OF(rows)];
}

void parking_prepare(struct exchange *exchange)
{
    free(TAKE(exchange->parking.key));
    exchange->parking.wakes_seen = wakes;
}

bool call_park(struct call *call, const char *key, int64_t patience)
{
    struct exchange *exchange = exchange_of(call);
    if (clock_now() >= exchange->came + patience || call->console->is_ending)
        return false;
    exchange->parking.until = exchange->came + patience;
    free(exchange->parking.key);
    return (exchange->parking.key = strdup(key));
}

void parking_enter(struct exchange *exchange)
{
    struct row *row = row_of(exchange->parking.key);
    HOLD(&mutex);
    if (row->last_wake > exchange->parking.wakes_seen || exchange->call.console->is_ending) {
        lanes_resume(exchange);
        return;
    }
    if (TAILQ_EMPTY(&row->parked))
        TAILQ_INIT(&row->parked);
    TAILQ_INSERT_TAIL(&row->parked, exchange, link);
    exchange->parking.is_parked = true;
    http_counts.parked++;
}

static void take_out(struct row *row, struct exchange *exchange)
{
    TAILQ_REMOVE(&row->parked, exchange, link);
    exchange->parking.is_parked = false;
    http_counts.parked--;
}

bool parking_leave(struct exchange *exchange)
{
    HOLD(&mutex);
    if (!exchange->parking.is_parked)
        return false;
    take_out(row_of(exchange->parking.key), exchange);
    return true;
}

/** A NULL key wakes them all. */
static void wake(struct row *row, const char *key)
{
    HOLD(&mutex);
    row->last_wake = ++wakes;
    for (struct exchange *exchange = TAILQ_FIRST(&row->parked), *next; exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        if (key && strcmp(exchange->parking.key, key) != 0)
            continue;
        take_out(row, exchange);
        lanes_resume(exchange);
    }
}

void calls_wake(const char *key)
{
    wake(row_of(key), key);
}

void parking_wake_all(void)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        wake(&rows[i], NULL);
}
