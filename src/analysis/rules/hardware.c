#include "analysis/rules/hardware.h"

#define MOST_NAMED 8

/** The gravest verdict so far, and the names of the other parts at fault. */
struct tally {
    const struct trace *trace;
    struct finding worst;
    struct buffer name, others;
    uint32_t process;
    size_t other_count;
};

static void scoped_tally(struct tally *tally)
{
    buffer_free(&tally->worst.evidence);
    buffer_free(&tally->name);
    buffer_free(&tally->others);
}

static void add_other(struct tally *tally, struct buffer *name)
{
    if (++tally->other_count <= MOST_NAMED)
        buffer_printf(&tally->others, "%s%s", tally->others.size ? ", " : "", buffer_string(name));
}

/** Takes over the draft. */
static void add_verdict(struct tally *tally, struct finding *draft, const char *label,
                        uint32_t process)
{
    const struct trace *trace = tally->trace;
    SCOPED(buffer) struct buffer name = {0}, evidence = draft->evidence;
    buffer_text(&name, label);
    if (trace->hosts.count > 1)
        buffer_printf(&name, " of %s",
                      trace->hosts.items[trace->processes.items[process].host].name);
    if (draft->severity == ALL_IS_WELL)
        return;
    if (draft->severity <= tally->worst.severity)
        return add_other(tally, &name);
    if (tally->name.size)
        add_other(tally, &tally->name);
    buffer_free(&tally->worst.evidence);
    tally->worst = *draft;
    tally->worst.evidence = (struct buffer){0};
    tally->process = process;
    tally->name.size = 0;
    buffer_text(&tally->name, buffer_string(&name));
    SAY(&tally->worst, "%s %s", buffer_string(&name), buffer_string(&evidence));
}

static void conclude(struct inquiry *inquiry, const struct rule *rule, struct tally *tally)
{
    if (tally->worst.severity == ALL_IS_WELL)
        return;
    struct finding *finding = finding_add(inquiry, rule, tally->process, UNKNOWN);
    finding->severity = tally->worst.severity;
    finding->title = tally->worst.title;
    finding->advice = tally->worst.advice;
    finding->shown = tally->worst.shown;
    SAY(finding, "%s", buffer_string(&tally->worst.evidence));
    if (tally->other_count > MOST_NAMED)
        buffer_printf(&tally->others, " and %zu more", tally->other_count - MOST_NAMED);
    if (tally->other_count)
        SAY(finding, " Also found on %s.", buffer_string(&tally->others));
}

void judge_gpus(struct inquiry *inquiry, const struct rule *rule, gpu_judge *judge)
{
    SCOPED(vector) gpu_metrics_list gpus = {0};
    if ((inquiry->error = gpu_metrics_read(inquiry->trace, &gpus)))
        return;
    SCOPED(tally) struct tally tally = {.trace = inquiry->trace};
    VECTOR_EACH (gpu, &gpus) {
        if (gpu->is_foreign)
            continue;
        struct finding draft = {0};
        draft.severity = judge(gpu, &draft);
        if (!gpu->device)
            SAY(&draft, " The trace does not say which GPUs the job uses.");
        add_verdict(&tally, &draft, gpu->label, gpu->process);
    }
    conclude(inquiry, rule, &tally);
}

void judge_ports(struct inquiry *inquiry, const struct rule *rule, port_judge *judge)
{
    SCOPED(ports) struct ports ports = {0};
    if ((inquiry->error = ports_read(inquiry->trace, &ports)))
        return;
    SCOPED(tally) struct tally tally = {.trace = inquiry->trace};
    VECTOR_EACH (port, &ports.list) {
        struct finding draft = {0};
        draft.severity = judge(&ports, port, &draft);
        add_verdict(&tally, &draft, port->name, port->first->process);
    }
    conclude(inquiry, rule, &tally);
}
