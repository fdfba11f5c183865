// Two signal frames go on the thread's stack before its registers change. Every function that we
// make it call returns into rt_sigreturn on the first frame, which puts errno back and leads to the
// second, the thread's own state. So the thread needs nothing from us at any point.
//
// When we supervise it, we stop it short of those frames and restore it ourselves, because
// rt_sigreturn makes the kernel forget an interrupted call and the time that it had left.
#include "process/borrow.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "process/memory.h"
#include "process/system_calls.h"

#define IMAGE_NAME "gputap-probe"

struct arguments {
    char name[sizeof(IMAGE_NAME)];
    char path[128];
    int swapped_errno;
};

struct loan {
    struct borrowing *borrowing;
    pid_t tid;
    int memory, saved_errno;
    uint64_t arguments, first_frame, errno_address;
    uint64_t signal_mask; // while borrowed
    enum tracee_event event;
    registers registers; // at the latest system call stop
    struct system_call call, failed_call;
    bool inside_call, took_signal;
};

static registers prepare_call(const struct loan *loan, struct function_call call)
{
    registers calling = loan->borrowing->state.registers;
    call.trampoline = loan->borrowing->trampoline;
    arch_prepare_call(&calling, &call);
    return calling;
}

static bool write_frames(struct loan *loan)
{
    const struct thread_state *own = &loan->borrowing->state;
    struct thread_state mending = {.signal_mask = loan->signal_mask};
    uint64_t top = (arch_sp(&own->registers) - ARCH_RED_ZONE) & -(uint64_t)ARCH_FRAME_ALIGNMENT;
    loan->arguments = top - roundup(sizeof(struct arguments), ARCH_FRAME_ALIGNMENT);
    uint64_t last_frame = loan->arguments - arch_frame_size(own);
    loan->first_frame = last_frame - arch_frame_size(&mending);

    size_t size = top - loan->first_frame;
    SCOPED(memory) unsigned char *bytes = calloc(1, size);
    if (!bytes || !memory_read(loan->memory, loan->errno_address, &loan->saved_errno, sizeof(int)))
        return false;
    // swab is the one copying function that libc exports as plain code, not through a resolver.
    struct arguments arguments = {.name = IMAGE_NAME};
    swab(&loan->saved_errno, &arguments.swapped_errno, sizeof(int));
    mending.registers = prepare_call(
        loan, (struct function_call){
                  .function = loan->borrowing->runtime->swab,
                  .arguments = {loan->arguments + offsetof(struct arguments, swapped_errno),
                                loan->errno_address, sizeof(int)},
                  .next_frame = last_frame,
              });
    uint64_t trampoline = loan->borrowing->trampoline;
    arch_write_frame(bytes, loan->first_frame, trampoline, &mending);
    arch_write_frame(bytes + (last_frame - loan->first_frame), last_frame, trampoline, own);
    memcpy(bytes + (loan->arguments - loan->first_frame), &arguments, sizeof(arguments));
    return memory_write(loan->memory, loan->first_frame, bytes, size);
}

static bool start_call(const struct loan *loan, uint64_t function, uint64_t a, uint64_t b,
                       uint64_t c)
{
    registers calling = prepare_call(
        loan, (struct function_call){function, {a, b, c}, .next_frame = loan->first_frame});
    return tracee_set_registers(loan->tid, &calling);
}

static void note_signal(struct loan *loan)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", loan->tid);
    loan->took_signal |= proc_mask(status, "SigCgt") >> (loan->borrowing->tracee.signal - 1) & 1;
}

/** Runs to the next entry or exit of a system call. False if the thread is out of our hands. */
static bool step(struct loan *loan)
{
    struct tracee *tracee = &loan->borrowing->tracee;
    do {
        loan->event = tracee_run_to_call(tracee) ? tracee_wait(tracee) : TRACEE_GONE;
        if (loan->event == TRACEE_SIGNAL)
            note_signal(loan);
    } while (loan->event == TRACEE_SIGNAL || loan->event == TRACEE_INTERRUPTED);
    if (loan->event != TRACEE_SYSTEM_CALL || !tracee_get_registers(loan->tid, &loan->registers))
        return false;
    struct system_call call = arch_system_call(&loan->registers, loan->memory, true);
    loan->inside_call = !loan->inside_call;
    if (loan->inside_call)
        loan->call = call;
    else
        loan->call.result = call.result;
    return true;
}

static bool has_returned(const struct loan *loan)
{
    return loan->inside_call && loan->call.number == SYS_rt_sigreturn &&
           arch_sp(&loan->registers) == loan->first_frame + ARCH_FRAME_STACK_OFFSET;
}

static bool create_memfd(struct loan *loan)
{
    // The mask changes second, since only the frames can restore it.
    if (!start_call(loan, loan->borrowing->runtime->syscall, SYS_memfd_create,
                    loan->arguments + offsetof(struct arguments, name), MFD_CLOEXEC) ||
        !tracee_set_mask(loan->tid, loan->signal_mask))
        return false;
    while (step(loan))
        if (!loan->inside_call && loan->call.number == SYS_memfd_create)
            return true;
    return false;
}

// glibc takes a path that it has loaded before for the same library, and a forked child has its
// parent's list. So the file's inode number is spelled into the path, a "/" or "./" for each bit.
static void spell_path(char *path, int fd, uint32_t inode)
{
    path = stpcpy(path, "/proc/self/fd/");
    for (; inode; inode >>= 1)
        path = stpcpy(path, inode & 1 ? "./" : "/");
    sprintf(path, "%d", fd);
}

