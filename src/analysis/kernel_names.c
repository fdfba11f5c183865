#include "analysis/kernel_names.h"

#define CONTAINS(name, ...) contains_any(name, (const char *const[]){__VA_ARGS__, NULL})

static bool contains_any(const char *name, const char *const *parts)
{
    while (*parts && !strcasestr(name, *parts))
        parts++;
    return *parts;
}

static bool is_flash_attention(const char *name)
{
    return CONTAINS(name, "flash") && CONTAINS(name, "fwd", "bwd");
}

enum kernel_class kernel_class_of(const char *name)
{
    if (CONTAINS(name, "nccl", "rccl", "cross_device_reduce", "deep_ep"))
        return KERNEL_COMM;
    if (is_flash_attention(name) ||
        CONTAINS(name, "fmha", "sdpa", "paged_attention", "BatchPrefill"))
        return KERNEL_ATTENTION;
    if (CONTAINS(name, "fprop", "dgrad", "wgrad", "implicit_gemm"))
        return KERNEL_CONV;
    if (CONTAINS(name, "gemm", "gemv", "nvjet"))
        return KERNEL_GEMM;
    if (CONTAINS(name, "elementwise_kernel", "triton_poi_"))
        return KERNEL_ELEMENTWISE;
    return KERNEL_OTHER;
}

const char *kernel_class_name(enum kernel_class class)
{
    static const char *const names[] = {"comm", "attention",   "conv",
                                        "gemm", "elementwise", "other"};
    return names[class];
}

enum tensor_core_use kernel_tensor_core_use(const char *name)
{
    if (CONTAINS(name, "ffma", "simt"))
        return TENSOR_CORE_NO;
    if (is_flash_attention(name) || CONTAINS(name, "nvjet", "tensorop", "xmma", "wgmma", "hmma",
                                             "s884", "h884", "s1688", "h1688", "i8816", "16816"))
        return TENSOR_CORE_YES;
    return TENSOR_CORE_UNKNOWN;
}

static size_t noise_at(const char *text)
{
    static const char *const noise[] = {"at::native::", "(anonymous namespace)::"};
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        if (strncmp(text, noise[i], strlen(noise[i])) == 0)
            return strlen(noise[i]);
    return 0;
}

const char *kernel_short_name(const char *name, struct buffer *scratch)
{
    scratch->size = 0;
    if (strncmp(name, "void ", strlen("void ")) == 0)
        name += strlen("void ");
    while (*name) {
        size_t skipped = noise_at(name);
        if (skipped)
            name += skipped;
        else
            buffer_append(scratch, name++, 1);
    }
    return buffer_string(scratch);
}
