#include "probe/cuda/python_text.h"

#include "abi/python_state.h"

static char *put_utf8(char *out, uint32_t code)
{
    int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(extra ? 0xff80 >> extra | code >> 6 * extra : code);
    while (extra--)
        *out++ = (char)(0x80 | (code >> 6 * extra & 0x3f));
    return out;
}

const char *python_text_read(py_object *text, char room[PYTHON_TEXT_ROOM])
{
    uint32_t state =
        py_is(text, PYTHON_TYPE_IS_TEXT) ? FIELD(uint32_t, text, PYTHON_TEXT_STATE) : 0;
    if (!(state & PYTHON_TEXT_IS_COMPACT))
        return NULL;
    const struct python_state_layout *layout = python_state_layout_of(py.layout.minor);
    if (state & PYTHON_TEXT_IS_ASCII)
        return (const char *)text + layout->ascii_size;

    char *next = room;
    unsigned width = state >> PYTHON_TEXT_WIDTH_SHIFT & 7;
    for (ssize_t i = 0; i < py_size(text) && next < room + PYTHON_TEXT_ROOM - 4; i++) {
        size_t place = layout->compact_size + i * width;
        next = put_utf8(next, width == 1   ? FIELD(uint8_t, text, place)
                              : width == 2 ? FIELD(uint16_t, text, place)
                                           : FIELD(uint32_t, text, place));
    }
    *next = '\0';
    return room;
}
