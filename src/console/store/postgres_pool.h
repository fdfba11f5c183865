// Connections to PostgreSQL. A process has more threads than a server has connections to spare,
// so they borrow one for a statement or a transaction. A process uses one database.
#pragma once

#include "base/json.h"
#include "console/store/libpq.h"
#include "console/store/patience.h"

struct error *postgres_check_url(const char *url);

struct error *postgres_borrow(const char *url, PGconn **out);

/** It is closed if it is in a transaction or a statement, or if `is_spoilt`. */
void postgres_give_back(PGconn *connection, bool is_spoilt);

/** An object for the names of what has been prepared on it, which lives as long as it does. */
json_t *postgres_prepared(PGconn *connection);

/** The last result of what was sent, or NULL if the connection broke or the time ran out. */
PGresult *postgres_await(PGconn *connection, int64_t patience);

/** Why postgres_await or a sending failed. */
struct error *postgres_lost(PGconn *connection);
