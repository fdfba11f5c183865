// --multi-node-mode. The launcher is made to start each process through 'gputap node'. The first on
// a node leaves a recorder there, and all take from it the environment that brings them in.
#pragma once

#include "cli/capture_flags.h"
#include "cli/nodes/shared.h"
#include "record/nodes/launcher.h"
#include "record/nodes/node_ticket.h"

struct launch_plan {
    enum launcher launcher;
    bool outlives_us; // the command leaves the job running
};

/** Does not return once the command has run. */
struct error *nodes_profile(const struct capture_request *request);

/** Refuses a command that the mode cannot reach into. */
struct error *nodes_plan(const struct capture_request *request, struct launch_plan *out);

/** Becomes the command, as a part of the node's recording. */
struct error *node_join(const char *ticket, bool is_ours_to_end, char **command);

/** For BASH_ENV: prints the name of a script that does so for our parent, then runs `former`. */
struct error *node_join_shell(const char *ticket, const char *former);

/** What a process sends the recorder. The answer is variables, or NODE_REFUSAL and a message. */
struct node_request {
    pid_t pid;
    bool is_ours_to_end; // by --kill
};

#define NODE_REFUSAL '!'
#define NODE_ANSWER_SIZE (64 << 10)

/** The ticket's options. It must outlive the request. */
struct error *node_read_options(const struct node_ticket *ticket, struct capture_request *out);

/** In a process of its own: serves the listening socket until the node's part of the job is over.
 */
_Noreturn void node_record(const struct node_ticket *ticket, int listener, pid_t first);
