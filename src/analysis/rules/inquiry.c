#include "analysis/rules/inquiry.h"

#include "analysis/median.h"

const struct rule *const rules[] = {
    &recompilation_rule,    &garbage_collection_rule,
    &allocator_churn_rule,  &input_pipeline_rule,
    &checkpoint_rule,       &blocked_host_rule,
    &slow_step_rule,        &exposed_communication_rule,
    &pageable_copy_rule,    &blocking_copy_rule,
    &host_sync_rule,        &launch_bound_rule,
    &gpu_gaps_rule,         &gpu_time_util_rule,
    &tensor_cores_rule,     &unaligned_products_rule,
    &slow_transfer_rule,    &late_rank_rule,
    &throttled_clocks_rule, &gpu_memory_full_rule,
    &pcie_link_rule,        &link_errors_rule,
    &congestion_rule,       &slow_link_rule,
    &cpu_throttling_rule,   &cpu_contention_rule,
    &tcp_retransmits_rule,  &out_of_memory_rule,
    &fragmentation_rule,    &loss_rule,
    &grad_norm_rule,        &memory_leak_rule,
    &standstill_rule,       &costly_modules_rule,
    &costly_functions_rule, NULL,
};

struct step_wait {
    int64_t time, step;
    struct span span;
};

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct step_wait *)a)->time, ((const struct step_wait *)b)->time);
}

static void measure_waits(struct evidence *evidence, struct subject *subject)
{
    SCOPED(vector) VECTOR(struct step_wait) waits = {0};
    const struct spans *waiting = &evidence->collective_waits;
    VECTOR_EACH (row, &evidence->steps.rows) {
        struct step_wait wait = {spans_within(waiting, span_of(row->step)), row->step->value,
                                 span_of(row->step)};
        evidence->failed |= !vector_push(&waits, wait);
        subject->computing = time_add(subject->computing, row->gpu[WORK_COMPUTE] / subject->steps);
    }
    if (!subject->steps) {
        evidence->failed |= !vector_push(&waits, (struct step_wait){.time = spans_length(waiting)});
        subject->computing = evidence->kernel_time;
    }
    if (!waits.count)
        return;
    vector_sort(&waits, by_time);
    subject->collective_wait.low = waits.items[waits.count / 4].time;
    subject->collective_wait.median = waits.items[waits.count / 2].time;
    subject->collective_wait.high = waits.items[waits.count - 1 - waits.count / 4].time;
    subject->typical_step = waits.items[waits.count / 2].step;
    subject->typical_span = waits.items[waits.count / 2].span;
    VECTOR_EACH (wait, &waiting->list)
        if (span_length(*wait) > span_length(subject->longest_wait))
            subject->longest_wait = *wait;
}

/** What recording added to all the steps together; UNKNOWN if it was not measured. */
static int64_t measure_overhead(struct evidence *evidence)
{
    const struct trace *trace = evidence->trace;
    const struct arg *unrecorded = trace_arg(trace, trace->processes.items[evidence->process].args,
                                             "unrecorded_step_ns", ARG_INTEGER);
    if (!unrecorded || unrecorded->integer <= 0)
        return UNKNOWN;
    SCOPED(vector) VECTOR(int64_t) durations = {0};
    VECTOR_EACH (row, &evidence->steps.rows)
        evidence->failed |= !vector_push(&durations, row->step->duration);
    int64_t usual = durations.count ? median_of(durations.items, durations.count) : 0;
    if (usual <= unrecorded->integer)
        return 0;
    // Only time in which the GPU had nothing to run can have been added.
    double added = (double)(usual - unrecorded->integer) * durations.count;
    double most = (1 - (double)unrecorded->integer / usual) * spans_length(&evidence->scope);
    return MIN(MIN(added, most), spans_length(&evidence->starved));
}

