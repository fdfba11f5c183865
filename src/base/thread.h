#pragma once

#include <pthread.h>

/** Like pthread_create, with all signals blocked: they are for the thread that waits for them. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
