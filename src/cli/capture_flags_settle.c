// The options of a recording verb taken together: contradictions, and defaults.
#include <signal.h>

#include "base/clock.h"
#include "cli/capture_flags_given.h"
#include "record/files/output_name.h"
#include "wire/gpu.h"

#define ATTACH_DURATION (2 * SECOND)
#define STEP_TIMEOUT (60 * SECOND)
#define USUAL_SLOW_STEPS 5
#define USUAL_WAIT_FOR_SLOW_STEPS (60 * SECOND)
#define SLOW_STEPS_BY_TIME 100
#define OSRT_THRESHOLD 1000
#define OSRT_BACKTRACE_THRESHOLD 80000
#define CPU_RATE 500
#define PYTHON_RATE 200

static struct error *refuse_without(const struct given_flags *given, enum flag flag,
                                    bool has_partner, const char *partner)
{
    return !given->values[flag] || has_partner
               ? NULL
               : error_new(ERROR_USAGE, "%s goes with %s; add that, or leave it out",
                           given->names[flag], partner);
}

static struct error *refuse_both(const struct given_flags *given, enum flag one, enum flag other)
{
    return error_new(ERROR_USAGE, "%s and %s each say what to record; give one of them",
                     given->names[one], given->names[other]);
}

static void switch_source(const struct given_flags *given, enum flag flag, int source,
                          uint32_t *sources)
{
    if (flag_is_true(given, flag))
        *sources |= SOURCE_BIT(source) | all_sources[source].needs;
    else if (given->values[flag])
        *sources &= ~SOURCE_BIT(source);
}

static uint32_t default_sources(const struct given_flags *given)
{
    bool samples = flag_is_true(given, FLAG_PYTHON_SAMPLING);
    uint32_t sources = DEFAULT_SOURCES & ~(samples ? SOURCE_BIT(WIRE_SOURCE_PYSTACK) : 0);
    if (given->verb != FOR_ATTACH)
        sources |= SOURCE_BIT(WIRE_SOURCE_NVTX);
    // Memory needs every Python call, and an unbroken record.
    if (given->verb == FOR_PROFILE && !samples && !given->values[FLAG_SLOWER_THAN])
        sources |= SOURCE_BIT(WIRE_SOURCE_MEMORY);
    return sources;
}

static struct error *settle_sources(const struct given_flags *given,
                                    struct capture_options *capture)
{
    struct wire_settings *settings = &capture->settings;
    if (!given->values[FLAG_TRACE])
        capture->sources |= default_sources(given);
    if (capture->gpu_fields)
        capture->sources |= SOURCE_BIT(SOURCE_DCGM);
    if (settings->trigger == WIRE_TRIGGER_NVTX)
        capture->sources |= SOURCE_BIT(WIRE_SOURCE_NVTX);
    switch_source(given, FLAG_HEAP, WIRE_SOURCE_HEAP, &capture->sources);
    switch_source(given, FLAG_GPU_MEMORY, WIRE_SOURCE_MEMORY, &capture->sources);
    settings->traces_forks = flag_is_true(given, FLAG_FORKS);
    settings->flushes_on_synchronize = flag_is_true(given, FLAG_FLUSH);
    if (!given->values[FLAG_OSRT_THRESHOLD])
        settings->osrt_threshold = OSRT_THRESHOLD;
    if (!given->values[FLAG_OSRT_BACKTRACE])
        settings->osrt_backtrace_threshold = OSRT_BACKTRACE_THRESHOLD;
    // What `launch` is given, `start` may complete.
    bool is_open = given->verb == FOR_LAUNCH;
    bool has_osrt = is_open || capture->sources & SOURCE_BIT(WIRE_SOURCE_OSRT);
    bool has_gpu = is_open || capture->sources & SOURCE_BIT(WIRE_SOURCE_GPU);
    return refuse_without(given, FLAG_OSRT_THRESHOLD, has_osrt, "-t osrt")
               ?: refuse_without(given, FLAG_OSRT_BACKTRACE, has_osrt, "-t osrt")
               ?: refuse_without(given, FLAG_FLUSH, has_gpu || !settings->flushes_on_synchronize, "-t cuda");
}

