// Gets this program running on a host that has nothing but a shell.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/**
 * A command for any login shell. It prints a greeting that starts with `token`, reads the image
 * into a file that has no name, and runs that as 'gputap node serve'. NULL when out of memory.
 */
char *bootstrap_command(const char *token);

/** This program, without its debugging information. */
struct error *bootstrap_image(struct buffer *out);

struct greeting {
    bool has_folder; // from which programs can be run
    char system[32], machine[32];
    char library[32]; // the version of glibc; may be empty
};

bool greeting_parse(const char *line, size_t size, const char *token, struct greeting *out);

/** Whether the image is worth sending. */
struct error *greeting_check(const struct greeting *greeting);

/** For an image that was sent and did not run. */
struct error *bootstrap_failure(const char *library);
