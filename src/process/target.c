#include "process/target.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/proc.h"
#include "base/words.h"
#include "process/access.h"
#include "process/identity.h"
#include "process/maps.h"

struct process {
    pid_t pid, container_pid, parent_pid;
    struct process *parent, *first_child, *next_sibling;
    char name[64];
    struct strings command; // read when first needed: that waits for the process's memory lock
    bool ended, ours, named;
    int rank;
    enum rank_origin rank_origin;
};

typedef VECTOR(struct process) process_table; // by PID

static void scoped_table(process_table *table)
{
    VECTOR_EACH (process, table)
        free(process->command.bytes);
    vector_free(table);
}

static int compare_pid(const void *pid, const void *process)
{
    return COMPARE(*(const pid_t *)pid, ((const struct process *)process)->pid);
}

static struct process *find_process(const process_table *table, pid_t pid)
{
    return table->count
               ? bsearch(&pid, table->items, table->count, sizeof(*table->items), compare_pid)
               : NULL;
}

static bool descends_from(const struct process *process, const struct process *ancestor)
{
    while (process && process != ancestor)
        process = process->parent;
    return process;
}

static void link_family(process_table *table)
{
    for (size_t i = table->count; i-- > 0;) {
        struct process *child = &table->items[i];
        struct process *parent = find_process(table, child->parent_pid);
        if (!parent || descends_from(parent, child)) // a PID may be reused while we read
            continue;
        child->parent = parent;
        child->next_sibling = parent->first_child;
        parent->first_child = child;
    }
    for (struct process *own = find_process(table, getpid()); own; own = own->parent)
        own->ours = true;
}

static bool read_process(pid_t pid, struct process *out)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    *out = (struct process){
        .pid = pid,
        .container_pid = proc_inner_id(status),
        .parent_pid = proc_number(status, "PPid", 0),
        .ended = !proc_field(status, "VmSize"), // or a kernel thread
        .rank = -1,
    };
    return proc_name(status, out->name, sizeof(out->name));
}

static struct error *read_table(process_table *table)
{
    SCOPED(vector) pid_list pids = {0};
    if (!proc_list(&pids, "/proc"))
        return error_os(errno, "cannot list /proc");
    VECTOR_EACH (pid, &pids) {
        struct process process;
        if (read_process(*pid, &process) && !vector_push(table, process))
            return error_no_memory();
    }
    link_family(table);
    return NULL;
}

static struct strings command_of(struct process *process)
{
    if (!process->command.bytes)
        process->command.bytes =
            proc_read(&process->command.size, "/proc/%d/cmdline", process->pid);
    return process->command;
}

static bool is_supervisor(pid_t pid)
{
    struct process process;
    if (!read_process(pid, &process) || strcmp(process.name, "gputap") != 0)
        return false;
    struct strings command = command_of(&process);
    SCOPED(memory) char *bytes = command.bytes;
    const char *verb = bytes && strlen(bytes) < command.size ? bytes + strlen(bytes) + 1 : "";
    return strcmp(verb, "launch") == 0 || strcmp(verb, "profile") == 0;
}

// The PID that a shell gives for 'gputap launch ... &' stands for the job.
static struct error *mark_supervised(const struct target_marker *marker, pid_t supervisor)
{
    SCOPED(table) process_table table = {0};
    struct error *error = read_table(&table);
    bool found = false;
    VECTOR_EACH (process, &table)
        if (process->parent_pid == supervisor && !process->ended && !process->ours &&
            strcmp(process->name, WITNESS_NAME) != 0 && strcmp(process->name, "gputap") != 0)
            found |= marker->mark_pid(marker->context, process->pid);
    if (error || found)
        return error;
    return error_new(ERROR_NOT_FOUND,
                     "%d is a gputap whose program is not running; see 'gputap sessions list'",
                     supervisor);
}

static struct error *mark_pid(const struct target_marker *marker, const char *digits)
{
    long long number = strtoll(digits, NULL, 10);
    if (number < 1 || number > INT_MAX)
        return error_new(ERROR_USAGE, "%s is not a possible PID", digits);
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%lld/status", number);
    pid_t pid = proc_number(status, "Tgid", 0);
    if (pid == getpid())
        return error_new(ERROR_USAGE, "%s is gputap itself; name a process of the job", digits);
    if (is_supervisor(pid))
        return mark_supervised(marker, pid);
    return marker->mark_pid(marker->context, pid) ? NULL : access_explain(number, ESRCH);
}

/** Whether the item is PID@TICK. */
static bool is_pinned(const char *item, pid_t *pid, long long *tick)
{
    int size = 0;
    return sscanf(item, "%9d@%18lld%n", pid, tick, &size) == 2 && !item[size];
}

static bool mark_pinned(const struct target_marker *marker, pid_t pid, long long tick)
{
    SCOPED(memory) char *stat = proc_read(NULL, "/proc/%d/stat", pid);
    return stat && proc_stat_field(stat, STAT_START_TICK) == tick &&
           marker->mark_pid(marker->context, pid);
}

static struct error *mark_name(const struct target_marker *marker, const char *name)
{
    if (marker->mark_name(marker->context, name))
        return NULL;
    return error_new(ERROR_NOT_FOUND,
                     "there is no process named '%s'; give a PID, or a program, script or title "
                     "as 'ps ax' shows it",
                     name);
}

