#include "analysis/sql/fields.h"

#include "analysis/flame/stacks.h"
#include "analysis/gpu/kernel_names.h"
#include "analysis/places.h"
#include "analysis/stored_stacks.h"
#include "trace/allocations.h"
#include "trace/args_json.h"
#include "trace/os_calls.h"

#define COPY_KINDS (KIND_BIT(EVENT_COPY) | KIND_BIT(EVENT_SET))
#define LAUNCH_FIELDS                                                                              \
    FIELD_DEVICE, FIELD_STREAM, FIELD_CORRELATION, FIELD_LAUNCH_ID, FIELD_OPERATOR_ID,             \
        FIELD_OPERATOR, FIELD_LOCATION

const struct field_definition fields[FIELD_COUNT] = {
    [FIELD_ID] = {"id", "INTEGER"},
    [FIELD_KIND] = {"kind", "TEXT"},
    [FIELD_NAME] = {"name", "TEXT"},
    [FIELD_START] = {"start_us", "REAL"},
    [FIELD_DURATION] = {"duration_us", "REAL"},
    [FIELD_END] = {"end_us", "REAL"},
    [FIELD_STEP] = {"step", "INTEGER"},
    [FIELD_RANK] = {"rank", "INTEGER"},
    [FIELD_PID] = {"pid", "INTEGER"},
    [FIELD_PROCESS] = {"process", "INTEGER"},
    [FIELD_TRACK] = {"track", "INTEGER"},
    [FIELD_ARGS] = {"args", "TEXT"},
    [FIELD_VALUE] = {"value", "NUMERIC"},
    [FIELD_TID] = {"tid", "INTEGER"},
    [FIELD_DEVICE] = {"device", "INTEGER"},
    [FIELD_STREAM] = {"stream", "INTEGER"},
    [FIELD_CORRELATION] = {"correlation", "INTEGER"},
    [FIELD_LAUNCH_ID] = {"launch_id", "INTEGER"},
    [FIELD_OPERATOR_ID] = {"operator_id", "INTEGER"},
    [FIELD_OPERATOR] = {"operator", "TEXT"},
    [FIELD_LOCATION] = {"location", "TEXT"},
    [FIELD_CLASS] = {"class", "TEXT"},
    [FIELD_BYTES] = {"bytes", "INTEGER"},
    [FIELD_PARENT_ID] = {"parent_id", "INTEGER"},
    [FIELD_SEQUENCE] = {"sequence", "INTEGER"},
    [FIELD_FILE] = {"file", "TEXT"},
    [FIELD_LINE] = {"line", "INTEGER"},
    [FIELD_LOSS] = {"loss", "REAL"},
    [FIELD_WHOLE] = {"whole", "INTEGER"},
    [FIELD_WEIGHT] = {"weight_us", "REAL"},
    [FIELD_ESTIMATE] = {"estimate_us", "REAL"},
    [FIELD_FUNCTION] = {"function", "TEXT"},
    [FIELD_STACK_ID] = {"stack_id", "INTEGER"},
    [FIELD_STACK] = {"stack", "TEXT"},
    [FIELD_REASON] = {"reason", "TEXT"},
};

const struct event_table event_tables[] = {
    {"events", ALL_KINDS, {FIELD_NONE}},
    {"kernels", KIND_BIT(EVENT_KERNEL), {LAUNCH_FIELDS, FIELD_CLASS}},
    {"copies", COPY_KINDS, {LAUNCH_FIELDS, FIELD_BYTES}},
    {"api_calls", API_KINDS, {FIELD_TID, FIELD_CORRELATION, FIELD_OPERATOR_ID, FIELD_OPERATOR}},
    {"operators", OPERATOR_KINDS, {FIELD_TID, FIELD_PARENT_ID, FIELD_SEQUENCE}},
    {"python_calls", PYTHON_KINDS, {FIELD_TID, FIELD_PARENT_ID, FIELD_FILE, FIELD_LINE}},
    {"steps", KIND_BIT(EVENT_STEP), {FIELD_LOSS, FIELD_WHOLE}},
    {"os_calls",
     KIND_BIT(EVENT_OS_CALL),
     {FIELD_TID, FIELD_REASON, FIELD_WHOLE, FIELD_LOCATION, FIELD_STACK_ID, FIELD_STACK}},
    {"heap", KIND_BIT(EVENT_HEAP), {FIELD_TID, FIELD_BYTES, FIELD_FUNCTION, FIELD_LOCATION}},
    {"other_events",
     ALL_KINDS & ~(GPU_WORK_KINDS | API_KINDS | OPERATOR_KINDS | PYTHON_KINDS |
                   KIND_BIT(EVENT_STEP) | KIND_BIT(EVENT_OS_CALL) | KIND_BIT(EVENT_HEAP)),
     {FIELD_DEVICE, FIELD_CORRELATION, FIELD_VALUE}},
    {"samples",
     KIND_BIT(EVENT_SAMPLE),
     {FIELD_TID, FIELD_DEVICE, FIELD_WEIGHT, FIELD_ESTIMATE, FIELD_FUNCTION, FIELD_LOCATION,
      FIELD_STACK_ID, FIELD_STACK}},
    {0},
};

