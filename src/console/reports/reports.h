// From a record's files to its report, its downloads and the viewer's API.
#pragma once

#include "console/http/call.h"

/** Analyses the records of this kind that wait for it. */
struct error *analyse_records(struct console *console, struct db *db, const char *kind);

/** The call's record, less its nodes and files. An error unless it has a report. */
struct error *find_completed(struct call *call, json_t **record);

struct error *handle_report(struct call *call);
struct error *handle_file(struct call *call);
struct error *handle_trace(struct call *call);
struct error *handle_query(struct call *call);
