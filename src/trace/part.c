#include "trace/part.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/print.h"
#include "trace/cursor.h"
#include "trace/cut.h"
#include "trace/kinds.h"
#include "trace/part_request.h"
#include "trace/wall_time.h"

#define LISTED_PIDS 8

static struct trace *new_part(int64_t start, int64_t end, uint64_t kinds)
{
    SCOPED(memory) struct trace *part = calloc(1, sizeof(*part));
    if (!part || !(part->cut = malloc(sizeof(*part->cut))))
        return NULL;
    *part->cut = (struct trace_cut){.start = start, .end = end, .kinds = kinds};
    return TAKE(part);
}

static int64_t length_of(const struct trace *trace)
{
    return trace->window.end - trace->window.start;
}

/** "rank 3", "ranks 0-3,7" or "no ranks". */
static void print_ranks(struct buffer *out, const struct trace *trace)
{
    SCOPED(vector) VECTOR(int32_t) ranks = {0};
    bool several = false;
    VECTOR_EACH (process, &trace->processes) {
        if (process->rank < 0)
            continue;
        several |= ranks.count && ranks.items[0] != process->rank;
        out->failed |= !vector_push(&ranks, process->rank);
    }
    buffer_text(out, several ? "ranks " : ranks.count ? "rank " : "no ranks");
    print_ranges(out, ranks.items, ranks.count);
}

static struct error *choose_ranks(const struct trace *trace, const char *list, bool *keeps)
{
    memset(keeps, !list, trace->processes.count);
    for (struct rank_range range; list && ranks_next(&list, &range);) {
        bool found = false;
        for (uint32_t id = 0; id < trace->processes.count; id++) {
            int32_t rank = trace->processes.items[id].rank;
            if (rank >= range.first && rank <= range.last)
                found = keeps[id] = true;
        }
        if (found)
            continue;
        SCOPED(buffer) struct buffer text = {0};
        if (range.last > range.first)
            buffer_printf(&text, " to %" PRId64, range.last);
        buffer_text(&text, "; it has ");
        print_ranks(&text, trace);
        return error_new(ERROR_NOT_FOUND, "the %s has no rank %" PRId64 "%s",
                         trace->store ? "store" : "trace", range.first, buffer_string(&text));
    }
    return NULL;
}

int64_t process_began(const struct trace *trace, const struct trace_process *process)
{
    const struct arg *began = trace_arg(trace, process->args, "began", ARG_INTEGER);
    return began ? time_clamp(began->integer) : 0;
}

bool process_began_at(const struct trace *trace, const struct trace_process *process, int64_t time)
{
    return llabs(process_began(trace, process) - time_clamp(time)) < BEGAN_TOLERANCE;
}

/** "PID 42", or "PIDs 42, 57 and 9 more". */
static void print_pids(struct buffer *out, const struct trace *trace, const bool *chosen)
{
    size_t count = 0;
    for (uint32_t id = 0; id < trace->processes.count; id++)
        count += !chosen || chosen[id];
    buffer_text(out, count > 1 ? "PIDs " : count ? "PID " : "no process");
    for (uint32_t id = 0, listed = 0; id < trace->processes.count && listed < LISTED_PIDS; id++)
        if (!chosen || chosen[id])
            buffer_printf(out, "%s%d", listed++ ? ", " : "", trace->processes.items[id].pid);
    if (count > LISTED_PIDS)
        buffer_printf(out, " and %zu more", count - LISTED_PIDS);
}

static struct error *no_pid(const struct trace *trace, int64_t pid, const bool *keeps,
                            const struct trace_window *window)
{
    SCOPED(buffer) struct buffer text = {0};
    if (trace->store) {
        buffer_text(&text, " from ");
        print_wall_period(&text, window->start, window->end);
    }
    buffer_text(&text, "; it has ");
    print_pids(&text, trace, keeps);
    return error_new(ERROR_NOT_FOUND, "the %s has no PID %" PRId64 "%s",
                     trace->store ? "store" : "trace", pid, buffer_string(&text));
}

/** Narrows `keeps`. */
static struct error *choose_pids(const struct trace *trace, const struct part_request *request,
                                 const struct trace_window *window, bool *keeps)
{
    const char *list = request->pids;
    SCOPED(memory) bool *listed = calloc(trace->processes.count + 1, sizeof(*listed));
    if (!listed)
        return error_no_memory();
    for (struct rank_range range; list && ranks_next(&list, &range);) {
        bool found = false;
        for (uint32_t id = 0; id < trace->processes.count; id++) {
            const struct trace_process *process = &trace->processes.items[id];
            if (keeps[id] && process->pid >= range.first && process->pid <= range.last &&
                (!request->began || process_began_at(trace, process, request->began)))
                found = listed[id] = true;
        }
        if (!found)
            return no_pid(trace, range.first, keeps, window);
    }
    if (list)
        memcpy(keeps, listed, trace->processes.count);
    return NULL;
}

