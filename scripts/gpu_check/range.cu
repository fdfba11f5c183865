// Its first call into CUDA begins a capture range. Each range has the kernel `inside` once.
#include <cuda_profiler_api.h>
#include <unistd.h>

__global__ void inside()
{
}

__global__ void outside()
{
}

int main()
{
    for (int i = 0; i < 3; i++) {
        cudaProfilerStart();
        inside<<<1, 1>>>();
        cudaProfilerStop();
        outside<<<1, 1>>>();
        usleep(i ? 0 : 500000);
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
