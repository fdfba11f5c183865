// Stands in until src/agent/watching/ has its code.
#include "agent/watching/watching.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
WEAK struct error *watching_start(struct agent *agent, struct watching **out)
{
    return NULL;
}
WEAK void watching_stop(struct watching *watching)
{
}
WEAK void watching_take(struct watching *watching, const char *id, const char *type,
                        const json_t *spec)
{
}
WEAK void watching_cancel(struct watching *watching, const char *id)
{
}
WEAK void watching_list_tasks(struct watching *watching, json_t *ids)
{
}
WEAK json_t *watching_state(struct watching *watching)
{
    return json_null();
}
