#include "agent/kube/pods.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"

#define KEEP_TIME (1800 * SECOND)
#define MOST_GONE 100
#define MOST_PODS 20000 // Kubernetes keeps 12,500 finished ones in a whole cluster
#define MOST_LABELS 256
#define STATIC_UID_LENGTH 32

/** Names become file names, so they are held to Kubernetes's own rules. */
static const char *name_in(const json_t *object, const char *key, size_t size)
{
    const char *name = json_text(object, key) ?: "";
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.");
    return length && length < size && !name[length] ? name : NULL;
}

json_t *labels_of(const json_t *object)
{
    json_t *labels = json_object(), *value;
    const char *key;
    json_object_foreach (json_object_get(json_object_get(object, "metadata"), "labels"), key, value)
        if (json_is_string(value) && json_object_size(labels) < MOST_LABELS)
            json_object_set_new(labels, key, json_string(json_string_value(value)));
    return labels;
}

static json_t *owner_of(const json_t *metadata)
{
    const json_t *owners = json_object_get(metadata, "ownerReferences");
    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *owner = json_array_get(owners, i);
        if (json_is_true(json_object_get(owner, "controller")))
            return json_sprintf("%.63s/%.253s", json_text(owner, "kind") ?: "?",
                                json_text(owner, "name") ?: "?");
    }
    return NULL;
}

// An id is written RUNTIME://ID.
static json_t *containers_of(const json_t *status)
{
    static const char *const lists[] = {"containerStatuses", "initContainerStatuses",
                                        "ephemeralContainerStatuses"};
    json_t *names = json_object();
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const json_t *list = json_object_get(status, lists[i]);
        for (size_t j = 0; j < json_array_size(list); j++) {
            const json_t *container = json_array_get(list, j);
            const char *id = strrchr(json_text(container, "containerID") ?: "", '/');
            if (id && id[1])
                json_object_set_new(names, id + 1,
                                    json_string(name_in(container, "name", KUBE_LABEL_SIZE)));
        }
    }
    return names;
}

// A pod's name is cut where a file's name can hold no more.
static void name_file(const struct pod *pod, char name[NAME_MAX + 1])
{
    const char *namespace = json_text(pod->row, "namespace");
    int room = NAME_MAX - strlen(namespace) - strlen("_") - POD_UID_SIZE;
    snprintf(name, NAME_MAX + 1, "%s_%.*s_%s", namespace, room, json_text(pod->row, "name"),
             *pod->static_uid ? pod->static_uid : pod->uid);
}

static void drop(struct pods *pods, struct pod *pod)
{
    char name[NAME_MAX + 1];
    name_file(pod, name);
    unlinkat(pods->folder, name, 0);
    json_decref(pod->row);
    json_decref(pod->containers);
    memmove(pod, pod + 1, (pods->all.items + --pods->all.count - pod) * sizeof(*pod));
}

static void note_ending(struct pod *pod, struct ending ending)
{
    if (!ending.weight || ending.weight < pod->ending.weight)
        return;
    bool is_same = strcmp(ending.reason, pod->ending.reason) == 0;
    if (!ending.time_us)
        ending.time_us = is_same ? pod->ending.time_us : clock_read(CLOCK_REALTIME) / MICROSECOND;
    pod->ending = ending;
}

static void note_gone(struct pod *pod)
{
    note_ending(pod, (struct ending){ENDING_DELETED, "Deleted", 0});
    pod->gone_since = clock_now();
}

static struct pod *find(const struct pods *pods, const char *uid)
{
    VECTOR_EACH (pod, &pods->all)
        if (strcmp(pod->uid, uid) == 0)
            return pod;
    return NULL;
}

static bool is_over(const struct pod *pod)
{
    return pod->gone_since || json_has_text(pod->row, "phase", "Succeeded") ||
           json_has_text(pod->row, "phase", "Failed");
}

static void make_room(struct pods *pods)
{
    struct pod *oldest = NULL;
    VECTOR_EACH (pod, &pods->all)
        if ((!oldest || pod->ending.time_us < oldest->ending.time_us) && is_over(pod))
            oldest = pod;
    if (oldest)
        drop(pods, oldest);
    else
        pods->has_refused = true;
}

static struct pod *add(struct pods *pods, const json_t *metadata, json_t *row)
{
    if (pods->all.count == MOST_PODS && !pods->has_refused && !is_over(&(struct pod){.row = row}))
        make_room(pods);
    if (pods->all.count == MOST_PODS || !vector_reserve(&pods->all, pods->all.count + 1))
        return NULL;
    struct pod *pod = &pods->all.items[pods->all.count++];
    *pod = (struct pod){.row = json_incref(row)};
    snprintf(pod->uid, sizeof(pod->uid), "%s", json_text(row, "uid"));
    const char *mirrored = name_in(json_object_get(metadata, "annotations"),
                                   "kubernetes.io/config.mirror", STATIC_UID_LENGTH + 1);
    snprintf(pod->static_uid, sizeof(pod->static_uid), "%s", mirrored ?: "");
    char name[NAME_MAX + 1];
    name_file(pod, name);
    mknodat(pods->folder, name, S_IFREG | S_IRUSR, 0);
    return pod;
}