bool event_table_exists(const struct trace *trace, const struct event_table *table)
{
    bool exists = table->kinds == KIND_BIT(EVENT_SAMPLE) ? !!trace->store
                                                         : table->kinds != KIND_BIT(EVENT_HEAP);
    VECTOR_EACH (parts, &trace->parts)
        exists |= !!(parts->kinds & table->kinds);
    return exists;
}

enum field field_at(const struct event_table *table, int column)
{
    if (column < FIELD_ARGS)
        return column + 1;
    return column - FIELD_ARGS < MAX_OWN_FIELDS ? table->own_fields[column - FIELD_ARGS]
                                                : FIELD_NONE;
}

const char *args_as_json(const struct trace *trace, uint32_t args, struct buffer *scratch)
{
    scratch->size = 0;
    if (!trace->args.items[args].count)
        return NULL;
    print_json_members(scratch, &trace->args.items[args]);
    buffer_text(scratch, "}");
    if (!scratch->failed)
        scratch->data[0] = '{';
    return buffer_string(scratch);
}

static struct cell integer(int64_t value)
{
    return (struct cell){.type = CELL_ID, .integer = value};
}

static struct cell real(double value)
{
    return (struct cell){.type = CELL_EXACT, .real = value};
}

static struct cell microseconds(int64_t nanoseconds)
{
    return real((double)nanoseconds / 1000);
}

static struct cell value_of(const struct event *event)
{
    double number;
    memcpy(&number, &event->value, sizeof(number));
    return event->flags & EVENT_REAL_VALUE ? real(number) : integer(event->value);
}

static struct cell own_field(const struct trace *trace, const struct event_row *row,
                             enum field field)
{
    const struct event *event = &row->event;
    const struct symbol *symbol = &trace->symbols.items[event->symbol];
    const struct trace_track *track = &trace->tracks.items[event->track];
    const struct trace_process *process = &trace->processes.items[track->process];
    switch (field) {
    case FIELD_ID:
        return integer(row->id);
    case FIELD_KIND:
        return cell_text(event_kind_names[event->kind]);
    case FIELD_NAME:
        return cell_text(symbol->name);
    case FIELD_START:
        return microseconds(event->start - trace->origin);
    case FIELD_DURATION:
        return microseconds(event->duration);
    case FIELD_END:
        return microseconds(event_end(event) - trace->origin);
    case FIELD_RANK:
        return cell_id(process->rank);
    case FIELD_PID:
        return cell_id(process->pid);
    case FIELD_PROCESS:
        return integer(track->process);
    case FIELD_TRACK:
        return integer(event->track);
    case FIELD_VALUE:
    case FIELD_BYTES:
        return value_of(event);
    case FIELD_TID:
        return cell_if(track->type == TRACK_THREAD, integer(track->id));
    case FIELD_STREAM:
        return cell_if(track->type == TRACK_STREAM, integer(track->id));
    case FIELD_DEVICE:
        return cell_id(event->kind == EVENT_ALLOCATION ? allocation_facts_of(trace, event).device
                                                       : track->device);
    case FIELD_CORRELATION:
        return cell_if(event->link, integer(event->link));
    case FIELD_CLASS:
        return cell_text(kernel_class_name(kernel_class_of(symbol->name)));
    case FIELD_PARENT_ID:
        return cell_if(row->parent_id, integer(row->parent_id));
    case FIELD_SEQUENCE:
        return event->kind == EVENT_OPERATOR && event->value > 0 ? integer(event->value - 1)
                                                                 : cell_null();
    case FIELD_FILE:
        return cell_text(symbol->file);
    case FIELD_LINE:
        return cell_if(*symbol->file, integer(symbol->line));
    case FIELD_LOSS: {
        struct cell loss = step_loss(trace, event);
        return loss.type == CELL_NULL ? loss : real(loss.real);
    }
    case FIELD_WEIGHT:
        return microseconds(event->value);
    case FIELD_FUNCTION:
        return cell_text(trace->symbols.items[trace->frames.items[event->stack].symbol].name);
    case FIELD_STACK_ID:
        return integer(event->stack);
    case FIELD_WHOLE:
        return integer(!(event->flags & (EVENT_OPEN_START | EVENT_OPEN_END)));
    case FIELD_REASON:
        return cell_text(trace_text_arg(trace, event->args, OS_CALL_REASON));
    default:
        return cell_null();
    }
}

