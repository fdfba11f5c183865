// The kernel tells only the stack pointer and program counter of a thread at rest, and generated
// code has no rules. The return address is then somewhere on the stack, among stale ones.
#include "process/stacks/step.h"

#define MAX_FRAME_SIZE (256 << 10)
#define CONVINCING_CHAIN 64
#define CHAIN_BEFORE_UNKNOWN 2

static bool returns_to(struct stack_walk *walk, uint64_t address, uint64_t *callee)
{
    if (code_map_call_before(walk->code, address, callee))
        return true;
    *callee = 0;
    const struct mapping *mapping = maps_at(&walk->code->space->maps, address);
    return mapping && mapping->executable &&
           code_map_site(walk->code, address - 1).rule.is_signal_frame;
}

static bool is_borne_out(struct stack_walk *walk, struct frame_registers registers)
{
    for (size_t length = 0; length < CONVINCING_CHAIN; length++) {
        enum step_result result = step_by_rule(walk, &registers);
        if (result != STEP_TAKEN)
            return result == STEP_END || (result == STEP_UNKNOWN && length >= CHAIN_BEFORE_UNKNOWN);
        if (registers.pc_follows && !returns_to(walk, registers.pc, &(uint64_t){0}))
            return false;
    }
    return true;
}

/** On aarch64 a frame pointer is stored before each return address, and tells the caller's place.
 */
static bool place_by_frame_record(struct stack_walk *walk, uint64_t slot,
                                  struct frame_registers *caller)
{
    struct code_site site = code_map_site(walk->code, frame_address(caller));
    uint64_t fp;
    if (!site.has_rule || site.rule.is_signal_frame || !walk_read(walk, slot - sizeof(fp), &fp) ||
        fp <= slot)
        return false;
    register_set(caller, REGISTER_FP, fp);
    if (site.rule.cfa.base == REGISTER_SP)
        register_set(caller, REGISTER_SP,
                     fp - site.rule.frame_pointer.offset - site.rule.cfa.offset);
    return true;
}

/** On aarch64 a function that calls none need not store its return address, as in the vdso. */
static bool step_by_link_register(struct stack_walk *walk, struct frame_registers *registers)
{
    if (!register_is_known(registers, REGISTER_RETURN) ||
        !register_is_known(registers, REGISTER_FP))
        return false;
    struct frame_registers caller = {.pc = registers->values[REGISTER_RETURN] & RETURN_ADDRESS_MASK,
                                     .pc_follows = true};
    uint64_t fp = registers->values[REGISTER_FP], stored;
    struct code_site site = code_map_site(walk->code, frame_address(&caller));
    if (!site.has_rule || !returns_to(walk, caller.pc, &(uint64_t){0}) ||
        (walk_read(walk, fp + sizeof(fp), &stored) && (stored & RETURN_ADDRESS_MASK) == caller.pc))
        return false;
    register_set(&caller, REGISTER_FP, fp);
    // It may have moved the stack pointer; then the caller's frame pointer tells where that was.
    uint64_t places[] = {registers->values[REGISTER_SP],
                         fp - site.rule.frame_pointer.offset - site.rule.cfa.offset};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        register_set(&caller, REGISTER_SP, places[i]);
        if (is_borne_out(walk, caller)) {
            *registers = caller;
            return true;
        }
    }
    return false;
}

/** The caller's registers, if the return address is the one stored at `slot`. */
static bool suppose(struct stack_walk *walk, const struct code_site *site, uint64_t slot,
                    struct frame_registers *caller)
{
    uint64_t cfa = slot + sizeof(uint64_t), fp;
    register_set(caller, REGISTER_SP, cfa);
    if (HAS_LINK_REGISTER)
        return place_by_frame_record(walk, slot, caller);
    const struct frame_rule *rule = &site->rule;
    if (!site->has_rule)
        return true;
    if (rule->cfa.base == REGISTER_FP && rule->cfa.is_stored) {
        // A function that aligns its stack puts its frame pointer below a copy of the address.
        uint64_t original;
        if (!walk_read(walk, slot - sizeof(fp), &fp) ||
            !walk_read(walk, slot - sizeof(fp) + rule->cfa.offset, &cfa) || cfa <= slot ||
            !walk_read(walk, cfa - sizeof(original), &original) || original != caller->pc)
            return false;
        register_set(caller, REGISTER_SP, cfa);
        register_set(caller, REGISTER_FP, fp);
    } else if (rule->frame_pointer.base == BASE_CFA &&
               walk_read(walk, cfa + rule->frame_pointer.offset, &fp)) {
        register_set(caller, REGISTER_FP, fp);
    }
    return true;
}

/** Where the frame's function is entered; 0 if unknown, as for a part that is only jumped to. */
static uint64_t entry_of(const struct code_site *site, uint64_t address)
{
    if (!site->has_rule) {
        struct function function =
            site->binary ? binary_function(site->binary, site->address) : (struct function){0};
        return function.name ? address - (site->address - function.start) : 0;
    }
    uint64_t start = binary_function_start(site->binary, site->address);
    struct frame_rule rule;
    if (!start || !binary_rule(site->binary, start, &rule) || rule.cfa.base != REGISTER_SP)
        return 0;
    return address - (site->address - start);
}

/** With an `entry`, passes over calls that are seen to lead elsewhere. */
static bool search(struct stack_walk *walk, const struct code_site *site, uint64_t from,
                   uint64_t entry, struct frame_registers *out)
{
    uint64_t word, callee;
    for (uint64_t slot = from; slot - from < MAX_FRAME_SIZE && walk_read(walk, slot, &word);
         slot += sizeof(word)) {
        struct frame_registers caller = {.pc = word & RETURN_ADDRESS_MASK, .pc_follows = true};
        if (!returns_to(walk, caller.pc, &callee))
            continue;
        bool leads_elsewhere = entry && callee && callee != entry;
        if (!leads_elsewhere && suppose(walk, site, slot, &caller) && is_borne_out(walk, caller)) {
            *out = caller;
            return true;
        }
    }
    return false;
}

static bool calls_directly(struct stack_walk *walk, const struct frame_registers *caller,
                           uint64_t entry)
{
    uint64_t callee;
    return returns_to(walk, caller->pc, &callee) && callee == entry;
}

bool step_by_search(struct stack_walk *walk, struct frame_registers *registers)
{
    if (HAS_LINK_REGISTER && step_by_link_register(walk, registers))
        return true;
    uint64_t address = frame_address(registers), from = registers->values[REGISTER_SP];
    struct code_site site = code_map_site(walk->code, address);
    uint64_t entry = entry_of(&site, address);
    if (entry && site.rule.cfa.base == REGISTER_FP)
        from += machine_least_frame(walk->code->space->memory, entry, address) & ~UINT64_C(7);
    struct frame_registers nearest, fitting;
    if (!search(walk, &site, from, 0, &nearest))
        return false;
    // A call to another function is stale, unless that function jumped here.
    bool was_stale = entry && search(walk, &site, from, entry, &fitting) &&
                     calls_directly(walk, &fitting, entry);
    *registers = was_stale ? fitting : nearest;
    return true;
}
