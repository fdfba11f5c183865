#include "probe/dictionary.h"

#include <string.h>

#include "probe/probe.h"
#include "probe/slots.h"

#define TEXT_SLOTS 65536
#define MAX_PROBES 64
#define MAX_TEXT_SIZE 16384

static _Atomic uint32_t used;

// A slot holds a text's id and 38 bits of its hash; the text itself settles a match.
static _Atomic uint64_t text_slots[TEXT_SLOTS];
#define ID_MASK ((UINT64_C(1) << 26) - 1)
_Static_assert(WIRE_DICTIONARY_SIZE <= ID_MASK, "an id must fit its slot");

uint32_t dictionary_add(size_t size, void **bytes)
{
    if (size > WIRE_ENTRY_MAX_SIZE)
        return 0;
    uint32_t span = (sizeof(struct wire_entry) + size + 3) & ~3U;
    uint32_t id = atomic_load(&used);
    do {
        if (id + span > WIRE_DICTIONARY_SIZE)
            return 0;
    } while (!atomic_compare_exchange_weak(&used, &id, id + span));

    struct wire_entry *entry = (struct wire_entry *)(probe_shared->dictionary + id);
    entry->size = size;
    *bytes = entry->bytes;
    return id;
}

static bool entry_equals(uint32_t id, const char *text, size_t size)
{
    const struct wire_entry *entry = (const struct wire_entry *)(probe_shared->dictionary + id);
    return entry->size == size && memcmp(entry->bytes, text, size) == 0;
}

uint32_t dictionary_text(const char *text)
{
    if (!text)
        return 0;
    size_t size = strnlen(text, MAX_TEXT_SIZE);
    uint64_t hash = slots_hash_text(text, size);
    for (unsigned i = 0; i < MAX_PROBES; i++) {
        _Atomic uint64_t *slot = &text_slots[slot_for(hash, i, TEXT_SLOTS)];
        uint64_t known = atomic_load_explicit(slot, memory_order_acquire);
        if (!known) {
            void *bytes;
            uint32_t id = dictionary_add(size, &bytes);
            if (!id)
                return 0;
            memcpy(bytes, text, size);
            // Losing this race only leaves the text defined twice.
            atomic_compare_exchange_strong(slot, &known, (hash & ~ID_MASK) | id);
            return id;
        }
        if ((known ^ hash) <= ID_MASK && entry_equals(known & ID_MASK, text, size))
            return known & ID_MASK;
    }
    return 0;
}

void dictionary_begin_capture(void)
{
    for (size_t i = 0; i < TEXT_SLOTS; i++)
        if (atomic_load_explicit(&text_slots[i], memory_order_relaxed))
            atomic_store_explicit(&text_slots[i], 0, memory_order_relaxed);
    atomic_store(&used, sizeof(struct wire_entry)); // id 0 stays unknown
}