struct error *targets_mark(const char *word, const struct target_marker *marker)
{
    SCOPED(memory) char *copy = strdup(word);
    if (!copy)
        return error_no_memory();
    struct error *error = NULL;
    bool has_any = false;
    for (char *rest = copy, *item; !error && (item = strsep(&rest, ","));) {
        item += strspn(item, " ");
        if (!*item)
            return error_new(ERROR_USAGE, "'%s' has an empty target; give PIDs or names", word);
        pid_t pid;
        long long tick;
        if (is_pinned(item, &pid, &tick)) {
            has_any |= mark_pinned(marker, pid, tick);
            continue;
        }
        error = item[strspn(item, "0123456789")] ? mark_name(marker, item) : mark_pid(marker, item);
        has_any = true;
    }
    return error || has_any
               ? error
               : error_new(ERROR_NOT_FOUND, "the processes have ended; see whether the job runs");
}

static bool mark_pid_in_table(void *table, pid_t pid)
{
    struct process *process = find_process(table, pid);
    if (process)
        process->named = true;
    return process;
}

static bool mark_name_in_table(void *table, const char *name)
{
    bool found = false;
    VECTOR_EACH (process, (process_table *)table) {
        if (process->ours || process->ended ||
            (strcmp(process->name, name) != 0 && !command_has_name(command_of(process), name)))
            continue;
        process->named = found = true;
    }
    return found;
}

static bool is_python(struct process *process)
{
    SCOPED(maps) struct maps maps = {0};
    if (maps_read(process->pid, &maps))
        return maps_python(&maps);
    // Not ours to read: listing it lets the user hear why.
    struct strings command = command_of(process);
    return command.size && starts_with(basename(command.bytes), "python");
}

typedef VECTOR(struct process *) process_list;

static bool choose(struct process *process, bool below_named, process_list *chosen)
{
    bool wanted =
        process->named || (below_named && !process->ours && !process->ended && is_python(process));
    if (wanted && !vector_push(chosen, process))
        return false;
    for (struct process *child = process->first_child; child; child = child->next_sibling)
        if (!choose(child, below_named || process->named, chosen))
            return false;
    return true;
}

static struct title_ranks ranks_in_title(struct process *process)
{
    struct strings command = command_of(process);
    return title_ranks(command.size ? command.bytes : "");
}

static int rank_from_title(struct process *process)
{
    struct title_ranks own = ranks_in_title(process), highest = own;
    if (title_rank(own, own) < 0)
        return -1;
    struct process *sibling = process->parent ? process->parent->first_child : NULL;
    for (; sibling; sibling = sibling->next_sibling)
        highest = title_ranks_highest(highest, ranks_in_title(sibling));
    return title_rank(own, highest);
}

static void find_rank(struct process *process)
{
    struct strings environment = {0};
    environment.bytes = proc_read(&environment.size, "/proc/%d/environ", process->pid);
    process->rank_origin = environment_rank(environment, &process->rank);
    free(environment.bytes);
    int titled = process->rank_origin == RANK_FROM_LAUNCHER ? -1 : rank_from_title(process);
    if (titled >= 0) {
        process->rank = titled;
        process->rank_origin = RANK_FROM_TITLE;
    }
    if (process->rank_origin < RANK_FROM_TITLE)
        return;
    // What lies above a worker only starts it, whatever task number it has from Slurm or MPI. The
    // same goes for an engine that has workers of its own.
    for (struct process *above = process->parent; above; above = above->parent)
        if (above->rank_origin == RANK_FROM_SCHEDULER ||
            (above->rank_origin == RANK_FROM_TITLE && titled >= 0 &&
             strcmp(above->command.bytes, process->command.bytes) != 0))
            above->rank = -1;
}

static struct target target_of(struct process *process)
{
    struct strings command = command_of(process);
    return (struct target){
        .pid = process->pid,
        .container_pid = process->container_pid,
        .rank = process->rank,
        .named = process->named,
        .leads_to_others = process->first_child,
        .command = command.size ? command_text(command) : strdup(process->name),
    };
}

bool target_read(pid_t pid, struct target *out)
{
    struct process process;
    if (!read_process(pid, &process))
        return false;
    find_rank(&process);
    // Its workers, which would show what it is, have yet to start.
    if (process.rank_origin != RANK_FROM_LAUNCHER && command_is_launcher(command_of(&process)))
        process.rank = -1;
    *out = target_of(&process);
    free(process.command.bytes);
    return out->command;
}

static struct error *list_targets(const process_table *table, target_list *out)
{
    SCOPED(vector) process_list chosen = {0};
    VECTOR_EACH (process, table)
        if (!process->parent && !choose(process, false, &chosen))
            return error_no_memory();
    VECTOR_EACH (process, &chosen)
        find_rank(*process);

    SCOPED(targets) target_list targets = {0};
    VECTOR_EACH (entry, &chosen) {
        struct target target = target_of(*entry);
        if (!target.command || !vector_push(&targets, target)) {
            free(target.command);
            return error_no_memory();
        }
    }
    *out = targets;
    targets = (target_list){0};
    return NULL;
}

struct error *targets_find(char *const *words, size_t count, target_list *out)
{
    SCOPED(table) process_table table = {0};
    struct error *error;
    if ((error = access_check_proc()) || (error = read_table(&table)))
        return error;
    struct target_marker marker = {mark_pid_in_table, mark_name_in_table, &table};
    for (size_t i = 0; i < count; i++)
        if ((error = targets_mark(words[i], &marker)))
            return error;
    return list_targets(&table, out);
}

void targets_free(target_list *targets)
{
    VECTOR_EACH (target, targets)
        free(target->command);
    vector_free(targets);
}

pid_t target_thread_id(pid_t pid, pid_t own_tid)
{
    SCOPED(vector) pid_list threads = {0};
    proc_list(&threads, "/proc/%d/task", pid);
    VECTOR_EACH (tid, &threads) {
        SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/task/%d/status", pid, *tid);
        pid_t inner = proc_inner_id(status);
        if (status && (inner < 0 ? *tid : inner) == own_tid)
            return *tid;
    }
    return -1;
}
