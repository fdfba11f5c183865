#include "analysis/calls/suspensions.h"

#include "analysis/flame/stacks.h"
#include "analysis/places.h"
#include "analysis/stored_stacks.h"
#include "base/map.h"
#include "base/print.h"
#include "base/words.h"
#include "trace/cursor.h"
#include "trace/kept.h"
#include "trace/os_calls.h"

#define TOLD_REASONS 3

static const struct column columns[] = {
    {"pid", "PID"},       {"rank", "Rank"},   {"tid", "TID"},        {"thread", "Thread"},
    {"reason", "Reason"}, {"count", "Count"}, {"total_us", "Total"}, {"share", "Share"},
    {"max_us", "Max"},    {"call", "Call"},   {"location", NULL},    {NULL, "Mostly at"},
    {"stack", NULL},
};

struct suspension {
    const char *reason;
    int64_t count, total, max;
    uint32_t call, stack; // that took the most time, of those with a stack if any has one
    int64_t stack_time;
    struct map time_by_stack; // and call
};

typedef VECTOR(struct suspension) suspensions;

static void scoped_suspensions(suspensions *all)
{
    VECTOR_EACH (suspension, all)
        map_free(&suspension->time_by_stack);
    vector_free(all);
}

static bool add_call(suspensions *all, const char *reason, const struct event *call)
{
    size_t index = 0;
    while (index < all->count && strcmp(all->items[index].reason, reason) != 0)
        index++;
    if (index == all->count &&
        !vector_push(all, (struct suspension){.reason = reason, .stack_time = -1}))
        return false;
    struct suspension *suspension = &all->items[index];
    uint64_t *time = map_slot(&suspension->time_by_stack, map_pair(call->stack, call->symbol));
    if (!time)
        return false;
    int64_t sum = *time = time_add(*time, call->duration);
    suspension->count++;
    suspension->total = time_add(suspension->total, call->duration);
    suspension->max = MAX(suspension->max, call->duration);
    if (!call->stack == !suspension->stack ? sum > suspension->stack_time : call->stack) {
        suspension->stack_time = sum;
        suspension->stack = call->stack;
        suspension->call = call->symbol;
    }
    return true;
}

static bool is_runtimes(const struct symbol *symbol)
{
    return STARTS_WITH(basename(symbol->file), "libc.so", "libc-2.", "libpthread", "libstdc++") ||
           STARTS_WITH(symbol->name, "std::", "__gthread_");
}

/** Its Python line, or else the innermost function that is not the C or C++ library's. */
static const struct symbol *place_of(const struct trace *trace, uint32_t stack)
{
    uint32_t line = stack_line(trace, stack);
    for (; !line && stack; stack = trace->frames.items[stack].caller)
        if (!is_runtimes(&trace->symbols.items[trace->frames.items[stack].symbol]))
            line = trace->frames.items[stack].symbol;
    return &trace->symbols.items[line];
}

static struct table *frames_of(const struct trace *trace, uint32_t stack, struct buffer *scratch)
{
    struct table *frames = table_new_list();
    for (; stack; stack = trace->frames.items[stack].caller) {
        scratch->size = 0;
        print_folded_frame(scratch, &trace->symbols.items[trace->frames.items[stack].symbol]);
        TABLE_ADD(frames, cell_text(buffer_string(scratch)));
    }
    return frames;
}

