#include "analysis/counters/ports.h"

#include "analysis/cells.h"

static const struct column columns[] = {
    {"host", "Host"},
    {"port", "Port"},
    {"link_layer", "Link"},
    {"speed_gbps", "Gb/s"},
    {"sent_bytes", "Sent"},
    {"received_bytes", "Received"},
    {"sent_bytes_per_s", "Sent/s"},
    {"received_bytes_per_s", "Received/s"},
    {"peak_share", "Peak"},
    {"rx_read_requests", "Reads"},
    {"rx_write_requests", "Writes"},
    {"link_errors", "Errors"},
    {"packet_losses", "Losses"},
    {"transmit_wait_ticks", "Wait"},
    {"congestion_notices", "Notices"},
};

static struct port_figures measure(const struct trace *trace, const counter_list *list,
                                   const struct counter_series *first)
{
    struct port_figures port = {
        .first = first,
        .name = first->subject ?: "a port",
        .host = trace->hosts.items[trace->processes.items[first->process].host].name,
        .link_layer = trace_text_arg(trace, first->args, "kind") ?: "",
    };
    struct counter_figures speed = counters_figures(list, first, PORT_COUNTER_SPEED);
    port.top_speed = speed.max;
    port.lowest_speed = fmin(speed.min, speed.last); // which is read as the capture ends
    struct counter_figures sent = counters_figures(list, first, PORT_COUNTER_SENT);
    struct counter_figures received = counters_figures(list, first, PORT_COUNTER_RECEIVED);
    port.sent = sent.total;
    port.received = received.total;
    port.sent_rate = sent.mean;
    port.received_rate = received.mean;
    port.peak_rate = fmax(sent.max, received.max);
    port.reads = counters_figures(list, first, PORT_COUNTER_READS).total;
    port.writes = counters_figures(list, first, PORT_COUNTER_WRITES).total;
    port.errors = counters_figures(list, first, PORT_COUNTER_ERRORS).total;
    port.losses = counters_figures(list, first, PORT_COUNTER_LOSSES).total;
    port.wait = counters_figures(list, first, PORT_COUNTER_WAIT).total;
    port.notices = counters_figures(list, first, PORT_COUNTER_NOTICES).total;
    return port;
}

struct error *ports_read(const struct trace *trace, struct ports *out)
{
    struct error *error = counters_read(trace, "rdma", NULL, &out->series);
    if (error)
        return error;
    VECTOR_EACH (series, &out->series)
        if (counters_find(&out->series, series, NULL) == series &&
            !vector_push(&out->list, measure(trace, &out->series, series)))
            return error_no_memory();
    return NULL;
}

void scoped_ports(struct ports *ports)
{
    vector_free(&ports->series);
    vector_free(&ports->list);
}

void port_print_parts(struct buffer *out, const struct ports *ports,
                      const struct port_figures *port, const char *sum)
{
    size_t size = strlen(sum), count = 0;
    VECTOR_EACH (series, &ports->series)
        if (counters_share_subject(series, port->first) && strncmp(series->name, sum, size) == 0 &&
            series->name[size] == '/' && series->integral >= 0.5)
            buffer_printf(out, "%s%.0f %s", count++ ? ", " : "", series->integral,
                          series->name + size + 1);
}

struct error *ports_table(const struct trace *trace, struct table **out)
{
    SCOPED(ports) struct ports ports = {0};
    struct error *error = ports_read(trace, &ports);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (port, &ports.list)
        TABLE_ADD(
            table, cell_text(port->host), cell_text(port->name), cell_text(port->link_layer),
            figure_real(port->top_speed), figure_bytes(port->sent), figure_bytes(port->received),
            figure_bytes(port->sent_rate), figure_bytes(port->received_rate),
            figure_share(port->peak_rate * 8 / 1e9 / port->top_speed), figure_count(port->reads),
            figure_count(port->writes), figure_count(port->errors), figure_count(port->losses),
            figure_count(port->wait), figure_count(port->notices));
    table_sort(table, "sent_bytes", LARGEST_FIRST);
    return table_finish(&table, out);
}
