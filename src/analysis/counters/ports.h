// What the source rdma measured of each port.
#pragma once

#include "analysis/counters/counters.h"
#include "base/bytes.h"
#include "trace/device_counters.h"

/** Unknown figures are NAN. */
struct port_figures {
    const struct counter_series *first; // of its series
    const char *name, *host, *link_layer;
    double top_speed;                           // Gb/s
    double lowest_speed;                        // 0 if it went down
    double sent_rate, received_rate, peak_rate; // bytes a second; the peak is of either way
    double sent, received, reads, writes, errors, losses, wait, notices; // totals
};

/** Zeroed, it is empty. */
struct ports {
    counter_list series;
    VECTOR(struct port_figures) list;
};

struct error *ports_read(const struct trace *trace, struct ports *out);
void scoped_ports(struct ports *ports);

/** The driver's counters that make up a sum: "3 symbol_error, 1 link_downed". */
void port_print_parts(struct buffer *out, const struct ports *ports,
                      const struct port_figures *port, const char *sum);

struct error *ports_table(const struct trace *trace, struct table **out);
