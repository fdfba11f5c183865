#include "diagnose/gpu/network.h"
#include "diagnose/gpu/survey.h"
#include "diagnose/gpu/worker_ranks.h"

// A Kubernetes node has an interface for every pod.
#define MOST_BYSTANDERS 8

static void note_interface(const struct interface *interface, const char *ranks,
                           struct examination *examination)
{
    const struct interface_counts *first = &interface->first, *last = &interface->last;
    char speed[32] = "";
    if (interface->mbps != UNKNOWN)
        snprintf(speed, sizeof(speed), "%g Gb/s", (double)interface->mbps / 1000);
    const char *state = interface->is_up == UNKNOWN ? NULL : interface->is_up ? "up" : "down";
    NOTE(examination, examination->host_process, "link", arg_text("kind", "interface"),
         arg_text("name", first->name), arg_text("ranks", ranks), arg_text("state", state),
         arg_text("speed", speed), arg_integer("is_up", interface->is_up),
         arg_integer("in_use", interface->in_use),
         arg_integer("sent_bytes", known_growth(first->sent, last->sent)),
         arg_integer("received_bytes", known_growth(first->received, last->received)),
         arg_integer("errors", last->errors),
         arg_integer("new_errors", known_growth(first->errors, last->errors)),
         arg_integer("losses", last->drops),
         arg_integer("new_losses", known_growth(first->drops, last->drops)));
}

static void note_interfaces(const struct network *network, const char *ranks,
                            struct examination *examination)
{
    size_t bystanders = 0;
    for (size_t i = 0; i < network->interface_count; i++) {
        const struct interface *interface = &network->interfaces[i];
        const struct interface_counts *last = &interface->last;
        bool has_carried = last->sent || last->received;
        if (*last->name && (interface->in_use || (has_carried && bystanders++ < MOST_BYSTANDERS)))
            note_interface(interface, ranks, examination);
    }
}

static void note_connections(const struct network *network, const char *ranks,
                             struct examination *examination)
{
    char state[64];
    int length = snprintf(state, sizeof(state), "%lld open", (long long)network->connections);
    if (network->unanswered)
        snprintf(state + length, sizeof(state) - length, ", %lld stuck",
                 (long long)network->unanswered);
    NOTE(examination, examination->host_process, "link", arg_text("kind", "tcp"),
         arg_text("name", "connections"), arg_text("ranks", ranks), arg_text("state", state),
         arg_integer("in_use", 1), arg_integer("unanswered", network->unanswered),
         arg_integer("segments", known_growth(network->first.segments, network->last.segments)),
         arg_integer("losses", network->last.retransmitted),
         arg_integer("new_losses",
                     known_growth(network->first.retransmitted, network->last.retransmitted)),
         arg_text("detail", network->unanswered_text));
}

void networks_note(const struct networks *networks, struct examination *examination)
{
    for (size_t i = 0; i < networks->count; i++) {
        const struct network *network = &networks->items[i];
        SCOPED(worker_ranks) struct worker_ranks workers = {0};
        VECTOR_EACH (examinee, &examination->examinees)
            if (network_has(network, examinee))
                worker_ranks_add(&workers, examinee->target.rank);
        if (workers.workers &&
            (!network->is_read || network->hides_sockets || !network->is_entered))
            examination_gap(examination, examination->host_process, GAP_HARMLESS, "network",
                            "the links of PID %d %s", network->pid,
                            network->scout.is_done
                                ? "are partly hidden; run gputap as root, with CAP_SYS_ADMIN"
                                : "were not read in time; run it again");
        if (!network->is_read)
            continue;
        note_interfaces(network, worker_ranks_text(&workers), examination);
        if (network->connections)
            note_connections(network, worker_ranks_text(&workers), examination);
    }
}
