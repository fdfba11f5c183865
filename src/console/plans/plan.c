#include "console/plans/plan.h"

#include <inttypes.h>
#include <limits.h>
#include <xxhash.h>

#include "base/words.h"
#include "console/plans/config.h"
#include "console/task_spec.h"

#define MOST_LABELS 16
#define LONGEST_LABEL 317 // Kubernetes's longest key
#define TASK_ID_SIZE 32

static struct error *check_nodes(const json_t *nodes)
{
    if (!json_is_array(nodes) || json_array_size(nodes) > SPEC_MOST_PLACES)
        return error_new(ERROR_USAGE, "'nodes' takes a list of up to %d names", SPEC_MOST_PLACES);
    struct error *error = NULL;
    for (size_t i = 0; i < json_array_size(nodes) && !error; i++)
        error = spec_check_name("nodes", json_string_value(json_array_get(nodes, i)) ?: "");
    return error;
}

static struct error *check_labels(json_t *labels)
{
    bool is_valid = json_is_object(labels) && json_object_size(labels) <= MOST_LABELS;
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value) {
        is_valid &= *key && strlen(key) <= LONGEST_LABEL && json_is_string(value) &&
                    json_string_length(value) <= LONGEST_LABEL;
    }
    return is_valid ? NULL
                    : error_new(ERROR_USAGE,
                                "'labels' takes up to %d keys with texts of up to %d bytes, such "
                                "as {\"pool\": \"training\"}",
                                MOST_LABELS, LONGEST_LABEL);
}

struct error *plan_read(const json_t *given, json_t **out)
{
    struct error *error = check_short_name("name", json_text(given, "name"))
                              ?: check_short_name("config", json_text(given, "config"));
    if (error)
        return error;
    SCOPED(json_t) json_t *nodes = json_incref(given_member(given, "nodes")) ?: json_array();
    SCOPED(json_t) json_t *labels = json_incref(given_member(given, "labels")) ?: json_object();
    json_t *all = given_member(given, "all_nodes") ?: json_false();
    SCOPED(json_t)
    json_t *plan =
        json_pack("{ss ss sO sO sO}", "name", json_text(given, "name"), "config",
                  json_text(given, "config"), "nodes", nodes, "labels", labels, "all_nodes", all);
    if (!plan)
        return error_no_memory();
    if ((error = check_members(given, plan) ?: check_nodes(nodes) ?: check_labels(labels)))
        return error;
    if (!json_is_boolean(all))
        return error_new(ERROR_USAGE, "'all_nodes' takes true or false");
    if (!json_array_size(nodes) && !json_object_size(labels) && json_is_false(all))
        return error_new(ERROR_USAGE, "the plan is for no node; give nodes, labels or all_nodes");
    *out = TAKE(plan);
    return NULL;
}

/** The closer claim is the greater. 0 is none. */
static int claim_on(const json_t *plan, const json_t *node)
{
    const json_t *names = json_object_get(plan, "nodes");
    for (size_t i = 0; i < json_array_size(names); i++)
        if (json_equal(json_array_get(names, i), json_object_get(node, "name")))
            return INT_MAX;
    json_t *labels = json_object_get(plan, "labels"), *value;
    bool has_all = json_object_size(labels);
    const char *key;
    json_object_foreach (labels, key, value) {
        has_all &= json_equal(value, json_object_get(json_object_get(node, "labels"), key));
    }
    return has_all ? 1 + (int)json_object_size(labels)
                   : json_is_true(json_object_get(plan, "all_nodes"));
}

/** [{name, plan, config, changed_us}], oldest first. */
static struct error *read_rivals(struct db *db, json_t **rivals)
{
    return db_rows(db, rivals,
                   "SELECT p.name AS name, p.body_json AS plan_json, c.body_json AS config_json, "
                   "CASE WHEN p.changed_us > c.changed_us THEN p.changed_us ELSE c.changed_us END "
                   "AS changed_us FROM plans p JOIN configs c ON c.name = p.config "
                   "ORDER BY p.created_us, p.name",
                   "");
}

static const json_t *winner_of(const json_t *rivals, const json_t *node)
{
    const json_t *winner = NULL;
    int closest = 0;
    for (size_t i = 0; i < json_array_size(rivals); i++) {
        int claim = claim_on(json_object_get(json_array_get(rivals, i), "plan"), node);
        if (claim > closest) {
            closest = claim;
            winner = json_array_get(rivals, i);
        }
    }
    return winner;
}

/** It names all that the task asks for, so a node that holds it is up to date. */
static void name_task(const json_t *rival, char id[TASK_ID_SIZE])
{
    const char *plan = json_text(rival, "name");
    SCOPED(memory) char *config = json_dumps(json_object_get(rival, "config"), JSON_SORT_KEYS);
    snprintf(id, TASK_ID_SIZE, "watch-%016" PRIx64,
             (uint64_t)XXH64(config, config ? strlen(config) : 0, XXH64(plan, strlen(plan), 0)));
}

