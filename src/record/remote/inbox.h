// The traces that come from one host. It has no say in their names, but for a PID.
#pragma once

#include <limits.h>

#include "record/files/output_file.h"

struct inbox {
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
    char *pattern;                 // owned; NULL to keep one file in memory
    struct output_request request; // but for its pattern
    size_t most_kept;              // the newest; 0 for all

    char spare_pattern[PATH_MAX];
    struct outputs *outputs;  // NULL until a file comes
    struct output_file *file; // that is coming
    int memory_fd;            // -1 until a file comes
    char memory_path[32];
    bool has_memory_file; // which is whole
};

/** Whether the first could be saved. */
struct error *inbox_check(struct inbox *inbox);

struct error *inbox_begin(struct inbox *inbox, pid_t job);
struct error *inbox_write(struct inbox *inbox, const void *data, size_t size);

/** The file is whole. Its host's wall clock is `lead` ahead. */
struct error *inbox_finish(struct inbox *inbox, int64_t lead);

/** Keeps what has come of a file that will not be finished. It replaces nothing. */
void inbox_break_off(struct inbox *inbox, int64_t lead);

void inbox_free(struct inbox *inbox);
