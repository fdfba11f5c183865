// What the doctor's checks share.
#pragma once

#include "base/table.h"
#include "process/runtime.h"
#include "process/target.h"

enum check_status {
    CHECK_OK,
    CHECK_WARNING, // a capture would miss something
    CHECK_FAILED,  // there would be none
};

struct checkup {
    struct table *table;
    const struct target *target; // NULL for the host
    bool failed;
};

PRINTF_LIKE(4)
void checkup_add(struct checkup *checkup, const char *check, enum check_status status,
                 const char *detail, ...);

void check_driver(struct checkup *checkup);

/** The C library, Python, torch, CUDA and CUPTI of the target. */
void check_software(struct checkup *checkup, const struct runtime *runtime);
