// The memory that a probe shares with its recorder: a control block, a dictionary of names, and a
// pool of blocks. The probe creates it as a sealed memfd, which the recorder opens through /proc.
// The job can write anything here at any time: the recorder copies first, then checks.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

#include "wire/engine.h"
#include "wire/light.h"
#include "wire/range.h"
#include "wire/settings.h"

// A probe stays loaded for good, so each version has its own name and a newer gputap loads its own
// probe beside an older one. Change both with any change to this folder.
#define WIRE_VERSION 3
#define WIRE_MEMFD_NAME "gputap-control-3"

#define WIRE_BLOCK_SIZE 16384
#define WIRE_BLOCK_COUNT 2048
#define WIRE_DICTIONARY_SIZE (32 << 20)
#define WIRE_TEXT_SIZE 400
#define WIRE_PACE_SIZE 128

/** The probe switches off when the recorder's heartbeat stands still for this long. */
#define WIRE_HEARTBEAT_TIMEOUT INT64_C(2000000000)

enum wire_source {
    WIRE_SOURCE_GPU,
    WIRE_SOURCE_TORCH,
    WIRE_SOURCE_PYSTACK,
    WIRE_SOURCE_STEPS, // always wanted
    WIRE_SOURCE_SHAPES,
    WIRE_SOURCE_MEMORY,
    WIRE_SOURCE_SNAPSHOT,
    WIRE_SOURCE_NVTX,
    WIRE_SOURCE_COMM,
    WIRE_SOURCE_OSRT,
    WIRE_SOURCE_HEAP,
    WIRE_SOURCE_COUNT,
};

enum wire_source_state {
    WIRE_SOURCE_OFF,
    WIRE_SOURCE_STARTING,
    WIRE_SOURCE_ON,
    WIRE_SOURCE_WAITING, // its library is not loaded or in use yet; the probe keeps trying
    WIRE_SOURCE_UNAVAILABLE,
};

struct wire_source_status {
    _Atomic uint32_t state; // enum wire_source_state; stays as it was when the capture ends
    _Atomic uint64_t dropped;
    char version[32];
    char reason[WIRE_TEXT_SIZE]; // cause and remedy; while on, what the source misses
};

enum wire_phase {
    WIRE_PHASE_IDLE,
    WIRE_PHASE_STEPS,  // hooks are in, and only steps are written
    WIRE_PHASE_RECORD, // everything is written
    WIRE_PHASE_STOP,
};

/** Each is a lock (F_OFD_SETLK) on the memfd's byte of that number. */
enum wire_lock {
    WIRE_LOCK_RECORDER,
    WIRE_LOCK_BURSTS,  // a watch may capture; it lets go when a recorder knocks
    WIRE_LOCK_LEAD,    // among watches
    WIRE_LOCK_WATCHES, // all of them share this one
    WIRE_LOCK_PROBE,   // the probe's own; its mapping keeps it until exit or exec
};

/** Written by the holder of WIRE_LOCK_RECORDER, or else of WIRE_LOCK_BURSTS. */
struct wire_request {
    _Atomic uint32_t heartbeat;    // a futex: the probe wakes at each change
    _Atomic uint32_t capture;      // a new number starts a capture; the fields below are set first
    _Atomic uint32_t phase;        // enum wire_phase; only rises during a capture
    _Atomic int64_t deadline;      // the probe stops by itself at this time, unless it is 0
    _Atomic int64_t pace_until;    // after a capture, updates alone are timed until then
    uint32_t sources;              // a bit per enum wire_source
    uint32_t engine;               // enum wire_engine_request
    _Atomic uint32_t engine_bytes; // what torch.profiler may take; follows the free memory
    char step_entry[256];          // MODULE:FUNCTION, or empty
    struct wire_settings settings;
};

enum wire_ending {
    WIRE_ENDED_ON_REQUEST,
    WIRE_ENDED_BY_SILENCE,
    WIRE_ENDED_BY_EXIT,
    WIRE_ENDED_BY_ENGINE,
};

/** Written by the probe. */
struct wire_reply {
    _Atomic uint32_t version; // set last, once the probe is ready
    _Atomic uint32_t heartbeat;
    _Atomic uint32_t capture;         // the capture that the fields below describe
    _Atomic uint32_t phase;           // idle again once all that was recorded is in the pool
    _Atomic uint32_t ending;          // enum wire_ending
    _Atomic int32_t rank, world_size; // -1 if unknown
    _Atomic int64_t recording_since, stopped_at;
    _Atomic int64_t all_on_since; // a little later: some sources take time to switch on
    int64_t time, wall_time;      // read together; shows the offset of a time namespace
    struct wire_source_status sources[WIRE_SOURCE_COUNT];
    struct wire_engine engine;
    _Atomic uint32_t pace_count;
    _Atomic int64_t pace[WIRE_PACE_SIZE]; // when the optimizers' ranges ended
};

/**
 * A stream is one writer's chain of blocks. Sharing a pool, rather than giving each thread a fixed
 * ring, lets one busy thread use all the room while hundreds of quiet ones stay within one bound.
 */
struct wire_block {
    _Atomic uint32_t capture; // set last; 0 while the block is free
    uint32_t stream;
    uint32_t sequence;       // within the stream, from 0
    uint32_t tid;            // in the job's PID namespace
    _Atomic uint32_t length; // bytes of whole records, with WIRE_BLOCK_SEALED once final
    uint32_t reserved;
    unsigned char records[WIRE_BLOCK_SIZE - 24];
};

#define WIRE_BLOCK_SEALED (UINT32_C(1) << 31)

#define WIRE_HEAD_SIZE (192 << 10)

struct wire_shared {
    union {
        struct {
            struct wire_request request;
            _Alignas(64) struct wire_reply reply;
            // A bit per block: set by the probe to claim it, cleared by the recorder once read.
            _Alignas(64) _Atomic uint64_t claimed[WIRE_BLOCK_COUNT / 64];
            _Alignas(64) struct wire_light light;
            _Alignas(64) struct wire_range range;
        };
        // Whole pages of any size, so that the rest can be given back to the system.
        unsigned char head[WIRE_HEAD_SIZE];
    };
    unsigned char dictionary[WIRE_DICTIONARY_SIZE];
    struct wire_block blocks[WIRE_BLOCK_COUNT];
};

_Static_assert(offsetof(struct wire_shared, dictionary) == WIRE_HEAD_SIZE, "the head is too small");

/** Gives the dictionary and the blocks back to the system. */
static inline void wire_release_pages(struct wire_shared *shared)
{
    madvise(shared->dictionary, sizeof(*shared) - offsetof(struct wire_shared, dictionary),
            MADV_REMOVE);
}

/**
 * An entry of the dictionary; its id is its offset, and id 0 is unknown. Entries are written before
 * their first use and are never dropped, so any stream may use any id.
 */
struct wire_entry {
    uint32_t size; // of the bytes that follow
    unsigned char bytes[];
};

#define WIRE_ENTRY_MAX_SIZE (256 << 10)

/** The clock of every record, in nanoseconds. */
static inline int64_t wire_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline void wire_read_clocks(int64_t *time, int64_t *wall_time)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    *time = wire_now();
    *wall_time = wall.tv_sec * INT64_C(1000000000) + wall.tv_nsec;
}
