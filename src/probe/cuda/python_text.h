// CPython's own conversion to UTF-8 allocates, which needs the GIL. This one does not.
#pragma once

#include "probe/python/api.h"

#define PYTHON_TEXT_ROOM 1024

/** The string's own bytes, or a copy in `room`; NULL if it is no plain string. */
const char *python_text_read(py_object *text, char room[PYTHON_TEXT_ROOM]);
