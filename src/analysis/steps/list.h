// The steps of one process, in order of time.
#pragma once

#include "base/table.h"
#include "trace/cursor.h"

struct step_list {
    VECTOR(struct event) steps;
};

/** Fills a zeroed list. */
struct error *step_list_read(const struct trace *trace, uint32_t process, struct step_list *list);

/** The index of the step that was running at `time`, or the number of steps if none was. */
size_t step_list_find(const struct step_list *list, int64_t time);

/**
 * GPU work belongs to the step that launched it. Without a launch in the trace it was launched
 * earlier, and has no step; only if the process has no API calls at all does its own start decide.
 */
static inline bool unlaunched_work_has_step(const struct trace *trace, uint32_t process)
{
    return !(trace->parts.items[process].kinds & API_KINDS);
}

static inline void scoped_step_list(struct step_list *list)
{
    vector_free(&list->steps);
}

static inline bool step_is_whole(const struct event *step)
{
    return !(step->flags & (EVENT_OPEN_START | EVENT_OPEN_END));
}

struct cell step_loss(const struct trace *trace, const struct event *step);

/** An integer argument, as a count; null if absent. */
struct cell cell_of_arg(const struct trace *trace, uint32_t args, const char *key);
