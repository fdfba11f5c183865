// Connections that send many segments twice.
#include <inttypes.h>

#include "analysis/counters/connections.h"
#include "analysis/rules/rule.h"

#define LEAST_RETRANSMITS 20
#define LEAST_PERCENT 1

static double resent_percent(const struct connection *connection)
{
    return percent(connection->retransmits, MAX(connection->segments, connection->retransmits));
}

static void report(struct inquiry *inquiry, const struct connection *worst, size_t count)
{
    struct finding *finding = finding_add(inquiry, &tcp_retransmits_rule, worst->process, UNKNOWN);
    finding->severity = SEVERITY_WARNING;
    finding->title = "TCP segments are lost and sent again";
    SAY(finding, "From %.120s, %" PRId64 " of %" PRId64 " segments (%.1f%%) were retransmits.",
        worst->ends, worst->retransmits, MAX(worst->segments, worst->retransmits),
        resent_percent(worst));
    if (worst->round_trip)
        SAY(finding, " A round trip takes %s.", TIME(worst->round_trip));
    if (count > 1)
        SAY(finding, " It is the worst of %zu such connections.", count);
    finding->advice =
        "Look for drops along the path to that peer: ethtool -S and tc -s qdisc at both ends, the "
        "switch's port counters, a rate limit, or unequal MTUs. If these are NCCL's connections "
        "on a host with RDMA, it has fallen back to sockets: check with NCCL_DEBUG=INFO.";
}

static void compare(struct inquiry *inquiry)
{
    SCOPED(vector) connection_list connections = {0};
    if ((inquiry->error = connections_read(inquiry->trace, &connections)))
        return;
    const struct connection *worst = NULL;
    size_t count = 0;
    VECTOR_EACH (connection, &connections) {
        if (connection->retransmits >= LEAST_RETRANSMITS &&
            resent_percent(connection) >= LEAST_PERCENT) {
            worst = !worst || connection->retransmits > worst->retransmits ? connection : worst;
            count++;
        }
        bool ends_process =
            connection == vector_last(&connections) || connection[1].process != connection->process;
        if (ends_process && worst) {
            report(inquiry, TAKE(worst), count);
            count = 0;
        }
    }
}

const struct rule tcp_retransmits_rule = {.name = "tcp_retransmits", .compare = compare};
