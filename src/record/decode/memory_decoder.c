// Allocations and frees. One thread may free what another allocated, and only some allocators give
// sizes and totals, so records wait until they can be taken in order of time.
#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/proc.h"
#include "record/decode/feed.h"
#include "trace/allocations.h"
#include "trace/times.h"
#include "wire/gpu.h"
#include "wire/memory.h"

// Far above real use, so that a job writing nonsense cannot make the recorder grow without end.
#define MAX_WAITING (1 << 21)
#define MAX_LIVE_BLOCKS (1 << 23)
#define MAX_BYTES (INT64_C(1) << 56)

// Every reader holds all distinct lists of arguments. Past this many, totals are stated sparsely.
#define MAX_STATED_TOTALS 100000
#define SPARSE_TOTALS 512

#define CUPTI_DELAY (5 * SECOND) // after which its records of an instant have all come
#define STALE_CUE (100 * MILLISECOND)
#define HOST WIRE_GPU_MAX_DEVICES // as an index

struct waiting_record {
    struct wire_memory_totals record; // on the trace's clock
    uint32_t track;
    uint64_t arrival;
};

struct queue {
    VECTOR(struct waiting_record) records;
    int64_t newest;  // the latest time among all that came
    int64_t settled; // nothing earlier can still come
};

/** One allocator's memory on one device. */
struct books {
    struct map sizes;      // by address: of live blocks, or what is in use of pools
    struct map pool_sizes; // by address
    int64_t allocated, reserved;
    int64_t stated, stated_reserved; // what a reader has by now
    uint32_t unstated;               // events since the totals were stated
    uint32_t symbol, bare_args;      // 0 before the first event
};

struct memory_state {
    struct feed *feed;
    struct queue direct, from_cupti;
    struct books books[ALLOCATOR_COUNT][HOST + 1];
    size_t live_blocks, stated_totals;
    uint64_t arrivals;
    uint32_t newest_args;
    uint32_t process_track; // + 1
};

static void *create(struct feed *feed)
{
    struct memory_state *state = calloc(1, sizeof(*state));
    if (state)
        state->feed = feed;
    return state;
}

static void destroy(void *context)
{
    struct memory_state *state = context;
    for (int allocator = 0; allocator < ALLOCATOR_COUNT; allocator++) {
        for (int device = 0; device <= HOST; device++) {
            map_free(&state->books[allocator][device].sizes);
            map_free(&state->books[allocator][device].pool_sizes);
        }
    }
    vector_free(&state->direct.records);
    vector_free(&state->from_cupti.records);
    free(state);
}

static uint32_t process_track(struct memory_state *state)
{
    if (!state->process_track)
        state->process_track =
            1 + trace_writer_track(feed_writer(state->feed),
                                   &(struct trace_track){.process = feed_process(state->feed),
                                                         .type = TRACK_PROCESS,
                                                         .device = UNKNOWN,
                                                         .name = "memory"});
    return state->process_track - 1;
}

static void write_event(struct memory_state *state, struct books *books,
                        struct allocation_facts facts, struct event event)
{
    struct trace_writer *writer = feed_writer(state->feed);
    if (!books->symbol) {
        struct event bare = {0};
        allocation_describe(
            writer, (struct allocation_facts){facts.allocator, facts.device, UNKNOWN, UNKNOWN},
            &bare);
        books->symbol = bare.symbol;
        books->bare_args = bare.args;
    }
    bool totals_follow = facts.allocated == books->stated + event.value &&
                         facts.reserved == books->stated_reserved && event.link;
    if (state->stated_totals >= MAX_STATED_TOTALS && totals_follow &&
        ++books->unstated < SPARSE_TOTALS) {
        event.kind = EVENT_ALLOCATION;
        event.symbol = books->symbol;
        event.args = books->bare_args;
    } else {
        allocation_describe(writer, facts, &event);
        state->stated_totals += event.args > state->newest_args;
        state->newest_args = MAX(state->newest_args, event.args);
        books->unstated = 0;
    }
    books->stated = facts.allocated;
    books->stated_reserved = facts.reserved;
    feed_event(state->feed, &event);
}

/** Gives an address a new size, 0 for none. Returns the change; 0 if there is no room. */
static int64_t resize(struct memory_state *state, struct map *sizes, uint64_t address, int64_t size)
{
    const uint64_t *known = map_find(sizes, address);
    int64_t before = known ? *known : 0;
    state->live_blocks -= sizes->count;
    if (!size) {
        map_remove(sizes, address);
    } else if ((!known && state->live_blocks + sizes->count >= MAX_LIVE_BLOCKS) ||
               !map_put(sizes, address, size)) {
        trace_writer_lost(feed_writer(state->feed), 1,
                          "the job had too many blocks of memory at once; record for less time");
        size = before;
    }
    state->live_blocks += sizes->count;
    return size - before;
}

/** For an allocator that states no totals. A block that was never seen leaves them as they are. */
static void write_block(struct memory_state *state, struct books *books,
                        struct allocation_facts facts, struct event event)
{
    int64_t bytes = event.value;
    // An address that is handed out again was freed, if only in a gap.
    if (bytes <= 0 || map_find(&books->sizes, event.link)) {
        event.value = resize(state, &books->sizes, event.link, 0);
        facts.allocated = books->allocated = MAX(0, time_add(books->allocated, event.value));
        write_event(state, books, facts, event);
    }
    if (bytes > 0 && (event.value = resize(state, &books->sizes, event.link, bytes))) {
        facts.allocated = books->allocated = time_add(books->allocated, event.value);
        write_event(state, books, facts, event);
    }
}

