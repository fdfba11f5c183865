// What a rule is, and what it finds.
#pragma once

#include "analysis/comm/comm.h"
#include "analysis/phrases.h"
#include "analysis/rules/evidence.h"
#include "analysis/rules/hotspot.h"
#include "base/bytes.h"

enum severity {
    SEVERITY_BY_SHARE, // to be decided by the share of time lost
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
};

/** What is kept of a process once its evidence is freed. */
struct subject {
    uint32_t process;
    bool communicates;
    int64_t steps;      // whole ones; may be 0
    int64_t first_step; // its number
    struct span extent;
    int64_t time;     // that was judged, less `overhead`
    int64_t overhead; // what recording added
    bool knows_overhead;
    // In a period: a step, or all the time if there are none.
    struct {
        int64_t low, median, high; // quartiles
    } collective_wait;
    int64_t computing;    // the GPU's mean
    int64_t typical_step; // the number of the one with the median wait
    struct span typical_span, longest_wait;
};

struct finding {
    const struct rule *rule;
    const struct subject *subject;
    enum severity severity;
    int64_t lost;    // in all the subject's steps together; UNKNOWN if it is no matter of time
    int64_t doubted; // time that may or may not be lost, by which a warning without `lost` ranks
    const char *title, *advice;
    struct buffer evidence;
    uint32_t line;     // a symbol
    struct span shown; // where a timeline shows it best; empty if it has no place

    // For rule->explain.
    struct scene scene;
    const struct subject *baseline;
    int64_t step, baseline_step, excess;
    int64_t waiting; // for other ranks, one of which then knows the cause better
};

struct inquiry {
    const struct trace *trace;
    struct subject *subjects; // by process; `time` is 0 for one that was not examined
    struct comm comm;         // for rule->compare; empty unless comm_is_comparable
    VECTOR(struct finding) findings;
    struct finding spare; // is written to when memory has run out
    bool failed;
    struct error *error; // of a rule's `compare` that could not read the trace
};

struct rule {
    const char *name;
    const char *aliases; // parted by spaces; may be NULL
    double warning_share;
    /** Looks at one process, claims what it blames, and adds a finding at most. */
    void (*examine)(struct inquiry *inquiry, struct evidence *evidence);
    /** Or else looks at all, after the other rules. */
    void (*compare)(struct inquiry *inquiry);
    /** Costlier work, done only for a finding that will be shown. May be NULL. */
    struct error *(*explain)(const struct trace *trace, struct finding *finding);
};

extern const struct rule recompilation_rule, garbage_collection_rule, allocator_churn_rule,
    input_pipeline_rule, checkpoint_rule, blocked_host_rule, pageable_copy_rule, blocking_copy_rule,
    slow_step_rule, host_sync_rule, exposed_communication_rule, launch_bound_rule, gpu_gaps_rule,
    gpu_time_util_rule, tensor_cores_rule, late_rank_rule, loss_rule, grad_norm_rule,
    costly_modules_rule, costly_functions_rule;
extern const struct rule throttled_clocks_rule, gpu_memory_full_rule, pcie_link_rule,
    link_errors_rule, congestion_rule, slow_link_rule;
extern const struct rule memory_leak_rule, standstill_rule;
extern const struct rule cpu_throttling_rule, cpu_contention_rule, tcp_retransmits_rule;

extern const struct rule fragmentation_rule, out_of_memory_rule;
extern const struct rule unaligned_products_rule;

extern const struct rule slow_transfer_rule;

/** The pointer lasts until the next finding is added. */
struct finding *finding_add(struct inquiry *inquiry, const struct rule *rule, uint32_t process,
                            int64_t lost);

/** A finding that blames the claim on its costliest line; NULL if the claim is empty. */
struct finding *finding_of_claim(struct inquiry *inquiry, const struct rule *rule,
                                 const struct evidence *evidence, const struct claim *claim);

/** Adds to the evidence. */
#define SAY(finding, ...) buffer_printf(&(finding)->evidence, __VA_ARGS__)

/** Says "12 NOUNs a step, the worst VERB 3 ms", without a full stop. */
void say_claim_as(struct finding *finding, const struct evidence *evidence,
                  const struct claim *claim, const char *noun, const char *verb);

/** With the verb "costing". */
void say_claim(struct finding *finding, const struct evidence *evidence, const struct claim *claim,
               const char *noun);

/** Says how much of a claim of idle time `stats -r idle` leaves out, if that matters. */
void say_idle_at_ends(struct finding *finding, const struct evidence *evidence,
                      const struct claim *claim);

/** Says " in OPERATOR within RANGE", as far as they are known. */
void say_operator(struct finding *finding, const struct evidence *evidence, uint32_t op);

/** Says how large the copies are. If tiny ones cost most, replaces the title and the advice. */
void say_copy_size(struct finding *finding, const struct claim *claim);

/** Sets the scene to what was claimed in the step of the worst suspect. */
void set_scene(struct finding *finding, const struct evidence *evidence, const struct claim *claim);

/** Says what `who` did in the scene, and blames that line. *hotspot is zeroed if none stands out.
 */
struct error *explain_scene(const struct trace *trace, struct finding *finding, const char *who,
                            struct hotspot *hotspot);

/** The user's innermost line or, failing that, a library's. */
uint32_t blamed_line(const struct evidence *evidence, struct origin origin);

/** The user's line that calls a Python function of this name most, or 0. */
uint32_t line_calling(const struct evidence *evidence, const char *const *names);

/** Takes a capture's own slowdown off the findings of a process, which are those from `first`. */
void discount_recording(struct inquiry *inquiry, const struct evidence *evidence, size_t first);

// For SAY: each text lasts until the end of the statement.
struct phrase phrase_of_rate(const struct evidence *evidence, uint64_t count, const char *noun);
struct phrase phrase_of_kernel(const struct trace *trace, uint32_t symbol);
#define RATE(evidence, count, noun) (phrase_of_rate(evidence, count, noun).text)
#define KERNEL(trace, symbol) (phrase_of_kernel(trace, symbol).text)

static inline double percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * part / whole : 0;
}

static inline int64_t subject_periods(const struct subject *subject)
{
    return MAX(subject->steps, 1);
}
