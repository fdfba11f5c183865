// The software in a process, told from its memory and from the files that it sees.
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "abi/cuda_toolkit.h"
#include "abi/python.h"
#include "base/proc.h"
#include "diagnose/doctor/checkup.h"
#include "process/memory.h"
#include "process/python/runtime.h"

#define OLDEST_DRIVER 525 // the first for CUDA 12

/** A regular file by the job's path, as an O_PATH descriptor: it could have put anything there. */
PRINTF_LIKE(3) static int find_file(pid_t pid, const char *folder, const char *name_format, ...)
{
    char name[PATH_MAX];
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(name, sizeof(name), name_format, arguments);
    va_end(arguments);
    SCOPED(fd) int fd = proc_open(O_PATH, "/proc/%d/root%s/%s", pid, folder, name);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? take_fd(&fd) : -1;
}

static void copy_folder(char folder[PATH_MAX], const struct mapping *mapping)
{
    snprintf(folder, PATH_MAX, "%.*s", (int)(mapping->name - mapping->path), mapping->path);
}

static void check_libc(struct checkup *checkup, const struct runtime *runtime)
{
    // Each version that glibc defines is also a symbol; a few releases added none.
    int minor = 99;
    for (char name[32]; minor > 17; minor--) {
        snprintf(name, sizeof(name), "GLIBC_2.%d", minor);
        if (module_symbol(&runtime->libc, name).address)
            break;
    }
    checkup_add(checkup, "libc", CHECK_OK, "glibc with the interface of 2.%d", minor);
}

static void check_python(struct checkup *checkup, const struct runtime *runtime)
{
    const struct mapping *mapping = maps_python(&runtime->maps);
    struct module python;
    if (!mapping || !module_open(runtime->memory, mapping->start, &python) ||
        !module_symbol(&python, "Py_IsInitialized").address) {
        checkup_add(checkup, "python", CHECK_WARNING,
                    "no Python in this process, so no Python calls can be recorded");
        return;
    }
    int minor = python_minor_of(&python);
    if (minor < PYTHON_OLDEST_MINOR)
        checkup_add(checkup, "python", CHECK_WARNING,
                    "Python is older than 3.%d, so its calls cannot be recorded; upgrade it",
                    PYTHON_OLDEST_MINOR);
    else if (minor > PYTHON_NEWEST_MINOR)
        checkup_add(checkup, "python", CHECK_WARNING,
                    "Python 3.%d is newer than this gputap, so its calls cannot be recorded; "
                    "upgrade gputap",
                    minor);
    else if (module_symbol(&python, "_Py_DecRefShared").address)
        checkup_add(checkup, "python", CHECK_WARNING,
                    "Python 3.%d is free-threaded, so its calls cannot be recorded; use the build "
                    "with the GIL",
                    minor);
    else
        checkup_add(checkup, "python", CHECK_OK, "Python 3.%d", minor);
}

static bool read_torch_version(pid_t pid, const struct mapping *library, char version[32])
{
    char folder[PATH_MAX], text[4096];
    copy_folder(folder, library);
    SCOPED(fd) int found = find_file(pid, folder, "../version.py");
    SCOPED(fd) int file = proc_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", found);
    memory_read_text(file, 0, text, sizeof(text));
    const char *line = proc_field(text, "__version__");
    return line && sscanf(line, "= %*1['\"]%31[0-9a-z.+]", version) == 1;
}

static void check_torch(struct checkup *checkup, const struct runtime *runtime)
{
    const struct mapping *library = maps_named(&runtime->maps, "libtorch_cpu.so");
    char version[32], *rest;
    if (!library) {
        checkup_add(checkup, "torch", CHECK_WARNING,
                    "torch is not loaded, so no operators can be recorded until it is");
    } else if (!read_torch_version(runtime->pid, library, version)) {
        checkup_add(checkup, "torch", CHECK_OK, "torch of unknown version, which attach tests");
    } else {
        long major = strtol(version, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
        bool known = major > 2 || (major == 2 && minor >= 1);
        checkup_add(checkup, "torch", known ? CHECK_OK : CHECK_WARNING, "torch %s%s", version,
                    known ? "" : " is too old for its operators to be recorded; use 2.1 or later");
    }
}

/** A library of the CUDA toolkit that the process has loaded, or NULL. */
static const struct mapping *find_toolkit(const struct maps *maps, int *major)
{
    static const char *const libraries[] = CUDA_TOOLKIT_LIBRARIES;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        char prefix[32];
        int length = snprintf(prefix, sizeof(prefix), "%s.so.", libraries[i]);
        const struct mapping *library = maps_named(maps, prefix);
        if (library && (*major = strtol(library->name + length, NULL, 10)) > 0)
            return library;
    }
    return NULL;
}

