#pragma once

// cmocka needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        struct error *failure_ = (call);                                                           \
        if (failure_) {                                                                            \
            fail_msg("%s", failure_->message);                                                     \
            abort(); /* not reached; tells the analyser so */                                      \
        }                                                                                          \
    } while (0)

/** A seeded generator for property tests (splitmix64). */
static inline uint64_t next_random(uint64_t *seed)
{
    uint64_t mixed = (*seed += 0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}
