// No rank is late, and yet all spend long in collectives. A link is blamed only if its own counters
// single it out, since a slow link holds up every rank alike.
#include <inttypes.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/print.h"
#include "diagnose/slow/race.h"

#define LONG_TRANSFERS 0.3 // of every rank's time
#define LEAST_HELD_PACKETS 10
#define LEAST_RETRANSMITS 20
#define LEAST_RESENT_SHARE 0.01
#define RETRANSMIT_RATIO 10 // a busy host repeats some segments on any link
#define LEAST_ROUND_TRIP (2 * MILLISECOND)
#define ROUND_TRIP_RATIO 20
#define BUSY_SHARE 1000 // a connection counts from this fraction of its process's traffic

/** What is known of one rank's way to the others. */
struct uplink {
    const struct runner *runner;
    const struct fact *shaper;
    int64_t traffic, segments, retransmits;
    int64_t round_trip;              // the least of its busy connections'; 0 if unknown
    const struct port_figures *port; // its host's slowest busy one
};

struct network {
    VECTOR(struct uplink) uplinks;
    int64_t usual_round_trip, usual_retransmits;
    double usual_speed;
};

/** Says what is wrong with the link, if anything. */
typedef bool link_test(const struct network *network, const struct uplink *link,
                       struct buffer *out);

static bool is_shaped(const struct network *network, const struct uplink *link, struct buffer *out)
{
    (void)network;
    if (link->shaper)
        buffer_printf(out,
                      " A %s qdisc shapes what it sends: of %s, it held back %" PRId64
                      " packets and dropped %" PRId64 ".",
                      phrase_of(fact_text(link->shaper, "kind") ?: "").text,
                      BYTES(MAX(0, fact_integer(link->shaper, "sent_bytes"))),
                      MAX(0, fact_integer(link->shaper, "overlimits")),
                      MAX(0, fact_integer(link->shaper, "drops")));
    return link->shaper;
}

static bool has_slow_port(const struct network *network, const struct uplink *link,
                          struct buffer *out)
{
    bool is_slow = link->port && link->port->lowest_speed < network->usual_speed;
    if (is_slow)
        buffer_printf(
            out, " Its host's RDMA port %s runs at %g Gb/s, against %g Gb/s on the others.",
            phrase_of(link->port->name).text, link->port->lowest_speed, network->usual_speed);
    return is_slow;
}

static bool loses_segments(const struct network *network, const struct uplink *link,
                           struct buffer *out)
{
    bool loses = link->retransmits >= LEAST_RETRANSMITS &&
                 link->retransmits / RETRANSMIT_RATIO >= network->usual_retransmits &&
                 (double)link->retransmits >= LEAST_RESENT_SHARE * (double)link->segments;
    if (loses)
        buffer_printf(out, " %" PRId64 " of its %" PRId64 " TCP segments were sent again.",
                      link->retransmits, MAX(link->segments, link->retransmits));
    return loses;
}

/** Its peers' connections to it are slow too, but they have others that are not. */
static bool is_far(const struct network *network, const struct uplink *link, struct buffer *out)
{
    bool is_far = link->round_trip >= LEAST_ROUND_TRIP &&
                  link->round_trip / ROUND_TRIP_RATIO >= network->usual_round_trip;
    if (is_far)
        buffer_printf(out, " A round trip takes it at least %s, against %s for the others.",
                      TIME(link->round_trip), TIME(network->usual_round_trip));
    return is_far;
}

static link_test *const tests[] = {is_shaped, has_slow_port, loses_segments, is_far};

static const struct fact *shaper_of(const struct race *race, uint32_t process)
{
    struct fact_range facts = facts_of_process(&race->diagnosis->facts, "qdisc", process);
    VECTOR_EACH (fact, &facts)
        if (strcmp(fact_text(fact, "kind") ?: "", "netem") == 0 ||
            MAX(fact_integer(fact, "overlimits"), fact_integer(fact, "drops")) >=
                LEAST_HELD_PACKETS)
            return fact;
    return NULL;
}

