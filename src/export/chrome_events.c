// Events as Kineto writes them, with an arrow from each launch to its GPU work.
#include "base/print.h"
#include "export/chrome.h"
#include "export/export.h"
#include "trace/allocations.h"

static const struct {
    const char *phase, *category;
} styles[EVENT_KIND_COUNT] = {
    [EVENT_PYTHON] = {"X", "python_function"},
    [EVENT_C_CALL] = {"X", "python_function"},
    [EVENT_MODULE] = {"X", "python_function"},
    [EVENT_GC] = {"X", "python_function"},
    [EVENT_OPERATOR] = {"X", "cpu_op"},
    [EVENT_RANGE] = {"X", "user_annotation"},
    [EVENT_STEP] = {"X", "user_annotation"},
    [EVENT_RUNTIME_API] = {"X", "cuda_runtime"},
    [EVENT_DRIVER_API] = {"X", "cuda_driver"},
    [EVENT_KERNEL] = {"X", "kernel"},
    [EVENT_COPY] = {"X", "gpu_memcpy"},
    [EVENT_SET] = {"X", "gpu_memset"},
    [EVENT_SYNC] = {"X", "cuda_sync"},
    [EVENT_COLLECTIVE] = {"X", "collective"},
    [EVENT_MARK] = {"i", "cpu_instant_event"},
    [EVENT_COUNTER] = {"C", "counter"},
    [EVENT_FLOW] = {"s", "flow"},
    [EVENT_SAMPLE] = {"i", "sample"},
    [EVENT_OBSERVED] = {"X", "observed"},
    [EVENT_ALLOCATION] = {"i", "allocation"},
    [EVENT_GAP] = {"i", "dropped"},
    [EVENT_FRAME] = {"X", "sampled_frame"},
    [EVENT_OS_CALL] = {"X", "os_runtime"},
};

struct open_span {
    int64_t end;
    uint64_t id;
};

struct span_stack {
    VECTOR(struct open_span) spans;
};

struct launch {
    int64_t start;
    uint64_t operator_id;
    uint32_t track;
    bool has_arrow;
};

struct process_export {
    struct chrome *chrome;
    struct buffer *out;
    uint64_t link_base; // links are unique within a process, but ids must be within the file
    struct span_stack python, operators; // of the track at hand
    VECTOR(struct launch) launches;
    struct map launch_by_link;
};

static void scoped_process_export(struct process_export *export)
{
    vector_free(&export->python.spans);
    vector_free(&export->operators.spans);
    vector_free(&export->launches);
    map_free(&export->launch_by_link);
}

/** `key` is a member's name with all its punctuation. */
static void print_member(struct buffer *out, const char *key, int64_t value)
{
    buffer_text(out, key);
    print_integer(out, value);
}

/** The id of the innermost span that is still running at `time`, or 0. */
static uint64_t running_at(struct span_stack *stack, int64_t time)
{
    while (stack->spans.count && vector_last(&stack->spans)->end <= time)
        stack->spans.count--;
    return stack->spans.count ? vector_last(&stack->spans)->id : 0;
}

static uint64_t enter(struct process_export *export, struct span_stack *stack,
                      const struct event *event)
{
    struct open_span span = {event_end(event), ++export->chrome->last_id};
    running_at(stack, event->start);
    export->out->failed |= !vector_push(&stack->spans, span);
    return span.id;
}

static struct launch *find_launch(struct process_export *export, const struct event *event)
{
    const uint64_t *index = map_find(&export->launch_by_link, event->link);
    return index ? &export->launches.items[*index] : NULL;
}

static void print_python_name(struct buffer *out, const struct symbol *symbol)
{
    print_json_escaped(out, symbol->file);
    print_member(out, "(", symbol->line);
    buffer_text(out, "): ");
    print_json_escaped(out, symbol->name);
}

