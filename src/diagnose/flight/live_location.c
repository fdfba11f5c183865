#include "diagnose/flight/live_location.h"

#include "abi/torch_recorder.h"
#include "analysis/places.h"
#include "process/line_table.h"
#include "process/memory.h"

#define MAX_FRAMES 64 // the innermost

bool locator_open(pid_t pid, struct locator *out)
{
    struct python_runtime python;
    SCOPED(error) struct error *error = python_runtime_find(pid, &python);
    *out = (struct locator){.python = error ? (struct python_runtime){.memory = -1} : python};
    code_cache_advance(&out->codes);
    return !error;
}

void scoped_locator(struct locator *locator)
{
    scoped_fd(&locator->python.memory);
    code_cache_free(&locator->codes);
}

void locator_describe(struct locator *locator, uint64_t traceback, struct buffer *out)
{
    const struct python_runtime *python = &locator->python;
    struct torch_traceback head;
    struct torch_traceback_frame frames[MAX_FRAMES];
    if (!memory_read(python->memory, traceback, &head, sizeof(head)))
        return;
    size_t count = MIN((head.frames.end - head.frames.begin) / sizeof(*frames), MAX_FRAMES);
    if (!memory_read(python->memory, head.frames.begin, frames, count * sizeof(*frames)))
        return;
    struct python_code chosen = {0};
    int32_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        const struct python_code *code = code_cache_find(&locator->codes, python, frames[i].code);
        if (!code || strstr(code->file, "/torch/"))
            continue;
        bool is_users = is_users_code(&(struct symbol){.name = code->name, .file = code->file});
        if (!chosen.file || is_users) {
            chosen = *code;
            offset = MAX(frames[i].offset, 0);
        }
        if (is_users)
            break;
    }
    if (chosen.file)
        buffer_printf(out, "%.512s:%u in %.200s", chosen.file,
                      line_table_find(python->layout->minor, chosen.lines, chosen.lines_size,
                                      chosen.identity.first_line, offset),
                      chosen.name);
}
