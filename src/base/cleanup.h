// Releasing resources at scope exit.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/** `SCOPED(name) struct name *x` runs the destructor at scope exit, unless TAKE moved it. */
#define SCOPED(name) __attribute__((cleanup(scoped_##name), unused))

#define DEFINE_SCOPED(name, destructor)                                                            \
    static inline __attribute__((unused)) void scoped_##name(struct name **object)                 \
    {                                                                                              \
        destructor(*object);                                                                       \
    }

#define TAKE(pointer)                                                                              \
    __extension__({                                                                                \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

/** `SCOPED(memory) char *text = malloc(...)` */
static inline void scoped_memory(void *pointer)
{
    free(*(void **)pointer);
}

/** `SCOPED(fd) int fd = open(...)` */
static inline void scoped_fd(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/** `SCOPED(file) FILE *file = fopen(...)`, for files that are only read. */
static inline void scoped_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
