// Making, reading, changing and deleting configurations and plans, which are kept alike.
#include "console/plans/config.h"
#include "console/plans/handlers.h"
#include "console/plans/plan.h"

#define MOST_OF_A_KIND 256

struct kind {
    const char *noun;
    struct error *(*read)(const json_t *given, json_t **out);
    struct error *(*complete)(struct db *db, json_t *list);
    /** Within the transaction of a change. `body` is NULL for a deletion. */
    struct error *(*check)(struct db *db, const char *name, const json_t *body);
    const char *select, *insert, *update, *delete;
};

#define SELECT(table)                                                                              \
    "SELECT body_json, created_us, changed_us, author FROM " table                                 \
    " WHERE ($1 IS NULL OR name = $1) AND ($2 IS NULL OR created_us < "                            \
    "(SELECT created_us FROM " table " WHERE name = $2)) ORDER BY created_us DESC LIMIT $3"

static struct error *plans_using(struct db *db, const char *config, json_t **names)
{
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error =
        db_rows(db, &rows, "SELECT name FROM plans WHERE config = $1 ORDER BY name", "s", config);
    *names = error ? NULL : json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append(*names, json_object_get(json_array_get(rows, i), "name"));
    return error;
}

static struct error *add_users(struct db *db, json_t *configs)
{
    struct error *error = NULL;
    for (size_t i = 0; i < json_array_size(configs) && !error; i++) {
        json_t *config = json_array_get(configs, i), *names;
        if (!(error = plans_using(db, json_text(config, "name"), &names)))
            json_object_set_new(config, "plans", names);
    }
    return error;
}

static struct error *check_config(struct db *db, const char *name, const json_t *body)
{
    SCOPED(json_t) json_t *users = NULL;
    struct error *error = body ? NULL : plans_using(db, name, &users);
    if (error || !json_array_size(users))
        return error;
    return error_new(ERROR_UNSUPPORTED,
                     "the plan '%s' uses this configuration; change or delete that plan first",
                     json_string_value(json_array_get(users, 0)));
}

static struct error *check_plan(struct db *db, const char *name, const json_t *body)
{
    if (!body)
        return NULL;
    const char *config = json_text(body, "config");
    SCOPED(json_t) json_t *row = NULL;
    struct error *error = db_row(db, &row, "SELECT name FROM configs WHERE name = $1", "s", config);
    if (error || row)
        return error
                   ?: db_run(db, NULL, "UPDATE plans SET config = $2 WHERE name = $1", "ss", name,
                             config);
    return error_new(ERROR_USAGE, "there is no configuration '%s'; make it first", config);
}

static const struct kind configs = {
    "configuration",
    config_read,
    add_users,
    check_config,
    SELECT("configs"),
    "INSERT INTO configs (name, created_us, changed_us, author, body_json) "
    "VALUES ($1, $2, $2, $3, $4) ON CONFLICT DO NOTHING",
    "UPDATE configs SET changed_us = $2, author = $3, body_json = $4 WHERE name = $1",
    "DELETE FROM configs WHERE name = $1",
};

static const struct kind plans = {
    "plan",
    plan_read,
    plans_add_effects,
    check_plan,
    SELECT("plans"),
    "INSERT INTO plans (name, created_us, changed_us, author, body_json, config) "
    "VALUES ($1, $2, $2, $3, $4, '') ON CONFLICT DO NOTHING",
    "UPDATE plans SET changed_us = $2, author = $3, body_json = $4 WHERE name = $1",
    "DELETE FROM plans WHERE name = $1",
};

static struct error *no_such(const struct kind *kind, const char *name)
{
    return error_new(ERROR_NOT_FOUND, "there is no %s '%s'; list them for their names", kind->noun,
                     name);
}

static struct error *load(struct db *db, const struct kind *kind, const char *name,
                          const char *before, json_int_t limit, json_t **out)
{
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = db_rows(db, &rows, kind->select, "s?s?I", name, before, limit);
    if (error)
        return error;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i), *body = json_incref(json_object_get(row, "body"));
        json_object_del(row, "body");
        json_object_update(body, row);
        json_array_set_new(rows, i, body);
    }
    if (!(error = kind->complete(db, rows)))
        *out = TAKE(rows);
    return error;
}

