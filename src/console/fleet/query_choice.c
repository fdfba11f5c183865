#include "base/words.h"
#include "console/fleet/fleet.h"

struct error *query_choice(const struct call *call, const char *name, const char *choices,
                           const char **out)
{
    *out = request_text(call->query, name) ?: "";
    if (!**out || is_listed(*out, strlen(*out), choices))
        return NULL;
    return error_new(ERROR_USAGE, "unknown %s; choose one of: %s", name, choices);
}
