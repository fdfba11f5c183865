// Reads a loaded library's unwind table (.eh_frame). It allocates nothing and checks every address,
// since the library may have gone.
#pragma once

#include "probe/native/peek.h"

enum rule_base {
    RULE_UNKNOWN,
    RULE_UNDEFINED, // of the return address in a thread's first frame
    RULE_SP,
    RULE_FP,
    RULE_CFA, // the caller's stack pointer
    RULE_IS_STORED = 8,
};

enum {
    RULE_OF_CFA,
    RULE_OF_FP,
    RULE_OF_RETURN,
    RULE_PARTS,
};

/** From a frame to its caller: each part is a base plus an offset, or the word stored there. */
struct unwind_rule {
    int32_t offsets[RULE_PARTS];
    uint8_t bases[RULE_PARTS];
    bool is_signal_frame;
};

/** `index` is where the library's .eh_frame_hdr is loaded. */
bool frame_rule_find(uintptr_t index, uintptr_t pc, struct unwind_rule *out);
