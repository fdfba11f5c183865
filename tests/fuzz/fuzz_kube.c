// What Kubernetes's API server answers: each input as it is, and as members of a valid pod.
#include <string.h>

#include "agent/kube/events.h"
#include "agent/kube/pods.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Each % stands for the input's next line.
static const char event[] =
    "{'type':'%','object':{'metadata':{'resourceVersion':'1%','uid':'a%','name':'b%',"
    "'namespace':'c%','labels':{'%':'%'},'annotations':{'kubernetes.io/config.mirror':'%'},"
    "'ownerReferences':[{'controller':true,'name':'%'}],'deletionGracePeriodSeconds':3%,"
    "'deletionTimestamp':'2026-01-01T00:00:0%'},'status':{'phase':'%','reason%':'%','message':'%',"
    "'conditions':[{'type':'DisruptionTarget','status':'True%','message':'%'}],"
    "'containerStatuses':[{'name':'d%','containerID':'r://%','state%':{'terminated':"
    "{'exitCode':1%,'reason':'%','finishedAt':'%'}},'lastState':{'terminated':{}}}]}}}\n";

static void put(void *pods, const json_t *object, bool is_deleted)
{
    pods_put(pods, object, is_deleted);
}

static void fill_in(char **lines, struct buffer *text)
{
    for (const char *at = event; *at; at++)
        if (*at == '%')
            buffer_text(text, strsep(lines, "\n") ?: "");
        else
            buffer_append(text, *at == '\'' ? "\"" : at, 1);
}

static void check(const struct pods *pods)
{
    SCOPED(json_t) json_t *rows = pods_rows(pods, SIZE_MAX);
    VECTOR_EACH (pod, &pods->all) {
        struct pod_cgroup group = {0};
        struct kube_place place;
        memcpy(group.uid, pod->uid, sizeof(group.uid));
        if (!pods_place(pods, &group, &place) || strpbrk(place.pod, "/_") ||
            strpbrk(place.namespace, "/_"))
            abort();
    }
    for (size_t i = 0; i < pods->all.count; i++)
        if (!json_object_get(json_array_get(rows, i), "exit_reason"))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pods pods = {.folder = -1};
    struct feed_listener listener = {.put = put, .context = &pods};
    struct events events = {.listener = &listener};
    SCOPED(memory) char *lines = strndup((const char *)data, size), *next = NULL;
    for (char *rest = lines; rest; events_reset(&events)) {
        SCOPED(buffer) struct buffer text = {0};
        fill_in(&rest, &text);
        size_t first = size % text.size;
        events_take(&events, text.data, first);
        events_take(&events, text.data + first, text.size - first);
    }
    events_take(&events, data, size);
    events_reset(&events);
    check(&pods);

    pods_begin_list(&pods);
    buffer_append(&events.unread, data, size);
    error_free(events_read_page(&events, &next));
    pods_end_list(&pods);
    check(&pods);
    events_reset(&events);
    pods_free(&pods);
    return 0;
}
