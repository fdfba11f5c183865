// Nodes as callers see them. A list is spliced from stored texts: parsing a thousand reports only
// to print them again would take ten times as long.
#include "console/fleet/fleet.h"
#include "console/fleet/node_report.h"

#define LIGHT_COLUMNS                                                                              \
    "SELECT name, joined_us, seen_us, offline_us, health, process_count, pod_count, admin_labels," \
    " version, reasons, watch, tenants, own_labels, gpus"
#define ALL_COLUMNS LIGHT_COLUMNS ", processes, pods"
#define PAGE                                                                                       \
    " FROM nodes WHERE name > $1 AND $2 IN ('', " HEALTH_AT("$3") ") ORDER BY name LIMIT $4"

#define HEALTHS "healthy warning fault offline"
#define ROWS_AT_ONCE 128 // so that the same memory serves for all of a long list
#define MOST_LISTED 20000
#define MOST_LISTED_IN_DETAIL 2000

/** How much of a node a caller may see. */
struct share {
    bool is_visible;
    json_int_t processes, pods;
    uint64_t gpus;
};

static struct share share_of(const json_t *row, const struct caller *caller)
{
    if (!is_limited(caller))
        return (struct share){true, json_whole(row, "process_count"), json_whole(row, "pod_count"),
                              UINT64_MAX};
    struct share share = {0};
    SCOPED(memory) char *tenants = strdup(json_text(row, "tenants"));
    for (char *rest = tenants, *line; (line = strsep(&rest, "\n")) && *line;) {
        if (!caller_may_see(caller, strsep(&line, "\t")))
            continue;
        share.is_visible = true;
        share.processes += strtoll(line, &line, 10);
        share.pods += strtoll(line, &line, 10);
        share.gpus |= strtoull(line, &line, 16);
    }
    return share;
}

static json_t *parse_column(const json_t *row, const char *column)
{
    return json_loads(json_text(row, column), JSON_DECODE_ANY, NULL);
}

static json_t *merged_labels(const json_t *row)
{
    json_t *labels = parse_column(row, "own_labels");
    json_object_update_new(labels, parse_column(row, "admin_labels"));
    return labels;
}

static void write_member(struct buffer *out, const char *key, const char *json)
{
    buffer_text(out, ",\"");
    buffer_text(out, key);
    buffer_text(out, "\":");
    buffer_text(out, json);
}

static void write_gpus(struct buffer *out, const char *lines, uint64_t mask)
{
    write_member(out, "gpus", "[");
    const char *comma = "";
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1, mask >>= 1)
        if (mask & 1) {
            buffer_text(out, comma);
            buffer_append(out, lines, end - lines);
            comma = ",";
        }
    buffer_text(out, "]");
}

static void write_labels(struct buffer *out, const json_t *row)
{
    write_member(out, "admin_labels", json_text(row, "admin_labels"));
    if (json_has_text(row, "admin_labels", "{}")) {
        write_member(out, "labels", json_text(row, "own_labels"));
        return;
    }
    SCOPED(json_t) json_t *labels = merged_labels(row);
    write_member(out, "labels", "");
    buffer_json(out, labels);
}

static void write_visible(struct buffer *out, const json_t *row, const char *column,
                          const struct caller *caller)
{
    if (!json_text(row, column))
        return;
    write_member(out, column, is_limited(caller) ? "" : json_text(row, column));
    if (!is_limited(caller))
        return;
    SCOPED(json_t) json_t *items = parse_column(row, column);
    for (size_t i = json_array_size(items); i-- > 0;)
        if (!caller_may_see(caller, json_text(json_array_get(items, i), "namespace")))
            json_array_remove(items, i);
    buffer_json(out, items);
}

