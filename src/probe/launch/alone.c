// What a program may do only with one thread, or with its libraries in a certain order. A preloaded
// probe stands in for these functions of libc, and takes its thread away for the call.
#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "probe/launch/life.h"

#define EXPORTED __attribute__((visibility("default")))

// Looked up beforehand, since a signal handler or vfork's child may make the call.
#define FIND_NEXT(name)                                                                            \
    static __typeof__(name) *next_##name;                                                          \
    __attribute__((constructor)) static void find_##name(void)                                     \
    {                                                                                              \
        if (!next_##name)                                                                          \
            next_##name = dlsym(RTLD_NEXT, #name);                                                 \
    }

// The kernel lets no threaded process enter a user, mount or time namespace.
#define RETRIED_ALONE(name, parameters, arguments)                                                 \
    FIND_NEXT(name)                                                                                \
    EXPORTED int name parameters                                                                   \
    {                                                                                              \
        find_##name();                                                                             \
        int result = next_##name arguments;                                                        \
        if (result != 0 && (errno == EINVAL || errno == EUSERS) && life_pause_thread()) {          \
            result = next_##name arguments;                                                        \
            life_resume_thread();                                                                  \
        }                                                                                          \
        return result;                                                                             \
    }

// glibc repeats these on every thread and aborts if the results differ, as they do once a thread
// keeps its capabilities for itself.
#define ALONE_WITH_CAPABILITIES(name, parameters, arguments)                                       \
    FIND_NEXT(name)                                                                                \
    EXPORTED int name parameters                                                                   \
    {                                                                                              \
        find_##name();                                                                             \
        bool paused = life_has_thread() && prctl(PR_GET_KEEPCAPS) > 0 && life_pause_thread();      \
        int result = next_##name arguments;                                                        \
        if (paused)                                                                                \
            life_resume_thread();                                                                  \
        return result;                                                                             \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
RETRIED_ALONE(unshare, (int flags), (flags))
RETRIED_ALONE(setns, (int fd, int type), (fd, type))
ALONE_WITH_CAPABILITIES(setuid, (uid_t id), (id))
ALONE_WITH_CAPABILITIES(setgid, (gid_t id), (id))
ALONE_WITH_CAPABILITIES(seteuid, (uid_t id), (id))
ALONE_WITH_CAPABILITIES(setegid, (gid_t id), (id))
ALONE_WITH_CAPABILITIES(setreuid, (uid_t real, uid_t acting), (real, acting))
ALONE_WITH_CAPABILITIES(setregid, (gid_t real, gid_t acting), (real, acting))
ALONE_WITH_CAPABILITIES(setresuid, (uid_t real, uid_t acting, uid_t saved), (real, acting, saved))
ALONE_WITH_CAPABILITIES(setresgid, (gid_t real, gid_t acting, gid_t saved), (real, acting, saved))
ALONE_WITH_CAPABILITIES(setgroups, (size_t count, const gid_t *groups), (count, groups))
ALONE_WITH_CAPABILITIES(initgroups, (const char *user, gid_t group), (user, group))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// AddressSanitizer exits unless it is the first library, for fear of another malloc. We have none.
// NOLINTBEGIN(bugprone-reserved-identifier)
EXPORTED const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier)
