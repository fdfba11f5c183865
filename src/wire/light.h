// The probe's light mode, in which a watch is told of steps whether or not a capture is running.
// Any number of watches can read the marks: none takes them away.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WIRE_LIGHT_MARKS 4096

/** The light hooks go out when no watch has beaten for this long. */
#define WIRE_LIGHT_TIMEOUT INT64_C(3000000000)

enum wire_light_kind {
    WIRE_LIGHT_UPDATE,       // of an optimizer; only its end is known
    WIRE_LIGHT_ENTRY,        // a call that is a step
    WIRE_LIGHT_ENTRY_FIRST,  // a call that is a step, or its first half
    WIRE_LIGHT_ENTRY_SECOND, // its second half
};

struct wire_light_mark {
    int64_t start, end;
    int64_t recorded_until; // the last time at which a capture was running
    uint32_t optimizer;     // tells them apart
    uint32_t kind;          // enum wire_light_kind
};

struct wire_light_slot {
    _Atomic uint64_t number; // from 1; 0 while the mark is being written
    struct wire_light_mark mark;
};

struct wire_light {
    // Written from outside.
    _Atomic uint32_t heartbeat; // of all the watches; the last to leave makes it 0
    _Atomic uint32_t knocks;    // a futex, raised by a recorder that wants the watch to make way
    char step_entry[256];       // MODULE:FUNCTION, or empty; by the holder of WIRE_LOCK_LEAD

    // Written by the probe.
    _Alignas(64) _Atomic int64_t on_since; // when hooks last went in; 0 if they never did
    _Atomic int64_t off_since;             // 0 while they are in
    int64_t time, wall_time;               // as in wire_reply
    char problem[400];                     // cause and remedy, if steps may be missed
    _Atomic uint64_t count;
    struct wire_light_slot slots[WIRE_LIGHT_MARKS];
};

/** A reader that sees any field of a newer mark also sees that the slot's number has changed. */
static inline void wire_light_copy(struct wire_light_mark *to, const struct wire_light_mark *from)
{
#define WIRE_COPY(field)                                                                           \
    __atomic_store_n(&to->field, __atomic_load_n(&from->field, __ATOMIC_ACQUIRE), __ATOMIC_RELEASE)
    WIRE_COPY(start);
    WIRE_COPY(end);
    WIRE_COPY(recorded_until);
    WIRE_COPY(optimizer);
    WIRE_COPY(kind);
#undef WIRE_COPY
}

static inline void wire_light_write(struct wire_light *light, struct wire_light_mark mark)
{
    uint64_t index = light->count++;
    struct wire_light_slot *slot = &light->slots[index % WIRE_LIGHT_MARKS];
    atomic_store_explicit(&slot->number, 0, memory_order_relaxed);
    wire_light_copy(&slot->mark, &mark);
    atomic_store_explicit(&slot->number, index + 1, memory_order_release);
}

/** False if that mark is not yet written, or has been overwritten. */
static inline bool wire_light_read(const struct wire_light *light, uint64_t index,
                                   struct wire_light_mark *mark)
{
    const struct wire_light_slot *slot = &light->slots[index % WIRE_LIGHT_MARKS];
    if (slot->number != index + 1)
        return false;
    wire_light_copy(mark, &slot->mark);
    return slot->number == index + 1;
}
