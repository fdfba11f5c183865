#include "process/stacks/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "process/memory.h"

// Copying brings pages into the job, so it is for files the size of libc.
#define MAX_COPY_SIZE (8 << 20)
#define COMPARED_SIZE 1024 // with the headers and the build id

/** Takes over an O_PATH descriptor. Merely opening a device could disturb it. */
static int open_if_regular(int path)
{
    SCOPED(fd) int owned = path;
    struct stat status;
    if (fstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return proc_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", path);
}

static bool share_file(const struct mapping *a, const struct mapping *b)
{
    return a->inode == b->inode && strcmp(a->path, b->path) == 0;
}

bool file_starts_with(int fd, const void *head, size_t size)
{
    char stored[COMPARED_SIZE];
    return size <= sizeof(stored) && memory_read(fd, 0, stored, size) &&
           memcmp(stored, head, size) == 0;
}

static bool starts_alike(int fd, int memory, const struct maps *maps, const struct mapping *mapping)
{
    char loaded[COMPARED_SIZE];
    VECTOR_EACH (first, &maps->mappings)
        if (first->offset == 0 && share_file(first, mapping))
            return memory_read(memory, first->start, loaded, sizeof(loaded)) &&
                   file_starts_with(fd, loaded, sizeof(loaded));
    return false;
}

/** What is loaded of a file has its unwind tables. */
static int copy_from_memory(int memory, const struct maps *maps, const struct mapping *mapping)
{
    VECTOR_EACH (part, &maps->mappings)
        if (part->readable && share_file(part, mapping) &&
            part->offset + (part->end - part->start) > MAX_COPY_SIZE)
            return -1;
    SCOPED(fd) int copy = memfd_create("binary", MFD_CLOEXEC);
    VECTOR_EACH (part, &maps->mappings) {
        if (!part->readable || !share_file(part, mapping))
            continue;
        size_t size = part->end - part->start;
        SCOPED(memory) void *bytes = malloc(size);
        if (!bytes || !memory_read(memory, part->start, bytes, size) ||
            !memory_write(copy, part->offset, bytes, size))
            return -1;
    }
    return take_fd(&copy);
}

int mapped_file_open(pid_t pid, int memory, const struct maps *maps, const struct mapping *mapping)
{
    if (!mapping->inode)
        return strcmp(mapping->path, "[vdso]") == 0 ? copy_from_memory(memory, maps, mapping) : -1;
    // This takes CAP_SYS_ADMIN.
    int path = proc_open(O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
                         mapping->end);
    if (path >= 0)
        return open_if_regular(path);
    SCOPED(fd)
    int named =
        open_if_regular(proc_open(O_PATH | O_NOFOLLOW, "/proc/%d/root%s", pid, mapping->path));
    if (starts_alike(named, memory, maps, mapping))
        return take_fd(&named);
    SCOPED(fd) int program = open_if_regular(proc_open(O_PATH, "/proc/%d/exe", pid));
    if (starts_alike(program, memory, maps, mapping))
        return take_fd(&program);
    return copy_from_memory(memory, maps, mapping);
}
