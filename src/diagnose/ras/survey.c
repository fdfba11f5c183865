#include "diagnose/ras/survey.h"

#include <inttypes.h>

#include "analysis/phrases.h"
#include "base/clock.h"
#include "base/errand.h"
#include "base/intern.h"
#include "diagnose/flight/rank_list.h"
#include "diagnose/ras/inquiry.h"

#define SUBJECT "NCCL's RAS service"
// From the start, so that it matters only to an examination that is shorter.
#define LEAST_PATIENCE (500 * MILLISECOND)
#define MAX_TROUBLES 64 // of a job, the gravest

struct job_survey {
    struct ras_inquiry *inquiry;
    struct errand *errand; // until the inquiry is over
    uint32_t process;      // the first worker's
};

struct ras_survey {
    struct examination *examination;
    int64_t started;
    VECTOR(struct job_survey) jobs;
};

/** One of the job's processes, on whichever host. */
struct peer {
    const struct ras_worker *worker; // NULL if it is not examined
    int64_t rank;                    // in the job
    const struct ras_member *gravest;
};

struct roster {
    VECTOR(struct peer) peers;
    VECTOR(uint32_t) peer_of_member;
};

static void scoped_roster(struct roster *roster)
{
    vector_free(&roster->peers);
    vector_free(&roster->peer_of_member);
}

static struct peer *peer_of(const struct roster *roster, size_t member)
{
    return &roster->peers.items[roster->peer_of_member.items[member]];
}

static bool list_peers(const struct ras_inquiry *inquiry, struct roster *roster)
{
    struct interner names = {0};
    bool failed = false;
    VECTOR_EACH (member, &inquiry->report.members) {
        char name[sizeof(member->host) + 64];
        int size = snprintf(name, sizeof(name), "%s %d %td", member->host, member->pid,
                            member->pid == UNKNOWN ? member - inquiry->report.members.items : 0);
        bool is_new;
        uint32_t id = intern(&names, name, size, &is_new);
        const struct ras_worker *worker = id && is_new ? ras_inquiry_worker(inquiry, member) : NULL;
        failed = !id || !vector_push(&roster->peer_of_member, id - 1) ||
                 (is_new &&
                  !vector_push(&roster->peers,
                               (struct peer){worker, worker ? worker->rank : UNKNOWN, member}));
        if (failed)
            break;
        struct peer *peer = &roster->peers.items[id - 1];
        if (member->state > peer->gravest->state ||
            (member->state == peer->gravest->state && peer->gravest->rank == UNKNOWN))
            peer->gravest = member;
    }
    interner_free(&names);
    return !failed;
}

/** Whether it holds the whole job, numbered as the examined ranks are. */
static bool is_world(const struct ras_inquiry *inquiry, const struct roster *roster,
                     const struct ras_communicator *communicator)
{
    if (!communicator->is_whole || (int64_t)communicator->count != inquiry->world_size)
        return false;
    size_t agreeing = 0;
    for (size_t place = 0; place < communicator->count; place++) {
        const struct ras_worker *worker = peer_of(roster, communicator->first + place)->worker;
        if (worker && worker->rank != (int64_t)place)
            return false;
        agreeing += !!worker;
    }
    return agreeing;
}

static void rank_peers(const struct ras_inquiry *inquiry, struct roster *roster)
{
    VECTOR_EACH (communicator, &inquiry->report.communicators) {
        if (!is_world(inquiry, roster, communicator))
            continue;
        for (size_t place = 0; place < communicator->count; place++)
            peer_of(roster, communicator->first + place)->rank = place;
        return;
    }
}

static struct phrase name_of(const struct ras_communicator *communicator)
{
    struct phrase name = {""};
    if (communicator->hash)
        snprintf(name.text, sizeof(name.text), "nccl:%016" PRIx64, communicator->hash);
    return name;
}

/** Nothing, unless every member's rank is known. */
static void list_members(const struct roster *roster, const struct ras_communicator *communicator,
                         struct buffer *out)
{
    SCOPED(buffer) struct buffer list = {0};
    for (size_t i = 0; i < communicator->count; i++) {
        int64_t rank = peer_of(roster, communicator->first + i)->rank;
        if (rank == UNKNOWN)
            return;
        buffer_printf(&list, "%s%" PRId64, i ? "," : "", rank);
    }
    const char *text = buffer_string(&list);
    rank_list_shorten(text, strlen(text), out);
}

