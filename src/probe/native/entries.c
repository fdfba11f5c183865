#include "probe/native/entries.h"

#include "probe/dictionary.h"

#define ROOM (WIRE_DICTIONARY_SIZE / 2)
#define SLOT_COUNT (1 << 20)
#define MAX_ATTEMPTS 32
#define ID_MASK ((uint64_t)WIRE_DICTIONARY_SIZE - 1)

static _Atomic uint64_t *slots; // an id, under the hash's high bits
static _Atomic uint32_t ready_capture, last_id;

bool entries_tend(void)
{
    if (!slots && !(slots = pages_reserve(SLOT_COUNT * sizeof(*slots))))
        return false;
    if (ready_capture != stream_capture) {
        entries_end();
        last_id = 0;
        ready_capture = stream_capture;
    }
    return true;
}

void entries_end(void)
{
    ready_capture = 0;
    // Locked pages cannot be given back.
    if (slots && madvise((void *)slots, SLOT_COUNT * sizeof(*slots), MADV_DONTNEED) != 0)
        for (size_t i = 0; i < SLOT_COUNT; i++)
            atomic_store_explicit(&slots[i], 0, memory_order_relaxed);
}

uint32_t entries_capture(void)
{
    uint32_t capture = ready_capture;
    return capture == stream_capture ? capture : 0;
}

/** The hash's slot, or an empty one, or NULL. */
static _Atomic uint64_t *slot_of(uint64_t hash, uint64_t *known)
{
    for (unsigned i = 0; i < MAX_ATTEMPTS; i++) {
        _Atomic uint64_t *slot = &slots[(hash + i) % SLOT_COUNT];
        *known = atomic_load_explicit(slot, memory_order_acquire);
        if (!*known || (*known ^ hash) <= ID_MASK)
            return slot;
    }
    return NULL;
}

uint32_t entries_find(uint64_t hash)
{
    uint64_t known;
    return slot_of(hash, &known) ? known & ID_MASK : 0;
}

// Losing a race here only leaves something defined twice.
void entries_note(uint64_t hash, uint32_t id)
{
    uint64_t known;
    _Atomic uint64_t *slot = slot_of(hash, &known);
    if (slot && id)
        atomic_store_explicit(slot, (hash & ~ID_MASK) | id, memory_order_release);
}

uint32_t entries_add(size_t size, void **bytes)
{
    if (last_id >= ROOM)
        return 0;
    uint32_t id = dictionary_add(size, bytes);
    last_id = id ?: ROOM;
    return id;
}

unsigned entries_fullness(void)
{
    return (uint64_t)last_id * 100 / ROOM;
}

uint32_t entries_chain(struct native_scratch *frames, size_t count)
{
    uint64_t hash = 1;
    for (size_t i = count; i-- > 0;)
        frames[i].hash = hash = entries_mix(hash * 0xbf58476d1ce4e5b9,
                                            (uint64_t)frames[i].code << 32 | frames[i].offset);
    size_t fresh = 0;
    uint32_t id = 0;
    while (fresh < count && !(id = entries_find(frames[fresh].hash)))
        fresh++;
    while (fresh-- > 0) {
        struct wire_frame *entry;
        uint32_t caller = id;
        if (!(id = entries_add(sizeof(*entry), (void **)&entry)))
            return 0;
        *entry = (struct wire_frame){caller, frames[fresh].code, frames[fresh].offset,
                                     frames[fresh].size};
        entries_note(frames[fresh].hash, id);
    }
    return id;
}
