#include "trace/os_calls.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"

const char *const wait_names[WIRE_WAIT_COUNT] = {
    [WIRE_WAIT_OTHER] = "other",
    [WIRE_WAIT_LOCK] = "lock",
    [WIRE_WAIT_CONDITION] = "condition",
    [WIRE_WAIT_GIL] = "GIL",
    [WIRE_WAIT_BARRIER] = "barrier",
    [WIRE_WAIT_THREAD] = "thread",
    [WIRE_WAIT_CHILD] = "child",
    [WIRE_WAIT_SLEEP] = "sleep",
    [WIRE_WAIT_SIGNAL] = "signal",
    [WIRE_WAIT_DISK] = "disk",
    [WIRE_WAIT_NETWORK] = "network",
    [WIRE_WAIT_PIPE] = "pipe",
    [WIRE_WAIT_DEVICE] = "device",
    [WIRE_WAIT_POLL] = "poll",
    [WIRE_WAIT_MEMORY] = "memory",
    [WIRE_WAIT_FUTEX] = "futex",
    [WIRE_WAIT_IO] = "I/O",
};

#define DESCRIBE(name, wait, ...) {#name, WIRE_WAIT_##wait},
static const struct {
    const char *name;
    enum wire_wait wait;
} functions[] = {
    WIRE_OS_FUNCTIONS(DESCRIBE, DESCRIBE)
    // System calls that libc has under other names.
    {"futex", WIRE_WAIT_FUTEX},
    {"pselect6", WIRE_WAIT_POLL},
    {"rt_sigsuspend", WIRE_WAIT_SIGNAL},
    {"rt_sigtimedwait", WIRE_WAIT_SIGNAL},
};

const char *os_function_name(enum wire_os_function function, char room[32])
{
    const char *name = functions[function].name;
    if (function == WIRE_OS_syscall)
        return "futex";
    if (*name != '_')
        return name;
    snprintf(room, 32, "%.*s", (int)strcspn(name + 2, "_"), name + 2);
    char *mark = strstr(room, "xstat");
    if (mark)
        memmove(mark, mark + 1, strlen(mark));
    return room;
}

enum wire_wait wait_of_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (i != WIRE_OS_syscall && strcmp(name, functions[i].name) == 0)
            return functions[i].wait;
    return WIRE_WAIT_OTHER;
}

uint32_t os_call_args(struct trace_writer *writer, enum wire_wait wait)
{
    return trace_writer_args(writer,
                             &(struct arg){OS_CALL_REASON, ARG_TEXT, .text = wait_names[wait]}, 1);
}
