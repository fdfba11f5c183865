#include "agent/kube/ending.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "base/utf8.h"

static int64_t instant_of(const json_t *object, const char *key)
{
    struct tm parts = {0};
    const char *text = json_text(object, key);
    return text && strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) * INT64_C(1000000)
                                                               : 0;
}

// The container's own message is left out: it may be the end of its log.
static struct ending container_ending(const json_t *container, const char *state)
{
    const json_t *end = json_object_get(json_object_get(container, state), "terminated");
    if (!end)
        return (struct ending){0};
    json_int_t code = json_whole(end, "exitCode");
    const char *reason = json_text(end, "reason") ?: "Ended";
    struct ending ending = {code || strcmp(reason, "OOMKilled") == 0 ? ENDING_FAILED
                                                                     : ENDING_COMPLETED,
                            .time_us = instant_of(end, "finishedAt")};
    snprintf(ending.reason, sizeof(ending.reason), "%.64s: container %.63s exited with code %lld%s",
             reason, json_text(container, "name") ?: "?", code,
             strcmp(state, "lastState") == 0 ? " and was restarted" : "");
    return ending;
}

/** Of failures the first, which the others tend to follow from. */
static void weigh_containers(const json_t *containers, enum ending_weight least,
                             struct ending *worst)
{
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *container = json_array_get(containers, i);
        struct ending ending = container_ending(container, "state");
        if (!ending.weight)
            ending = container_ending(container, "lastState");
        if (ending.weight >= least &&
            (ending.weight > worst->weight ||
             (ending.weight == worst->weight && ending.time_us < worst->time_us)))
            *worst = ending;
    }
}

static const json_t *disruption_of(const json_t *status)
{
    const json_t *conditions = json_object_get(status, "conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *condition = json_array_get(conditions, i);
        if (json_has_text(condition, "type", "DisruptionTarget") &&
            json_has_text(condition, "status", "True"))
            return condition;
    }
    return NULL;
}

static struct ending find_ending(const json_t *pod, double deleted_us)
{
    const json_t *status = json_object_get(pod, "status");
    bool has_succeeded = json_has_text(status, "phase", "Succeeded");
    struct ending own = {0};
    weigh_containers(json_object_get(status, "containerStatuses"),
                     has_succeeded ? ENDING_COMPLETED : ENDING_FAILED, &own);
    if (!own.weight)
        weigh_containers(json_object_get(status, "initContainerStatuses"), ENDING_FAILED, &own);

    // Eviction, preemption and deadlines are the cause of whatever the containers then did.
    const json_t *cause = json_text(status, "reason") ? status : disruption_of(status);
    struct ending ending = {ENDING_FAILED, .time_us = own.time_us};
    if (cause) {
        snprintf(ending.reason, sizeof(ending.reason), "%.64s: %.300s",
                 json_text(cause, "reason") ?: "Disrupted", json_text(cause, "message") ?: "");
        return ending;
    }
    if (!deleted_us || (own.weight && own.time_us < deleted_us))
        return own;
    ending.weight = own.weight ?: ENDING_DELETED;
    snprintf(ending.reason, sizeof(ending.reason), "Deleted%s%.300s", own.weight ? ", then " : "",
             own.reason);
    return ending;
}

struct ending ending_of(const json_t *pod, struct ending_history *history)
{
    const json_t *metadata = json_object_get(pod, "metadata");
    int64_t end_of_grace = instant_of(metadata, "deletionTimestamp");
    double asked = end_of_grace - 1e6 * json_whole(metadata, "deletionGracePeriodSeconds");
    if (end_of_grace && !history->deleted_us)
        history->deleted_us = fmax(asked, history->ended_us + 1.0);
    struct ending ending = find_ending(pod, history->deleted_us);
    if (!history->deleted_us)
        history->ended_us = ending.time_us;
    uint32_t code;
    for (char *at = ending.reason; *at; at += utf8_decode(at, &code))
        if (!utf8_decode(at, &code)) // a text was cut within a character
            *at = '?';
    return ending;
}
