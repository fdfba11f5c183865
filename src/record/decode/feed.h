// One process's way from shared memory into the trace: what each source's decoder works with.
#pragma once

#include <sys/types.h>

#include "process/file_rights.h"
#include "trace/writer.h"
#include "wire/python.h"
#include "wire/record.h"
#include "wire/shared.h"

struct feed;
struct open_spans;

struct feed_options {
    const struct wire_shared *shared;
    struct trace_writer *writer; // may be NULL, if only times and texts are asked for
    uint32_t process;            // in the trace
    pid_t pid;
    struct file_rights rights;
    bool own_pid_namespace;
    int64_t clock_offset; // ours minus the job's
};

/** NULL when out of memory. */
struct feed *feed_create(const struct feed_options *options);

/** Accepts NULL. */
void feed_destroy(struct feed *feed);

uint64_t feed_event_count(const struct feed *feed);
uint64_t feed_collective_count(const struct feed *feed);

struct trace_writer *feed_writer(struct feed *feed);

pid_t feed_pid(const struct feed *feed);

/** For any path that comes out of the shared memory. */
const struct file_rights *feed_rights(const struct feed *feed);

/** The process's id in the trace. */
uint32_t feed_process(const struct feed *feed);

/** A record's time on the trace's clock; clamped, so that differences cannot overflow. */
int64_t feed_time(const struct feed *feed, int64_t time);

/** A private copy of a dictionary entry, with a NUL after it, that lasts as long as the feed. */
const char *feed_entry(struct feed *feed, uint32_t id, size_t *size);

/** The same, as text: "(unknown)" for an id that is 0 or bad. */
const char *feed_text(struct feed *feed, uint32_t id);

/** A Python function at the line of an instruction; its texts are feed_text's. */
struct symbol feed_site(struct feed *feed, struct wire_site site);

/** The symbol named by feed_text. */
uint32_t feed_symbol(struct feed *feed, uint32_t id);

/** The symbol of a wire_function, at its first line. */
uint32_t feed_function_symbol(struct feed *feed, uint32_t id);

/** The symbol of a Python function at the line of an instruction, renamed if `name` is not 0. */
uint32_t feed_site_symbol(struct feed *feed, struct wire_site site, uint32_t name);

/** The track of a thread, by its id in the job's PID namespace. */
uint32_t feed_thread_track(struct feed *feed, uint32_t tid);

uint32_t feed_stream_track(struct feed *feed, int32_t device, uint32_t stream);

void feed_event(struct feed *feed, const struct event *event);

/** The head of a list, for open_spans.c. */
struct open_spans **feed_open_spans(struct feed *feed);

/** Where a record came from. */
struct record_origin {
    uint32_t stream, tid;
};

/** Turns one source's records into events. Records are private copies, but their fields may lie. */
struct decoder {
    /** NULL when out of memory. */
    void *(*create)(struct feed *feed);
    /** record->size bytes are readable. False if the record is malformed or memory ran out. */
    bool (*decode)(void *state, const struct wire_record *record, struct record_origin origin);
    /** The stream dropped records from `time` on. May be NULL. */
    void (*gap)(void *state, struct record_origin origin, int64_t time);
    /** Every committed record has been decoded, for now. May be NULL. */
    void (*drained)(void *state);
    /** The capture ended at `time`: writes what is still open. May be NULL. */
    void (*finish)(void *state, int64_t time);
    void (*destroy)(void *state);
};

/** For the end of a file, in a capture that goes on: writes the calls that were done by then. */
void comm_decoder_settle(void *state, int64_t time);

extern const struct decoder snapshot_decoder;

/** The record as a `struct type`, or NULL if it is too short for one. */
#define RECORD_AS(type, record)                                                                    \
    ((record)->size >= sizeof(struct type) ? (const struct type *)(record) : NULL)

extern const struct decoder memory_decoder;
extern const struct decoder nvtx_decoder;
extern const struct decoder gpu_decoder, operator_decoder, python_decoder, step_decoder;
extern const struct decoder comm_decoder, osrt_decoder, heap_decoder;
