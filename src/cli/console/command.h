// One use of `gputap console`, with its options read.
#pragma once

#include "base/table.h"
#include "cli/cli.h"
#include "console/client.h"

struct console_command {
    struct console_client client;
    char **words; // the operands after the subcommand
    size_t word_count;
    json_t *body, *target; // what the options have said of a new record or token
    const char *output, *limit;
    bool force, is_json, waits;
    enum exit_status *status;
};

typedef struct error *console_action(struct console_command *command);

// records.c
console_action console_profile, console_diagnose, console_upload, console_records, console_report,
    console_download, console_rerun, console_cancel;

// fleet.c
console_action console_nodes, console_jobs, console_label, console_history, console_configs,
    console_set_config, console_plans, console_set_plan, console_tokens, console_create_token,
    console_audit;

/** Adds the words of a comma-separated list to the array `key`. */
struct error *console_add_list(json_t *object, const char *key, const char *list);

/** Gets the path `pattern`, with `name` in the place of its {}. */
struct error *console_fetch(struct console_command *command, const char *pattern, const char *name,
                            json_t **out);

/** Prints the list at `path`, as JSON or in those columns; `none` if it is empty. */
struct error *console_list(struct console_command *command, const char *path,
                           const struct column *columns, const char *none);
