#include "base/clock.h"
#include "console/access/audit.h"
#include "console/access/sessions.h"
#include "console/access/token_routes.h"

static const struct endpoint endpoints[] = {
    {"GET", "session", TOKEN_VIEWER, .handle = handle_session},
    {"DELETE", "session", TOKEN_VIEWER, handle_sign_out, .action = "session.delete"},
    {"GET", "tokens", TOKEN_ADMIN, .handle = handle_tokens},
    {"POST", "tokens", TOKEN_ADMIN, handle_token_create, BODY_JSON, .action = "token.create"},
    {"DELETE", "tokens/{id}", TOKEN_ADMIN, handle_token_revoke, .action = "token.revoke"},
    {"GET", "audit", TOKEN_ADMIN, .handle = handle_audit},
    {0},
};

static const struct chore chores[] = {
    {"old sessions", 3600 * SECOND, sessions_sweep},
    {0},
};

const struct area access_area = {endpoints, .chores = chores};
