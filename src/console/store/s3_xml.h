// As much XML as S3's answers need.
#pragma once

#include "base/bytes.h"

/** Replaces *text by that of the next <name>, and moves *xml past it. False if there is none. */
bool xml_next_text(const char **xml, const char *name, struct buffer *text);

/** The text of the first <name>, or "". */
const char *xml_text(const char *xml, const char *name, struct buffer *text);