static void describe(struct evidence *evidence, struct subject *subject)
{
    const struct spans *scope = &evidence->scope;
    subject->communicates = evidence->collectives.list.count;
    subject->steps = evidence->steps.rows.count;
    subject->first_step = subject->steps ? evidence->steps.rows.items[0].step->value : UNKNOWN;
    subject->extent = (struct span){scope->list.items[0].start, vector_last(&scope->list)->end};
    int64_t overhead = measure_overhead(evidence);
    subject->knows_overhead = overhead != UNKNOWN;
    subject->overhead = MAX(0, overhead);
    subject->time = MAX(1, spans_length(scope) - subject->overhead);
    if (subject->communicates)
        measure_waits(evidence, subject);
}

static struct error *examine(struct inquiry *inquiry, uint32_t process)
{
    SCOPED(evidence) struct evidence evidence = {.trace = inquiry->trace, .process = process};
    struct error *error = evidence_gather(&evidence);
    if (error || evidence.failed || !evidence.scope.list.count)
        return error || !evidence.failed ? error : error_no_memory();
    describe(&evidence, &inquiry->subjects[process]);
    size_t first = inquiry->findings.count;
    for (const struct rule *const *rule = rules; *rule && !evidence.error; rule++)
        if ((*rule)->examine)
            (*rule)->examine(inquiry, &evidence);
    if (evidence.error)
        return evidence.error;
    discount_recording(inquiry, &evidence, first);
    // The overhead is an estimate; where it is too high, the findings show how much time was real.
    int64_t blamed = 0;
    for (size_t i = first; i < inquiry->findings.count; i++)
        blamed = time_add(blamed, MAX(0, inquiry->findings.items[i].lost));
    inquiry->subjects[process].time = MAX(inquiry->subjects[process].time, blamed);
    inquiry->failed |= evidence.failed || evidence.starved.failed || evidence.queued.failed ||
                       evidence.exposed.failed || evidence.slow_compute.failed;
    return NULL;
}

static struct error *recall_or_examine(struct inquiry *inquiry, uint32_t process)
{
    SCOPED(memo)
    struct memo memo = {.trace = inquiry->trace, .process = process, .name = "findings"};
    size_t first = inquiry->findings.count;
    if (memo_recall(&memo))
        return inquiry_memo(inquiry, first, &memo);
    struct error *error = examine(inquiry, process);
    return error || !memo_begin(&memo) ? error : inquiry_memo(inquiry, first, &memo);
}

static bool does_the_work(const struct process_parts *parts)
{
    return parts->kinds & (KIND_BIT(EVENT_STEP) | KIND_BIT(EVENT_KERNEL));
}

struct error *inquiry_run(struct inquiry *inquiry)
{
    const struct trace *trace = inquiry->trace;
    if (!(inquiry->subjects = calloc(trace->processes.count + 1, sizeof(*inquiry->subjects))))
        return error_no_memory();
    // Launchers and loader workers lose no time of their own.
    bool any_works = false;
    VECTOR_EACH (parts, &trace->parts)
        any_works |= does_the_work(parts);
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        inquiry->subjects[process].process = process;
        if (any_works && !does_the_work(&trace->parts.items[process]))
            continue;
        struct error *error = recall_or_examine(inquiry, process);
        if (error)
            return error;
    }
    inquiry->comm.trace = trace;
    if (comm_is_comparable(trace))
        inquiry->error = comm_gather(&inquiry->comm);
    for (const struct rule *const *rule = rules; *rule; rule++)
        if ((*rule)->compare && !inquiry->error)
            (*rule)->compare(inquiry);
    if (inquiry->error)
        return inquiry->error;
    return inquiry->failed ? error_no_memory() : NULL;
}

static void release(struct finding *finding)
{
    buffer_free(&finding->evidence);
    scoped_spans(&finding->scene.when);
}

void scoped_inquiry(struct inquiry *inquiry)
{
    VECTOR_EACH (finding, &inquiry->findings)
        release(finding);
    release(&inquiry->spare);
    vector_free(&inquiry->findings);
    scoped_comm(&inquiry->comm);
    free(inquiry->subjects);
}
