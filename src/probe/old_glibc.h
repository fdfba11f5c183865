// Comes before every source of the probe, so that new headers call only what glibc 2.17 has.
#pragma once

#include <features.h>

// Since 2.38, strtol and scanf are renamed to their C23 forms.
#undef __GLIBC_USE_C2X_STRTOL
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#define __GLIBC_USE_C23_STRTOL 0

// musl lacks these, and its programs inherit the preloaded probe too: they must still start.
__asm__(".weak gnu_get_libc_version, malloc_trim, __register_atfork");
