// Each process's rank, and whether it works, launches or helps.
#include "base/clock.h"
#include "base/errand.h"
#include "base/words.h"
#include "diagnose/jobs/steps.h"
#include "diagnose/observe/calls.h"

#define PATIENCE (200 * MILLISECOND)

static bool is_one_of(const struct resident *resident, const char *const *names)
{
    for (; *names; names++)
        if (strcmp(resident->name, *names) == 0 ||
            command_has_name(resident->particulars.command, *names))
            return true;
    return false;
}

static bool mentions(const struct resident *resident, const char *const *words)
{
    struct strings command = resident->particulars.command;
    for (; command.size && *words; words++)
        if (memmem(command.bytes, command.size, *words, strlen(*words)))
            return true;
    return false;
}

bool resident_is_known_launcher(const struct resident *resident)
{
    return is_one_of(resident, launcher_names);
}

static bool is_known_helper(const struct resident *resident)
{
    return strcmp(resident->name, "pt_data_worker") == 0 ||
           mentions(resident, WORDS("multiprocessing.resource_tracker", "/compile_worker/"));
}

static bool has_engine_title(const struct resident *resident)
{
    return STARTS_WITH(resident_title(resident), "VLLM::", "sglang::");
}

static bool is_engine(const struct resident *resident)
{
    return resident->particulars.runs_python &&
           (resident->leads_to_titles || has_engine_title(resident) ||
            is_one_of(resident, WORDS("vllm", "vllm.entrypoints.openai.api_server", "sglang",
                                      "sglang.launch_server", "trtllm-serve", "lmdeploy")));
}

static void take_rank_from_title(struct resident *resident)
{
    struct title_ranks own = title_ranks(resident_title(resident)), highest = own;
    if (resident->placement.origin == RANK_FROM_LAUNCHER || title_rank(own, own) < 0)
        return;
    const struct resident *sibling = resident->parent ? resident->parent->first_child : NULL;
    for (; sibling; sibling = sibling->next_sibling)
        highest = title_ranks_highest(highest, title_ranks(resident_title(sibling)));
    resident->rank = title_rank(own, highest);
    resident->world_size = UNKNOWN;
    resident->has_own_rank = true;
}

struct question {
    pid_t pid;
    struct distributed_rank answer;
    bool is_answered;
};

static void ask_torch(void *context)
{
    struct question *question = context;
    question->is_answered = calls_read_rank(question->pid, &question->answer);
}

// RANK alone may be the number of the node, as under Kubeflow, and so may Slurm's or MPI's task.
static bool needs_asking(const struct resident *resident)
{
    const struct placement *placement = &resident->placement;
    return resident->is_chosen && resident->particulars.has_torch && !resident->has_own_rank &&
           !(placement->origin == RANK_FROM_LAUNCHER && placement->local_rank != UNKNOWN) &&
           !is_known_helper(resident) && !resident_is_known_launcher(resident);
}

static bool take_ranks_from_torch(struct census *census)
{
    struct asking {
        struct resident *resident;
        struct question *question;
        struct errand *errand;
    };
    SCOPED(vector) VECTOR(struct asking) askings = {0};
    if (!vector_reserve(&askings, census->by_pid.count))
        return false;
    VECTOR_EACH (resident, &census->by_pid) {
        struct question *question = needs_asking(resident) ? calloc(1, sizeof(*question)) : NULL;
        if (!question)
            continue;
        question->pid = resident->pid;
        askings.items[askings.count++] =
            (struct asking){resident, question, errand_start(ask_torch, question)};
    }
    int64_t deadline = clock_now() + PATIENCE;
    VECTOR_EACH (asking, &askings) {
        if (asking->errand && !errand_finish_unless_stuck(asking->errand, deadline)) {
            errand_abandon(asking->errand, free);
            continue;
        }
        struct distributed_rank answer = asking->question->answer;
        if (asking->question->is_answered && answer.rank >= 0 && answer.rank < answer.world_size &&
            answer.world_size <= INT32_MAX) {
            asking->resident->rank = answer.rank;
            asking->resident->world_size = answer.world_size;
            asking->resident->has_own_rank = true;
        }
        free(asking->question);
    }
    return true;
}

/** Whether the child is a rank that its ancestor is not. */
static bool stands_apart(const struct resident *child, const struct resident *ancestor)
{
    if (child->has_own_rank)
        return !ancestor->has_own_rank || child->rank != ancestor->rank ||
               (has_engine_title(child) &&
                strcmp(resident_title(child), resident_title(ancestor)) != 0);
    // Such as a sweep's script, which imports torch and leaves the GPUs to its children.
    if (child->particulars.has_gpu && !ancestor->particulars.has_gpu &&
        ancestor->particulars.has_torch && ancestor->rank == UNKNOWN)
        return true;
    const struct placement *own = &child->placement, *above = &ancestor->placement;
    return (own->rank != UNKNOWN && own->rank != above->rank && own->rank != ancestor->rank) ||
           (own->local_rank != UNKNOWN && own->local_rank != above->local_rank &&
            !ancestor->is_locked);
}

