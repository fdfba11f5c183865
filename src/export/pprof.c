// The Profile message of pprof's profile.proto. Each symbol is one function and one location.
#include "analysis/flame/sampled_stacks.h"
#include "analysis/samples/coverage.h"
#include "export/export.h"
#include "export/output.h"
#include "export/protobuf.h"
#include "trace/times.h"

// Field numbers
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_TIME_NANOS = 9,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum {
    VALUE_TYPE_TYPE = 1,
    VALUE_TYPE_UNIT
};
enum {
    SAMPLE_LOCATION_ID = 1,
    SAMPLE_VALUE,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_STR
};
enum {
    LOCATION_ID = 1,
    LOCATION_LINE = 4
};
enum {
    LINE_FUNCTION_ID = 1,
    LINE_LINE
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_FILENAME = 4,
    FUNCTION_START_LINE
};

struct profile {
    const struct trace *trace;
    struct buffer *out;
    bool has_one_measure;
    uint64_t string_count;
    uint64_t rank_key;
    struct map string_by_rank;
    struct map defined; // symbols
};

static void scoped_profile(struct profile *profile)
{
    map_free(&profile->string_by_rank);
    map_free(&profile->defined);
}

/** Fields may come in any order, so a string is written between the messages that use it. */
static uint64_t add_string(struct profile *profile, const char *text)
{
    protobuf_text(profile->out, PROFILE_STRING_TABLE, text);
    return profile->string_count++;
}

static uint64_t add_value_type(struct profile *profile, int field, enum measure measure)
{
    uint64_t type = add_string(profile, measure == MEASURE_GPU ? "gpu" : "cpu");
    uint64_t unit = add_string(profile, "nanoseconds");
    size_t message = protobuf_begin(profile->out, field);
    protobuf_integer(profile->out, VALUE_TYPE_TYPE, type);
    protobuf_integer(profile->out, VALUE_TYPE_UNIT, unit);
    protobuf_end(profile->out, message);
    return type;
}

static void define(struct profile *profile, uint32_t id)
{
    if (map_find(&profile->defined, id))
        return;
    struct buffer *out = profile->out;
    out->failed |= !map_put(&profile->defined, id, 1);
    const struct symbol *symbol = &profile->trace->symbols.items[id];
    uint64_t name = add_string(profile, stack_frame_name(symbol));
    uint64_t file = *symbol->file ? add_string(profile, symbol->file) : 0;
    size_t function = protobuf_begin(out, PROFILE_FUNCTION);
    protobuf_integer(out, FUNCTION_ID, id + 1);
    protobuf_integer(out, FUNCTION_NAME, name);
    protobuf_integer(out, FUNCTION_FILENAME, file);
    protobuf_integer(out, FUNCTION_START_LINE, symbol->line);
    protobuf_end(out, function);

    size_t location = protobuf_begin(out, PROFILE_LOCATION);
    protobuf_integer(out, LOCATION_ID, id + 1);
    size_t line = protobuf_begin(out, LOCATION_LINE);
    protobuf_integer(out, LINE_FUNCTION_ID, id + 1);
    protobuf_integer(out, LINE_LINE, symbol->line);
    protobuf_end(out, line);
    protobuf_end(out, location);
}

/** As text, since pprof takes a numeric label of 0 for none. */
static uint64_t rank_string(struct profile *profile, int32_t rank)
{
    const uint64_t *known = map_find(&profile->string_by_rank, rank);
    if (known)
        return *known;
    char text[16];
    snprintf(text, sizeof(text), "%d", rank);
    uint64_t string = add_string(profile, text);
    profile->out->failed |= !map_put(&profile->string_by_rank, rank, string);
    return string;
}

