#include "analysis/timeline/lane.h"

#include <inttypes.h>

#include "analysis/calls/roles.h"
#include "analysis/gpu/kernel_names.h"
#include "trace/allocations.h"

enum lane_type lane_type_of(enum track_type track, enum event_kind kind)
{
    switch (kind) {
    case EVENT_STEP:
        return LANE_STEPS;
    case EVENT_GAP:
        return LANE_GAPS;
    case EVENT_MARK:
        return LANE_MARKERS;
    case EVENT_COUNTER:
        return LANE_COUNTER;
    case EVENT_ALLOCATION:
        return LANE_MEMORY;
    case EVENT_FLOW:
        return LANE_FLOWS;
    case EVENT_KERNEL:
    case EVENT_COPY:
    case EVENT_SET:
        return LANE_STREAM;
    case EVENT_OBSERVED:
        return LANE_ANNOTATIONS;
    default:
        return track == TRACK_THREAD ? LANE_THREAD : LANE_ANNOTATIONS;
    }
}

uint32_t lane_series_of(const struct trace *trace, const struct event *event)
{
    if (event->kind != EVENT_ALLOCATION)
        return event->kind == EVENT_COUNTER ? event->symbol : 0;
    struct allocation_facts facts = allocation_facts_of(trace, event);
    return facts.allocator * MEMORY_SERIES_DEVICES + (facts.device + 1);
}

struct selection lane_selection(const struct lane *lane)
{
    uint64_t kinds = 0;
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (lane_type_of(lane_track(lane)->type, kind) == lane->type)
            kinds |= KIND_BIT(kind);
    return lane->type == LANE_MEMORY ? select_process(lane->trace, lane_track(lane)->process, kinds)
                                     : select_tracks(&lane->track, 1, kinds & DRAWN_KINDS);
}

static bool communicates(enum event_kind kind, const char *name)
{
    if (kind == EVENT_KERNEL)
        return kernel_class_of(name) == KERNEL_COMM;
    return KIND_BIT(kind) & OPERATOR_KINDS ? operator_communicates(name) : kind == EVENT_COLLECTIVE;
}

bool lane_index_names(struct lane *lane)
{
    VECTOR_EACH (name, &lane->names) {
        uint32_t number = name - lane->names.items;
        name->communicates = communicates(name->kind, lane_name_symbol(lane, number)->name);
        if (!map_put(&lane->name_ids, name_key(name->id, name->kind), number))
            return false;
    }
    return true;
}

const char *lane_name_kind(const struct lane *lane, uint32_t name)
{
    return drawn_kind_name(lane->names.items[name].kind, lane_name_symbol(lane, name));
}

const char *lane_short_name(const struct lane *lane, uint32_t name, struct buffer *scratch)
{
    if (lane->names.items[name].kind != EVENT_KERNEL)
        return NULL;
    return kernel_short_name(lane_name_symbol(lane, name)->name, scratch);
}

const struct symbol *lane_name_symbol(const struct lane *lane, uint32_t name)
{
    const struct lane_name *entry = &lane->names.items[name];
    return &lane->trace->symbols.items[entry->kind == EVENT_STEP ? 0 : entry->id];
}

const char *lane_name_text(const struct lane *lane, uint32_t name, struct buffer *scratch)
{
    const struct lane_name *entry = &lane->names.items[name];
    if (entry->kind == EVENT_STEP) {
        scratch->size = 0;
        buffer_printf(scratch, "Step %" PRId64, entry->id);
        return buffer_string(scratch);
    }
    const char *text = lane_name_symbol(lane, name)->name;
    return *text                      ? text
           : entry->kind == EVENT_GAP ? "Dropped events"
                                      : event_kind_names[entry->kind];
}

void lane_free(struct lane *lane)
{
    VECTOR_EACH (block, &lane->blocks) {
        vector_free(&block->carried);
        vector_free(&block->names);
    }
    VECTOR_EACH (level, &lane->levels)
        vector_free(&level->pages);
    vector_free(&lane->blocks);
    vector_free(&lane->levels);
    vector_free(&lane->names);
    map_free(&lane->name_ids);
}

void lanes_free(struct lanes *lanes)
{
    VECTOR_EACH (lane, &lanes->all)
        lane_free(lane);
    vector_free(&lanes->all);
}
