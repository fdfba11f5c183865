// Runs call frame instructions, following only the registers that lead to the caller.
#pragma once

#include "probe/native/dwarf_reader.h"
#include "probe/native/frame_rule.h"

struct frame_program {
    uint64_t code_alignment, data_alignment, return_register;
    uintptr_t location, pc; // it runs until the first has passed the second
    struct unwind_rule rule, initial;
};

/** False if the instructions make no sense. */
bool frame_program_run(struct frame_program *program, struct dwarf_reader in);
