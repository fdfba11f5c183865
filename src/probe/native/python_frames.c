#include "probe/native/python_frames.h"

#include "abi/python_state.h"
#include "probe/dictionary.h"
#include "probe/native/entries.h"
#include "probe/python/api.h"
#include "wire/python.h"

#define MAX_TEXT_SIZE 320
#define MAX_LATE_TABLE_SIZE 2048 // of lines, once half the room has gone
#define FRAME_HEAD_SIZE 112
#define CODE_HEAD_SIZE 200

/** The bytes at `address`, or a copy of them in `room`; or NULL. */
static inline char *view(bool may_change, const void *address, size_t size, void *room)
{
    if (!may_change)
        return (char *)address;
    return peek_copy(room, (uintptr_t)address, size) ? room : NULL;
}

static inline void *pointer_in(bool may_change, const void *object, size_t offset)
{
    void *room;
    char *field =
        object ? view(may_change, (const char *)object + offset, sizeof(room), &room) : NULL;
    return field ? FIELD(void *, field, 0) : NULL;
}

static char *put_utf8(char *next, uint32_t point)
{
    int more = (point > 0x7f) + (point > 0x7ff) + (point > 0xffff);
    *next++ = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
    while (more-- > 0)
        *next++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return next;
}

static uint32_t define_text(bool may_change, const char *text)
{
    const struct python_state_layout *layout = python_state_layout_of(py.layout.minor);
    uint32_t state = (uintptr_t)pointer_in(may_change, text, PYTHON_TEXT_STATE);
    size_t length = (size_t)pointer_in(may_change, text, PYTHON_OBJECT_SIZE);
    size_t width = state >> PYTHON_TEXT_WIDTH_SHIFT & 7;
    if (!(state & PYTHON_TEXT_IS_COMPACT) || !width || width > sizeof(uint32_t))
        return 0;
    text += state & PYTHON_TEXT_IS_ASCII ? layout->ascii_size : layout->compact_size;
    char room[MAX_TEXT_SIZE], utf8[MAX_TEXT_SIZE + 8], *next = utf8;
    length = length < sizeof(room) / width ? length : sizeof(room) / width;
    text = view(may_change, text, length * width, room);
    for (size_t i = 0; text && i < length && next < utf8 + MAX_TEXT_SIZE; i++) {
        uint32_t point = 0;
        memcpy(&point, text + i * width, width);
        next = put_utf8(next, point);
    }
    *next = '\0';
    return dictionary_text(utf8);
}

/** `head` is the code object's, or a copy. */
static uint32_t function_of(bool may_change, py_object *code, char *head)
{
    const struct python_layout *layout = &py.layout;
    char *name = FIELD(char *, head, layout->code_qualified_name ?: layout->code_name);
    char *file = FIELD(char *, head, layout->code_file);
    char *lines = FIELD(char *, head, layout->code_lines);
    size_t lines_size = (size_t)pointer_in(may_change, lines, PYTHON_OBJECT_SIZE);
    int first_line = FIELD(int, head, layout->code_first_line);

    // Nothing keeps the code alive, so its address alone may be a later one's.
    uint64_t hash = entries_mix((uintptr_t)code, (uintptr_t)name << 16 ^ (uintptr_t)lines);
    hash = entries_mix(hash, (uintptr_t)file ^ (uint64_t)first_line << 48);
    hash = entries_mix(hash,
                       lines_size << 32 ^ (size_t)pointer_in(may_change, file, PYTHON_OBJECT_SIZE));
    uint32_t id = entries_find(hash);
    if (id)
        return id;

    struct wire_function *entry;
    if (lines_size >
        (entries_fullness() < 50 ? WIRE_ENTRY_MAX_SIZE - sizeof(*entry) : MAX_LATE_TABLE_SIZE))
        lines_size = 0;
    if (!(id = entries_add(sizeof(*entry) + lines_size, (void **)&entry)))
        return 0;
    *entry = (struct wire_function){define_text(may_change, name), define_text(may_change, file),
                                    first_line, layout->minor};
    char *table = view(may_change, lines + PYTHON_BYTES_DATA, lines_size, entry->line_table);
    if (table)
        memmove(entry->line_table, table, lines_size);
    entries_note(hash, id);
    return id;
}

/** False if it is not running Python code yet, or cannot be read. */
static bool describe(bool may_change, char *frame, struct native_scratch *out)
{
    const struct python_layout *layout = &py.layout;
    py_object *code = (py_object *)(FIELD(uintptr_t, frame, layout->frame_code) &
                                    ~(uintptr_t)layout->reference_tags);
    uint64_t room[CODE_HEAD_SIZE / sizeof(uint64_t)];
    if (pointer_in(may_change, code, PYTHON_OBJECT_TYPE) != py.PyCode_Type)
        return false;
    char *head = view(may_change, code, sizeof(room), room);
    if (!head)
        return false;
    int64_t offset = layout->minor < 11 ? FIELD(int, frame, layout->frame_instruction) *
                                              (layout->minor == 9 ? 1L : 2L)
                                        : FIELD(char *, frame, layout->frame_instruction) -
                                              ((char *)code + layout->code_instructions);
    bool is_entry =
        layout->minor < 11 || (layout->minor == 11 && FIELD(char, frame, PYTHON_FRAME_IS_ENTRY));
    if (!is_entry && frame[layout->frame_owner] != PYTHON_FRAME_OF_GENERATOR &&
        offset < 2L * FIELD(int, head, layout->code_first_traceable))
        return false;
    *out = (struct native_scratch){
        .code = function_of(may_change, code, head),
        .offset = (offset > 0 ? offset : 0) | (is_entry ? WIRE_FRAME_IS_ENTRY : 0),
    };
    return true;
}

uint32_t python_frames_take(struct native_scratch *scratch, struct py_thread *thread,
                            bool may_change)
{
    const struct python_layout *layout = &py.layout;
    void *next = layout->thread_cframe
                     ? pointer_in(may_change, pointer_in(may_change, thread, layout->thread_cframe),
                                  layout->cframe_frame)
                     : pointer_in(may_change, thread, layout->thread_frame);
    size_t count = 0;
    // An interpreter that shuts down says so just before it frees the frames of daemon threads.
    for (int steps = 0; next && count < WIRE_MAX_PYTHON_FRAMES &&
                        steps < 4 * WIRE_MAX_PYTHON_FRAMES && py.Py_IsInitialized();
         steps++) {
        uint64_t room[FRAME_HEAD_SIZE / sizeof(uint64_t)];
        char *frame = view(may_change, next, sizeof(room), room);
        if (!frame)
            break;
        if (layout->minor < 12 || frame[layout->frame_owner] < PYTHON_FRAME_FIRST_SHIM_OWNER)
            count += describe(may_change, frame, &scratch[count]);
        else if (count)
            scratch[count - 1].offset |= WIRE_FRAME_IS_ENTRY;
        next = FIELD(void *, frame, layout->frame_previous);
    }
    return entries_chain(scratch, count);
}
