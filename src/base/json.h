#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/cleanup.h"

/** `SCOPED(json_t) json_t *object = json_pack(...)` */
DEFINE_SCOPED(json_t, json_decref)

/** The member's text, or NULL if it is absent or no string. */
static inline const char *json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/** The same with "" for NULL. */
static inline const char *json_text_or_empty(const json_t *object, const char *key)
{
    return json_text(object, key) ?: "";
}

/** The member's value, or 0 if it is absent or no integer. */
static inline json_int_t json_whole(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/** False if the member is absent or no string. */
static inline bool json_has_text(const json_t *object, const char *key, const char *text)
{
    const char *found = json_text(object, key);
    return found && strcmp(found, text) == 0;
}

/** Appends the value, as json_dumps with these flags would give it. NULL fails the buffer. */
void json_print(struct buffer *out, const json_t *value, size_t flags);

/** A new string of about `limit` bytes at most, in valid UTF-8. JSON's null for NULL and "". */
json_t *json_of_text(const char *text, size_t limit);

/** Cut and repaired likewise, with blanks for ASCII's control characters. Never null. */
json_t *json_plain_text(const char *text, size_t limit);
