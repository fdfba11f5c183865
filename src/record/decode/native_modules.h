// The files behind the modules that a probe's stacks mention.
#pragma once

#include "process/stacks/merge.h"
#include "record/decode/feed.h"

struct native_modules;

/** NULL when out of memory. */
struct native_modules *native_modules_create(struct feed *feed);

/** Accepts NULL. */
void native_modules_destroy(struct native_modules *modules);

/** Without a name if the file is gone. Its texts last as long as `modules`. */
struct thread_frame native_modules_describe(struct native_modules *modules, uint32_t id,
                                            uint32_t offset);
