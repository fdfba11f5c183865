// A CUDA program with neither Python nor a shared runtime: launches a kernel for each line read.
#include <cuda.h>
#include <stdio.h>

#include "fake_gpu.h"

int main(void)
{
    CUcontext context;
    if (cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS)
        return 1;
    char line[16];
    for (puts("ready"); fflush(stdout) == 0 && fgets(line, sizeof(line), stdin); puts("launched"))
        fake_gpu_launch("_Z5saxpyifPfS_", 5000);
    return 0;
}
