#include "process/cgroup.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/proc.h"

static bool lists(char *list, const char *wanted)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, wanted) == 0)
            return true;
    return false;
}

// Each line is ID:CONTROLLERS:PATH, with no controllers for version 2.
static const char *find_path(char *groups, const char *controller, bool *version_1)
{
    const char *unified = NULL;
    for (char *line; (line = strsep(&groups, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            unified = line;
        *version_1 = line && lists(controllers, controller);
        if (*version_1)
            return line;
    }
    return unified;
}

// mountinfo writes blanks and backslashes as \ooo.
static void unescape(char *text)
{
    for (char *at = text; (at = strchr(at, '\\')); at++) {
        if (strspn(at + 1, "01234567") < 3 || strncmp(at + 1, "000", 3) == 0 || at[1] > '3')
            continue;
        *at = (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0');
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

bool cgroup_parse(char *groups, char *mounts, const char *controller, struct cgroup *out)
{
    const char *path = find_path(groups, controller, &out->version_1);
    // Each line is ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS
    for (char *line; path && (line = strsep(&mounts, "\n"));) {
        const char *type = strstr(line, out->version_1 ? " - cgroup " : " - cgroup2 ");
        if (!type || (out->version_1 && !lists(strrchr(type, ' ') + 1, controller)))
            continue;
        for (int i = 0; i < 3; i++)
            strsep(&line, " ");
        char *root = strsep(&line, " "), *point = strsep(&line, " ");
        if (!point)
            continue;
        unescape(root);
        unescape(point);
        size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
        if (strncmp(path, root, shared) != 0 || (path[shared] && path[shared] != '/') ||
            strncmp(path + shared, "/..", 3) == 0)
            continue;
        const char *rest = strcmp(path + shared, "/") == 0 ? "" : path + shared;
        out->mount_length = strlen(point);
        return snprintf(out->folder, sizeof(out->folder), "%s%s", point, rest) < PATH_MAX;
    }
    return false;
}

bool cgroup_find(pid_t pid, const char *controller, struct cgroup *out)
{
    SCOPED(memory) char *groups = proc_read(NULL, "/proc/%d/cgroup", pid);
    SCOPED(memory) char *mounts = proc_read(NULL, "/proc/self/mountinfo");
    return cgroup_parse(groups, mounts, controller, out);
}

bool cgroup_ascend(struct cgroup *group)
{
    char *slash = strrchr(group->folder + group->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash;
}

bool cgroup_is_frozen(pid_t pid)
{
    struct cgroup group;
    if (cgroup_find(pid, "freezer", &group) && group.version_1) {
        SCOPED(memory) char *state = proc_read(NULL, "%s/freezer.state", group.folder);
        if (state && state[0] == 'F') // FROZEN or FREEZING
            return true;
    }
    if (!cgroup_find(pid, "unified", &group))
        return false;
    SCOPED(memory) char *events = proc_read(NULL, "%s/cgroup.events", group.folder);
    return proc_number(events, "frozen", 0);
}
