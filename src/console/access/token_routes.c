#include "console/access/token_routes.h"

#include <ctype.h>

#include "console/access/paging.h"
#include "console/access/tokens.h"
#include "console/http/exchange.h"

#define MOST_NAME_BYTES 100
#define MOST_NAMESPACES 100

static bool is_within_reach(const struct caller *caller, const json_t *namespaces)
{
    for (size_t i = 0; i < json_array_size(namespaces); i++)
        if (!caller_may_see(caller, json_string_value(json_array_get(namespaces, i))))
            return false;
    return json_is_array(namespaces) || !caller->namespaces;
}

struct error *handle_tokens(struct call *call)
{
    struct paging paging;
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error =
        paging_read(call, &paging)
            ?: db_rows(call->db, &rows,
                       call->caller.namespaces
                           ? "SELECT " TOKEN_COLUMNS " FROM tokens WHERE id < $1"
                             " AND namespaces_json IS NOT NULL ORDER BY id DESC LIMIT $2"
                           : "SELECT " TOKEN_COLUMNS " FROM tokens WHERE id < $1"
                             " ORDER BY id DESC LIMIT $2",
                       "sI", paging.before,
                       (json_int_t)(call->caller.namespaces ? INT32_MAX : paging.limit));
    if (error)
        return error;
    json_t *shown = json_array(), *row;
    size_t i;
    json_array_foreach (rows, i, row)
        if (json_array_size(shown) < (size_t)paging.limit &&
            is_within_reach(&call->caller, json_object_get(row, "namespaces")))
            json_array_append(shown, row);
    return call_answer(call, HTTP_OK, shown);
}

static bool is_name(const char *name)
{
    for (const char *next = name; *next; next++)
        if (iscntrl((unsigned char)*next))
            return false;
    return name[strspn(name, " ")] && strlen(name) <= MOST_NAME_BYTES;
}

static bool are_namespaces(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i)) ?: "";
        size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
        if (name[size] || !size || size > 63)
            return false;
    }
    // An empty list could mean none or all, and the wrong guess would be the dangerous one.
    return json_array_size(list) && json_array_size(list) <= MOST_NAMESPACES;
}

static json_t *unless_null(json_t *value)
{
    return json_is_null(value) ? NULL : value;
}

static struct error *read_wanted(json_t *body, struct new_token *out)
{
    const char *role = NULL;
    json_error_t why;
    if (json_unpack_ex(body, &why, JSON_STRICT, "{ss ss s?o s?o}", "name", &out->name, "role",
                       &role, "namespaces", &out->namespaces, "expires_us", &out->expires_us))
        return error_new(
            ERROR_USAGE,
            "%s; a token has a name and a role, and may have namespaces and expires_us", why.text);
    out->namespaces = unless_null(out->namespaces);
    out->expires_us = unless_null(out->expires_us);
    if (!is_name(out->name))
        return error_new(ERROR_USAGE, "a token's name is one line of 1 to %d bytes",
                         MOST_NAME_BYTES);
    if (!role_parse(role, &out->role) || out->role == TOKEN_AGENT)
        return error_new(ERROR_USAGE, "the role is viewer, operator, admin or join; an agent gets "
                                      "its own token by joining");
    if (out->namespaces && !are_namespaces(out->namespaces))
        return error_new(ERROR_USAGE,
                         "namespaces is a list of 1 to %d names of lower-case letters, digits and "
                         "'-'; leave it out for all",
                         MOST_NAMESPACES);
    if (out->namespaces && out->role == TOKEN_JOIN)
        return error_new(ERROR_USAGE,
                         "a node serves all namespaces; leave them out of a join token");
    if (out->expires_us && json_integer_value(out->expires_us) <= db_now())
        return error_new(ERROR_USAGE, "expires_us is a time to come, in whole microseconds since "
                                      "1970; leave it out for never");
    return NULL;
}

struct error *handle_token_create(struct call *call)
{
    char secret[SECRET_SIZE];
    struct new_token wanted = {.secret = secret};
    struct error *error = read_wanted(call->body, &wanted) ?: secret_new(secret);
    if (error)
        return error;
    snprintf(call->subject, sizeof(call->subject), "%s (%s)", wanted.name, role_names[wanted.role]);
    if (!is_within_reach(&call->caller, wanted.namespaces))
        return error_new(ERROR_PERMISSION, "your token is limited to namespaces; limit the new one "
                                           "to some of those");
    json_t *own_end = unless_null(json_object_get(exchange_of(call)->identity.token, "expires_us"));
    if (own_end &&
        (!wanted.expires_us || json_integer_value(wanted.expires_us) > json_integer_value(own_end)))
        wanted.expires_us = own_end;
    json_t *token = NULL;
    if ((error = token_add(call->db, &wanted, &token)))
        return error;
    json_object_set_new(token, "token", json_string(secret));
    return call_answer(call, STATUS_CREATED, token);
}

struct error *handle_token_revoke(struct call *call)
{
    SCOPED(json_t) json_t *token = NULL;
    struct error *error = db_row(
        call->db, &token, "SELECT " TOKEN_COLUMNS " FROM tokens WHERE id = $1", "s", call->ids[0]);
    if (error)
        return error;
    if (!token || !is_within_reach(&call->caller, json_object_get(token, "namespaces")))
        return error_new(ERROR_NOT_FOUND, "there is no token with that id; see the list of tokens");
    snprintf(call->subject, sizeof(call->subject), "%s (%s)", json_text(token, "name"),
             json_text(token, "role"));
    return db_run(call->db, NULL,
                  "UPDATE tokens SET revoked_us = $1 WHERE id = $2 AND revoked_us IS NULL", "Is",
                  db_now(), call->ids[0]);
}
