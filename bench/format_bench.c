// Writes a synthetic capture of 8 ranks, reads it back, and prints rates, size and peak memory:
// format_bench FILE [MILLIONS_OF_EVENTS]
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "analysis/summary/screen.h"
#include "server/prepare.h"
#include "trace/cursor.h"
#include "trace/writer.h"

enum {
    RANKS = 8,
    NAMES = 400, // of each kind
    LAYERS = 24,
    OPS_PER_LAYER = 60,
    EVENTS_BETWEEN_FLUSHES = 4000000,
};

struct rank {
    uint32_t thread, stream, steps;
    int64_t now, gpu_free, step;
    uint64_t link, sequence;
};

struct job {
    struct trace_writer *writer;
    uint32_t functions[NAMES], operators[NAMES], kernels[NAMES], grids[NAMES], launch;
    uint64_t random, events, checksum;
};

static uint64_t checksum_of(const struct event *event)
{
    return event->start * 31 + event->duration * 17 + event->link * 5 + event->value +
           event->symbol + event->site + event->args + event->track + event->kind;
}

/** A time that is usual for `place`, up to a quarter more at random, and now and then 20 times. */
static int64_t jittered(struct job *job, int64_t scale, int place)
{
    job->random = job->random * 6364136223846793005 + 1442695040888963407;
    int64_t usual = scale * (1 + place * 7 % 8);
    int64_t noise = ((job->random >> 40) * (usual / 4)) >> 24;
    return (usual + noise) * ((job->random >> 32) % 128 ? 1 : 20);
}

static void emit(struct job *job, struct event event)
{
    job->checksum += checksum_of(&event);
    trace_writer_event(job->writer, &event);
    if (++job->events % EVENTS_BETWEEN_FLUSHES == 0)
        trace_writer_flush(job->writer);
}

/** Four Python calls, two operators and a launch, one within the other, and their kernel. */
static void call(struct job *job, struct rank *rank, int op, int depth)
{
    static const uint8_t kinds[] = {EVENT_MODULE,   EVENT_PYTHON,   EVENT_PYTHON,     EVENT_C_CALL,
                                    EVENT_OPERATOR, EVENT_OPERATOR, EVENT_RUNTIME_API};
    int name = (op * 7 + depth) % NAMES;
    struct event event = {.track = rank->thread, .kind = kinds[depth]};
    event.start = rank->now += jittered(job, 150, name);
    if (event.kind == EVENT_RUNTIME_API) {
        event.symbol = job->launch;
        event.link = ++rank->link;
        rank->now += jittered(job, 4000, 0);
        struct event kernel = {.start = MAX(rank->now, rank->gpu_free) + jittered(job, 1000, 0),
                               .duration = jittered(job, 3000, op),
                               .link = event.link,
                               .track = rank->stream,
                               .symbol = job->kernels[name],
                               .args = job->grids[name],
                               .kind = EVENT_KERNEL};
        rank->gpu_free = event_end(&kernel);
        emit(job, kernel);
    } else {
        bool is_operator = event.kind == EVENT_OPERATOR;
        event.symbol = (is_operator ? job->operators : job->functions)[name];
        event.site = job->functions[(name + 1) % NAMES];
        event.value = is_operator ? ++rank->sequence : 0;
        call(job, rank, op, depth + 1);
    }
    rank->now += jittered(job, 100, name + 3);
    event.duration = rank->now - event.start;
    emit(job, event);
}

static void take_step(struct job *job, struct rank *rank)
{
    int64_t start = rank->now;
    for (int op = 0; op < LAYERS * OPS_PER_LAYER; op++)
        call(job, rank, op % OPS_PER_LAYER, 0);
    rank->now = MAX(rank->now, rank->gpu_free);
    emit(job, (struct event){start, rank->now - start, rank->step++, .track = rank->steps,
                             .kind = EVENT_STEP});
}

static uint32_t define(struct job *job, const char *prefix, int number, const char *file)
{
    char name[64];
    snprintf(name, sizeof(name), "%s%d", prefix, number);
    return trace_writer_symbol(job->writer, &(struct symbol){name, file, .line = number});
}

