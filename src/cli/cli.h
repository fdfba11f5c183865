// The verbs, and what they share.
#pragma once

#include <getopt.h>
#include <stdbool.h>

#include "base/bytes.h"
#include "base/error.h"

#define CLI_USUAL_WIDTH 100

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_FAULT_FOUND,
};

struct verb {
    const char *name;
    const char *summary; // NULL if the overview leaves it out
    const char *help;    // printed for -h and --help
    /** argv[0] is the verb. *status starts as EXIT_DONE and counts unless an error is returned. */
    struct error *(*run)(int argc, char **argv, enum exit_status *status);
    bool takes_command; // which may have a -h of its own, so the verb prints its help
};

extern const struct verb attach_verb, report_verb, stats_verb, analyze_verb, diff_verb, query_verb,
    view_verb, import_verb, export_verb, diagnose_verb, watch_verb, doctor_verb, profile_verb,
    launch_verb, start_verb, stop_verb, sessions_verb, shutdown_verb, node_verb, server_verb,
    agent_verb, examine_verb, console_verb, answerer_verb, digest_verb, reader_verb;

/** Runs the verb argv[0], and prints its error. */
enum exit_status cli_run_words(int argc, char **argv);

/**
 * getopt_long, with its complaints as errors. `letters` starts with ':'. *option is -1 after the
 * last option, when argv[optind] onward are the operands.
 */
struct error *cli_next_option(int argc, char **argv, const char *letters,
                              const struct option *options, int *option);

/** A line on stderr. Messages quote names that others may have chosen, so it is escaped. */
PRINTF_LIKE(1) void cli_say(const char *format, ...);

/** On stdout. */
struct error *cli_print(const struct buffer *text);

/** The terminal's width, or 0 if stdout is not one. */
size_t cli_terminal_width(void);

/** The width to lay out a report in: the terminal's within reason, or else the usual one. */
size_t cli_screen_width(void);

/** For the verbs that record: Ctrl-C, SIGTERM and SIGHUP set the flag. */
void cli_catch_signals(_Atomic bool *flag);
