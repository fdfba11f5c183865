// A program that calls NCCL itself: makes one call of each kind for each line read.
#include <cuda.h>
#include <nccl.h>
#include <stdio.h>
#include <unistd.h>

#include "fake_nccl.h"

#define BUFFERS FAKE_BUFFER, FAKE_BUFFER
#define QUEUE FAKE_COMM, FAKE_STREAM

static int communicate(void)
{
    ncclResult_t state;
    return ncclAllReduce(BUFFERS, FAKE_COUNT, ncclInt8, ncclMax, NULL, FAKE_STREAM) !=
               ncclInvalidArgument ||
           ncclAllReduce(BUFFERS, FAKE_COUNT, ncclFloat32, ncclMax, QUEUE) ||
           ncclReduceScatter(BUFFERS, FAKE_COUNT, ncclBfloat16, ncclMax, QUEUE) ||
           ncclBroadcast(BUFFERS, FAKE_COUNT, ncclInt64, FAKE_PEER, QUEUE) ||
           ncclBcast(FAKE_BUFFER, FAKE_COUNT, ncclInt32, FAKE_PEER, QUEUE) != ncclInProgress ||
           ncclCommGetAsyncError(FAKE_COMM, &state) ||
           ncclReduce(BUFFERS, FAKE_COUNT, ncclFloat64, ncclMax, FAKE_PEER, QUEUE) ||
           ncclAlltoAll(BUFFERS, FAKE_COUNT, ncclFloat8e4m3, QUEUE) || ncclGroupStart() ||
           ncclAllGather(BUFFERS, FAKE_COUNT, ncclFloat16, QUEUE) || ncclGroupEnd() ||
           ncclGroupStart() || ncclSend(FAKE_BUFFER, FAKE_COUNT, ncclUint8, FAKE_PEER, QUEUE) ||
           ncclRecv(FAKE_BUFFER, FAKE_COUNT, ncclInt32, FAKE_PEER, QUEUE) || ncclGroupEnd();
}

int main(void)
{
    CUcontext context;
    if (cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS)
        return 1;
    char line[16];
    for (puts("ready"); fflush(stdout) == 0 && fgets(line, sizeof(line), stdin); puts("done"))
        if (communicate() || usleep(10000))
            return 1;
    return 0;
}
