#include "probe/nvtx/roctx.h"

#include "probe/imports.h"
#include "probe/library.h"
#include "probe/nvtx/events.h"

#define RANGE_TAG (UINT64_C(1) << 63) // keeps its ids apart from those that we give NVTX

static const char *_Atomic provider;
static struct import_patches patches;

// Every call goes on to these, so a tool that listens there misses nothing.
static struct {
    void (*mark)(const char *);
    int (*push)(const char *);
    int (*pop)(void);
    uint64_t (*start)(const char *);
    void (*stop)(uint64_t);
} real;

static void mark(const char *message)
{
    nvtx_write(WIRE_NVTX_MARK, NULL, message, 0);
    real.mark(message);
}

static int push(const char *message)
{
    nvtx_write(WIRE_NVTX_PUSH, NULL, message, 0);
    return real.push(message);
}

static int pop(void)
{
    nvtx_write(WIRE_NVTX_POP, NULL, NULL, 0);
    return real.pop();
}

static uint64_t start(const char *message)
{
    uint64_t range = real.start(message);
    nvtx_write(WIRE_NVTX_START, NULL, message, range | RANGE_TAG);
    return range;
}

static void stop(uint64_t range)
{
    nvtx_write(WIRE_NVTX_END, NULL, NULL, range | RANGE_TAG);
    real.stop(range);
}

static void find_provider(void)
{
    static const char *const names[] = {"librocprofiler-sdk-roctx", "libroctx64"};
    const struct library_symbol symbols[] = {
        {"roctxMarkA", &real.mark},     {"roctxRangePushA", &real.push},
        {"roctxRangePop", &real.pop},   {"roctxRangeStartA", &real.start},
        {"roctxRangeStop", &real.stop},
    };
    for (size_t i = 0; !provider && i < sizeof(names) / sizeof(*names); i++) {
        void *library = library_find(names[i]);
        if (library && !library_resolve(library, symbols, sizeof(symbols) / sizeof(*symbols)))
            provider = names[i];
    }
}

bool roctx_hook(void)
{
    static const struct import_redirect redirects[] = {
        {"roctxMarkA", mark},        {"roctxRangePushA", push}, {"roctxRangePop", pop},
        {"roctxRangeStartA", start}, {"roctxRangeStop", stop},
    };
    find_provider();
    if (!provider)
        return false;
    imports_spare(&patches, TORCH_BINDINGS);
    imports_redirect(&patches, provider, redirects, sizeof(redirects) / sizeof(*redirects));
    return true;
}

bool roctx_is_found(void)
{
    return provider;
}

void roctx_unhook(void)
{
    imports_restore(&patches);
}
