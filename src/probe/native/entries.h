// The dictionary entries that stacks are made of, found by a hash of what they stand for.
#pragma once

#include "probe/native/thread.h"

static inline uint64_t entries_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/** For the probe's thread: readies them for the running capture. False when out of memory. */
bool entries_tend(void);

/** Gives their memory back, once no capture needs them. */
void entries_end(void);

/** The number of the running capture, or 0 until they are ready for it. */
uint32_t entries_capture(void);

/** 0 if it is new. */
uint32_t entries_find(uint64_t hash);

void entries_note(uint64_t hash, uint32_t id);

/** dictionary_add, but it leaves room for other sources. */
uint32_t entries_add(size_t size, void **bytes);

/** How much of that room is taken, in percent. */
unsigned entries_fullness(void);

/** The innermost wire_frame of these, which are innermost first; their hashes are overwritten. */
uint32_t entries_chain(struct native_scratch *frames, size_t count);
