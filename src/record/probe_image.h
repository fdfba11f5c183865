#pragma once

#include <stddef.h>

/** The probe's shared object, which this binary carries. */
const void *probe_image(size_t *size);
