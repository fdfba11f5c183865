// Files among the blobs. Each is a JSON object with `key`, `parts` and `bytes`.
#pragma once

#include "console/reports/workspace.h"

/** Called often during long work, which its error ends. */
struct tending {
    struct error *(*tend)(void *context);
    void *context;
};

static inline struct error *tend(struct tending tending)
{
    return tending.tend ? tending.tend(tending.context) : NULL;
}

/** Appends it. */
struct error *stored_file_part(struct console *console, const json_t *file, json_int_t part,
                               struct buffer *out);

struct error *stored_file_fetch(const json_t *file, const struct workspace *workspace,
                                const char *name, struct tending tending);

/** Stores a reader's output with the record. The caller owns *file. */
struct error *stored_file_add(const char *record, const struct workspace *workspace,
                              const char *name, struct tending tending, json_t **file);

/** Appends up to PART_SIZE bytes; none at the file's end. */
struct error *read_part(int fd, struct buffer *out);
