// Finding the CUPTI library that suits the job.
#pragma once

#include "abi/cupti.h"
#include "probe/cuda/driver.h"

extern struct cupti_functions {
    CUPTI_FUNCTIONS(DECLARE_FUNCTION)
    CUPTI_NEWER_FUNCTIONS(DECLARE_FUNCTION) // NULL where absent
    uint32_t version;
} cupti;

/** Fills `cupti` and reports the CUDA version, or reports why it cannot. Needs the driver. */
bool cupti_load(void);

/** If `result` is an error, reports that CUPTI could not do `action`. */
bool cupti_succeeded(int result, const char *action);
