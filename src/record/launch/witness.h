// Tells a signal that was sent to us alone from one that the job got too: from the terminal, or
// sent to the process group or the cgroup. The signal itself does not say, and a second SIGINT
// would interrupt a job that is saving its work. So an idle child stands by, to be asked.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; // -1 if there is none, which then has seen nothing
    int socket;
};

struct witness witness_start(void);
void witness_end(struct witness *witness);

/** Whether it too got that signal from that sender. "No" takes a tenth of a second. */
bool witness_saw(const struct witness *witness, int signal, pid_t sender);
