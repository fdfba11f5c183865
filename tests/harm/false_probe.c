#include "false_probe.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct wire_shared *shared;
int shared_file;
uint32_t capture;

void share_memory(void)
{
    shared_file = memfd_create(WIRE_MEMFD_NAME, MFD_ALLOW_SEALING);
    if (ftruncate(shared_file, sizeof(*shared)) != 0 ||
        fcntl(shared_file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        abort();
    shared = mmap(NULL, sizeof(*shared), PROT_WRITE, MAP_SHARED, shared_file, 0);
    if (shared == MAP_FAILED)
        abort();
    shared->reply.version = WIRE_VERSION;
}

bool follow_capture(void)
{
    if (shared->request.capture == capture)
        return false;
    struct wire_reply *reply = &shared->reply;
    capture = shared->request.capture;
    memset(shared->claimed, 0, sizeof(shared->claimed));
    wire_read_clocks(&reply->time, &reply->wall_time);
    reply->recording_since = reply->all_on_since = reply->time;
    for (int source = 0; source < WIRE_SOURCE_COUNT; source++)
        reply->sources[source].state = WIRE_SOURCE_ON;
    reply->phase = WIRE_PHASE_STEPS;
    shared->range.capture = reply->capture = capture;
    return true;
}

void follow_phase(void)
{
    uint32_t phase = shared->request.phase;
    shared->reply.phase = phase < WIRE_PHASE_STOP ? phase : WIRE_PHASE_IDLE;
    shared->reply.heartbeat++;
}

bool send_block(uint32_t index, uint32_t stream, uint32_t sequence, uint32_t tid,
                const void *records, size_t size)
{
    struct wire_block *block = &shared->blocks[index];
    uint64_t bit = UINT64_C(1) << index % 64;
    if (block->capture == capture || shared->claimed[index / 64] & bit)
        return false;
    memcpy(block->records, records, size);
    block->stream = stream;
    block->sequence = sequence;
    block->tid = tid;
    block->length = size | WIRE_BLOCK_SEALED;
    shared->claimed[index / 64] |= bit;
    block->capture = capture;
    return true;
}

uint32_t add_entry(const void *bytes, uint32_t size)
{
    static uint32_t used = sizeof(struct wire_entry);
    struct wire_entry *entry = (void *)(shared->dictionary + used);
    memcpy(entry->bytes, bytes, entry->size = size);
    used += (sizeof(*entry) + size + 3) & ~3U;
    return (unsigned char *)entry - shared->dictionary;
}
