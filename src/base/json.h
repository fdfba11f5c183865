#pragma once

#include <jansson.h>

#include "base/cleanup.h"

/** `SCOPED(json_t) json_t *object = json_pack(...)` */
DEFINE_SCOPED(json_t, json_decref)

/** The member's text, or NULL if it is absent or no string. */
static inline const char *json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/** The member's value, or 0 if it is absent or no integer. */
static inline json_int_t json_whole(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
