#include "process/stacks/step.h"

#include "process/memory.h"

bool walk_read(struct stack_walk *walk, uint64_t address, uint64_t *out)
{
    const struct buffer *copy = &walk->snapshot->stack;
    uint64_t offset =
        address - walk->snapshot->registers.values[REGISTER_SP] + walk->snapshot->below;
    if (!walk->reads_left)
        return false;
    walk->reads_left--;
    if (offset >= copy->size || copy->size - offset < sizeof(*out))
        return !walk->snapshot->is_past &&
               memory_read(walk->code->space->memory, address, out, sizeof(*out));
    memcpy(out, copy->data + offset, sizeof(*out));
    return true;
}

static enum step_result follow(struct stack_walk *walk, const struct frame_registers *registers,
                               uint64_t cfa, struct recipe recipe, uint64_t *out)
{
    if (recipe.base != BASE_CFA && !register_is_known(registers, recipe.base))
        return STEP_UNKNOWN;
    *out = (recipe.base == BASE_CFA ? cfa : registers->values[recipe.base]) + recipe.offset;
    return !recipe.is_stored || walk_read(walk, *out, out) ? STEP_TAKEN : STEP_WRONG;
}

enum step_result step_by_rule(struct stack_walk *walk, struct frame_registers *registers)
{
    struct code_site site = code_map_site(walk->code, frame_address(registers));
    struct frame_rule *rule = &site.rule;
    // Programs linked on an old glibc, as older Pythons of conda are, have no rule there.
    if (!site.has_rule && site.binary && binary_starts_at(site.binary, site.address))
        return STEP_END;
    if (!site.has_rule)
        return site.mapping ? STEP_UNKNOWN : STEP_WRONG;
    if (rule->return_address.base == BASE_UNDEFINED)
        return STEP_END;
    uint64_t cfa, fp, sp = registers->values[REGISTER_SP];
    struct frame_registers caller = {.pc_follows = !rule->is_signal_frame};
    enum step_result result = follow(walk, registers, 0, rule->cfa, &cfa);
    if (result == STEP_TAKEN)
        result = follow(walk, registers, cfa, rule->return_address, &caller.pc);
    if (result != STEP_TAKEN)
        return result;
    caller.pc &= RETURN_ADDRESS_MASK;
    // A handler may run on a stack of its own.
    if ((cfa < sp && !rule->is_signal_frame) || (cfa == sp && caller.pc == registers->pc) ||
        !code_map_site(walk->code, frame_address(&caller)).mapping)
        return STEP_WRONG;
    register_set(&caller, REGISTER_SP, cfa);
    if (follow(walk, registers, cfa, rule->frame_pointer, &fp) == STEP_TAKEN)
        register_set(&caller, REGISTER_FP, fp);
    *registers = caller;
    return STEP_TAKEN;
}
