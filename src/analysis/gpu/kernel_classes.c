// What a kernel does, going by its short name: its parameters' types would mislead.
#include "analysis/gpu/kernel_names.h"
#include "base/cleanup.h"
#include "base/words.h"

static bool is_flash_attention(const char *name)
{
    return CONTAINS(name, "flash") && CONTAINS(name, "fwd", "bwd");
}

/** Inductor names a kernel after the operators near it, so only its prefix tells. */
static enum kernel_class class_of_inductors(const char *name)
{
    if (STARTS_WITH(name, "triton_red_", "triton_per_"))
        return KERNEL_REDUCTION;
    if (!starts_with(name, "triton_tem_"))
        return KERNEL_ELEMENTWISE;
    if (CONTAINS(name, "attention"))
        return KERNEL_ATTENTION;
    return CONTAINS(name, "convolution") ? KERNEL_CONV : KERNEL_GEMM;
}

static enum kernel_class class_of_short_name(const char *name)
{
    if (STARTS_WITH(name, "triton_poi_", "triton_for_", "triton_red_", "triton_per_",
                    "triton_tem_"))
        return class_of_inductors(name);
    if (CONTAINS(name, "nccl", "rccl", "msccl", "nvshmem", "cross_device_reduce", "all_reduce",
                 "allreduce", "all_gather", "allgather", "reduce_scatter", "reducescatter",
                 "all_to_all", "alltoall"))
        return KERNEL_COMM;
    if (starts_with(name, "multi_tensor"))
        return CONTAINS(name, "adam", "sgd", "lamb", "adagrad") ? KERNEL_OPTIMIZER
                                                                : KERNEL_ELEMENTWISE;
    if (CONTAINS(name, "elementwise"))
        return KERNEL_ELEMENTWISE;
    if (is_flash_attention(name) || CONTAINS(name, "fmha", "sdpa", "attention", "attn_fwd",
                                             "attn_bwd", "BatchPrefill", "BatchDecode"))
        return KERNEL_ATTENTION;
    if (CONTAINS(name, "fprop", "dgrad", "wgrad", "implicit_gemm", "scudnn", "hcudnn", "884cudnn",
                 "1688cudnn", "16816cudnn", "convol", "conv_", "conv2d", "conv3d",
                 "miopenSp3AsmConv", "winograd", "im2col", "col2im", "xdlops_bwd_weight",
                 "OffsetsKernel3D") ||
        STARTS_WITH(name, "igemm_", "computeOffsets", "computeBOffsets", "fft1d_", "fft2d_",
                    "flip_filter", "pointwise_mult_and_sum_complex"))
        return KERNEL_CONV;
    if (CONTAINS(name, "gemm", "gemv", "nvjet", "matmul_ogs", "matmul_kernel", "splitKreduce",
                 "fused_moe_kernel", "marlin", "wvSplitK") ||
        STARTS_WITH(name, "Cijk_", "bmm_", "dot_kernel"))
        return KERNEL_GEMM;
    if (CONTAINS(name, "_norm", "rmsnorm", "layernorm", "batchnorm", "groupnorm", "GammaBeta") ||
        starts_with(name, "bn_"))
        return KERNEL_NORM;
    if (CONTAINS(name, "rotary", "dropout", "act_and_mul", "SubTensorOp", "quantize",
                 "quant_kernel"))
        return KERNEL_ELEMENTWISE;
    if (CONTAINS(name, "embedding", "indexSelect", "indexing_backward"))
        return KERNEL_EMBEDDING;
    if (CONTAINS(name, "reduce", "softmax", "_pool_", "average_pool", "DeviceScan"))
        return KERNEL_REDUCTION;
    if (CONTAINS(name, "transpose", "nchwToNhwc", "nhwcToNchw", "CatArray", "permute", "copy",
                 "gather", "scatter", "reshape_and_cache", "kvcache"))
        return KERNEL_LAYOUT;
    return KERNEL_OTHER;
}

enum kernel_class kernel_class_of(const char *name)
{
    // These libraries' kernels have plain names, such as `dispatch`.
    if (CONTAINS(name, "deep_ep::", "mscclpp::", "quickreduce::"))
        return KERNEL_COMM;
    SCOPED(buffer) struct buffer short_name = {0};
    return class_of_short_name(kernel_short_name(name, &short_name));
}

const char *kernel_class_name(enum kernel_class class)
{
    static const char *const names[] = {
        [KERNEL_COMM] = "comm",
        [KERNEL_ATTENTION] = "attention",
        [KERNEL_CONV] = "conv",
        [KERNEL_GEMM] = "gemm",
        [KERNEL_ELEMENTWISE] = "elementwise",
        [KERNEL_NORM] = "norm",
        [KERNEL_REDUCTION] = "reduction",
        [KERNEL_EMBEDDING] = "embedding",
        [KERNEL_LAYOUT] = "layout",
        [KERNEL_OPTIMIZER] = "optimizer",
        [KERNEL_OTHER] = "other",
    };
    return names[class];
}

enum tensor_core_use kernel_tensor_core_use(const char *name)
{
    enum kernel_class class = kernel_class_of(name);
    if (class != KERNEL_GEMM && class != KERNEL_CONV && class != KERNEL_ATTENTION &&
        class != KERNEL_OTHER)
        return TENSOR_CORE_NO;
    if (CONTAINS(name, "ffma", "simt"))
        return TENSOR_CORE_NO;
    // Tensile's kernels name their matrix instruction, if they have one.
    if (starts_with(name, "Cijk_"))
        return strstr(name, "_MI1") || strstr(name, "_MI3") || strstr(name, "_MI4")
                   ? TENSOR_CORE_YES
                   : TENSOR_CORE_NO;
    if (is_flash_attention(name) || STARTS_WITH(name, "bmm_", "attn_fwd", "_matmul_ogs") ||
        CONTAINS(name, "nvjet", "tensorop", "xmma", "gmma", "hmma", "wmma", "umma", "s884", "h884",
                 "s1688", "h1688", "i8816", "s16816", "h16816", "i16832", "fmha", "marlin",
                 "unified_attention", "mfma", "_xdl", "_gtcx"))
        return TENSOR_CORE_YES;
    if (class != KERNEL_OTHER &&
        CONTAINS(name, "sgemm", "cgemm", "scudnn", "gemv", "gemmSN", "gemmk1", "_engine", "_alg1",
                 "winograd", "im2col", "OffsetsKernel", "fft", "flip_filter", "pointwise_mult",
                 "splitKreduce", "reduce_wgrad", "_reduce_kernel"))
        return TENSOR_CORE_NO;
    return TENSOR_CORE_UNKNOWN;
}
