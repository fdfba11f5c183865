#include "probe/heap/ledger.h"

#include "probe/heap/thinning.h"
#include "probe/native/stack.h"
#include "probe/probe.h"

#define TENDING_INTERVAL 64 // blocks

// Of a thread's heap_words.
enum {
    FINISHED,
    RANDOM,
};

static _Atomic bool is_open;
static struct {
    _Alignas(64) _Atomic uint64_t value;
} last_number;
static struct stream late_frees = {.source = WIRE_SOURCE_HEAP};

static bool write_block(struct stream *stream, uint8_t type, const struct block *block)
{
    stream->source = WIRE_SOURCE_HEAP;
    struct wire_heap *record = stream_reserve(stream, type, sizeof(*record));
    if (!record)
        return false;
    record->head.detail = block->shift;
    record->time = wire_now();
    record->number = block->number;
    record->size = block->size;
    record->stack = block->stack;
    stream_commit(stream);
    return true;
}

struct allocation ledger_begin(void)
{
    if (!atomic_load_explicit(&is_open, memory_order_acquire) || !probe_recording())
        return (struct allocation){0};
    struct native_thread *thread = native_thread_own();
    if (!thread)
        probe_report_dropped(WIRE_SOURCE_HEAP, 1);
    return thread && !thread->is_probes ? (struct allocation){thread, thread->heap_words[FINISHED]}
                                        : (struct allocation){0};
}

/** A block that cannot be both written and remembered is neither, or it would look leaked. */
static void record(struct native_thread *thread, const void *address, size_t size, unsigned shift,
                   struct native_origin origin)
{
    ledger_freed(ledger_withdraw(address)); // in case an earlier block there was freed unseen
    if (!native_thread_enter(thread))
        return probe_report_dropped(WIRE_SOURCE_HEAP, 1);
    struct block_place place = blocks_claim((uintptr_t)address);
    if (place.key) {
        *place.block = (struct block){++last_number.value, size, shift,
                                      native_stack_take_brief(thread, origin)};
        if (write_block(&thread->heap_stream, WIRE_HEAP_ALLOCATION, place.block))
            blocks_publish(place, (uintptr_t)address);
        else
            blocks_release(place);
    } else {
        probe_report_dropped(WIRE_SOURCE_HEAP, 1);
    }
    native_thread_leave(thread);
    if (last_number.value % TENDING_INTERVAL == 0)
        thinning_tend(last_number.value, blocks_are_crowded());
}

void ledger_allocated(struct allocation allocation, const void *address, size_t size,
                      struct native_origin origin)
{
    struct native_thread *thread = allocation.thread;
    if (!thread || !address || thread->heap_words[FINISHED]++ != allocation.earlier || !size)
        return;
    unsigned shift;
    if (thinning_picks(origin, size, &thread->heap_words[RANDOM], &shift))
        record(thread, address, size, shift, origin);
}

struct block_place ledger_withdraw(const void *address)
{
    return atomic_load_explicit(&is_open, memory_order_acquire)
               ? blocks_withdraw((uintptr_t)address)
               : (struct block_place){0};
}

void ledger_freed(struct block_place place)
{
    if (!place.key)
        return;
    struct native_thread *thread = native_thread_own();
    if (!thread || !native_thread_enter(thread))
        return blocks_postpone(place);
    bool is_written = write_block(&thread->heap_stream, WIRE_HEAP_FREE, place.block);
    native_thread_leave(thread);
    (is_written ? blocks_release : blocks_postpone)(place);
}

bool ledger_open(void)
{
    if (!blocks_prepare() || !native_threads_prepare())
        return false;
    blocks_clear(); // of what a hook has added since the last capture ended
    thinning_begin(last_number.value);
    is_open = true;
    return true;
}

static bool write_late_free(const struct block *block)
{
    return write_block(&late_frees, WIRE_HEAP_FREE, block);
}

bool ledger_tend(void)
{
    thinning_tend(last_number.value, blocks_are_crowded());
    return blocks_record_postponed(write_late_free);
}

void ledger_abandon(void)
{
    is_open = false;
}

void ledger_close(void)
{
    ledger_abandon();
    blocks_clear();
}