/** The segments of a store also hold processes that came later, or had gone. */
static void leave_out_absent(const struct trace *trace, const struct trace_cut *cut, bool *keeps)
{
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        int64_t first = INT64_MAX, last = INT64_MIN;
        VECTOR_EACH (track, &trace->parts.items[id].tracks) {
            const size_t *chunks = &trace->storage->first_chunk[stored_track(trace, *track)];
            for (size_t at = chunks[0]; at < chunks[1]; at++) {
                first = MIN(first, chunk_start(&trace->storage->chunks.items[at]));
                last = MAX(last, chunk_end(&trace->storage->chunks.items[at]));
            }
        }
        keeps[id] &= first > last || cut_keeps(cut, first, last);
    }
}

static uint64_t kinds_without(uint32_t sources)
{
    uint64_t kinds = ALL_KINDS;
    for (int i = 0; part_sources[i].name; i++)
        kinds &= sources >> i & 1 ? ~part_sources[i].kinds : ALL_KINDS;
    return kinds;
}

static void switch_off(struct trace *part, const char *name)
{
    VECTOR_EACH (source, &part->sources)
        if (strcmp(source->name, name) == 0)
            *source = (struct trace_source){source->process, name, SOURCE_OFF,
                                            "left out of this part by --without", 0};
}

/** With enough digits to tell apart the edges of a part of that length. */
static void print_offset(struct buffer *out, int64_t offset, int64_t length)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    double number = offset;
    for (; number >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        number /= 1000;
    int digits = 3;
    for (int64_t rest = offset / MAX(length, 1); rest; rest /= 10)
        digits++;
    buffer_printf(out, "%.*g %s", MAX(digits, number >= 1000 ? 9 : 3), number,
                  offset ? units[unit] : "s");
}

static void describe(struct trace *part, const struct trace *whole,
                     const struct part_request *request)
{
    struct buffer *words = &part->cut->words;
    if (length_of(part) < length_of(whole) && whole->store) {
        print_wall_period(words, part->window.start, part->window.end);
    } else if (length_of(part) < length_of(whole)) {
        print_offset(words, part->window.start - part->origin, length_of(part));
        buffer_text(words, " to ");
        print_offset(words, part->window.end - part->origin, length_of(part));
        buffer_text(words, " of ");
        print_duration(words, length_of(whole));
    }
    if (request->ranks) {
        buffer_text(words, words->size ? "; " : "");
        print_ranks(words, part);
    }
    if (request->pids) {
        buffer_text(words, words->size ? "; " : "");
        print_pids(words, part, NULL);
    }
    const char *before = words->size ? "; without " : "without ";
    for (int i = 0; part_sources[i].name; i++) {
        if (!(request->without >> i & 1))
            continue;
        buffer_printf(words, "%s%s", before, part_sources[i].name);
        before = ", ";
        switch_off(part, part_sources[i].name);
        if (strcmp(part_sources[i].name, "shapes") == 0) {
            part->cut->drops_shapes = true;
            switch_off(part, "flops");
        }
    }
    part->part = buffer_string(words);
}

static struct error *no_time(const struct trace *whole, const struct part_request *request)
{
    SCOPED(buffer) struct buffer length = {0};
    print_duration(&length, length_of(whole));
    const char *from = request->from.text ? request->from.text : "0";
    return error_new(ERROR_NOT_FOUND, "no time lies from %s to %s: the recording lasts %s%s", from,
                     request->to.text ? request->to.text : "the end", buffer_string(&length),
                     request->from.value && !from[strspn(from, "0123456789.")]
                         ? ", and a bare number is seconds"
                         : "");
}

static struct error *no_events(const struct trace *part, const struct trace *whole)
{
    if (whole->store)
        return error_new(ERROR_NOT_FOUND, "the store has nothing of %s; nothing was watched then",
                         part->part);
    uint64_t kinds = 0;
    VECTOR_EACH (parts, &whole->parts)
        kinds |= parts->kinds;
    SCOPED(buffer) struct buffer has = {0};
    print_grouped(&has, whole->events);
    buffer_text(&has, " events in ");
    print_duration(&has, length_of(whole));
    buffer_text(&has, ", ");
    print_ranks(&has, whole);
    const char *before = ", from ";
    for (const struct part_source *source = part_sources; source->name; source++) {
        if (kinds & source->kinds) {
            buffer_printf(&has, "%s%s", before, source->name);
            before = ", ";
        }
    }
    return error_new(ERROR_NOT_FOUND, "the part (%s) has no events; the whole trace has %s",
                     part->part, buffer_string(&has));
}

