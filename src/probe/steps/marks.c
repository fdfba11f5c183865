#include "probe/steps/marks.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "probe/clock.h"
#include "probe/cuda/cuda.h"
#include "probe/dictionary.h"
#include "probe/stream.h"
#include "wire/python.h"

#define MAX_PENDING_READS 256
#define READ_PATIENCE INT64_C(2000000000)

struct pending_read {
    int ticket;
    uint32_t serial;
    enum scalar_type type;
};

static const size_t scalar_sizes[] = {
    [SCALAR_FLOAT64] = 8,
    [SCALAR_FLOAT32] = 4,
    [SCALAR_FLOAT16] = 2,
    [SCALAR_BFLOAT16] = 2,
};

static _Atomic uint32_t next_serial;

// Guards all below. Marks are rare, and nothing waits while holding it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream stream = {.source = WIRE_SOURCE_STEPS};
static struct pending_read pending[MAX_PENDING_READS];
static size_t pending_count;

static void write_locked(const struct wire_record *record)
{
    void *room = stream_reserve(&stream, record->type, record->size);
    if (room) {
        memcpy(room, record, record->size);
        stream_commit(&stream);
    }
}

static void write_mark(const struct wire_record *record)
{
    if (!probe_capturing())
        return;
    pthread_mutex_lock(&lock);
    write_locked(record);
    pthread_mutex_unlock(&lock);
}

void marks_entry(const char *name, int64_t start, enum wire_entry_flag flags)
{
    struct wire_step_entry entry = {
        {WIRE_STEP_ENTRY, flags, sizeof(entry), dictionary_text(name)}, start, clock_now()};
    write_mark(&entry.head);
}

void marks_update(const char *name, uint64_t optimizer, enum wire_update_flag flags)
{
    struct wire_step_update update = {
        {WIRE_STEP_UPDATE, flags, sizeof(update), dictionary_text(name)}, clock_now(), optimizer};
    write_mark(&update.head);
}

void marks_backward(const struct loss *loss, enum wire_backward_flag flags)
{
    struct wire_step_backward backward = {
        {WIRE_STEP_BACKWARD, flags, sizeof(backward), dictionary_text(loss->reason)},
        clock_now(),
        loss->first_value,
        loss->reason ? 0 : loss->value_count,
    };
    write_mark(&backward.head);
}

void marks_update_range(void)
{
    write_mark(&(struct wire_record){WIRE_STEP_UPDATE_RANGE, 0, sizeof(struct wire_record), 0});
}

void marks_origin(void)
{
    struct wire_instant origin = {{WIRE_STEP_ORIGIN, 0, sizeof(origin), 0}, clock_now()};
    write_mark(&origin.head);
}

void marks_gradient_norm(const struct loss *norm)
{
    struct wire_record mark = {WIRE_STEP_GRADIENT_NORM, 0, sizeof(mark), norm->first_value};
    if (!norm->reason && norm->value_count == 1)
        write_mark(&mark);
}

void marks_batch(long tokens, long requests)
{
    struct wire_step_batch batch = {{WIRE_STEP_BATCH, 0, sizeof(batch), 0}, tokens, requests};
    if (tokens >= 0 || requests >= 0)
        write_mark(&batch.head);
}

static double from_float32(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

static double from_float16(uint16_t bits)
{
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? fraction * 0x1p-24
                                  : (1024 + fraction) * 0x1p-25 * (1U << exponent);
    return bits >> 15 ? -size : size;
}

static struct wire_step_value value_record(uint32_t serial, uint64_t bits, enum scalar_type type)
{
    struct wire_step_value record = {.head = {WIRE_STEP_VALUE, 0, sizeof(record), serial}};
    if (type == SCALAR_FLOAT64)
        memcpy(&record.value, &bits, sizeof(bits));
    else if (type == SCALAR_FLOAT16)
        record.value = from_float16(bits);
    else
        record.value = from_float32(type == SCALAR_BFLOAT16 ? bits << 16 : bits);
    return record;
}

static uint32_t add_serial(struct loss *loss)
{
    uint32_t serial = next_serial++;
    if (!loss->value_count++)
        loss->first_value = serial;
    return serial;
}

void marks_add_host_value(struct loss *loss, const void *address, enum scalar_type type)
{
    uint64_t bits = 0;
    memcpy(&bits, address, scalar_sizes[type]);
    struct wire_step_value record = value_record(add_serial(loss), bits, type);
    write_mark(&record.head);
}

void marks_add_device_value(struct loss *loss, uint64_t address, enum scalar_type type,
                            void *cuda_stream)
{
    int ticket = cuda_read_begin(address, scalar_sizes[type], cuda_stream, &loss->reason);
    if (ticket < 0)
        return;
    pthread_mutex_lock(&lock);
    if (pending_count < MAX_PENDING_READS && probe_capturing()) {
        pending[pending_count++] = (struct pending_read){ticket, add_serial(loss), type};
    } else {
        cuda_read_cancel(ticket);
        loss->reason = "the GPU was too many micro-batches behind";
    }
    pthread_mutex_unlock(&lock);
}

static size_t collect_reads(bool give_up)
{
    pthread_mutex_lock(&lock);
    size_t left = 0;
    for (size_t i = 0; i < pending_count; i++) {
        uint64_t bits = 0;
        if (cuda_read_poll(pending[i].ticket, &bits)) {
            struct wire_step_value record = value_record(pending[i].serial, bits, pending[i].type);
            write_locked(&record.head);
        } else if (give_up) {
            cuda_read_cancel(pending[i].ticket);
        } else {
            pending[left++] = pending[i];
        }
    }
    pending_count = left;
    pthread_mutex_unlock(&lock);
    return left;
}

static void tick(void)
{
    collect_reads(false);
}

static void finish_reads(void)
{
    collect_reads(true);
}

static void stop(void)
{
    int64_t deadline = wire_now() + READ_PATIENCE;
    while (collect_reads(wire_now() > deadline))
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pending_count = 0;
}

const struct probe_hooks marks_hooks = {
    .tick = tick, .stop = stop, .at_exit = finish_reads, .in_child = in_child};
