// Runs the probe's writers against the recorder's readers: rings RECORDS
// In each capture, each writer offers that many. All must arrive whole and in order, or be counted.
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "probe/dictionary.h"
#include "probe/probe.h"
#include "probe/thread_streams.h"
#include "record/decode/pool.h"

#define WRITERS 4
#define CAPTURES 3
#define NAMES 500
#define SOURCE WIRE_SOURCE_PYSTACK

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

struct numbered {
    struct wire_record head;
    uint64_t number;
    uint64_t padding[];
};

struct reader {
    struct feed *feed;
    uint64_t next[WRITERS], records, in_gaps, marks;
};

struct wire_shared *probe_shared;

static struct thread_streams streams = {.source = SOURCE};
static uint64_t records_each;
// Relaxed throughout, so that the test itself orders nothing for the rings.
static _Atomic unsigned writing;

static const char *name_of(uint64_t number, char room[static 32])
{
    snprintf(room, 32, "name %d", (int)(number % NAMES));
    return room;
}

static void *write_all(void *writer)
{
    for (uint64_t number = 0; number < records_each; number++) {
        struct stream *stream = thread_streams_own(&streams);
        size_t words = number % 16 ? 1 : 1 + number % 1000;
        uint32_t name = dictionary_text(name_of(number, (char[32]){0}));
        struct numbered *record =
            stream_reserve(stream, WIRE_PYTHON_FIRST, sizeof(*record) + words * sizeof(uint64_t));
        if (record) {
            record->head.detail = (uintptr_t)writer;
            record->head.id = name;
            record->number = record->padding[words - 1] = number;
            stream_commit(stream);
        }
        wire_light_write(&probe_shared->light,
                         (struct wire_light_mark){number, number, number, number, number});
        if (number % 256 == 0)
            sched_yield();
    }
    atomic_fetch_sub_explicit(&writing, 1, memory_order_relaxed);
    return NULL;
}

static void take_record(void *context, const struct wire_record *head)
{
    struct reader *reader = context;
    if (head->type == WIRE_GAP) {
        reader->in_gaps += head->id;
        return;
    }
    const struct numbered *record = (const void *)head;
    size_t words = (head->size - sizeof(*record)) / sizeof(uint64_t);
    CHECK(head->detail < WRITERS && record->number >= reader->next[head->detail]);
    CHECK(record->padding[words - 1] == record->number);
    CHECK(!strcmp(feed_text(reader->feed, head->id), name_of(record->number, (char[32]){0})));
    reader->next[head->detail] = record->number + 1;
    reader->records++;
}

/** The oldest marks, which are the next to be overwritten. */
static void take_marks(struct reader *reader)
{
    uint64_t oldest = atomic_load_explicit(&probe_shared->light.count, memory_order_relaxed);
    oldest -= MIN(oldest, WIRE_LIGHT_MARKS);
    for (uint64_t index = oldest; index < oldest + 64; index++) {
        struct wire_light_mark mark;
        if (!wire_light_read(&probe_shared->light, index, &mark))
            continue;
        CHECK(mark.start == mark.end && mark.end == mark.recorded_until &&
              mark.end == mark.optimizer && mark.end == mark.kind);
        reader->marks++;
    }
}

static void run_capture(uint32_t capture)
{
    _Atomic uint64_t *dropped = &probe_shared->reply.sources[SOURCE].dropped;
    *dropped = 0;
    dictionary_begin_capture();
    stream_begin_capture(capture);
    // In the last capture the pool is full at first, as behind a slow disk.
    bool is_full = capture == CAPTURES;
    if (is_full)
        memset(probe_shared->claimed + 1, 0xff, sizeof(probe_shared->claimed) - sizeof(uint64_t));

    struct reader reader = {.feed = feed_create(&(struct feed_options){.shared = probe_shared})};
    struct pool *pool = pool_create_raw(probe_shared, capture, take_record, &reader);
    pthread_t threads[WRITERS];
    writing = WRITERS;
    for (uintptr_t writer = 0; writer < WRITERS; writer++)
        CHECK(pthread_create(&threads[writer], NULL, write_all, (void *)writer) == 0);
    while (atomic_load_explicit(&writing, memory_order_relaxed)) {
        if (!is_full || atomic_load_explicit(dropped, memory_order_relaxed))
            pool_drain(pool);
        take_marks(&reader);
        sched_yield();
    }
    for (int writer = 0; writer < WRITERS; writer++)
        pthread_join(threads[writer], NULL);
    stream_end_capture();
    pool_drain(pool);
    take_marks(&reader);

    CHECK(reader.records + *dropped == WRITERS * records_each);
    CHECK(reader.in_gaps <= *dropped && reader.marks && !probe_shared->claimed[0]);
    CHECK(!is_full || *dropped);
    printf("capture %u: %lu records, %lu dropped, %lu marks\n", capture, reader.records, +*dropped,
           reader.marks);
    pool_destroy(pool);
    feed_destroy(reader.feed);
}

int main(int argc, char **argv)
{
    static struct wire_shared shared;
    probe_shared = &shared;
    CHECK(argc == 2 && thread_streams_prepare(&streams));
    records_each = strtoull(argv[1], NULL, 10);
    for (uint32_t capture = 1; capture <= CAPTURES; capture++)
        run_capture(capture);
}
