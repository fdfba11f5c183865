#include "analysis/rules/rule.h"

#include <inttypes.h>

#include "analysis/gpu/kernel_names.h"
#include "analysis/places.h"
#include "base/print.h"
#include "base/words.h"

// A busy host pauses any process for this long now and then.
#define LONGEST_HICCUP 150000000
#define LEAST_HOTSPOT_PERCENT 10

struct finding *finding_add(struct inquiry *inquiry, const struct rule *rule, uint32_t process,
                            int64_t lost)
{
    struct finding finding = {.rule = rule, .subject = &inquiry->subjects[process], .lost = lost};
    if (vector_push(&inquiry->findings, finding))
        return vector_last(&inquiry->findings);
    inquiry->failed = true;
    inquiry->spare.subject = finding.subject;
    return &inquiry->spare;
}

struct finding *finding_of_claim(struct inquiry *inquiry, const struct rule *rule,
                                 const struct evidence *evidence, const struct claim *claim)
{
    inquiry->failed |= claim->taken.failed;
    if (!claim->total)
        return NULL;
    struct finding *finding = finding_add(inquiry, rule, evidence->process, claim->total);
    finding->line = blamed_line(evidence, claim->usual.origin);
    finding->shown = claim->worst_span;
    bool is_one_off = evidence->steps.rows.count > 2 && claim->worst_cost > claim->total / 2;
    if (is_one_off && claim->worst_cost < LONGEST_HICCUP)
        finding->severity = SEVERITY_INFO;
    return finding;
}

/** The step during which the worst suspect began or, failing that, ended. May be NULL. */
static const struct event *step_of_worst(const struct evidence *evidence, const struct claim *claim)
{
    const struct step_list *list = &evidence->activity->steps;
    size_t index = step_list_find(list, claim->worst.span.start);
    if (index == list->steps.count)
        index = step_list_find(list, claim->worst.span.end - 1);
    return index < list->steps.count ? &list->steps.items[index] : NULL;
}

void say_claim_as(struct finding *finding, const struct evidence *evidence,
                  const struct claim *claim, const char *noun, const char *verb)
{
    SAY(finding, "%s, %s%s %s", RATE(evidence, claim->count, noun),
        claim->count > 1 ? "the worst " : "", verb, TIME(claim->worst_cost));
    const struct event *step = step_of_worst(evidence, claim);
    if (step && evidence->steps.rows.count > 1)
        SAY(finding, " in step %" PRId64, step->value);
}

void say_claim(struct finding *finding, const struct evidence *evidence, const struct claim *claim,
               const char *noun)
{
    say_claim_as(finding, evidence, claim, noun, "costing");
}

void say_idle_at_ends(struct finding *finding, const struct evidence *evidence,
                      const struct claim *claim)
{
    int64_t outside = claim->total - spans_within(&claim->taken, evidence->gpu_span);
    if (evidence->has_gpu && outside > claim->total / 10)
        SAY(finding,
            " %.0f%% of it is before the GPU's first work or after its last, and so in no table of "
            "idle causes.",
            percent(outside, claim->total));
}

void say_operator(struct finding *finding, const struct evidence *evidence, uint32_t op)
{
    const struct call *tree = evidence->activity->calls.tree.items;
    const char *called = NULL, *range = NULL;
    for (; op && !range; op = tree[op].parent) {
        const char *name = evidence_name(evidence, tree[op].symbol);
        if (tree[op].kind == EVENT_RANGE)
            range = name;
        else if (!called || starts_with(name, "aten::"))
            called = name;
    }
    if (called)
        SAY(finding, " in %.80s", called);
    if (range)
        SAY(finding, " within '%.80s'", range);
}

void say_copy_size(struct finding *finding, const struct claim *claim)
{
    if (claim->tiny_cost > claim->total / 2) {
        SAY(finding,
            " Copies of at most %" PRIu32
            " bytes cause %.0f%% of it: the cost is the wait for the GPU, not the transfer.",
            claim->largest_tiny, percent(claim->tiny_cost, claim->total));
        finding->title = "Tiny copies between host and GPU force a sync";
        finding->advice =
            "Keep scalars and indices on the GPU. torch.tensor(x, device=...), .to(device) and "
            "indexing with a list each wait for it: make the tensor once, outside the loop, or on "
            "the GPU "
            "(torch.full, torch.arange), or pass a plain Python number.";
    } else if (claim->usual.bytes && claim->usual.bytes < UINT32_MAX) {
        SAY(finding, " One such copy has ");
        print_grouped(&finding->evidence, claim->usual.bytes);
        SAY(finding, " bytes.");
    }
}

