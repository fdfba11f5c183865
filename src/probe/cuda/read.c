// Reading a few bytes of device memory without waiting for the GPU.
#include "probe/cuda/read.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/cuda/cuda.h"
#include "probe/cuda/driver.h"

#define SLOT_COUNT 512

// Stays in a slot until the copy lands. At 2, 4 and 8 bytes it is a NaN that no GPU produces.
#define NOT_LANDED UINT64_C(0xffffffffffffffa5)

enum slot_state {
    SLOT_FREE,
    SLOT_OWNED,
    SLOT_ABANDONED
};

static struct slot {
    _Atomic uint32_t state; // enum slot_state
    _Atomic uint32_t size;
} slots[SLOT_COUNT];

// Our own mapping, pinned in place: memory from the driver would vanish at a cudaDeviceReset.
static _Atomic uint64_t *_Atomic values;
static _Atomic uint32_t next_slot;
static _Atomic bool retired;

static struct run {
    _Atomic uint32_t tid;
    _Atomic int64_t start, end;
} runs[SLOT_COUNT];
static _Atomic uint32_t run_count;

static bool map_values(void)
{
    if (values)
        return true;
    size_t size = SLOT_COUNT * sizeof(*values);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    // Copy-on-write after a fork could part us from the page that the GPU writes to.
    madvise(memory, size, MADV_DONTFORK);
    _Atomic uint64_t *none = NULL;
    if (!atomic_compare_exchange_strong(&values, &none, memory))
        munmap(memory, size);
    return true;
}

// A copy to memory that is not pinned would wait for the stream.
static bool pin_values(void)
{
    uint64_t address;
    return map_values() &&
           (cuda.cuMemHostGetDevicePointer_v2(&address, (void *)values, 0) == CUDA_OK ||
            cuda.cuMemHostRegister_v2((void *)values, SLOT_COUNT * sizeof(*values),
                                      CUDA_REGISTER_PORTABLE | CUDA_REGISTER_DEVICE_MAP) ==
                CUDA_OK);
}

static int claim_slot(void)
{
    for (int attempt = 0; attempt < SLOT_COUNT; attempt++) {
        uint32_t index = next_slot++ % SLOT_COUNT, state = slots[index].state;
        bool idle = state == SLOT_FREE || (state == SLOT_ABANDONED && values[index] != NOT_LANDED);
        if (idle && atomic_compare_exchange_strong(&slots[index].state, &state, SLOT_OWNED))
            return index;
    }
    return -1;
}

static const char *queue_copy(uint64_t address, size_t size, void *stream, int *ticket)
{
    // The call fails, harmlessly, for a default stream that another stream's capture has blocked.
    uint32_t status;
    if (cuda.cuStreamIsCapturing(stream, &status) != CUDA_OK || status != CUDA_NOT_CAPTURING)
        return "a CUDA graph was being captured";
    if (!pin_values())
        return "the CUDA driver would not pin a page to copy it to";
    int slot = claim_slot();
    if (slot < 0)
        return "too many earlier values were still on their way from the GPU";
    slots[slot].size = size;
    values[slot] = NOT_LANDED;
    if (cuda.cuMemcpyDtoHAsync_v2((void *)&values[slot], address, size, stream) != CUDA_OK) {
        slots[slot].state = SLOT_FREE;
        return "the CUDA driver refused to copy it";
    }
    *ticket = slot;
    return NULL;
}

// A default stream is that of the current context, which must be the one that owns the memory.
static bool retain_owner(uint64_t address, int *device, void **context)
{
    int ordinal;
    return cuda.cuPointerGetAttribute(&ordinal, CUDA_POINTER_DEVICE_ORDINAL, address) == CUDA_OK &&
           cuda.cuDeviceGet(device, ordinal) == CUDA_OK && driver_has_context(*device) &&
           cuda.cuDevicePrimaryCtxRetain(context, *device) == CUDA_OK;
}

static const char *queue_in_context(uint64_t address, size_t size, void *stream, int *ticket)
{
    bool is_default = (uintptr_t)stream <= CUDA_LAST_SPECIAL_STREAM;
    const char *failure = "its CUDA context could not be found";
    int device = 0;
    void *context;
    if (is_default ? !retain_owner(address, &device, &context)
                   : cuda.cuStreamGetCtx(stream, &context) != CUDA_OK)
        return failure;
    if (cuda.cuCtxPushCurrent_v2(context) == CUDA_OK) {
        failure = queue_copy(address, size, stream, ticket);
        cuda.cuCtxPopCurrent_v2(&context);
    }
    if (is_default)
        cuda.cuDevicePrimaryCtxRelease_v2(device);
    return failure;
}

static const char *queue_read(uint64_t address, size_t size, void *stream, int *ticket)
{
    if (size < 2 || size > sizeof(*values))
        return "its type is not one of 16 to 64 bits";
    // In the default mode, pinning memory would invalidate a graph that another thread captures.
    uint32_t mode = CUDA_CAPTURE_RELAXED;
    if (retired || !driver_find() || cuda.cuThreadExchangeStreamCaptureMode(&mode) != CUDA_OK)
        return "it is on a device that is not a working NVIDIA GPU";
    const char *failure = queue_in_context(address, size, stream, ticket);
    cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return failure;
}

int cuda_read_begin(uint64_t address, size_t size, void *stream, const char **reason)
{
    int saved_errno = errno, ticket = -1;
    struct run *run = &runs[run_count++ % SLOT_COUNT];
    run->tid = 0;
    run->start = wire_now();
    run->end = INT64_MAX;
    run->tid = syscall(SYS_gettid);
    const char *failure = queue_read(address, size, stream, &ticket);
    run->end = wire_now();
    if (failure)
        *reason = failure;
    errno = saved_errno;
    return ticket;
}

bool cuda_read_poll(int ticket, uint64_t *value)
{
    if (retired || values[ticket] == NOT_LANDED)
        return false;
    *value = values[ticket] & UINT64_MAX >> (64 - 8 * slots[ticket].size);
    slots[ticket].state = SLOT_FREE;
    return true;
}

void cuda_read_cancel(int ticket)
{
    slots[ticket].state = SLOT_ABANDONED;
}

bool cuda_read_was_running(uint32_t tid, int64_t time)
{
    uint32_t count = run_count;
    for (uint32_t age = 1; age <= count && age <= SLOT_COUNT; age++) {
        const struct run *run = &runs[(count - age) % SLOT_COUNT];
        if (run->tid == tid && run->start <= time)
            return time <= run->end;
    }
    return false;
}

void cuda_read_retire(void)
{
    retired = values;
}
