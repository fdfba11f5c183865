// Matrix products whose sizes keep them from the Tensor Cores' fast kernels.
#include <inttypes.h>

#include "analysis/flops/shaped.h"
#include "analysis/gpu/kernel_names.h"
#include "analysis/rules/rule.h"

// A cautious guess, as for products off the Tensor Cores.
#define SPEEDUP 2

/** CUTLASS names a kernel for how many elements it loads at once; its fast ones load 16 bytes. */
static bool loads_narrowly(const char *kernel, const struct torch_type *type)
{
    const char *word = strstr(kernel, "_align");
    long elements = word ? strtol(word + strlen("_align"), NULL, 10) : 0;
    return elements > 0 && elements < ALIGNED_BYTES / type->size &&
           kernel_tensor_core_use(kernel) == TENSOR_CORE_YES;
}

/** NULL unless both its shapes and its kernel's name say that the work is unaligned. */
static const struct shape_group *unaligned_group(const struct evidence *evidence,
                                                 const struct shaped *shaped,
                                                 const struct gpu_work *work)
{
    uint32_t number = shaped->group_by_work[work - evidence->activity->work.items];
    const struct shape_group *group = number ? &shaped->groups.items[number - 1] : NULL;
    bool is_unaligned = group && group->workload.unaligned_size &&
                        loads_narrowly(evidence_name(evidence, work->symbol), group->workload.type);
    return is_unaligned ? group : NULL;
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    const struct shaped *shaped = NULL;
    if (!evidence->has_gpu || evidence->error ||
        (evidence->error = shaped_of(evidence->trace, evidence->process, &shaped)) || !shaped)
        return;
    const struct gpu_work *worst = NULL;
    int64_t total = 0;
    uint64_t count = 0;
    VECTOR_EACH (work, &evidence->activity->work) {
        if (!unaligned_group(evidence, shaped, work))
            continue;
        int64_t time = spans_within(&evidence->scope, (struct span){work->start, work->end});
        total = time_add(total, time);
        count += time > 0;
        if (time && (!worst || work->end - work->start > worst->end - worst->start))
            worst = work;
    }
    if (!worst)
        return;
    const struct shape_group *group = unaligned_group(evidence, shaped, worst);
    struct finding *finding =
        finding_add(inquiry, &unaligned_products_rule, evidence->process, total - total / SPEEDUP);
    finding->line = blamed_line(evidence, worst->launch.origin);
    finding->shown = (struct span){worst->start, worst->end};
    finding->title = "Matrix sizes miss the Tensor Cores' alignment";
    SAY(finding,
        "%s for unaligned rows: %s, of which half is counted as lost. The longest is %s of ",
        RATE(evidence, count, "kernel"), TIME(total / evidence_periods(evidence)),
        evidence_name(evidence, group->symbol));
    operands_print(&finding->evidence, signature_of(evidence->trace, group->args));
    SAY(finding, ", where %" PRId64 " is no multiple of %d.", group->workload.unaligned_size,
        ALIGNED_BYTES / group->workload.type->size);
    finding->advice = "Pad that size, which is often a vocabulary's, to a multiple of 64.";
}

const struct rule unaligned_products_rule = {
    .name = "unaligned_products",
    .warning_share = 0.1,
    .examine = examine,
};
