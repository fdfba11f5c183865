// What job.c, which starts the command, shares with job_follow.c.
#pragma once

#include "base/proc.h"
#include "record/launch/job.h"
#include "record/launch/witness.h"

struct job {
    struct job_options options;
    pid_t pid;
    int starter; // a socket to the process, until it calls exec
    int signals, wakeup;
    struct witness witness;
    pid_list strangers;        // children that we had before, such as the tee of `> >(tee log)`
    _Atomic int wanted_signal; // from job_kill

    // The main thread's alone:
    bool command_ended, is_stopped, told_of_orphans;
    int status;
    int stop_signal; // one that we got, and obey once the command has
    int kill_signal;
    pid_list killed;
    bool must_end;      // it was told to, so orphans are not waited for long
    int64_t give_up_at; // on orphans; 0 for never
};
