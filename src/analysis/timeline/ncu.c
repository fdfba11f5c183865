#include "analysis/timeline/ncu.h"

#include <inttypes.h>
#include <xxhash.h>

#include "analysis/gpu/kernel_names.h"
#include "analysis/shell_word.h"
#include "analysis/timeline/json.h"
#include "base/words.h"
#include "trace/part.h"

/** A name is matched exactly, unless ncu might take it for an option or an expression. */
static void print_name_filter(struct buffer *out, const char *function)
{
    if (!function[strspn(function, IDENTIFIER)])
        return print_shell_word(out, function, strlen(function));
    SCOPED(buffer) struct buffer expression = {0};
    buffer_text(&expression, "regex:^");
    for (const char *at = function; *at; at++) {
        if (strchr("\\^$.|?*+()[]{}", *at))
            buffer_text(&expression, "\\");
        buffer_append(&expression, (unsigned char)*at < ' ' ? "." : at, 1);
    }
    buffer_text(&expression, "$");
    const char *text = buffer_string(&expression);
    print_shell_word(out, text, strlen(text));
    out->failed |= expression.failed;
}

/** NULL if unknown. An imported process, which has a `file`, has only its program's name. */
static const char *command_of(const struct lane *lane)
{
    const struct trace_process *process = &lane->trace->processes.items[lane_track(lane)->process];
    const char *command = process->command + strspn(process->command, " ");
    bool is_imported = trace_arg(lane->trace, process->args, "file", ARG_TEXT);
    return is_imported || !*command || *command == '-' ? NULL : command;
}

/** The trace has the job's arguments parted by spaces. */
static void print_job(struct buffer *out, const char *word)
{
    if (!word)
        return buffer_text(out, " YOUR_COMMAND");
    for (size_t size; (size = strcspn(word, " ")); word += size + strspn(word + size, " "))
        print_shell_word(out, word, size);
}

/** Not 0, unless memory ran out. */
static uint64_t function_id(struct ncu_memory *memory, const struct lane *lane, uint32_t symbol)
{
    uint64_t *id = map_slot(&memory->functions, map_pair(lane->process, symbol));
    if (id && !*id) {
        SCOPED(buffer) struct buffer scratch = {0};
        const char *function =
            kernel_function_name(lane->trace->symbols.items[symbol].name, &scratch);
        *id = XXH3_64bits_withSeed(function, strlen(function), lane->process) >> 1 | 1;
    }
    return id ? *id : 0;
}

struct tally {
    struct ncu_memory *memory;
    const struct lane *lane;
};

static bool tally_kernel(void *context, const struct event *kernel)
{
    const struct tally *tally = context;
    uint64_t function = function_id(tally->memory, tally->lane, kernel->symbol);
    uint64_t *count = function ? map_slot(&tally->memory->before_part, function) : NULL;
    if (count)
        ++*count;
    return count;
}

static uint64_t launches_before_part(struct inquiry *inquiry, struct ncu_memory *memory,
                                     const struct lane *lane, uint64_t function)
{
    if (!inquiry->failure && !map_find(&memory->tallied, lane->process)) {
        inquiry->failure =
            part_visit_earlier(lane->trace, lane_track(lane)->process, KIND_BIT(EVENT_KERNEL),
                               tally_kernel, &(struct tally){memory, lane});
        inquiry_expect(inquiry, map_slot(&memory->tallied, lane->process));
    }
    const uint64_t *count = map_find(&memory->before_part, function);
    return count ? *count : 0;
}

/** The process's kernels with the same function, whatever its template arguments, that ran first.
 */
static uint64_t launches_before(struct inquiry *inquiry, struct ncu_memory *memory,
                                const struct found *kernel)
{
    uint64_t function =
        function_id(memory, kernel->lane, kernel->lane->names.items[kernel->span.name].id);
    inquiry_expect(inquiry, function);
    uint64_t count = launches_before_part(inquiry, memory, kernel->lane, function);
    EACH_SIBLING(lane, inquiry->timeline, kernel->lane)
    {
        if (lane->type != LANE_STREAM)
            continue;
        SCOPED(memory) bool *names = calloc(lane->names.count, sizeof(*names));
        inquiry_expect(inquiry, names);
        if (!names)
            break;
        for (uint32_t name = 0; name < lane->names.count; name++)
            names[name] = lane->names.items[name].kind == EVENT_KERNEL &&
                          function_id(memory, lane, lane->names.items[name].id) == function;
        count += count_earlier(inquiry, lane, names, kernel->span.start);
    }
    return count;
}

static bool is_amds(const struct lane *lane)
{
    const struct trace_track *track = lane_track(lane);
    VECTOR_EACH (id, &lane->trace->parts.items[track->process].devices)
        if (CONTAINS(lane->trace->devices.items[*id].name, "AMD", "Instinct", "Radeon"))
            return true;
    return false;
}

static void write_note(const struct found *kernel, uint64_t skipped, struct buffer *note)
{
    const struct trace *trace = kernel->lane->trace;
    const struct trace_process *process =
        &trace->processes.items[lane_track(kernel->lane)->process];
    buffer_printf(note,
                  "This is launch %" PRIu64 " of this function in the recording. ncu counts from "
                  "the start of the job, so launches before the recording began, which are "
                  "unknown, make it stop at an earlier one: check the grid in its report.",
                  skipped + 1);
    if (!command_of(kernel->lane))
        buffer_text(note, " The trace lacks the job's command: put it in place of YOUR_COMMAND.");
    else if (process->rank >= 0)
        buffer_text(note, " The command is one rank's: start it the way its launcher did.");
    if (kernel_class_of(lane_name_symbol(kernel->lane, kernel->span.name)->name) == KERNEL_COMM)
        buffer_text(note, " Replaying a kernel that waits for other ranks can hang the job.");
}

void ncu_print(struct inquiry *inquiry, struct ncu_memory *memory, const struct found *kernel,
               struct buffer *out)
{
    const struct lane *lane = kernel->lane;
    const char *name = lane_name_symbol(lane, kernel->span.name)->name;
    if (kernel->span.kind != EVENT_KERNEL || !*name || is_amds(lane))
        return buffer_text(out, "null");
    uint64_t skipped = launches_before(inquiry, memory, kernel);
    SCOPED(buffer) struct buffer command = {0};
    SCOPED(buffer) struct buffer scratch = {0};
    buffer_text(&command, "ncu --set full --kernel-name");
    print_name_filter(&command, kernel_function_name(name, &scratch));
    buffer_printf(&command, " --launch-skip %" PRIu64 " --launch-count 1 --export kernel", skipped);
    print_job(&command, command_of(lane));
    scratch.size = 0;
    write_note(kernel, skipped, &scratch);
    buffer_text(out, "{");
    put_text(out, "command", buffer_string(&command));
    put_text(out, "note", buffer_string(&scratch));
    buffer_text(out, "}");
    out->failed |= command.failed || scratch.failed;
}
