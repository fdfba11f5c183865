// Records of torch operators and ranges, a stream per thread.
#pragma once

#include "wire/python.h"

enum {
    WIRE_TORCH_BEGIN = WIRE_TORCH_FIRST,
    WIRE_TORCH_END,
};

/** id: its name; detail: enum torch_scope */
struct wire_torch_begin {
    struct wire_record head;
    int64_t time;
    uint64_t address; // pairs it with its end, which may come out of order or on another thread
    int64_t sequence; // autograd's, or -1
    struct wire_site site;
};

struct wire_torch_end {
    struct wire_record head;
    int64_t time;
    uint64_t address;
};
