#include "agent/watching/watching.h"

#include "agent/watching/parts.h"

struct watching {
    struct stall_reporter *reporter;
    struct keeper *keeper;
    struct historian *historian;
};

struct error *watching_start(struct agent *agent, struct watching **out)
{
    struct watching *watching = *out = calloc(1, sizeof(*watching));
    if (!watching)
        return error_no_memory();
    struct error *error = stall_reporter_start(agent, &watching->reporter)
                              ?: historian_start(agent, &watching->historian)
                              ?: keeper_start(agent, watching->reporter, &watching->keeper);
    if (error)
        watching_stop(TAKE(*out));
    return error;
}

void watching_stop(struct watching *watching)
{
    if (!watching)
        return;
    keeper_stop(watching->keeper);
    historian_stop(watching->historian);
    stall_reporter_stop(watching->reporter);
    free(watching);
}

void watching_take(struct watching *watching, const char *id, const char *type, const json_t *spec)
{
    if (strcmp(type, "watch") == 0)
        keeper_want(watching->keeper, id, spec);
    else
        historian_ask(watching->historian, id, json_text(spec, "target") ?: "");
}

void watching_cancel(struct watching *watching, const char *id)
{
    historian_cancel(watching->historian, id);
}

void watching_list_tasks(struct watching *watching, json_t *ids)
{
    SCOPED(json_t) json_t *state = keeper_state(watching->keeper);
    if (json_text(state, "task"))
        json_array_append(ids, json_object_get(state, "task"));
    historian_list_tasks(watching->historian, ids);
}

json_t *watching_state(struct watching *watching)
{
    return keeper_state(watching->keeper) ?: json_null();
}
