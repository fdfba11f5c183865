// The parts of libtorch that the probe uses, found and checked at run time.
#pragma once

#include <stddef.h>

#include "abi/torch.h"

struct torch_api {
    uint64_t (*add_global_callback)(struct torch_callback callback);
    uint64_t (*add_thread_callback)(struct torch_callback callback);
    void (*remove_callback)(uint64_t handle);
    const char *(*name)(const struct torch_record *record);
    void (*construct)(void *record, uint8_t scope);
    void (*destroy)(void *record);
    size_t scope_offset, sequence_offset; // within a torch_record
};

extern struct torch_api torch;

/** Fills `torch` from the loaded libtorch_cpu. Returns NULL, or what is wrong with it. */
const char *torch_api_load(void *library);

/** Brings the calling thread's copy of the global callbacks up to date. */
void torch_api_refresh_thread(void);
