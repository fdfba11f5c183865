// What a process's allocations add up to: each allocator's level on each device, and who holds it.
#pragma once

#include "analysis/calls/calls.h"
#include "analysis/steps/list.h"
#include "trace/allocations.h"

struct step_level {
    int64_t end, peak, reserved;
    uint64_t sizeless_frees; // up to its end
};

/** One allocator's memory on one device. What was not recorded is UNKNOWN. */
struct account {
    enum allocator allocator;
    int32_t device; // UNKNOWN for the host
    int64_t allocated, reserved, peak_reserved;
    int64_t initial; // allocated when the trace begins
    int64_t peak, peak_time;
    uint64_t peaks; // how often the peak has risen
    uint64_t allocations, unseen_frees, sizeless_frees;
    VECTOR(struct step_level) steps; // as in memory_use.steps
    int64_t step_peak;
    struct map blocks; // by address: the index of the last block there
    bool is_anchored;  // an event has stated the total
};

struct amount {
    int64_t bytes, blocks;
};

/** A holder never again held less, at a step's end, than it did at this one's. */
struct floor {
    uint32_t step;
    struct amount level;
};

/** The allocations of one operator at one line, in one account. */
struct memory_holder {
    uint32_t account;
    uint32_t line, op;    // symbols; either may be 0
    struct origin origin; // of its largest allocation
    uint32_t stack;       // likewise, if that had one of its own
    int64_t largest, total;
    uint64_t allocations;
    struct amount level;
    int64_t at_peak;
    uint64_t peaks_seen;         // account.peaks when at_peak was set
    VECTOR(struct floor) floors; // rising
};

struct memory_use {
    struct step_list steps; // the whole ones
    struct calls calls;
    VECTOR(struct account) accounts;
    VECTOR(struct memory_holder) holders;
};

struct memory_request {
    bool wants_places; // costs a walk over all calls; without, an account has one holder
    /** Told of each event, once its account is up to date. May be NULL. False means no memory. */
    bool (*changed)(void *context, const struct account *account, size_t index, int64_t time);
    void *context;
};

/**
 * Fills a zeroed `use`. Of the driver's blocks, holders are left with those that torch's allocator
 * did not take for itself.
 */
struct error *memory_use_read(const struct trace *trace, uint32_t process,
                              struct memory_request request, struct memory_use *use);

/** NULL if there is none. */
const struct account *memory_use_account(const struct memory_use *use, enum allocator allocator,
                                         int32_t device);

struct device_name {
    char text[16];
};

/** "CPU" or "GPU 3". */
struct device_name device_name_of(int32_t device);

void scoped_memory_use(struct memory_use *use);
