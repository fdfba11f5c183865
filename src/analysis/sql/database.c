#include "analysis/sql/database.h"

#include <stdarg.h>

#include "analysis/source_status.h"
#include "analysis/sql/fields.h"

const char *const definition_tables[] = {"processes", "devices", "tracks", "sources", NULL};

static const char definitions[] =
    "CREATE TABLE processes(process INTEGER PRIMARY KEY, pid INTEGER, rank INTEGER, host TEXT,"
    " command TEXT, args TEXT);"
    "CREATE TABLE devices(process INTEGER, rank INTEGER, device INTEGER, name TEXT, args TEXT);"
    "CREATE TABLE tracks(track INTEGER PRIMARY KEY, process INTEGER, rank INTEGER, type TEXT,"
    " number INTEGER, device INTEGER, name TEXT);"
    "CREATE TABLE sources(process INTEGER, rank INTEGER, name TEXT, status TEXT, reason TEXT,"
    " dropped INTEGER);";

struct filling {
    sqlite3 *connection;
    const struct trace *trace;
    struct buffer scratch;
    int status; // the first failure sticks
};

/** `format` is SQLite's, whose %Q quotes text. */
static void insert(struct filling *filling, const char *format, ...)
{
    if (filling->status != SQLITE_OK)
        return;
    va_list values;
    va_start(values, format);
    char *sql = sqlite3_vmprintf(format, values);
    va_end(values);
    filling->status = sql && !filling->scratch.failed
                          ? sqlite3_exec(filling->connection, sql, NULL, NULL, NULL)
                          : SQLITE_NOMEM;
    sqlite3_free(sql);
}

static void fill(struct filling *filling)
{
    static const char *const types[] = {"thread", "stream", "process", "host"};
    const struct trace *trace = filling->trace;
    const struct trace_process *processes = trace->processes.items;
    VECTOR_EACH (process, &trace->processes)
        insert(filling,
               "INSERT INTO processes VALUES(%d, nullif(%d, -1), nullif(%d, -1), nullif(%Q, ''),"
               " nullif(%Q, ''), %Q)",
               (int)(process - processes), process->pid, process->rank,
               trace->hosts.items[process->host].name, process->command,
               args_as_json(trace, process->args, &filling->scratch));
    VECTOR_EACH (device, &trace->devices)
        insert(filling, "INSERT INTO devices VALUES(%u, nullif(%d, -1), %d, nullif(%Q, ''), %Q)",
               device->process, processes[device->process].rank, device->id, device->name,
               args_as_json(trace, device->args, &filling->scratch));
    VECTOR_EACH (track, &trace->tracks)
        insert(filling,
               "INSERT INTO tracks VALUES(%d, %u, nullif(%d, -1), %Q, %lld, nullif(%d, -1),"
               " nullif(%Q, ''))",
               (int)(track - trace->tracks.items), track->process, processes[track->process].rank,
               types[track->type], (long long)track->id, track->device, track->name);
    VECTOR_EACH (source, &trace->sources)
        insert(filling,
               "INSERT INTO sources VALUES(%u, nullif(%d, -1), %Q, %Q, nullif(%Q, ''), %llu)",
               source->process, processes[source->process].rank, source->name,
               source_status_name(source->status), source->reason,
               (unsigned long long)source->dropped);
}

struct error *database_open(const struct trace *trace, struct database *database)
{
    struct error *error = relations_open(trace, &database->relations);
    if (error)
        return error;
    struct filling filling = {.trace = trace};
    filling.status = sqlite3_open_v2(":memory:", &database->connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    filling.connection = database->connection;
    insert(&filling, "%s", definitions);
    fill(&filling);
    buffer_free(&filling.scratch);
    int status = filling.status == SQLITE_OK ? event_tables_create(database) : filling.status;
    if (status != SQLITE_OK)
        return error_new(ERROR_FAILED, "cannot set up the tables: %s", sqlite3_errstr(status));
    return NULL;
}

void scoped_database(struct database *database)
{
    sqlite3_close(database->connection);
    relations_free(&database->relations);
    error_free(database->failure);
}
