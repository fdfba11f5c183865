// A file that an exporter fills through a buffer, gzipped or not.
#pragma once

#include <zlib.h>

#include "base/bytes.h"
#include "base/error.h"

struct output {
    struct buffer pending;
    gzFile file;
    const char *path;
};

/** Takes over `fd`. Compresses if `path` ends in .gz, or if `always_gzip` is set. */
struct error *output_open(struct output *output, int fd, const char *path, bool always_gzip);

/** Writes what is pending, once that is worth a system call. */
struct error *output_drain(struct output *output);

/** Writes the rest and closes the file. */
struct error *output_finish(struct output *output);

/** `SCOPED(output) struct output output = {0};` */
void scoped_output(struct output *output);
