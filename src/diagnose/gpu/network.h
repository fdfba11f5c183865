// The interfaces and TCP connections of the workers, in each of their network namespaces.
#pragma once

#include "diagnose/examination.h"
#include "diagnose/gpu/scouts.h"
#include "diagnose/net_text.h"

#define MAX_NETWORKS 64
#define MAX_INTERFACES 1024

struct interface {
    struct interface_counts first, last;
    int64_t is_up, mbps; // may be UNKNOWN
    bool in_use;         // a worker has a connection from its address
};

struct tcp_counts {
    int64_t segments, retransmitted;
};

struct network {
    struct scout scout;
    const struct examination *examination;
    ino_t identity;
    pid_t pid; // of a worker in it
    bool is_read, hides_sockets, is_entered;
    struct interface interfaces[MAX_INTERFACES];
    size_t interface_count;
    struct tcp_counts first, last;
    int64_t connections, unanswered;
    char unanswered_text[256];
};

struct networks {
    struct network items[MAX_NETWORKS];
    size_t count;
};

void networks_find(struct networks *networks, const struct examination *examination);
void networks_start(struct networks *networks, struct scouts *scouts);

/** Whether the examinee is a worker in that namespace. */
bool network_has(const struct network *network, const struct examinee *examinee);

/** Notes "link". */
void networks_note(const struct networks *networks, struct examination *examination);
