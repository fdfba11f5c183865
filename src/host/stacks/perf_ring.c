#include "host/stacks/perf_ring.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "host/stacks/register_places.h"

#define LARGEST_RING (512 << 10)
#define SMALLEST_RING (128 << 10)

// The registers come in the order of their bits.
#if defined(__x86_64__)
#define WANTED UINT64_C(0xff01ff)
static const uint8_t numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
#define PLACE_AT(index) PLACE_OF(numbers[index])
enum {
    WANTED_COUNT = sizeof(numbers)
};
#else
#define WANTED ((UINT64_C(1) << PLACE_COUNT) - 1)
#define PLACE_AT(index) (index)
enum {
    WANTED_COUNT = PLACE_COUNT
};
#endif

/** The stack follows, and then how much of it was filled. */
struct sample_head {
    struct perf_event_header header;
    uint64_t time, abi, registers[WANTED_COUNT], room;
};

bool perf_ring_open(pid_t tid, int64_t period, bool in_kernel_too, struct perf_ring *out)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(event),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = WANTED,
        .sample_stack_user = PERF_STACK_SIZE,
        .exclude_kernel = !in_kernel_too,
        .mmap = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
        .wakeup_watermark = 1,
    };
    SCOPED(fd) int fd = syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return false;
    for (size_t size = LARGEST_RING; size >= SMALLEST_RING; size /= 2) {
        void *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory != MAP_FAILED) {
            *out = (struct perf_ring){take_fd(&fd), memory, size, period};
            return true;
        }
    }
    scoped_fd(&fd);
    errno = ENOBUFS;
    return false;
}

void perf_ring_close(struct perf_ring *ring)
{
    if (!ring->memory)
        return;
    munmap(TAKE(ring->memory), getpagesize() + ring->size);
    close(ring->fd);
}

static void copy_out(const struct perf_ring *ring, uint64_t position, void *out, size_t size)
{
    const uint8_t *data = (uint8_t *)ring->memory + getpagesize();
    size_t offset = position % ring->size, first = MIN(size, ring->size - offset);
    memcpy(out, data + offset, first);
    memcpy((uint8_t *)out + first, data, size - first);
}

static bool take_sample(const struct perf_ring *ring, uint64_t position, struct raw_sample *sample)
{
    struct sample_head head;
    uint64_t filled;
    copy_out(ring, position, &head, sizeof(head));
    if (head.header.size != sizeof(head) + PERF_STACK_SIZE + sizeof(filled))
        return false; // an ending thread has no registers
    copy_out(ring, position + sizeof(head) + PERF_STACK_SIZE, &filled, sizeof(filled));
    filled = MIN(filled, PERF_STACK_SIZE);
    struct sample_record *record = calloc(1, sizeof(*record));
    *sample = (struct raw_sample){.record = record};
    if (!record || !buffer_room(&sample->stack, filled + 1)) {
        raw_sample_free(sample);
        return false;
    }
    copy_out(ring, position + sizeof(head), sample->stack.data, filled);
    sample->stack.size = filled;
    for (size_t i = 0; i < WANTED_COUNT; i++)
        record->registers[PLACE_AT(i)] = head.registers[i];
    record->time = head.time;
    record->weight = ring->period;
    record->stack_start = record->registers[PLACE_OF(REGISTER_SP)];
    record->page_count = 1 + filled / SAMPLE_PAGE_SIZE;
    return true;
}

static enum perf_news read_record(const struct perf_ring *ring, uint64_t position,
                                  struct perf_event_header header, struct raw_sample *sample,
                                  uint64_t *lost)
{
    uint64_t id_and_count[2] = {0, 1};
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        if (take_sample(ring, position, sample))
            return PERF_SAMPLE;
        break;
    case PERF_RECORD_LOST:
        copy_out(ring, position + sizeof(header), id_and_count, sizeof(id_and_count));
        break;
    case PERF_RECORD_MMAP:
        return PERF_NEW_CODE;
    case PERF_RECORD_COMM:
        return header.misc & PERF_RECORD_MISC_COMM_EXEC ? PERF_NEW_PROGRAM : PERF_NEW_THREAD;
    case PERF_RECORD_FORK:
        return PERF_NEW_THREAD;
    default:
        return PERF_OTHER;
    }
    *lost += id_and_count[1];
    return PERF_LOSS;
}

enum perf_news perf_ring_next(struct perf_ring *ring, struct raw_sample *sample, uint64_t *lost)
{
    struct perf_event_mmap_page *control = ring->memory;
    uint64_t position = control->data_tail;
    if (position == __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE))
        return PERF_NOTHING;
    struct perf_event_header header;
    copy_out(ring, position, &header, sizeof(header));
    enum perf_news news = read_record(ring, position, header, sample, lost);
    __atomic_store_n(&control->data_tail, position + header.size, __ATOMIC_RELEASE);
    return news;
}
