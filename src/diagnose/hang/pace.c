// Whether a process gets on. Load is no sign of that: NCCL's waiters and endless loops are busy
// too.
#include "base/clock.h"
#include "diagnose/hang/motion.h"
#include "diagnose/hang/scene.h"

#define LEAST_FILE_RATE 50000 // bytes a second; a waiting loop's log lines are fewer
#define LEAST_CPU_SHARE 0.02
#define COMPUTING_SHARE 0.08 // more than a loop that polls takes
#define FEW_STACKS 3         // of a loop that waits or spins

static bool grew_at(const struct scene *scene, const struct actor *actor, const char *total,
                    double per_second)
{
    int64_t growth = actor_growth(scene, actor, "activity", total);
    return growth > 0 && growth >= per_second * actor->driver->watched / SECOND;
}

static bool has_unfinished_collective(const struct scene *scene, const struct actor *actor)
{
    const struct fact *recorder = facts_latest(scene->facts, "recorder", actor->process);
    return fact_integer(recorder, "enqueued") > fact_integer(recorder, "completed");
}

/** Whether it runs a model: it goes in and out of one, or is busy with torch on many lines. */
static bool computes(const struct scene *scene, const struct actor *actor)
{
    const struct thread *driver = actor->driver;
    if (driver->seen & ~driver->always & TRAIT_MODEL && driver->changes > 1)
        return true;
    // Operators let go of the GIL. Only one sample has native frames, and may fall between two.
    bool runs_operators = driver->seen & TRAIT_TORCH ? driver->with_gil < driver->samples
                                                     : 3 * driver->with_gil < driver->samples;
    return driver->stacks > FEW_STACKS && runs_operators &&
           grew_at(scene, actor, "cpu_ns", COMPUTING_SHARE * SECOND);
}

static bool has_working_helper(const struct actor *actor)
{
    VECTOR_EACH (helper, &actor->helpers)
        if ((*helper)->pace >= PACE_WORKING)
            return true;
    return false;
}

static bool works(const struct scene *scene, const struct actor *actor)
{
    const struct thread *driver = actor->driver;
    bool is_busy = grew_at(scene, actor, "cpu_ns", LEAST_CPU_SHARE * SECOND);
    bool has_busy_child = grew_at(scene, actor, "children_cpu_ns", LEAST_CPU_SHARE * SECOND);
    if (driver->seen & TRAIT_COMPILER && ((is_busy && driver->changes) || has_busy_child))
        return true;
    // What other threads write does not free one that waits for a peer or a GPU.
    if (!driver->changes &&
        (actor->posture == POSTURE_COLLECTIVE || actor->posture == POSTURE_GPU_WAIT))
        return false;
    return grew_at(scene, actor, "file_bytes", LEAST_FILE_RATE) ||
           (driver->seen & TRAIT_CHECKPOINT && is_busy) ||
           (actor->posture == POSTURE_CHILD_WAIT && has_busy_child) ||
           (actor->posture == POSTURE_LOADER && has_working_helper(actor)) ||
           (driver->stacks >= MANY_STACKS && is_busy);
}

/** A process that no peer waits for has the benefit of the doubt, unless it only spins or sleeps.
 */
static bool may_step_alone(const struct scene *scene, const struct actor *actor)
{
    const struct thread *driver = actor->driver;
    if (!actor->job || actor->role != ROLE_WORKER || job_has_peers(actor->job) ||
        driver->with_gil == driver->samples)
        return false;
    if (driver->changes > 1 && (driver->stacks > FEW_STACKS || driver->seen & TRAIT_TORCH))
        return true;
    // A loop that polls stays at one wait.
    if (driver->changes > 1 && driver->stays > 1)
        return true;
    // Such as a loop of one operator, which takes the GIL between its calls.
    return (driver->changes > 1 || driver->with_gil) &&
           grew_at(scene, actor, "cpu_ns", COMPUTING_SHARE * SECOND);
}

/** Samples miss collectives that are brief, but gloo's threads wake for each. */
static bool feeds_gloo(const struct actor *actor)
{
    int64_t wakeups = 0;
    VECTOR_EACH (thread, &actor->threads)
        if (thread->seen & TRAIT_GLOO_RUNNER)
            wakeups += MAX(0, MIN(fact_integer(&thread->closing, "wakeups"), INT32_MAX));
    return wakeups > 1 && fact_integer(&actor->driver->closing, "wakeups") > 1 &&
           actor->posture == POSTURE_SLEEP;
}

/** Without a flight recorder to tell: it leaves collectives and comes back. */
static bool passes_collectives(const struct scene *scene, const struct actor *actor)
{
    const struct thread *driver = actor->driver;
    return actor->role == ROLE_WORKER && !facts_latest(scene->facts, "recorder", actor->process) &&
           ((driver->seen & (TRAIT_COLLECTIVE | TRAIT_GPU_WAIT) && driver->changes > 1) ||
            feeds_gloo(actor));
}

static enum pace pace_of(const struct scene *scene, const struct actor *actor)
{
    const struct thread *driver = actor->driver;
    if (facts_latest(scene->facts, "moving", actor->process) ||
        actor_growth(scene, actor, "recorder", "completed") > 0)
        return PACE_MOVING;
    if (!driver || driver->samples < 2)
        return PACE_UNKNOWN;
    if (actor->posture == POSTURE_STOPPED || actor->posture == POSTURE_DEAD)
        return PACE_STILL;
    bool is_aside = driver->seen & (TRAIT_COMPILER | TRAIT_CHECKPOINT);
    if (!is_aside && !has_unfinished_collective(scene, actor) &&
        (computes(scene, actor) || passes_collectives(scene, actor) ||
         may_step_alone(scene, actor)))
        return PACE_MOVING;
    if (works(scene, actor) || computes(scene, actor))
        return PACE_WORKING;
    return driver->changes || actor->posture == POSTURE_RUNNING ||
                   fact_integer(&driver->closing, "wakeups") > 1
               ? PACE_LOOPING
               : PACE_STILL;
}

void pace_find(const struct scene *scene, struct actor *actor)
{
    actor->pace = pace_of(scene, actor);
}

struct error *motion_find(const struct trace *trace, bool **out)
{
    SCOPED(vector) fact_list facts = {0};
    SCOPED(scene) struct scene *scene = NULL;
    struct error *error = facts_gather(trace, &facts) ?: scene_build(trace, &facts, &scene);
    if (error)
        return error;
    bool *moves = *out = calloc(trace->processes.count + 1, sizeof(*moves));
    if (!moves)
        return error_no_memory();
    for (size_t i = 0; i < trace->processes.count; i++)
        moves[i] = scene->actors[i].pace == PACE_MOVING;
    return NULL;
}
