// The job's own marks of what to record. With a trigger, WIRE_PHASE_RECORD only arms the probe,
// which then records from each range's start to its end.
#pragma once

#include <stdint.h>

#define WIRE_RANGE_SLOTS 1024
#define WIRE_RANGE_SEEN_SIZE 200

struct wire_range_slot {
    _Atomic int64_t start, end;
    _Atomic uint32_t is_late;       // some source was not yet on at its start
    _Atomic uint32_t missed_before; // ranges since the last one that found no free slot
};

struct wire_range {
    // Written by the probe. A range is counted before any record of its own is written.
    _Atomic uint32_t capture;         // that the rest is about; set last
    _Atomic uint32_t hears_callbacks; // CUPTI has told of the profiler's calls at some time
    _Atomic uint64_t begun, ended;
    _Atomic uint32_t missed;         // since the last range
    char seen[WIRE_RANGE_SEEN_SIZE]; // the first NVTX ranges that did not match, each after a \n
    struct wire_range_slot slots[WIRE_RANGE_SLOTS]; // by number, modulo

    // Written by the recorder.
    _Atomic uint64_t read;    // ranges whose slots are free again
    _Atomic uint32_t follows; // record, although there is no range here: another process has one
};
