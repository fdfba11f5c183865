#include "probe/native/peek.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "probe/probe.h"

#define MAX_BRIDGED (64 * (uintptr_t)PEEK_PAGE)

// The kernel reads the signal set before it refuses the operation, and no sandbox forbids this
// call.
static bool are_readable(uintptr_t from, uintptr_t end)
{
    int saved_errno = errno;
    while (from && from < end && syscall(SYS_rt_sigprocmask, -1, from, NULL, 8) && errno == EINVAL)
        from += PEEK_PAGE;
    errno = saved_errno;
    return from >= end;
}

bool peek_widen(struct readable *known, uintptr_t address, size_t size)
{
    uintptr_t from = address & -(uintptr_t)PEEK_PAGE;
    uintptr_t end = (address + size + PEEK_PAGE - 1) & -(uintptr_t)PEEK_PAGE;
    if (end <= from)
        return false;
    if (from >= known->from && from <= known->end + MAX_BRIDGED && known->end &&
        are_readable(known->end, end))
        known->end = end > known->end ? end : known->end;
    else if (end <= known->end && end + MAX_BRIDGED >= known->from &&
             are_readable(from, known->from))
        known->from = from;
    else if (are_readable(from, end))
        *known = (struct readable){from, end};
    else
        return false;
    return true;
}

bool peek_copy(void *out, uintptr_t address, size_t size)
{
    int saved_errno = errno;
    struct iovec to = {out, size}, from = {(void *)address, size};
    long copied =
        syscall(SYS_process_vm_readv, probe_thread_id(pthread_self()), &to, 1, &from, 1, 0);
    errno = saved_errno;
    return copied == (long)size;
}

void *pages_reserve(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}
