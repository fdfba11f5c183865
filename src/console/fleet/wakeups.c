// Waking the polls of agents, on whichever replica they wait. Wakeups are numbered in the order of
// their commits, so each replica needs only one query for those after the last that it saw.
#include <pthread.h>

#include "console/fleet/fleet.h"

#define KEPT 256 // a replica that is further behind has its polls time out instead

static char this_replica[ID_SIZE];

static void name_replica(void)
{
    db_new_id(this_replica);
}

static const char *replica(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, name_replica);
    return this_replica;
}

struct error *wakeup_store(struct db *db, json_t *names)
{
    SCOPED(json_t) json_t *row = NULL;
    struct error *error =
        db_row(db, &row,
               "INSERT INTO fleet_counters (name, value) VALUES ('wakeups', 1)"
               " ON CONFLICT (name) DO UPDATE SET value = fleet_counters.value + 1"
               " RETURNING value",
               "");
    json_int_t serial = json_whole(row, "value");
    return error
               ?: db_run(db, NULL,
                         "INSERT INTO wakeups (serial, replica, nodes_json) VALUES ($1, $2, $3)",
                         "IsO?", serial, replica(), names)
               ?: db_run(db, NULL, "DELETE FROM wakeups WHERE serial <= $1", "I", serial - KEPT);
}

static void wake_node(const char *name)
{
    char key[POLL_KEY_SIZE];
    snprintf(key, sizeof(key), POLL_KEY, name);
    calls_wake(key);
}

struct error *wakeup_here(struct db *db, const json_t *names)
{
    SCOPED(json_t) json_t *all = NULL;
    struct error *error = names ? NULL : db_rows(db, &all, "SELECT name FROM nodes", "");
    size_t i;
    json_t *item;
    json_array_foreach (all, i, item)
        wake_node(json_text(item, "name"));
    json_array_foreach (names, i, item)
        wake_node(json_string_value(item));
    return error;
}

static struct error *store(struct db *db, void *names)
{
    return wakeup_store(db, names);
}

struct error *nodes_wake(struct db *db, json_t *names)
{
    return db_transaction(db, store, names) ?: wakeup_here(db, names);
}

struct error *wakeups_follow(struct console *console, struct db *db)
{
    (void)console;
    static json_int_t seen; // of this chore's thread alone
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = db_rows(db, &rows,
                                  "SELECT serial, replica, nodes_json FROM wakeups"
                                  " WHERE serial > $1 ORDER BY serial",
                                  "I", seen);
    for (size_t i = 0; !error && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *names = json_object_get(row, "nodes");
        if (!json_has_text(row, "replica", replica()))
            error = wakeup_here(db, json_is_array(names) ? names : NULL);
        if (!error)
            seen = json_whole(row, "serial");
    }
    return error;
}