static void add_connections(const connection_list *all, struct uplink *link)
{
    uint32_t process = link->runner->process;
    size_t first = process ? vector_count_up_to(all, process, process - 1) : 0;
    size_t end = vector_count_up_to(all, process, process);
    for (size_t i = first; i < end; i++) {
        const struct connection *connection = &all->items[i];
        link->traffic = time_add(link->traffic, connection->sent + connection->received);
        link->segments = time_add(link->segments, connection->segments);
        link->retransmits = time_add(link->retransmits, connection->retransmits);
    }
    for (size_t i = first; i < end; i++) {
        const struct connection *connection = &all->items[i];
        if (connection->least_round_trip &&
            connection->sent + connection->received > link->traffic / BUSY_SHARE)
            link->round_trip = MIN(link->round_trip ?: TIME_LIMIT, connection->least_round_trip);
    }
}

static double traffic_of(const struct port_figures *port)
{
    return fmax(port->sent_rate, port->received_rate);
}

/** Maps each host to its slowest port among those with a tenth of its busiest one's traffic. */
static bool choose_ports(const struct race *race, struct map *chosen)
{
    const struct ports *ports = &race->surroundings->ports;
    SCOPED(memory) double *most = calloc(race->trace->hosts.count + 1, sizeof(*most));
    if (!most)
        return false;
    VECTOR_EACH (port, &ports->list) {
        uint32_t host = race->trace->processes.items[port->first->process].host;
        most[host] = fmax(most[host], traffic_of(port));
    }
    VECTOR_EACH (port, &ports->list) {
        uint32_t host = race->trace->processes.items[port->first->process].host;
        const uint64_t *known = map_find(chosen, host);
        if (traffic_of(port) > most[host] / 10 && port->lowest_speed > 0 &&
            (!known || port->lowest_speed < ports->list.items[*known].lowest_speed) &&
            !map_put(chosen, host, port - ports->list.items))
            return false;
    }
    return true;
}

typedef VECTOR(double) figure_list;

/** Of two middle ones the lower; 0 if there are none. */
static double middle_of(figure_list *figures)
{
    vector_sort(figures, compare_double);
    return figures->count ? figures->items[(figures->count - 1) / 2] : 0;
}

static bool find_usual(struct network *network)
{
    SCOPED(vector) figure_list trips = {0};
    SCOPED(vector) figure_list retransmits = {0};
    SCOPED(vector) figure_list slowness = {0};
    VECTOR_EACH (link, &network->uplinks)
        if (!vector_push(&retransmits, (double)link->retransmits) ||
            (link->round_trip && !vector_push(&trips, (double)link->round_trip)) ||
            (link->port && !vector_push(&slowness, -link->port->lowest_speed)))
            return false;
    network->usual_round_trip = counter_round(middle_of(&trips));
    network->usual_retransmits = counter_round(middle_of(&retransmits));
    network->usual_speed = -middle_of(&slowness);
    return true;
}

static struct error *read_network(const struct race *race, struct network *network)
{
    struct surroundings *surroundings = race->surroundings;
    struct error *error = surroundings->has_network ? NULL
                          : connections_read(race->trace, &surroundings->connections) ?: ports_read(race->trace, &surroundings->ports);
    surroundings->has_network = true;
    SCOPED(map) struct map ports = {0};
    if (error || !choose_ports(race, &ports))
        return error ?: error_no_memory();
    VECTOR_EACH (runner, &race->runners) {
        const uint64_t *port = map_find(&ports, race->trace->processes.items[runner->process].host);
        struct uplink link = {.runner = runner,
                              .shaper = shaper_of(race, runner->process),
                              .port = port ? &surroundings->ports.list.items[*port] : NULL};
        add_connections(&surroundings->connections, &link);
        if (runner_competes(runner) && !vector_push(&network->uplinks, link))
            return error_no_memory();
    }
    return find_usual(network) ? NULL : error_no_memory();
}

static size_t count_failing(const struct network *network, link_test *test)
{
    SCOPED(buffer) struct buffer unused = {0};
    size_t count = 0;
    VECTOR_EACH (link, &network->uplinks) {
        unused.size = 0;
        count += test(network, link, &unused);
    }
    return count;
}

