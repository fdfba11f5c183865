#include "process/cgroup.h"

#include <glob.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "base/words.h"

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
        if (strspn(at + 1, "01234567") < 3 || starts_with(at + 1, "000") || at[1] > '3')
            continue;
        *at = (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0');
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

static size_t count_ascents(const char *path)
{
    size_t count = 0;
    for (; starts_with(path, "/..") && (!path[3] || path[3] == '/'); path += 3)
        count++;
    return count;
}

// In a cgroup namespace the host's mount is /../../.. and a neighbour /../../NAME: the names of
// the groups above our own are hidden.
static bool locate_from_above(const char *root, const char *point, const char *path,
                              struct cgroup *out)
{
    size_t depth = count_ascents(root), ascents = count_ascents(path);
    if (root[3 * depth] || ascents >= depth || strlen(point) + 2 * depth + strlen(path) >= PATH_MAX)
        return false;
    char *end = stpcpy(out->folder, point);
    for (size_t i = ascents; i < depth; i++)
        end = stpcpy(end, "/*");
    stpcpy(end, strcmp(path, "/") == 0 ? "" : path + 3 * ascents);
    return out->is_pattern = true;
}

bool cgroup_parse(char *groups, char *mounts, const char *controller, struct cgroup *out)
{
    const char *path = find_path(groups, controller, &out->version_1);
    out->is_pattern = false;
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
        out->mount_length = strlen(point);
        if (locate_from_above(root, point, path, out))
            return true;
        size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
        if (strncmp(path, root, shared) != 0 || (path[shared] && path[shared] != '/') ||
            starts_with(path + shared, "/.."))
            continue;
        const char *rest = strcmp(path + shared, "/") == 0 ? "" : path + shared;
        return snprintf(out->folder, sizeof(out->folder), "%s%s", point, rest) < PATH_MAX;
    }
    return false;
}

static bool has_member(const char *folder, pid_t pid)
{
    SCOPED(memory) char *members = proc_read(NULL, "%s/cgroup.procs", folder);
    char line[16];
    snprintf(line, sizeof(line), "%d", pid);
    for (char *rest = members, *member; (member = strsep(&rest, "\n"));)
        if (strcmp(member, line) == 0)
            return true;
    return false;
}

static bool resolve_pattern(pid_t pid, struct cgroup *group)
{
    glob_t folders;
    int failure = glob(group->folder, GLOB_NOESCAPE | GLOB_NOSORT | GLOB_ONLYDIR, NULL, &folders);
    for (size_t i = 0; !failure && group->is_pattern && i < folders.gl_pathc; i++)
        if (has_member(folders.gl_pathv[i], pid))
            group->is_pattern =
                snprintf(group->folder, PATH_MAX, "%s", folders.gl_pathv[i]) >= PATH_MAX;
    globfree(&folders);
    return !group->is_pattern;
}

bool cgroup_find(pid_t pid, const char *controller, struct cgroup *out)
{
    SCOPED(memory) char *groups = proc_read(NULL, "/proc/%d/cgroup", pid);
    SCOPED(memory) char *mounts = proc_read(NULL, "/proc/self/mountinfo");
    return cgroup_parse(groups, mounts, controller, out) &&
           (!out->is_pattern || resolve_pattern(pid, out));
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
