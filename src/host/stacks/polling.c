#include "host/stacks/polling.h"

#include <string.h>

#include "base/clock.h"
#include "base/proc.h"
#include "process/stacks/reader.h"
#include "process/stacks/task.h"

#define SAMPLES_PER_SURVEY 25
#define LONGEST_SURVEY_INTERVAL (500 * MILLISECOND)
#define RESTING_TIME (15 * MILLISECOND)
#define LONGEST_REOPENING (10 * SECOND)
#define LONGEST_INTERVAL SECOND // after a longer one, nobody was looking

struct thread {
    pid_t tid;
    int64_t ran, waited; // for a core; both since it began
    double share;        // of its time as runnable in which it ran, lately; 0 if it only slept
    char name[16];       // empty until it is needed

    int64_t seen_ran, moved_at; // by Python samples
    bool rests;
};

typedef VECTOR(struct thread) thread_list;

struct poller {
    const struct polling *polling;
    struct binaries *binaries;
    struct stack_reader *reader;
    thread_list threads; // by tid
    int64_t began, next_survey, next_opening;
    bool is_refused, has_had_python;
};

static void open_reader(struct poller *poller)
{
    const struct polling *polling = poller->polling;
    stack_reader_close(TAKE(poller->reader));
    // A script around Python soon becomes it, or never.
    int64_t now = clock_now();
    poller->next_opening = now + MIN((now - poller->began) / 4, LONGEST_REOPENING);
    SCOPED(error)
    struct error *error = stack_reader_open(polling->pid, poller->binaries, &poller->reader);
    bool is_ending = error && (error->code == ERROR_NOT_FOUND || error->code == ERROR_BUSY);
    if (is_ending || (error && !polling->why && poller->has_had_python))
        return;
    poller->is_refused = error;
    if (error)
        return polling->refused(polling->context, error->message);
    const struct error *unreadable = NULL;
    bool has_python = stack_reader_python(poller->reader, &unreadable);
    poller->has_had_python |= has_python;
    char reason[1024] = "";
    if (polling->why)
        snprintf(reason, sizeof(reason),
                 "sampled from outside, without native or kernel frames: %s",
                 unreadable ? unreadable->message : polling->why);
    if (polling->why || poller->has_had_python)
        polling->listener->limitation(polling->context, reason);
    else
        polling->refused(polling->context,
                         unreadable ? unreadable->message
                                    : "the process runs no Python; '-s cpu' samples native code");
    if (!has_python)
        stack_reader_close(TAKE(poller->reader)); // its native frames would take stopping it
}

static struct thread *find_thread(const struct poller *poller, pid_t tid)
{
    size_t place = vector_count_up_to(&poller->threads, tid, tid);
    return place && poller->threads.items[place - 1].tid == tid ? &poller->threads.items[place - 1]
                                                                : NULL;
}

/** Finds the threads worth looking at, as a job may have hundreds that sleep. */
static void survey_threads(struct poller *poller)
{
    pid_t pid = poller->polling->pid;
    SCOPED(vector) pid_list tids = {0};
    thread_list now = {0};
    proc_list(&tids, "/proc/%d/task", pid);
    VECTOR_EACH (tid, &tids) {
        struct task_times times = task_read_times(pid, *tid);
        struct thread before = *(find_thread(poller, *tid) ?: &(struct thread){.tid = *tid});
        struct thread thread = before;
        if (times.ran >= 0) {
            thread.ran = times.ran;
            thread.waited = times.waited;
        }
        double ran = thread.ran - before.ran, waited = thread.waited - before.waited;
        thread.share = !thread.ran ? 1 : ran > 0 ? ran / (ran + MAX(waited, 0)) : 0;
        if (thread.share > 0)
            *thread.name = '\0'; // it may have renamed itself
        if (!vector_push(&now, thread))
            break;
    }
    vector_free(&poller->threads);
    poller->threads = now;
}

/** False if the program has ended. */
static bool read_stacks(struct poller *poller, thread_stacks *stacks)
{
    SCOPED(error)
    struct error *error = poller->reader ? stack_reader_sample(poller->reader, stacks) : NULL;
    if (error)
        stack_reader_close(TAKE(poller->reader));
    return !error;
}

