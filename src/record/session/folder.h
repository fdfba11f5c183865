// The folder that holds a user's sessions on this host: a socket each, named as the session is.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

#define LONGEST_SESSION_NAME 64

struct session_name {
    char text[LONGEST_SESSION_NAME + 1];
};

typedef VECTOR(struct session_name) session_name_list;

struct error *session_name_check(const char *name);

/** *folder is -1 if the user has none and `creates` is false. */
struct error *session_folder_open(bool creates, int *folder);

/** Appends the names in order, those of dead sessions included. */
struct error *session_folder_list(int folder, session_name_list *names);

/** Takes the name, unless a live session has it, and returns a socket that listens under it. */
struct error *session_folder_claim(int folder, const char *name, int *listener);

/** Frees the name that the listener has, which the caller closes afterwards. */
void session_folder_release(int folder, const char *name);

/** ERROR_NOT_FOUND if no live session has the name. A dead one's socket is removed. */
struct error *session_folder_connect(int folder, const char *name, int *connection);

/** The process at the other end, or -1 if that is another user's. 0 if it has no PID here. */
pid_t session_peer(int connection);
