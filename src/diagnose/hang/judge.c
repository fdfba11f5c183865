// Whether each job hangs.
#include "base/clock.h"
#include "base/words.h"
#include "diagnose/hang/naming.h"
#include "diagnose/hang/tables.h"

#define SHORTEST_WATCH (3 * SECOND / 4) // any job may pause for less
#define SHORTEST_AGE (3 * SECOND)       // of a collective, in a job that was not watched

static bool all_move(const struct job *job)
{
    VECTOR_EACH (worker, &job->workers)
        if ((*worker)->pace != PACE_MOVING)
            return false;
    return true;
}

static void list_unexamined_ranks(struct hang_case *hang)
{
    const struct job *job = hang->job;
    SCOPED(vector) rank_list missing = {0};
    SCOPED(buffer) struct buffer reason = {0};
    for (int32_t rank = 0; job->by_rank.count && rank < MIN(job->world_size, MOST_RANKS); rank++)
        if (!job_rank(job, rank) && !job_absence(job, rank) &&
            !(job->workers.items[0]->is_dump && map_find(&hang->scene->damaged_dumps, rank)))
            hang->failed |= !vector_push(&missing, rank);
    if (!missing.count)
        return;
    buffer_printf(&reason,
                  job->workers.items[0]->is_dump
                      ? "there is no dump of %s; copy the dumps of all hosts into one folder"
                      : "there is no evidence of %s; run gputap diagnose -o HOST.tap on each host, "
                        "then gputap diagnose *.tap; in the console, choose the whole job",
                  phrase_of_ranks(&missing).text);
    diagnosis_gap(hang->diagnosis, NO_PROCESS, GAP_MATTERS, "ranks", buffer_string(&reason));
}

/** Sets the stall. Returns whether it is long enough to judge by. */
static bool measure_stall(struct hang_case *hang)
{
    int64_t watched = 0, age = 0;
    bool is_past_saving = hang->job->absent.count;
    VECTOR_EACH (worker, &hang->job->workers) {
        if ((*worker)->is_dump)
            return true;
        watched = MAX(watched, (*worker)->driver ? (*worker)->driver->watched : 0);
        age = MAX(age, positions_head(&hang->graph.positions, *worker)->age);
        is_past_saving |=
            (*worker)->posture == POSTURE_STOPPED || (*worker)->posture == POSTURE_DEAD;
    }
    hang->stall = MAX(watched, age);
    // An old collective says that its ranks wait, but not whether the one that they wait for works.
    return watched >= SHORTEST_WATCH || is_past_saving || (!watched && age >= SHORTEST_AGE);
}

/** Whether each wait leads to a rank that works, or is idle. */
static bool waits_are_explained(const struct hang_case *hang)
{
    VECTOR_EACH (wait, &hang->graph.waits)
        if ((*wait)->depth == UNKNOWN || wait_is_mismatched(hang, *wait) || !(*wait)->awaited.count)
            return false;
    return true;
}

/** Why a process that no peer waits for may be well, although it stays where it is; or NULL. */
static const char *excuse_of(const struct scene *scene, const struct suspect *suspect)
{
    const struct actor *actor = suspect->actor;
    enum cause cause = suspect->cause;
    if (actor->pace == PACE_LOOPING &&
        (cause == CAUSE_SLEEP || cause == CAUSE_IO || cause == CAUSE_LOCK))
        return "it wakes now and then, but was always seen at the same wait; see under its stack "
               "whether it should be there";
    if (cause == CAUSE_LOCK && stack_awaits_queue(scene->trace, actor->driver->stack))
        return "it waits for a queue, as an idle server does too; see under its stack whether it "
               "should be there";
    if (cause == CAUSE_IO &&
        CONTAINS(fact_text(&actor->driver->closing, "system_call") ?: "", "select", "epoll"))
        return "it waits in select or epoll, as an idle server does too; see under its stack "
               "whether it should be there";
    if (cause == CAUSE_SPIN && actor->driver->changes > 1)
        return "it is busy within a few lines, in a long computation or an endless one; see under "
               "its stack whether it should be there";
    return NULL;
}

static const char *excuse_for_all(const struct hang_case *hang)
{
    const char *excuse = NULL;
    VECTOR_EACH (suspect, &hang->culprits)
        if (hang->graph.waits.count || hang->job->absent.count ||
            !(excuse = excuse_of(hang->scene, suspect)))
            return NULL;
    return excuse;
}

/** Ranks also end when their work is done, and one of them may stay on to save it. */
static bool ends_without_waiters(const struct hang_case *hang)
{
    VECTOR_EACH (worker, &hang->job->workers)
        if ((*worker)->posture != POSTURE_DEAD && (*worker)->standing != STANDING_WORKING)
            return false;
    return hang->culprits.count || hang->job->absent.count;
}

