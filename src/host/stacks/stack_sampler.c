// Each process's samples are resolved in batches on a thread of their own, so that one whose memory
// map is locked holds up no other.
#include "host/stacks/stack_sampler.h"

#include <errno.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/proc.h"
#include "host/stacks/kernel_symbols.h"
#include "host/stacks/resolver.h"

#define BATCH_PATIENCE (5 * MILLISECOND) // then the next process's batch starts beside it
#define BUSY_PATIENCE (20 * MILLISECOND)
#define EDGE_PATIENCE (50 * MILLISECOND) // for a process's first and last batches
#define TIME_IN_FLIGHT (5 * MILLISECOND)
#define LONGEST_DELAY (4 * SECOND)
#define TABLE_LIFETIME (60 * SECOND) // unused
#define MAX_WAITING_BYTES (48 << 20)
#define CHORE_INTERVAL SECOND

static const char unknown_code[] = "[unknown]";

struct followed {
    pid_t pid;
    void *context;
    uint64_t began;
    struct resolver *resolver; // the errand's, while there is one
    struct errand *errand;
    int64_t batch_from;
    size_t batch_bytes, waiting_bytes;
    raw_samples waiting;
    uint64_t interpreters;     // as the timers know them
    uint64_t losses, dropped;  // in the kernel so far; here, and not yet told
    struct buffer limitations; // as last told
};

struct stack_sampler {
    const struct stack_listener *listener;
    const struct timers_type *type;
    void *timers;
    struct binaries *binaries;
    struct kernel_symbols kernel;
    struct error *no_rules;
    VECTOR(struct followed) processes;
    size_t held_bytes;
    int64_t settled_until, chores_at;
    int64_t clock_lead; // ours over the kernel's, in a time namespace
    thread_frames frames;
};

static struct followed *find(const struct stack_sampler *sampler, pid_t pid)
{
    VECTOR_EACH (process, &sampler->processes)
        if (process->pid == pid)
            return process;
    return NULL;
}

static size_t size_of(const struct raw_sample *sample)
{
    return sample->stack.capacity + sample->codes.capacity * sizeof(*sample->codes.items) +
           SAMPLE_RECORD_SIZE(sample->record->python_count);
}

static void receive(void *context, struct raw_sample sample)
{
    struct stack_sampler *sampler = context;
    struct followed *process = find(sampler, (pid_t)sample.record->pid);
    if (process)
        process->began = process->began ?: sample.record->began;
    if (!process || process->began != sample.record->began)
        return raw_sample_free(&sample);
    sample.record->time += sampler->clock_lead;
    // None gets more than half of the room that the others leave.
    size_t size = size_of(&sample), own = process->batch_bytes + process->waiting_bytes;
    if (sampler->held_bytes + own + size > MAX_WAITING_BYTES ||
        !vector_push(&process->waiting, sample)) {
        process->dropped++;
        return raw_sample_free(&sample);
    }
    process->waiting_bytes += size;
    sampler->held_bytes += size;
}

static int64_t read_clock_lead(void)
{
    SCOPED(memory) char *offsets = proc_read(NULL, "/proc/self/timens_offsets");
    char *rest;
    int64_t seconds = strtoll(proc_field(offsets, "monotonic") ?: "", &rest, 10);
    return seconds * SECOND + strtoll(rest, NULL, 10);
}

struct error *stack_sampler_open(const struct timers_type *type, int hertz,
                                 const struct stack_listener *listener, struct stack_sampler **out)
{
    struct stack_sampler *sampler = calloc(1, sizeof(*sampler));
    if (!sampler)
        return error_no_memory();
    sampler->type = type;
    sampler->clock_lead = read_clock_lead();
    sampler->binaries = binaries_new();
    struct error *error = sampler->binaries ? type->open(hertz, receive, sampler, &sampler->timers)
                                            : error_no_memory();
    if (error) {
        stack_sampler_close(sampler);
        return error;
    }
    sampler->listener = listener;
    sampler->no_rules = frame_rules_check();
    if (sampler->type->has_kernel_frames)
        kernel_symbols_update(&sampler->kernel);
    *out = sampler;
    return NULL;
}

static void run_batch(void *resolver)
{
    resolver_run(resolver);
}

static void discard_resolver(void *resolver)
{
    resolver_close(resolver);
}

static void forget(struct stack_sampler *sampler, struct followed *process)
{
    if (process->errand)
        errand_abandon(process->errand, discard_resolver);
    else
        resolver_close(process->resolver);
    sampler->held_bytes -= process->batch_bytes + process->waiting_bytes;
    VECTOR_EACH (sample, &process->waiting)
        raw_sample_free(sample);
    vector_free(&process->waiting);
    buffer_free(&process->limitations);
    *process = sampler->processes.items[--sampler->processes.count];
}