static struct error *add_row(const struct trace *trace, const struct trace_track *track,
                             const struct suspension *suspension, int64_t recorded,
                             struct table *table)
{
    const struct trace_process *process = &trace->processes.items[track->process];
    const struct symbol *place = place_of(trace, suspension->stack);
    SCOPED(buffer) struct buffer full = {0};
    SCOPED(buffer) struct buffer brief = {0};
    struct table *frames = frames_of(trace, suspension->stack, &full);
    if (!frames)
        return error_no_memory();
    TABLE_ADD(table, cell_id(process->pid), cell_id(process->rank), cell_id(track->id),
              cell_text(track->name), cell_text(suspension->reason), cell_count(suspension->count),
              cell_time(suspension->total), cell_share(MIN(suspension->total, recorded), recorded),
              cell_time(suspension->max), cell_text(trace->symbols.items[suspension->call].name),
              cell_text(place->line ? place_in_full(place, &full) : place->name),
              cell_text(place->line ? place_in_brief(place, &brief) : place->name),
              cell_table(frames));
    return full.failed || brief.failed ? error_no_memory() : NULL;
}

static struct error *add_thread(const struct trace *trace, uint32_t track, int64_t recorded,
                                struct table *table)
{
    SCOPED(suspensions) suspensions all = {0};
    SCOPED(cursor)
    struct cursor *calls = cursor_open(trace, select_tracks(&track, 1, KIND_BIT(EVENT_OS_CALL)));
    int64_t covered = INT64_MIN;
    for (const struct event *call; (call = cursor_next(calls));) {
        if (event_end(call) <= covered) // a signal handler's
            continue;
        covered = event_end(call);
        if (!add_call(&all, trace_text_arg(trace, call->args, OS_CALL_REASON) ?: "", call))
            return error_no_memory();
    }
    struct error *error = cursor_failure(calls);
    VECTOR_EACH (suspension, &all)
        error = error ?: add_row(trace, &trace->tracks.items[track], suspension, recorded, table);
    return error;
}

struct error *suspensions_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    int64_t recorded;
    struct error *error = kept_time_of_trace(trace, &recorded);
    for (uint32_t track = 0; track < trace->tracks.count && !error; track++)
        if (trace->tracks.items[track].type == TRACK_THREAD &&
            trace->parts.items[trace->tracks.items[track].process].kinds & KIND_BIT(EVENT_OS_CALL))
            error = add_thread(trace, track, recorded, table);
    if (error)
        return error;
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

static int64_t integer_at(const struct table *rows, size_t row, const char *column)
{
    return table_cell(rows, row, column).integer;
}

/** A row of the main thread that most often waited for one thing; failing that, of any thread. */
static size_t most_telling(const struct table *rows)
{
    size_t best = 0;
    int64_t most = 0;
    for (size_t row = 0; row < rows->rows.count; row++) {
        if (integer_at(rows, row, "tid") == integer_at(rows, row, "pid") &&
            integer_at(rows, row, "count") > most) {
            most = integer_at(rows, row, "count");
            best = row;
        }
    }
    return best;
}

// Most other threads wait for work, which says nothing.
void suspensions_sum_up(const struct table *rows, struct buffer *out)
{
    size_t chosen = most_telling(rows), told = 0;
    long long tid = integer_at(rows, chosen, "tid"), pid = integer_at(rows, chosen, "pid");
    struct cell rank = table_cell(rows, chosen, "rank"); // nodes may have the same PIDs
    buffer_printf(out, "%s %lld", tid == pid ? "the main thread of PID" : "thread", tid);
    if (rank.type != CELL_NULL)
        buffer_printf(out, " (rank %lld)", (long long)rank.integer);
    buffer_text(out, " waited: ");
    for (size_t row = 0; row < rows->rows.count && told < TOLD_REASONS; row++) {
        if (integer_at(rows, row, "tid") != tid || integer_at(rows, row, "pid") != pid ||
            integer_at(rows, row, "rank") != rank.integer)
            continue;
        struct cell reason = table_cell(rows, row, "reason"),
                    place = table_cell(rows, row, "location");
        buffer_printf(out, "%s%s ", told++ ? "; " : "",
                      reason.type == CELL_NULL ? "other" : reason.text);
        print_duration(out, integer_at(rows, row, "total_us"));
        if (place.type != CELL_NULL)
            buffer_printf(out, " at %s", *place.text == '/' ? basename(place.text) : place.text);
    }
}