static bool are_unreadable(const struct hang_case *hang)
{
    VECTOR_EACH (worker, &hang->job->workers) {
        struct fact_range gaps = facts_of_process(hang->scene->facts, "gap", (*worker)->process);
        bool lacks_stacks = false;
        VECTOR_EACH (gap, &gaps)
            lacks_stacks |= strcmp(fact_text(gap, "subject") ?: "", "stacks") == 0;
        if (!lacks_stacks || ((*worker)->driver && (*worker)->driver->samples))
            return false;
    }
    return true;
}

static void withhold_judgement(struct hang_case *hang, uint32_t process, const char *reason)
{
    VECTOR_EACH (suspect, &hang->culprits)
        suspect->actor->standing = STANDING_NONE;
    diagnosis_gap(hang->diagnosis, process, GAP_MATTERS, "progress", reason);
}

static void rule_on_job(struct hang_case *hang)
{
    const struct job *job = hang->job;
    bool can_judge = measure_stall(hang);
    blame_find(hang);
    bool is_busy =
        job_has_standing(job, STANDING_WORKING) || job_has_standing(job, STANDING_MOVING);
    const char *excuse = excuse_for_all(hang);
    if (!can_judge && are_unreadable(hang)) {
        withhold_judgement(hang, NO_PROCESS,
                           "it cannot be told without the stacks; see why they are missing");
    } else if (!can_judge) {
        withhold_judgement(hang, NO_PROCESS,
                           "the job was not watched for long enough to tell; give -d 1 or more");
    } else if (ends_without_waiters(hang)) {
        withhold_judgement(hang, NO_PROCESS,
                           is_busy ? "some ranks have ended, and no other waits for them yet; see "
                                     "in their logs whether they finished or failed"
                                   : "the job has ended; see in its log whether it finished or "
                                     "failed");
    } else if (excuse) {
        withhold_judgement(hang, hang->culprits.items[0].actor->process, excuse);
    } else if (hang->culprits.count || job->absent.count) {
        rule_on_absences(hang);
        rule_on_culprits(hang);
    } else if (!is_busy && !waits_are_explained(hang)) {
        rule_without_culprit(hang);
    } else {
        rule_out_hang(hang);
    }
}

static void scoped_hang_case(struct hang_case *hang)
{
    scoped_graph(&hang->graph);
    vector_free(&hang->culprits);
}

static struct error *judge_job(struct diagnosis *diagnosis, const struct job *job)
{
    SCOPED(hang_case)
    struct hang_case hang = {.diagnosis = diagnosis,
                             .scene = diagnosis->scene,
                             .job = job,
                             .graph = {.positions = {.scene = diagnosis->scene, .job = job}},
                             .stall = UNKNOWN};
    list_unexamined_ranks(&hang);
    if (all_move(job) && !job->absent.count) {
        VECTOR_EACH (worker, &job->workers)
            (*worker)->standing = STANDING_MOVING;
        return hang.failed ? error_no_memory() : NULL;
    }
    struct error *error = graph_build(&hang.graph);
    if (error)
        return error;
    if (hang.graph.is_cut_short) {
        diagnosis_gap(diagnosis, NO_PROCESS, GAP_MATTERS, "waits",
                      "the ranks are in too many different collectives; give the evidence of one "
                      "moment of one job");
        return NULL;
    }
    rule_on_job(&hang);
    waits_table_add(diagnosis->waits, &hang);
    return hang.failed || hang.graph.failed ? error_no_memory() : NULL;
}

/** Beside workers it is no fault: mpirun and srun may have all of theirs on other hosts. */
static void list_lone_launchers(struct diagnosis *diagnosis)
{
    const struct scene *scene = diagnosis->scene;
    enum gap_weight weight = GAP_MATTERS;
    VECTOR_EACH (job, &scene->jobs)
        if ((*job)->workers.count)
            weight = GAP_HARMLESS;
    for (size_t i = 0; i < scene->trace->processes.count; i++) {
        const struct actor *actor = &scene->actors[i];
        if (actor->job && actor->role == ROLE_LAUNCHER && !actor->job->workers.count)
            diagnosis_gap(diagnosis, actor->process, weight, "workers",
                          "the launcher has none here; see under its stack whether it waits for a "
                          "rendezvous, "
                          "or examine the hosts where they run");
    }
}

struct error *hang_judge(struct diagnosis *diagnosis)
{
    if (!(diagnosis->waits = waits_table_new()))
        return error_no_memory();
    struct error *error = scene_build(diagnosis->trace, &diagnosis->facts, &diagnosis->scene);
    if (error)
        return error;
    list_lone_launchers(diagnosis);
    VECTOR_EACH (job, &diagnosis->scene->jobs)
        error = error ?: judge_job(diagnosis, *job);
    return error ?: stacks_table(diagnosis->scene, &diagnosis->stacks);
}