static bool find_cupti(struct checkup *checkup, pid_t pid, const char *folder, int major)
{
    static const char *const ways[] = CUDA_WAYS_TO_CUPTI;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        SCOPED(fd) int file = find_file(pid, folder, "%s/libcupti.so.%d", ways[i], major);
        if (file >= 0) {
            checkup_add(checkup, "cupti", CHECK_OK, "%s%s/libcupti.so.%d", folder, ways[i], major);
            return true;
        }
    }
    return false;
}

static void check_cupti(struct checkup *checkup, const struct runtime *runtime,
                        const struct mapping *toolkit, int major)
{
    const struct mapping *loaded = maps_named(&runtime->maps, "libcupti");
    if (loaded) {
        checkup_add(checkup, "cupti", CHECK_OK, "%s is loaded", loaded->path);
        return;
    }
    char folder[PATH_MAX];
    if (toolkit)
        copy_folder(folder, toolkit);
    for (int each = CUDA_NEWEST_MAJOR; each >= CUDA_OLDEST_MAJOR; each--)
        if ((!toolkit || each == major) &&
            ((toolkit && find_cupti(checkup, runtime->pid, folder, each)) ||
             find_cupti(checkup, runtime->pid, "/usr/local/cuda/lib64/", each)))
            return;
    checkup_add(checkup, "cupti", CHECK_WARNING,
                "no CUPTI beside the job's CUDA libraries or in /usr/local/cuda; unless it is on "
                "the job's library path, install CUDA's cuda-cupti package there");
}

static void check_cuda(struct checkup *checkup, const struct runtime *runtime)
{
    int major = 0;
    const struct mapping *toolkit = find_toolkit(&runtime->maps, &major);
    bool has_driver = maps_named(&runtime->maps, "libcuda.so");
    if (toolkit && (major < CUDA_OLDEST_MAJOR || major > CUDA_NEWEST_MAJOR)) {
        checkup_add(checkup, "cuda", CHECK_WARNING,
                    "CUDA %d's work cannot be recorded; use CUDA %d to %d", major,
                    CUDA_OLDEST_MAJOR, CUDA_NEWEST_MAJOR);
        return;
    }
    if (!has_driver)
        checkup_add(checkup, "cuda", CHECK_WARNING,
                    "it has not loaded the CUDA driver, so there is no GPU work to record yet");
    else if (toolkit)
        checkup_add(checkup, "cuda", CHECK_OK, "CUDA %d", major);
    else
        checkup_add(checkup, "cuda", CHECK_OK, "the driver, with no shared CUDA runtime");
    if (has_driver || toolkit)
        check_cupti(checkup, runtime, toolkit, major);
}

void check_software(struct checkup *checkup, const struct runtime *runtime)
{
    check_libc(checkup, runtime);
    check_python(checkup, runtime);
    check_torch(checkup, runtime);
    check_cuda(checkup, runtime);
}

void check_driver(struct checkup *checkup)
{
    SCOPED(memory) char *version = proc_read(NULL, "/sys/module/nvidia/version");
    if (!version) {
        checkup_add(checkup, "driver", CHECK_WARNING,
                    "no NVIDIA driver is loaded, so there is no GPU work to record; on a GPU "
                    "host, install it until nvidia-smi works");
        return;
    }
    bool recent = strtol(version, NULL, 10) >= OLDEST_DRIVER;
    checkup_add(checkup, "driver", recent ? CHECK_OK : CHECK_WARNING, "NVIDIA %.*s%s",
                (int)strcspn(version, "\n"), version,
                recent ? "" : " is too old for CUDA 12, which recording needs; upgrade it");
}
