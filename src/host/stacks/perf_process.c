#include "host/stacks/perf_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "base/clock.h"
#include "base/proc.h"
#include "host/stacks/perf_ring.h"
#include "process/stacks/task.h"

#define EAGER_THREADS 8 // further ones get their locked memory only once they run
#define LEAST_SURVEY_INTERVAL (20 * MILLISECOND)
#define SURVEY_LOAD 0.02
#define IDLE_TIME SECOND // after which a thread's ring may go to another
#define PYTHON_SEARCH_INTERVAL (20 * MILLISECOND)
#define MOST_OUTER_STACK (192 << 10)
#define MAX_WAITING_BYTES (32 << 20)

struct thread {
    pid_t tid;
    struct perf_ring ring;
    int64_t ran;        // since it began, as of the last survey without a ring
    int64_t sampled_at; // or got its ring
    char name[16];
};

struct follower {
    struct perf_process *process;
    VECTOR(struct thread) threads; // by tid
    VECTOR(struct pollfd) waits;
    VECTOR(struct raw_sample) taken;
    size_t ring_count;
    bool has_surveyed;
    int64_t next_survey, missed_time;
    unsigned short random[3];

    uint64_t program, code_changes;
    int memory;
    struct python_reader *python;
    uint64_t searched_code; // code_changes when Python was last looked for
    int64_t searched_at;
};

static void close_ring(struct follower *follower, struct thread *thread)
{
    follower->ring_count -= !!thread->ring.memory;
    perf_ring_close(&thread->ring);
}

static bool free_an_idle_ring(struct follower *follower)
{
    VECTOR_EACH (thread, &follower->threads) {
        if (!thread->ring.memory || clock_now() - thread->sampled_at < IDLE_TIME)
            continue;
        close_ring(follower, thread);
        thread->ran = task_read_times(follower->process->pid, thread->tid).ran;
        return true;
    }
    return false;
}

static void open_ring(struct follower *follower, struct thread *thread)
{
    const struct perf_process *process = follower->process;
    // A little off, so that the samples sweep over any rhythm of the job's.
    int64_t period = process->period * (0.97 + 0.018 * erand48(follower->random));
    while (!perf_ring_open(thread->tid, period, process->in_kernel_too, &thread->ring))
        if (errno != ENOBUFS || !free_an_idle_ring(follower))
            return;
    follower->ring_count++;
    thread->sampled_at = clock_now();
}

static bool list_threads(struct follower *follower)
{
    SCOPED(vector) pid_list tids = {0};
    __typeof__(follower->threads) before = follower->threads, now = {0};
    proc_list(&tids, "/proc/%d/task", follower->process->pid);
    if (!vector_reserve(&now, tids.count))
        return false;
    VECTOR_EACH (tid, &tids) {
        size_t place = vector_count_up_to(&before, tid, *tid);
        struct thread *known = place ? &before.items[place - 1] : NULL;
        now.items[now.count++] = (struct thread){.tid = *tid, .ran = -1};
        if (!known || known->tid != *tid)
            continue;
        *vector_last(&now) = *known;
        known->ring.memory = NULL;
    }
    VECTOR_EACH (ended, &before)
        close_ring(follower, ended);
    vector_free(&before);
    follower->threads = now;
    return true;
}

static void survey(struct follower *follower)
{
    struct perf_process *process = follower->process;
    int64_t spent = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (!list_threads(follower))
        return;
    VECTOR_EACH (thread, &follower->threads) {
        *thread->name = '\0';
        if (thread->ring.memory)
            continue;
        int64_t ran = task_read_times(process->pid, thread->tid).ran;
        bool is_new = thread->ran < 0;
        int64_t missed = is_new ? (follower->has_surveyed ? ran : 0) : ran - thread->ran;
        follower->missed_time += MAX(missed, 0);
        thread->ran = MAX(ran, 0);
        if (ran < 0 || (is_new ? follower->ring_count < EAGER_THREADS : missed > 0))
            open_ring(follower, thread);
    }
    process->losses += follower->missed_time / process->period;
    follower->missed_time %= process->period;
    follower->has_surveyed = true;
    spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - spent;
    follower->next_survey = clock_now() + MAX(LEAST_SURVEY_INTERVAL, spent / SURVEY_LOAD);
}

static void take_sample(struct follower *follower, struct thread *thread, struct raw_sample sample)
{
    struct sample_record *record = sample.record;
    struct task task;
    if (!*thread->name && task_read(follower->process->pid, thread->tid, &task))
        snprintf(thread->name, sizeof(thread->name), "%s", task.name);
    memcpy(record->thread_name, thread->name, sizeof(thread->name));
    record->pid = follower->process->pid;
    record->tid = thread->tid;
    record->began = 1; // an event never passes to a later process
    record->program = follower->program;
    record->code_pages = follower->code_changes;
    thread->sampled_at = clock_now();
    if (vector_push(&follower->taken, sample))
        return;
    raw_sample_free(&sample);
    follower->process->losses++;
}

