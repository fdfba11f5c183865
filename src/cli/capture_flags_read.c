// The value of each option of the recording verbs, on its own.
#include "base/clock.h"
#include "base/words.h"
#include "cli/capture_flags_given.h"
#include "cli/values.h"
#include "host/gpu/fields.h"
#include "trace/part_request.h"

#define FARTHEST_START_S 3600
#define HIGHEST_CPU_RATE 8000
#define HIGHEST_PYTHON_RATE 2000

static struct error *read_engine(const char *text, enum wire_engine_request *engine)
{
    static const char *const names[] = {[WIRE_ENGINE_AUTOMATIC] = "auto",
                                        [WIRE_ENGINE_NATIVE] = "native",
                                        [WIRE_ENGINE_TORCH] = "torch"};
    for (*engine = 0; *engine < COUNT_OF(names); ++*engine)
        if (strcmp(text, names[*engine]) == 0)
            return NULL;
    return error_new(ERROR_USAGE, "unknown engine '%s'; choose auto, native or torch", text);
}

static struct error *read_rate(const char *name, const char *text, size_t highest, size_t *rate)
{
    SCOPED(error) struct error *error = parse_count(name, text, 1, rate);
    return error || *rate > highest
               ? error_new(ERROR_USAGE, "%s takes 1 to %zu samples a second, not '%s'", name,
                           highest, text)
               : NULL;
}

static struct error *read_list(const char *name, const char *text, const char **list)
{
    const char *rest = text;
    while (ranks_next(&rest, &(struct rank_range){0}))
        continue;
    *list = text;
    return *rest || rest == text
               ? error_new(ERROR_USAGE, "%s takes numbers and ranges, such as 0-3,7, not '%s'",
                           name, text)
               : NULL;
}

static struct error *read_range_name(const char *name, const char *text,
                                     struct wire_settings *settings)
{
    if (!*text || *text == '@' || strlen(text) >= sizeof(settings->range))
        return error_new(ERROR_USAGE,
                         "%s takes an NVTX range as MESSAGE, MESSAGE@DOMAIN or MESSAGE@*, in under "
                         "%zu bytes",
                         name, sizeof(settings->range));
    memcpy(settings->range, text, strlen(text) + 1);
    return NULL;
}

static struct error *read_start(const char *name, const char *text, int64_t *start)
{
    char *end;
    double left = strtod(text, &end) - (double)clock_read(CLOCK_REALTIME) / SECOND;
    if (end == text || *end || !(left > -FARTHEST_START_S && left < FARTHEST_START_S))
        return error_new(ERROR_USAGE,
                         "%s takes seconds since 1970, as from 'date +%%s', within %d s of now, "
                         "not '%s'",
                         name, FARTHEST_START_S, text);
    *start = clock_now() + (int64_t)(left * SECOND);
    return NULL;
}

static struct error *read_range_end(const char *name, const char *text, size_t *ranges)
{
    const char *colon = strchr(text, ':');
    *ranges = strcmp(text, "stop") == 0 || strcmp(text, "stop-shutdown") == 0;
    if (*ranges || strcmp(text, "repeat") == 0)
        return NULL;
    if (STARTS_WITH(text, "repeat:", "repeat-shutdown:"))
        return parse_count("the N of repeat:N", colon + 1, 1, ranges);
    return error_new(
        ERROR_USAGE,
        "%s takes stop, stop-shutdown, repeat, repeat:N or repeat-shutdown:N, not '%s'", name,
        text);
}

struct error *flag_add_variables(const char *name, const char *text,
                                 struct capture_request *request)
{
    if (*text == '=' || text[strcspn(text, "=,")] != '=')
        return error_new(ERROR_USAGE, "%s takes variables as A=B,C=D, not '%s'", name, text);
    for (size_t i = 0; i < MOST_VARIABLES; i++) {
        if (!request->variables[i]) {
            request->variables[i] = text;
            return NULL;
        }
    }
    return error_new(ERROR_USAGE, "%s was given over %d times; join the variables with commas",
                     name, MOST_VARIABLES);
}

static struct error *read_pytorch(const char *name, const char *text, uint32_t *sources)
{
    SCOPED(memory) char *copy = strdup(text);
    struct error *error = copy ? NULL : error_no_memory();
    for (char *rest = copy, *word; !error && (word = strsep(&rest, ","));) {
        int choice = 0;
        error = parse_choice(name, word, "none|autograd-nvtx|functions-trace|autograd-shapes-nvtx",
                             &choice);
        *sources |= (choice ? SOURCE_BIT(WIRE_SOURCE_TORCH) : 0) |
                    (choice == 3 ? SOURCE_BIT(WIRE_SOURCE_SHAPES) : 0);
    }
    return error;
}

