// The environment of a launched job.
#pragma once

#include "base/error.h"
#include "base/vector.h"

/** NAME=VALUE, each allocated. A NULL follows the last. */
typedef VECTOR(char *) variable_list;

struct environment {
    variable_list all, changed;
};

struct environment_request {
    const char *const *variables; // lists such as A=B,C=D; ends with NULL; may be NULL
    const char *probe, *session;
    bool injects_cuda, injects_nvtx;
};

/** Ours, with the user's variables and those that bring the probe in. Fills a zeroed `out`. */
struct error *environment_make(const struct environment_request *request, struct environment *out);

void environment_free(struct environment *environment);

/** NULL if it is not set. */
const char *environment_get(char *const *variables, const char *name);

/** Takes the probe out, and what leads to it. */
struct error *environment_drop_probe(struct environment *environment);