static enum allocator allocator_of(uint8_t type)
{
    return type == WIRE_MEMORY_DRIVER   ? ALLOCATOR_DRIVER
           : type == WIRE_MEMORY_POOL   ? ALLOCATOR_POOLS
           : type == WIRE_MEMORY_SYSTEM ? ALLOCATOR_SYSTEM
                                        : ALLOCATOR_TORCH;
}

static bool is_bare_block(uint8_t type)
{
    return type == WIRE_MEMORY_HOST || type == WIRE_MEMORY_DRIVER;
}

static void write_record(struct memory_state *state, const struct waiting_record *waiting)
{
    const struct wire_memory_totals *record = &waiting->record;
    const struct wire_memory_block *block = &record->block;
    bool on_host = block->head.detail == WIRE_MEMORY_ON_HOST;
    struct allocation_facts facts = {allocator_of(block->head.type),
                                     on_host ? UNKNOWN : block->head.detail, record->allocated,
                                     record->reserved};
    struct books *books = &state->books[facts.allocator][on_host ? HOST : facts.device];
    struct event event = {.track = waiting->track,
                          .start = block->time,
                          .link = block->address,
                          .value = block->bytes};
    if (is_bare_block(block->head.type))
        return write_block(state, books, facts, event);
    if (facts.allocator == ALLOCATOR_POOLS) {
        int64_t used = resize(state, &books->sizes, event.link, record->allocated);
        int64_t grown = resize(state, &books->pool_sizes, event.link, record->reserved);
        facts.allocated = books->allocated = time_add(books->allocated, used);
        facts.reserved = books->reserved = time_add(books->reserved, grown);
        event.link = event.value = 0;
    }
    write_event(state, books, facts, event);
}

static int by_time(const void *left, const void *right)
{
    const struct waiting_record *a = left, *b = right;
    return COMPARE(a->record.block.time, b->record.block.time) ?: COMPARE(a->arrival, b->arrival);
}

static void write_until(struct memory_state *state, struct queue *queue, int64_t time)
{
    vector_sort(&queue->records, by_time);
    size_t count = vector_count_up_to(&queue->records, record.block.time, time);
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        write_record(state, &queue->records.items[i]);
    vector_drop_first(&queue->records, count);
}

/** What is resident less what is mapped from files; UNKNOWN if the process is gone. */
static int64_t read_private_memory(pid_t pid)
{
    SCOPED(memory) char *sizes = proc_read(NULL, "/proc/%d/statm", pid);
    char *at = sizes;
    if (!sizes || !strtoll(at, &at, 10))
        return UNKNOWN;
    int64_t resident = strtoll(at, &at, 10), shared = strtoll(at, &at, 10);
    return (resident - shared) * getpagesize();
}

static bool is_size(int64_t bytes)
{
    return bytes >= 0 && bytes < MAX_BYTES;
}

static bool copy_record(const struct wire_record *record, struct wire_memory_totals *copy)
{
    const struct wire_memory_block *block = RECORD_AS(wire_memory_block, record);
    const struct wire_memory_totals *totals = RECORD_AS(wire_memory_totals, record);
    if (!block || block->bytes <= -MAX_BYTES || block->bytes >= MAX_BYTES ||
        record->type > WIRE_MEMORY_SYSTEM ||
        (record->detail >= WIRE_GPU_MAX_DEVICES && record->detail != WIRE_MEMORY_ON_HOST))
        return false;
    if (is_bare_block(record->type)) {
        *copy = (struct wire_memory_totals){*block, UNKNOWN, UNKNOWN};
        return block->address;
    }
    if (totals)
        *copy = *totals;
    return totals && is_size(totals->allocated) && is_size(totals->reserved);
}

static bool decode(void *context, const struct wire_record *record, struct record_origin origin)
{
    struct memory_state *state = context;
    struct waiting_record waiting = {.arrival = state->arrivals++};
    if (!copy_record(record, &waiting.record))
        return false;
    struct wire_memory_block *block = &waiting.record.block;
    block->time = feed_time(state->feed, block->time);
    if (record->type == WIRE_MEMORY_SYSTEM && record->detail == WIRE_MEMORY_ON_HOST) {
        waiting.record.reserved = UNKNOWN;
        if (clock_now() - block->time > STALE_CUE ||
            (waiting.record.allocated = read_private_memory(feed_pid(state->feed))) < 0)
            return true;
    }
    bool is_cuptis = record->type == WIRE_MEMORY_DRIVER || record->type == WIRE_MEMORY_POOL;
    uint32_t tid = is_cuptis ? record->id : block->address ? origin.tid : 0;
    waiting.track = tid ? feed_thread_track(state->feed, tid) : process_track(state);

    struct queue *queue = is_cuptis ? &state->from_cupti : &state->direct;
    if (queue->records.count == MAX_WAITING)
        write_until(state, queue, INT64_MAX);
    queue->newest = MAX(queue->newest, block->time);
    return vector_push(&queue->records, waiting);
}

static void drained(void *context)
{
    struct memory_state *state = context;
    // Whatever led to a record was committed before it, so one more drain has found it.
    write_until(state, &state->direct, state->direct.settled);
    state->direct.settled = state->direct.newest;

    int64_t settled = state->direct.newest - CUPTI_DELAY;
    if (settled > state->from_cupti.settled + SECOND) {
        state->from_cupti.settled = settled;
        write_until(state, &state->from_cupti, settled);
    }
}

static void finish(void *context, int64_t time)
{
    struct memory_state *state = context;
    write_until(state, &state->direct, time);
    write_until(state, &state->from_cupti, time);
}

const struct decoder memory_decoder = {
    .create = create, .decode = decode, .drained = drained, .finish = finish, .destroy = destroy};
