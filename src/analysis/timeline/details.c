#include "analysis/timeline/details.h"

#include "analysis/steps/list.h"
#include "analysis/timeline/json.h"
#include "analysis/timeline/links.h"
#include "trace/args_json.h"

const char *const detail_names[DETAIL_COUNT] = {"step",  "file",  "line",       "note", "args",
                                                "stack", "links", "more_links", "ncu"};

/** `event` is GPU work only if that has no launch. */
static void print_step(struct inquiry *inquiry, const struct found *event, struct buffer *out)
{
    struct found step = {0};
    EACH_SIBLING(lane, inquiry->timeline, event->lane)
    if (lane->type == LANE_STEPS && !step.lane)
        step = find_innermost(inquiry, lane, event->span.start);
    if (event->span.kind == EVENT_STEP)
        step = *event;
    if (found_is(event, GPU_WORK_KINDS) &&
        !unlaunched_work_has_step(event->lane->trace, lane_track(event->lane)->process))
        step.lane = NULL;
    if (step.lane)
        print_integer(out, step.span.value);
    else
        buffer_text(out, "null");
}

static void print_args(const struct found *event, struct buffer *out)
{
    const struct trace *trace = event->lane->trace;
    const struct span *span = &event->span;
    SCOPED(buffer) struct buffer members = {0};
    print_json_members(&members, &trace->args.items[span->args]);
    buffer_text(out, "{");
    if (members.size)
        buffer_append(out, members.data + 1, members.size - 1);
    out->failed |= members.failed;
    uint64_t sized = KIND_BIT(EVENT_COPY) | KIND_BIT(EVENT_SET) | KIND_BIT(EVENT_COLLECTIVE);
    if (lane_is_counter(event->lane)) {
        put_key(out, "value");
        print_json_real(out, span->reading);
    } else if (span->kind == EVENT_GAP) {
        put_integer(out, "dropped", span->value);
    } else if (found_is(event, sized) && span->value &&
               !trace_arg(trace, span->args, "bytes", ARG_INTEGER)) {
        put_integer(out, "bytes", span->value);
    }
    buffer_text(out, "}");
}

static void print_frame(const char *name, const struct symbol *place, struct buffer *out)
{
    put_item(out);
    buffer_text(out, "{");
    put_text(out, "name", name);
    put_text(out, "file", place->file);
    put_id(out, "line", place->line ? (int64_t)place->line : UNKNOWN);
    buffer_text(out, "}");
}

/** Returns whether there was any frame. */
static bool print_frames(const struct found_list *callers, struct buffer *out)
{
    size_t before = out->size;
    const struct symbol *site = NULL; // the line that made the innermost call so far
    VECTOR_EACH (caller, &callers->all) {
        const struct symbol *own = lane_name_symbol(caller->lane, caller->span.name);
        bool holds_site =
            site && caller->span.kind == EVENT_PYTHON && !strcmp(site->file, own->file);
        if (found_is(caller, PYTHON_KINDS))
            print_frame(own->name, holds_site ? site : own, out);
        if (caller->span.kind == EVENT_PYTHON)
            site = NULL;
        if (!site && caller->span.site)
            site = &caller->lane->trace->symbols.items[caller->span.site];
    }
    if (site && *site->file)
        print_frame(site->name, site, out);
    return out->size > before;
}

/** Returns whether the stack is that of the forward pass. */
static bool print_stack(struct inquiry *inquiry, const struct found *event,
                        const struct found_list *callers, struct buffer *out)
{
    const struct trace *trace = event->lane->trace;
    buffer_text(out, "[");
    for (uint32_t id = event->span.stack; id; id = trace->frames.items[id].caller) {
        const struct symbol *symbol = &trace->symbols.items[trace->frames.items[id].symbol];
        print_frame(symbol->name, symbol, out);
    }
    SCOPED(found_list) struct found_list earlier = {0};
    if (!event->span.stack && !print_frames(callers, out)) {
        struct found forward = forward_of(inquiry, callers);
        if (forward.lane)
            find_callers(inquiry, &forward, &earlier);
    }
    bool is_forwards = print_frames(&earlier, out);
    buffer_text(out, "]");
    return is_forwards;
}

static void print_links(const struct links *links, struct buffer *out)
{
    buffer_text(out, "[");
    for (size_t i = 0; i < links->count; i++) {
        put_item(out);
        buffer_text(out, "{");
        put_text(out, "relation", links->items[i].relation);
        put_place_members(out, &links->items[i].to);
        buffer_text(out, "}");
    }
    buffer_text(out, "]");
}

static void print_text_or_null(struct buffer *out, const char *text)
{
    if (*text)
        print_json_text(out, text);
    else
        buffer_text(out, "null");
}

static void print_note(const struct found *event, const struct found *launch,
                       bool has_forwards_stack, struct buffer *out)
{
    SCOPED(buffer) struct buffer note = {0};
    if (event->span.flags & EVENT_OPEN_START)
        buffer_text(&note, " It was already running when the recording began.");
    if (event->span.flags & EVENT_OPEN_END)
        buffer_text(&note, " It was still running when the recording ended.");
    if (found_is(event, GPU_WORK_KINDS) && !launch->lane)
        buffer_text(&note, " Its launch is not in the trace.");
    if (found_is(event, GPU_WORK_KINDS) && launch->lane && event->span.start < launch->span.start) {
        buffer_text(&note, " It is stamped ");
        print_duration(&note, launch->span.start - event->span.start);
        buffer_text(&note, " before its launch: the clocks of GPU and host disagree.");
    }
    if (has_forwards_stack)
        buffer_text(&note, " The stack is that of its forward operator.");
    const char *text = buffer_string(&note);
    print_text_or_null(out, text + (*text == ' '));
}

void details_fill(struct inquiry *inquiry, const struct found *event, struct details *details)
{
    struct buffer *json = details->json;
    for (int i = 0; i < DETAIL_COUNT; i++)
        json[i].size = 0;
    struct found on_host = found_is(event, LAUNCHED_KINDS) ? launch_of(inquiry, event) : *event;
    SCOPED(found_list) struct found_list callers = {0};
    if (on_host.lane && on_host.lane->type == LANE_THREAD)
        find_callers(inquiry, &on_host, &callers);
    struct links links;
    links_of(inquiry, event, &callers, &links);

    const struct symbol *symbol = lane_name_symbol(event->lane, event->span.name);
    print_step(inquiry, on_host.lane ? &on_host : event, &json[DETAIL_STEP]);
    print_text_or_null(&json[DETAIL_FILE], symbol->file);
    if (symbol->line)
        print_integer(&json[DETAIL_LINE], symbol->line);
    else
        buffer_text(&json[DETAIL_LINE], "null");
    print_args(event, &json[DETAIL_ARGS]);
    bool has_forwards_stack = print_stack(inquiry, event, &callers, &json[DETAIL_STACK]);
    print_note(event, &on_host, has_forwards_stack, &json[DETAIL_NOTE]);
    print_links(&links, &json[DETAIL_LINKS]);
    buffer_text(&json[DETAIL_MORE_LINKS], links.has_more ? "true" : "false");
    ncu_print(inquiry, &details->ncu, event, &json[DETAIL_NCU]);
    for (int i = 0; i < DETAIL_COUNT; i++)
        inquiry_expect(inquiry, !json[i].failed);
}

void scoped_details(struct details *details)
{
    for (int i = 0; i < DETAIL_COUNT; i++)
        buffer_free(&details->json[i]);
    scoped_ncu_memory(&details->ncu);
}
