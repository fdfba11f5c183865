#include "console/access/identity.h"

#define SELECT_VALID                                                                               \
    "SELECT id, name, role, namespaces_json, node, expires_us FROM tokens"                         \
    " WHERE revoked_us IS NULL AND (expires_us IS NULL OR expires_us > $2) AND "

bool role_parse(const char *name, enum role_of_token *out)
{
    for (*out = 0; name && role_names[*out]; ++*out)
        if (strcmp(role_names[*out], name) == 0)
            return true;
    return false;
}

struct error *identity_find(struct db *db, const char *hash, bool is_session, struct identity *out)
{
    SCOPED(json_t) json_t *token = NULL;
    struct error *error =
        db_row(db, &token,
               is_session ? SELECT_VALID
                   "id = (SELECT token FROM sessions WHERE hash = $1 AND expires_us > $2)"
                          : SELECT_VALID "hash = $1",
               "sI", hash, db_now());
    enum role_of_token role;
    if (error || !role_parse(json_text(token, "role"), &role))
        return error;
    const json_t *namespaces = json_object_get(token, "namespaces");
    out->caller =
        (struct caller){json_text(token, "name"), role,
                        json_is_null(namespaces) ? NULL : namespaces, json_text(token, "node")};
    out->token = TAKE(token);
    return NULL;
}

void identity_clear(struct identity *identity)
{
    json_decref(identity->token);
    *identity = (struct identity){0};
}

bool caller_may_see(const struct caller *caller, const char *namespace)
{
    if (!caller || !caller->namespaces)
        return true;
    for (size_t i = 0; namespace && i < json_array_size(caller->namespaces); i++)
        if (strcmp(json_string_value(json_array_get(caller->namespaces, i)), namespace) == 0)
            return true;
    return false;
}
