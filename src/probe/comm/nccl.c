#include "probe/comm/nccl.h"

#include <dlfcn.h>

#include "abi/nccl.h"
#include "abi/torch_types.h"
#include "probe/comm/records.h"
#include "probe/dictionary.h"
#include "probe/imports.h"
#include "probe/library.h"
#include "probe/python/python.h"

#define SEARCH_INTERVAL 200000000

static struct nccl_api nccl;
static const char *provider;
static int64_t next_search;

enum counted {
    COUNTS_INPUT,
    COUNTS_OUTPUT,
    COUNTS_EACH_PEERS,
};

struct request {
    const char *name;
    size_t count;
    enum counted counted;
    int type;
    int ranks; // 0 if the call is not to be recorded
    int64_t start;
};

// The communicator is asked first, when the call needs it ready anyway. Afterwards it may be busy,
// or have been freed by a watchdog's ncclCommAbort.
static struct request begin(const char *name, size_t count, enum counted counted, int type,
                            void *comm)
{
    int ranks;
    if (!comm || !probe_recording() || nccl.count_ranks(comm, &ranks) != NCCL_SUCCESS)
        ranks = 0;
    return (struct request){name, count, counted, type, ranks, wire_now()};
}

/** Returns `result`. */
static int note(struct request request, int result)
{
    int ranks = request.ranks;
    if (!ranks || (result != NCCL_SUCCESS && result != NCCL_IN_PROGRESS) || !probe_recording())
        return result;
    const struct torch_type *type = torch_type_of(nccl_torch_type(request.type));
    size_t count = request.count * (request.counted == COUNTS_EACH_PEERS ? ranks : 1);
    int64_t bytes = type ? (int64_t)(count * type->size) : -1;
    struct wire_comm_call call = {
        .span = {.head = {.detail = WIRE_COMM_DIRECT, .id = dictionary_text(request.name)},
                 .time = request.start,
                 .address = (uintptr_t)&request},
        .site = python_current_site(),
        .type = nccl_torch_type(request.type),
        .input_bytes = request.counted == COUNTS_OUTPUT ? -1 : bytes,
        .output_bytes = request.counted == COUNTS_OUTPUT ? bytes : -1,
        .group_size = ranks,
        .sequence = -1,
        .peer = -1,
        .tag = -1,
    };
    struct wire_comm_span end = {.time = wire_now(), .address = call.span.address};
    comm_write(WIRE_COMM_CALL, &call.span, sizeof(call));
    comm_write(WIRE_COMM_END, &end, sizeof(end));
    return result;
}

static int all_reduce(const void *from, void *to, size_t count, int type, int op, void *comm,
                      void *stream)
{
    struct request request = begin("all_reduce", count, COUNTS_INPUT, type, comm);
    return note(request, nccl.all_reduce(from, to, count, type, op, comm, stream));
}

static int reduce_scatter(const void *from, void *to, size_t count, int type, int op, void *comm,
                          void *stream)
{
    struct request request = begin("reduce_scatter", count, COUNTS_OUTPUT, type, comm);
    return note(request, nccl.reduce_scatter(from, to, count, type, op, comm, stream));
}

static int broadcast(const void *from, void *to, size_t count, int type, int root, void *comm,
                     void *stream)
{
    struct request request = begin("broadcast", count, COUNTS_INPUT, type, comm);
    return note(request, nccl.broadcast(from, to, count, type, root, comm, stream));
}

static int broadcast_in_place(void *buffer, size_t count, int type, int root, void *comm,
                              void *stream)
{
    struct request request = begin("broadcast", count, COUNTS_INPUT, type, comm);
    return note(request, nccl.broadcast_in_place(buffer, count, type, root, comm, stream));
}

static int reduce(const void *from, void *to, size_t count, int type, int op, int root, void *comm,
                  void *stream)
{
    struct request request = begin("reduce", count, COUNTS_INPUT, type, comm);
    return note(request, nccl.reduce(from, to, count, type, op, root, comm, stream));
}

