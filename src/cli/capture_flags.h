// The options of the verbs that record.
#pragma once

#include "base/vector.h"
#include "record/capture.h"

enum flag_verb {
    FOR_ATTACH = 1,
    FOR_PROFILE = 2,
    FOR_LAUNCH = 4,
    FOR_START = 8,
};

enum choice {
    CHOICE_NONE,
    CHOICE_NO,
    CHOICE_YES,
};

enum node_mode {
    NODES_NONE,
    NODES_MPIRUN,
    NODES_RAY,
};

#define MOST_VARIABLES 64

/** Its texts point into argv. */
struct capture_request {
    struct capture_options capture;
    const char *output; // a pattern, or NULL
    bool wants_help;    // nothing else is then filled
    bool force;
    enum choice prints_summary; // --stats
    const char *export_format;  // to write beside each trace; may be NULL
    const char *ranks, *gpus;   // lists such as 0-3,7 of the processes to record; NULL for all
    int kill_signal;            // for the job when recording ends before it does; 0 for none
    const char *variables[MOST_VARIABLES + 1]; // A=B,C=D for the job; ends with NULL
    const char *session;                       // may be NULL, as may `ssh`
    bool leaves_orphans;                       // --wait primary
    enum node_mode node_mode;
    const char *ssh;
    char **operands; // the targets or the command; ends with NULL
    size_t operand_count;
    /** The options as --name=value, in the order given, for passing on; ends with NULL. */
    VECTOR(char *) words;
};

/**
 * Fills a zeroed request, with the verb's defaults. Refuses what is unknown or contradictory.
 * argv[0] is the verb. It may be called more than once, but from one thread at a time.
 */
struct error *capture_request_parse(enum flag_verb verb, int argc, char **argv,
                                    struct capture_request *request);

/** Whether the verb takes this one of a request's words. */
bool capture_word_is_for(const char *word, enum flag_verb verb);

void scoped_capture_request(struct capture_request *request);
