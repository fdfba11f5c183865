#include "agent/durable.h"

#include <fcntl.h>
#include <limits.h>

#include "base/proc.h"

static struct error *unwritable(const char *folder, const char *name)
{
    return error_new(ERROR_OS, "cannot write '%s/%s': %m; check its disk and permissions", folder,
                     name);
}

struct error *durable_rename(const char *folder, const char *from, const char *to)
{
    SCOPED(fd) int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent >= 0 && renameat(parent, from, parent, to) == 0 && fsync(parent) == 0
               ? NULL
               : unwritable(folder, to);
}

struct error *durable_write(const char *folder, const char *name, const json_t *value)
{
    char draft[NAME_MAX + 1], path[PATH_MAX];
    snprintf(draft, sizeof(draft), "%s~", name);
    snprintf(path, sizeof(path), "%s/%s", folder, draft);
    SCOPED(memory) char *text = json_dumps(value, JSON_COMPACT);
    if (!text)
        return error_no_memory();
    unlink(path);
    SCOPED(fd) int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 && dprintf(file, "%s\n", text) > 0 && fsync(file) == 0)
        return durable_rename(folder, draft, name);
    struct error *error = unwritable(folder, name);
    unlink(path);
    return error;
}

json_t *durable_read(const char *folder, const char *name)
{
    SCOPED(memory) char *text = proc_read(NULL, "%s/%s", folder, name);
    return text ? json_loads(text, 0, NULL) : NULL;
}
