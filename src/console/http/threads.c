#include "console/http/threads.h"

#include <pthread.h>
#include <sys/prctl.h>

struct start {
    const char *name;
    void (*run)(struct db *db, void *context);
    void *context;
    struct db *db;
};

static void *begin(void *argument)
{
    SCOPED(memory) struct start *start = argument;
    SCOPED(db) struct db *db = start->db;
    prctl(PR_SET_NAME, start->name);
    start->run(db, start->context);
    return NULL;
}

struct error *thread_start_with_db(const struct console *console, const char *name,
                                   void (*run)(struct db *db, void *context), void *context)
{
    SCOPED(db) struct db *db = NULL;
    SCOPED(memory) struct start *start = malloc(sizeof(*start));
    if (!start)
        return error_no_memory();
    struct error *error = db_open(console->options.database, &db);
    if (error)
        return error;
    *start = (struct start){name, run, context, db};
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, begin, start);
    if (failure)
        return error_os(failure, "cannot start a thread");
    pthread_detach(thread);
    start = NULL;
    db = NULL;
    return NULL;
}
