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

/** Where a link leads, cut short if need be. Empty on failure. */
PRINTF_LIKE(3) bool proc_link(char *out, size_t size, const char *path_format, ...);

/** Calls `visit` with what follows `prefix` in the name of each open file that starts so. */
bool proc_visit_files(pid_t pid, const char *prefix, void (*visit)(const char *rest, void *context),
                      void *context);

/** Whether we are in the kernel's first PID namespace, whose numbers drivers and its log use. */
bool proc_sees_all(void);

/** Appends the numbers among a folder's names, in rising order. */
PRINTF_LIKE(2) bool proc_list(pid_list *out, const char *path_format, ...);

/** What follows `key` and its colon or blanks, on the line that starts with it; or NULL. */
const char *proc_field(const char *text, const char *key);

/** A field's decimal value. */
int64_t proc_number(const char *text, const char *key, int64_t absent);

/** A field's hexadecimal value, or 0. */
uint64_t proc_mask(const char *text, const char *key);

// Of /proc/PID/stat, counted from 1 as in proc(5).
#define STAT_PARENT 4
#define STAT_FLAGS 9
#define STAT_USER_TICKS 14
#define STAT_SYSTEM_TICKS 15
#define STAT_REAPED_USER_TICKS 16
#define STAT_REAPED_SYSTEM_TICKS 17
#define STAT_START_TICK 22
#define STAT_RESIDENT_PAGES 24
#define STAT_CORE 39
#define STAT_EXIT_CODE 52

/** A number in a stat file, after the name; or 0. Accepts NULL. */
int64_t proc_stat_field(const char *stat, int field);

/** The letter for the state in a status file, or 0. */
char proc_state(const char *status);

/** The same for a process; 0 if it is gone. */
char proc_state_of(pid_t pid);

/** False once it has ended, even if nobody has reaped it. */
bool proc_runs(pid_t pid);

/** The name in a status file. False, and empty, if there is none. */
bool proc_name(const char *status, char *out, size_t size);

/** How many seccomp filters a status file tells of. Before Linux 5.9, any number counts as one. */
int64_t proc_seccomp_filters(const char *status);

/** The number by which the task of a status file knows itself, or -1 if that is ours too. */
pid_t proc_inner_id(const char *status);

/** The value of a variable in the `size` bytes of an environ file, or NULL. */
const char *proc_variable(const char *environment, size_t size, const char *name);
