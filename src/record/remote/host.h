// One host of --ssh, which a thread of its own listens to.
#pragma once

#include <pthread.h>

#include "record/remote/inbox.h"
#include "record/remote/link.h"

enum host_stage {
    HOST_UNCALLED,
    HOST_LOGGING_IN,
    HOST_LOADING,
    HOST_READY, // from now on, the main thread alone sends
    HOST_DONE,
};

struct ssh_host {
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
    const struct destination *destination;
    struct link link;
    struct inbox inbox;
    bool is_one_of_several, shows_output;
    int news_fd; // an eventfd: one of the atomic fields has changed

    _Atomic enum host_stage stage;
    _Atomic int64_t input_taken;
    _Atomic unsigned broken_outputs; // a bit for our descriptors 1 and 2

    // Once it is done
    struct error *failure; // to run the verb to its end
    int status;            // the verb's, as from waitpid
    char complaint[512];   // its last

    // The main thread's
    pthread_t thread;
    bool has_thread;
    struct queue sending;
    unsigned closed_outputs;
};

/** A failure makes it done. */
void ssh_host_call(struct ssh_host *host);

/** Cuts the connection, and waits for the thread and for ssh. */
void ssh_host_hang_up(struct ssh_host *host);
