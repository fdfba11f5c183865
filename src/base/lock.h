// Holding a mutex until the scope ends.
#pragma once

#include <pthread.h>

#include "base/cleanup.h"

static inline void scoped_held(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define HOLD(mutex) SCOPED(held) pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), mutex)
