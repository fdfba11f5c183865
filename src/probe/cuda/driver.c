#include "probe/cuda/driver.h"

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

bool driver_has_context(int device)
{
    unsigned flags;
    int active;
    return cuda.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_OK && active;
}
