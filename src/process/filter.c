#include "process/filter.h"

#include "base/print.h"
#include "base/proc.h"
#include "process/identity.h"
#include "trace/part_request.h"

#define MOST_NAMED_RANKS 1024

static bool may_use(const char *list, uint64_t gpus)
{
    for (int gpu = 0; gpu < MOST_GPUS; gpu++)
        if (gpus >> gpu & 1 && ranks_have(list, gpu))
            return true;
    return false;
}

static uint64_t gpus_of(pid_t pid)
{
    size_t command_size = 0, environment_size = 0;
    SCOPED(memory) char *command = proc_read(&command_size, "/proc/%d/cmdline", pid);
    SCOPED(memory) char *environment = proc_read(&environment_size, "/proc/%d/environ", pid);
    return command_is_launcher((struct strings){command, command_size})
               ? 0
               : environment_gpus((struct strings){environment, environment_size});
}

bool filter_passes(const struct process_filter *filter, const struct target *target)
{
    return (!filter->ranks || ranks_have(filter->ranks, target->rank)) &&
           (!filter->gpus || may_use(filter->gpus, gpus_of(target->pid)));
}

void filter_note_miss(struct filter_misses *misses, const struct target *target)
{
    uint64_t gpus = gpus_of(target->pid);
    if (gpus != ANY_GPU)
        misses->gpus |= gpus;
    VECTOR_EACH (rank, &misses->ranks)
        if (*rank == target->rank)
            return;
    if (target->rank >= 0 && misses->ranks.count < MOST_NAMED_RANKS)
        (void)vector_push(&misses->ranks, target->rank);
}

static void explain_ranks(struct buffer *out, struct filter_misses *misses)
{
    buffer_text(out, misses->ranks.count ? "; the ranks here are "
                                         : "; none has RANK, or a rank from MPI or Slurm, in its "
                                           "environment");
    print_ranges(out, misses->ranks.items, misses->ranks.count);
}

static void explain_gpus(struct buffer *out, const struct filter_misses *misses)
{
    int32_t numbers[MOST_GPUS];
    size_t count = 0;
    for (int gpu = 0; gpu < MOST_GPUS; gpu++)
        if (misses->gpus >> gpu & 1)
            numbers[count++] = gpu;
    buffer_printf(out, "; by CUDA_VISIBLE_DEVICES and local rank, %s",
                  count ? "the GPUs in use are " : "no GPU is assigned");
    print_ranges(out, numbers, count);
}

struct error *filter_explain(const struct process_filter *filter, struct filter_misses *misses)
{
    SCOPED(buffer) struct buffer text = {0};
    if (filter->ranks)
        buffer_printf(&text, " --process-rank-include %s", filter->ranks);
    if (filter->gpus)
        buffer_printf(&text, " --process-gpu-include %s", filter->gpus);
    if (filter->ranks)
        explain_ranks(&text, misses);
    if (filter->gpus)
        explain_gpus(&text, misses);
    return error_new(ERROR_NOT_FOUND, "no process matches%s", buffer_string(&text));
}

struct error *targets_filter(target_list *targets, const struct process_filter *filter)
{
    struct filter_misses misses = {0};
    size_t kept = 0;
    VECTOR_EACH (target, targets) {
        if (filter_passes(filter, target)) {
            targets->items[kept++] = *target;
            continue;
        }
        filter_note_miss(&misses, target);
        free(target->command);
    }
    targets->count = kept;
    struct error *error = kept ? NULL : filter_explain(filter, &misses);
    vector_free(&misses.ranks);
    return error;
}