static bool holds_a_watch(const struct task_offer *offer)
{
    const char *id;
    json_t *unused;
    json_object_foreach ((json_t *)offer->running, id, unused) {
        if (starts_with(id, "watch-"))
            return true;
    }
    return false;
}

struct error *plans_offer_watch(struct db *db, struct task_offer *offer)
{
    SCOPED(json_t) json_t *rivals = NULL;
    SCOPED(json_t) json_t *nodes = NULL;
    struct error *error = read_rivals(db, &rivals);
    if (error || (json_array_size(rivals) && (error = nodes_labelled(db, offer->node, &nodes))))
        return error;
    const json_t *winner = winner_of(rivals, json_array_get(nodes, 0));
    char id[TASK_ID_SIZE] = "watch-none";
    if (winner)
        name_task(winner, id);
    if (winner ? (bool)json_object_get(offer->running, id) : !holds_a_watch(offer))
        return NULL;
    json_t *task =
        json_pack("{ss ss sI s{ss? sO?}}", "id", id, "type", "watch", "start_us", db_now(), "spec",
                  "plan", json_text(winner, "name"), "config", json_object_get(winner, "config"));
    return json_array_append_new(offer->tasks, task) == 0 ? NULL : error_no_memory();
}

static json_t *effect_of(const char *node, const char *status, const char *reason, json_int_t since)
{
    return json_pack("{ss ss ss? so}", "node", node, "status", status, "reason", reason, "since_us",
                     since ? json_integer(since) : json_null());
}

static json_t *effect_on(const json_t *node, const json_t *plan, const json_t *winner)
{
    const char *name = json_text(node, "name");
    if (!json_equal(json_object_get(plan, "name"), json_object_get(winner, "name"))) {
        int own = claim_on(plan, node), other = claim_on(json_object_get(winner, "plan"), node);
        SCOPED(buffer) struct buffer reason = {0};
        buffer_printf(&reason, "the plan '%s' wins, as it %s", json_text(winner, "name") ?: "",
                      own == other       ? "is older"
                      : other == INT_MAX ? "names the node"
                                         : "matches more of its labels");
        return effect_of(name, "overridden", buffer_string(&reason), 0);
    }
    if (json_has_text(node, "health", "offline"))
        return effect_of(name, "offline",
                         "its agent does not report; a watch that it runs goes on meanwhile", 0);
    char id[TASK_ID_SIZE];
    name_task(winner, id);
    const json_t *watch = json_object_get(node, "watch");
    const char *status = json_text(watch, "status") ?: "";
    if (!json_has_text(watch, "task", id) || !is_listed(status, strlen(status), "running failed"))
        return effect_of(name, "pending", "its agent has not yet started the watch",
                         json_whole(winner, "changed_us"));
    return effect_of(name, status, json_text(watch, "reason"), json_whole(watch, "since_us"));
}

/** `nodes` and `winners` are by the nodes' names. */
static json_t *effects_of(const json_t *plan, json_t *nodes, const json_t *winners)
{
    json_t *effects = json_array(), *node;
    const char *name;
    json_object_foreach (nodes, name, node) {
        const json_t *winner = json_object_get(winners, name);
        if (winner && claim_on(plan, node))
            json_array_append_new(effects, effect_on(node, plan, winner));
    }
    const json_t *names = json_object_get(plan, "nodes");
    for (size_t i = 0; i < json_array_size(names); i++) {
        name = json_string_value(json_array_get(names, i));
        if (!json_object_get(nodes, name))
            json_array_append_new(effects,
                                  effect_of(name, "pending", "no node of this name has joined", 0));
    }
    return effects;
}

struct error *plans_add_effects(struct db *db, json_t *plans)
{
    SCOPED(json_t) json_t *rivals = NULL;
    SCOPED(json_t) json_t *list = NULL;
    struct error *error = read_rivals(db, &rivals) ?: nodes_labelled(db, NULL, &list);
    if (error)
        return error;
    SCOPED(json_t) json_t *nodes = json_object();
    SCOPED(json_t) json_t *winners = json_object();
    size_t i;
    json_t *item;
    json_array_foreach (list, i, item) {
        json_object_set(nodes, json_text(item, "name"), item);
        json_object_set(winners, json_text(item, "name"), (json_t *)winner_of(rivals, item));
    }
    json_array_foreach (plans, i, item) {
        if (json_object_set_new(item, "effect", effects_of(item, nodes, winners)) != 0)
            return error_no_memory();
    }
    return NULL;
}
