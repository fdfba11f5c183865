#include "console/access/tokens.h"

#define FIRST_ID "00000000000000000000" // the same on replicas that start at once

const char *const role_names[] = {
    [TOKEN_VIEWER] = "viewer", [TOKEN_OPERATOR] = "operator", [TOKEN_ADMIN] = "admin",
    [TOKEN_JOIN] = "join",     [TOKEN_AGENT] = "agent",       NULL};

struct error *token_add(struct db *db, const struct new_token *wanted, json_t **token)
{
    char id[ID_SIZE], hash[HASH_SIZE];
    db_new_id(id);
    secret_hash(wanted->secret, hash);
    return db_row(db, token,
                  "INSERT INTO tokens (id, hash, name, role, namespaces_json, node, is_from_file,"
                  " created_us, expires_us) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
                  " ON CONFLICT DO NOTHING RETURNING " TOKEN_COLUMNS,
                  "ssssO?s?bIO?", wanted->id ?: id, hash, wanted->name, role_names[wanted->role],
                  wanted->namespaces, wanted->role == TOKEN_AGENT ? wanted->name : NULL,
                  wanted->is_from_file, db_now(), wanted->expires_us);
}

/** *token is NULL unless it is valid now, whether it was added now or before. */
static struct error *ensure(struct db *db, const struct new_token *wanted, json_t **token)
{
    struct error *error = token_add(db, wanted, token);
    if (error || *token)
        return error;
    char hash[HASH_SIZE];
    secret_hash(wanted->secret, hash);
    return db_row(
        db, token,
        "SELECT id, node FROM tokens WHERE hash = $1 AND role = $2 AND revoked_us IS NULL", "ss",
        hash, role_names[wanted->role]);
}

struct error *token_issue_to_agent(struct db *db, const char *node, const char *secret)
{
    if (!secret_is_valid(secret))
        return error_new(ERROR_USAGE, "an agent's token is " SECRET_RULE);
    SCOPED(json_t) json_t *token = NULL;
    struct error *error = ensure(
        db, &(struct new_token){.secret = secret, .name = node, .role = TOKEN_AGENT}, &token);
    if (error || (token && json_has_text(token, "node", node)))
        return error;
    return error_new(ERROR_UNSUPPORTED,
                     "the node '%s' has joined before, or this agent's token was revoked; have an "
                     "admin delete the node, or choose another name with --node",
                     node);
}

struct error *token_revoke_of_agent(struct db *db, const char *node)
{
    return db_run(db, NULL,
                  "UPDATE tokens SET revoked_us = $1 WHERE node = $2 AND revoked_us IS NULL", "Is",
                  db_now(), node);
}

struct error *token_adopt(struct db *db, enum role_of_token role, const char *secret,
                          bool *is_usable)
{
    struct new_token wanted = {
        .secret = secret, .name = role_names[role], .role = role, .is_from_file = true};
    SCOPED(json_t) json_t *token = NULL;
    struct error *error = ensure(db, &wanted, &token);
    *is_usable = token;
    if (error || !token)
        return error;
    return db_run(db, NULL,
                  "UPDATE tokens SET revoked_us = $1"
                  " WHERE is_from_file = 1 AND role = $2 AND id <> $3 AND revoked_us IS NULL",
                  "Iss", db_now(), role_names[role], json_text(token, "id"));
}

struct error *token_make_first(struct db *db, char secret[SECRET_SIZE])
{
    SCOPED(json_t) json_t *known = NULL;
    SCOPED(json_t) json_t *made = NULL;
    struct new_token wanted = {FIRST_ID, secret, "admin", .role = TOKEN_ADMIN};
    struct error *error =
        db_row(db, &known, "SELECT id FROM tokens WHERE role = 'admin' LIMIT 1", "");
    if (!error && !known)
        error = secret_new(secret) ?: token_add(db, &wanted, &made);
    if (!made)
        *secret = '\0';
    return error;
}
