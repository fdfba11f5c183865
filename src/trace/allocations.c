#include "trace/allocations.h"

#include <string.h>

#include "abi/torch_memory.h"

static const struct {
    const char *name, *event_name;
} allocators[ALLOCATOR_COUNT] = {
    [ALLOCATOR_TORCH] = {"torch", ALLOCATION_NAME},
    [ALLOCATOR_DRIVER] = {"driver", "[driver memory]"},
    [ALLOCATOR_POOLS] = {"pools", "[pool memory]"},
    [ALLOCATOR_SYSTEM] = {"system", "[system memory]"},
};

static enum allocator allocator_named(const char *name)
{
    for (int allocator = 0; allocator < ALLOCATOR_COUNT; allocator++)
        if (strcmp(name, allocators[allocator].name) == 0)
            return allocator;
    return ALLOCATOR_TORCH;
}

struct allocation_facts allocation_facts_of(const struct trace *trace, const struct event *event)
{
    struct allocation_facts facts = {.allocated = UNKNOWN, .reserved = UNKNOWN};
    int64_t device = trace->tracks.items[event->track].device;
    bool on_host = false;
    const struct arg_list *args = &trace->args.items[event->args];
    for (const struct arg *arg = args->items; args->count && arg < args->items + args->count;
         arg++) {
        if (arg->type == ARG_TEXT && strcmp(arg->key, "Allocator") == 0)
            facts.allocator = allocator_named(arg->text);
        else if (arg->type != ARG_INTEGER)
            continue;
        else if (strcmp(arg->key, "Device Type") == 0)
            on_host = arg->integer == TORCH_DEVICE_CPU;
        else if (strcmp(arg->key, "Device Id") == 0)
            device = arg->integer;
        else if (strcmp(arg->key, "Total Allocated") == 0)
            facts.allocated = MAX(arg->integer, UNKNOWN);
        else if (strcmp(arg->key, "Total Reserved") == 0)
            facts.reserved = MAX(arg->integer, UNKNOWN);
    }
    facts.device = on_host || device < 0 || device > MAX_ALLOCATION_DEVICE ? UNKNOWN : device;
    // torch keeps no cache on the host, and writes 0.
    if (facts.device == UNKNOWN)
        facts.reserved = UNKNOWN;
    return facts;
}

void allocation_describe(struct trace_writer *writer, struct allocation_facts facts,
                         struct event *event)
{
    struct arg args[5] = {
        {"Device Type", ARG_INTEGER,
         .integer = facts.device == UNKNOWN ? TORCH_DEVICE_CPU : TORCH_DEVICE_CUDA},
        {"Device Id", ARG_INTEGER, .integer = facts.device},
    };
    size_t count = 2;
    if (facts.allocated != UNKNOWN)
        args[count++] = (struct arg){"Total Allocated", ARG_INTEGER, .integer = facts.allocated};
    if (facts.reserved != UNKNOWN)
        args[count++] = (struct arg){"Total Reserved", ARG_INTEGER, .integer = facts.reserved};
    if (facts.allocator != ALLOCATOR_TORCH)
        args[count++] =
            (struct arg){"Allocator", ARG_TEXT, .text = allocators[facts.allocator].name};
    event->kind = EVENT_ALLOCATION;
    event->symbol = trace_writer_symbol(
        writer, &(struct symbol){.name = allocators[facts.allocator].event_name});
    event->args = facts.allocated == UNKNOWN && facts.reserved == UNKNOWN
                      ? trace_writer_args(writer, args, count)
                      : trace_writer_fleeting_args(writer, args, count);
}
