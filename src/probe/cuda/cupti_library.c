#include "probe/cuda/cupti_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "abi/cuda_toolkit.h"
#include "probe/library.h"
#include "probe/probe.h"

#define HIGHEST_MINOR 9

struct cupti_functions cupti, cupti_for_others;

static const char *_Atomic failure;

/** A library of the CUDA toolkit that the job has loaded. */
struct toolkit {
    int major; // 0 if there is none, as with a static runtime
    char folder[PATH_MAX];
};

static void find_toolkit(struct toolkit *toolkit)
{
    static const char *const libraries[] = CUDA_TOOLKIT_LIBRARIES;
    for (size_t i = 0; i < sizeof(libraries) / sizeof(*libraries); i++) {
        for (toolkit->major = CUDA_NEWEST_MAJOR + 1; toolkit->major >= 11; toolkit->major--) {
            char name[32];
            snprintf(name, sizeof(name), "%s.so.%d", libraries[i], toolkit->major);
            if (library_path(name, toolkit->folder, sizeof(toolkit->folder))) {
                char *slash = strrchr(toolkit->folder, '/');
                *(slash ? slash : toolkit->folder) = 0;
                return;
            }
        }
    }
    toolkit->major = 0;
    toolkit->folder[0] = 0;
}

static void *open_near(const char *folder, int major)
{
    static const char *const ways[] = CUDA_WAYS_TO_CUPTI;
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof(ways) / sizeof(*ways); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/%s/libcupti.so.%d", folder, ways[i], major);
        library = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
    }
    return library;
}

static void *open_major(const struct toolkit *toolkit, int major)
{
    char path[64];
    void *library = toolkit->folder[0] ? open_near(toolkit->folder, major) : NULL;
    if (!library) {
        snprintf(path, sizeof(path), "libcupti.so.%d", major);
        library = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
    }
    if (!library)
        library = open_near("/usr/local/cuda/lib64", major);
    for (int minor = HIGHEST_MINOR; !library && minor >= 0; minor--) {
        snprintf(path, sizeof(path), "/usr/local/cuda-%d.%d/lib64", major, minor);
        library = open_near(path, major);
    }
    return library;
}

static bool refuse_version(const char *part, int major)
{
    probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                 "the job's %s belongs to CUDA %d, and gputap knows CUDA %d to %d; %s", part, major,
                 CUDA_OLDEST_MAJOR, CUDA_NEWEST_MAJOR,
                 major < CUDA_OLDEST_MAJOR ? "upgrade CUDA" : "upgrade gputap");
    return false;
}

static bool open_for_job(int driver_major, int newest_major, void **library)
{
    struct toolkit toolkit;
    find_toolkit(&toolkit);
    if (toolkit.major && (toolkit.major < CUDA_OLDEST_MAJOR || toolkit.major > CUDA_NEWEST_MAJOR))
        return refuse_version("runtime", toolkit.major);
    if (driver_major < CUDA_OLDEST_MAJOR)
        return refuse_version("driver", driver_major);

    // A static runtime does not show its version, but is no newer than the driver.
    int highest = driver_major < newest_major ? driver_major : newest_major;
    int lowest = CUDA_OLDEST_MAJOR;
    if (toolkit.major)
        highest = lowest = toolkit.major;
    for (int major = highest; major >= lowest; major--)
        if ((*library = open_major(&toolkit, major)))
            return true;
    probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                 "the job cannot load libcupti.so.%d; install CUDA %d's cuda-cupti package where "
                 "the job runs, or the wheel %s into its environment, and attach again",
                 highest, highest, highest == 12 ? "nvidia-cuda-cupti-cu12" : "nvidia-cuda-cupti");
    return false;
}

// Judged by the file's name: CUPTI 13.2 overflows the stack in any call if the driver fails it.
static bool suits_driver(int driver_major)
{
    for (int major = driver_major + 1; major <= CUDA_NEWEST_MAJOR + 1; major++) {
        char name[32], path[1];
        snprintf(name, sizeof(name), "libcupti.so.%d", major);
        if (library_path(name, path, sizeof(path))) {
            probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                         "the job's CUPTI belongs to CUDA %d, but the driver supports only CUDA "
                         "%d; upgrade the NVIDIA driver",
                         major, driver_major);
            return false;
        }
    }
    return true;
}

static bool resolve(void *library)
{
#define SYMBOL(name, parameters) {#name, &cupti.name},
    static const struct library_symbol required[] = {CUPTI_FUNCTIONS(SYMBOL)};
    static const struct library_symbol newer[] = {CUPTI_NEWER_FUNCTIONS(SYMBOL)};
    const char *missing = library_resolve(library, required, sizeof(required) / sizeof(*required));
    library_resolve(library, newer, sizeof(newer) / sizeof(*newer));
    if (missing) {
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "the job's CUPTI has no %s; use CUDA %d or %d", missing, CUDA_OLDEST_MAJOR,
                     CUDA_NEWEST_MAJOR);
        return false;
    }
    uint32_t version;
    if (!cupti_succeeded(cupti.cuptiGetVersion(&version), "start"))
        return false;
    int major = version >= CUPTI_VERSION_13_0   ? (int)(version / 10000)
                : version >= CUPTI_VERSION_12_0 ? 12
                                                : 11;
    if (major < CUDA_OLDEST_MAJOR || major > CUDA_NEWEST_MAJOR)
        return refuse_version("CUPTI", major);
    cupti.version = version;
    cupti_for_others = cupti;
    return true;
}

static int refuse(void)
{
    return CUPTI_NOT_INITIALIZED;
}

void cupti_abandon(const struct cupti_notice *notice)
{
    static char text[96];
    snprintf(text, sizeof(text), "code %u: %s", notice->result, notice->message ?: "no reason");
#define REFUSE(name, parameters) *(void *volatile *)&cupti.name = refuse;
    CUPTI_FUNCTIONS(REFUSE)
    CUPTI_NEWER_FUNCTIONS(REFUSE)
    failure = text;
}

const char *cupti_failure(void)
{
    return failure;
}

static bool has_failed(void)
{
    if (failure)
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "CUPTI has failed for good in this process (%s); restart the job to trace "
                     "its GPU",
                     failure);
    return failure;
}

bool cupti_load(int newest_major)
{
    int driver = 0;
    cuda.cuDriverGetVersion(&driver);
    char text[32];
    snprintf(text, sizeof(text), "%d.%d", driver / 1000, driver % 1000 / 10);
    probe_report_version(WIRE_SOURCE_GPU, text);
    if (cupti.version)
        return !has_failed();
    // Two copies of CUPTI in one process would fight over the driver.
    void *library = library_find("libcupti");
    return (library || open_for_job(driver / 1000, newest_major, &library)) &&
           suits_driver(driver / 1000) && resolve(library);
}

bool cupti_succeeded(int result, const char *action)
{
    if (result == CUPTI_OK)
        return true;
    if (has_failed())
        return false;
    const char *name = NULL;
    cupti.cuptiGetResultString(result, &name);
    probe_report(
        WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
        "CUPTI could not %s (%s, code %d); check with nvidia-smi that the NVIDIA driver works "
        "and supports the job's CUDA version, and that the GPU has memory to spare",
        action, name ? name : "unnamed error", result);
    return false;
}
