#include "console/fleet/node_report.h"

#include <ctype.h>
#include <inttypes.h>
#include <xxhash.h>

#define MOST_GPUS 64 // the bits of a mask
#define MOST_PROCESSES 1024
#define MOST_PODS 512
#define MOST_REASONS 32
#define MOST_WATCH_BYTES 4096
#define NAME_SIZE 253
#define SENTENCE_SIZE 1024

enum field_type {
    NAME,
    SENTENCE,
    WHOLE,
    NUMBER,
    LABELS,
    GPU_LIST
};

struct field {
    const char *name;
    enum field_type type;
};

static const struct field gpu_fields[] = {
    {"index", WHOLE},
    {"uuid", NAME},
    {"name", NAME},
    {"utilization", NUMBER},
    {"memory_used_bytes", WHOLE},
    {"memory_bytes", WHOLE},
    {"temperature_c", NUMBER},
    {0},
};

static const struct field process_fields[] = {
    {"pid", WHOLE}, {"command", SENTENCE}, {"rank", WHOLE},    {"job", NAME}, {"container", NAME},
    {"pod", NAME},  {"namespace", NAME},   {"gpus", GPU_LIST}, {0},
};

static const struct field pod_fields[] = {
    {"name", NAME},     {"namespace", NAME}, {"uid", NAME},
    {"phase", NAME},    {"labels", LABELS},  {"exit_reason", SENTENCE},
    {"exit_us", WHOLE}, {"owner", SENTENCE}, {0},
};

void buffer_json(struct buffer *buffer, const json_t *value)
{
    json_print(buffer, value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
}

static bool is_plain(const char *text, size_t most)
{
    size_t size = 0;
    while (text[size] && !iscntrl((unsigned char)text[size]))
        size++;
    return !text[size] && size <= most;
}

bool label_is_valid(const char *key, const json_t *value)
{
    // Kubernetes allows a prefix of 253, a slash and a name of 63.
    return *key && is_plain(key, NAME_SIZE + 64) && json_is_string(value) &&
           is_plain(json_string_value(value), NAME_SIZE);
}

/** Control characters would upset terminals, and the lines of `places`. */
static json_t *clean_text(json_t *value, size_t most)
{
    const char *text = json_string_value(value);
    if (!text)
        return json_null();
    if (strlen(text) == json_string_length(value) && is_plain(text, most))
        return json_incref(value);
    return json_plain_text(text, most);
}

static json_t *clean_labels(json_t *labels)
{
    json_t *clean = json_object(), *value;
    const char *key;
    json_object_foreach (labels, key, value)
        if (json_object_size(clean) < MOST_LABELS && label_is_valid(key, value))
            json_object_set(clean, key, value);
    return clean;
}

static json_t *clean_value(json_t *value, enum field_type type)
{
    switch (type) {
    case NAME:
        return clean_text(value, NAME_SIZE);
    case SENTENCE:
        return clean_text(value, SENTENCE_SIZE);
    case WHOLE:
        return json_is_integer(value) ? json_incref(value) : json_null();
    case NUMBER:
        return json_is_number(value) ? json_incref(value) : json_null();
    case LABELS:
        return clean_labels(value);
    case GPU_LIST:
        break;
    }
    json_t *indexes = json_array();
    for (size_t i = 0; i < MIN(json_array_size(value), MOST_GPUS); i++)
        if (json_is_integer(json_array_get(value, i)))
            json_array_append(indexes, json_array_get(value, i));
    return indexes;
}

static json_t *clean_list(const json_t *body, const char *key, const struct field *fields,
                          size_t most, json_t *reasons)
{
    const json_t *list = json_object_get(body, key);
    json_t *clean = json_array();
    for (size_t i = 0; i < MIN(json_array_size(list), most); i++) {
        const json_t *item = json_array_get(list, i);
        json_t *object = json_is_object(item) ? json_object() : NULL;
        for (const struct field *field = fields; object && field->name; field++)
            json_object_set_new_nocheck(
                object, field->name, clean_value(json_object_get(item, field->name), field->type));
        json_array_append_new(clean, object);
    }
    size_t lost = json_array_size(list) - json_array_size(clean);
    if (lost)
        json_array_append_new(
            reasons,
            json_sprintf("%zu of its %s are not listed: the limit is %zu", lost, key, most));
    return clean;
}

static const char *text_or_empty(const json_t *object, const char *key)
{
    return json_text(object, key) ?: "";
}

/** `places` maps "namespace\tpod\tjob" to whether it has processes. */
static void add_place(json_t *places, const char *namespace, const char *pod, const char *job,
                      bool has_processes)
{
    char key[4 * NAME_SIZE];
    snprintf(key, sizeof(key), "%s\t%s\t%s", namespace, pod, job);
    if (*pod || *job)
        json_object_set_new(places, key, json_boolean(has_processes));
}

static void write_places(const json_t *processes, const json_t *pods, struct buffer *out)
{
    SCOPED(json_t) json_t *places = json_object();
    size_t i;
    json_t *item;
    json_array_foreach (pods, i, item)
        add_place(places, text_or_empty(item, "namespace"), text_or_empty(item, "name"), "", false);
    json_array_foreach (processes, i, item) {
        const char *namespace = text_or_empty(item, "namespace"), *pod = text_or_empty(item, "pod");
        add_place(places, namespace, pod, "", true);
        add_place(places, namespace, pod, text_or_empty(item, "job"), true);
    }
    const char *key;
    json_object_foreach (places, key, item)
        buffer_printf(out, "%d\t%s\n", json_is_true(item), key);
}

bool place_next(char **places, struct place *out)
{
    char *line = strsep(places, "\n");
    if (!line || !*line)
        return false;
    out->has_processes = *strsep(&line, "\t") == '1';
    out->namespace = strsep(&line, "\t") ?: "";
    out->pod = strsep(&line, "\t") ?: "";
    out->job = line ?: "";
    return true;
}

static uint64_t gpus_used(const json_t *process, const json_t *gpus)
{
    uint64_t mask = 0;
    size_t i, position;
    json_t *index, *gpu;
    json_array_foreach (json_object_get(process, "gpus"), i, index)
        json_array_foreach (gpus, position, gpu)
            if (json_equal(index, json_object_get(gpu, "index")))
                mask |= UINT64_C(1) << position;
    return mask;
}

/** Adds to a member of the item's namespace. */
static void tally(json_t *tenants, const json_t *item, const char *key, uint64_t gpus)
{
    const char *namespace = text_or_empty(item, "namespace");
    if (!*namespace)
        return;
    if (!json_object_get(tenants, namespace))
        json_object_set_new(tenants, namespace, json_object());
    json_t *tenant = json_object_get(tenants, namespace);
    json_object_set_new(tenant, key, json_integer(json_whole(tenant, key) + 1));
    json_object_set_new(tenant, "gpus", json_integer(json_whole(tenant, "gpus") | gpus));
}

static void write_tenants(const json_t *processes, const json_t *pods, const json_t *gpus,
                          struct buffer *out)
{
    SCOPED(json_t) json_t *tenants = json_object();
    size_t i;
    json_t *item;
    json_array_foreach (processes, i, item)
        tally(tenants, item, "processes", gpus_used(item, gpus));
    json_array_foreach (pods, i, item)
        tally(tenants, item, "pods", 0);
    const char *namespace;
    json_object_foreach (tenants, namespace, item)
        buffer_printf(out, "%s\t%lld %lld %" PRIx64 "\n", namespace, json_whole(item, "processes"),
                      json_whole(item, "pods"), (uint64_t)json_whole(item, "gpus"));
}

static const char *known_health(const json_t *body)
{
    static const char *const known[] = {"healthy", "warning", "fault"};
    const char *health = json_text(body, "health") ?: known[0];
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(health, known[i]) == 0)
            return known[i];
    return NULL;
}

