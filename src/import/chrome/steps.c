// Steps: the host's ProfilerStep#N ranges or, without any, an inference server's batches.

#include "base/words.h"
#include "import/chrome/reader.h"
#include "trace/times.h"

/** Reads a whole number at *text, and then `then`. */
static bool take_number(const char **text, const char *then, int64_t *number)
{
    char *end;
    *number = strtoll(*text, &end, 10);
    if (end == *text || *number < 0 || *number > INT32_MAX || !starts_with(end, then))
        return false;
    *text = end + strlen(then);
    return true;
}

/** Adds what follows `label`: "2(130)" or "2(sq130sk...)" is 2 requests with 130 new tokens. */
static bool add_vllm_part(const char *name, const char *label, struct batch *batch)
{
    const char *text = strstr(name, label);
    int64_t requests, tokens;
    if (!text || (text += strlen(label), !take_number(&text, "(", &requests)))
        return false;
    text += starts_with(text, "sq") ? 2 : 0;
    if (!take_number(&text, "", &tokens))
        return false;
    batch->requests += requests;
    batch->tokens += tokens;
    return true;
}

/** "step[DECODE bs=32]" or "step[EXTEND bs=2 toks=130]". */
static bool read_sglang(const char *name, struct batch *batch)
{
    const char *size = strstr(name, " bs="), *tokens = strstr(name, " toks=");
    if (!size || (size += strlen(" bs="), !take_number(&size, "", &batch->requests)))
        return false;
    if (!tokens || (tokens += strlen(" toks="), !take_number(&tokens, "", &batch->tokens)))
        batch->tokens = starts_with(name, "step[DECODE") ? batch->requests : UNKNOWN;
    return true;
}

static bool read_batch(const char *name, struct batch *batch)
{
    if (starts_with(name, "step["))
        return read_sglang(name, batch);
    return starts_with(name, "execute_") && add_vllm_part(name, "_context_", batch) &&
           add_vllm_part(name, "_generation_", batch);
}

bool steps_is_batch(const char *name)
{
    return read_batch(name, &(struct batch){0});
}

void steps_note_batch(struct reader *reader, const char *name, const struct placed_event *range)
{
    struct batch batch = {.range = *range};
    if (read_batch(name, &batch))
        reader->failed |= !vector_push(&reader->batches, batch);
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_event *a = left, *b = right;
    return a->event.track != b->event.track ? COMPARE(a->event.track, b->event.track)
                                            : event_order(&a->event, &b->event, 0);
}

/** Leaves the outermost batches, in order: a server may annotate one batch twice. */
static void keep_outer_batches(struct reader *reader)
{
    vector_sort(&reader->batches, compare_placed);
    size_t count = 0;
    VECTOR_EACH (batch, &reader->batches) {
        const struct event *last = count ? &reader->batches.items[count - 1].range.event : NULL;
        if (!last || last->track != batch->range.event.track ||
            batch->range.event.start >= event_end(last))
            reader->batches.items[count++] = *batch;
    }
    reader->batches.count = count;
}

/** Gives each step the counts of the batches that begin within it. Both lists are in order. */
static void count_batches(struct reader *reader)
{
    size_t next = 0;
    VECTOR_EACH (step, &reader->steps) {
        struct arg args[] = {{"requests", ARG_INTEGER, .integer = 0},
                             {"tokens", ARG_INTEGER, .integer = 0}};
        size_t known = 0;
        for (; next < reader->batches.count; next++) {
            const struct batch *batch = &reader->batches.items[next];
            const struct event *range = &batch->range.event;
            if (range->track > step->event.track ||
                (range->track == step->event.track && range->start >= event_end(&step->event)))
                break;
            if (range->track < step->event.track || range->start < step->event.start)
                continue;
            known = batch->tokens == UNKNOWN || known == 1 ? 1 : 2;
            args[0].integer += batch->requests;
            args[1].integer += batch->tokens;
        }
        if (known)
            step->event.args = trace_writer_args(reader->writer, args, known);
    }
}

/** In a file that is cut short, a step is whole if the events that were read go past its end. */
static bool outlasts_file(const struct reader *reader, const struct event *step)
{
    if (!reader->list_is_cut || reader->in_epilogue)
        return reader->recording_end != INT64_MIN && event_end(step) > reader->recording_end;
    if (event_end(step) > reader->last_start)
        return true;
    // Kineto writes all operators, and only then CUPTI's buffers, in no order of time.
    return reader->first_gpu_offset ? reader->last_operator_offset < reader->first_gpu_offset
                                    : reader->facts.devices.count > 0;
}

/** Stopping the profiler ends the step that its last step() began, before any work. */
static bool is_stub(const struct reader *reader, const struct placed_event *step)
{
    int64_t last_work =
        reader->last_operator != INT64_MIN ? reader->last_operator : reader->last_launch;
    return step == vector_last(&reader->steps) && step != reader->steps.items &&
           last_work != INT64_MIN && last_work < step->event.start &&
           step->event.duration < step[-1].event.duration / 4;
}

static uint32_t steps_track(struct reader *reader, uint32_t index)
{
    struct host_process *process = &reader->processes.items[index];
    struct trace_track track = {
        .process = reader->first_process + index, .type = TRACK_PROCESS, .device = UNKNOWN};
    if (!process->steps_track)
        process->steps_track = trace_writer_track(reader->writer, &track) + 1;
    process->kinds |= KIND_BIT(EVENT_STEP);
    return process->steps_track - 1;
}

void steps_finish(struct reader *reader)
{
    keep_outer_batches(reader);
    // A lone batch is the whole trace, with nothing to compare it with.
    bool from_batches = !reader->steps.count && reader->batches.count > 1;
    for (size_t i = 0; from_batches && i < reader->batches.count; i++) {
        struct placed_event step = reader->batches.items[i].range;
        step.event.kind = EVENT_STEP;
        step.event.value = i;
        reader->failed |= !vector_push(&reader->steps, step);
    }
    vector_sort(&reader->steps, compare_placed);
    count_batches(reader);
    VECTOR_EACH (step, &reader->steps) {
        struct event event = step->event;
        if (event.flags & EVENT_OPEN_END || outlasts_file(reader, &event) ||
            is_stub(reader, step)) {
            event.flags |= EVENT_OPEN_END;
            event.duration = event.duration ? event.duration : reader->latest - event.start;
            repairs_add(&reader->job->repairs, REPAIR_CUT_STEP, step->offset);
        }
        event.track = steps_track(reader, reader->rows.items[step->row].process);
        trace_writer_event(reader->writer, &event);
    }
}
