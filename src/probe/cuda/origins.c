#include "probe/cuda/origins.h"

#include "probe/cuda/python_text.h"
#include "probe/dictionary.h"
#include "probe/python/frames.h"
#include "probe/python/python.h"
#include "probe/slots.h"
#include "probe/stream.h"
#include "wire/gpu.h"

#define FRAME_COUNT 131072
#define TEXT_COUNT 16384
#define TEXT_BYTES (2 << 20)

// Pages that are never touched cost nothing, and only a job that captures graphs touches these.
static struct frame {
    struct wire_origin place; // its fields are a frame and texts of this file
    uint32_t capture, entry;  // where it was last defined
} frames[FRAME_COUNT];
static uint32_t frame_slots[2 * FRAME_COUNT], text_slots[2 * TEXT_COUNT];
static char texts[TEXT_BYTES];
static uint32_t frame_count = 1, text_count, text_size = 1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t keep_text(const char *text)
{
    size_t size = text ? strlen(text) : 0;
    for (size_t at = size ? slots_hash_text(text, size) : 0; size; at++) {
        uint32_t *slot = &text_slots[at % (2 * TEXT_COUNT)];
        if (*slot && strcmp(texts + *slot, text) != 0)
            continue;
        if (!*slot && text_count < TEXT_COUNT && size < TEXT_BYTES - text_size) {
            *slot = text_size;
            memcpy(texts + text_size, text, size + 1);
            text_size += size + 1;
            text_count++;
        }
        return *slot;
    }
    return 0;
}

static uint32_t keep_frame(struct wire_origin place)
{
    for (size_t at = slots_hash_text((const char *)&place, sizeof(place));; at++) {
        uint32_t *slot = &frame_slots[at % (2 * FRAME_COUNT)];
        if (*slot && memcmp(&frames[*slot].place, &place, sizeof(place)) != 0)
            continue;
        if (!*slot && frame_count < FRAME_COUNT) {
            frames[frame_count].place = place;
            *slot = frame_count++;
        }
        return *slot ?: place.caller;
    }
}

uint32_t origins_add(uint32_t caller, const char *name, const char *file, uint32_t line)
{
    pthread_mutex_lock(&lock);
    uint32_t origin =
        keep_frame((struct wire_origin){caller, keep_text(name), keep_text(file), line});
    pthread_mutex_unlock(&lock);
    return origin;
}

static uint32_t add_python_frame(uint32_t caller, py_frame *frame)
{
    py_object *code = frame_code(frame);
    char name[PYTHON_TEXT_ROOM], file[PYTHON_TEXT_ROOM];
    size_t name_field = py.layout.code_qualified_name ?: py.layout.code_name;
    int line = py.PyCode_Addr2Line(code, frame_offset(frame));
    return origins_add(caller, python_text_read(FIELD(py_object *, code, name_field), name),
                       python_text_read(FIELD(py_object *, code, py.layout.code_file), file),
                       line > 0 ? line : 0);
}

uint32_t origins_of_python(void)
{
    py_thread *thread = python_own_thread();
    py_frame *stack[WIRE_LAUNCHER_MAX_DEPTH];
    size_t depth = 0;
    for (py_frame *frame = thread ? frame_or_caller(frame_on_top(thread)) : NULL;
         frame && depth < WIRE_LAUNCHER_MAX_DEPTH; frame = frame_caller(frame))
        stack[depth++] = frame;
    uint32_t origin = 0;
    while (depth)
        origin = add_python_frame(origin, stack[--depth]);
    return origin;
}

static uint32_t entry_of(uint32_t origin, uint32_t capture)
{
    return origin && frames[origin].capture == capture ? frames[origin].entry : 0;
}

static bool define_frame(struct frame *frame, uint32_t capture)
{
    struct wire_origin *entry;
    if (!(frame->entry = dictionary_add(sizeof(*entry), (void **)&entry)))
        return false;
    const struct wire_origin *place = &frame->place;
    *entry =
        (struct wire_origin){entry_of(place->caller, capture), dictionary_text(texts + place->name),
                             place->file ? dictionary_text(texts + place->file) : 0, place->line};
    frame->capture = capture;
    return true;
}

uint32_t origins_define(uint32_t origin)
{
    uint32_t capture = stream_capture;
    pthread_mutex_lock(&lock);
    // Callers come first.
    for (bool has_room = capture; origin && has_room && !entry_of(origin, capture);) {
        uint32_t outermost = origin;
        for (uint32_t caller;
             (caller = frames[outermost].place.caller) && !entry_of(caller, capture);)
            outermost = caller;
        has_room = define_frame(&frames[outermost], capture);
    }
    uint32_t entry = entry_of(origin, capture);
    pthread_mutex_unlock(&lock);
    return entry;
}
