// The places of registers in struct pt_regs, and so in a sample's record.
#pragma once

#include "process/stacks/machine.h"

#if defined(__x86_64__)
static const uint8_t places[REGISTER_COUNT] = {10, 12, 11, 5, 13, 14, 4, 19, 9,
                                               8,  7,  6,  3, 2,  1,  0, 16};
#define PLACE_OF(number) places[number]
enum {
    PC_PLACE = 16,
    PLACE_COUNT = 20
};
#else
#define PLACE_OF(number) (number)
enum {
    PC_PLACE = 32,
    PLACE_COUNT = 33
};
#endif
