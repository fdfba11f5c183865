// The API's description. Its paths and roles come from the tables that serve them, and its words
// from operations.json, where "takes" and "gives" are a schema, the name of one in components.json,
// such a name in brackets for a list, or "bytes".
#include <ctype.h>

#include "base/embed.h"
#include "console/http/call.h"

EMBED_FILE(openapi_components, OPENAPI_FOLDER "/components.json");
EMBED_FILE(openapi_operations, OPENAPI_FOLDER "/operations.json");

static json_t *schema_of(json_t *given)
{
    if (json_is_array(given))
        return json_pack("{ss so}", "type", "array", "items", schema_of(json_array_get(given, 0)));
    if (json_is_string(given))
        return json_pack("{ss+}", "$ref", "#/components/schemas/", json_string_value(given));
    return json_incref(given);
}

/** NULL for none. */
static json_t *content_of(json_t *given)
{
    if (strcmp(json_string_value(given) ?: "", "bytes") == 0)
        return json_pack("{s{}}", "application/octet-stream");
    return given ? json_pack("{s{so}}", "application/json", "schema", schema_of(given)) : NULL;
}

static json_t *parameters_of(const char *path, json_t *query)
{
    json_t *parameters = json_array(), *schema;
    for (const char *name = path; (name = strchr(name, '{')); name++)
        json_array_append_new(parameters, json_pack("{ss% ss sb s{ss}}", "name", name + 1,
                                                    strcspn(name + 1, ".}"), "in", "path",
                                                    "required", true, "schema", "type", "string"));
    const char *name;
    json_object_foreach (query, name, schema)
        json_array_append_new(
            parameters, json_pack("{ss ss sO}", "name", name, "in", "query", "schema", schema));
    return parameters;
}

static json_t *responses_of(const json_t *words)
{
    json_t *gives = json_object_get(words, "gives");
    SCOPED(json_t) json_t *error = json_string("Error");
    return json_pack("{s{ss so*} s{ss so}}",
                     json_text(words, "status")
                         ?: gives ? "200"
                                  : "204",
                     "description", "Done", "content", content_of(gives), "default", "description",
                     "Refused or failed", "content", content_of(error));
}

static json_t *operation_of(const struct endpoint *endpoint, const json_t *words)
{
    json_t *content = content_of(json_object_get(words, "takes"));
    return json_pack(
        "{ss* ss* ss* s[s%] ss so so* so}", "operationId", json_text(words, "operationId"),
        "summary", json_text(words, "summary"), "description", json_text(words, "description"),
        "tags", endpoint->path, strcspn(endpoint->path, "/"), "x-role", role_names[endpoint->role],
        "parameters", parameters_of(endpoint->path, json_object_get(words, "query")), "requestBody",
        content ? json_pack("{sb so}", "required", true, "content", content) : NULL, "responses",
        responses_of(words));
}

static struct error *add_operation(json_t *paths, const struct endpoint *endpoint,
                                   const json_t *operations)
{
    char key[128], path[128], method[8] = "";
    snprintf(key, sizeof(key), "%s %s", endpoint->method, endpoint->path);
    const char *dots = strstr(endpoint->path, "...}");
    snprintf(path, sizeof(path), "/api/v1/%.*s%s", dots ? (int)(dots - endpoint->path) : -1,
             endpoint->path, dots ? "}" : "");
    for (size_t i = 0; endpoint->method[i]; i++)
        method[i] = (char)tolower(endpoint->method[i]);
    if (!json_object_get(paths, path))
        json_object_set_new(paths, path, json_object());
    json_t *operation = operation_of(endpoint, json_object_get(operations, key));
    return json_object_set_new(json_object_get(paths, path), method, operation) ? error_no_memory()
                                                                                : NULL;
}

static struct error *describe(struct call *call)
{
    SCOPED(json_t) json_t *document = json_loads(openapi_components, 0, NULL);
    SCOPED(json_t) json_t *operations = json_loads(openapi_operations, 0, NULL);
    SCOPED(json_t) json_t *paths = json_object();
    struct error *error = NULL;
    for (const struct area *const *area = console_areas; *area; area++)
        for (const struct endpoint *it = (*area)->endpoints; it && it->method && !error; it++)
            error = add_operation(paths, it, operations);
    json_object_set_new(json_object_get(document, "info"), "version", json_string(GPUTAP_VERSION));
    json_object_set(document, "paths", paths);
    return error ?: call_answer(call, 200, TAKE(document));
}

static const struct endpoint endpoints[] = {
    {"GET", "openapi.json", TOKEN_VIEWER, .handle = describe},
    {0},
};

const struct area openapi_area = {.endpoints = endpoints};
