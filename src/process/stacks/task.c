#include "process/stacks/task.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "base/words.h"

struct task_times task_read_times(pid_t pid, pid_t tid)
{
    SCOPED(memory) char *text = proc_read(NULL, "/proc/%d/task/%d/schedstat", pid, tid);
    if (!text)
        return (struct task_times){-1, -1};
    char *rest;
    int64_t ran = strtoll(text, &rest, 10);
    return (struct task_times){ran, strtoll(rest, NULL, 10)};
}

bool task_read(pid_t pid, pid_t tid, struct task *out)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/task/%d/status", pid, tid);
    if (!status)
        return false;
    int64_t cpu_time = task_read_times(pid, tid).ran;
    *out = (struct task){
        .state = proc_state(status),
        .is_traced = proc_number(status, "TracerPid", 0) != 0,
        .cpu_time = cpu_time > 0 ? cpu_time : -1,
        .wakeups = proc_number(status, "voluntary_ctxt_switches", -1),
    };
    proc_name(status, out->name, sizeof(out->name));
    return true;
}

void task_read_wchan(pid_t pid, pid_t tid, char *out, size_t size)
{
    SCOPED(memory) char *text = proc_read(NULL, "/proc/%d/task/%d/wchan", pid, tid);
    snprintf(out, size, "%s", text && strcmp(text, "0") != 0 ? text : "");
}

// "running", "-1 SP PC" or "NUMBER ARGUMENTS... SP PC"
enum task_place task_parse_call(const char *text, struct task_call *out)
{
    if (starts_with(text, "running"))
        return TASK_RUNNING;
    char *next;
    *out = (struct task_call){.number = strtol(text, &next, 10)};
    for (size_t i = 0; out->number >= 0 && i < COUNT_OF(out->arguments); i++)
        out->arguments[i] = strtoull(next, &next, 16);
    out->sp = strtoull(next, &next, 16);
    out->pc = strtoull(next, &next, 16);
    errno = ESRCH; // a thread that is ending has no registers
    return out->pc ? TASK_AT_REST : TASK_HIDDEN;
}

enum task_place task_read_call(pid_t pid, pid_t tid, struct task_call *out)
{
    SCOPED(memory) char *text = proc_read(NULL, "/proc/%d/task/%d/syscall", pid, tid);
    return text ? task_parse_call(text, out) : TASK_HIDDEN;
}

// [<0>] FUNCTION+OFFSET/SIZE [MODULE]
bool task_parse_kernel_stack(char *text, kernel_frames *out)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        char *name = strchr(line, ' '), *offset = name ? strchr(name, '+') : NULL;
        if (!offset || offset == ++name)
            continue;
        const char *module = offset + strcspn(offset, " ");
        memmove(name + strcspn(name, ".+"), module, strlen(module) + 1);
        if (!vector_push(out, name))
            return false;
    }
    return true;
}