static void print_name(struct process_export *export, const struct event *event)
{
    const struct trace *trace = export->chrome->trace;
    const struct symbol *symbol = &trace->symbols.items[export_name_of(trace, event)];
    struct buffer *out = export->out;
    buffer_text(out, ",\"name\":\"");
    if (event->kind == EVENT_STEP) {
        print_member(out, "ProfilerStep#", event->value);
    } else if (event->kind == EVENT_C_CALL) {
        buffer_text(out, "<built-in function ");
        print_json_escaped(out, symbol->name);
        buffer_text(out, ">");
    } else if ((event->kind == EVENT_PYTHON && *symbol->name) ||
               (event->kind == EVENT_FRAME && symbol->line)) {
        print_python_name(out, symbol);
    } else {
        print_json_escaped(out, *symbol->name ? symbol->name : styles[event->kind].category);
    }
    buffer_text(out, "\"");
}

static void print_python_members(struct process_export *export, const struct event *event)
{
    uint64_t parent = running_at(&export->python, event->start);
    print_member(export->out, "\"Python id\":", enter(export, &export->python, event));
    if (parent)
        print_member(export->out, ",\"Python parent id\":", parent);
    else
        buffer_text(export->out, ",\"Python parent id\":null");
}

static void print_site(struct process_export *export, const struct event *event)
{
    if (!event->site)
        return;
    buffer_text(export->out, ",\"Call stack\":\"");
    print_python_name(export->out, &export->chrome->trace->symbols.items[event->site]);
    buffer_text(export->out, "\"");
}

static void print_operator_members(struct process_export *export, const struct event *event)
{
    print_member(export->out, "\"External id\":", enter(export, &export->operators, event));
    if (event->kind == EVENT_OPERATOR && event->value > 0)
        print_member(export->out, ",\"Sequence number\":", event->value - 1);
    if (event->flags & EVENT_BACKWARD)
        buffer_text(export->out, ",\"Fwd thread id\":1");
    print_site(export, event);
}

static void print_api_members(struct process_export *export, const struct event *event)
{
    struct launch launch = {.start = event->start,
                            .operator_id = running_at(&export->operators, event->start),
                            .track = event->track};
    print_member(export->out, "\"External id\":", launch.operator_id);
    if (!event->link)
        return;
    print_member(export->out, ",\"correlation\":", export->link_base + event->link);
    if (!map_find(&export->launch_by_link, event->link))
        export->out->failed |=
            !vector_push(&export->launches, launch) ||
            !map_put(&export->launch_by_link, event->link, export->launches.count - 1);
}

static void print_gpu_members(struct process_export *export, const struct event *event)
{
    const struct trace_track *track = &export->chrome->trace->tracks.items[event->track];
    const struct launch *launch = find_launch(export, event);
    struct buffer *out = export->out;
    print_member(out, "\"External id\":", launch ? launch->operator_id : 0);
    print_member(out, ",\"device\":", track->device);
    print_member(out, ",\"stream\":", track->type == TRACK_STREAM ? track->id : UNKNOWN);
    if (event->link)
        print_member(out, ",\"correlation\":", export->link_base + event->link);
    if (event->kind != EVENT_COPY && event->kind != EVENT_SET)
        return;
    print_member(out, ",\"bytes\":", event->value);
    buffer_text(out, ",\"memory bandwidth (GB/s)\":");
    print_json_real(out, event->duration ? (double)event->value / event->duration : 0);
}

static void print_allocation_members(struct buffer *out, const struct event *event)
{
    print_member(out, "\"Bytes\":", event->value);
    if (event->link)
        print_member(out, ",\"Addr\":", event->link);
}

static void print_collective_members(struct buffer *out, const struct event *event)
{
    print_member(out, "\"bytes\":", event->value);
    if (event->link)
        print_member(out, ",\"Sequence number\":", event->link);
}

static void print_value(struct buffer *out, const struct event *event)
{
    buffer_text(out, "\"value\":");
    double real;
    memcpy(&real, &event->value, sizeof(real));
    if (event->flags & EVENT_REAL_VALUE)
        print_json_real(out, real);
    else
        print_integer(out, event->value);
}

