// From the SQL that the console writes to what PostgreSQL is sent.
#pragma once

#include "base/bytes.h"
#include "console/store/driver.h"

/** A null parameter has no type to declare, so it is written out. Columns sort bytewise. */
void postgres_translate(const struct statement *statement, struct buffer *out);