static int all_gather(const void *from, void *to, size_t count, int type, void *comm, void *stream)
{
    struct request request = begin("all_gather", count, COUNTS_INPUT, type, comm);
    return note(request, nccl.all_gather(from, to, count, type, comm, stream));
}

static int all_to_all(const void *from, void *to, size_t count, int type, void *comm, void *stream)
{
    struct request request = begin("all_to_all", count, COUNTS_EACH_PEERS, type, comm);
    return note(request, nccl.all_to_all(from, to, count, type, comm, stream));
}

static int send_to(void *buffer, size_t count, int type, int peer, void *comm, void *stream)
{
    struct request request = begin("send", count, COUNTS_INPUT, type, comm);
    return note(request, nccl.send(buffer, count, type, peer, comm, stream));
}

static int receive(void *buffer, size_t count, int type, int peer, void *comm, void *stream)
{
    struct request request = begin("recv", count, COUNTS_INPUT, type, comm);
    return note(request, nccl.recv(buffer, count, type, peer, comm, stream));
}

static const struct import_redirect redirects[] = {
    {"ncclAllReduce", all_reduce},
    {"ncclReduceScatter", reduce_scatter},
    {"ncclBroadcast", broadcast},
    {"ncclReduce", reduce},
    {"ncclAllGather", all_gather},
    {"ncclAlltoAll", all_to_all},
    {"ncclSend", send_to},
    {"ncclRecv", receive},
    {"ncclBcast", broadcast_in_place},
};

#define REDIRECT_COUNT (sizeof(redirects) / sizeof(*redirects))

// In the same order.
static void *const originals[REDIRECT_COUNT] = {
    &nccl.all_reduce, &nccl.reduce_scatter, &nccl.broadcast,
    &nccl.reduce,     &nccl.all_gather,     &nccl.all_to_all,
    &nccl.send,       &nccl.recv,           &nccl.broadcast_in_place,
};

/** A job may hold two builds of NCCL, or a stand-in for it: no call may change its destination. */
static bool leads_to_our_nccl(const struct import_redirect *redirect, void *const *slot)
{
    void *original = *(void **)originals[redirect - redirects];
    if (!original || *slot == original)
        return original;
    Dl_info caller, callee;
    bool is_unbound =
        dladdr(slot, &caller) && dladdr(*slot, &callee) && caller.dli_fbase == callee.dli_fbase;
    return is_unbound && dlsym(RTLD_DEFAULT, redirect->name) == original;
}

static struct import_patches patches = {.admits = leads_to_our_nccl};

static bool load(const char *name)
{
    void *library = library_find(name);
    if (!library || !(*(void **)&nccl.count_ranks = dlsym(library, "ncclCommCount")))
        return false;
    for (size_t i = 0; i < REDIRECT_COUNT; i++)
        *(void **)originals[i] = dlsym(library, redirects[i].name);
    provider = name;
    return true;
}

bool nccl_is_watched(void)
{
    return patches.slot_count;
}

static void tick(void)
{
    if (!probe_wants(WIRE_SOURCE_COMM) || !probe_is_due(&next_search, SEARCH_INTERVAL))
        return;
    if (!(provider || load("libnccl.so") || load("librccl.so")) || !comm_records_prepare())
        return;
    // A caller that is missed still shows by its kernels.
    imports_redirect(&patches, provider, redirects, REDIRECT_COUNT);
    if (nccl_is_watched() &&
        probe_shared->reply.sources[WIRE_SOURCE_COMM].state == WIRE_SOURCE_WAITING)
        probe_report_on(WIRE_SOURCE_COMM);
}

static void stop(void)
{
    imports_restore(&patches);
    next_search = 0;
}

const struct probe_hooks nccl_hooks = {.tick = tick, .stop = stop};
