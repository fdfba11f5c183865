#include "probe/cuda/driver.h"

#include "abi/cuda_toolkit.h"
#include "probe/library.h"
#include "probe/probe.h"

struct cuda_functions cuda;

bool driver_find(void)
{
    static _Atomic bool found;
    if (found)
        return true;
#define SYMBOL(name, parameters) {#name, &cuda.name},
    static const struct library_symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL)};
    void *library = library_find("libcuda.so");
    if (library && !library_resolve(library, symbols, sizeof(symbols) / sizeof(*symbols)))
        found = true;
    return found;
}

int driver_device_count(void)
{
    int count;
    return driver_find() && cuda.cuDeviceGetCount(&count) == CUDA_OK ? count : 0;
}

// The last driver for Pascal and Volta calls itself CUDA 13.0, so its version does not tell.
int driver_newest_toolkit(void)
{
    for (int ordinal = driver_device_count(); ordinal--;) {
        int device, major, minor;
        if (cuda.cuDeviceGet(&device, ordinal) == CUDA_OK &&
            cuda.cuDeviceGetAttribute(&major, CUDA_CAPABILITY_MAJOR, device) == CUDA_OK &&
            cuda.cuDeviceGetAttribute(&minor, CUDA_CAPABILITY_MINOR, device) == CUDA_OK &&
            10 * major + minor < CUDA_13_OLDEST_CAPABILITY)
            return 12;
    }
    return CUDA_NEWEST_MAJOR;
}

bool driver_has_context(int device)
{
    unsigned flags;
    int active;
    return cuda.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_OK && active;
}
