// A console's answers on the terminal.
#pragma once

#include "base/json.h"
#include "base/table.h"

#define COLUMNS(...) ((const struct column[]){__VA_ARGS__, {0}})

/**
 * An array of objects, or one object, as a table under `title`, which may be NULL. `columns` name
 * the members, and end with a NULL name. Prints nothing for no rows.
 */
struct error *console_show(const char *title, const json_t *rows, const struct column *columns);

struct error *console_show_json(const json_t *answer);
