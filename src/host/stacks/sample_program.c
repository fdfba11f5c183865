// The eBPF program of sample.bpf.c, on a timer of each CPU.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/embed.h"
#include "host/ebpf.h"
#include "host/stacks/register_places.h"
#include "host/stacks/timers.h"

#define LEAST_BUFFER (8 << 20)
#define MOST_BUFFER (32 << 20)
#define BUFFER_PER_CPU (256 << 10)
#define TUNING_INTERVAL (10 * SECOND)
#define LEAST_DETUNING 0.012
#define MOST_DETUNING 0.03

EMBED_FILE(sample_image, PROGRAM_PATH);

struct processor {
    int timer; // -1 while it is offline
    struct raw_sample arriving;
};

struct sample_program {
    struct bpf_object *object;
    int code, settings, processes, losses;
    struct ring_buffer *records;
    VECTOR(struct processor) processors;
    raw_sample_receiver *receiver;
    void *context;

    struct sample_settings setting;
    int64_t nominal_period, tuned_at;
    unsigned short random[3];
};

static void receive_page(struct raw_sample *sample, const struct page_record *page)
{
    if (page->index == 0) {
        raw_sample_free(sample); // what is left of one that found the buffer full
        buffer_room(&sample->stack, (size_t)page->expected * SAMPLE_PAGE_SIZE);
    }
    buffer_append(&sample->stack, page->bytes, SAMPLE_PAGE_SIZE);
}

static int receive_record(void *context, void *bytes, size_t size)
{
    struct sample_program *program = context;
    const struct page_record *page = bytes; // each kind begins alike
    struct raw_sample *sample = &program->processors.items[page->cpu].arriving;
    if (page->kind == RECORD_PAGE) {
        receive_page(sample, page);
    } else if (page->kind == RECORD_CODE) {
        (void)vector_push(&sample->codes, *(const struct code_record *)bytes);
    } else if ((sample->record = malloc(size))) {
        memcpy(sample->record, bytes, size);
        program->receiver(program->context, *sample);
        *sample = (struct raw_sample){0};
    }
    return 0;
}

static int open_timer(const struct sample_program *program, int cpu)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(event),
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = program->setting.period,
                                    .exclude_idle = true};
    SCOPED(fd) int timer = syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return timer >= 0 && ioctl(timer, PERF_EVENT_IOC_SET_BPF, program->code) == 0 ? take_fd(&timer)
                                                                                  : -1;
}

/** The event of a CPU that has gone offline stays off when it returns. */
static bool is_running(int timer)
{
    uint64_t before, after;
    return read(timer, &before, sizeof(before)) > 0 && read(timer, &after, sizeof(after)) > 0 &&
           after != before;
}

/**
 * A job with the timers' period would be met at the same point each time. So the period is a little
 * too long and too short by turns, and sweeps over any rhythm in a second or two. False, with
 * errno, if no timer runs.
 */
static bool tune(struct sample_program *program)
{
    double share = LEAST_DETUNING + (MOST_DETUNING - LEAST_DETUNING) * erand48(program->random);
    int64_t change = (int64_t)(share * (double)program->nominal_period);
    bool was_long = (int64_t)program->setting.period > program->nominal_period;
    program->setting.period = program->nominal_period + (was_long ? -change : change);
    program->tuned_at = clock_now();
    if (bpf_map_update_elem(program->settings, &(uint32_t){0}, &program->setting, BPF_ANY) != 0)
        return false;
    bool has_timer = false;
    int failure = 0;
    VECTOR_EACH (processor, &program->processors) {
        if (processor->timer < 0 || !is_running(processor->timer) ||
            ioctl(processor->timer, PERF_EVENT_IOC_PERIOD, &program->setting.period) != 0) {
            scoped_fd(&processor->timer);
            processor->timer = open_timer(program, (int)(processor - program->processors.items));
        }
        has_timer |= processor->timer >= 0;
        if (processor->timer < 0 && errno != ENODEV)
            failure = errno;
    }
    errno = failure ?: ENODEV;
    return has_timer && !failure;
}

