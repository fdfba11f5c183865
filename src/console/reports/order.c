#include "console/reports/order.h"

#include <ctype.h>

#include "console/fleet/records.h"

#define LONGEST_PATH 200

/** Errors and repairs quote it, so it is the file's own name where that is harmless. */
static json_t *path_for(const char *name, size_t index)
{
    char path[LONGEST_PATH + 32] = "";
    size_t length = strlen(name);
    if (length > LONGEST_PATH || !isalnum((unsigned char)*name))
        snprintf(path, sizeof(path), "_%zu_", index);
    char *end = path + strlen(path);
    for (name += length - MIN(length, LONGEST_PATH); *name; name++)
        *end++ = isalnum((unsigned char)*name) || strchr(".-", *name) ? *name : '_';
    return json_string(path);
}

static json_t *absent_nodes(const json_t *record, const json_t *present)
{
    json_t *absent = json_array(), *node;
    size_t i;
    json_array_foreach (json_object_get(record, "nodes"), i, node)
        if (!json_object_get(present, json_text(node, "name")))
            json_array_append_new(absent,
                                  json_pack("{ss ss}", "node", json_text(node, "name"), "reason",
                                            json_text(node, "reason") ?: "it sent nothing"));
    return absent;
}

struct error *order_make(struct db *db, const char *id, json_t **order)
{
    SCOPED(json_t) json_t *record = NULL;
    SCOPED(json_t) json_t *files = NULL;
    SCOPED(json_t) json_t *brief = NULL;
    struct error *error = record_find(db, NULL, id, &record) ?: record_files(db, id, &files)
                              ?: record_report(db, id, &brief);
    if (error)
        return error;
    SCOPED(json_t) json_t *present = json_object();
    size_t i;
    json_t *file;
    json_array_foreach (files, i, file) {
        json_object_update(file, json_object_get(brief, "converted"));
        if (json_object_set_new(file, "path", path_for(json_text(file, "name"), i)) ||
            json_object_set_new(present, json_text(file, "node"), json_true()))
            return error_no_memory();
    }
    const char *kind = json_text(record, "kind");
    const char *name = json_text(json_object_get(record, "parameters"), "name");
    *order = json_pack("{ss so sO so}", "kind", kind, "name",
                       name ? json_string(name) : json_sprintf("%s %s", kind, id), "files", files,
                       "absent", absent_nodes(record, present));
    return *order ? NULL : error_no_memory();
}

uint64_t order_bytes(const json_t *order)
{
    uint64_t bytes = 0;
    size_t i;
    json_t *file;
    json_array_foreach (json_object_get(order, "files"), i, file)
        bytes += json_whole(file, "bytes");
    return bytes;
}

struct error *order_fetch(const json_t *order, const struct workspace *workspace,
                          struct tending tending)
{
    struct error *error = NULL;
    size_t i;
    json_t *file;
    json_array_foreach (json_object_get(order, "files"), i, file)
        error = error ?: stored_file_fetch(file, workspace, json_text(file, "path"), tending);
    return error;
}
