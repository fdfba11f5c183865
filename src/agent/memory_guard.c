#include "agent/memory_guard.h"

#include <signal.h>

#include "base/lock.h"
#include "base/proc.h"

// Below the limit by what a child may take between two looks.
#define FINISH_PERCENT 80
#define KILL_PERCENT 90
#define FASTEST_GROWTH 2 // bytes in a nanosecond
#define LONGEST_REST (500 * MILLISECOND)
#define MOST_GENERATIONS 4

struct memory_guard {
    pthread_mutex_t lock;
    uint64_t limit, allowance;
    // At the last look:
    int64_t next_look;
    uint64_t total, largest_bytes;
    pid_t largest; // of the agent's children, with its own
};

struct error *memory_guard_open(uint64_t limit, struct memory_guard **out)
{
    if (!(*out = malloc(sizeof(**out))))
        return error_no_memory();
    **out = (struct memory_guard){PTHREAD_MUTEX_INITIALIZER, .limit = limit};
    return NULL;
}

void memory_guard_close(struct memory_guard *guard)
{
    free(guard);
}

void agent_allow_memory(struct agent *agent, uint64_t bytes)
{
    HOLD(&agent->memory->lock);
    agent->memory->allowance = MIN(bytes, AGENT_MOST_MEMORY);
    agent->memory->next_look = 0;
}

static uint64_t limit_of(const struct memory_guard *guard)
{
    return MAX(guard->limit, guard->allowance);
}

/** Pages that processes share count for each. Unlike smaps, status waits for no lock of theirs. */
static uint64_t weigh_family(struct memory_guard *guard, pid_t pid, int generation)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    uint64_t bytes = proc_number(status, "VmRSS", 0) * 1024;
    SCOPED(vector) pid_list threads = {0};
    if (generation < MOST_GENERATIONS)
        proc_list(&threads, "/proc/%d/task", pid);
    VECTOR_EACH (thread, &threads) {
        SCOPED(memory) char *children = proc_read(NULL, "/proc/%d/task/%d/children", pid, *thread);
        pid_t child;
        for (char *rest = children; rest && (child = (pid_t)strtol(rest, &rest, 10)) > 0;) {
            uint64_t of_child = weigh_family(guard, child, generation + 1);
            bytes += of_child;
            if (generation == 0 && of_child > guard->largest_bytes) {
                guard->largest = child;
                guard->largest_bytes = of_child;
            }
        }
    }
    return bytes;
}

static void look(struct memory_guard *guard)
{
    guard->largest = 0;
    guard->largest_bytes = 0;
    guard->total = weigh_family(guard, getpid(), 0);
    int64_t room = (int64_t)(limit_of(guard) / 100 * FINISH_PERCENT - guard->total);
    guard->next_look = clock_now() + MIN(MAX(room / FASTEST_GROWTH, 5 * MILLISECOND), LONGEST_REST);
}

struct supervision {
    struct memory_guard *guard;
    const struct child *child;
    uint64_t broken_limit; // 0 until the child has been signalled
};

static void supervise(void *context, pid_t pid)
{
    struct supervision *supervision = context;
    struct memory_guard *guard = supervision->guard;
    if (supervision->child->supervise)
        supervision->child->supervise(supervision->child->context, pid);
    HOLD(&guard->lock);
    if (clock_now() >= guard->next_look)
        look(guard);
    uint64_t percent = guard->total * 100 / limit_of(guard);
    if (guard->largest != pid || percent < FINISH_PERCENT)
        return;
    if (percent >= KILL_PERCENT || !supervision->broken_limit)
        kill(pid, percent >= KILL_PERCENT ? SIGKILL : SIGTERM);
    supervision->broken_limit = limit_of(guard);
}

struct error *agent_run_child(struct agent *agent, const struct child *child, json_t **output,
                              bool *was_short)
{
    struct supervision supervision = {agent->memory, child, 0};
    struct child supervised = *child;
    supervised.supervise = supervise;
    supervised.context = &supervision;
    SCOPED(error) struct error *error = child_run(&supervised, output);
    if (!supervision.broken_limit)
        return TAKE(error);
    if (was_short)
        *was_short = true;
    return error ? error_new(ERROR_NO_MEMORY,
                             "'gputap %s' needed more than the agent's %d MB of memory; ask for "
                             "less, or raise the agent's --memory-limit",
                             child->words[0], (int)(supervision.broken_limit / MEGABYTE))
                 : NULL;
}
