// The job waits for its next batch.
#include "analysis/rules/rule.h"
#include "base/words.h"

static bool names_workers(const char *name)
{
    return CONTAINS(name, "_MultiProcessingDataLoaderIter");
}

/** Whether a DataLoader of the process has worker processes. */
static bool has_workers(const struct evidence *evidence)
{
    VECTOR_EACH (call, &evidence->activity->calls.tree)
        if (call->kind != EVENT_C_CALL && names_workers(evidence_name(evidence, call->symbol)))
            return true;
    return false;
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    SCOPED(claim) struct claim claim = {0};
    claim_from(&evidence->starved, &evidence->episodes[ROLE_INPUT], &claim);
    struct finding *finding = finding_of_claim(inquiry, &input_pipeline_rule, evidence, &claim);
    if (!finding)
        return;
    finding->title = evidence->has_gpu ? "The GPU is starved by the input pipeline"
                                       : "The job is starved by the input pipeline";
    say_claim(finding, evidence, &claim, "data loader wait");
    SAY(finding, ".");
    say_idle_at_ends(finding, evidence, &claim);
    set_scene(finding, evidence, &claim);
    if (has_workers(evidence))
        finding->advice =
            "The DataLoader's workers do not keep up. Raise num_workers if there are "
            "free cores and set persistent_workers=True, or make each sample cheaper: "
            "decode and preprocess ahead of time, and read from a local disk.";
    else
        finding->advice = "The DataLoader loads in the training process (num_workers=0). Give it "
                          "workers and pin_memory=True, so that batches load during the step, or "
                          "make each sample cheaper.";
}

static bool fetches(const struct symbol *symbol)
{
    return ends_with(symbol->file, "torch/utils/data/_utils/fetch.py");
}

/** A thread that fetches samples for the finding's process, other than its main one. */
static struct error *find_fetcher(const struct trace *trace, const struct finding *finding,
                                  uint32_t *track)
{
    const struct trace_process *owner = &trace->processes.items[finding->subject->process];
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const struct trace_process *process = &trace->processes.items[id];
        if (process->host != owner->host ||
            (process->rank != owner->rank && process->rank != UNKNOWN) ||
            (process != owner && trace->parts.items[id].kinds & KIND_BIT(EVENT_STEP)))
            continue;
        const struct activity *activity;
        struct error *error = activity_of(trace, id, &activity);
        if (error)
            return error;
        VECTOR_EACH (call, &activity->calls.tree) {
            if (!fetches(&trace->symbols.items[call->symbol]))
                continue;
            *track = call->track;
            if (process == owner || process->rank == owner->rank)
                return NULL;
        }
    }
    return NULL;
}

/** The function at fault is the one that the fetching thread was in while the job waited. */
static struct error *explain(const struct trace *trace, struct finding *finding)
{
    uint32_t fetcher = finding->scene.tracks[0];
    struct error *error = find_fetcher(trace, finding, &fetcher);
    if (error)
        return error;
    bool is_worker = fetcher != finding->scene.tracks[0];
    finding->scene.tracks[0] = finding->scene.tracks[1] = fetcher;
    struct hotspot hotspot;
    return explain_scene(trace, finding, is_worker ? "a worker" : "the loader", &hotspot);
}

const struct rule input_pipeline_rule = {
    .name = "input_pipeline",
    .warning_share = 0.15,
    .examine = examine,
    .explain = explain,
};
