// A diagnosis's evidence is a trace. Beside samples of stacks it holds facts: marks on tracks named
// FACT_TRACK, whose name is their kind and whose arguments say the rest. An argument that is not
// known is left out. docs/internals/format.md lists the kinds.
#pragma once

#include "trace/trace.h"

#define FACT_TRACK "diagnose"

/** The process that stands for a host or a file, and holds the facts that belong to no other. */
#define HOST_PID 0

struct fact {
    const struct trace *trace;
    const char *kind;
    uint32_t process;
    uint32_t args;
    int64_t time;
};

/** By kind, then process, then time. */
typedef VECTOR(struct fact) fact_list;

/** Some of a fact_list, for VECTOR_EACH. */
struct fact_range {
    const struct fact *items;
    size_t count;
};

struct error *facts_gather(const struct trace *trace, fact_list *out);

struct fact_range facts_of_kind(const fact_list *facts, const char *kind);
struct fact_range facts_of_process(const fact_list *facts, const char *kind, uint32_t process);

/** The process's latest fact of that kind, or NULL. */
const struct fact *facts_latest(const fact_list *facts, const char *kind, uint32_t process);

// Each accepts a NULL fact, and gives NULL, UNKNOWN or NAN for what is absent.
const char *fact_text(const struct fact *fact, const char *key);
int64_t fact_integer(const struct fact *fact, const char *key);
double fact_real(const struct fact *fact, const char *key);
