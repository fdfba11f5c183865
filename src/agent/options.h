// How `gputap agent` is to run.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

#define MEGABYTE UINT64_C(1000000)
#define AGENT_MOST_MEMORY (2048 * (UINT64_C(1) << 20))

struct agent_options {
    const char *server, *token_file, *given_token, *ca_file; // as for a console_client
    bool allows_http;
    const char *node, *data;
    json_t *labels;
    uint64_t memory_limit, spool_limit;
    int64_t scan_interval;
    const char *kube_api, *kube_token_file, *kube_ca_file;
    const _Atomic bool *ending;
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
};

/** Returns once *ending is true, or if the server will not have this node. */
struct error *agent_run(const struct agent_options *options);
