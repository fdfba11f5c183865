// One examination, from the choice of what to look at to its evidence.
#pragma once

#include "diagnose/examiners.h"

struct path_list {
    const char *const *items;
    size_t count;
};

/** Something about a job that its processes cannot tell, such as how one of its pods ended. */
struct known_gap {
    enum gap_weight weight;
    const char *subject, *reason;
};

struct examine_request {
    bool is_live; // the host and its processes too, and not only files
    struct job_choice jobs;
    bool has_no_jobs;      // the host alone
    bool hides_bystanders; // as in the examination
    const char *item;      // what is examined, in words; NULL to tell it from the rest
    struct {
        const struct known_gap *items;
        size_t count;
    } gaps;
    int64_t clock_offset; // the true time less that of our wall clock, if it is known
    int64_t duration;
    bool stays_outside;     // loads no probe, even into a job that is moving
    const char *step_entry; // may be NULL
    struct path_list kernel_logs, flight_dumps;
    const _Atomic bool *interrupted;
    void (*announce)(const char *stage);
};

/** Writes the evidence to `fd`, which stays open, and which `path` must open for reading. */
struct error *examine(const struct examine_request *request, int fd, const char *path);
