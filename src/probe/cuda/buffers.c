#include "probe/cuda/buffers.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum slot_state {
    SLOT_FREE,
    SLOT_BUSY,
    SLOT_LENT,
    SLOT_FILLED
};

static struct slot {
    _Atomic uint32_t state; // enum slot_state
    _Atomic uint64_t loan;
    size_t used;
} slots[BUFFER_LIMIT];

// Never unmapped: the callbacks cannot be unregistered. Only the pages in use take memory.
static uint8_t *arena;
static _Atomic size_t usable_slots;
static _Atomic uint64_t loan_count;
static _Atomic bool overdrawn;

static bool claim_slot(size_t index, uint32_t state)
{
    return slots[index].state == state &&
           atomic_compare_exchange_strong(&slots[index].state, &state, SLOT_BUSY);
}

void buffers_lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = NULL;
    *size = *max_records = 0;
    for (size_t i = 0; i < usable_slots; i++) {
        if (!claim_slot(i, SLOT_FREE))
            continue;
        if (i >= BUFFER_BUDGET)
            overdrawn = true;
        slots[i].loan = loan_count++;
        slots[i].state = SLOT_LENT;
        *buffer = arena + i * BUFFER_SIZE;
        *size = BUFFER_SIZE;
        return;
    }
}

void buffers_take_back(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    // CUPTI gives every buffer to whoever registered last, also those that another client lent.
    size_t index = ((uintptr_t)buffer - (uintptr_t)arena) / BUFFER_SIZE;
    if (index >= BUFFER_LIMIT)
        return;
    slots[index].used = used;
    slots[index].state = SLOT_FILLED;
}

bool buffers_open(bool may_refuse)
{
    if (!arena) {
        void *memory = mmap(NULL, (size_t)BUFFER_LIMIT * BUFFER_SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            return false;
        arena = memory;
    }
    usable_slots = may_refuse ? BUFFER_BUDGET : BUFFER_LIMIT;
    overdrawn = false;
    return true;
}

void buffers_close(void)
{
    for (size_t i = 0; i < usable_slots; i++) {
        if (claim_slot(i, SLOT_FILLED) || claim_slot(i, SLOT_FREE)) {
            madvise(arena + i * BUFFER_SIZE, BUFFER_SIZE, MADV_DONTNEED);
            slots[i].state = SLOT_FREE;
        }
    }
}

size_t buffers_collect(struct buffer filled[BUFFER_LIMIT])
{
    size_t count = 0;
    for (size_t i = 0; i < usable_slots; i++) {
        if (slots[i].state != SLOT_FILLED)
            continue;
        size_t place = count++;
        for (; place && filled[place - 1].loan > slots[i].loan; place--)
            filled[place] = filled[place - 1];
        filled[place] = (struct buffer){arena + i * BUFFER_SIZE, slots[i].used, slots[i].loan};
    }
    return count;
}

void buffers_recycle(const struct buffer *buffer)
{
    slots[(buffer->bytes - arena) / BUFFER_SIZE].state = SLOT_FREE;
}

uint64_t buffers_loans(void)
{
    return loan_count;
}

bool buffers_outstanding(uint64_t loans)
{
    for (size_t i = 0; i < usable_slots; i++)
        if (slots[i].state == SLOT_LENT && slots[i].loan < loans)
            return true;
    return false;
}

bool buffers_overdrawn(void)
{
    return overdrawn;
}
