// The thread that waits for the recorder's requests.
#pragma once

#include <stdbool.h>

bool thread_start(void);

/** False in vfork's child too, which shares our memory. */
bool thread_is_running(void);

/** Has it leave after its round. */
void thread_dismiss(void);

/** The same, until the kernel has forgotten it. False, and it carries on, if it is busy. */
bool thread_stop(void);

/** Has it make a round now, and waits for that within a bound. */
void thread_await_round(void);

void thread_in_child(void);
