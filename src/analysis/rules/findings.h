// What is wrong with a job, ranked by the time it costs. docs/reference/findings.md has the rules.
#pragma once

#include "base/bytes.h"
#include "base/table.h"
#include "trace/trace.h"

struct error *findings_table(const struct trace *trace, struct table **out);

/** The findings of one rule, however little they cost. */
struct error *findings_of_rule(const struct trace *trace, const char *rule, struct table **out);

/** The rule of that name or alias; NULL if there is none. */
const char *findings_rule_named(const char *name);

/** The rules' names, each with its aliases. */
void findings_list_rules(struct buffer *out);

/** A table of findings, for people. */
void findings_render(const struct table *findings, size_t width, struct buffer *out);

/** The first few warnings, as the section that leads a report. */
void findings_render_lead(const struct table *findings, size_t width, struct buffer *out);
