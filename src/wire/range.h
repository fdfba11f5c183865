// The job's own marks of what to record.
#pragma once

#include <stdint.h>

struct wire_range {
    _Atomic uint32_t begun;
};
