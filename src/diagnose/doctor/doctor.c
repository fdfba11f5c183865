#include "diagnose/doctor/doctor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>

#include "diagnose/doctor/checkup.h"
#include "process/access.h"
#include "process/headroom.h"
#include "process/probe_memory.h"
#include "process/seccomp.h"

static const struct column columns[] = {
    {"pid", NULL},   {"container_pid", NULL}, {"rank", NULL},   {"command", NULL},
    {"check", NULL}, {"status", NULL},        {"detail", NULL},
};

void checkup_add(struct checkup *checkup, const char *check, enum check_status status,
                 const char *detail, ...)
{
    static const char *const statuses[] = {"ok", "warning", "failed"};
    static const struct target host = {.pid = -1, .container_pid = -1, .rank = -1};
    char text[1024];
    va_list arguments;
    va_start(arguments, detail);
    vsnprintf(text, sizeof(text), detail, arguments);
    va_end(arguments);
    const struct target *target = checkup->target ? checkup->target : &host;
    TABLE_ADD(checkup->table, cell_id(target->pid), cell_id(target->container_pid),
              cell_id(target->rank), cell_text(target->command), cell_text(check),
              cell_text(statuses[status]), cell_text(text));
    checkup->failed |= status == CHECK_FAILED;
}

/** Adds a row for the error, if there is one, and frees it. */
static bool passes(struct checkup *checkup, const char *check, enum check_status otherwise,
                   struct error *error)
{
    if (!error)
        return true;
    checkup_add(checkup, check, otherwise, "%s", error->message);
    error_free(error);
    return false;
}

static void check_memory(struct checkup *checkup, pid_t pid)
{
    if (passes(checkup, "memory", CHECK_FAILED, headroom_check(pid)))
        checkup_add(checkup, "memory", CHECK_OK, "%" PRId64 " MB available",
                    headroom_available(pid) >> 20);
}

static void check_yama(struct checkup *checkup, const struct privileges *privileges,
                       const target_list *targets)
{
    SCOPED(error) struct error *obstacle = access_check_yama(privileges);
    bool are_exempt = targets->count;
    VECTOR_EACH (target, targets) {
        SCOPED(error) struct error *denial = access_check_permission(target->pid);
        are_exempt &= !denial;
    }
    // A target's own row tells whether it fails. At 1 the jobs of a launch can be reached.
    bool is_fatal = !targets->count && privileges->yama_scope > 1;
    if (!obstacle)
        checkup_add(checkup, "yama", CHECK_OK, "Yama does not stand in the way");
    else if (are_exempt)
        checkup_add(checkup, "yama", CHECK_OK,
                    "the targets are exempt from Yama, as under 'gputap launch'");
    else
        checkup_add(checkup, "yama", is_fatal ? CHECK_FAILED : CHECK_WARNING, "%s",
                    obstacle->message);
}

static void check_host(struct checkup *checkup, const target_list *targets)
{
    struct privileges privileges = privileges_read();
    if (privileges_trace_anyone(&privileges))
        checkup_add(checkup, "permission", CHECK_OK, "gputap has CAP_SYS_PTRACE");
    else
        checkup_add(checkup, "permission", CHECK_WARNING,
                    "gputap lacks CAP_SYS_PTRACE, so it reaches only the jobs of user %u; for "
                    "others, %s",
                    privileges.uid, privileges_remedy(&privileges));
    check_yama(checkup, &privileges, targets);
    if (passes(checkup, "seccomp", CHECK_FAILED, access_check_own_filter()) &&
        passes(checkup, "proc", CHECK_FAILED, access_check_proc()))
        checkup_add(checkup, "seccomp", CHECK_OK, "gputap may call ptrace");
    if (!targets->count)
        check_memory(checkup, getpid());
    check_driver(checkup);
}

static void check_probe(struct checkup *checkup, pid_t pid)
{
    SCOPED(fd) int memory = -1;
    if (!passes(checkup, "probe", CHECK_FAILED, probe_memory_open(pid, &memory)))
        return;
    if (memory < 0)
        checkup_add(checkup, "probe", CHECK_OK, "not loaded; attach loads it");
    else if (probe_memory_is_locked(memory, WIRE_LOCK_RECORDER))
        checkup_add(checkup, "probe", CHECK_FAILED,
                    "a capture is running; wait for it, or end the other gputap");
    else if (probe_memory_is_locked(memory, WIRE_LOCK_WATCHES))
        checkup_add(checkup, "probe", CHECK_OK, "in use by a watch, which makes way for attach");
    else
        checkup_add(checkup, "probe", CHECK_OK, "loaded and idle");
}

static void check_target(struct checkup *checkup)
{
    pid_t pid = checkup->target->pid;
    SCOPED(runtime) struct runtime *runtime = NULL;
    // What a stopped or traced process has loaded can still be told.
    bool usable = passes(checkup, "access", CHECK_FAILED, access_check(pid));
    struct error *error = runtime_open(pid, O_RDONLY, &runtime);
    if (!usable)
        error_free(error);
    else if (passes(checkup, error && error->code == ERROR_UNSUPPORTED ? "libc" : "access",
                    error && error->code == ERROR_BUSY ? CHECK_WARNING : CHECK_FAILED, error))
        checkup_add(checkup, "access", CHECK_OK, "gputap may trace it");
    if (!runtime)
        return;
    bool filtered;
    if (passes(checkup, "seccomp", CHECK_FAILED, seccomp_preview(pid, &filtered)))
        checkup_add(checkup, "seccomp", CHECK_OK, "%s",
                    filtered ? "it has a filter, which attach checks before loading" : "no filter");
    check_memory(checkup, pid);
    check_software(checkup, runtime);
    check_probe(checkup, pid);
}

struct error *doctor_examine(const target_list *targets, bool *failed, struct table **out)
{
    struct checkup checkup = {.table = table_new(columns, COUNT_OF(columns))};
    check_host(&checkup, targets);
    VECTOR_EACH (target, targets) {
        checkup.target = target;
        check_target(&checkup);
    }
    *failed = checkup.failed;
    SCOPED(table) struct table *table = checkup.table;
    return table_finish(&table, out);
}
