#include "process/stacks/merge.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/words.h"

static bool is_named(const struct thread_frame *frame, const char *prefix)
{
    return frame->name && starts_with(frame->name, prefix);
}

static bool tells_a_wait(const struct thread_frame *frame)
{
    static const char *const parts[] = {
        "acquire",    "Acquire",    "sleep",    "take_gil",    "RestoreThread",   "GILState_Ensure",
        "Mutex_Lock", "Event_Wait", "_Py_read", "_Py_write",   "select_",         "sock_",
        "os_wait",    "_join",      "_queue_",  "Py_Finalize", "thread_shutdown", "gc_collect",
    };
    for (size_t i = 0; frame->name && i < COUNT_OF(parts); i++)
        if (strstr(frame->name, parts[i]))
            return true;
    return false;
}

/** The frame that evaluates Python, once for each entry from C. */
static bool evaluates(const thread_frames *native, size_t i)
{
    const struct thread_frame *frame = &native->items[i];
    // From 3.14 it may jump to a function for each instruction.
    if (is_named(frame, "_TAIL_CALL_"))
        return i + 1 == native->count || !is_named(frame + 1, "_PyEval_EvalFrameDefault");
    return is_named(frame, "_PyEval_EvalFrameDefault");
}

/** In a stripped interpreter, the seldom used parts of that function have no name; only its size.
 */
static size_t mark_unnamed(const thread_frames *native, size_t missing, bool *marks)
{
    uint64_t size = 0;
    for (size_t i = 0; i < native->count; i++)
        size = marks[i] ? native->items[i].size : size;
    size_t found = 0;
    for (size_t i = 0; i < native->count && found < missing; i++) {
        const struct thread_frame *frame = &native->items[i];
        if (frame->is_interpreter && !frame->name && frame->size == size) {
            marks[i] = true;
            found++;
        }
    }
    return found;
}

struct python_left {
    const struct python_frame *next;
    size_t count;
};

/** Takes the frames of that many entries. */
static bool add_python(struct python_left *left, size_t entries, thread_frames *out)
{
    for (; left->count && entries; left->count--, left->next++) {
        const struct python_frame *frame = left->next;
        if (!vector_push(out, (struct thread_frame){.name = frame->name,
                                                    .file = frame->file,
                                                    .line = MAX(frame->line, 1)}))
            return false;
        entries -= frame->is_entry;
    }
    return true;
}

static bool is_shown(const struct thread_frame *frame, bool is_innermost, bool is_outside_python)
{
    if (frame->is_interpreter)
        return tells_a_wait(frame) || (is_innermost && frame->name);
    return is_innermost || !is_outside_python ||
           !(strstr(frame->file, "/libc.so") || strstr(frame->file, "/libc-2.") ||
             strstr(frame->file, "/libpthread") || is_named(frame, "_start") ||
             is_named(frame, "main"));
}

bool frames_merge(const thread_frames *native, bool is_whole, const struct python_thread *python,
                  thread_frames *out)
{
    struct python_left left = {python ? python->frames : NULL, python ? python->frame_count : 0};
    bool has_python = left.count;
    SCOPED(memory) bool *marks = calloc(native->count + 1, sizeof(*marks));
    if (!marks)
        return false;
    size_t entries = 0, places = 0;
    for (size_t i = 0; i < left.count; i++)
        entries += left.next[i].is_entry || i + 1 == left.count;
    for (size_t i = 0; has_python && i < native->count; i++)
        places += marks[i] = evaluates(native, i);
    if (places && places < entries)
        places += mark_unnamed(native, entries - places, marks);

    // A running thread moves between the two readings, and then they agree only from the outside.
    bool from_outside = is_whole && python && python->complete;
    for (size_t i = 0; i < native->count; i++) {
        const struct thread_frame *frame = &native->items[i];
        size_t taken = 0;
        if (marks[i]) {
            places--;
            taken = !from_outside ? 1 : entries > places ? entries - places : 0;
            entries -= MIN(taken, entries);
        }
        if (!add_python(&left, taken, out) ||
            (!marks[i] && (!has_python || is_shown(frame, i == 0, !left.count)) &&
             !vector_push(out, *frame)))
            return false;
    }
    return add_python(&left, SIZE_MAX, out);
}
