// One verb on all the hosts of --ssh at once.
#pragma once

#include <signal.h>
#include <termios.h>

#include "record/remote/host.h"

struct fleet {
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
    destination_list destinations;
    VECTOR(struct ssh_host) hosts;
    bool runs_job; // which gets our input and signals, and whose output is shown

    bool holds_signals;
    sigset_t old_mask;
    int signal_fd, news_fd, terminal_fd;
    struct termios terminal;
};

/**
 * Fills a fleet in which only `say` and runs_job are set. Hosts that are then not HOST_READY have a
 * failure, which has been said. It is an error if none is.
 */
struct error *fleet_connect(struct fleet *fleet, const char *hosts);

/** The pattern for the host's traces, from that of -o. NULL when out of memory. */
char *fleet_pattern(const struct fleet *fleet, const struct ssh_host *host, const char *pattern);

/**
 * Runs the verb on the hosts that are ready, with -o `output` in a folder of its own, until all are
 * done. Set their inboxes up first.
 */
struct error *fleet_run(struct fleet *fleet, const char *verb, const char *output,
                        const char *const *words, size_t count);

void scoped_fleet(struct fleet *fleet);