static bool is_on_clock(struct part_edge edge)
{
    return edge.kind != EDGE_OFFSET && edge.kind != EDGE_PERCENT;
}

/** Both edges, from the start of the trace's window. */
static struct error *find_edges(const struct trace *whole, struct part_request request,
                                int64_t *from, int64_t *to)
{
    int64_t length = length_of(whole), start = 0;
    bool on_clock = is_on_clock(request.from) || is_on_clock(request.to);
    if (on_clock && !trace_wall_offset(whole, &start))
        return error_new(ERROR_NOT_FOUND, "the trace does not say when it was recorded; give "
                                          "--from and --to from its start, such as 2s");
    start = time_add(start, whole->window.start);
    bool is_offset = request.from.kind == EDGE_OFFSET && request.from.value;
    struct part_request fixed = request;
    part_request_fix(&fixed, start, time_add(start, length));
    *from = MAX(0, MIN(fixed.from.instant - start, length));
    *to = fixed.to.text ? MAX(0, MIN(fixed.to.instant - start, length)) : length;
    if (*from < *to || (!length && !is_offset))
        return NULL;
    return on_clock ? part_no_period(&fixed, "trace", start, time_add(start, length))
                    : no_time(whole, &request);
}

struct error *part_no_period(const struct part_request *fixed, const char *what, int64_t start,
                             int64_t end)
{
    SCOPED(buffer) struct buffer text = {0};
    buffer_text(&text, fixed->from.text ? "from " : "before ");
    if (fixed->from.text && fixed->to.text)
        print_wall_period(&text, fixed->from.instant, fixed->to.instant);
    else
        print_wall_time(&text, fixed->from.text ? fixed->from.instant : fixed->to.instant);
    buffer_text(&text, fixed->to.text ? "; it covers " : " on; it covers ");
    print_wall_period(&text, start, end);
    return error_new(ERROR_NOT_FOUND, "the %s has nothing %s", what, buffer_string(&text));
}

struct error *trace_borrow_part(const struct trace *whole, const struct part_request *request,
                                struct trace **out)
{
    *out = NULL;
    int64_t length = length_of(whole), start = whole->window.start, from = 0, to = 0;
    struct error *error = find_edges(whole, *request, &from, &to);
    if (error || (!from && to == length && !request->ranks && !request->pids && !request->without))
        return error;

    // GPU work may lie outside the window, and belongs to the part at that end.
    const struct trace_cut *outer =
        whole->cut ?: &(struct trace_cut){INT64_MIN, INT64_MAX, .kinds = ALL_KINDS};
    SCOPED(trace)
    struct trace *part =
        new_part(from ? start + from : outer->start, to < length ? start + to : outer->end,
                 outer->kinds & kinds_without(request->without));
    SCOPED(memory) bool *keeps = malloc(whole->processes.count + 1);
    if (!part || !keeps)
        return error_no_memory();
    part->cut->without = request->without;
    struct trace_window window = {start + from, start + to, to < length ? "" : whole->window.note};
    if ((error = choose_ranks(whole, request->ranks, keeps)))
        return error;
    if (whole->store)
        leave_out_absent(whole, part->cut, keeps);
    if ((error = choose_pids(whole, request, &window, keeps)) ||
        (error = cut_fill(part, whole, keeps)))
        return error;
    part->window = window;
    describe(part, whole, request);
    if (part->cut->words.failed)
        return error_no_memory();
    if (!part->events)
        return no_events(part, whole);
    *out = TAKE(part);
    return NULL;
}

struct error *trace_take_part(struct trace **trace, const struct part_request *request)
{
    (*trace)->stated_peak = request->peak;
    struct trace *part;
    struct error *error = trace_borrow_part(*trace, request, &part);
    if (part) {
        part->cut->owned = *trace;
        *trace = part;
    }
    return error;
}

struct error *part_visit_earlier(const struct trace *part, uint32_t process, uint64_t kinds,
                                 bool (*visit)(void *context, const struct event *event),
                                 void *context)
{
    if (!part->cut || part->cut->start == INT64_MIN)
        return NULL;
    struct trace_cut cut = *part->cut;
    cut.start = INT64_MIN;
    struct trace longer = *part;
    longer.cut = &cut;
    struct selection earlier = select_process(part, process, kinds);
    earlier.end = part->cut->start - 1;
    SCOPED(cursor) struct cursor *events = cursor_open(&longer, earlier);
    for (const struct event *event; (event = cursor_next(events));)
        if (!cut_keeps(part->cut, event->start, event_end(event)) && !visit(context, event))
            return error_no_memory();
    return cursor_failure(events);
}