static struct error *settle_sampling(const struct given_flags *given,
                                     struct capture_options *capture)
{
    if (given->values[FLAG_SAMPLE] && strcasecmp(given->values[FLAG_SAMPLE], "none") == 0)
        capture->sources &= ~SOURCE_BIT(SOURCE_CPU_SAMPLES);
    else if (given->values[FLAG_SAMPLE])
        capture->sources |= SOURCE_BIT(SOURCE_CPU_SAMPLES);
    switch_source(given, FLAG_PYTHON_SAMPLING, SOURCE_PYTHON_SAMPLES, &capture->sources);
    switch_source(given, FLAG_HOST_MEMORY, SOURCE_HOST_MEMORY, &capture->sources);
    bool cpu = capture->sources & SOURCE_BIT(SOURCE_CPU_SAMPLES);
    bool python = capture->sources & SOURCE_BIT(SOURCE_PYTHON_SAMPLES);
    struct sampling_options *sampling = &capture->sampling;
    sampling->cpu_rate = !cpu ? 0 : sampling->cpu_rate ?: CPU_RATE;
    sampling->python_rate = !python ? 0 : sampling->python_rate ?: PYTHON_RATE;
    return refuse_without(given, FLAG_SAMPLE_RATE, cpu, "-s cpu")
               ?: refuse_without(given, FLAG_PYTHON_RATE, python, "--python-sampling");
}

static struct error *settle_slow_steps(enum flag_verb verb, struct capture_options *capture)
{
    if (capture->skip)
        return error_new(ERROR_USAGE, "--skip does not go with --slower-than; leave it out");
    if (capture->steps > MOST_SLOW_STEPS)
        return error_new(ERROR_USAGE, "--slower-than keeps at most %d steps; lower --steps",
                         MOST_SLOW_STEPS);
    if (capture->sources & (SOURCE_BIT(WIRE_SOURCE_MEMORY) | SOURCE_BIT(WIRE_SOURCE_HEAP)))
        return error_new(ERROR_USAGE, "memory needs an unbroken record, which --slower-than does "
                                      "not keep; list the other sources with -t");
    capture->slow_steps = capture->steps
                              ?: capture->duration ? SLOW_STEPS_BY_TIME
                                                   : USUAL_SLOW_STEPS;
    // A launched job may still be loading after that long.
    if (!capture->steps && !capture->duration && verb == FOR_ATTACH)
        capture->duration = USUAL_WAIT_FOR_SLOW_STEPS;
    capture->steps = 0;
    return NULL;
}

static struct error *settle_engine(struct capture_options *capture)
{
    const char *what = capture->slower_than        ? "wait for slow steps"
                       : capture->rotation         ? "rotate"
                       : capture->settings.trigger ? "follow a capture range"
                                                   : NULL;
    if (what && capture->engine == WIRE_ENGINE_TORCH)
        return error_new(ERROR_USAGE,
                         "torch.profiler holds all its events until it stops, so it cannot %s; "
                         "leave out --engine torch",
                         what);
    if (what)
        capture->engine = WIRE_ENGINE_NATIVE;
    return NULL;
}

static struct error *settle_range(const struct given_flags *given, struct capture_options *capture)
{
    enum wire_trigger trigger = capture->settings.trigger;
    if (given->verb == FOR_ATTACH && given->values[FLAG_RANGE_NAME] && !trigger)
        return error_new(ERROR_USAGE, "-p names an NVTX range, and goes with -c nvtx; a PID needs "
                                      "no option, as in 'gputap attach 1234'");
    if (trigger == WIRE_TRIGGER_NVTX && !given->values[FLAG_RANGE_NAME])
        return error_new(ERROR_USAGE, "-c nvtx needs the range's name; add -p NAME");
    const enum flag rivals[] = {FLAG_STEPS, FLAG_SLOWER_THAN, FLAG_ROTATION};
    for (size_t i = 0; trigger && i < COUNT_OF(rivals); i++)
        if (given->values[rivals[i]])
            return refuse_both(given, FLAG_RANGE, rivals[i]);
    if (trigger && capture->duration)
        return refuse_both(given, FLAG_RANGE, FLAG_DURATION);
    if (trigger && !given->values[FLAG_RANGE_END])
        capture->ranges = 1;
    capture->settings.range_count = capture->ranges;
    // A `start` inherits the name from `launch`, whether or not it follows ranges.
    bool may_name = trigger == WIRE_TRIGGER_NVTX || given->verb & (FOR_LAUNCH | FOR_START);
    return refuse_without(given, FLAG_RANGE_NAME, may_name, "-c nvtx")
               ?: refuse_without(given, FLAG_RANGE_END, trigger, "-c");
}

