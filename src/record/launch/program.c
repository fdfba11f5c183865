#include "record/launch/program.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "process/memory.h"
#include "record/probe_image.h"

#define MOST_INTERPRETERS 5 // as for the kernel
#define MOST_SEGMENTS 256
#define MOST_TAGS 1024
#define SHEBANG_SIZE 256

static const struct {
    const char *trait, *remedy;
} kinds[] = {
    [PROGRAM_STATIC] = {"is statically linked", "link it dynamically"},
    [PROGRAM_SETUID] = {"is setuid", "run a plain copy, or gputap as its owner"},
    [PROGRAM_SETGID] = {"is setgid", "run a plain copy, or gputap in its group"},
    [PROGRAM_CAPABLE] = {"has file capabilities", "run a plain copy, or gputap as root"},
    [PROGRAM_FOREIGN] = {"is 32-bit or for another processor", "build it for this one, in 64 bits"},
    [PROGRAM_MUSL] = {"uses the musl C library", "build it against glibc"},
};

struct error *program_explain(enum program_kind kind, const char *path)
{
    return error_new(ERROR_UNSUPPORTED, "'%s' %s, so the probe cannot be loaded into it; %s", path,
                     kinds[kind].trait, kinds[kind].remedy);
}

/** The loader ignores LD_PRELOAD in a program that gains privileges. */
static enum program_kind kind_by_privileges(int fd)
{
    struct stat status;
    struct statvfs mount;
    if (fstat(fd, &status) != 0 || (fstatvfs(fd, &mount) == 0 && mount.f_flag & ST_NOSUID) ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return PROGRAM_ORDINARY;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return PROGRAM_SETUID;
    if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
        return PROGRAM_SETGID;
    return getuid() != 0 && fgetxattr(fd, "security.capability", NULL, 0) > 0 ? PROGRAM_CAPABLE
                                                                              : PROGRAM_ORDINARY;
}

/** ld.so can be run as a program, and has no interpreter either. */
static bool is_library(int fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn tag;
    for (size_t i = 0; i < MOST_TAGS; i++) {
        if (!memory_read(fd, dynamic->p_offset + i * sizeof(tag), &tag, sizeof(tag)) || !tag.d_tag)
            break;
        if (tag.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static enum program_kind kind_by_contents(int fd)
{
    Elf64_Ehdr header, ours;
    memcpy(&ours, probe_image(&(size_t){0}), sizeof(ours));
    if (!memory_read(fd, 0, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return PROGRAM_ORDINARY;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ours.e_machine)
        return PROGRAM_FOREIGN;
    for (size_t i = 0; i < header.e_phnum && i < MOST_SEGMENTS; i++) {
        Elf64_Phdr segment;
        char loader[PATH_MAX] = "";
        if (!memory_read(fd, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment)) ||
            (segment.p_type == PT_DYNAMIC && is_library(fd, &segment)))
            return PROGRAM_ORDINARY;
        if (segment.p_type != PT_INTERP)
            continue;
        size_t size = segment.p_filesz < sizeof(loader) ? segment.p_filesz : 0;
        return memory_read(fd, segment.p_offset, loader, size) && strstr(loader, "ld-musl")
                   ? PROGRAM_MUSL
                   : PROGRAM_ORDINARY;
    }
    return header.e_phnum ? PROGRAM_STATIC : PROGRAM_ORDINARY;
}

enum program_kind program_kind_of(int fd)
{
    return kind_by_contents(fd) ?: kind_by_privileges(fd);
}

static bool can_run(const char *path)
{
    return file_is_regular(path) && access(path, X_OK) == 0;
}

static bool search(const char *command, const char *folders, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s", command);
    if (strchr(command, '/'))
        return can_run(path);
    for (int size;; folders += size + 1) {
        size = strcspn(folders, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", size, folders, size ? "/" : "", command);
        if (can_run(path))
            return true;
        if (!folders[size])
            return false;
    }
}

enum program_kind program_find(const char *command, const char *search_path, char path[PATH_MAX])
{
    search_path = search_path ?: "/bin:/usr/bin";
    bool found = search(command, search_path, path);
    for (int depth = 0; found && depth < MOST_INTERPRETERS; depth++) {
        // A setuid program may be unreadable.
        SCOPED(fd) int fd = open(path, O_CLOEXEC | (access(path, R_OK) == 0 ? O_RDONLY : O_PATH));
        char line[SHEBANG_SIZE] = "", *rest;
        if (read(fd, line, sizeof(line) - 1) < 2 || strncmp(line, "#!", 2) != 0)
            return program_kind_of(fd);
        *strchrnul(line, '\n') = '\0';
        const char *interpreter = strtok_r(line + 2, " \t", &rest) ?: "";
        const char *argument = strtok_r(NULL, " \t", &rest);
        bool is_env = strcmp(basename(interpreter), "env") == 0 && argument;
        found = is_env ? search(argument, search_path, path) : search(interpreter, "", path);
    }
    return PROGRAM_ORDINARY;
}
