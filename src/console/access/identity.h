// Whose a token or session is. Nothing is cached, so a revocation holds at once on every replica.
#pragma once

#include "console/access/secret.h"
#include "console/http/call.h"

struct identity {
    json_t *token;        // its id and expires_us among others; NULL for nobody
    struct caller caller; // points into that
};

/** Leaves *out empty if the secret is unknown, expired or revoked. */
struct error *identity_find(struct db *db, const char *hash, bool is_session, struct identity *out);

void identity_clear(struct identity *identity);

/** False if there is no such role. Accepts NULL. */
bool role_parse(const char *name, enum role_of_token *out);
