// The torch engine's part of a recording: what the job's own torch.profiler wrote.
#pragma once

#include "base/error.h"
#include "trace/model.h"
#include "wire/shared.h"

struct channel;
struct recording;

/** Zeroed, the engine has no part. */
struct engine_output {
    bool is_open, is_read;
    int fd;
    int64_t stopped_at; // as the job first gave it, so that it cannot put off our wait
    struct error *failure;
};

/** Gives the profiler its part of what is free now, among `count` processes. On any thread. */
void engine_set_limit(struct channel *channel, size_t count);

bool engine_is_running(const struct recording *recording);

/** Takes hold of the output as soon as there is one, so that it outlives the job. */
void engine_poll(struct recording *recording);

/** Whether the capture has ended, and the profiler may yet deliver. */
bool engine_is_awaited(const struct recording *recording);

/** Adds what the profiler recorded up to `end`. */
void engine_read(struct recording *recording, int64_t end);

/** Amends what the probe said of a source, if the engine had it. */
void engine_describe(const struct recording *recording, enum wire_source which,
                     struct trace_source *source);

#define ENGINE_MAX_ARGS 3

/** Fills in arguments of the process, and returns how many. */
size_t engine_args(const struct recording *recording, struct arg *args);

/** Why it ended the capture. */
const char *engine_early_end(const struct recording *recording);

void engine_output_free(struct engine_output *output);
