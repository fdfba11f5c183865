// The CUDA driver, if the job has loaded it.
#pragma once

#include <stdbool.h>

#include "abi/cuda.h"

#define DECLARE_FUNCTION(name, parameters) int(*name) parameters;

extern struct cuda_functions {
    CUDA_FUNCTIONS(DECLARE_FUNCTION)
} cuda;

/** Fills `cuda`. False while no driver of CUDA 11.4 or later is loaded. Any thread may call it. */
bool driver_find(void);

/** 0 unless the job has initialised CUDA, which we never do for it. */
int driver_device_count(void);

/** The newest major version of CUDA that runs on all the job's GPUs. Not from within cuInit. */
int driver_newest_toolkit(void);

bool driver_has_context(int device);
