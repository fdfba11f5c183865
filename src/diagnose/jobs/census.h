// The host's processes at one moment, and what each is to a job.
#pragma once

#include <string.h>

#include "diagnose/examination.h"
#include "diagnose/jobs/placement.h"
#include "process/pod_cgroup.h"

/** What takes a process's memory lock to read, or the right to trace it. */
struct particulars {
    struct strings command, environment;
    char pod_uid[POD_UID_SIZE];
    bool is_in_pod, is_denied, runs_python, has_torch, has_gpu;
};

#define JOB_NAME_SIZE 320

struct resident {
    pid_t pid, container_pid, parent_pid;
    struct resident *parent, *first_child, *next_sibling;
    char name[64];
    int64_t start_tick;
    bool is_ours;   // gputap or an ancestor
    bool is_forked; // and has run no program since
    bool has_ended;
    int wait_status; // once it has; UNKNOWN if hidden from us
    bool is_locked;  // its particulars could not be read in time, and are empty
    struct particulars particulars;
    bool is_carried_over; // the particulars are an earlier census's
    int64_t first_seen, last_read;
    struct placement placement;
    char *pod;

    bool is_named, is_chosen;

    int rank, world_size;
    bool has_own_rank; // from torch.distributed or its title, so not just inherited
    bool leads_to_ranks, leads_to_titles, leads_to_python, leads_to_computing;
    bool takes_part; // it has a role; most of a host's processes have none
    enum process_role role;
    char job[JOB_NAME_SIZE];
};

typedef VECTOR(struct resident *) resident_list;

struct census {
    VECTOR(struct resident) by_pid;
    resident_list parents_first;
};

/** Leaves out kernel threads. Open files are looked at only with `finds_gpu_users`. */
struct error *census_take(bool finds_gpu_users, struct census *census);

/** Far cheaper: moves the particulars that are recent enough out of `earlier`. */
struct error *census_retake(struct census *earlier, bool finds_gpu_users, struct census *census);

/** Reads only what needs no lock. False for a kernel thread, or a process that is gone. */
bool resident_read_status(pid_t pid, struct resident *out);

void scoped_census(struct census *census);

struct resident *census_find(const struct census *census, pid_t pid);

static inline bool resident_computes(const struct resident *resident)
{
    return resident->particulars.has_torch || resident->particulars.has_gpu;
}

/** The first word of its command line, which may be a title. */
static inline const char *resident_title(const struct resident *resident)
{
    return resident->particulars.command.size ? resident->particulars.command.bytes
                                              : resident->name;
}