/** Blames the ranks that fail the test, and returns the first. */
static const struct uplink *blame(const struct race *race, const struct network *network,
                                  link_test *test, int64_t lost, struct buffer *title)
{
    const struct uplink *first = NULL;
    SCOPED(buffer) struct buffer unused = {0};
    SCOPED(vector) VECTOR(int32_t) ranks = {0};
    bool is_one_host = true;
    VECTOR_EACH (link, &network->uplinks) {
        if (!test(network, link, &unused))
            continue;
        first = first ?: link;
        is_one_host &= comm_same_host(race->trace, first->runner->process, link->runner->process);
        title->failed |= link->runner->rank >= 0 && !vector_push(&ranks, link->runner->rank);
        diagnosis_blame(race->diagnosis, (struct culprit){.process = link->runner->process,
                                                          .rank = UNKNOWN,
                                                          .cause = "link",
                                                          .lost = lost,
                                                          .lines = table_new_list()});
    }
    if (ranks.count > 1) {
        buffer_text(title, "Ranks ");
        print_ranges(title, ranks.items, ranks.count);
        const char *host =
            is_one_host ? diagnosis_host_of(race->diagnosis, first->runner->process) : "";
        buffer_printf(title, "%s%s have a slow link", *host ? " on " : "", host);
    } else if (first) {
        buffer_printf(title, "%s has a slow link", runner_name(race, first->runner).text);
    }
    return first;
}

static void rule_on(const struct race *race, const struct network *network,
                    const struct runner *least, bool *found)
{
    SCOPED(buffer) struct buffer title = {0};
    SCOPED(buffer) struct buffer evidence = {0};
    struct ruling ruling = {
        .rule = "long_transfers",
        .process = NO_PROCESS,
        .rank = UNKNOWN,
        .lost = least->wait / (int64_t)least->periods.count,
        .advice = "If the job was faster before, test the network with nccl-tests or iperf3. "
                  "Otherwise send less, or overlap it with computation."};
    buffer_printf(
        &evidence,
        "Every rank spends at least %s of a %s's %s in collectives, and none is clearly late.",
        TIME(ruling.lost), least->has_steps ? "step" : "round", TIME(runner_period(least)));
    const struct uplink *shown = NULL;
    for (size_t i = 0; !shown && i < COUNT_OF(tests); i++) {
        size_t failing = count_failing(network, tests[i]);
        if (failing && failing <= network->uplinks.count / 2)
            shown = blame(race, network, tests[i], ruling.lost, &title);
        ruling.is_warning |= failing;
    }
    for (size_t i = 0; shown && i < COUNT_OF(tests); i++)
        tests[i](network, shown, &evidence);
    if (shown) {
        *found = true;
        ruling.rule = "slow_link";
        ruling.outcome = OUTCOME_SLOW;
        ruling.process = shown->runner->process;
        ruling.advice =
            "Look at that link with tc -s qdisc, ethtool -S or ibstatus, and at its switch port.";
    } else {
        buffer_text(&title, "Transfers take much of the time, and no link stands out");
        if (ruling.is_warning)
            buffer_text(&evidence, " Most ranks' traffic is shaped.");
    }
    ruling.title = buffer_string(&title);
    ruling.evidence = buffer_string(&evidence);
    diagnosis_rule(race->diagnosis, ruling);
}

struct error *transfers_judge(struct race *race, bool *found)
{
    const struct runner *least = NULL;
    size_t count = 0;
    VECTOR_EACH (runner, &race->runners) {
        count += runner_competes(runner);
        if (runner_competes(runner) &&
            (!least || runner_wait_share(runner) < runner_wait_share(least)))
            least = runner;
    }
    if (count < 2 || runner_wait_share(least) < LONG_TRANSFERS)
        return NULL;
    SCOPED(vector) struct network network = {0};
    struct error *error = read_network(race, &network);
    if (!error)
        rule_on(race, &network, least, found);
    return error;
}