static void empty_ring(struct follower *follower, struct thread *thread)
{
    struct raw_sample sample;
    uint64_t lost = 0;
    for (enum perf_news news; (news = perf_ring_next(&thread->ring, &sample, &lost));) {
        if (news == PERF_SAMPLE)
            take_sample(follower, thread, sample);
        if (news == PERF_NEW_THREAD)
            follower->next_survey = 0;
        follower->code_changes += news == PERF_NEW_CODE || news == PERF_LOSS;
        if (news != PERF_NEW_PROGRAM)
            continue;
        follower->program++;
        python_reader_close(TAKE(follower->python));
        scoped_fd(&follower->memory);
        follower->memory = -1;
    }
    follower->process->losses += lost;
}

static struct python_threads read_python(struct follower *follower)
{
    struct python_threads threads = {0};
    if (!follower->python && follower->searched_code != follower->code_changes &&
        clock_now() - follower->searched_at >= PYTHON_SEARCH_INTERVAL) {
        SCOPED(error)
        struct error *error = python_reader_open(follower->process->pid, &follower->python);
        follower->searched_at = clock_now();
        // One that the loader has yet to relocate looks unusual.
        if (!error || error->code != ERROR_UNSUPPORTED)
            follower->searched_code = follower->code_changes;
    }
    if (follower->python)
        error_free(python_reader_threads(follower->python, &threads));
    return threads;
}

static struct python_thread *copy_python(const struct python_thread *thread)
{
    size_t size = sizeof(*thread) + thread->frame_count * sizeof(*thread->frames);
    for (size_t i = 0; i < thread->frame_count; i++)
        size += strlen(thread->frames[i].name) + strlen(thread->frames[i].file) + 2;
    struct python_thread *copy = malloc(size);
    if (!copy)
        return NULL;
    struct python_frame *frames = (void *)(copy + 1);
    char *text = (char *)(frames + thread->frame_count);
    *copy = *thread;
    copy->frames = frames;
    for (size_t i = 0; i < thread->frame_count; i++) {
        frames[i] = thread->frames[i];
        frames[i].name = text;
        frames[i].file = text = stpcpy(text, thread->frames[i].name) + 1;
        text = stpcpy(text, thread->frames[i].file) + 1;
    }
    return copy;
}

/** What lies beyond the kernel's copy changes seldom. */
static void add_outer_stack(struct follower *follower, struct raw_sample *sample)
{
    if (follower->memory < 0)
        follower->memory = proc_open(O_RDONLY, "/proc/%d/mem", follower->process->pid);
    uint8_t *room = buffer_room(&sample->stack, MOST_OUTER_STACK);
    ssize_t size = room ? pread(follower->memory, room, MOST_OUTER_STACK,
                                (off_t)(sample->record->stack_start + PERF_STACK_SIZE))
                        : 0;
    sample->stack.size += MAX(size, 0);
}

static void hand_over(struct follower *follower)
{
    struct perf_process *process = follower->process;
    struct python_threads threads = read_python(follower);
    VECTOR_EACH (sample, &follower->taken) {
        const struct python_thread *python = &(struct python_thread){.complete = true};
        VECTOR_EACH (thread, &threads)
            if (thread->tid == (pid_t)sample->record->tid && !python->frame_count)
                python = thread;
        sample->python = copy_python(python);
        if (sample->stack.size == PERF_STACK_SIZE)
            add_outer_stack(follower, sample);
        pthread_mutex_lock(&process->lock);
        if (process->bytes < MAX_WAITING_BYTES && vector_push(&process->samples, *sample)) {
            process->bytes += sample->stack.capacity;
        } else {
            raw_sample_free(sample);
            process->losses++;
        }
        pthread_mutex_unlock(&process->lock);
    }
    follower->taken.count = 0;
}

static void wait_for_records(struct follower *follower)
{
    follower->waits.count = 0;
    VECTOR_EACH (thread, &follower->threads)
        if (thread->ring.memory)
            (void)vector_push(&follower->waits, (struct pollfd){thread->ring.fd, POLLIN, 0});
    poll(follower->waits.items, follower->waits.count, LEAST_SURVEY_INTERVAL / MILLISECOND);
    struct pollfd *wait = follower->waits.items, *end = wait + follower->waits.count;
    VECTOR_EACH (thread, &follower->threads) {
        if (!thread->ring.memory)
            continue;
        empty_ring(follower, thread);
        if (wait < end && wait++->revents & POLLHUP) {
            close_ring(follower, thread);
            thread->ran = MAX(task_read_times(follower->process->pid, thread->tid).ran, 0);
        }
    }
}

void perf_process_run(struct perf_process *process)
{
    struct follower follower = {.process = process,
                                .random = {0, process->pid, clock_now()},
                                .program = 1,
                                .code_changes = 1,
                                .memory = -1};
    for (bool is_last = false; !is_last;) {
        is_last = process->stops;
        if (clock_now() >= follower.next_survey)
            survey(&follower);
        wait_for_records(&follower);
        if (follower.taken.count)
            hand_over(&follower);
    }
    VECTOR_EACH (thread, &follower.threads)
        close_ring(&follower, thread);
    vector_free(&follower.threads);
    vector_free(&follower.waits);
    vector_free(&follower.taken);
    python_reader_close(follower.python);
    scoped_fd(&follower.memory);
}
