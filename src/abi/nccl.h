// The calls of NCCL, and of RCCL, that the probe stands between. tests/doubles/libnccl.c is built
// against the real header.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NCCL_SUCCESS 0
#define NCCL_IN_PROGRESS 7 // how a communicator that does not block accepts a call

typedef int nccl_all_reduce(const void *send, void *receive, size_t count, int type, int op,
                            void *comm, void *stream);
typedef int nccl_reduce(const void *send, void *receive, size_t count, int type, int op, int root,
                        void *comm, void *stream);
typedef int nccl_all_gather(const void *send, void *receive, size_t count, int type, void *comm,
                            void *stream);
typedef int nccl_send(void *buffer, size_t count, int type, int peer, void *comm, void *stream);

struct nccl_api {
    nccl_all_reduce *all_reduce, *reduce_scatter, *broadcast; // whose `op` is its root
    nccl_reduce *reduce;
    nccl_all_gather *all_gather, *all_to_all;
    nccl_send *send, *recv, *broadcast_in_place; // whose `peer` is its root
    int (*count_ranks)(void *comm, int *count);
};

/** The c10::ScalarType of an ncclDataType_t, or -1. */
static inline int nccl_torch_type(unsigned type)
{
    static const uint8_t types[] = {1, 0, 3, 28, 4, 29, 5, 6, 7, 15, 24, 23};
    return type < sizeof(types) ? types[type] : -1;
}