static struct cell launcher_field(const struct trace *trace, const struct launcher *launcher,
                                  enum field field)
{
    if (field == FIELD_LAUNCH_ID)
        return integer(launcher->id);
    if (field == FIELD_OPERATOR_ID)
        return cell_if(launcher->operator_id, integer(launcher->operator_id));
    return cell_text(trace->symbols.items[launcher->operator_symbol].name);
}

/** A graph's node has the stack from when it was captured. NULL if that ends in no operator. */
static const char *graph_operator(const struct trace *trace, const struct event *event)
{
    const struct symbol *symbol = &trace->symbols.items[trace->frames.items[event->stack].symbol];
    return event->stack && !*symbol->file ? symbol->name : NULL;
}

/** From the outermost frame, as in a folded export. */
static const char *stack_as_text(const struct trace *trace, uint32_t stack, struct buffer *scratch)
{
    SCOPED(vector) VECTOR(uint32_t) symbols = {0};
    scratch->size = 0;
    for (; stack; stack = trace->frames.items[stack].caller)
        scratch->failed |= !vector_push(&symbols, trace->frames.items[stack].symbol);
    while (symbols.count) {
        print_folded_frame(scratch, &trace->symbols.items[symbols.items[--symbols.count]]);
        buffer_text(scratch, symbols.count ? ";" : "");
    }
    return buffer_string(scratch);
}

struct error *field_read(struct relations *relations, const struct event_row *row, enum field field,
                         struct buffer *scratch, struct cell *out)
{
    const struct trace *trace = relations->trace;
    struct error *error = NULL;
    if (field == FIELD_STEP) {
        const struct event *step;
        error = relations_step(relations, &row->event, &step);
        *out = step ? integer(step->value) : cell_null();
    } else if (field == FIELD_ARGS) {
        char **text = &relations->args_texts[row->event.args];
        const char *made = *text ? NULL : args_as_json(trace, row->event.args, scratch);
        if (made && !(*text = strdup(made)))
            return error_no_memory();
        *out = cell_text(*text);
    } else if (field == FIELD_STACK) {
        *out = cell_text(stack_as_text(trace, row->event.stack, scratch));
    } else if (field == FIELD_ESTIMATE) {
        double scale;
        error = relations_scale(relations, &row->event, &scale);
        *out = real(scale * row->event.value / 1000);
    } else if (field == FIELD_LOCATION &&
               event_is(&row->event,
                        KIND_BIT(EVENT_SAMPLE) | KIND_BIT(EVENT_OS_CALL) | KIND_BIT(EVENT_HEAP))) {
        *out = cell_text(
            place_in_full(&trace->symbols.items[stack_line(trace, row->event.stack)], scratch));
    } else if (field == FIELD_LOCATION) {
        uint32_t line;
        error = relations_line(relations, &row->event, &line);
        *out = cell_text(place_in_full(&trace->symbols.items[line], scratch));
    } else if (field == FIELD_OPERATOR && graph_operator(trace, &row->event)) {
        *out = cell_text(graph_operator(trace, &row->event));
    } else if (field == FIELD_LAUNCH_ID || field == FIELD_OPERATOR_ID || field == FIELD_OPERATOR) {
        const struct launcher *launcher;
        error = relations_launcher(relations, &row->event, &launcher);
        *out = launcher ? launcher_field(trace, launcher, field) : cell_null();
    } else {
        *out = own_field(trace, row, field);
    }
    return !error && scratch->failed ? error_no_memory() : error;
}