void stack_sampler_close(struct stack_sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->timers)
        sampler->type->close(sampler->timers);
    while (sampler->processes.count)
        forget(sampler, vector_last(&sampler->processes));
    vector_free(&sampler->processes);
    vector_free(&sampler->frames);
    binaries_free(sampler->binaries);
    kernel_symbols_free(&sampler->kernel);
    error_free(sampler->no_rules);
    free(sampler);
}

static bool add_kernel_frames(struct stack_sampler *sampler, const struct sample_record *record)
{
    for (size_t i = 0; i < record->kernel_count; i++) {
        // All but the first are return addresses, which may lie just past their function.
        const char *name = kernel_symbols_name(&sampler->kernel, record->kernel[i] - (i > 0));
        bool follows_unknown = i && vector_last(&sampler->frames)->name == unknown_code;
        if ((name || !follows_unknown) &&
            !vector_push(&sampler->frames,
                         (struct thread_frame){.name = name ?: unknown_code, .file = KERNEL_FILE}))
            return false;
    }
    return true;
}

static bool hand_over(struct stack_sampler *sampler, const struct followed *process, size_t index)
{
    const struct resolver *resolver = process->resolver;
    const struct sample_record *record = resolver->batch.items[index].record;
    thread_frames *frames = &sampler->frames;
    frames->count = 0;
    if (index >= resolver->stacks.count || (int64_t)record->time < sampler->settled_until ||
        !add_kernel_frames(sampler, record))
        return false;
    const struct resolved_stack *stack = &resolver->stacks.items[index];
    for (size_t i = 0; i < stack->count; i++)
        if (!vector_push(frames, resolver->frames.items[stack->first + i]))
            return false;
    sampler->listener->sample(process->context,
                              &(struct stack_sample){.tid = (pid_t)record->tid,
                                                     .thread_name = record->thread_name,
                                                     .time = (int64_t)record->time,
                                                     .weight = record->weight,
                                                     .frames = frames,
                                                     .is_complete = stack->is_complete});
    return true;
}

static void add_sentence(struct buffer *text, const char *sentence)
{
    buffer_printf(text, "%s%s", text->size ? ". Also, " : "", sentence);
}

static void tell_limitations(const struct stack_sampler *sampler, struct followed *process)
{
    SCOPED(buffer) struct buffer text = {0};
    if (sampler->no_rules)
        add_sentence(&text, sampler->no_rules->message);
    if (process->resolver->python_failure)
        add_sentence(&text, process->resolver->python_failure->message);
    if (sampler->type->limitation)
        add_sentence(&text, sampler->type->limitation(sampler->timers));
    if (sampler->type->has_kernel_frames && !sampler->kernel.by_address.count)
        add_sentence(&text, "kernel frames have no names, since /proc/kallsyms hides them; give "
                            "gputap CAP_SYSLOG, and set kernel.kptr_restrict below 2");
    if (!text.size || strcmp(buffer_string(&text), buffer_string(&process->limitations)) == 0)
        return;
    sampler->listener->limitation(process->context, buffer_string(&text));
    process->limitations.size = 0;
    buffer_append(&process->limitations, text.data, text.size);
}

/** The waiting samples, up to an exec. */
static void start_batch(struct followed *process)
{
    raw_samples *waiting = &process->waiting, *batch = &process->resolver->batch;
    if (!vector_reserve(batch, waiting->count))
        return;
    size_t count = 0, bytes = 0;
    int64_t from = INT64_MAX;
    VECTOR_EACH (sample, waiting) {
        if (sample->record->program != waiting->items[0].record->program)
            break;
        batch->items[count++] = *sample;
        bytes += size_of(sample);
        from = MIN(from, (int64_t)sample->record->time);
    }
    batch->count = count;
    if (!(process->errand = errand_start(run_batch, process->resolver))) {
        batch->count = 0;
        return;
    }
    process->batch_from = from;
    process->batch_bytes = bytes;
    process->waiting_bytes -= bytes;
    waiting->count -= count;
    for (size_t i = 0; i < waiting->count; i++)
        waiting->items[i] = waiting->items[count + i];
}

