// The agent's connections to the server, and the node's own token.
#pragma once

#include "agent/state.h"

#define HTTP_UNAUTHORIZED 401
#define HTTP_CONFLICT 409

/** Checks the options, and contacts nobody. */
struct error *uplink_open(struct agent *agent);

/** Accepts NULL. */
void uplink_close(struct uplink *uplink);

/** Takes up the token of an earlier run. It is an error to have neither that nor a join token. */
struct error *uplink_find_token(struct agent *agent);

bool uplink_has_token(struct uplink *uplink);

/** One try at getting a new token. ERROR_BUSY if a later one may succeed. */
struct error *uplink_join(struct agent *agent, long *status);

struct exchange {
    const char *method, *path;
    const json_t *body; // or else `size` bytes, or neither
    const void *bytes;
    size_t size;
    const _Atomic bool *is_cancelled;
    long status; // of the answer; 0 if none came
};

/** As agent_ask. ERROR_NOT_FOUND is the server's own word, and never a proxy's. */
struct error *uplink_exchange(struct uplink *uplink, struct exchange *exchange, json_t **answer);

/** As server_clock_is_vague. */
bool uplink_wants_time(struct uplink *uplink);
