#include "process/pod_cgroup.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/words.h"

#define HEX "0123456789abcdef"
#define SHORTEST_UID 32 // a static pod's has no dashes

static bool copy_uid(const char *text, const char *ending, char uid[POD_UID_SIZE])
{
    size_t size = strspn(text, HEX "-_");
    if (size < SHORTEST_UID || size >= POD_UID_SIZE || strcmp(text + size, ending) != 0)
        return false;
    for (size_t i = 0; i < size; i++)
        uid[i] = text[i] == '_' ? '-' : text[i];
    uid[size] = '\0';
    return true;
}

// The cgroupfs driver makes kubepods[/CLASS]/podUID, and ".." stands for what our own namespace
// hides. systemd's makes [ROOT-]kubepods[-CLASS]-podUID.slice, with underscores for dashes.
static bool read_pod(const char *parent, const char *name, char uid[POD_UID_SIZE])
{
    static const char *const parents[] = {"kubepods", "burstable", "besteffort", ".."};
    for (size_t i = 0; i < COUNT_OF(parents); i++)
        if (strcmp(parent, parents[i]) == 0 && starts_with(name, "pod"))
            return copy_uid(name + strlen("pod"), "", uid);
    const char *last = strrchr(name, '-');
    return last && strstr(name, "kubepods-") && starts_with(last, "-pod") &&
           copy_uid(last + strlen("-pod"), ".slice", uid);
}

// ID or RUNTIME-ID[.scope]; but crio-conmon-ID is the container's supervisor.
static void read_container(const char *name, char id[CONTAINER_ID_SIZE])
{
    const char *dash = strrchr(name, '-'), *start = dash ? dash + 1 : name;
    if (!*id && strspn(start, HEX) == CONTAINER_ID_SIZE - 1 && !strstr(name, "conmon"))
        snprintf(id, CONTAINER_ID_SIZE, "%.*s", CONTAINER_ID_SIZE - 1, start);
}

// A runtime that ignores systemd's driver makes one group of SLICE:RUNTIME:ID.
static void read_path(char *path, struct pod_cgroup *out)
{
    const char *parent = "";
    bool is_users = false; // whoever logs in names the groups in there
    for (const char *name; (name = strsep(&path, "/:")); parent = name) {
        is_users |= strcmp(name, "user.slice") == 0;
        if (*out->uid || is_users || !read_pod(parent, name, out->uid))
            read_container(name, out->container_id);
        else // the node itself may be a container
            *out->container_id = '\0';
    }
}

// Each line is ID:CONTROLLERS:PATH. The kernel allows no line break in a group's name.
bool pod_cgroup_parse(const char *groups, struct pod_cgroup *out)
{
    SCOPED(memory) char *copy = strdup(groups);
    *out = (struct pod_cgroup){0};
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        struct pod_cgroup found = {0};
        char *path = strchr(line, '/');
        if (path)
            read_path(path, &found);
        if (*out->uid && !*found.uid)
            continue;
        if (*out->uid && strcmp(out->uid, found.uid) != 0) { // no kubelet did that
            *out = (struct pod_cgroup){0};
            return false;
        }
        if (!*out->container_id || (*found.uid && !*out->uid))
            *out = found;
    }
    return *out->uid;
}
