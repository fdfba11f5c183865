#include "console/http/chores.h"

#include "base/clock.h"
#include "console/http/metrics.h"
#include "console/http/threads.h"

#define QUIET_TIME (60 * SECOND) // between a chore's complaints

static struct console *console;

static void repeat(struct db *db, void *argument)
{
    const struct chore *chore = argument;
    for (int64_t quiet_until = 0; !console->is_ending; clock_sleep(chore->interval)) {
        SCOPED(error) struct error *error = chore->run(console, db);
        http_counts.failed_chores += error != NULL;
        if (error && clock_now() >= quiet_until) {
            console->say("%s: %s", chore->name, error->message);
            quiet_until = clock_now() + QUIET_TIME;
        }
    }
}

struct error *chores_start(struct console *served)
{
    console = served;
    struct error *error = NULL;
    for (const struct area *const *area = console_areas; *area; area++)
        for (const struct chore *chore = (*area)->chores; !error && chore && chore->name; chore++)
            error = thread_start_with_db(console, chore->name, repeat, (void *)chore);
    return error;
}
