// Ending the tasks that are no longer heard of. All replicas share one tick in the database: a long
// gap between two ticks is an outage of the console, which is not held against the agents.
#include "base/lock.h"
#include "console/fleet/fleet.h"

#define TICKS_PER_LEASE 12
#define TICKS_OF_AN_OUTAGE 3
#define LONGEST_TICK SECOND

// Renewals are gathered, so that a thousand of them cost one commit.
static pthread_mutex_t heard_lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *heard;

void lease_note(const char *task)
{
    HOLD(&heard_lock);
    if (!heard)
        heard = json_object();
    json_object_set_new(heard, task, json_true());
}

static json_t *take_heard(void)
{
    HOLD(&heard_lock);
    return TAKE(heard);
}

struct round {
    const struct console *console;
    json_int_t now, tick_us;
};

/** One statement, since a transaction of many would conflict with the results that come in. */
static struct error *renew(const struct console *console, struct db *db)
{
    SCOPED(json_t) json_t *tasks = take_heard();
    if (!tasks)
        return NULL;
    return db_run(db, NULL,
                  "UPDATE tasks SET status = 'running', lease_us = $1"
                  " WHERE is_open = 1 AND id IN (SELECT key FROM " MEMBERS_OF("$2") ")",
                  "IO", db_now() + lease_us(console), tasks);
}

static struct error *forgive_outage(struct db *db, const struct round *round, json_int_t began)
{
    json_int_t lease = round->now + lease_us(round->console);
    return db_run(db, NULL,
                  "UPDATE tasks SET deadline_us = deadline_us + $2, lease_us = CASE WHEN"
                  " lease_us < $1 THEN $1 ELSE lease_us + $2 END WHERE is_open = 1",
                  "II", lease, round->now - began - round->tick_us)
               ?: db_run(
                      db, NULL,
                      "UPDATE nodes SET offline_us = $1 WHERE offline_us >= $2 AND offline_us < $1",
                      "II", lease, began);
}

static struct error *expire(struct db *db, json_int_t now)
{
    return db_run(
        db, NULL,
        "UPDATE tasks SET status = 'failed', is_open = 0, reason = CASE"
        " WHEN type = 'upload' THEN 'its parts stopped coming; upload it again'"
        " WHEN lease_us >= $1 THEN 'its agent did not finish in time; see the agent''s log'"
        " WHEN status = 'pending' THEN 'its agent never took the task; check that the"
        " agent runs and reaches the server'"
        " ELSE 'its agent fell silent during the task; check that the agent runs and"
        " reaches the server' END"
        " WHERE is_open = 1 AND (lease_us < $1 OR deadline_us < $1)",
        "I", now);
}

static struct error *tick(struct db *db, void *context)
{
    const struct round *round = context;
    SCOPED(json_t) json_t *row = NULL;
    // Changes nothing, but locks the row.
    struct error *error = db_row(db, &row,
                                 "INSERT INTO fleet_counters (name, value) VALUES ('tick', $1)"
                                 " ON CONFLICT (name) DO UPDATE SET value = fleet_counters.value"
                                 " RETURNING value",
                                 "I", round->now);
    json_int_t last = json_whole(row, "value");
    if (!error && round->now - last > TICKS_OF_AN_OUTAGE * round->tick_us)
        error = forgive_outage(db, round, last);
    return error
               ?: db_run(db, NULL, "UPDATE fleet_counters SET value = $1 WHERE name = 'tick'", "I",
                         round->now)
               ?: expire(db, round->now);
}

/** Also those whose last result was stored by a replica that died the moment after. */
static struct error *settle_all(struct db *db)
{
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error =
        db_rows(db, &rows,
                "SELECT id FROM records WHERE status = 'collecting' AND NOT EXISTS"
                " (SELECT 1 FROM tasks WHERE record = records.id AND is_open = 1)",
                "");
    for (size_t i = 0; !error && i < json_array_size(rows); i++)
        error = record_settle(db, json_text(json_array_get(rows, i), "id"));
    return error;
}

struct error *leases_keep(struct console *console, struct db *db)
{
    static int64_t next_tick; // of this chore's thread alone
    struct error *error = renew(console, db);
    if (error || clock_now() < next_tick)
        return error;
    int64_t interval = MIN(console->options.lease / TICKS_PER_LEASE, LONGEST_TICK);
    interval = MAX(interval, 2 * LEASES_REST);
    next_tick = clock_now() + interval;
    struct round round = {console, db_now(), interval / MICROSECOND};
    return db_transaction(db, tick, &round) ?: settle_all(db);
}