static struct error *read_choice(const struct given_flags *given, enum flag flag,
                                 struct capture_request *request)
{
    const char *name = given->names[flag], *text = given->values[flag];
    int choice = 0;
    struct error *error = NULL;
    if (flag == FLAG_RANGE) {
        error = parse_choice(name, text, "none|nvtx|cudaProfilerApi", &choice);
        request->capture.settings.trigger = choice;
    } else if (flag == FLAG_NODES) {
        error = parse_choice(name, text, "none|mpirun|ray", &choice);
        request->node_mode = choice;
    } else if (flag == FLAG_EXPORT) {
        static const char *const formats[] = {NULL, "sqlite", "chrome", "perfetto"};
        error = parse_choice(name, text, "none|sqlite|chrome|perfetto", &choice);
        request->export_format = formats[choice];
    } else if (flag == FLAG_WAIT) {
        error = parse_choice(name, text, "all|primary", &choice);
        request->leaves_orphans = choice;
    } else if (flag == FLAG_SAMPLE) {
        error = parse_choice(name, text, "none|cpu|process-tree", &choice);
    } else if (flag == FLAG_GRAPHS) {
        error = parse_choice(name, text, "node|graph", &choice);
    }
    return error;
}

struct error *flag_read(const struct given_flags *given, enum flag flag,
                        struct capture_request *request)
{
    const char *name = given->names[flag], *text = given->values[flag];
    struct capture_options *capture = &request->capture;
    bool is_true = flag_is_true(given, flag);
    switch (flag) {
    case FLAG_TRACE:
        return strcmp(text, "none") == 0 ? NULL : sources_parse(text, &capture->sources);
    case FLAG_PYTORCH:
        return read_pytorch(name, text, &capture->sources);
    case FLAG_ENGINE:
        return read_engine(text, &capture->engine);
    case FLAG_DURATION:
        return given->verb == FOR_ATTACH ? parse_time(name, text, &capture->duration)
                                         : parse_time_or_zero(name, text, &capture->duration);
    case FLAG_DELAY:
        return parse_time_or_zero(name, text, &capture->delay);
    case FLAG_START_AT:
        return read_start(name, text, &capture->start_at);
    case FLAG_STEPS:
        return parse_count(name, text, 1, &capture->steps);
    case FLAG_SKIP:
        return parse_count(name, text, 0, &capture->skip);
    case FLAG_TIMEOUT:
        return parse_time(name, text, &capture->step_timeout);
    case FLAG_SLOWER_THAN:
        return parse_time(name, text, &capture->slower_than);
    case FLAG_STEP_ENTRY:
        capture->step_entry = text;
        return check_step_entry(text);
    case FLAG_DCGM_FIELDS:
        capture->gpu_fields = text;
        return gpu_fields_parse(text, &(struct gpu_fields){0});
    case FLAG_ROTATION:
        return parse_count(name, text, 1, &capture->rotation);
    case FLAG_RANGE_NAME:
        return read_range_name(name, text, &capture->settings);
    case FLAG_RANGE_END:
        return read_range_end(name, text, &capture->ranges);
    case FLAG_KILL:
        return parse_signal(name, text, &request->kill_signal);
    case FLAG_OSRT_THRESHOLD:
        return parse_short_time(name, text, &capture->settings.osrt_threshold);
    case FLAG_OSRT_BACKTRACE:
        return parse_short_time(name, text, &capture->settings.osrt_backtrace_threshold);
    case FLAG_SAMPLE_RATE:
        return read_rate(name, text, HIGHEST_CPU_RATE, &capture->sampling.cpu_rate);
    case FLAG_PYTHON_RATE:
        return read_rate(name, text, HIGHEST_PYTHON_RATE, &capture->sampling.python_rate);
    case FLAG_RANKS:
        return read_list(name, text, &request->ranks);
    case FLAG_GPUS:
        return read_list(name, text, &request->gpus);
    case FLAG_VARIABLE:
        return flag_add_variables(name, text, request);
    case FLAG_SHOW_OUTPUT:
        return is_true ? NULL
                       : error_new(ERROR_USAGE,
                                   "the program's output is always passed through; "
                                   "redirect it in the shell instead of %s false",
                                   name);
    case FLAG_STOP_ON_EXIT:
        return is_true ? NULL
                       : error_new(ERROR_USAGE,
                                   "recording always ends with the program; leave "
                                   "out %s false",
                                   name);
    case FLAG_HELP:
        request->wants_help = true;
        return NULL;
    default:
        return read_choice(given, flag, request);
    }
}