static struct error *load(struct sample_program *program)
{
    struct error *error = ebpf_open(sample_image, sample_image_end, &program->object);
    if (error)
        return error;
    size_t size = LEAST_BUFFER;
    while (size < MIN(MOST_BUFFER, program->processors.count * BUFFER_PER_CPU))
        size *= 2;
    program->setting.waking_size = size / 8;
    struct bpf_object *object = program->object;
    struct bpf_map *records = bpf_object__find_map_by_name(object, "records");
    if (bpf_map__set_max_entries(records, size) != 0 || bpf_object__load(object) != 0 ||
        !(program->records = ring_buffer__new(bpf_map__fd(records), receive_record, program, NULL)))
        return ebpf_refusal(errno);
    program->code = bpf_program__fd(bpf_object__find_program_by_name(object, "on_tick"));
    program->settings = bpf_object__find_map_fd_by_name(object, "settings");
    program->processes = bpf_object__find_map_fd_by_name(object, "processes");
    program->losses = bpf_object__find_map_fd_by_name(object, "losses");
    return NULL;
}

static void close_program(void *timers)
{
    struct sample_program *program = timers;
    if (!program)
        return;
    VECTOR_EACH (processor, &program->processors) {
        scoped_fd(&processor->timer);
        raw_sample_free(&processor->arriving);
    }
    vector_free(&program->processors);
    ring_buffer__free(program->records);
    bpf_object__close(program->object);
    free(program);
}
DEFINE_SCOPED(sample_program, close_program)

static struct error *open_program(int hertz, raw_sample_receiver *receiver, void *context,
                                  void **out)
{
    struct stat pids;
    if (stat("/proc/self/ns/pid", &pids) != 0)
        return error_os(errno, "cannot tell gputap's PID namespace; mount /proc");
    SCOPED(sample_program) struct sample_program *program = malloc(sizeof(*program));
    if (!program)
        return error_no_memory();
    *program = (struct sample_program){.receiver = receiver,
                                       .context = context,
                                       .setting = {.namespace_inode = pids.st_ino,
                                                   .sp_index = PLACE_OF(REGISTER_SP),
                                                   .register_count = PLACE_COUNT},
                                       .nominal_period = SECOND / hertz,
                                       .random = {0, getpid(), clock_now()}};
    for (int left = libbpf_num_possible_cpus(); left > 0; left--)
        if (!vector_push(&program->processors, (struct processor){.timer = -1}))
            return error_no_memory();
    struct error *error = load(program);
    if (error)
        return error;
    if (!tune(program))
        return error_new(errno == EACCES || errno == EPERM ? ERROR_PERMISSION : ERROR_UNSUPPORTED,
                         "cannot open a timer on each CPU (%s); run gputap as root, where "
                         "perf_event_open is allowed",
                         strerror(errno));
    *out = TAKE(program);
    return NULL;
}

static bool follow(void *timers, pid_t pid, const struct sample_python *python)
{
    struct sample_program *program = timers;
    return (bpf_map_update_elem(program->losses, &pid, &(uint64_t){0}, BPF_NOEXIST) == 0 ||
            errno == EEXIST) &&
           bpf_map_update_elem(program->processes, &pid, python, BPF_ANY) == 0;
}

static void leave(void *timers, pid_t pid)
{
    struct sample_program *program = timers;
    bpf_map_delete_elem(program->processes, &pid);
    bpf_map_delete_elem(program->losses, &pid);
}

static uint64_t losses(void *timers, pid_t pid)
{
    struct sample_program *program = timers;
    uint64_t count = 0;
    bpf_map_lookup_elem(program->losses, &pid, &count);
    return count;
}

static int64_t receive(void *timers, int64_t patience)
{
    struct sample_program *program = timers;
    // Not ring_buffer__poll, which leaves the samples that are not urgent.
    if (patience > 0)
        poll(&(struct pollfd){ring_buffer__epoll_fd(program->records), POLLIN, 0}, 1,
             (int)((patience + MILLISECOND - 1) / MILLISECOND));
    int64_t now = clock_now();
    ring_buffer__consume(program->records);
    if (now - program->tuned_at >= TUNING_INTERVAL)
        tune(program);
    return now;
}

const struct timers_type ebpf_timers = {
    .has_kernel_frames = true,
    .open = open_program,
    .close = close_program,
    .follow = follow,
    .receive = receive,
    .losses = losses,
    .leave = leave,
};