static struct error *settle_window(const struct given_flags *given, struct capture_options *capture)
{
    if (capture->rotation && (capture->steps || capture->slower_than))
        return refuse_both(given, FLAG_ROTATION, capture->steps ? FLAG_STEPS : FLAG_SLOWER_THAN);
    if (capture->rotation && !capture->duration)
        return error_new(ERROR_USAGE, "--trace-rotation needs each file's duration; add -d");
    if (capture->slower_than)
        return settle_slow_steps(given->verb, capture);
    if (capture->steps && capture->duration)
        return error_new(ERROR_USAGE,
                         "give -d or --steps, not both; --timeout limits a wait for steps");
    if ((given->values[FLAG_SKIP] || given->values[FLAG_TIMEOUT]) && !capture->steps)
        return error_new(ERROR_USAGE, "--skip and --timeout go with --steps");
    if (given->verb == FOR_ATTACH && !capture->settings.trigger) {
        capture->duration = capture->duration ?: ATTACH_DURATION;
        capture->step_timeout = capture->step_timeout ?: STEP_TIMEOUT;
    }
    return NULL;
}

static struct error *settle_signal(const struct given_flags *given, struct capture_request *request)
{
    const char *end = given->values[FLAG_RANGE_END];
    bool shuts_down = end && strstr(end, "shutdown");
    if (given->verb == FOR_ATTACH && (shuts_down || request->kill_signal))
        return error_new(ERROR_USAGE, "attach never signals the job; leave out %s",
                         shuts_down ? "the shutdown of --capture-range-end" : "--kill");
    bool lets_run = (end && !shuts_down) || request->capture.rotation;
    if (lets_run && request->kill_signal)
        return error_new(ERROR_USAGE, "%s %s lets the job run on; leave out --kill",
                         given->names[end ? FLAG_RANGE_END : FLAG_ROTATION],
                         end ?: given->values[FLAG_ROTATION]);
    if (!given->values[FLAG_KILL] && !lets_run && (shuts_down || given->verb == FOR_PROFILE))
        request->kill_signal = SIGTERM;
    return NULL;
}

/** Graphs are mostly captured early on, before a capture that begins later. */
static struct error *settle_graphs(const struct given_flags *given, struct capture_request *request)
{
    const struct capture_options *capture = &request->capture;
    bool lasts = given->verb == FOR_LAUNCH && given->values[FLAG_GRAPHS];
    bool waits = given->verb == FOR_PROFILE && capture->delay &&
                 capture->sources & SOURCE_BIT(WIRE_SOURCE_GPU);
    if (!lasts && !waits)
        return NULL;
    return flag_add_variables(
        "-e", lasts ? WIRE_GRAPHS_VARIABLE "=all" : WIRE_GRAPHS_VARIABLE "=first", request);
}

struct error *flags_settle(const struct given_flags *given, struct capture_request *request)
{
    request->output = given->values[FLAG_OUTPUT];
    request->force = flag_is_true(given, FLAG_FORCE);
    request->session = given->values[FLAG_SESSION];
    request->ssh = given->values[FLAG_SSH];
    if (given->values[FLAG_STATS])
        request->prints_summary = flag_is_true(given, FLAG_STATS) ? CHOICE_YES : CHOICE_NO;
    if (request->ssh && request->node_mode)
        return error_new(ERROR_USAGE,
                         "--ssh and --multi-node-mode each choose the nodes; give one");
    // On other nodes, in a session and with -e, the pattern's variables are not ours.
    bool is_here =
        !request->ssh && !request->node_mode && given->verb != FOR_START && !request->variables[0];
    struct error *error =
        is_here && request->output ? output_pattern_check(request->output, NULL) : NULL;
    struct capture_options *capture = &request->capture;
    return error ?: settle_sources(given, capture) ?: settle_sampling(given, capture)
               ?: settle_range(given, capture) ?: settle_engine(capture)
               ?: settle_window(given, capture) ?: settle_signal(given, request) ?: settle_graphs(given, request);
}
