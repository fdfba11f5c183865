// What the events of kind EVENT_OS_CALL say of why a thread waited.
#pragma once

#include "trace/writer.h"
#include "wire/osrt.h"

#define OS_CALL_REASON "reason" // the argument

/** Stored in files. */
extern const char *const wait_names[WIRE_WAIT_COUNT];

/** As the manual calls it: "read" for __read_chk. */
const char *os_function_name(enum wire_os_function function, char room[32]);

/** What a function or system call of this name waits for, as far as the name tells. */
enum wire_wait wait_of_function(const char *name);

uint32_t os_call_args(struct trace_writer *writer, enum wire_wait wait);
