// Reading /proc and /sys. A process may vanish at any moment, so failure is ordinary here: these
// functions set errno and leave the wording to their callers.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

typedef VECTOR(pid_t) pid_list;

/** The whole file with a NUL after it, for the caller to free; or NULL. `size` may be NULL. */
PRINTF_LIKE(2) char *proc_read(size_t *size, const char *path_format, ...);

PRINTF_LIKE(2) int proc_open(int flags, const char *path_format, ...);

/** Appends the numbers among a folder's names, in rising order. */
PRINTF_LIKE(2) bool proc_list(pid_list *out, const char *path_format, ...);

/** What follows `key` and its colon or blanks, on the line that starts with it; or NULL. */
const char *proc_field(const char *text, const char *key);

/** A field's decimal value. */
int64_t proc_number(const char *text, const char *key, int64_t absent);

/** A field's hexadecimal value, or 0. */
uint64_t proc_mask(const char *text, const char *key);

// Of /proc/PID/stat, counted from 1 as in proc(5).
#define STAT_FLAGS 9
#define STAT_START_TICK 22
#define STAT_EXIT_CODE 52

/** A number in a stat file, after the name; or 0. Accepts NULL. */
int64_t proc_stat_field(const char *stat, int field);

/** The letter for the state in a status file, or 0. */
char proc_state(const char *status);

/** The number by which the task of a status file knows itself, or -1 if that is ours too. */
pid_t proc_inner_id(const char *status);

/** The value of a variable in the `size` bytes of an environ file, or NULL. */
const char *proc_variable(const char *environment, size_t size, const char *name);
