// What a kernel's name tells of it. The rules are heuristics; docs/reference/reports.md lists them.
#pragma once

#include "base/bytes.h"
#include "trace/trace.h"

enum kernel_class {
    KERNEL_COMM,
    KERNEL_ATTENTION,
    KERNEL_CONV,
    KERNEL_GEMM,
    KERNEL_ELEMENTWISE,
    KERNEL_NORM,
    KERNEL_REDUCTION,
    KERNEL_EMBEDDING,
    KERNEL_LAYOUT, // moves data within the GPU: transposes, concatenations, gathers
    KERNEL_OPTIMIZER,
    KERNEL_OTHER,
};

enum tensor_core_use {
    TENSOR_CORE_UNKNOWN,
    TENSOR_CORE_NO,
    TENSOR_CORE_YES,
};

enum kernel_class kernel_class_of(const char *name);
const char *kernel_class_name(enum kernel_class class);
enum tensor_core_use kernel_tensor_core_use(const char *name);

/** Without namespaces, template arguments and parameters, in `scratch`. */
const char *kernel_function_name(const char *name, struct buffer *scratch);

/** The function alone, or "elementwise<AddFunctor>" for a generic one, in `scratch`. */
const char *kernel_short_name(const char *name, struct buffer *scratch);

/** The "grid" or "block" among a kernel's args, as 8x1x1, in `scratch`; "" if it is absent. */
const char *kernel_dimensions(const struct trace *trace, uint32_t args, const char *key,
                              struct buffer *scratch);