static struct error *start_dlopen(struct loan *loan, int fd)
{
    const struct borrowing *borrowing = loan->borrowing;
    SCOPED(fd) int file = proc_open(O_WRONLY, "/proc/%d/fd/%d", loan->tid, fd);
    struct stat status;
    if (file >= 0 && fstat(file, &status) == 0 &&
        memory_write(file, 0, borrowing->image, borrowing->image_size)) {
        struct arguments arguments = {0};
        uint64_t path = loan->arguments + offsetof(struct arguments, path);
        spell_path(arguments.path, fd, status.st_ino);
        if (memory_write(loan->memory, path, arguments.path, sizeof(arguments.path)) &&
            start_call(loan, borrowing->runtime->dlopen, path, RTLD_NOW, 0))
            return NULL;
    }
    return error_os(errno, "cannot hand the probe to process %d", borrowing->runtime->pid);
}

/** Runs until the function returns; *library is the first file that it mapped. */
static bool finish_call(struct loan *loan, uint64_t *library)
{
    const struct system_call *call = &loan->call;
    while (step(loan) && !has_returned(loan)) {
        if (loan->inside_call)
            continue;
        bool failed = call->result < 0 && call->result > -512;
        if (failed && system_call_is_needed(call->number))
            loan->failed_call = *call;
        else if (!failed && system_call_starts_thread(call->number))
            loan->failed_call.result = 0; // the last that the probe needs, so it made up for any
        else if (call->number == SYS_mmap && !(call->arguments[3] & MAP_ANONYMOUS) && !*library)
            *library = call->result;
    }
    return loan->event == TRACEE_SYSTEM_CALL && has_returned(loan);
}

static void give_back(struct loan *loan, int fd_to_close)
{
    struct borrowing *borrowing = loan->borrowing;
    struct tracee *tracee = &borrowing->tracee;
    const struct thread_state *own = &borrowing->state;
    // Only at a stop like the first can every register be set, and a call be left to the kernel.
    if (!arch_close_first(loan->tid, &loan->registers, borrowing->trampoline, fd_to_close) ||
        !tracee_interrupt(tracee) || !tracee_run(tracee) ||
        tracee_wait(tracee) != TRACEE_INTERRUPTED)
        return;
    // The registers come last: until they are set, the frames do all this over again.
    if (!memory_write(loan->memory, loan->errno_address, &loan->saved_errno, sizeof(int)) ||
        !arch_restore_vectors(loan->tid, own) || !tracee_set_mask(loan->tid, own->signal_mask))
        return;
    registers resuming = own->registers;
    if (borrowing->call.interrupted && loan->took_signal)
        arch_fail_call(&resuming);
    else if (borrowing->call.interrupted)
        arch_continue_call(loan->tid, &resuming, &borrowing->call);
    tracee_set_registers(loan->tid, &resuming);
}

static struct error *explain_loss(const struct loan *loan)
{
    pid_t pid = loan->borrowing->runtime->pid;
    if (loan->event == TRACEE_SUSPENDED)
        return error_new(ERROR_FAILED,
                         "process %d was stopped while it loaded the probe; continue it with "
                         "'kill -CONT %d' and try again",
                         pid, pid);
    if (loan->event == TRACEE_TOO_SLOW)
        return error_new(ERROR_FAILED, "process %d is slow to load the probe; try again", pid);
    return error_new(ERROR_BUSY, "process %d keeps ending threads or starting programs; try again",
                     pid);
}

static bool is_mapped(const struct loan *loan, uint64_t library)
{
    char magic[SELFMAG];
    return library && memory_read(loan->memory, library, magic, sizeof(magic)) &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static struct error *load(struct loan *loan)
{
    pid_t pid = loan->borrowing->runtime->pid;
    if (!write_frames(loan) || !create_memfd(loan))
        return explain_loss(loan);
    int fd = MAX(loan->call.result, -1);
    SCOPED(error)
    struct error *error = fd < 0 ? system_call_explain(pid, &loan->call) : start_dlopen(loan, fd);
    if (!error && !loan->borrowing->supervised)
        return NULL;
    uint64_t library = 0;
    if (!finish_call(loan, &library))
        return explain_loss(loan);
    // A loaded library keeps its descriptor: unwinders in the job open libraries by their paths,
    // and must not find one of the job's pipes there.
    bool loaded = is_mapped(loan, library);
    give_back(loan, loaded ? -1 : fd);

    if (error)
        return TAKE(error);
    if (loan->failed_call.result)
        return system_call_explain(pid, &loan->failed_call);
    if (!loaded)
        return error_new(ERROR_UNSUPPORTED,
                         "the dynamic loader of process %d rejected the probe; check its C library "
                         "with 'gputap doctor %d'",
                         pid, pid);
    return NULL;
}

struct error *borrow_and_load(struct borrowing *borrowing)
{
    const struct thread_state *own = &borrowing->state;
    struct loan loan = {
        .borrowing = borrowing,
        .tid = borrowing->tracee.tid,
        .memory = borrowing->runtime->memory,
        .errno_address = own->thread_pointer + borrowing->runtime->errno_offset,
        .signal_mask = borrowing->takes_signals ? own->signal_mask : UINT64_MAX,
    };
    struct error *error = load(&loan);
    tracee_release(&borrowing->tracee);
    return error;
}