static void define_all(struct job *job, struct rank *ranks)
{
    for (int i = 0; i < NAMES; i++) {
        job->functions[i] = define(job, "function", i, "/job/model.py");
        job->operators[i] = define(job, "aten::op", i, NULL);
        job->kernels[i] = define(job, "kernel", i, NULL);
        struct arg grid = {"registers per thread", ARG_INTEGER, .integer = i};
        job->grids[i] = trace_writer_args(job->writer, &grid, 1);
    }
    job->launch = define(job, "cudaLaunchKernel", 0, NULL);
    trace_writer_host(job->writer, &(struct trace_host){"node"});
    for (int i = 0; i < RANKS; i++) {
        trace_writer_process(job->writer,
                             &(struct trace_process){0, 100 + i, UNKNOWN, i, "job", 0});
        struct trace_track thread = {i, TRACK_THREAD, 100 + i, UNKNOWN, NULL};
        struct trace_track stream = {i, TRACK_STREAM, 7, i, NULL};
        struct trace_track steps = {i, TRACK_PROCESS, 0, UNKNOWN, NULL};
        ranks[i].thread = trace_writer_track(job->writer, &thread);
        ranks[i].stream = trace_writer_track(job->writer, &stream);
        ranks[i].steps = trace_writer_track(job->writer, &steps);
    }
}

struct run {
    const char *path;
    uint64_t events, checksum;
};

static struct error *write_file(struct run *run)
{
    int fd = open(run->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_os(errno, "cannot create '%s'", run->path);
    struct job job = {0};
    struct rank ranks[RANKS] = {0};
    struct error *error = trace_writer_open(fd, run->path, &job.writer);
    if (error)
        return error;
    define_all(&job, ranks);
    for (int turn = 0; job.events < run->events; turn++)
        take_step(&job, &ranks[turn % RANKS]);
    run->events = job.events;
    run->checksum = job.checksum;
    return trace_writer_close(job.writer);
}

static struct error *read_file(struct run *run)
{
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = trace_open(&run->path, 1, &trace);
    uint64_t checksum = 0;
    for (uint32_t process = 0; !error && process < RANKS; process++) {
        SCOPED(cursor)
        struct cursor *events = cursor_open(trace, select_process(trace, process, ALL_KINDS));
        for (const struct event *event; (event = cursor_next(events));)
            checksum += checksum_of(event);
        error = cursor_failure(events);
    }
    if (!error && checksum != run->checksum)
        return error_new(ERROR_FAILED, "the events read are not those written");
    return error;
}

static struct error *open_file(struct run *run)
{
    SCOPED(trace) struct trace *trace = NULL;
    return trace_open(&run->path, 1, &trace);
}

static struct error *report_file(struct run *run)
{
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(buffer) struct buffer text = {0};
    struct error *error = trace_open(&run->path, 1, &trace);
    return error ? error : screen_render(trace, 100, &text);
}

static struct error *prepare_file(struct run *run)
{
    return prepare_file_for_viewing(run->path);
}

/** In a child, so that each phase has its own peak of memory. `run` is shared with it. */
static void measure(const char *name, struct error *(*phase)(struct run *), struct run *run)
{
    fflush(stdout);
    if (fork() == 0) {
        struct error *error = phase(run);
        if (error)
            fprintf(stderr, "format_bench: %s\n", error->message);
        _exit(error != NULL);
    }
    int status;
    struct rusage usage;
    if (wait3(&status, 0, &usage) < 0 || status != 0)
        exit(1);
    double seconds = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
                     (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    printf("%-7s %7.3f s of CPU %9.1f M events/s %6.1f MB at peak\n", name, seconds,
           run->events / seconds / 1e6, usage.ru_maxrss / 1024.0);
}

int main(int argc, char **argv)
{
    double millions = argc == 3 ? strtod(argv[2], NULL) : 50;
    if (argc < 2 || argc > 3 || !(millions >= 0.1 && millions <= 1e6)) {
        fputs("usage: format_bench FILE [MILLIONS_OF_EVENTS]\n", stderr);
        return 2;
    }
    struct run *run =
        mmap(NULL, sizeof(*run), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (run == MAP_FAILED)
        return 1;
    *run = (struct run){argv[1], .events = millions * 1e6};
    measure("write", write_file, run);
    measure("open", open_file, run);
    measure("read", read_file, run);
    measure("report", report_file, run);
    struct stat file, prepared;
    if (stat(run->path, &file) != 0)
        return 1;
    measure("prepare", prepare_file, run);
    if (stat(run->path, &prepared) != 0)
        return 1;
    printf("%" PRIu64 " events in %.1f MB: %.2f bytes each, and %.1f MB for the page\n",
           run->events, file.st_size / 1e6, (double)file.st_size / run->events,
           (prepared.st_size - file.st_size) / 1e6);
    return 0;
}
