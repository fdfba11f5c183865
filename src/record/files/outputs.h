// The files that a capture is saved in. Nothing is overwritten without `force`, and even then only
// once there is a recording to put in its place.
#pragma once

#include "base/bytes.h"
#include "record/files/output_name.h"

#define LAUNCHED_JOB_PATTERN "report%i.tap"

/** What it points to must outlive the outputs. */
struct output_request {
    const char *pattern;
    const char *folder; // of a relative name; NULL for the working directory
    struct output_facts facts;
    const char *export_suffix; // of a file that will be written beside each; may be NULL
    bool force;
    bool adds_extension; // .tap, to a name that has none
    bool is_series;      // of files; without %i they are NAME.1.tap, NAME.2.tap, ...
    /** Called on the capture's thread for each finished file. May be NULL. */
    void (*saved)(void *context, const char *path);
    void *context;
};

struct outputs;

/** Whether the first file could be made. It makes none, and facts.pid may be 0 as yet. */
struct error *outputs_check(const struct output_request *request);

/** run.tap's export is run.SUFFIX. */
const char *output_export_name(const char *trace, const char *suffix, struct buffer *name);

/** Makes the first file. */
struct error *outputs_open(const struct output_request *request, struct outputs **out);

/** The finished files that are kept, oldest first, and then NULL. */
const char *outputs_saved(const struct outputs *outputs, size_t index);

/** The newest finished file, or NULL. */
const char *outputs_last_saved(const struct outputs *outputs);

/** Removes a file into which nothing was recorded. Accepts NULL. */
void outputs_close(struct outputs *outputs);
DEFINE_SCOPED(outputs, outputs_close)
