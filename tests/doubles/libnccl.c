// NCCL, as far as a caller sees it: each call checks the arguments that nccl_job.c gives, and
// launches a kernel, at once or when its group ends.
#include <nccl.h>
#include <stdlib.h>

#include "abi/nccl.h"
#include "fake_gpu.h"
#include "fake_nccl.h"

_Static_assert(NCCL_SUCCESS == ncclSuccess && NCCL_IN_PROGRESS == ncclInProgress, "results");

static bool is_busy;
static int group_depth;
static const char *queued_kernel;

static void require(int holds)
{
    if (!holds)
        abort();
}

static ncclResult_t enqueue(const char *kernel, const void *buffer, ncclComm_t comm,
                            cudaStream_t stream, int root)
{
    require(buffer == FAKE_BUFFER && stream == FAKE_STREAM && root == FAKE_PEER);
    if (comm != FAKE_COMM)
        return ncclInvalidArgument;
    if (group_depth)
        queued_kernel = kernel;
    else
        fake_gpu_launch(kernel, 100000);
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void)
{
    group_depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (!--group_depth)
        fake_gpu_launch(queued_kernel, 200000);
    return ncclSuccess;
}

// NOLINTBEGIN(misc-misplaced-const,readability-inconsistent-declaration-parameter-name)
ncclResult_t ncclCommCount(const ncclComm_t comm, int *count)
{
    require(comm == FAKE_COMM && !is_busy);
    *count = FAKE_RANKS;
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    require(comm == FAKE_COMM);
    is_busy = false;
    *state = ncclSuccess;
    return ncclSuccess;
}

/** Answers as a communicator that does not block. */
ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream)
{
    require(count == FAKE_COUNT && type < ncclNumTypes);
    is_busy = true;
    return enqueue("ncclDevKernel_Broadcast_RING_LL", buffer, comm, stream, root) ?: ncclInProgress;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    require(to == FAKE_BUFFER && count == FAKE_COUNT && type < ncclNumTypes && op == ncclMax);
    return enqueue("ncclDevKernel_AllReduce_Sum_f32_RING_LL", from, comm, stream, FAKE_PEER);
}

ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    require(to == FAKE_BUFFER && count == FAKE_COUNT && type < ncclNumTypes && op == ncclMax);
    return enqueue("ncclDevKernel_Generic", from, comm, stream, FAKE_PEER);
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream)
{
    require(to == FAKE_BUFFER && count == FAKE_COUNT && type < ncclNumTypes);
    return enqueue("ncclDevKernel_Broadcast_RING_LL", from, comm, stream, root);
}

ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    require(to == FAKE_BUFFER && count == FAKE_COUNT && type < ncclNumTypes && op == ncclMax);
    return enqueue("ncclDevKernel_Reduce_Sum_f32_RING_LL", from, comm, stream, root);
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    require(to == FAKE_BUFFER && count == FAKE_COUNT && type < ncclNumTypes);
    return enqueue("ncclDevKernel_AllGather_RING_LL", from, comm, stream, FAKE_PEER);
}

ncclResult_t ncclAlltoAll(const void *from, void *to, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream)
{
    require(to == FAKE_BUFFER && count == FAKE_COUNT && type < ncclNumTypes);
    return enqueue("ncclDevKernel_SendRecv", from, comm, stream, FAKE_PEER);
}

ncclResult_t ncclSend(const void *buffer, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    require(count == FAKE_COUNT && type < ncclNumTypes);
    return enqueue("ncclDevKernel_SendRecv", buffer, comm, stream, peer);
}

ncclResult_t ncclRecv(void *buffer, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    require(count == FAKE_COUNT && type < ncclNumTypes);
    return enqueue("ncclDevKernel_SendRecv", buffer, comm, stream, peer);
}
// NOLINTEND(misc-misplaced-const,readability-inconsistent-declaration-parameter-name)
