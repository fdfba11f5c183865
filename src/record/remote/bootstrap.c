#include "record/remote/bootstrap.h"

#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

// One line without ' ! or \, which csh and fish would not leave alone.
#define COMMAND                                                                                    \
    "exec sh -c 'found=no; "                                                                       \
    "for d in \"$XDG_RUNTIME_DIR\" /dev/shm \"$TMPDIR\" /tmp /var/tmp \"$HOME\"; do "              \
    "f=$d/.%1$s; [ -n \"$d\" ] && (set -C; umask 077; echo : >\"$f\") 2>/dev/null || continue; "   \
    "(chmod 700 \"$f\" && \"$f\" && head -c %2$zu /dev/zero >\"$f\") 2>/dev/null && "              \
    "exec 3>\"$f\" 4<\"$f\" && found=yes; "                                                        \
    "rm -f \"$f\"; [ $found = no ] || break; done; "                                               \
    "echo; echo %1$s $found $(uname -sm) $(getconf GNU_LIBC_VERSION 2>/dev/null); "                \
    "[ $found = yes ] && head -c %2$zu >&3 && exec 3>&- && [ $(wc -c <&4) -eq %2$zu ] && "         \
    "exec /proc/self/fd/4 node serve'"

/** The loader reads no further. */
static size_t image_size(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    size_t size = 0;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
        size = MAX(size, segments[i].p_offset + segments[i].p_filesz);
    return size;
}

char *bootstrap_command(const char *token)
{
    char *command;
    return asprintf(&command, COMMAND, token, image_size()) < 0 ? NULL : command;
}

struct error *bootstrap_image(struct buffer *out)
{
    size_t size = image_size();
    SCOPED(fd) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && !buffer_room(out, size))
        return error_no_memory();
    if (fd < 0 || read(fd, out->data, size) != (ssize_t)size) {
        buffer_free(out);
        return error_os(errno, "cannot read gputap's own file");
    }
    out->size = size;
    ElfW(Ehdr) *header = (ElfW(Ehdr) *)out->data;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return NULL;
}

bool greeting_parse(const char *line, size_t size, const char *token, struct greeting *out)
{
    char text[256], first[64], found[4];
    snprintf(text, sizeof(text), "%.*s", (int)MIN(size, sizeof(text) - 1), line);
    *out = (struct greeting){0};
    if (sscanf(text, "%63s %3s %31s %31s glibc %31s", first, found, out->system, out->machine,
               out->library) < 2 ||
        strcmp(first, token) != 0)
        return false;
    out->has_folder = strcmp(found, "yes") == 0;
    return true;
}

struct error *greeting_check(const struct greeting *greeting)
{
    struct utsname own;
    uname(&own);
    if (strcmp(greeting->system, own.sysname) != 0 || strcmp(greeting->machine, own.machine) != 0)
        return error_new(ERROR_UNSUPPORTED,
                         "it runs %s on %s, and this gputap is for %s on %s; run a build for that "
                         "system there",
                         greeting->system, greeting->machine, own.sysname, own.machine);
    if (!greeting->has_folder)
        return error_new(ERROR_PERMISSION,
                         "gputap's copy needs %zu MB in a folder that is not mounted noexec, and "
                         "/dev/shm, /tmp, /var/tmp and the home are none; have the login there "
                         "set TMPDIR to one",
                         (image_size() >> 20) + 1);
    return NULL;
}

struct error *bootstrap_failure(const char *library)
{
    if (*library && strverscmp(library, gnu_get_libc_version()) >= 0)
        return error_new(ERROR_FAILED, "the connection ended before gputap's copy had started; "
                                       "see ssh's message above, or try again");
    return error_new(
        ERROR_UNSUPPORTED,
        "gputap's copy does not run with %s%s, which that host has (this one has glibc "
        "%s); use a gputap that was built on a system like that host's",
        *library ? "glibc " : "a C library other than glibc", library, gnu_get_libc_version());
}
