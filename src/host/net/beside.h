#pragma once

#include <sys/types.h>

/** socket(2) in the process's network namespace. The calling thread stays in its own. */
int socket_beside(pid_t pid, int family, int type, int protocol);