void pods_put(struct pods *pods, const json_t *object, bool is_deleted)
{
    const json_t *metadata = json_object_get(object, "metadata");
    const json_t *status = json_object_get(object, "status");
    const char *uid = name_in(metadata, "uid", POD_UID_SIZE);
    const char *name = name_in(metadata, "name", KUBE_NAME_SIZE);
    const char *namespace = name_in(metadata, "namespace", KUBE_LABEL_SIZE);
    if (!uid || !name || !namespace)
        return;
    SCOPED(json_t)
    json_t *row = json_pack("{ss ss ss ss? so so?}", "name", name, "namespace", namespace, "uid",
                            uid, "phase", json_text(status, "phase"), "labels", labels_of(object),
                            "owner", owner_of(metadata));
    struct pod *pod = row ? find(pods, uid) ?: add(pods, metadata, row) : NULL;
    if (!pod)
        return;
    json_t *containers = containers_of(status);
    json_decref(pod->row);
    json_decref(pod->containers);
    pod->row = TAKE(row);
    pod->containers = containers;
    pod->is_listed = true;
    if (pod->gone_since) // a cache that lagged had left it out of a list
        pod->ending = (struct ending){0};
    pod->gone_since = 0;
    note_ending(pod, ending_of(object, &pod->history));
    if (is_deleted) {
        note_gone(pod);
        pods_expire(pods, clock_now());
    }
}

void pods_begin_list(struct pods *pods)
{
    pods->has_refused = false;
    VECTOR_EACH (pod, &pods->all)
        pod->is_listed = false;
}

void pods_end_list(struct pods *pods)
{
    VECTOR_EACH (pod, &pods->all)
        if (!pod->is_listed && !pod->gone_since)
            note_gone(pod);
    pods_expire(pods, clock_now());
}

/** Where there are too many, those that did not fail go first, then the oldest. */
static bool goes_before(const struct pod *one, const struct pod *other)
{
    bool has_failed = one->ending.weight == ENDING_FAILED;
    return has_failed != (other->ending.weight == ENDING_FAILED)
               ? !has_failed
               : one->gone_since < other->gone_since;
}

void pods_expire(struct pods *pods, int64_t now)
{
    for (size_t i = pods->all.count; i-- > 0;)
        if (pods->all.items[i].gone_since && now - pods->all.items[i].gone_since > KEEP_TIME)
            drop(pods, &pods->all.items[i]);
    for (;;) {
        struct pod *first = NULL;
        size_t gone = 0;
        VECTOR_EACH (pod, &pods->all) {
            gone += pod->gone_since != 0;
            if (pod->gone_since && (!first || goes_before(pod, first)))
                first = pod;
        }
        if (gone <= MOST_GONE)
            return;
        drop(pods, first);
    }
}

// Anyone may annotate a pod as the mirror of another, but only the kubelet lists its containers.
static const struct pod *find_mirror(const struct pods *pods, const struct pod_cgroup *group)
{
    VECTOR_EACH (pod, &pods->all)
        if (strcmp(pod->static_uid, group->uid) == 0 &&
            json_object_get(pod->containers, group->container_id))
            return pod;
    return NULL;
}

bool pods_place(const struct pods *pods, const struct pod_cgroup *group, struct kube_place *out)
{
    const struct pod *pod = find(pods, group->uid) ?: find_mirror(pods, group);
    if (!pod)
        return false;
    snprintf(out->namespace, sizeof(out->namespace), "%s", json_text(pod->row, "namespace"));
    snprintf(out->pod, sizeof(out->pod), "%s", json_text(pod->row, "name"));
    snprintf(out->uid, sizeof(out->uid), "%s", pod->uid);
    const char *container = json_text(pod->containers, group->container_id);
    if (container)
        snprintf(out->container, sizeof(out->container), "%s", container);
    return true;
}

static json_t *row_of(const struct pod *pod)
{
    json_t *row = json_deep_copy(pod->row);
    const struct ending *ending = &pod->ending;
    json_object_set_new(row, "exit_reason",
                        ending->weight ? json_string(ending->reason) : json_null());
    json_object_set_new(row, "exit_us",
                        ending->weight ? json_integer(ending->time_us) : json_null());
    if (pod->gone_since)
        json_object_set_new(row, "phase", json_string("Deleted"));
    return row;
}

struct place_in_list {
    const struct pod *pod;
    bool is_over, has_just_failed;
    int64_t time_us; // of its end
};

static int by_interest(const void *left, const void *right)
{
    const struct place_in_list *a = left, *b = right;
    return COMPARE(a->is_over, b->is_over)           ?: COMPARE(b->has_just_failed, a->has_just_failed)
           ?: COMPARE(b->time_us, a->time_us) ?: COMPARE(a->pod, b->pod);
}

json_t *pods_rows(const struct pods *pods, size_t most)
{
    int64_t lately_us = (clock_read(CLOCK_REALTIME) - KEEP_TIME) / MICROSECOND;
    SCOPED(vector) VECTOR(struct place_in_list) places = {0};
    VECTOR_EACH (pod, &pods->all) {
        struct place_in_list place = {pod, .is_over = is_over(pod)};
        place.time_us = place.is_over ? pod->ending.time_us : 0;
        place.has_just_failed = pod->ending.weight == ENDING_FAILED && place.time_us > lately_us;
        if (!vector_push(&places, place))
            return NULL;
    }
    vector_sort(&places, by_interest);
    json_t *rows = json_array();
    VECTOR_EACH (place, &places)
        if (json_array_size(rows) < most)
            json_array_append_new(rows, row_of(place->pod));
    return rows;
}

void pods_free(struct pods *pods)
{
    while (pods->all.count)
        drop(pods, &pods->all.items[pods->all.count - 1]);
    vector_free(&pods->all);
}