static struct error *list(struct call *call, const struct kind *kind)
{
    int64_t limit = MOST_OF_A_KIND;
    json_t *all = NULL;
    return check_node_wide(call)
               ?: request_integer(call->query, "limit", 1, 1000, &limit)
                      ?: load(call->db, kind, NULL, request_text(call->query, "before"), limit, &all)
                             ?: call_answer(call, 200, all);
}

static struct error *show(struct call *call, const struct kind *kind, const char *name, int status)
{
    SCOPED(json_t) json_t *found = NULL;
    struct error *error = check_node_wide(call) ?: load(call->db, kind, name, NULL, 1, &found);
    if (error || !json_array_size(found))
        return error ?: no_such(kind, name);
    return call_answer(call, status, json_incref(json_array_get(found, 0)));
}

struct change {
    const struct kind *kind;
    const char *name, *author;
    json_t *body; // NULL deletes it
    bool is_new;
};

static struct error *check_room(struct db *db, const struct kind *kind)
{
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error =
        db_rows(db, &rows, kind->select, "s?s?I", NULL, NULL, (json_int_t)MOST_OF_A_KIND + 1);
    if (error || json_array_size(rows) <= MOST_OF_A_KIND)
        return error;
    return error_new(ERROR_UNSUPPORTED, "there are %d %ss already; delete one first",
                     MOST_OF_A_KIND, kind->noun);
}

static struct error *write_change(struct db *db, void *context)
{
    const struct change *change = context;
    const struct kind *kind = change->kind;
    int64_t changed;
    struct error *error = change->body
                              ? db_run(db, &changed, change->is_new ? kind->insert : kind->update,
                                       "sIsO", change->name, db_now(), change->author, change->body)
                              : db_run(db, &changed, kind->delete, "s", change->name);
    if (error)
        return error;
    if (!changed && change->is_new)
        return error_new(ERROR_UNSUPPORTED,
                         "there is a %s '%s' already; change it, or choose another name",
                         kind->noun, change->name);
    if (!changed)
        return no_such(kind, change->name);
    return kind->check(db, change->name, change->body)
               ?: (change->is_new ? check_room(db, kind) : NULL);
}

static struct error *commit(struct call *call, struct change change)
{
    struct error *error = db_transaction(call->db, write_change, &change);
    // Should this fail, the agents' next polls find the change all the same.
    if (!error && (change.kind == &plans || (change.body && !change.is_new)))
        error_free(nodes_wake(call->db, NULL));
    return error;
}

/** `name` is the path's, and NULL for a new one. */
static struct error *save(struct call *call, const struct kind *kind, const char *name)
{
    struct error *error = check_node_wide(call);
    if (error)
        return error;
    if (name && !given_member(call->body, "name"))
        json_object_set_new(call->body, "name", json_string(name));
    SCOPED(json_t) json_t *body = NULL;
    if ((error = kind->read(call->body, &body)))
        return error;
    const char *given = json_text(body, "name");
    if (name && strcmp(name, given) != 0)
        return error_new(ERROR_USAGE, "a %s cannot be renamed; make a new one", kind->noun);
    snprintf(call->subject, sizeof(call->subject), "%s", given);
    return commit(call, (struct change){kind, given, call->caller.name, body, !name})
               ?: show(call, kind, given, name ? 200 : 201);
}

static struct error *erase(struct call *call, const struct kind *kind)
{
    return check_node_wide(call) ?: commit(call, (struct change){kind, .name = call->ids[0]});
}

#define HANDLERS(one, kind)                                                                        \
    struct error *list_##kind(struct call *call)                                                   \
    {                                                                                              \
        return list(call, &(kind));                                                                \
    }                                                                                              \
    struct error *add_##one(struct call *call)                                                     \
    {                                                                                              \
        return save(call, &(kind), NULL);                                                          \
    }                                                                                              \
    struct error *show_##one(struct call *call)                                                    \
    {                                                                                              \
        return show(call, &(kind), call->ids[0], 200);                                             \
    }                                                                                              \
    struct error *change_##one(struct call *call)                                                  \
    {                                                                                              \
        return save(call, &(kind), call->ids[0]);                                                  \
    }                                                                                              \
    struct error *delete_##one(struct call *call)                                                  \
    {                                                                                              \
        return erase(call, &(kind));                                                               \
    }

HANDLERS(config, configs)
HANDLERS(plan, plans)
