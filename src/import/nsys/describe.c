// Names the host, processes, threads and devices that the events have brought up.
#include "import/nsys/database.h"
#include "import/sources.h"

/** Declares `rows`, with the columns that follow the table. */
#define OPEN_ROWS(table, ...)                                                                      \
    SCOPED(rows) struct rows rows = rows_open(database, table, (const char *[]){__VA_ARGS__, NULL})

static struct nsys_process *known_process(const struct database *database, int64_t global_id)
{
    const uint64_t *number = map_find(&database->process_numbers, global_id & ~ID_MASK);
    return number && *number ? &database->processes.items[*number - 1] : NULL;
}

static void name_host(struct database *database)
{
    OPEN_ROWS("TARGET_INFO_SYSTEM_ENV", "name", "value");
    while (rows_next(database, &rows))
        if (strcmp(rows_text(&rows, 0), "Hostname") == 0)
            trace_writer_update_host(database->writer, database->host,
                                     &(struct trace_host){rows_text(&rows, 1)});
}

static void anchor_clock(struct database *database)
{
    OPEN_ROWS("TARGET_INFO_SESSION_START_TIME", "utcEpochNs");
    if (rows_next(database, &rows))
        trace_writer_anchor(database->writer,
                            &(struct trace_anchor){database->host, 0, rows_integer(&rows, 0)});
}

static void read_ranks(struct database *database)
{
    OPEN_ROWS("MPI_RANKS", "globalTid", "rank");
    while (rows_next(database, &rows)) {
        struct nsys_process *known = known_process(database, rows_integer(&rows, 0));
        if (known)
            known->process.rank = rows_integer(&rows, 1);
    }
}

static void write_process(struct database *database, struct nsys_process *known, const char *name)
{
    struct arg file = {"file", ARG_TEXT, .text = database->job->path};
    known->process.args = trace_writer_args(database->writer, &file, 1);
    known->process.command = name;
    trace_writer_update_process(database->writer,
                                database->first_process + (known - database->processes.items),
                                &known->process);
}

static void name_processes(struct database *database)
{
    static const struct source_remedies remedies = {
        .gpu = "the file has no GPU work; profile with 'nsys profile -t cuda'",
        .torch = "the file has no operators; run the job under torch.autograd.profiler.emit_nvtx()",
        .pystack = "Python calls are not read from Nsight Systems' files",
        .steps = "the file has no NVTX range named ProfilerStep#N",
    };
    uint32_t id = database->first_process;
    VECTOR_EACH (known, &database->processes) {
        write_process(database, known, NULL);
        sources_write(database->writer, id++, known->kinds, &remedies);
    }
    OPEN_ROWS("PROCESSES", "globalPid", "name");
    while (rows_next(database, &rows)) {
        struct nsys_process *known = known_process(database, rows_integer(&rows, 0));
        if (known)
            write_process(database, known, rows_text(&rows, 1));
    }
}

static void name_threads(struct database *database)
{
    OPEN_ROWS("ThreadNames", "globalTid", "nameId");
    while (rows_next(database, &rows)) {
        int64_t id = rows_integer(&rows, 0);
        int64_t key[] = {id & ~ID_MASK, TRACK_THREAD, UNKNOWN, id & ID_MASK};
        uint32_t number = interner_find(&database->track_numbers, key, sizeof(key));
        if (!number)
            continue;
        struct nsys_track *known = &database->tracks.items[number - 1];
        known->track.name = rows_string(database, &rows, 1);
        trace_writer_update_track(database->writer, known->id, &known->track);
    }
}

/** CUDA_VISIBLE_DEVICES renumbers the host's GPUs for each process. */
static void read_numbering(struct database *database, struct map *gpu_by_pid_and_device)
{
    OPEN_ROWS("TARGET_INFO_CUDA_DEVICE", "pid", "cudaId", "gpuId");
    while (rows_next(database, &rows))
        database->failed |= !map_put(gpu_by_pid_and_device,
                                     map_pair(rows_integer(&rows, 0), rows_integer(&rows, 1)),
                                     rows_integer(&rows, 2));
}

static void name_devices(struct database *database)
{
    enum {
        ID,
        NAME,
        UUID,
        MEMORY,
        MAJOR,
        MINOR,
        MULTIPROCESSORS
    };
    SCOPED(map) struct map numbering = {0}, named = {0};
    read_numbering(database, &numbering);
    OPEN_ROWS("TARGET_INFO_GPU", "id", "name", "uuid", "totalMemory", "computeMajor",
              "computeMinor", "smCount");
    for (int read = 0; read < MAX_DEVICES && rows_next(database, &rows); read++) {
        char uuid[64];
        snprintf(uuid, sizeof(uuid), "%s%s", rows_has(&rows, UUID) ? "GPU-" : "",
                 rows_text(&rows, UUID));
        struct arg args[] = {
            {"uuid", ARG_TEXT, .text = uuid},
            {"memory_bytes", ARG_INTEGER, .integer = rows_integer(&rows, MEMORY)},
            {"computeMajor", ARG_INTEGER, .integer = rows_integer(&rows, MAJOR)},
            {"computeMinor", ARG_INTEGER, .integer = rows_integer(&rows, MINOR)},
            {"numSms", ARG_INTEGER, .integer = rows_integer(&rows, MULTIPROCESSORS)},
        };
        struct trace_device device = {
            .args = trace_writer_args(database->writer, args, COUNT_OF(args))};
        int64_t id = rows_integer(&rows, ID);
        VECTOR_EACH (known, &database->tracks) {
            device.process = known->track.process;
            device.id = known->track.device;
            int32_t pid = database->processes.items[known->process].process.pid;
            const uint64_t *gpu = map_find(&numbering, map_pair(pid, device.id));
            uint64_t key = map_pair(device.process, device.id);
            if (device.id == UNKNOWN || (gpu ? (int64_t)*gpu : device.id) != id ||
                map_find(&named, key) || database->allowance < 0)
                continue;
            database->failed |= !map_put(&named, key, 0);
            device.name = rows_text(&rows, NAME);
            trace_writer_device(database->writer, &device);
        }
    }
}

void database_describe(struct database *database)
{
    name_host(database);
    anchor_clock(database);
    read_ranks(database);
    name_processes(database);
    name_threads(database);
    name_devices(database);
}