/** After its errand has finished. */
static void end_batch(struct stack_sampler *sampler, struct followed *process)
{
    struct resolver *resolver = process->resolver;
    process->errand = NULL;
    struct sample_python python = sampled_python_description(&resolver->python);
    if (python.interpreters != process->interpreters &&
        sampler->type->follow(sampler->timers, process->pid, &python))
        process->interpreters = python.interpreters;
    for (size_t i = 0; i < resolver->batch.count; i++) {
        process->dropped += !hand_over(sampler, process, i);
        raw_sample_free(&resolver->batch.items[i]);
    }
    resolver->batch.count = 0;
    sampler->held_bytes -= process->batch_bytes;
    process->batch_bytes = 0;
    tell_limitations(sampler, process);
}

/** Waits on for a batch that only lacks a core. False if it is stuck. */
static bool await_batch(struct stack_sampler *sampler, struct followed *process)
{
    if (!process->errand ||
        !errand_finish_unless_stuck(process->errand, clock_now() + EDGE_PATIENCE))
        return false;
    end_batch(sampler, process);
    return true;
}

struct error *stack_sampler_add(struct stack_sampler *sampler, pid_t pid, void *context)
{
    if (find(sampler, pid))
        return error_new(ERROR_BUSY, "process %d is being sampled already", pid);
    SCOPED(resolver) struct resolver *resolver = NULL;
    struct error *error = resolver_open(pid, sampler->binaries, &resolver);
    if (error)
        return error;
    if (!vector_push(&sampler->processes,
                     (struct followed){.pid = pid, .context = context, .resolver = resolver}))
        return error_no_memory();
    resolver = NULL;
    // Python is looked for first, so that the first sample has its frames.
    struct followed *process = vector_last(&sampler->processes);
    start_batch(process);
    await_batch(sampler, process);
    if (process->interpreters ||
        sampler->type->follow(sampler->timers, pid, &(struct sample_python){0}))
        return NULL;
    error = error_os(errno, "cannot sample process %d as well", pid);
    forget(sampler, process);
    return error;
}

static void tell_drops(const struct stack_sampler *sampler, struct followed *process)
{
    uint64_t losses = sampler->type->losses(sampler->timers, process->pid);
    uint64_t count = process->dropped + losses - process->losses;
    process->losses = losses;
    process->dropped = 0;
    if (count)
        sampler->listener->dropped(process->context, count);
}

void stack_sampler_remove(struct stack_sampler *sampler, pid_t pid)
{
    struct followed *process = find(sampler, pid);
    if (!process)
        return;
    if (sampler->type->finish)
        sampler->type->finish(sampler->timers, pid);
    sampler->type->receive(sampler->timers, 0);
    do {
        if (!process->errand && process->waiting.count)
            start_batch(process);
    } while (await_batch(sampler, process));
    // The batch's size does not change while it runs.
    process->dropped += process->waiting.count + process->resolver->batch.count;
    tell_drops(sampler, process);
    sampler->type->leave(sampler->timers, pid);
    forget(sampler, process);
    sampler->chores_at = 0;
}

static void do_chores(struct stack_sampler *sampler)
{
    sampler->chores_at = clock_now();
    VECTOR_EACH (process, &sampler->processes)
        tell_drops(sampler, process);
    if (sampler->type->has_kernel_frames)
        kernel_symbols_update(&sampler->kernel);
    if (binaries_sweep(sampler->binaries, clock_now() - TABLE_LIFETIME))
        malloc_trim(0);
}

static void advance(struct stack_sampler *sampler, struct followed *process)
{
    if (process->errand && errand_finish(process->errand, 0))
        end_batch(sampler, process);
    if (process->errand || !process->waiting.count)
        return;
    start_batch(process);
    if (process->errand && errand_finish(process->errand, clock_now() + BATCH_PATIENCE))
        end_batch(sampler, process);
}

int64_t stack_sampler_poll(struct stack_sampler *sampler, int64_t patience)
{
    VECTOR_EACH (process, &sampler->processes)
        if (process->errand || process->waiting.count)
            patience = MIN(patience, BUSY_PATIENCE);
    int64_t now = sampler->type->receive(sampler->timers, patience), until = now - TIME_IN_FLIGHT;
    VECTOR_EACH (process, &sampler->processes) {
        advance(sampler, process);
        if (process->errand)
            until = MIN(until, process->batch_from);
        if (process->waiting.count)
            until = MIN(until, (int64_t)process->waiting.items[0].record->time - TIME_IN_FLIGHT);
    }
    if (now - sampler->chores_at >= CHORE_INTERVAL)
        do_chores(sampler);
    sampler->settled_until = MAX(sampler->settled_until, MAX(until, now - LONGEST_DELAY));
    return sampler->settled_until;
}
