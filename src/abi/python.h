// Where CPython keeps what we read directly, for 64-bit builds with the GIL. Offsets are in bytes;
// tests/abi checks them against each version's headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PYTHON_OLDEST_MINOR 9
#define PYTHON_NEWEST_MINOR 14

// The same in every supported version.
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_SIZE = 16, // of a tuple, list or bytes
    PYTHON_BYTES_DATA = 32,
    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_VECTORCALL_OFFSET = 56,
    PYTHON_TYPE_FLAGS = 168,
    PYTHON_CELL_VALUE = 16,
    PYTHON_METHOD_FUNCTION = 16,
    PYTHON_CFUNCTION_DEFINITION = 16,
    PYTHON_CFUNCTION_SELF = 24,
    PYTHON_CFUNCTION_MODULE = 32,
    PYTHON_DESCRIPTOR_TYPE = 16,
    PYTHON_DESCRIPTOR_DEFINITION = 40,

    PYTHON_TYPE_IS_LIST = 1 << 25,
    PYTHON_TYPE_IS_TUPLE = 1 << 26,
    PYTHON_TYPE_IS_TEXT = 1 << 28,
    PYTHON_TYPE_IS_DICT = 1 << 29,
    PYTHON_CODE_HAS_VARARGS = 0x4,
    PYTHON_CODE_SUSPENDS = 0x20 | 0x80 | 0x200, // generator, coroutine, asynchronous generator
    PYTHON_METH_WITH_KEYWORDS = 0x3,
    PYTHON_METH_O = 0x8,
    PYTHON_METH_FASTCALL = 0x80,
    PYTHON_METH_VECTORCALL = 0x82, // the same with keywords
    PYTHON_FILE_INPUT = 257,
    PYTHON_FRAME_OF_GENERATOR = 1,
    PYTHON_FRAME_FIRST_SHIM_OWNER = 3, // from here on, frames that mark an entry from C
};

// Up to 3.11.
enum {
    PYTHON_OPCODE_RETURN_VALUE = 83,
    PYTHON_THREAD_TRACING = 44,     // 3.9 and 3.10
    PYTHON_THREAD_USE_TRACING = 48, // in 3.9 the flag, in 3.10 a pointer to it
    PYTHON_THREAD_TRACER = 64,      // 3.9 and 3.10
    PYTHON_FRAME_OBJECT_FRAME = 24, // from 3.11
};

#define PYTHON_TYPE_IS_TYPE (1UL << 31)
#define PYTHON_VECTORCALL_FLAG (1UL << 63) // in the count of arguments

enum python_trace_event {
    PYTHON_TRACE_CALL = 0,
    PYTHON_TRACE_RETURN = 3,
    PYTHON_TRACE_C_CALL = 4,
    PYTHON_TRACE_C_EXCEPTION = 5,
    PYTHON_TRACE_C_RETURN = 6,
};

/** PyMethodDef */
struct python_method {
    const char *name;
    void *function;
    int flags;
    const char *doc;
};

/** 0 stands for a field that the version lacks, except in cframe_frame and frame_code. */
struct python_layout {
    int minor;
    uint16_t thread_frame, thread_cframe, cframe_frame;
    uint16_t thread_profiler, thread_pthread;
    uint16_t frame_code, frame_previous, frame_locals, frame_owner;
    uint16_t frame_instruction; // an index up to 3.10, a pointer from 3.11
    uint16_t code_file, code_name, code_qualified_name, code_first_line, code_lines;
    uint16_t code_flags, code_argument_count, code_first_traceable;
    uint16_t code_instructions; // a bytes object up to 3.10, in line from 3.11
    uint8_t reference_tags;     // low bits of a frame's references that are not address
};

static inline const struct python_layout *python_layout_of(int minor)
{
    // clang-format off
    static const struct python_layout layouts[] = {
    //   thread               frame                  code
        { 9, 24,  0, 0, 56, 176,  32, 24, 360,  0, 104,  104, 112,   0, 40, 120, 36, 16,   0,  48, 0},
        {10, 24,  0, 0, 56, 176,  32, 24, 352,  0,  96,  104, 112,   0, 40, 120, 36, 16,   0,  48, 0},
        {11,  0, 56, 8, 64, 152,  32, 48,  72, 69,  56,  112, 120, 128, 72, 136, 48, 56, 168, 184, 0},
        {12,  0, 56, 0, 64, 136,   0,  8,  72, 70,  56,  112, 120, 128, 68, 136, 48, 52, 176, 192, 0},
        {13, 72,  0, 0, 80, 152,   0,  8,  72, 70,  56,  112, 120, 128, 68, 136, 48, 52, 184, 200, 0},
        {14, 72,  0, 0, 80, 152,   0,  8,  80, 74,  56,  112, 120, 128, 68, 136, 48, 52, 192, 208, 3},
    };
    // clang-format on
    if (minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR)
        return NULL;
    return &layouts[minor - PYTHON_OLDEST_MINOR];
}
