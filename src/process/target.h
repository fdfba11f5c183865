// Finding the processes that a user means.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

#define WITNESS_NAME "signal-witness" // the child of a launching gputap that is not its job

struct target {
    pid_t pid;            // as this program sees it
    pid_t container_pid;  // as the process sees itself; -1 if it shares our PID namespace
    int rank;             // from its environment or title; -1 if unknown
    bool named;           // by the user, rather than found as a descendant
    bool leads_to_others; // has children
    char *command;
};

typedef VECTOR(struct target) target_list;

/**
 * Each of `words` is PIDs and process names, comma-separated. The result is their union with their
 * Python descendants, each once, parents first. A word that matches nothing is an error.
 * PID@TICK is that PID only while it is the process that started at that tick of /proc/PID/stat;
 * one that has ended is passed over.
 */
struct error *targets_find(char *const *words, size_t count, target_list *out);

/** One process, without a look at its family. The caller frees out->command. False if it is gone.
 */
bool target_read(pid_t pid, struct target *out);

/** For a caller with its own list of processes. Each function says whether it found any. */
struct target_marker {
    bool (*mark_pid)(void *context, pid_t pid);
    bool (*mark_name)(void *context, const char *name);
    void *context;
};

/** Reads one of those words, with the same errors. */
struct error *targets_mark(const char *word, const struct target_marker *marker);

void targets_free(target_list *targets);

static inline void scoped_targets(target_list *targets)
{
    targets_free(targets);
}

/** Our number for the thread of `pid` that calls itself `own_tid`, or -1 if it has ended. */
pid_t target_thread_id(pid_t pid, pid_t own_tid);
