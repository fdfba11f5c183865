// One -o for the traces of several nodes.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#define NODE_NAME_SIZE 80

/** Makes what a host calls itself fit to be part of a file's name. */
void node_name_clean(const char *name, size_t size, char out[NODE_NAME_SIZE]);

/**
 * The pattern with a clean `name` for %h. A folder gets NAME.tap in it. If there is no %h and the
 * node is `one_of_several`, -NAME.tap takes the place of any .tap. NULL when out of memory.
 */
char *node_pattern(const char *pattern, const char *name, bool one_of_several);

/** NAME+%i.tap, for a trace whose name has been taken. */
const char *node_spare_pattern(const char *pattern, char out[PATH_MAX]);

/** reportN, with the lowest N that no node's trace in the working folder has. */
const char *node_free_name(char out[32]);

/** A word that no other run uses. */
void node_token(char *out, size_t size);
