// For each line read: a set, a copy each way and ten kernels. Answers with the sum, as job.py would.
#include <cstdio>

__global__ void add_one(float *values)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

int main()
{
    static float host[1024];
    float *device;
    if (cudaMalloc(&device, sizeof(host)) != cudaSuccess)
        return 1;
    char line[64];
    while (fgets(line, sizeof(line), stdin)) {
        cudaMemcpy(device, host, sizeof(host), cudaMemcpyHostToDevice);
        cudaMemset(device, 0, sizeof(host));
        for (int i = 0; i < 10; i++)
            add_one<<<4, 256>>>(device);
        cudaMemcpy(host, device, sizeof(host), cudaMemcpyDeviceToHost);
        float sum = 0;
        for (float value : host)
            sum += value;
        printf("= %.0f\n", sum);
        fflush(stdout);
    }
    return cudaGetLastError() != cudaSuccess;
}