static void print_args(struct process_export *export, const struct event *event)
{
    buffer_text(export->out, ",\"args\":{");
    if (event_is(event, PYTHON_KINDS))
        print_python_members(export, event);
    else if (event_is(event, OPERATOR_KINDS | KIND_BIT(EVENT_STEP)))
        print_operator_members(export, event);
    else if (event_is(event, API_KINDS))
        print_api_members(export, event);
    else if (event_is(event, LAUNCHED_KINDS))
        print_gpu_members(export, event);
    else if (event->kind == EVENT_ALLOCATION)
        print_allocation_members(export->out, event);
    else if (event->kind == EVENT_COLLECTIVE)
        print_collective_members(export->out, event);
    else
        print_value(export->out, event);
    if (event->kind == EVENT_OS_CALL)
        print_site(export, event);
    if (event->flags & EVENT_OPEN_END)
        buffer_text(export->out, ",\"finished\":false");
    // Each member of a counter's args would be drawn as a series.
    if (event->args && event->kind != EVENT_COUNTER)
        chrome_print_args(export->chrome, event->args);
    buffer_text(export->out, "}");
}

static void print_arrow_end(struct process_export *export, uint32_t track, int64_t time,
                            const struct event *event, bool is_head)
{
    const char *category = event->kind == EVENT_FLOW ? "flow" : "ac2g";
    struct buffer *out = export->out;
    chrome_begin_event(export->chrome, is_head ? "f" : "s", export->chrome->rows[track], time);
    print_member(out, ",\"id\":", export->link_base + event->link);
    buffer_printf(out, ",\"cat\":\"%s\",\"name\":\"%s\"%s}", category, category,
                  is_head ? ",\"bp\":\"e\"" : "");
}

/** Off a thread, a range is none of the job's own calls, and must not read back as one. */
static const char *category_of(const struct trace *trace, const struct event *event)
{
    enum track_type type = trace->tracks.items[event->track].type;
    // Only torch's own go by Kineto's name and category.
    if (event->kind == EVENT_ALLOCATION &&
        strcmp(trace->symbols.items[event->symbol].name, ALLOCATION_NAME) == 0)
        return styles[EVENT_MARK].category;
    if (event->kind != EVENT_RANGE || type == TRACK_THREAD)
        return styles[event->kind].category;
    return type == TRACK_STREAM ? "gpu_user_annotation" : "overhead";
}

static void print_event(struct process_export *export, const struct event *event)
{
    if (event->kind == EVENT_FLOW) {
        print_arrow_end(export, event->track, event->start, event, event->flags & EVENT_FLOW_END);
        return;
    }
    struct buffer *out = export->out;
    const char *phase = styles[event->kind].phase;
    chrome_begin_event(export->chrome, phase, export->chrome->rows[event->track], event->start);
    if (*phase == 'X') {
        buffer_text(out, ",\"dur\":");
        print_microseconds(out, event->duration);
    }
    buffer_text(out, ",\"cat\":\"");
    buffer_text(out, category_of(export->chrome->trace, event));
    buffer_text(out, *phase == 'i' ? "\",\"s\":\"t\"" : "\"");
    print_name(export, event);
    print_args(export, event);
    buffer_text(out, "}");

    struct launch *launch = event_is(event, LAUNCHED_KINDS) ? find_launch(export, event) : NULL;
    if (!launch)
        return;
    if (!launch->has_arrow)
        print_arrow_end(export, launch->track, launch->start, event, false);
    launch->has_arrow = true;
    print_arrow_end(export, event->track, event->start, event, true);
}

static struct error *write_track(struct process_export *export, uint32_t track, uint64_t kinds)
{
    export->python.spans.count = export->operators.spans.count = 0;
    SCOPED(cursor)
    struct cursor *events = cursor_open(export->chrome->trace, select_tracks(&track, 1, kinds));
    for (const struct event *event; (event = cursor_next(events));) {
        print_event(export, event);
        struct error *error = output_drain(&export->chrome->output);
        if (error)
            return error;
    }
    return cursor_failure(events);
}

struct error *chrome_write_events(struct chrome *chrome, uint32_t process, uint32_t ordinal)
{
    SCOPED(process_export)
    struct process_export export = {
        .chrome = chrome, .out = &chrome->output.pending, .link_base = (uint64_t)ordinal << 32};
    // GPU work comes second, when its launches are known.
    const uint64_t passes[] = {TIMELINE_KINDS & ~LAUNCHED_KINDS, LAUNCHED_KINDS};
    for (size_t pass = 0; pass < COUNT_OF(passes); pass++) {
        VECTOR_EACH (track, &chrome->trace->parts.items[process].tracks) {
            struct error *error = write_track(&export, *track, passes[pass]);
            if (error)
                return error;
        }
    }
    return NULL;
}
