#include "probe/native/interpose.h"

#include <dlfcn.h>
#include <errno.h>

#include "probe/native/bindings.h"
#include "probe/native/entries.h"
#include "probe/native/modules.h"
#include "probe/native/stack.h"
#include "probe/native/trampoline.h"
#include "probe/python/python.h"

#define TEND_INTERVAL 5000000

// The loader searches on behalf of whoever the return address belongs to, so these hooks cannot
// wait for dlopen to return. They act before the dlsym or dlopen that nearly always follows it.
TRAMPOLINE(hook_dlopen, interpose_before_dlopen);
TRAMPOLINE(hook_dlsym, interpose_before_dlsym);

static struct interposed loader_functions[] = {
    {.name = "dlopen", .replacement = hook_dlopen},
    {.name = "dlsym", .replacement = hook_dlsym},
};
static struct interposed_set loader_set = {.functions = loader_functions, .count = 2};

// These change only with forks blocked.
static _Atomic unsigned sets_in;
static struct tally {
    uint64_t loads, unloads;
} done; // zero if every library is to be looked at again
static bool has_failed;

static int read_tally(struct dl_phdr_info *first, size_t size, void *tally)
{
    (void)size;
    *(struct tally *)tally = (struct tally){first->dlpi_adds, first->dlpi_subs};
    return 1;
}

static int count_library(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)library, (void)size;
    ++*(size_t *)count;
    return 0;
}

/** Returns once no other thread is loading a library. Unlike dlopen, it leaves dlerror alone. */
static void await_loader(void)
{
    Dl_info unused;
    dladdr(NULL, &unused);
}

/** `settled` is the tally from before await_loader. */
static int redirect_if_settled(struct dl_phdr_info *first, size_t size, void *settled)
{
    (void)size;
    if (!sets_in || first->dlpi_adds != ((const struct tally *)settled)->loads)
        return 1;
    if (done.loads != first->dlpi_adds || done.unloads != first->dlpi_subs) {
        // New libraries are at the end of the list.
        size_t count = 0, fresh = first->dlpi_adds - done.loads;
        dl_iterate_phdr(count_library, &count);
        size_t known = count > fresh ? count - fresh : 0;
        bindings_find_originals(done.unloads == first->dlpi_subs ? known : 0);
        has_failed |= !bindings_redirect(known);
        done = (struct tally){first->dlpi_adds, first->dlpi_subs};
    }
    bindings_catch_up();
    return 1;
}

/** A library is listed before it is relocated, and must not be written to until then. */
static void follow_loader(void)
{
    if (!probe_try_block_fork())
        return;
    struct tally tally;
    modules_refresh();
    dl_iterate_phdr(read_tally, &tally);
    if (tally.loads != done.loads) {
        probe_allow_fork();
        await_loader();
        if (!probe_try_block_fork())
            return;
    }
    dl_iterate_phdr(redirect_if_settled, &tally);
    probe_allow_fork();
}

static void before_loader_call(bool is_dlopen)
{
    struct native_thread *thread = sets_in && probe_capturing() ? native_thread_own() : NULL;
    if (!thread || thread->is_probes)
        return;
    int saved_errno = errno;
    if (thread->has_called_dlopen && native_thread_enter(thread)) {
        follow_loader();
        native_thread_leave(thread);
    }
    thread->has_called_dlopen = is_dlopen;
    errno = saved_errno;
}

void *interpose_before_dlopen(void), *interpose_before_dlsym(void);

void *interpose_before_dlopen(void)
{
    before_loader_call(true);
    return loader_functions[0].original;
}

void *interpose_before_dlsym(void)
{
    before_loader_call(false);
    return loader_functions[1].original;
}

const char *interpose_tend(struct interposed_set *set)
{
    static int64_t next_time;
    if (!native_threads_prepare() || !entries_tend())
        return NULL;
    if (!set->is_in) {
        modules_prepare();
        probe_block_fork();
        if (!sets_in++)
            bindings_choose(&loader_set, true);
        bindings_choose(set, true);
        set->is_in = true;
        done = (struct tally){0};
        has_failed = false;
        probe_allow_fork();
        next_time = 0;
    }
    if (probe_is_due(&next_time, TEND_INTERVAL)) {
        python_is_found();
        follow_loader();
        native_threads_reap();
    }
    if (has_failed)
        return "the calls of some libraries are missed, since their imports could not be written; "
               "let the job call mprotect";
    if (native_stacks_are_full())
        return "later stacks are missing, since there were too many different ones; record for a "
               "shorter time";
    return "";
}

// A library that is still being relocated has none of our addresses, so it is only read.
static int restore(struct dl_phdr_info *first, size_t size, void *set)
{
    (void)first, (void)size;
    bindings_restore(set);
    bindings_choose(set, false);
    return 1;
}

void interpose_end(struct interposed_set *set)
{
    if (!set->is_in)
        return;
    probe_block_fork();
    dl_iterate_phdr(restore, set);
    if (!--sets_in) {
        dl_iterate_phdr(restore, &loader_set);
        entries_end();
    }
    set->is_in = false;
    done = (struct tally){0};
    probe_allow_fork();
}