static void add_sample(struct profile *profile, const struct stacks *stacks,
                       const struct stack_node *leaf, enum measure shown)
{
    struct buffer *out = profile->out;
    uint64_t rank = leaf->rank == UNKNOWN ? 0 : rank_string(profile, leaf->rank);
    size_t sample = protobuf_begin(out, PROFILE_SAMPLE);
    size_t locations = protobuf_begin(out, SAMPLE_LOCATION_ID);
    for (const struct stack_node *node = leaf; node->parent;
         node = &stacks->nodes.items[node->parent])
        buffer_varint(out, node->symbol + 1);
    protobuf_end(out, locations);
    if (!profile->has_one_measure)
        protobuf_integer(out, SAMPLE_VALUE, leaf->time[!shown]);
    protobuf_integer(out, SAMPLE_VALUE, leaf->time[shown]);
    if (rank) {
        size_t label = protobuf_begin(out, SAMPLE_LABEL);
        protobuf_integer(out, LABEL_KEY, profile->rank_key);
        protobuf_integer(out, LABEL_STR, rank);
        protobuf_end(out, label);
    }
    protobuf_end(out, sample);
}

static void add_header(struct profile *profile, enum measure shown)
{
    const struct trace *trace = profile->trace;
    add_string(profile, "");
    profile->rank_key = add_string(profile, "rank");
    // Some readers show the last type, whatever the default is said to be.
    if (profile->has_one_measure)
        add_value_type(profile, PROFILE_PERIOD_TYPE, shown);
    else
        add_value_type(profile, PROFILE_SAMPLE_TYPE, !shown);
    protobuf_integer(profile->out, PROFILE_DEFAULT_SAMPLE_TYPE,
                     add_value_type(profile, PROFILE_SAMPLE_TYPE, shown));
    if (profile->has_one_measure && shown == MEASURE_GPU)
        protobuf_integer(profile->out, PROFILE_COMMENT, add_string(profile, GPU_ESTIMATE_NOTE));
    protobuf_integer(profile->out, PROFILE_DURATION_NANOS, trace->window.end - trace->window.start);
    const struct trace_anchor *anchor = trace->anchors.items;
    if (trace->anchors.count)
        protobuf_integer(profile->out, PROFILE_TIME_NANOS,
                         time_add(anchor->wall_time, trace->window.start - anchor->time));
}

static struct error *write_profile(const struct trace *trace, const struct stacks *stacks,
                                   enum measure shown, bool has_one_measure, struct output *output)
{
    SCOPED(profile)
    struct profile profile = {
        .trace = trace, .out = &output->pending, .has_one_measure = has_one_measure};
    add_header(&profile, shown);
    VECTOR_EACH (node, &stacks->nodes) {
        if (node->parent)
            define(&profile, node->symbol);
        if (node->time[MEASURE_CPU] || node->time[MEASURE_GPU])
            add_sample(&profile, stacks, node, shown);
        struct error *error = output_drain(output);
        if (error)
            return error;
    }
    return output_finish(output);
}

struct error *export_pprof(const struct trace *trace, struct export_request request)
{
    SCOPED(output) struct output output = {0};
    SCOPED(stacks) struct stacks stacks = {0};
    struct error *error = output_open(&output, request.fd, request.path, true);
    // Of a store, the one is measured and the other an estimate.
    bool has_one_measure = trace_is_history(trace);
    for (enum measure measure = MEASURE_CPU; !error && measure <= MEASURE_GPU; measure++)
        if (!has_one_measure || measure == request.measure)
            error = stacks_add(trace, request.rank, measure, &stacks);
    return error ?: write_profile(trace, &stacks, request.measure, has_one_measure, &output);
}

struct error *export_watched_pprof(const struct trace *trace, uint32_t process,
                                   struct export_request request, uint64_t *samples)
{
    SCOPED(output) struct output output = {0};
    SCOPED(stacks) struct stacks stacks = {0};
    struct error *error = output_open(&output, request.fd, request.path, true);
    if (error)
        return error;
    if (!vector_push(&stacks.nodes, (struct stack_node){0}) ||
        !vector_push(&stacks.nodes, (struct stack_node){.rank = UNKNOWN}))
        return error_no_memory();
    if ((error = sampled_add_watched(trace, process, request.measure, 1, &stacks)))
        return error;
    *samples = stacks.samples;
    return write_profile(trace, &stacks, request.measure, true, &output);
}