void set_scene(struct finding *finding, const struct evidence *evidence, const struct claim *claim)
{
    if (evidence->main_track == NO_TRACK)
        return;
    const struct event *step = step_of_worst(evidence, claim);
    struct span window = claim->worst.span;
    if (step)
        window = (struct span){MIN(window.start, step->start), MAX(window.end, event_end(step))};
    struct scene *scene = &finding->scene;
    scene->tracks[0] = evidence->main_track;
    scene->tracks[1] = evidence->helper_track;
    spans_add(&scene->when, window.start, window.end);
    spans_intersect(&scene->when, &claim->taken);
}

struct error *explain_scene(const struct trace *trace, struct finding *finding, const char *who,
                            struct hotspot *hotspot)
{
    struct error *error = hotspot_find(trace, &finding->scene, hotspot);
    double share = percent(hotspot->time, spans_length(&finding->scene.when));
    if (error || share < LEAST_HOTSPOT_PERCENT) {
        *hotspot = (struct hotspot){0};
        return error;
    }
    const struct symbol *symbols = trace->symbols.items;
    finding->line = hotspot->is_users || !finding->line ? hotspot->line : finding->line;
    // A range around everything says nothing new.
    if (starts_with(symbols[hotspot->call].name, "enumerate(DataLoader)"))
        return NULL;
    SAY(finding, " Meanwhile %s spent %.0f%% of the time", who, share);
    bool at_line = hotspot->is_users && hotspot->line != hotspot->call;
    // Beside the user's line, one of torch's own ranges, which have a '#', adds nothing.
    const char *range = symbols[hotspot->range].name;
    bool in_range = hotspot->range && hotspot->range != hotspot->call &&
                    !(hotspot->is_users && strchr(range, '#'));
    if (at_line)
        SAY(finding, " at that line");
    if (in_range)
        SAY(finding, " within '%.80s'", range);
    if (at_line || in_range)
        SAY(finding, ", above all");
    SAY(finding, " in %.100s.", symbols[hotspot->call].name);
    return NULL;
}

uint32_t blamed_line(const struct evidence *evidence, struct origin origin)
{
    const struct calls *calls = &evidence->activity->calls;
    const struct symbol *symbols = evidence->trace->symbols.items;
    const struct call *caller = &calls->tree.items[calls->tree.items[origin.python].parent];
    if (calls->tree.items[origin.python].kind == EVENT_GC && caller->kind == EVENT_C_CALL &&
        caller->site)
        origin.site = caller->site;
    uint32_t line = calls_line_of(calls, evidence->trace, origin);
    if (is_users_code(&symbols[line]))
        return line;
    // A job may be all library, as a vLLM server is. Its own frames say more than torch's.
    for (uint32_t id = origin.python; id; id = calls->tree.items[id].parent) {
        const struct call *call = &calls->tree.items[id];
        const char *file = symbols[call->symbol].file;
        if (call->kind == EVENT_PYTHON && strchr(file, '/') &&
            !STARTS_WITH(file, "torch/", "triton/") &&
            !CONTAINS(file, "/torch/", "/triton/", "/contextlib.py") &&
            !ends_with(symbols[call->symbol].name, "__"))
            return call->symbol;
    }
    return line;
}

uint32_t line_calling(const struct evidence *evidence, const char *const *names)
{
    const struct call *best = NULL;
    VECTOR_EACH (call, &evidence->activity->calls.tree) {
        const char *name = evidence_name(evidence, call->symbol), *dot = strrchr(name, '.');
        if (call->kind == EVENT_PYTHON && call->users_site &&
            (!best || call->count > best->count) && starts_with_any(dot ? dot + 1 : name, names))
            best = call;
    }
    return best ? best->users_site : 0;
}

struct phrase phrase_of_rate(const struct evidence *evidence, uint64_t count, const char *noun)
{
    SCOPED(buffer) struct buffer text = {0};
    uint64_t steps = evidence->steps.rows.count;
    bool each_step = steps && count >= steps;
    uint64_t shown = each_step ? (count + steps / 2) / steps : count;
    print_grouped(&text, shown);
    if (shown != 1 && ends_with(noun, "ch"))
        buffer_printf(&text, " %ses", noun);
    else if (shown != 1 && ends_with(noun, "y"))
        buffer_printf(&text, " %.*sies", (int)strlen(noun) - 1, noun);
    else
        buffer_printf(&text, " %s%s", noun, shown == 1 ? "" : "s");
    if (each_step)
        buffer_text(&text, " a step");
    else if (steps)
        buffer_printf(&text, " in %" PRIu64 " steps", steps);
    return phrase_of(buffer_string(&text));
}

struct phrase phrase_of_kernel(const struct trace *trace, uint32_t symbol)
{
    SCOPED(buffer) struct buffer scratch = {0};
    return phrase_of(kernel_short_name(trace->symbols.items[symbol].name, &scratch));
}
