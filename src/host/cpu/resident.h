// Resident memory over time.
#pragma once

#include "host/sampler.h"

extern const struct sampler_type resident_sampler;

uint32_t resident_series(struct sampler *sampler, size_t target);

/** Adds nothing once the process has ended. */
void resident_record(struct sampler *sampler, uint32_t series, pid_t pid, int64_t now);
