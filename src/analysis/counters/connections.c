#include "analysis/counters/connections.h"

#include <string.h>

#include "analysis/counters/counters.h"
#include "base/clock.h"
#include "trace/counter_names.h"

static int by_connection(const void *left, const void *right)
{
    const struct counter_series *a = left, *b = right;
    return COMPARE(a->process, b->process) ?: strcmp(a->subject ?: "", b->subject ?: "");
}

struct error *connections_read(const struct trace *trace, connection_list *out)
{
    SCOPED(vector) counter_list list = {0};
    struct error *error = counters_read(trace, "net", NULL, &list);
    if (error)
        return error;
    vector_sort(&list, by_connection);
    const struct counter_series *previous = NULL;
    VECTOR_EACH (series, &list) {
        if (!series->subject)
            continue;
        if ((!previous || by_connection(previous, series)) &&
            !vector_push(out, (struct connection){series->process, .ends = series->subject}))
            return error_no_memory();
        previous = series;
        struct connection *connection = vector_last(out);
        if (counter_is(series, NET_SENT))
            connection->sent = counter_total(series);
        else if (counter_is(series, NET_RECEIVED))
            connection->received = counter_total(series);
        else if (counter_is(series, NET_SEGMENTS))
            connection->segments = counter_total(series);
        else if (counter_is(series, NET_RETRANSMITS))
            connection->retransmits = counter_total(series);
        if (counter_is(series, NET_ROUND_TRIP)) {
            connection->round_trip = counter_round(series->last * MICROSECOND);
            connection->least_round_trip = counter_round(series->min * MICROSECOND);
        }
    }
    return NULL;
}

static const struct column columns[] = {
    {"pid", "PID"},
    {"rank", "Rank"},
    {"local", "Local"},
    {"remote", "Remote"},
    {"bytes", NULL},
    {"sent_bytes", "Sent"},
    {"received_bytes", "Received"},
    {"segments", NULL},
    {"retransmits", "Resent"},
    {"retransmit_share", "Share"},
    {"round_trip_us", "Round trip"},
};

struct error *connections_table(const struct trace *trace, struct table **out)
{
    SCOPED(vector) connection_list connections = {0};
    struct error *error = connections_read(trace, &connections);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (row, &connections) {
        const char *joint = strstr(row->ends, NET_ENDS_JOINT);
        if (!joint || !(row->sent || row->received || row->retransmits))
            continue;
        SCOPED(memory) char *local = strndup(row->ends, joint - row->ends);
        const struct trace_process *process = &trace->processes.items[row->process];
        TABLE_ADD(table, cell_id(process->pid), cell_id(process->rank), cell_text(local),
                  cell_text(joint + strlen(NET_ENDS_JOINT)), cell_bytes(row->sent + row->received),
                  cell_bytes(row->sent), cell_bytes(row->received), cell_count(row->segments),
                  cell_count(row->retransmits),
                  cell_share(row->retransmits, MAX(row->segments, row->retransmits)),
                  cell_if(row->round_trip, cell_time(row->round_trip)));
    }
    table_sort(table, "bytes", LARGEST_FIRST);
    return table_finish(&table, out);
}
