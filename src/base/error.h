// Functions that can fail return NULL or an error that the caller owns. Results come last.
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/macros.h"

enum error_code {
    ERROR_FAILED,
    ERROR_USAGE, // the command line is at fault: exit status 2
    ERROR_NO_MEMORY,
    ERROR_OS,
    ERROR_FORMAT,
    ERROR_NOT_FOUND,
    ERROR_PERMISSION,
    ERROR_BUSY,
    ERROR_UNSUPPORTED,
};

struct error {
    enum error_code code;
    int os_errno;    // 0 unless made by error_os
    char *message;   // the cause, then "; " and the remedy
    bool is_private; // the message may name a server's hosts or paths, so is for its admins only
};

MUST_USE PRINTF_LIKE(2)
    __attribute__((returns_nonnull)) struct error *error_new(enum error_code code,
                                                             const char *format, ...);

/** Appends ": " and the text for `os_errno`. */
MUST_USE PRINTF_LIKE(2)
    __attribute__((returns_nonnull)) struct error *error_os(int os_errno, const char *format, ...);

MUST_USE __attribute__((returns_nonnull)) struct error *error_no_memory(void);

/** Accepts NULL. */
void error_free(struct error *error);
DEFINE_SCOPED(error, error_free)
