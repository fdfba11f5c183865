// The capture's side of its outputs: one file, from its creation until it is saved.
#pragma once

#include "record/files/outputs.h"

struct output_file {
    int fd;            // the taker sets it to -1
    char *name;        // as the user knows it
    char *path;        // where it is now
    char *destination; // if not NULL, the file that it is to replace
    bool is_unused;    // we made it, and nothing is recorded in it yet
};

struct error *outputs_next(struct outputs *outputs, struct output_file **out);

/** There is a recording now: the file stays, and takes the place of an old one. */
void output_file_use(struct output_file *file);

/** Announces a finished file. Unless `kept` is 0, only so many of those saved here stay. */
struct error *outputs_save(struct outputs *outputs, struct output_file *file, size_t kept);

/** Removes an unused file. Accepts NULL. */
void output_file_free(struct output_file *file);
DEFINE_SCOPED(output_file, output_file_free)
