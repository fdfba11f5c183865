// Tokens, of which only hashes are kept. All of these may be called within a transaction.
#pragma once

#include "console/access/secret.h"
#include "console/http/call.h"

/** What the API shows of one. */
#define TOKEN_COLUMNS "id, name, role, namespaces_json, node, created_us, expires_us, revoked_us"

struct new_token {
    const char *id; // NULL for a new one
    const char *secret, *name;
    enum role_of_token role;
    json_t *namespaces, *expires_us; // may be NULL
    bool is_from_file;
};

/** *token has TOKEN_COLUMNS. It is NULL if the id, the secret or an agent's node is taken. */
struct error *token_add(struct db *db, const struct new_token *wanted, json_t **token);

/**
 * Makes `secret` the token of this node's agent. Doing so again changes nothing, so an agent that
 * chooses its secret can repeat a join whose answer it lost. ERROR_UNSUPPORTED if the node has
 * another token, or this one was revoked.
 */
struct error *token_issue_to_agent(struct db *db, const char *node, const char *secret);

struct error *token_revoke_of_agent(struct db *db, const char *node);

/**
 * The token that a file of the server's names. It takes the place of what that file held before.
 * *is_usable is false if it has been revoked, or has another role.
 */
struct error *token_adopt(struct db *db, enum role_of_token role, const char *secret,
                          bool *is_usable);

/** Makes an admin's token unless there ever was one, in which case `secret` becomes "". */
struct error *token_make_first(struct db *db, char secret[SECRET_SIZE]);
