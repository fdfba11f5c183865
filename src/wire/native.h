// Stacks that the probe takes, as dictionary entries. Each frame names its caller, so stacks share
// their outer parts.
#pragma once

#include <stdint.h>

#define WIRE_MAX_NATIVE_FRAMES 256
#define WIRE_MAX_PYTHON_FRAMES 128

/** The innermost wire_frame of each kind, or 0. The recorder interleaves them. */
struct wire_stack {
    uint32_t native, python;
};

#define WIRE_FRAME_IS_ENTRY (UINT32_C(1) << 31)

struct wire_frame {
    uint32_t caller; // a smaller id, or 0
    uint32_t code;   // a wire_module, or 0 for generated code; in Python a wire_function
    uint32_t offset; // within the calling instruction; in Python with WIRE_FRAME_IS_ENTRY
    uint32_t size;   // of a native frame, on the stack
};

struct wire_module {
    uint32_t path;
    uint32_t base_low, base_high; // where its headers are loaded
    uint32_t build_id;            // hexadecimal text, or 0
    unsigned char head[1024];     // how its file begins
};
