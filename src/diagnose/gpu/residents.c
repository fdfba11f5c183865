#include "diagnose/gpu/residents.h"

#include <string.h>

#include "base/bytes.h"
#include "base/proc.h"
#include "diagnose/jobs/census.h"

// The kernel counts CPU time in hundredths of a second.
#define SHORTEST_CPU_WINDOW (200 * MILLISECOND)

struct process_use *residents_read(const struct examination *examination)
{
    struct process_use *uses = calloc(examination->examinees.count + 1, sizeof(*uses));
    for (size_t i = 0; uses && i < examination->examinees.count; i++)
        uses[i] = process_use_read(examination->examinees.items[i].target.pid);
    return uses;
}

static double cpu_percent(struct process_use first, struct process_use last)
{
    int64_t elapsed = last.read_at - first.read_at;
    if (!first.state || !last.state || elapsed < SHORTEST_CPU_WINDOW)
        return NAN;
    double seconds = (double)(last.cpu_ticks - first.cpu_ticks) / (double)sysconf(_SC_CLK_TCK);
    return 100 * seconds * SECOND / (double)elapsed;
}

#define USE_ARGS(first, last)                                                                      \
    arg_text("state", (char[]){(last).state ?: 'X', '\0'}),                                        \
        arg_real("cpu_percent", cpu_percent(first, last)),                                         \
        arg_integer("resident_bytes",                                                              \
                    (last).state ? (last).resident_pages *getpagesize() : UNKNOWN)

static void set_flag(const char *name, void *flag)
{
    (void)name;
    *(bool *)flag = true;
}

static bool holds_a_gpu(pid_t pid)
{
    bool holds = false;
    proc_visit_files(pid, "/dev/nvidia", set_flag, &holds);
    return holds;
}

/** Older drivers give the host's PIDs also inside a container, where they mean nothing. */
static bool is_ours(pid_t pid)
{
    return proc_sees_all() || holds_a_gpu(pid);
}

/** The GPU and the user may be NULL. */
static void note_examinee_on(struct examination *examination, const struct examinee *examinee,
                             struct process_use first, const struct gpu_survey *gpu,
                             const struct gpu_user *user)
{
    struct process_use last = process_use_read(examinee->target.pid);
    NOTE(examination, examinee->process, "resident", arg_integer("pid", examinee->target.pid),
         USE_ARGS(first, last), arg_integer("gpu", gpu ? gpu->figures.index : UNKNOWN),
         arg_integer("gpu_memory_bytes", user ? user->memory : UNKNOWN));
    if (gpu)
        NOTE(examination, examinee->process, "gpu_use", arg_text("uuid", gpu->uuid),
             arg_integer("index", gpu->figures.index), arg_text("pci", gpu->pci),
             arg_real("utilization", mean_of(gpu->utilization)),
             arg_real("memory_utilization", mean_of(gpu->memory_utilization)),
             arg_real("power_w", mean_of(gpu->watts)),
             arg_integer("memory_bytes", user ? user->memory : UNKNOWN));
}

static void print_command(const struct resident *resident, struct buffer *out)
{
    struct strings words = resident->particulars.command;
    for (size_t at = 0; at < words.size; at += strlen(words.bytes + at) + 1)
        if (words.bytes[at])
            buffer_printf(out, "%s%s", out->size ? " " : "", words.bytes + at);
    if (!out->size)
        buffer_text(out, resident->name);
}

/** A process on a GPU that is not examined. Takes the census when it is first needed. */
static void note_bystander(struct examination *examination, const struct gpu_survey *gpu,
                           const struct gpu_user *user, struct census *census)
{
    bool is_foreign = !is_ours(user->pid);
    bool is_hidden = is_foreign || examination->hides_bystanders;
    if (!is_hidden && !census->by_pid.capacity)
        error_free(census_take(false, census));
    const struct resident *resident = is_hidden ? NULL : census_find(census, user->pid);
    SCOPED(buffer) struct buffer command = {0};
    if (resident)
        print_command(resident, &command);
    struct process_use last = is_foreign ? (struct process_use){0} : process_use_read(user->pid);
    NOTE(examination, examination->host_process, "resident", arg_integer("pid", user->pid),
         USE_ARGS(user->first, last), arg_integer("is_foreign", is_foreign),
         arg_integer("gpu", gpu->figures.index), arg_integer("gpu_memory_bytes", user->memory),
         arg_text("command", buffer_string(&command)),
         arg_text("pod", resident ? resident->pod : NULL));
}

static const struct gpu_user *find_user(const struct gpu_survey *gpu, pid_t pid)
{
    for (size_t i = 0; i < gpu->user_count; i++)
        if (gpu->users[i].pid == pid)
            return &gpu->users[i];
    return NULL;
}

/** False if it is on a GPU, and which is not known. */
static bool note_examinee(struct examination *examination, const struct examinee *examinee,
                          struct process_use first, const struct vendor_survey *nvidia)
{
    pid_t pid = examinee->target.pid;
    bool is_listed = false;
    for (const struct gpu_survey *gpu = nvidia->gpus; gpu < nvidia->gpus + nvidia->count; gpu++) {
        const struct gpu_user *user = find_user(gpu, pid);
        if (user)
            note_examinee_on(examination, examinee, first, gpu, user);
        is_listed |= user != NULL;
    }
    if (is_listed || examinee->role != ROLE_WORKER)
        return true;
    bool may_hide = false;
    for (const struct gpu_survey *gpu = nvidia->gpus; gpu < nvidia->gpus + nvidia->count; gpu++) {
        may_hide |= !gpu->users_are_known;
        for (size_t i = 0; !may_hide && i < gpu->user_count; i++)
            may_hide = !is_ours(gpu->users[i].pid);
    }
    bool is_hidden = may_hide && holds_a_gpu(pid);
    note_examinee_on(examination, examinee, first,
                     is_hidden && nvidia->count == 1 ? nvidia->gpus : NULL, NULL);
    return !is_hidden || nvidia->count == 1;
}

static bool is_examined(const struct examination *examination, pid_t pid)
{
    VECTOR_EACH (examinee, &examination->examinees)
        if (examinee->target.pid == pid)
            return true;
    return false;
}

void residents_note(struct examination *examination, const struct process_use *first,
                    const struct vendor_survey *nvidia)
{
    SCOPED(census) struct census census = {0};
    bool all_are_placed = true;
    for (size_t i = 0; i < examination->examinees.count; i++)
        all_are_placed &=
            note_examinee(examination, &examination->examinees.items[i], first[i], nvidia);
    for (const struct gpu_survey *gpu = nvidia->gpus; gpu < nvidia->gpus + nvidia->count; gpu++)
        for (const struct gpu_user *user = gpu->users; user < gpu->users + gpu->user_count; user++)
            if (!is_examined(examination, user->pid))
                note_bystander(examination, gpu, user, &census);
    if (!all_are_placed)
        examination_gap(examination, examination->host_process, GAP_HARMLESS, "GPU processes",
                        "the driver does not say which GPU each worker uses; run gputap as root "
                        "in the host's PID namespace");
}
