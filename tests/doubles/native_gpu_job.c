// A CUDA program with neither Python nor a shared runtime: launches a kernel for each line read.
#include <cuda.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "fake_gpu.h"

// With an argument, it allocates and launches at once, waits for the GPU, and ends as that says.
static int run_once(CUcontext context, const char *ending)
{
    CUdeviceptr block;
    if (cuCtxPushCurrent(context) != CUDA_SUCCESS || cuMemAlloc(&block, 12345) != CUDA_SUCCESS)
        return 1;
    fake_gpu_enqueue("_Z5saxpyifPfS_", 5000, 1);
    cuCtxSynchronize();
    return strcmp(ending, "kill") == 0 ? raise(SIGKILL) : 0;
}

int main(int argc, char **argv)
{
    CUcontext context;
    if (cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS)
        return 1;
    if (argc > 1)
        return run_once(context, argv[1]);
    char line[16];
    for (puts("ready"); fflush(stdout) == 0 && fgets(line, sizeof(line), stdin); puts("launched"))
        fake_gpu_launch("_Z5saxpyifPfS_", 5000);
    return 0;
}
