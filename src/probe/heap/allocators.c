#include "probe/heap/allocators.h"

#include "probe/heap/ledger.h"

// None takes more than three words, so each is passed three. With how to tell its size:
#define ALLOCATORS(X)                                                                              \
    X(malloc, a)                                                                                   \
    X(calloc, a *b)                                                                                \
    X(aligned_alloc, b)                                                                            \
    X(memalign, b)                                                                                 \
    X(valloc, a)                                                                                   \
    X(pvalloc, a)                                                                                  \
    X(mallocx, a)                                                                                  \
    X(_Znwm, a)                                                                                    \
    X(_Znam, a)                                                                                    \
    X(_ZnwmRKSt9nothrow_t, a)                                                                      \
    X(_ZnamRKSt9nothrow_t, a)                                                                      \
    X(_ZnwmSt11align_val_t, a)                                                                     \
    X(_ZnamSt11align_val_t, a)                                                                     \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, a)                                                       \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, a)

// With when a null result means that the block was freed:
#define RESIZERS(X)                                                                                \
    X(realloc, b, !b)                                                                              \
    X(reallocarray, b *c, !b || !c)                                                                \
    X(rallocx, b, false)

#define RELEASERS(X)                                                                               \
    X(free)                                                                                        \
    X(free_sized)                                                                                  \
    X(free_aligned_sized)                                                                          \
    X(dallocx)                                                                                     \
    X(sdallocx)                                                                                    \
    X(_ZdlPv)                                                                                      \
    X(_ZdaPv)                                                                                      \
    X(_ZdlPvm)                                                                                     \
    X(_ZdaPvm)                                                                                     \
    X(_ZdlPvRKSt9nothrow_t)                                                                        \
    X(_ZdaPvRKSt9nothrow_t)                                                                        \
    X(_ZdlPvSt11align_val_t)                                                                       \
    X(_ZdaPvSt11align_val_t)                                                                       \
    X(_ZdlPvmSt11align_val_t)                                                                      \
    X(_ZdaPvmSt11align_val_t)                                                                      \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                         \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define FUNCTIONS(X) ALLOCATORS(X) RESIZERS(X) RELEASERS(X) X(posix_memalign)

#define AS_INDEX(name, ...) INDEX_##name,
enum {
    FUNCTIONS(AS_INDEX) FUNCTION_COUNT
};

static struct interposed functions[FUNCTION_COUNT];

#define ORIGINAL(name, ...)                                                                        \
    ((__typeof__(&heap_##name))functions[INDEX_##name].original)(__VA_ARGS__)

// An exception may pass through, so nothing is held during the original's call.
#define DEFINE_ALLOCATOR(name, size)                                                               \
    static void *heap_##name(size_t a, size_t b, size_t c)                                         \
    {                                                                                              \
        struct allocation allocation = ledger_begin();                                             \
        void *address = ORIGINAL(name, a, b, c);                                                   \
        ledger_allocated(allocation, address, size, NATIVE_CALLER);                                \
        return address;                                                                            \
    }
ALLOCATORS(DEFINE_ALLOCATOR)

#define DEFINE_RESIZER(name, size, frees)                                                          \
    static void *heap_##name(void *old, size_t b, size_t c)                                        \
    {                                                                                              \
        struct allocation allocation = ledger_begin();                                             \
        struct block_place place = ledger_withdraw(old);                                           \
        void *address = ORIGINAL(name, old, b, c);                                                 \
        if (address || (frees))                                                                    \
            ledger_freed(place);                                                                   \
        else if (place.key)                                                                        \
            blocks_publish(place, (uintptr_t)old);                                                 \
        ledger_allocated(allocation, address, size, NATIVE_CALLER);                                \
        return address;                                                                            \
    }
RESIZERS(DEFINE_RESIZER)

#define DEFINE_RELEASER(name)                                                                      \
    static void heap_##name(void *address, size_t b, size_t c)                                     \
    {                                                                                              \
        ledger_freed(ledger_withdraw(address));                                                    \
        ORIGINAL(name, address, b, c);                                                             \
    }
RELEASERS(DEFINE_RELEASER)

static int heap_posix_memalign(void **out, size_t alignment, size_t size)
{
    struct allocation allocation = ledger_begin();
    int failure = ORIGINAL(posix_memalign, out, alignment, size);
    ledger_allocated(allocation, failure ? NULL : *out, size, NATIVE_CALLER);
    return failure;
}

#define AS_ENTRY(function, ...) {.name = #function, .replacement = heap_##function},
static struct interposed functions[FUNCTION_COUNT] = {FUNCTIONS(AS_ENTRY)};

struct interposed_set allocator_functions = {
    .source = WIRE_SOURCE_HEAP, .functions = functions, .count = FUNCTION_COUNT};
