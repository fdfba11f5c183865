// Which processes the user means: targets, a job's prefix, or all GPU jobs.
#include <dlfcn.h>
#include <glob.h>

#include "base/bytes.h"
#include "base/intern.h"
#include "base/words.h"
#include "diagnose/jobs/steps.h"
#include "process/access.h"

#define MAX_JOBS_LISTED 12

static bool mark_pid(void *census, pid_t pid)
{
    struct resident *resident = census_find(census, pid);
    if (resident)
        resident->is_named = resident->is_chosen = true;
    return resident;
}

static bool mark_name(void *census, const char *name)
{
    bool found = false;
    VECTOR_EACH (resident, &((struct census *)census)->by_pid)
        if (!resident->is_ours && !resident->has_ended &&
            (strcmp(resident->name, name) == 0 ||
             command_has_name(resident->particulars.command, name)))
            resident->is_named = resident->is_chosen = found = true;
    return found;
}

/** These hold GPUs open and compute nothing. The kernel keeps 15 characters of a name. */
static bool only_tends_gpus(const struct resident *resident)
{
    return !resident->particulars.has_torch &&
           STARTS_WITH(resident->name, "nvidia-", "nv-hostengine", "nv-fabricmanage", "dcgm",
                       "nvtop", "nvitop", "gpustat", "amd-smi", "rocm-smi", "Xorg", "gputap");
}

bool resident_could_be_in_job(const struct resident *resident)
{
    return !resident->is_ours && !resident->has_ended && !only_tends_gpus(resident) &&
           (resident_computes(resident) || resident->particulars.runs_python);
}

static void choose_with_launchers(struct resident *resident)
{
    resident->is_chosen = true;
    for (struct resident *above = resident->parent; above && !above->is_ours; above = above->parent)
        above->is_chosen |= resident_is_known_launcher(above);
}

static void choose_descendants(struct census *census)
{
    VECTOR_EACH (resident, &census->by_pid) {
        if (resident->is_chosen || !(resident_could_be_in_job(resident) || resident->is_locked))
            continue;
        for (const struct resident *above = resident->parent; above; above = above->parent)
            resident->is_chosen |= above->is_chosen;
    }
}

#define NAMES_OF(resident)                                                                         \
    {                                                                                              \
        (resident)->pod, (resident)->placement.slurm_job, (resident)->placement.slurm_name,        \
            (resident)->placement.run_id                                                           \
    }

static struct error *no_such_job(const struct census *census, const char *prefix, size_t denied)
{
    static const char *const kinds[] = {"pod", "Slurm job", "Slurm job", "run id"};
    SCOPED(buffer) struct buffer list = {0};
    struct interner seen = {0};
    VECTOR_EACH (resident, &census->by_pid) {
        const char *names[] = NAMES_OF(resident);
        for (size_t i = 0; resident_could_be_in_job(resident) && i < COUNT_OF(names); i++) {
            bool is_new = false;
            uint32_t number = names[i] ? intern(&seen, names[i], strlen(names[i]), &is_new) : 0;
            if (is_new && number <= MAX_JOBS_LISTED)
                buffer_printf(&list, "%s %s '%.100s'", list.size ? "," : "this host has", kinds[i],
                              names[i]);
        }
    }
    if (interner_count(&seen) > MAX_JOBS_LISTED)
        buffer_printf(&list, " and %u more", interner_count(&seen) - MAX_JOBS_LISTED);
    interner_free(&seen);
    if (!list.size)
        buffer_text(&list, "no job here has such a name, so give a PID or leave out --job");
    struct privileges privileges = privileges_read();
    if (denied)
        buffer_printf(&list, ". Some processes are closed to us; %s",
                      privileges_remedy(&privileges));
    return error_new(ERROR_NOT_FOUND,
                     "no pod name, Slurm job or torchrun run id starts with '%s'; %s", prefix,
                     buffer_string(&list));
}

static bool choose_by_prefix(struct census *census, const char *prefix)
{
    bool found = false;
    VECTOR_EACH (resident, &census->by_pid) {
        const char *names[] = NAMES_OF(resident);
        for (size_t i = 0; resident_could_be_in_job(resident) && i < COUNT_OF(names); i++) {
            if (names[i] && starts_with(names[i], prefix)) {
                choose_with_launchers(resident);
                found = true;
            }
        }
    }
    return found;
}

/** With the driver's library and no device, it is for the check of GPUs to say what is wrong. */
static bool host_has_gpu(void)
{
    glob_t devices;
    bool found = glob("/dev/{nvidia[0-9]*,kfd}", GLOB_BRACE, NULL, &devices) == 0;
    globfree(&devices);
    return found || dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
}

static bool choose_gpu_jobs(struct census *census)
{
    bool found = false;
    VECTOR_EACH (resident, &census->by_pid) {
        if (resident_could_be_in_job(resident) &&
            (resident_computes(resident) || resident->is_locked)) {
            choose_with_launchers(resident);
            found = true;
        }
    }
    return found;
}

/** How many were passed over unseen. */
static size_t note_unseen(struct examination *examination, const struct census *census)
{
    size_t denied = 0, denied_pythons = 0;
    VECTOR_EACH (resident, &census->by_pid) {
        if (resident->is_chosen || resident->is_ours)
            continue;
        denied += resident->particulars.is_denied;
        denied_pythons += resident->particulars.is_denied && resident->particulars.runs_python;
        if (resident->is_locked)
            examination_gap(examination, examination->host_process, GAP_MATTERS, "jobs",
                            "the memory of process %d (%s) is locked, so its job is not known; "
                            "name its PID to examine it",
                            resident->pid, resident->name);
    }
    struct privileges privileges = privileges_read();
    if (denied)
        examination_gap(examination, examination->host_process,
                        denied_pythons ? GAP_MATTERS : GAP_HARMLESS, "jobs",
                        "%zu of the host's processes may not be read, %zu of them Python; %s",
                        denied, denied_pythons, privileges_remedy(&privileges));
    return denied;
}

struct error *residents_choose(struct examination *examination, struct census *census,
                               const struct job_choice *choice)
{
    struct target_marker marker = {mark_pid, mark_name, census};
    for (size_t i = 0; i < choice->target_count; i++) {
        struct error *error = targets_mark(choice->targets[i], &marker);
        if (error)
            return error;
    }
    bool lacks_job = choice->prefix && !choose_by_prefix(census, choice->prefix);
    if (!choice->prefix && !choice->target_count && !choose_gpu_jobs(census))
        examination_gap(examination, examination->host_process,
                        host_has_gpu() ? GAP_HARMLESS : GAP_MATTERS, "jobs",
                        "no process in sight has a GPU open or torch loaded; name the job's PID, "
                        "or run gputap in its container or in the host's PID namespace");
    choose_descendants(census);
    size_t denied = choice->prefix || !choice->target_count ? note_unseen(examination, census) : 0;
    return lacks_job ? no_such_job(census, choice->prefix, denied) : NULL;
}

void residents_follow(struct census *census, const struct job_choice *choice, bool wants_all)
{
    for (size_t i = 0; i < choice->target_count; i++)
        mark_name(census, choice->targets[i]);
    if (choice->prefix)
        choose_by_prefix(census, choice->prefix);
    if (wants_all)
        choose_gpu_jobs(census);
    choose_descendants(census);
}
