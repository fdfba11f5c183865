#include "watch/probes_hold.h"

#include <string.h>

#include "base/futex.h"
#include "record/sharing.h"
#include "watch/probes_steps.h"

#define TURN SECOND
#define SHORT_TURN (100 * MILLISECOND)
#define COMPLAINT_DELAY (3 * SECOND)

static const char no_steps[] =
    "no step was seen: no optimizer updated, and no known engine ran; name the function that is a "
    "step with --step-entry MODULE:FUNCTION";
static const char no_calls[] = "no call of the step entry was seen to end; check --step-entry";
static const char not_first[] = "only the first watch of a process records its kernels; read that "
                                "one's store, or stop it";

struct hold {
    struct probed *probed;
    struct channel *channel;
    struct bursts *bursts;
    struct step_reader steps;
    bool leads;     // among the process's watches
    bool may_burst; // it has the capture lock
    bool has_complained;
    uint32_t knocks;
    int64_t next_turn, next_burst;
};

void probed_dismiss(struct probed *probed)
{
    probed->is_dismissed = true;
    futex_wake(&probed->is_dismissed);
    futex_wake(probed->sleeps_on);
}

bool probed_report(struct probed *probed, enum source_status status, const char *reason)
{
    if (probed->reason && strcmp(probed->reason, reason) == 0)
        return false;
    free(probed->reason);
    probed->reason = strdup(reason);
    store_status(probed->store, probed->watched->handle, STORE_STEPS, status,
                 *reason ? reason : NULL);
    return true;
}

static void report(struct hold *hold, const struct wire_light *light)
{
    struct probed *probed = hold->probed;
    char problem[sizeof(light->problem)];
    memcpy(problem, light->problem, sizeof(problem));
    problem[sizeof(problem) - 1] = '\0';
    bool has_steps = probed->watched->totals.steps;
    hold->steps.is_blind = *problem && !has_steps;
    if (has_steps)
        probed_report(probed, SOURCE_RECORDED, problem);
    else if (*problem)
        probed_report(probed, SOURCE_UNAVAILABLE, problem);
    else
        probed_report(probed, SOURCE_UNAVAILABLE,
                      probed->options->step_entry ? no_calls : no_steps);
    if (hold->steps.is_blind && probed->options->step_entry && !hold->has_complained &&
        clock_now() - hold->steps.began > COMPLAINT_DELAY) {
        probed->options->say("no steps of process %d: %s", probed->watched->pid, problem);
        hold->has_complained = true;
    }
}

/** Returns how long the next turn can wait. */
static int64_t keep_steps(struct hold *hold)
{
    struct probed *probed = hold->probed;
    struct wire_light *light = &hold->channel->shared->light;
    const char *entry = probed->options->step_entry ?: "";
    if (!hold->leads && (hold->leads = sharing_lead(hold->channel)))
        snprintf(light->step_entry, sizeof(light->step_entry), "%s", entry);
    if (!hold->leads && probed->options->overhead > 0)
        store_status(probed->store, probed->watched->handle, STORE_GPU, SOURCE_UNAVAILABLE,
                     not_first);
    if (strncmp(light->step_entry, entry, sizeof(light->step_entry) - 1) != 0) {
        probed_report(probed, SOURCE_UNAVAILABLE,
                      "another watch of this process has a different --step-entry; give both the "
                      "same, or stop one");
        step_reader_restart(&hold->steps, light);
        probed->watched->steps_known_until = 0;
        return TURN;
    }
    size_t marks = step_reader_drain(&hold->steps, light);
    sharing_keep_light(hold->channel);
    report(hold, light);
    return marks > WIRE_LIGHT_MARKS / 32 ? SHORT_TURN : TURN;
}

static void make_way(struct hold *hold)
{
    if (!hold->may_burst)
        return;
    bursts_pause(hold->bursts, hold->channel);
    sharing_give_way(hold->channel);
    hold->may_burst = false;
    hold->steps.alone_since = INT64_MAX;
}

static void run(struct hold *hold)
{
    struct channel *channel = hold->channel;
    while (!probed_is_over(hold->probed)) {
        uint32_t knocks = channel->shared->light.knocks;
        if (knocks != hold->knocks)
            make_way(hold);
        hold->knocks = knocks;
        if (clock_now() >= hold->next_turn) {
            hold->next_turn = clock_now() + keep_steps(hold);
            if (channel_gone(channel))
                return;
            if (hold->leads && !hold->may_burst && (hold->may_burst = sharing_take_turn(channel)))
                hold->steps.alone_since = clock_now();
            hold->next_burst = 0;
        }
        if (hold->may_burst) {
            channel_beat(channel);
            if (clock_now() >= hold->next_burst)
                hold->next_burst = bursts_tend(hold->bursts, channel);
        }
        sharing_wait(channel, knocks,
                     hold->may_burst ? MIN(hold->next_turn, hold->next_burst) : hold->next_turn);
    }
}

void probed_hold(struct probed *probed, struct channel *channel)
{
    struct bursts *bursts = bursts_new(probed->options, probed->store, probed->watched);
    if (!bursts)
        return;
    struct hold hold = {
        .probed = probed,
        .channel = channel,
        .bursts = bursts,
        .steps = {.watched = probed->watched,
                  .store = probed->store,
                  .bursts = bursts,
                  .alone_since = INT64_MAX,
                  .only_entries = probed->options->step_entry},
    };
    step_reader_restart(&hold.steps, &channel->shared->light);
    sharing_join(channel);
    probed->sleeps_on = &channel->shared->light.knocks;
    run(&hold);
    probed->sleeps_on = NULL;
    make_way(&hold);
    keep_steps(&hold);
    sharing_leave(channel);
    probed->watched->steps_known_until = 0;
    bursts_free(bursts);
}
