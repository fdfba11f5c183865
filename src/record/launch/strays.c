#include "record/launch/strays.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/futex.h"
#include "base/proc.h"
#include "process/maps.h"
#include "record/launch/family.h"
#include "record/launch/probe_file.h"
#include "record/launch/program.h"
#include "wire/launch.h"

#define INTERVAL SECOND
#define REST_PER_WORK 100 // for hosts with many processes

enum verdict {
    UNSUSPECTED,
    SUSPECTED, // it may only be half way through exec
    SETTLED,
};

static bool has_probe_mapped(pid_t pid)
{
    SCOPED(maps) struct maps maps = {0};
    if (!maps_read(pid, &maps))
        return true;
    VECTOR_EACH (mapping, &maps.mappings)
        if (probe_file_is_named(mapping->path, strlen(mapping->path)))
            return true;
    return !maps.mappings.count;
}

static bool has_probe_variables(pid_t pid)
{
    size_t size = 0;
    SCOPED(memory) char *environment = proc_read(&size, "/proc/%d/environ", pid);
    const char *preload = proc_variable(environment, size, "LD_PRELOAD");
    return !environment || (preload && probe_file_is_named(preload, strlen(preload)));
}

/** What /proc/PID/exe would give, for a setuid process whose link we may not read. */
static enum program_kind kind_by_command(pid_t pid, char path[PATH_MAX])
{
    SCOPED(memory) char *command = proc_read(NULL, "/proc/%d/cmdline", pid);
    return command ? program_find(command, getenv("PATH"), path) : PROGRAM_ORDINARY;
}

static struct error *examine(pid_t pid)
{
    char path[PATH_MAX], own[PATH_MAX];
    bool is_readable = proc_link(path, sizeof(path), "/proc/%d/exe", pid);
    if (proc_link(own, sizeof(own), "/proc/self/exe") && strcmp(own, path) == 0)
        return NULL;
    SCOPED(fd) int fd = proc_open(O_RDONLY, "/proc/%d/exe", pid);
    enum program_kind kind = is_readable ? program_kind_of(fd) : kind_by_command(pid, path);
    if (kind)
        return program_explain(kind, path);
    if (has_probe_variables(pid) || has_probe_mapped(pid))
        return NULL;
    return error_new(ERROR_UNSUPPORTED,
                     "'%s' was started without gputap's LD_PRELOAD; have its parent pass that "
                     "and " WIRE_SESSION_VARIABLE " on",
                     path);
}

static void look(const struct strays *strays, struct map *known)
{
    SCOPED(vector) pid_list all = {0};
    SCOPED(map) struct map branches = {0};
    struct map verdicts = {0};
    proc_list(&all, "/proc");
    VECTOR_EACH (pid, &all) {
        const uint64_t *last = map_find(known, *pid);
        enum verdict verdict = last                             ? *last
                               : family_branch(*pid, &branches) ? UNSUSPECTED
                                                                : SETTLED;
        if (verdict != SETTLED) {
            SCOPED(error) struct error *why = examine(*pid);
            verdict = why ? verdict + 1 : UNSUSPECTED;
            if (verdict == SETTLED)
                strays->found(strays->context, *pid, TAKE(why));
        }
        if (!strays->runs || !map_put(&verdicts, *pid, verdict))
            break;
    }
    map_free(known);
    *known = verdicts;
}

static void *keep_looking(void *context)
{
    struct strays *strays = context;
    SCOPED(map) struct map known = {0};
    for (int64_t cost = 0;;) {
        futex_wait(&strays->runs, true, clock_now() + MAX(INTERVAL, REST_PER_WORK * cost));
        if (!strays->runs)
            return NULL;
        int64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        look(strays, &known);
        cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
    }
}

void strays_start(struct strays *strays)
{
    strays->runs = true;
    if (pthread_create(&strays->thread, NULL, keep_looking, strays) != 0)
        strays->runs = false;
}

void strays_stop(struct strays *strays)
{
    if (!strays->runs)
        return;
    strays->runs = false;
    futex_wake(&strays->runs);
    pthread_join(strays->thread, NULL);
}
