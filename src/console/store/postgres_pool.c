#include "console/store/postgres_pool.h"

#include <poll.h>
#include <string.h>

#include "base/lock.h"

#define MOST_CONNECTIONS 16

// The server gives up on a statement before we do. A replica that hangs must not hold its locks
// for long, and no commit may be lost.
#define SETTINGS                                                                                   \
    "SET statement_timeout = %d; SET idle_in_transaction_session_timeout = %d;"                    \
    "SET default_transaction_isolation = 'read committed'; SET extra_float_digits = 3;"            \
    "SELECT set_config('synchronous_commit', 'on', false) "                                        \
    "WHERE current_setting('synchronous_commit') = 'off'"

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_room;
    PGconn *idle[MOST_CONNECTIONS];
    int idle_count, lent_count;
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER, .has_room = PTHREAD_COND_INITIALIZER};

struct error *postgres_check_url(const char *url)
{
    if (!libpq_load())
        return error_new(ERROR_UNSUPPORTED, "libpq.so.5 is missing; install libpq5");
    // libpq quotes a bad URL in its message, and takes the pieces of an unescaped password for a
    // host or a port, which it quotes too.
    const char *host = strstr(url, "://") + 3, *after = host + strcspn(host, "@/?");
    PQconninfoOption *options =
        *after && strchr(after + 1, '@') ? NULL : PQ(conninfoParse, url, NULL);
    if (!options)
        return error_new(ERROR_USAGE, "the database's URL is malformed; write it as "
                                      "postgres://USER@HOST:PORT/NAME, with the password in "
                                      "PGPASSWORD or in the file that PGPASSFILE names");
    PQ(conninfoFree, options);
    return NULL;
}

static struct error *unreachable(const char *why)
{
    const char *remedy = strstr(why, "password") ? "check the user, and PGPASSWORD or PGPASSFILE"
                         : strstr(why, "does not exist") ? "create it, or correct the URL"
                                                         : "check that it runs, and its URL";
    return error_new(ERROR_BUSY, "cannot use PostgreSQL: %.*s; %s", (int)strcspn(why, "\n"), why,
                     remedy);
}

struct error *postgres_lost(PGconn *connection)
{
    const char *why = PQ(errorMessage, connection);
    return unreachable(*why ? why : "it does not answer");
}

static bool await_input(PGconn *connection, int64_t deadline)
{
    for (;;) {
        int unsent = PQ(flush, connection);
        if (!unsent && !PQ(isBusy, connection))
            return true;
        struct pollfd socket = {PQ(socket, connection), .events = POLLIN | (unsent ? POLLOUT : 0)};
        int64_t left = deadline - clock_now();
        if (unsent < 0 || socket.fd < 0 || left <= 0)
            return false;
        poll(&socket, 1, (int)MIN(left / MILLISECOND + 1, INT32_MAX));
        if (!PQ(consumeInput, connection))
            return false;
    }
}

PGresult *postgres_await(PGconn *connection, int64_t patience)
{
    int64_t deadline = clock_now() + patience;
    PGresult *last = NULL;
    while (await_input(connection, deadline)) {
        PGresult *next = PQ(getResult, connection);
        if (!next && PQ(status, connection) == CONNECTION_OK)
            return last;
        if (!next)
            break;
        PQ(clear, last);
        last = next;
    }
    PQ(clear, last);
    return NULL;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

static int keep_prepared(PGEventId event, void *details, void *unused)
{
    (void)unused;
    if (event == PGEVT_REGISTER)
        PQ(setInstanceData, ((PGEventRegister *)details)->conn, keep_prepared, json_object());
    if (event == PGEVT_CONNDESTROY)
        json_decref(postgres_prepared(((PGEventConnDestroy *)details)->conn));
    return true;
}

json_t *postgres_prepared(PGconn *connection)
{
    return PQ(instanceData, connection, keep_prepared);
}

static struct error *connect_to(const char *url, PGconn **out)
{
    char seconds[16], settings[sizeof(SETTINGS) + 16];
    snprintf(seconds, sizeof(seconds), "%d", (store_patience() + 1) / 2);
    snprintf(settings, sizeof(settings), SETTINGS, store_patience() * 750, store_patience() * 500);
    // The URL overrides what comes before it.
    const char *names[] = {"connect_timeout",
                           "target_session_attrs",
                           "fallback_application_name",
                           "keepalives_idle",
                           "dbname",
                           "client_encoding",
                           NULL};
    const char *values[] = {
        getenv("PGCONNECT_TIMEOUT") ?: seconds, "read-write", "gputap", "30", url, "UTF8", NULL};
    PGconn *connection = PQ(connectdbParams, names, values, true);
    PGresult *result = NULL;
    PQ(setNoticeProcessor, connection, ignore_notice, NULL);
    PQ(registerEventProc, connection, keep_prepared, "gputap", NULL);
    if (PQ(status, connection) == CONNECTION_OK && PQ(setnonblocking, connection, true) == 0 &&
        PQ(sendQuery, connection, settings))
        result = postgres_await(connection, store_patience() * SECOND);
    struct error *error =
        PQ(resultStatus, result) == PGRES_TUPLES_OK ? NULL : postgres_lost(connection);
    PQ(clear, result);
    if (error)
        PQ(finish, connection);
    *out = error ? NULL : connection;
    return error;
}

/** *idle is NULL if there is room for a new one. */
static bool await_turn(PGconn **idle)
{
    struct timespec deadline = {.tv_sec = time(NULL) + store_patience()};
    HOLD(&pool.mutex);
    while (pool.lent_count == MOST_CONNECTIONS)
        if (pthread_cond_timedwait(&pool.has_room, &pool.mutex, &deadline))
            return false;
    pool.lent_count++;
    *idle = pool.idle_count ? pool.idle[--pool.idle_count] : NULL;
    return true;
}

struct error *postgres_borrow(const char *url, PGconn **out)
{
    PGconn *idle;
    if (!await_turn(&idle))
        return error_new(ERROR_BUSY, "the database is overloaded; try again");
    // All that a server says to an idle connection is goodbye.
    if (idle && poll(&(struct pollfd){PQ(socket, idle), .events = POLLIN}, 1, 0) == 0) {
        *out = idle;
        return NULL;
    }
    PQ(finish, idle);
    struct error *error = connect_to(url, out);
    if (error)
        postgres_give_back(NULL, true);
    return error;
}

void postgres_give_back(PGconn *connection, bool is_spoilt)
{
    if (is_spoilt || PQ(transactionStatus, connection) != PQTRANS_IDLE)
        PQ(finish, TAKE(connection));
    HOLD(&pool.mutex);
    if (connection)
        pool.idle[pool.idle_count++] = connection;
    pool.lent_count--;
    pthread_cond_signal(&pool.has_room);
}
