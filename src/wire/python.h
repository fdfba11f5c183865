// Records of Python calls. The GIL orders them, so all threads share one stream.
#pragma once

#include "wire/record.h"

enum {
    WIRE_PYTHON_THREAD = WIRE_PYTHON_FIRST, // wire_record; id: the thread of the records after it
    WIRE_PYTHON_FORGET,                     // wire_record; the thread's stack is no longer known
    WIRE_PYTHON_ENTER,                      // wire_call; id: a wire_function
    WIRE_PYTHON_RUNNING,                    // the same, for a frame that was entered unseen
    WIRE_PYTHON_LEAVE,                      // wire_instant; id: the frame
    WIRE_PYTHON_C_CALL,                     // wire_call; id: its name; frame: the caller's
    WIRE_PYTHON_C_RETURN,                   // wire_instant; id: the caller's frame
    WIRE_PYTHON_MODULE,   // wire_record; the frame just entered calls the nn.Module named by id
    WIRE_PYTHON_GC_START, // wire_instant; id: the generation
    WIRE_PYTHON_GC_STOP,  // wire_instant
};

struct wire_instant {
    struct wire_record head;
    int64_t time;
};

struct wire_call {
    struct wire_record head;
    int64_t time;
    uint32_t frame;         // tells apart the frames on one stack
    uint32_t caller_offset; // of the calling instruction, in bytes
};

/** A dictionary entry. */
struct wire_function {
    uint32_t name, file;
    int32_t first_line;
    uint32_t python_minor;
    unsigned char line_table[]; // as the code object has it
};

/** An instruction of a Python function; function 0 if there is none. */
struct wire_site {
    uint32_t function, offset;
};
