// The reader of each foreign format. Each adds one file to a writer, as a host of its own.
#pragma once

#include "import/progress.h"
#include "import/repairs.h"

#define STEP_PREFIX "ProfilerStep#"
#define MAX_DEVICES 1024
#define MAX_FILE_TRACKS 100000

struct import_job {
    const char *path;
    struct trace_writer *writer;
    struct import_progress *progress;
    bool has_company;  // other files are read with it, so a rank matters
    size_t args_bytes; // of distinct arguments in the writer so far
    uint32_t newest_args;
    struct repairs repairs;
};

static inline struct error *too_many_tracks(const struct import_job *job)
{
    return error_new(ERROR_UNSUPPORTED, "'%s' has over %d threads and streams; split the trace",
                     job->path, MAX_FILE_TRACKS);
}

/** Reads Chrome JSON, plain or gzip, and closes `fd`. ERROR_FORMAT means that nothing was added. */
struct error *import_chrome(struct import_job *job, int fd);

/** Reads a database of Nsight Systems. ERROR_FORMAT means the same. */
struct error *import_nsys(struct import_job *job);

/** Reads a memory snapshot of PyTorch's, plain or gzip. ERROR_FORMAT means the same. */
struct error *import_snapshot(struct import_job *job);
