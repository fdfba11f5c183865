// A wrapper hands on seven words, whatever its function takes; on both processors variadic integers
// are passed like any others. It needs no cleaning up, so the job may unwind or jump through it.
#include "probe/osrt/wrappers.h"

#include <gnu/libc-version.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>

#include "probe/native/trampoline.h"
#include "probe/osrt/calls.h"
#include "wire/osrt.h"

#define PARAMETERS long a0, long a1, long a2, long a3, long a4, long a5, long a6
#define ARGUMENTS a0, a1, a2, a3, a4, a5, a6
#define PASS_ON(name) ((long (*)(long, ...))functions[WIRE_OS_##name].original)(ARGUMENTS)

#define MUTEX_IS_SPECIAL 0x70 // robust, or concerned with priorities

static struct interposed functions[WIRE_OS_FUNCTION_COUNT];
static bool can_try_rwlocks;

#define WRAPPER(name, wait, subject, argument)                                                     \
    static __attribute__((noinline)) long wrap_##name(PARAMETERS)                                  \
    {                                                                                              \
        if (!calls_are_timed)                                                                      \
            return PASS_ON(name);                                                                  \
        struct timed_call timed = {.call = {WIRE_OS_##name, a##argument, a1, NATIVE_CALLER}};      \
        call_begin(&timed);                                                                        \
        long result = PASS_ON(name);                                                               \
        call_end(&timed);                                                                          \
        return result;                                                                             \
    }

/** Takes a lock that is free without reading the clock, unless the job has locks of its own. */
static inline bool take_at_once(enum wire_os_function function, void *lock)
{
    if (!calls_are_timed || !functions[function].is_glibcs)
        return false;
    if (function == WIRE_OS_pthread_rwlock_rdlock)
        return can_try_rwlocks && pthread_rwlock_tryrdlock(lock) == 0;
    if (function == WIRE_OS_pthread_rwlock_wrlock)
        return can_try_rwlocks && pthread_rwlock_trywrlock(lock) == 0;
    return !(((pthread_mutex_t *)lock)->__data.__kind & MUTEX_IS_SPECIAL) &&
           pthread_mutex_trylock(lock) == 0;
}

#define LOCK_WRAPPER(name, wait, subject, argument)                                                \
    WRAPPER(name, wait, subject, argument)                                                         \
    static long try_##name(long a0, long a1, long a2)                                              \
    {                                                                                              \
        return take_at_once(WIRE_OS_##name, (void *)a0) ? 0 : wrap_##name(a0, a1, a2, 0, 0, 0, 0); \
    }

WIRE_OS_FUNCTIONS(WRAPPER, LOCK_WRAPPER)

// Some system calls return twice or on another stack, so all but a futex's waits get no frame.
TRAMPOLINE(hook_syscall, wrappers_choose_syscall);

void *wrappers_choose_syscall(long number, long address, int operation);

void *wrappers_choose_syscall(long number, long address, int operation)
{
    (void)address;
    operation &= FUTEX_CMD_MASK;
    bool waits = number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_LOCK_PI ||
                                         operation == FUTEX_WAIT_BITSET);
    return waits ? (void *)wrap_syscall : functions[WIRE_OS_syscall].original;
}

#define LISTED(function, ...) {.name = #function, .replacement = wrap_##function},
#define LISTED_LOCK(function, ...) {.name = #function, .replacement = try_##function},
static struct interposed functions[] = {WIRE_OS_FUNCTIONS(LISTED, LISTED_LOCK)};

struct interposed_set *wrappers_set(void)
{
    static struct interposed_set set;
    if (set.functions)
        return &set;
    functions[WIRE_OS_syscall].replacement = hook_syscall;
#if defined(__x86_64__) // the older versions of these take another pthread_cond_t
    functions[WIRE_OS_pthread_cond_wait].version = "GLIBC_2.3.2";
    functions[WIRE_OS_pthread_cond_timedwait].version = "GLIBC_2.3.2";
#endif
    // From 2.25 until then, trying could leave other threads waiting for ever.
    can_try_rwlocks = strverscmp(gnu_get_libc_version(), "2.30") >= 0;
    set = (struct interposed_set){.functions = functions, .count = WIRE_OS_FUNCTION_COUNT};
    return &set;
}
