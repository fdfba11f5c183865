// A line's allocations pile up from step to step, and the device's total with them.
#include <inttypes.h>

#include "analysis/memory/use.h"
#include "analysis/rules/rule.h"
#include "analysis/source_status.h"
#include "base/clock.h"

#define FEWEST_RISES 5
#define FEWEST_STEPS_TO_RESIZE 8
#define LEAST_GROWTH 4096                // in a step: a list of losses is no leak
#define LEAST_WARNING (INT64_C(1) << 28) // in an hour

struct leak {
    const struct memory_holder *holder;
    int64_t growth; // in a step
};

/** The least that the account holds at the end of this step or a later one. */
static int64_t floor_from(const struct account *account, size_t step)
{
    int64_t floor = INT64_MAX;
    for (; step < account->steps.count; step++)
        floor = MIN(floor, account->steps.items[step].end);
    return floor;
}

/** Whether the rises are spread over the trace and go on to its end, as warming up's do not. */
static bool keeps_rising(const struct memory_holder *holder, size_t steps)
{
    size_t rises = holder->floors.count;
    if (rises < FEWEST_RISES)
        return false;
    const struct floor *first = holder->floors.items, *last = vector_last(&holder->floors);
    size_t span = last->step - first->step, quiet = steps - 1 - last->step;
    if (span < steps / 2 || quiet * (rises - 1) > span)
        return false;
    // Tensors whose sizes vary with the batch also rise a few times by chance.
    return last->level.blocks - first->level.blocks >= FEWEST_RISES - 1 ||
           (steps >= FEWEST_STEPS_TO_RESIZE && rises * 8 >= steps * 7);
}

/** A full queue's line gains too, while what preceded the recording is freed. */
static bool total_rises_with(const struct memory_holder *holder, const struct account *account)
{
    const struct floor *last = vector_last(&holder->floors);
    const struct floor *middle = &holder->floors.items[(holder->floors.count - 1) / 2];
    int64_t gained = floor_from(account, last->step) - floor_from(account, middle->step);
    // On the host such frees have no size, and only their number tells.
    int64_t unknown = account->steps.items[last->step].sizeless_frees -
                      account->steps.items[middle->step].sizeless_frees;
    return gained >= (last->level.bytes - middle->level.bytes) / 2 &&
           2 * unknown < MAX(last->level.blocks - middle->level.blocks, 1);
}

static int64_t growth_of(const struct memory_holder *holder)
{
    const struct floor *first = holder->floors.items, *last = vector_last(&holder->floors);
    return (last->level.bytes - first->level.bytes) / (last->step - first->step);
}

/** Without all frees, what looks kept may not be. */
static bool dropped_any(const struct trace *trace, uint32_t process)
{
    const struct trace_source *source = source_of(trace, process, "memory");
    return source && source->dropped;
}

static void grade(struct finding *finding, const struct memory_use *use,
                  const struct account *account, int64_t growth)
{
    const struct event *first = use->steps.steps.items, *last = vector_last(&use->steps.steps);
    finding->shown = (struct span){first->start, event_end(last)};
    double step_time = (double)MAX(span_length(finding->shown), 1) / use->steps.steps.count;
    double hourly = (double)growth * HOUR / step_time;
    SAY(finding, " At this rate that is %s an hour", BYTES(MIN(hourly, (double)TIME_LIMIT)));
    finding->severity = hourly >= LEAST_WARNING ? SEVERITY_WARNING : SEVERITY_INFO;
    // It will end the job, which matters more than any share of its time.
    finding->doubted = TIME_LIMIT;

    const struct account *gpu = memory_use_account(use, ALLOCATOR_SYSTEM, account->device);
    if (gpu && gpu->reserved > gpu->allocated) {
        double room = (double)(gpu->reserved - gpu->allocated) +
                      (double)MAX(0, account->reserved - account->peak);
        SAY(finding, ", and the GPU is full in about %.0f steps", room / (double)growth);
        if (room < hourly)
            finding->severity = SEVERITY_CRITICAL;
    }
    SAY(finding, ".");
}

static void report_leak(struct inquiry *inquiry, const struct evidence *evidence,
                        const struct memory_use *use, struct leak worst, int64_t growth,
                        size_t holders)
{
    const struct account *account = &use->accounts.items[worst.holder->account];
    const struct floor *first = worst.holder->floors.items;
    const struct floor *last = vector_last(&worst.holder->floors);
    struct finding *finding = finding_add(inquiry, &memory_leak_rule, evidence->process, UNKNOWN);
    finding->line = worst.holder->line;
    finding->title = account->device == UNKNOWN ? "Memory leak: tensors pile up on the CPU"
                                                : "Memory leak: tensors pile up on the GPU";
    finding->advice = "This line makes the tensors; look for the list, cache or closure that keeps "
                      "them. Keep loss.item() or a detached copy, not a tensor with its graph, and "
                      "give caches a bound. One that is still filling looks the same.";
    SAY(finding, "What %.80s allocates here on %s",
        worst.holder->op ? evidence_name(evidence, worst.holder->op) : "the job",
        device_name_of(account->device).text);
    SAY(finding,
        " grows by %s a step: it held %s after step %" PRId64 ", and %s after step %" PRId64 ".",
        BYTES(worst.growth), BYTES(first->level.bytes), use->steps.steps.items[first->step].value,
        BYTES(last->level.bytes), use->steps.steps.items[last->step].value);
    if (holders > 1)
        SAY(finding, " With %zu more in 'stats -r memory_holders' it is %s a step.", holders - 1,
            BYTES(growth));
    grade(finding, use, account, growth);
}

/** Of one account's leaks, finds the worst, and returns what all gain in a step. */
static int64_t find_leaks(const struct memory_use *use, const struct account *account,
                          struct leak *worst, size_t *count)
{
    int64_t total = 0;
    VECTOR_EACH (holder, &use->holders) {
        if (&use->accounts.items[holder->account] != account ||
            !keeps_rising(holder, account->steps.count) || !total_rises_with(holder, account))
            continue;
        int64_t growth = growth_of(holder);
        if (growth > worst->growth)
            *worst = (struct leak){holder, growth};
        total = time_add(total, growth);
        ++*count;
    }
    return total;
}

static void examine(struct inquiry *inquiry, struct evidence *evidence)
{
    if (evidence->steps.rows.count < FEWEST_RISES ||
        dropped_any(evidence->trace, evidence->process))
        return;
    SCOPED(memory_use) struct memory_use use = {0};
    evidence->error = memory_use_read(evidence->trace, evidence->process,
                                      (struct memory_request){.wants_places = true}, &use);
    struct leak worst = {0};
    int64_t most = LEAST_GROWTH - 1;
    size_t holders = 0;
    VECTOR_EACH (account, &use.accounts) {
        struct leak leak = {0};
        size_t count = 0;
        bool is_judged = !evidence->error && account->allocator == ALLOCATOR_TORCH;
        int64_t growth = is_judged ? find_leaks(&use, account, &leak, &count) : 0;
        if (growth > most) {
            worst = leak;
            most = growth;
            holders = count;
        }
    }
    if (worst.holder)
        report_leak(inquiry, evidence, &use, worst, most, holders);
}

const struct rule memory_leak_rule = {
    .name = "memory_leak",
    .examine = examine,
};
