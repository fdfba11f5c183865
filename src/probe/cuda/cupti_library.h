// Finding the CUPTI library that suits the job.
#pragma once

#include "abi/cupti.h"
#include "probe/cuda/driver.h"

extern struct cupti_functions {
    CUPTI_FUNCTIONS(DECLARE_FUNCTION)
    CUPTI_NEWER_FUNCTIONS(DECLARE_FUNCTION) // NULL where absent
    uint32_t version;
} cupti, cupti_for_others; // the same until CUPTI fails

/**
 * Fills `cupti` and reports the CUDA version, or reports why it cannot. Needs the driver. For a job
 * that does not show its runtime's major version, none above `newest_major` is tried.
 */
bool cupti_load(int newest_major);

/**
 * For the notice of a fatal error, upon which CUPTI finalises itself: its handles and the names in
 * its records are gone, and a call would attach it anew. So from here on `cupti` only refuses.
 */
void cupti_abandon(const struct cupti_notice *notice);

/** What that notice said, or NULL. */
const char *cupti_failure(void);

/** If `result` is an error, reports that CUPTI could not do `action`. */
bool cupti_succeeded(int result, const char *action);
