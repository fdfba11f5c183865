// Places in Python source.
#pragma once

#include "base/bytes.h"
#include "trace/model.h"

/** False for the standard library, installed packages and generated code. */
bool is_written_by_user(const struct symbol *symbol);

/**
 * Also false for the first line of `python -c`. All of a process that multiprocessing spawned runs
 * under that line, so it tells nothing.
 */
bool is_users_code(const struct symbol *symbol);

/** Whether it is also a place worth naming: a comprehension is blamed on the function around it. */
bool is_users_place(const struct symbol *symbol);

/** "/work/train.py:42 in forward", in `scratch`; "" if the symbol has no file. */
const char *place_in_full(const struct symbol *symbol, struct buffer *scratch);

/** "train.py:42", likewise. */
const char *place_in_brief(const struct symbol *symbol, struct buffer *scratch);

/** Without the folders of absolute paths, which would push the script out of sight. */
const char *command_in_brief(const char *command, struct buffer *scratch);
