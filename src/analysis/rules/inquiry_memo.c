// What the rules found of one process, before any is compared with the others.
#include "analysis/rules/inquiry.h"

static void memo_length(struct memo *memo, int64_t *length)
{
    memo_integer(memo, length, 0, TIME_LIMIT);
}

static void memo_number(struct memo *memo, int64_t *number)
{
    memo_integer(memo, number, -TIME_LIMIT, TIME_LIMIT);
}

static void memo_span(struct memo *memo, struct span *span)
{
    memo_instant(memo, &span->start);
    memo_instant(memo, &span->end);
}

static void memo_subject(struct memo *memo, struct subject *subject)
{
    memo_flag(memo, &subject->communicates);
    memo_flag(memo, &subject->knows_overhead);
    memo_integer(memo, &subject->steps, 0, UINT32_MAX);
    memo_number(memo, &subject->first_step);
    memo_number(memo, &subject->typical_step);
    memo_length(memo, &subject->time);
    memo_length(memo, &subject->overhead);
    memo_length(memo, &subject->collective_wait.low);
    memo_length(memo, &subject->collective_wait.median);
    memo_length(memo, &subject->collective_wait.high);
    memo_length(memo, &subject->computing);
    memo_span(memo, &subject->extent);
    memo_span(memo, &subject->typical_span);
    memo_span(memo, &subject->longest_wait);
}

static void memo_scene(struct memo *memo, struct scene *scene)
{
    memo_track(memo, &scene->tracks[0]);
    memo_track(memo, &scene->tracks[1]);
    size_t count = memo_count(memo, scene->when.list.count);
    for (size_t i = 0; i < count; i++) {
        struct span span = memo->is_writing ? scene->when.list.items[i] : (struct span){0};
        memo_span(memo, &span);
        if (!memo->is_writing)
            spans_add(&scene->when, span.start, span.end);
    }
}

static void memo_finding(struct memo *memo, struct finding *finding)
{
    int64_t rule = 0, rule_count = 0, severity = finding->severity;
    for (; rules[rule_count]; rule_count++)
        rule = rules[rule_count] == finding->rule ? rule_count : rule;
    memo_integer(memo, &rule, 0, rule_count - 1);
    memo_integer(memo, &severity, SEVERITY_BY_SHARE, SEVERITY_CRITICAL);
    finding->rule = rules[rule];
    finding->severity = severity;

    const char *evidence = buffer_string(&finding->evidence);
    memo_text(memo, &evidence);
    if (!memo->is_writing && evidence)
        buffer_text(&finding->evidence, evidence);
    memo_text(memo, &finding->title);
    memo_text(memo, &finding->advice);
    memo_integer(memo, &finding->lost, UNKNOWN, TIME_LIMIT);
    memo_length(memo, &finding->doubted);
    memo_symbol(memo, &finding->line);
    memo_span(memo, &finding->shown);
    memo_scene(memo, &finding->scene);

    bool has_baseline = finding->baseline;
    memo_flag(memo, &has_baseline);
    finding->baseline = has_baseline ? finding->subject : NULL;
    memo_number(memo, &finding->step);
    memo_number(memo, &finding->baseline_step);
    memo_number(memo, &finding->excess);
    memo_length(memo, &finding->waiting);
}

struct error *inquiry_memo(struct inquiry *inquiry, size_t first, struct memo *memo)
{
    struct subject *subject = &inquiry->subjects[memo->process];
    memo_subject(memo, subject);
    size_t count = memo_count(memo, inquiry->findings.count - first);
    memo->in.failed |= !subject->time && (count || subject->communicates);
    for (size_t i = 0; i < count && !memo->in.failed; i++)
        memo_finding(memo, memo->is_writing ? &inquiry->findings.items[first + i]
                                            : finding_add(inquiry, NULL, memo->process, 0));
    return memo_end(memo);
}
