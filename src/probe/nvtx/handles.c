#include "probe/nvtx/handles.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "probe/slots.h"

// The nvtx package registers every message, such as "step 1", "step 2". Unused pages cost nothing.
#define SLOTS 262144
#define MAX_PROBES 32
#define MAX_TEXT_SIZE 1024

static char texts[8 << 20];
static _Atomic size_t used;
static const char *_Atomic slots[SLOTS];
static _Atomic bool withheld;

static const char *keep(const char *text, size_t size)
{
    size_t start = atomic_fetch_add(&used, size + 1);
    return start + size < sizeof(texts) ? memcpy(texts + start, text, size) : NULL;
}

const void *handle_of_text(const char *text)
{
    if (!text || withheld)
        return NULL;
    size_t size = strnlen(text, MAX_TEXT_SIZE);
    uint64_t hash = slots_hash_text(text, size);
    for (size_t attempt = 0; attempt < MAX_PROBES; attempt++) {
        const char *_Atomic *slot = &slots[slot_for(hash, attempt, SLOTS)];
        const char *known = *slot;
        if (!known) // losing a race here only leaves the text kept twice
            *slot = known = keep(text, size);
        if (!known || strncmp(known, text, MAX_TEXT_SIZE) == 0)
            return known;
    }
    return NULL;
}

const char *handle_text(const void *handle)
{
    return (uintptr_t)handle - (uintptr_t)texts < sizeof(texts) ? handle : NULL;
}

void handles_withhold(void)
{
    withheld = true;
}
