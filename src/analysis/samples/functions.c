#include "analysis/samples/functions.h"

#include "analysis/places.h"
#include "base/words.h"

struct known_symbol {
    uint32_t function; // 1 + its index; 0 until the symbol is met
    bool is_users;
};

struct adding {
    struct function_list *functions;
    int side;
    const struct trace *trace;
    struct known_symbol *known; // by symbol
    struct map time_by_line;    // function and symbol
};

static void scoped_adding(struct adding *adding)
{
    free(adding->known);
    map_free(&adding->time_by_line);
}

static bool learn(struct adding *adding, uint32_t id, bool is_gpu_work)
{
    struct function_list *functions = adding->functions;
    const struct symbol *symbol = &adding->trace->symbols.items[id];
    struct sampled_function function = {
        .symbol = symbol, .kind = is_gpu_work ? sampled_work_kind(symbol) : EVENT_FRAME};
    functions->key.size = 0;
    buffer_printf(&functions->key, "%d %d %s%c%s", function.kind, symbol->line > 0, symbol->file, 0,
                  symbol->name);
    bool added;
    uint32_t number = intern(&functions->ids, functions->key.data, functions->key.size, &added);
    if (!number || functions->key.failed || (added && !vector_push(&functions->list, function)))
        return false;
    if (symbol->line < functions->list.items[number - 1].symbol->line)
        functions->list.items[number - 1].symbol = symbol;
    adding->known[id] = (struct known_symbol){number, symbol->line && is_users_place(symbol)};
    return true;
}

static struct function_time *time_of(const struct adding *adding, uint32_t symbol)
{
    return &adding->functions->list.items[adding->known[symbol].function - 1].sides[adding->side];
}

static bool note_line(struct adding *adding, uint32_t symbol, uint32_t line, double time)
{
    uint64_t *sum = map_slot(&adding->time_by_line, map_pair(adding->known[symbol].function, line));
    if (!sum)
        return false;
    *sum = time_add(*sum, time_rounded(time));
    struct function_time *function = time_of(adding, symbol);
    if (line && *sum > function->line_time) {
        function->line = &adding->trace->symbols.items[line];
        function->line_time = *sum;
    }
    return true;
}

static bool add_stack(struct adding *adding, const struct stack_sum *sum, enum measure measure)
{
    const struct stack_frame *frames = adding->trace->frames.items;
    uint64_t number = ++adding->functions->stacks;
    uint32_t innermost = frames[sum->stack].symbol, python = 0, users = 0;
    for (uint32_t stack = sum->stack; stack; stack = frames[stack].caller) {
        uint32_t id = frames[stack].symbol;
        if (!adding->known[id].function &&
            !learn(adding, id, measure == MEASURE_GPU && stack == sum->stack))
            return false;
        struct sampled_function *function =
            &adding->functions->list.items[adding->known[id].function - 1];
        python = python ?: function_is_python(function) ? id : 0;
        users = users ?: adding->known[id].is_users ? id : 0;
        if (function->last_stack == number)
            continue;
        function->last_stack = number;
        function->sides[adding->side].total += sum->time;
        function->sides[adding->side].samples += sum->samples;
    }
    uint32_t line = users ?: python, blamed = measure == MEASURE_GPU ? innermost : line ?: innermost;
    time_of(adding, innermost)->self += sum->time;
    if (python && python != innermost)
        time_of(adding, python)->self += sum->time;
    time_of(adding, blamed)->blamed += sum->time;
    time_of(adding, blamed)->blamed_samples += sum->samples;
    return (python == innermost || note_line(adding, innermost, line, sum->time)) &&
           (!python || note_line(adding, python, python, sum->time)) &&
           (line == python || note_line(adding, line, line, sum->time));
}

bool functions_add(struct function_list *functions, int side, const struct trace *trace,
                   const struct sample_sums *sums, enum measure measure)
{
    SCOPED(adding) struct adding adding = {.functions = functions, .side = side, .trace = trace};
    if (!(adding.known = calloc(trace->symbols.count, sizeof(*adding.known))))
        return false;
    VECTOR_EACH (sum, &sums->list)
        if (sum->stack && !add_stack(&adding, sum, measure))
            return false;
    return true;
}

void scoped_function_list(struct function_list *functions)
{
    vector_free(&functions->list);
    interner_free(&functions->ids);
    buffer_free(&functions->key);
}