#define TEXTS_OF(report)                                                                           \
    {                                                                                              \
        &(report)->version, &(report)->reasons, &(report)->watch, &(report)->labels,               \
            &(report)->processes, &(report)->pods, &(report)->gpus, &(report)->tenants,            \
            &(report)->places                                                                      \
    }

struct error *node_report_read(const json_t *body, struct node_report *out)
{
    *out = (struct node_report){.health = known_health(body)};
    if (!out->health)
        return error_new(ERROR_USAGE, "unknown health; report healthy, warning or fault");

    SCOPED(json_t) json_t *reasons = json_array();
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(body, "reasons"), i, item)
        if (i < MOST_REASONS && json_is_string(item))
            json_array_append_new(reasons, clean_text(item, SENTENCE_SIZE));
    SCOPED(json_t) json_t *gpus = clean_list(body, "gpus", gpu_fields, MOST_GPUS, reasons);
    SCOPED(json_t) json_t *pods = clean_list(body, "pods", pod_fields, MOST_PODS, reasons);
    SCOPED(json_t)
    json_t *processes = clean_list(body, "processes", process_fields, MOST_PROCESSES, reasons);
    SCOPED(json_t) json_t *version = clean_text(json_object_get(body, "version"), NAME_SIZE);
    SCOPED(json_t) json_t *labels = clean_labels(json_object_get(body, "labels"));
    size_t lost = json_object_size(json_object_get(body, "labels")) - json_object_size(labels);
    if (lost)
        json_array_append_new(reasons,
                              json_sprintf("%zu of its labels are invalid, or over the limit of %d",
                                           lost, MOST_LABELS));

    json_t *watch = json_object_get(body, "watch");
    if (json_is_object(watch) && json_dumpb(watch, NULL, 0, JSON_COMPACT) <= MOST_WATCH_BYTES)
        json_print(&out->watch, watch, JSON_COMPACT);
    else
        buffer_text(&out->watch, "null");
    buffer_json(&out->version, version);
    buffer_json(&out->reasons, reasons);
    buffer_json(&out->labels, labels);
    buffer_json(&out->processes, processes);
    buffer_json(&out->pods, pods);
    json_array_foreach (gpus, i, item) {
        buffer_json(&out->gpus, item);
        buffer_text(&out->gpus, "\n");
    }
    write_places(processes, pods, &out->places);
    write_tenants(processes, pods, gpus, &out->tenants);
    out->process_count = json_array_size(processes);
    out->pod_count = json_array_size(pods);

    struct buffer *texts[] = TEXTS_OF(out);
    for (i = 0; i < COUNT_OF(texts); i++) {
        buffer_string(texts[i]);
        if (texts[i]->failed)
            return error_no_memory();
        if (texts[i] != &out->reasons && texts[i] != &out->watch && texts[i] != &out->gpus)
            out->hash = XXH3_64bits_withSeed(texts[i]->data, texts[i]->size, out->hash);
    }
    return NULL;
}

void scoped_node_report(struct node_report *report)
{
    struct buffer *texts[] = TEXTS_OF(report);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_free(texts[i]);
}
