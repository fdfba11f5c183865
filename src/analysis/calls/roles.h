// What a span on a thread is for, going by its name: the things that hold a job up.
#pragma once

#include "trace/model.h"

enum role {
    ROLE_NONE,
    ROLE_INPUT,      // a DataLoader's __next__
    ROLE_CHECKPOINT, // torch.save and its like
    ROLE_COMPILE,    // torch.compile at work
    ROLE_GC,
    ROLE_ALLOCATION, // cudaMalloc, cudaFree and their like
    ROLE_COLLECTIVE, // one that runs on the host: Gloo's or MPI's
    ROLE_SYNC,       // an API call that waits for the GPU
    ROLE_COUNT,
};

enum role role_of(const struct symbol *symbol, enum event_kind kind);

/** Whether an operator or a range is a collective, or starts one on the GPU. */
bool operator_communicates(const char *name);

/** Whether it is the one in which autograd runs a node of the backward pass. */
bool operator_evaluates_backward(const char *name);