static bool is_candidate(const struct resident *resident)
{
    return !resident->has_ended &&
           (resident->is_chosen || (!resident->is_ours && (resident_computes(resident) ||
                                                           resident->particulars.runs_python ||
                                                           resident->placement.rank != UNKNOWN)));
}

static void tell_ancestors(const struct resident *resident)
{
    if (!is_candidate(resident) || is_known_helper(resident))
        return;
    for (struct resident *above = resident->parent; above; above = above->parent) {
        // All that a locked rank's loaders show is that they have a rank.
        above->leads_to_ranks |=
            stands_apart(resident, above) && !(above->is_locked && resident->is_forked);
        above->leads_to_python |= resident->particulars.runs_python;
        above->leads_to_computing |= resident_computes(resident);
        above->leads_to_titles |=
            has_engine_title(resident) && resident_computes(above) && !above->is_ours;
    }
}

static bool has_same_command(const struct resident *a, const struct resident *b)
{
    struct strings x = a->particulars.command, y = b->particulars.command;
    return x.size && x.size == y.size && memcmp(x.bytes, y.bytes, x.size) == 0;
}

/** A child that has its rank from a parent that is gone. */
static bool is_orphan(const struct resident *resident)
{
    const struct resident *parent = resident->parent;
    if (resident->placement.rank == UNKNOWN || !resident->particulars.runs_python ||
        has_engine_title(resident) ||
        (parent && (parent->placement.rank == resident->placement.rank || parent->is_locked)))
        return false;
    return (resident->is_forked && !(parent && has_same_command(resident, parent))) ||
           (mentions(resident, WORDS("multiprocessing.spawn", "multiprocessing.forkserver")) &&
            !(parent && parent->particulars.runs_python && parent->pid != 1));
}

static const struct resident *nearest_taking_part(const struct resident *resident)
{
    const struct resident *above = resident->parent;
    while (above && !above->takes_part)
        above = above->parent;
    return above;
}

static enum process_role role_of(const struct resident *resident)
{
    const struct resident *above = nearest_taking_part(resident);
    bool runs_code = resident->particulars.runs_python || resident_computes(resident);
    if (is_known_helper(resident))
        return ROLE_HELPER;
    if (resident_is_known_launcher(resident))
        return ROLE_LAUNCHER;
    if (resident->leads_to_ranks)
        return resident->has_own_rank || is_engine(resident) ? ROLE_WORKER : ROLE_LAUNCHER;
    bool is_named_alone =
        resident->is_named && resident->rank == UNKNOWN && above && !above->is_chosen;
    if (above && above->role != ROLE_LAUNCHER && !is_named_alone) {
        bool inherits = above->is_locked ? resident->is_forked || resident->rank == UNKNOWN
                                         : !stands_apart(resident, above);
        bool is_engines_part = has_engine_title(resident) &&
                               strcmp(resident_title(resident), resident_title(above)) != 0;
        bool is_locked_rank = resident->is_locked && above->leads_to_ranks;
        return inherits && !is_engines_part && !is_locked_rank ? ROLE_HELPER : ROLE_WORKER;
    }
    if (!resident_computes(resident) && !resident->is_locked &&
        (resident->leads_to_computing || (!runs_code && resident->leads_to_python)))
        return ROLE_LAUNCHER;
    return is_orphan(resident) ? ROLE_HELPER : ROLE_WORKER;
}

const struct resident *resident_outermost(const struct resident *worker)
{
    const struct resident *outermost = worker;
    while (worker->placement.rank != UNKNOWN && outermost->parent &&
           !outermost->parent->leads_to_ranks && !outermost->parent->is_ours &&
           outermost->parent->placement.rank == worker->placement.rank)
        outermost = outermost->parent;
    return outermost;
}

bool residents_cast(struct census *census)
{
    VECTOR_EACH (resident, &census->by_pid) {
        resident->rank = resident->placement.rank;
        resident->world_size = resident->placement.world_size;
        take_rank_from_title(resident);
    }
    if (!take_ranks_from_torch(census))
        return false;
    VECTOR_EACH (resident, &census->by_pid)
        tell_ancestors(resident);
    VECTOR_EACH (entry, &census->parents_first) {
        struct resident *resident = *entry;
        if ((resident->takes_part = is_candidate(resident)))
            resident->role = role_of(resident);
    }
    // An engine's title may count replicas, which is no rank among its workers'.
    VECTOR_EACH (resident, &census->by_pid)
        if (!resident_is_worker(resident) || (resident->leads_to_ranks && is_engine(resident)))
            resident->rank = UNKNOWN;
    return true;
}
