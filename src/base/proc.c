#include "base/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/words.h"

#define FIRST_PID_NAMESPACE 0xeffffffc // its inode, which the kernel fixes

#define FORMAT_PATH(path, format)                                                                  \
    char path[PATH_MAX];                                                                           \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(path, sizeof(path), format, arguments);                                              \
    va_end(arguments)

char *proc_read(size_t *size, const char *path_format, ...)
{
    FORMAT_PATH(path, path_format);
    SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    SCOPED(vector) VECTOR(char) text = {0};
    for (;;) {
        if (!vector_reserve(&text, text.count + 4096))
            return NULL;
        ssize_t got = read(fd, text.items + text.count, text.capacity - text.count - 1);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return NULL;
        text.count += MAX(got, 0);
    }
    text.items[text.count] = '\0';
    if (size)
        *size = text.count;
    return TAKE(text.items);
}

int proc_open(int flags, const char *path_format, ...)
{
    FORMAT_PATH(path, path_format);
    return open(path, flags | O_CLOEXEC);
}

bool proc_list(pid_list *out, const char *path_format, ...)
{
    FORMAT_PATH(path, path_format);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool whole = true;
    for (const struct dirent *entry; whole && (entry = readdir(folder));)
        if (isdigit((unsigned char)entry->d_name[0]))
            whole = vector_push(out, strtol(entry->d_name, NULL, 10));
    closedir(folder);
    vector_sort(out, compare_int32);
    return whole;
}

bool proc_link(char *out, size_t size, const char *path_format, ...)
{
    FORMAT_PATH(path, path_format);
    ssize_t length = readlink(path, out, size - 1);
    out[MAX(length, 0)] = '\0';
    return length > 0;
}

bool proc_visit_files(pid_t pid, const char *prefix, void (*visit)(const char *rest, void *context),
                      void *context)
{
    SCOPED(vector) pid_list fds = {0};
    bool is_readable = proc_list(&fds, "/proc/%d/fd", pid);
    char name[64];
    VECTOR_EACH (fd, &fds)
        if (proc_link(name, sizeof(name), "/proc/%d/fd/%d", pid, *fd) && starts_with(name, prefix))
            visit(name + strlen(prefix), context);
    return is_readable;
}

bool proc_sees_all(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == FIRST_PID_NAMESPACE;
}

const char *proc_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line && *line; line += strcspn(line, "\n"), line += !!*line) {
        size_t gap = strncmp(line, key, length) == 0 ? strspn(line + length, ": \t") : 0;
        if (gap)
            return line + length + gap;
    }
    return NULL;
}

int64_t proc_number(const char *text, const char *key, int64_t absent)
{
    const char *field = proc_field(text, key);
    return field && isdigit((unsigned char)*field) ? strtoll(field, NULL, 10) : absent;
}

uint64_t proc_mask(const char *text, const char *key)
{
    const char *field = proc_field(text, key);
    return field ? strtoull(field, NULL, 16) : 0;
}

int64_t proc_stat_field(const char *stat, int field)
{
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int i = 2; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : 0;
}

char proc_state(const char *status)
{
    const char *field = proc_field(status, "State");
    return field ? *field : '\0';
}

char proc_state_of(pid_t pid)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    return proc_state(status);
}

bool proc_runs(pid_t pid)
{
    char state = proc_state_of(pid);
    return state && state != 'Z' && state != 'X';
}

bool proc_name(const char *status, char *out, size_t size)
{
    const char *name = proc_field(status, "Name");
    snprintf(out, size, "%.*s", name ? (int)strcspn(name, "\n") : 0, name ?: "");
    return name;
}

int64_t proc_seccomp_filters(const char *status)
{
    return proc_number(status, "Seccomp_filters", proc_number(status, "Seccomp", 0) != 0);
}

pid_t proc_inner_id(const char *status)
{
    const char *ids = proc_field(status, "NSpid");
    const char *last = ids ? memrchr(ids, '\t', strcspn(ids, "\n")) : NULL;
    return last ? strtol(last, NULL, 10) : -1;
}

const char *proc_variable(const char *environment, size_t size, const char *name)
{
    size_t length = strlen(name);
    for (size_t at = 0; at < size; at += strlen(environment + at) + 1)
        if (strncmp(environment + at, name, length) == 0 && environment[at + length] == '=')
            return environment + at + length + 1;
    return NULL;
}
