// Another process's memory, through an open /proc/PID/mem. The descriptor is tied to one address
// space, so after an exec every access fails rather than reach the new program.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

static inline bool memory_read(int memory, uint64_t address, void *bytes, size_t size)
{
    return pread(memory, bytes, size, address) == (ssize_t)size;
}

static inline bool memory_write(int memory, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, address) == (ssize_t)size;
}

/** Whether the process has ended or started another program. */
static inline bool memory_is_gone(int memory)
{
    char byte;
    return pread(memory, &byte, 1, 0) == 0; // an address that is merely unmapped gives EIO
}

/** Cuts the text short if need be, and leaves it empty if it cannot be read. */
static inline void memory_read_text(int memory, uint64_t address, char *text, size_t size)
{
    ssize_t got = pread(memory, text, size - 1, address);
    text[got > 0 ? got : 0] = '\0';
}
