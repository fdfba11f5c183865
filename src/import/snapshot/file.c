// A snapshot's pickle, as a trace of one process.
#include "import/pickle/file.h"
#include "import/formats.h"
#include "import/snapshot/convert.h"
#include "import/sources.h"
#include "trace/times.h"

#define UNTIMED_STEP 1000
#define ONLY_MEMORY "a memory snapshot has none; record with 'gputap attach'"

static void describe_sources(struct trace_writer *writer, uint32_t process,
                             const struct snapshot_outline *outline)
{
    sources_write(writer, process, 0,
                  &(struct source_remedies){ONLY_MEMORY, ONLY_MEMORY, ONLY_MEMORY, ONLY_MEMORY});
    const char *caveat =
        !outline->longest_history
            ? "the snapshot has no history; call torch.cuda.memory._record_memory_history() earlier"
        : !outline->has_times ? "the history has no times, so its entries are put 1 us apart"
                              : NULL;
    trace_writer_source(writer, &(struct trace_source){process, "snapshot", .dropped = 0});
    trace_writer_source(writer, &(struct trace_source){process, "memory", .reason = caveat});
}

static bool write_process(struct import_job *job, const struct snapshot_outline *outline)
{
    struct trace_writer *writer = job->writer;
    uint32_t host = trace_writer_host(writer, &(struct trace_host){0});
    struct arg file = {"file", ARG_TEXT, .text = job->path};
    struct trace_process process = {host,    UNKNOWN,   UNKNOWN,
                                    UNKNOWN, job->path, trace_writer_args(writer, &file, 1)};
    struct snapshot_target target = {
        .writer = writer,
        .process = trace_writer_process(writer, &process),
        .time = outline->has_times ? outline->last_time
                                   : (int64_t)outline->longest_history * UNTIMED_STEP,
        .untimed_step = outline->has_times ? 0 : UNTIMED_STEP,
        .allocations_since = -TIME_LIMIT,
    };
    if (outline->has_times)
        trace_writer_anchor(writer, &(struct trace_anchor){host, 0, 0});
    describe_sources(writer, target.process, outline);
    if (job->has_company)
        repairs_add(&job->repairs, REPAIR_NO_RANK, 0);
    return snapshot_write(outline, target);
}

struct error *import_snapshot(struct import_job *job)
{
    SCOPED(pickle) struct pickle *pickle = NULL;
    struct snapshot_outline outline;
    SCOPED(error) struct error *error = pickle_file_read(job->path, &pickle);
    if (!error && pickle_get(pickle_root(pickle), "pg_config"))
        return error_new(ERROR_FORMAT,
                         "'%s' is a dump of the flight recorder; give the dumps of all ranks to "
                         "'gputap diagnose --flight-recorder'",
                         job->path);
    if (!error && !(error = snapshot_check(pickle_root(pickle), &outline)))
        return write_process(job, &outline) ? NULL : error_no_memory();
    if (error->code != ERROR_FORMAT)
        return TAKE(error);
    return error_new(ERROR_FORMAT,
                     "'%s' is a pickle, but cannot be read as a memory snapshot: %s; save one with "
                     "torch.cuda.memory._dump_snapshot()",
                     job->path, error->message);
}
