// CPU samples: by eBPF on one thread for all processes, or else from outside on a thread for each.
#include "base/clock.h"
#include "base/errand.h"
#include "host/stacks/polling.h"
#include "watch/cpu_samples.h"
#include "watch/part.h"

#define POLL_PATIENCE (100 * MILLISECOND)
#define MOST_LOAD 0.015           // of a core, for each process that is sampled from outside
#define LONGEST_POLL (5 * SECOND) // after a longer one, samples may be missing

struct sampled {
    struct watched *watched;
    int64_t observed_until;
};

struct cpu {
    const struct watch_options *options;
    _Atomic bool stops;
    VECTOR(struct errand *) errands;
    struct error *no_ebpf;

    struct stack_sampler *sampler;
    VECTOR(struct sampled) sampled;
    pthread_mutex_t lock;
    VECTOR(struct watched *) arrivals;
};

static void on_sample(void *watched, const struct stack_sample *sample)
{
    cpu_sample_keep(watched, sample);
}

static void on_dropped(void *watched, uint64_t count)
{
    cpu_samples_dropped(watched, count);
}

static void on_limitation(void *context, const char *text)
{
    const struct watched *watched = context;
    store_status(watched->store, watched->handle, STORE_CPU, SOURCE_RECORDED, text);
}

static const struct stack_listener listener = {on_sample, on_dropped, on_limitation};

static struct watched *next_arrival(struct cpu *cpu)
{
    pthread_mutex_lock(&cpu->lock);
    struct watched *watched =
        cpu->arrivals.count ? cpu->arrivals.items[--cpu->arrivals.count] : NULL;
    pthread_mutex_unlock(&cpu->lock);
    return watched;
}

static void begin_sampling(struct cpu *cpu, struct watched *watched)
{
    on_limitation(watched, NULL);
    SCOPED(error)
    struct error *error = vector_reserve(&cpu->sampled, cpu->sampled.count + 1)
                              ? stack_sampler_add(cpu->sampler, watched->pid, watched)
                              : error_no_memory();
    if (!error) {
        cpu->sampled.items[cpu->sampled.count++] = (struct sampled){watched, clock_now()};
        return;
    }
    store_status(watched->store, watched->handle, STORE_CPU, SOURCE_UNAVAILABLE, error->message);
    if (error->code != ERROR_NOT_FOUND)
        cpu->options->say("gputap: no CPU samples of process %d: %s", watched->pid, error->message);
    watched_release(watched);
}

static void sample_by_ebpf(void *context)
{
    struct cpu *cpu = context;
    for (bool is_last = false; !is_last;) {
        is_last = cpu->stops;
        int64_t until = stack_sampler_poll(cpu->sampler, is_last ? 0 : POLL_PATIENCE);
        for (size_t i = cpu->sampled.count; i-- > 0;) {
            struct sampled *sampled = &cpu->sampled.items[i];
            struct watched *watched = sampled->watched;
            int64_t since = sampled->observed_until;
            if (until > since && until - since < LONGEST_POLL)
                store_observed(watched->store, watched->handle, STORE_CPU, since, until);
            sampled->observed_until = MAX(since, until);
            if (!watched->has_ended && !is_last)
                continue;
            stack_sampler_remove(cpu->sampler, watched->pid);
            watched_release(watched);
            *sampled = cpu->sampled.items[--cpu->sampled.count];
        }
        for (struct watched *watched; (watched = next_arrival(cpu));)
            is_last ? watched_release(watched) : begin_sampling(cpu, watched);
    }
}

static bool start_errand(struct cpu *cpu, void (*work)(void *context), void *context)
{
    struct errand *errand =
        vector_reserve(&cpu->errands, cpu->errands.count + 1) ? errand_start(work, context) : NULL;
    return errand && vector_push(&cpu->errands, errand);
}

static struct error *start(const struct watch_options *options, struct store *store, void **state)
{
    (void)store;
    struct cpu *cpu = *state = malloc(sizeof(*cpu));
    if (!cpu)
        return error_no_memory();
    *cpu = (struct cpu){.options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
    cpu->no_ebpf = options->avoids_ebpf
                       ? error_new(ERROR_UNSUPPORTED, "--no-ebpf was given")
                       : stack_sampler_open(&ebpf_timers, options->hertz, &listener, &cpu->sampler);
    if (cpu->no_ebpf)
        options->say("gputap: sampling from outside, without native or kernel frames: %s",
                     cpu->no_ebpf->message);
    return cpu->no_ebpf || start_errand(cpu, sample_by_ebpf, cpu) ? NULL : error_no_memory();
}

struct assignment {
    struct cpu *cpu;
    struct watched *watched;
};

static void on_refusal(void *context, const char *reason)
{
    const struct watched *watched = context;
    store_status(watched->store, watched->handle, STORE_CPU, SOURCE_UNAVAILABLE, reason);
}

static void on_observed(void *context, int64_t from, int64_t to)
{
    const struct watched *watched = context;
    store_observed(watched->store, watched->handle, STORE_CPU, from, to);
}

static void sample_from_outside(void *context)
{
    SCOPED(memory) struct assignment *assignment = context;
    struct cpu *cpu = assignment->cpu;
    struct watched *watched = assignment->watched;
    polling_run(&(struct polling){.pid = watched->pid,
                                  .hertz = cpu->options->hertz,
                                  .most_load = MOST_LOAD,
                                  .why = cpu->no_ebpf->message,
                                  .ends = {&cpu->stops, &watched->has_ended},
                                  .context = watched,
                                  .listener = &listener,
                                  .refused = on_refusal,
                                  .observed = on_observed});
    watched_release(watched);
}

static bool assign(struct cpu *cpu, struct watched *watched)
{
    if (cpu->sampler) {
        pthread_mutex_lock(&cpu->lock);
        bool has_room = vector_push(&cpu->arrivals, watched);
        pthread_mutex_unlock(&cpu->lock);
        return has_room;
    }
    SCOPED(memory) struct assignment *assignment = malloc(sizeof(*assignment));
    if (!assignment)
        return false;
    *assignment = (struct assignment){cpu, watched};
    return start_errand(cpu, sample_from_outside, assignment) && TAKE(assignment);
}

static void add(void *cpu, struct watched *watched)
{
    if (assign(cpu, watched_hold(watched)))
        return;
    store_status(watched->store, watched->handle, STORE_CPU, SOURCE_UNAVAILABLE,
                 "gputap ran out of memory or threads; raise its limits");
    watched_release(watched);
}

static void finish_errands(struct cpu *cpu, int64_t deadline)
{
    for (size_t i = cpu->errands.count; i-- > 0;)
        if (errand_finish(cpu->errands.items[i], deadline))
            cpu->errands.items[i] = cpu->errands.items[--cpu->errands.count];
}

static void tick(void *cpu)
{
    finish_errands(cpu, 0);
}

static bool stop(void *state, int64_t deadline)
{
    struct cpu *cpu = state;
    cpu->stops = true;
    finish_errands(cpu, deadline);
    if (cpu->errands.count)
        return false;
    stack_sampler_close(cpu->sampler);
    error_free(cpu->no_ebpf);
    vector_free(&cpu->errands);
    vector_free(&cpu->sampled);
    vector_free(&cpu->arrivals);
    free(cpu);
    return true;
}

const struct watch_part cpu_part = {.start = start, .add = add, .tick = tick, .stop = stop};
