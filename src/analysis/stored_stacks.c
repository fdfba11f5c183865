#include "analysis/stored_stacks.h"

#include "analysis/places.h"
#include "base/words.h"

static bool is_python(const struct symbol *symbol)
{
    return ends_with(symbol->file, ".py") || *symbol->file == '<';
}

/** Or the engine's own work between two nodes. */
static bool is_backward_node(const struct symbol *symbol)
{
    return starts_with(symbol->name, "torch::autograd::") &&
           CONTAINS(symbol->name, "::apply(", "::Engine::evaluate_function(");
}

uint32_t frame_walk_next(struct frame_walk *walk)
{
    while (walk->next) {
        struct stack_frame frame = walk->trace->frames.items[walk->next];
        walk->next = frame.caller;
        if (frame.symbol &&
            (!walk->skips_native || is_python(&walk->trace->symbols.items[frame.symbol])))
            return frame.symbol;
    }
    return 0;
}

struct frame_walk frame_walk_begin(const struct trace *trace, uint32_t stack)
{
    return (struct frame_walk){trace, stack,
                               frame_walk_next(&(struct frame_walk){trace, stack, true})};
}

uint32_t stack_line(const struct trace *trace, uint32_t stack)
{
    struct frame_walk walk = frame_walk_begin(trace, stack);
    uint32_t innermost = 0;
    for (uint32_t id; (id = frame_walk_next(&walk));) {
        const struct symbol *symbol = &trace->symbols.items[id];
        if (walk.skips_native ? is_users_code(symbol) : is_backward_node(symbol))
            return id;
        innermost = innermost ?: id;
    }
    return walk.skips_native ? innermost : 0;
}
