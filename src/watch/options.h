// What the user asks of a watch.
#pragma once

#include "base/address.h"
#include "diagnose/examiners.h"
#include "trace/store/store.h"

struct trigger_options {
    bool on_slow_steps, on_hang;
    bool hides_bystanders; // in a hang's evidence
    double slowdown;       // in percent over the baseline
    int64_t silence;       // the least time without a step that can be a hang
    int64_t cooldown;      // between two incidents of one kind in one job
};

struct push_options {
    const char *url; // NULL if nothing is pushed
    const char *tenant;
    int64_t interval;
};

struct watch_options {
    struct job_choice jobs;
    const char *folder;
    struct store_limits limits;
    int64_t duration; // 0 for ever
    int hertz;
    bool avoids_ebpf;
    bool stays_outside;     // loads no probe
    double overhead;        // the probe's budget, as a share of the job's time
    const char *step_entry; // may be NULL
    struct trigger_options triggers;
    struct address metrics; // without a host, none are served
    struct push_options push;
    const _Atomic bool *interrupted;
    /** Tells the user a line. Any thread may call it. */
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
};
