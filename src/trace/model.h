// What a trace holds, whether captured, imported or sampled; docs/internals/format.md encodes it.
// Times are nanoseconds on the clock of the track's host.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Marks an absent rank, id or other signed number. */
#define UNKNOWN (-1)

// Stored in files: only append. A span has a duration; for the other kinds it is 0.
enum event_kind {
    EVENT_PYTHON,      // a Python function
    EVENT_C_CALL,      // a built-in function called from Python
    EVENT_MODULE,      // an nn.Module call
    EVENT_GC,          // a garbage collection
    EVENT_OPERATOR,    // value: autograd sequence number + 1, or 0
    EVENT_RANGE,       // record_function, NVTX and other user ranges
    EVENT_STEP,        // value: the step's number; args: loss, loss_reason, micro_batches, ...
    EVENT_RUNTIME_API, // link: correlation id
    EVENT_DRIVER_API,  // link: correlation id
    EVENT_KERNEL,      // link: its launch's correlation id; args: grid, block, ...
    EVENT_COPY,        // link: as for a kernel; value: bytes
    EVENT_SET,         // link: as for a kernel; value: bytes
    EVENT_SYNC,        // a wait on a stream, event or context, which is not work; link: likewise
    EVENT_COLLECTIVE,  // value: bytes; link: sequence number; args: group, dtype, ...
    EVENT_MARK,        // an instant
    EVENT_COUNTER,     // value, or the bits of a double with EVENT_REAL_VALUE
    EVENT_FLOW,        // one end of an arrow; link: the id that its ends share
    EVENT_SAMPLE,      // stack; value: weight
    EVENT_OBSERVED,    // a span during which a sampler was looking
    EVENT_ALLOCATION,  // stack; link: address; value: bytes, negative for a free
    EVENT_GAP,         // a span in which events were dropped; value: how many
    EVENT_SNAPSHOT,    // an entry of an allocator snapshot; stack; link: address; value: bytes
    EVENT_FRAME,       // a span over which consecutive samples shared a frame
    EVENT_OS_CALL,     // a call of libc that may block; stack; args: reason
    EVENT_HEAP,        // of malloc or new; stack; link: number; value: bytes, negative for a free
    EVENT_KIND_COUNT,
};

#define KIND_BIT(kind) (UINT64_C(1) << (kind))

enum event_flag {
    EVENT_OPEN_START = 1, // was already running when recording began
    EVENT_OPEN_END = 2,   // was still running when recording ended
    EVENT_BACKWARD = 4,   // an autograd node
    EVENT_REAL_VALUE = 8,
    EVENT_FLOW_END = 16,
};

// An id of 0 means none, except for tracks, processes and hosts, which count from 0.
struct event {
    int64_t start, duration;
    int64_t value;
    uint64_t link; // unique within a process
    uint32_t track;
    uint32_t symbol;
    uint32_t site;  // symbol of the Python line that made the call
    uint32_t stack; // for events whose stack does not follow from the spans around them
    uint32_t args;
    uint8_t kind;  // enum event_kind
    uint8_t flags; // enum event_flag
};

/** A name, with its place in the source or in a binary. Absent texts are read back as "". */
struct symbol {
    const char *name;
    const char *file;
    uint32_t line;
    const char *build_id; // native frames
    uint64_t offset;
};

struct stack_frame {
    uint32_t symbol;
    uint32_t caller; // a stack id, smaller than this frame's own
};

enum arg_type {
    ARG_INTEGER,
    ARG_REAL,
    ARG_TEXT,
    ARG_JSON, // text that is a JSON array or object: a grid, shapes
};

struct arg {
    const char *key;
    enum arg_type type;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

/** The argument that an operator has if its shapes were recorded. */
#define INPUT_DIMS "Input Dims"

struct trace_host {
    const char *name;
};

/** The host's clock read `time` when the wall clock read `wall_time`. */
struct trace_anchor {
    uint32_t host;
    int64_t time, wall_time;
};

struct trace_process {
    uint32_t host;
    int32_t pid;
    int32_t container_pid; // UNKNOWN outside a PID namespace
    int32_t rank;
    const char *command;
    uint32_t args; // python, torch, cuda (versions), step_boundary, world_size, ...
};

struct trace_device {
    uint32_t process;
    int32_t id; // as the process numbers it
    const char *name;
    uint32_t args; // uuid, memory_bytes, ...
};

enum track_type {
    TRACK_THREAD,  // id: thread id
    TRACK_STREAM,  // id: stream id
    TRACK_PROCESS, // steps and counters of a process or of one of its devices
    TRACK_HOST,    // counters of the process's host
};

struct trace_track {
    uint32_t process;
    enum track_type type;
    int64_t id;
    int32_t device; // UNKNOWN unless the track belongs to one
    const char *name;
};

enum source_status {
    SOURCE_RECORDED,
    SOURCE_OFF,
    SOURCE_UNAVAILABLE,
};

#define SOURCE_NOT_ASKED "not asked for; add it to -t"

struct trace_source {
    uint32_t process;
    const char *name;
    enum source_status status;
    const char *reason; // cause and remedy; for a recorded source, what it misses
    uint64_t dropped;
};

/** One kind of damage in an imported file, and what was done about it. */
struct trace_repair {
    const char *file;
    const char *kind; // REPAIR_KIND_TRUNCATED makes the trace incomplete
    const char *description;
    uint64_t count;
    int64_t offset; // of the first, in the uncompressed file; may be UNKNOWN
};

#define REPAIR_KIND_TRUNCATED "truncated"

/** How many entries of one category an imported file had, and how many of them became events. */
struct trace_category {
    const char *file, *name;
    uint64_t count, kept;
};

/** The interval that was recorded. */
struct trace_window {
    int64_t start, end;
    const char *note; // why it ended early, if it did
};
