#include "host/stacks/stack_sources.h"

#include "base/clock.h"
#include "base/errand.h"
#include "host/stacks/polling.h"
#include "host/stacks/stack_sampler.h"

#define MOST_POLLING_LOAD 0.2 // of a core, for each process

struct sampled {
    struct sampler *sampler;
    size_t target;
    struct polling polling;
    struct errand *poller;
    bool has_timers;
    _Atomic bool stops;
};

struct stack_source {
    const struct sampler_options *options;
    int hertz;
    struct stack_sampler *timers; // NULL if it polls
    struct error *no_timers;
    VECTOR(struct sampled *) targets;
};

static void on_dropped(void *context, uint64_t count)
{
    const struct sampled *sampled = context;
    sampler_dropped(sampled->sampler, sampled->target, count);
}

static void on_sample(void *context, const struct stack_sample *sample)
{
    const struct sampled *sampled = context;
    sampler_stack(sampled->sampler, sampled->target, sample);
}

static void on_limitation(void *context, const char *text)
{
    const struct sampled *sampled = context;
    sampler_status(sampled->sampler, sampled->target, SOURCE_RECORDED, "%s", text);
}

static void on_refusal(void *context, const char *reason)
{
    const struct sampled *sampled = context;
    sampler_status(sampled->sampler, sampled->target, SOURCE_UNAVAILABLE, "%s", reason);
}

static const struct stack_listener listener = {on_sample, on_dropped, on_limitation};

static struct error *start_python(struct sampler *sampler, const struct sampler_options *options,
                                  void **state)
{
    (void)sampler;
    struct stack_source *source = *state = malloc(sizeof(*source));
    if (!source)
        return error_no_memory();
    *source = (struct stack_source){.options = options, .hertz = options->sampling.python_rate};
    return NULL;
}

static struct error *start_cpu(struct sampler *sampler, const struct sampler_options *options,
                               void **state)
{
    struct error *error = start_python(sampler, options, state);
    struct stack_source *source = *state;
    if (!source)
        return error;
    source->hertz = options->sampling.cpu_rate;
    error_free(stack_sampler_open(&ebpf_timers, source->hertz, &listener, &source->timers));
    if (!source->timers)
        source->no_timers =
            stack_sampler_open(&perf_timers, source->hertz, &listener, &source->timers);
    return error;
}

static void poll_process(void *polling)
{
    polling_run(polling);
}

static void begin(struct stack_source *source, struct sampled *sampled)
{
    SCOPED(error) struct error *error = NULL;
    if (source->timers) {
        error = stack_sampler_add(source->timers, sampled->polling.pid, sampled);
        sampled->has_timers = !error;
    } else if (!(sampled->poller = errand_start(poll_process, &sampled->polling))) {
        on_refusal(sampled, "gputap cannot start another thread; raise 'ulimit -u'");
    }
    if (error)
        on_refusal(sampled, error->message);
}

/** Waits for its poller only until the deadline. */
static void end(struct stack_source *source, struct sampled *sampled, int64_t deadline)
{
    sampled->stops = true;
    if (sampled->has_timers)
        stack_sampler_remove(source->timers, sampled->polling.pid);
    sampled->has_timers = false;
    if (sampled->poller && errand_finish(sampled->poller, deadline))
        sampled->poller = NULL;
}

static void add_target(struct sampler *sampler, struct stack_source *source)
{
    size_t index = source->targets.count;
    struct sampled *sampled = malloc(sizeof(*sampled));
    if (!sampled || !vector_push(&source->targets, sampled))
        return free(sampled);
    *sampled = (struct sampled){
        .sampler = sampler,
        .target = index,
        .polling = {.pid = source->options->targets[index].pid,
                    .hertz = source->hertz,
                    .most_load = MOST_POLLING_LOAD,
                    .why = source->no_timers ? source->no_timers->message : NULL,
                    .ends = {&sampled->stops, &sampled->stops},
                    .context = sampled,
                    .listener = &listener,
                    .refused = on_refusal},
    };
    if (source->options->targets[index].has_ended)
        return;
    // After an exec, the new program comes before the word that the old one has ended.
    for (size_t i = 0; i < index; i++)
        if (source->targets.items[i]->polling.pid == sampled->polling.pid)
            end(source, source->targets.items[i], 0);
    begin(source, sampled);
}

static void retarget(struct sampler *sampler, void *state)
{
    struct stack_source *source = state;
    VECTOR_EACH (sampled, &source->targets)
        if (source->options->targets[(*sampled)->target].has_ended)
            end(source, *sampled, 0);
    if (!sampler_is_wanted(sampler))
        return;
    for (size_t left = source->options->target_count - source->targets.count; left; left--)
        add_target(sampler, source);
}

static void sample(struct sampler *sampler, void *state)
{
    struct stack_source *source = state;
    retarget(sampler, source);
    if (source->timers)
        stack_sampler_poll(source->timers, 0);
}

static void stop(void *state)
{
    struct stack_source *source = state;
    VECTOR_EACH (sampled, &source->targets)
        (*sampled)->stops = true;
    VECTOR_EACH (sampled, &source->targets) {
        do
            end(source, *sampled, clock_now() + SECOND);
        while ((*sampled)->poller);
        free(*sampled);
    }
    stack_sampler_close(source->timers);
    error_free(source->no_timers);
    vector_free(&source->targets);
    free(source);
}

const struct sampler_type cpu_stack_sampler = {
    .interval = 10 * MILLISECOND,
    .start = start_cpu,
    .retarget = retarget,
    .sample = sample,
    .stop = stop,
};

const struct sampler_type python_stack_sampler = {
    .interval = 100 * MILLISECOND,
    .start = start_python,
    .retarget = retarget,
    .sample = sample,
    .stop = stop,
};