static void sample_running(struct poller *poller, int64_t time, int64_t interval)
{
    struct running {
        const struct thread *thread;
        struct task task;
    };
    SCOPED(vector) VECTOR(struct running) running = {0};
    const struct polling *polling = poller->polling;
    VECTOR_EACH (thread, &poller->threads) {
        struct task task;
        if ((thread->share > 0 || thread->tid == polling->pid) &&
            task_read(polling->pid, thread->tid, &task) && task.state == 'R' &&
            !vector_push(&running, (struct running){thread, task}))
            polling->listener->dropped(polling->context, 1);
    }
    SCOPED(thread_stacks) thread_stacks stacks = {0};
    if (!running.count || !read_stacks(poller, &stacks))
        return;
    VECTOR_EACH (entry, &running) {
        struct thread_frame native = {.name = "[native code]"};
        thread_frames without_python = {&native, 1, 1};
        struct stack_sample sample = {.tid = entry->thread->tid,
                                      .thread_name = entry->task.name,
                                      .time = time,
                                      .weight = interval * (entry->thread->share ?: 1),
                                      .frames = &without_python,
                                      .is_complete = true};
        struct python_threads known = poller->reader ? stack_reader_python_threads(poller->reader)
                                                     : (struct python_threads){0};
        VECTOR_EACH (thread, &known)
            sample.is_complete &= thread->tid != sample.tid || thread->complete;
        without_python.count = sample.is_complete;
        VECTOR_EACH (stack, &stacks)
            if (stack->tid == sample.tid && stack->frames.count)
                sample.frames = &stack->frames;
        polling->listener->sample(polling->context, &sample);
    }
}

/** A thread that waits for the GIL wakes every 5 ms. */
static bool has_come_to_rest(pid_t pid, pid_t tid, struct thread *thread, int64_t now)
{
    int64_t ran = task_read_times(pid, tid).ran;
    struct task task;
    if (ran <= 0 || ran != thread->seen_ran) {
        thread->seen_ran = ran;
        thread->moved_at = now;
        thread->rests = false;
    } else if (!thread->rests && now - thread->moved_at >= RESTING_TIME) {
        thread->rests = task_read(pid, tid, &task) && task.state != 'R';
    }
    return thread->rests;
}

static void sample_python(struct poller *poller, int64_t time, int64_t interval)
{
    const struct polling *polling = poller->polling;
    SCOPED(thread_stacks) thread_stacks stacks = {0};
    if (!poller->reader || !read_stacks(poller, &stacks))
        return;
    VECTOR_EACH (stack, &stacks) {
        if (!stack->frames.count)
            continue;
        struct thread *thread = find_thread(poller, stack->tid) ?: &(struct thread){0};
        struct task task;
        if (!*thread->name && task_read(polling->pid, stack->tid, &task))
            snprintf(thread->name, sizeof(thread->name), "%s", task.name);
        bool is_idle = stack->tid != polling->pid && !stack->python->holds_gil &&
                       has_come_to_rest(polling->pid, stack->tid, thread, time);
        polling->listener->sample(
            polling->context,
            &(struct stack_sample){stack->tid, thread->name, time, interval, &stack->frames,
                                   stack->python->complete,
                                   is_idle ? SAMPLE_OF_IDLE_TIME : SAMPLE_OF_WALL_TIME});
    }
}

void polling_run(const struct polling *polling)
{
    struct poller poller = {.polling = polling, .began = clock_now(), .binaries = binaries_new()};
    unsigned short seed[3] = {polling->pid, clock_now()};
    double cost = 0;
    for (int64_t last = clock_now(); poller.binaries && !*polling->ends[0] && !*polling->ends[1];) {
        int64_t spent = clock_read(CLOCK_THREAD_CPUTIME_ID);
        if (!poller.reader && clock_now() >= poller.next_opening) {
            open_reader(&poller);
            spent = clock_read(CLOCK_THREAD_CPUTIME_ID);
        }
        // Uneven, lest the samples fall in step with the job.
        double period = MIN(MAX((double)SECOND / polling->hertz, cost / polling->most_load),
                            LONGEST_INTERVAL / 2.0);
        clock_sleep(period * (0.5 + erand48(seed)));
        int64_t now = clock_now();
        if (now >= poller.next_survey) {
            survey_threads(&poller);
            poller.next_survey = now + MIN(SAMPLES_PER_SURVEY * period, LONGEST_SURVEY_INTERVAL);
        }
        if (!poller.is_refused && poller.threads.count && now - last <= LONGEST_INTERVAL) {
            (polling->why ? sample_running : sample_python)(&poller, now, now - last);
            if (polling->observed)
                polling->observed(polling->context, last, now);
        }
        last = now;
        cost += (clock_read(CLOCK_THREAD_CPUTIME_ID) - spent - cost) / 32;
    }
    stack_reader_close(poller.reader);
    binaries_free(poller.binaries);
    vector_free(&poller.threads);
}
