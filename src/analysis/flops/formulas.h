// The arithmetic in matrix products, convolutions and attention. See docs/reference/flops.md.
#pragma once

#include "analysis/flops/operands.h"

#define ALIGNED_BYTES 16 // that the Tensor Cores want rows to be a multiple of

/** An operator within another of its family does that one's work; any other is a part of it. */
enum family {
    FAMILY_NONE,
    FAMILY_PRODUCT,
    FAMILY_CONVOLUTION,
    FAMILY_CONVOLUTION_BACKWARD,
    FAMILY_ATTENTION,
    FAMILY_ATTENTION_BACKWARD,
};

/** Of one call. */
struct workload {
    enum family family;
    int64_t flops; // UNKNOWN if the inputs do not tell; 0 for fake tensors
    int64_t bytes; // the least traffic: each input read once, and each result written once
    const struct torch_type *type; // may be NULL
    int64_t unaligned_size;        // of a product: a size that breaks ALIGNED_BYTES, or 0
};

struct workload workload_of(const char *name, struct signature signature);
