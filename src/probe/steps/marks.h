// Writing the marks that steps are made from. Any thread may call these.
#pragma once

#include <stddef.h>

#include "probe/probe.h"
#include "wire/steps.h"

extern const struct probe_hooks marks_hooks;

enum scalar_type {
    SCALAR_FLOAT64,
    SCALAR_FLOAT32,
    SCALAR_FLOAT16,
    SCALAR_BFLOAT16,
};

/** Values that add up to a loss, or why there are none. */
struct loss {
    uint32_t first_value, value_count;
    const char *reason;
};

void marks_entry(const char *name, int64_t start, enum wire_entry_flag flags);
void marks_update(const char *name, uint64_t optimizer, enum wire_update_flag flags);
void marks_backward(const struct loss *loss, enum wire_backward_flag flags);
void marks_update_range(void);

/** The first training step starts now. */
void marks_origin(void);
void marks_gradient_norm(const struct loss *norm);
void marks_batch(long tokens, long requests);

// Each adds a scalar to a loss. Calls for one loss follow each other, under the GIL.
void marks_add_host_value(struct loss *loss, const void *address, enum scalar_type type);
void marks_add_device_value(struct loss *loss, uint64_t address, enum scalar_type type,
                            void *cuda_stream);