static void write_node(struct buffer *out, const json_t *row, const struct caller *caller,
                       const struct share *share)
{
    bool is_offline = json_whole(row, "offline_us") < db_now();
    json_int_t seen = json_whole(row, "seen_us");
    buffer_printf(out,
                  "{\"name\":\"%s\",\"health\":\"%s\",\"joined_us\":%lld,\"process_count\":%lld,"
                  "\"pod_count\":%lld,\"seen_us\":",
                  json_text(row, "name"), is_offline ? "offline" : json_text(row, "health"),
                  json_whole(row, "joined_us"), share->processes, share->pods);
    if (seen)
        buffer_printf(out, "%lld", seen);
    else
        buffer_text(out, "null");
    write_member(out, "version", json_text(row, "version"));
    write_member(out, "reasons",
                 !seen                ? "[\"its agent has joined, but not reported yet\"]"
                 : is_offline         ? "[\"its agent has stopped reporting\"]"
                 : is_limited(caller) ? "[]"
                                      : json_text(row, "reasons"));
    write_gpus(out, json_text(row, "gpus"), share->gpus);
    if (is_limited(caller)) {
        buffer_text(out, ",\"labels\":{},\"admin_labels\":{},\"watch\":null");
    } else {
        write_labels(out, row);
        write_member(out, "watch", json_text(row, "watch"));
    }
    write_visible(out, row, "processes", caller);
    write_visible(out, row, "pods", caller);
    buffer_text(out, "}");
}

static struct error *answer_text(struct call *call, const struct buffer *text)
{
    return text->failed ? error_no_memory()
                        : call_answer_bytes(call, 200, "application/json", text->data, text->size);
}

struct error *handle_nodes(struct call *call)
{
    bool has_details = strcmp(request_text(call->query, "details") ?: "", "true") == 0;
    int64_t most = has_details ? MOST_LISTED_IN_DETAIL : MOST_LISTED, limit = most;
    const char *health = "";
    struct error *error = request_integer(call->query, "limit", 1, most, &limit)
                              ?: query_choice(call, "health", HEALTHS, &health);
    SCOPED(buffer) struct buffer text = {0};
    buffer_text(&text, "[");
    char after[POLL_KEY_SIZE];
    snprintf(after, sizeof(after), "%s", request_text(call->query, "after") ?: "");
    for (bool has_more = true; !error && has_more && limit > 0;) {
        SCOPED(json_t) json_t *rows = NULL;
        error = db_rows(call->db, &rows, has_details ? ALL_COLUMNS PAGE : LIGHT_COLUMNS PAGE,
                        "ssIi", after, health, db_now(), ROWS_AT_ONCE);
        has_more = json_array_size(rows) == ROWS_AT_ONCE;
        for (size_t i = 0; i < json_array_size(rows) && limit > 0; i++) {
            const json_t *row = json_array_get(rows, i);
            snprintf(after, sizeof(after), "%s", json_text(row, "name"));
            struct share share = share_of(row, &call->caller);
            if (!share.is_visible)
                continue;
            buffer_text(&text, text.size > 1 ? "," : "");
            write_node(&text, row, &call->caller, &share);
            limit--;
        }
    }
    buffer_text(&text, "]");
    return error ?: answer_text(call, &text);
}

struct error *no_such_node(const char *name)
{
    return error_new(ERROR_NOT_FOUND, "there is no node '%s' that you may see; list the nodes",
                     name);
}

static struct error *write_named(struct db *db, const struct caller *caller, const char *name,
                                 struct buffer *out)
{
    SCOPED(json_t) json_t *row = NULL;
    struct error *error = db_row(db, &row, ALL_COLUMNS " FROM nodes WHERE name = $1", "s", name);
    if (error)
        return error;
    struct share share = row ? share_of(row, caller) : (struct share){0};
    if (!share.is_visible)
        return no_such_node(name);
    write_node(out, row, caller, &share);
    return NULL;
}

struct error *handle_node(struct call *call)
{
    SCOPED(buffer) struct buffer text = {0};
    return write_named(call->db, &call->caller, call->ids[0], &text) ?: answer_text(call, &text);
}

#define LABELLED                                                                                   \
    "SELECT name, " HEALTH_AT("$1") " AS health, own_labels, admin_labels, watch AS watch_json"    \
                                    " FROM nodes"

struct error *nodes_labelled(struct db *db, const char *name, json_t **nodes)
{
    struct error *error =
        name ? db_rows(db, nodes, LABELLED " WHERE name = $2", "Is", db_now(), name)
             : db_rows(db, nodes, LABELLED " ORDER BY name", "I", db_now());
    if (error)
        return error;
    size_t i;
    json_t *node;
    json_array_foreach (*nodes, i, node) {
        json_object_set_new(node, "labels", merged_labels(node));
        json_object_del(node, "own_labels");
        json_object_del(node, "admin_labels");
    }
    return NULL;
}
