// A launched command as a session, which start, stop and shutdown control.
#pragma once

#include "cli/launched.h"

struct session_host;

/** Takes the session's name. Call it after launched_open; the arguments must outlive the host. */
struct error *session_host_open(const struct capture_request *request, struct launched *launched,
                                struct session_host **out);

/** Begins to answer, with nothing being recorded. */
struct error *session_host_serve(struct session_host *host);

/** In place of that: launched_record, as the session's first capture. The host may be NULL. */
struct error *session_host_record(struct session_host *host, struct launched *launched,
                                  struct capture_request *request,
                                  const struct output_request *output, struct outputs **outputs,
                                  struct capture_result *result);

/** After launched_follow, with its status: waits for the capture to be saved. Accepts NULL. */
void session_host_close(struct session_host *host, int job_status);
