// What a session that has ended would have told the next stop. It is kept for a day.
#pragma once

#include "base/bytes.h"
#include "record/session/folder.h"

void last_words_leave(int folder, const char *name, const struct buffer *reply);

/** Drops those of this name, and all that are too old. */
void last_words_forget(int folder, const char *name);

/** Gives them once. An empty name means the newest, and is filled in. */
bool last_words_take(int folder, struct session_name *name, struct buffer *reply);