static void note_groups(struct examination *examination, const struct ras_report *report,
                        const struct roster *roster)
{
    VECTOR_EACH (communicator, &report->communicators) {
        if (!communicator->is_whole || !communicator->hash)
            continue;
        SCOPED(buffer) struct buffer members = {0};
        list_members(roster, communicator, &members);
        struct phrase name = name_of(communicator);
        for (size_t i = communicator->first; i < communicator->first + communicator->count; i++) {
            const struct ras_worker *worker = peer_of(roster, i)->worker;
            if (worker)
                NOTE(examination, worker->process, "group", arg_text("name", name.text),
                     arg_text("members", buffer_string(&members)), arg_text("backend", "nccl"),
                     arg_integer("enqueued", report->members.items[i].launched),
                     arg_text("origin", "ras"));
        }
    }
}

static void note_troubles(struct examination *examination, const struct job_survey *job,
                          const struct roster *roster)
{
    size_t noted = 0;
    for (enum ras_state state = RAS_DEAD; state > RAS_RUNNING; state--) {
        VECTOR_EACH (peer, &roster->peers) {
            const struct ras_member *member = peer->gravest;
            if (member->state != state || (state == RAS_BEHIND && peer->worker) ||
                noted++ >= MAX_TROUBLES)
                continue;
            struct phrase group =
                name_of(&job->inquiry->report.communicators.items[member->communicator]);
            NOTE(examination, peer->worker ? peer->worker->process : job->process, "ras",
                 arg_text("state", ras_state_name(state)), arg_text("host", member->host),
                 arg_integer("pid", member->pid), arg_integer("rank", peer->rank),
                 arg_integer("is_elsewhere", !peer->worker), arg_text("group", group.text),
                 arg_integer("group_rank", member->rank), arg_text("error", member->error),
                 arg_integer("launched", member->launched),
                 arg_integer("most_launched", member->most_launched));
        }
    }
}

static void note_answer(struct examination *examination, const struct job_survey *job)
{
    const struct ras_inquiry *inquiry = job->inquiry;
    SCOPED(roster) struct roster roster = {0};
    if (inquiry->error) {
        examination_gap(examination, job->process, GAP_HARMLESS, SUBJECT, "%s",
                        inquiry->error->message);
    } else if (!list_peers(inquiry, &roster)) {
        examination->failed = true;
    } else if (roster.peer_of_member.items) {
        rank_peers(inquiry, &roster);
        note_groups(examination, &inquiry->report, &roster);
        note_troubles(examination, job, &roster);
    }
}

static bool start_job(struct ras_survey *survey, const struct examinee *first)
{
    struct ras_inquiry *inquiry = calloc(1, sizeof(*inquiry));
    if (!inquiry ||
        !vector_push(&survey->jobs, (struct job_survey){inquiry, NULL, first->process})) {
        free(inquiry);
        return false;
    }
    inquiry->job = first->job;
    VECTOR_EACH (examinee, &survey->examination->examinees) {
        const struct target *target = &examinee->target;
        struct ras_worker worker = {
            .pid = target->pid,
            .own_pid = target->container_pid > 0 ? target->container_pid : target->pid,
            .rank = target->rank,
            .process = examinee->process,
            .job = examinee->job,
        };
        if (examinee->role == ROLE_WORKER && !vector_push(&inquiry->workers, worker))
            return false;
    }
    return (vector_last(&survey->jobs)->errand = errand_start(ras_inquiry_run, inquiry));
}

struct error *ras_survey_start(struct examination *examination, struct ras_survey **out)
{
    SCOPED(ras_survey) struct ras_survey *survey = malloc(sizeof(*survey));
    if (!survey)
        return error_no_memory();
    *survey = (struct ras_survey){.examination = examination, .started = clock_now()};
    SCOPED(map) struct map started = {0};
    VECTOR_EACH (examinee, &examination->examinees)
        if (examinee->role == ROLE_WORKER && !map_find(&started, examinee->job) &&
            (!map_put(&started, examinee->job, 0) || !start_job(survey, examinee)))
            return error_no_memory();
    *out = TAKE(survey);
    return NULL;
}

void ras_survey_conclude(struct ras_survey *survey)
{
    VECTOR_EACH (job, &survey->jobs) {
        if (errand_finish(job->errand, survey->started + LEAST_PATIENCE)) {
            job->errand = NULL;
            note_answer(survey->examination, job);
        } else if (job->inquiry->has_nccl) {
            examination_gap(survey->examination, job->process, GAP_HARMLESS, SUBJECT,
                            "it did not answer in time, as when a rank has just fallen silent; "
                            "if the job hangs, look for longer, with -d 10");
        }
    }
}

void ras_survey_close(struct ras_survey *survey)
{
    if (!survey)
        return;
    VECTOR_EACH (job, &survey->jobs) {
        if (job->errand)
            errand_abandon(job->errand, ras_inquiry_free);
        else
            ras_inquiry_free(job->inquiry);
    }
    vector_free(&survey->jobs);
    free(survey);
}
