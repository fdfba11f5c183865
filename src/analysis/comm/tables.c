#include "analysis/comm/tables.h"

#include <math.h>

#include "analysis/cells.h"
#include "analysis/comm/series.h"
#include "analysis/median.h"
#include "base/map.h"
#include "trace/times.h"

static struct cell known_rate(double rate)
{
    return cell_if(rate > 0, cell_real(rate));
}

/** For people: whole MB/s, which spares them a small message's 4.7e-06. */
static struct cell rounded(struct cell rate)
{
    return cell_if(rate.type != CELL_NULL, cell_real(round(rate.real * 1000) / 1000));
}

static struct cell bus_rate(const struct comm_request *request, double algorithm_rate)
{
    return known_rate(algorithm_rate * collective_bus_factor(request->op, request->group_size));
}

/** Of a series. Times are those of a mean rank. */
struct sums {
    int64_t matched, whole;
    int64_t total, wait, transfer;
    struct map delays;  // by process
    uint32_t culprit;   // the process with the most
    int64_t most_delay; // 0 if nobody waited
};

static bool add_to_sums(struct sums *sums, const struct collective *collective)
{
    int64_t total = 0, wait = 0, count = collective->count;
    for (const struct comm_call *call = collective->calls; call < collective->calls + count;
         call++) {
        total = time_add(total, MAX(call->duration, 0));
        wait = time_add(wait, call->wait);
    }
    sums->total = time_add(sums->total, total / count);
    if (collective->calls->wait == UNKNOWN)
        return true;
    sums->matched++;
    sums->whole += collective->is_whole;
    sums->wait = time_add(sums->wait, wait / count);
    sums->transfer = time_add(sums->transfer, total / count - wait / count);
    uint32_t last = collective_last(collective)->process;
    uint64_t *delay = map_slot(&sums->delays, last);
    if (!delay)
        return false;
    *delay = time_add(*delay, collective_delay(collective));
    if ((int64_t)*delay > sums->most_delay) {
        sums->most_delay = *delay;
        sums->culprit = last;
    }
    return true;
}

static bool add_series(const struct trace *trace, struct comm_series series, struct table *table)
{
    struct sums sums = {0};
    SCOPED(buffer) struct buffer ranks = {0};
    SCOPED(vector) VECTOR(int64_t) transfers = {0};
    bool done = true;
    for (size_t i = 0; i < series.count; i++)
        done = done && add_to_sums(&sums, series.items[i]);
    map_free(&sums.delays);
    for (size_t i = 0; i < series.count; i++)
        if (series.items[i]->transfer != UNKNOWN && (series.items[i]->is_whole || !sums.whole))
            done = done && vector_push(&transfers, series.items[i]->transfer);
    int64_t median = transfers.count ? median_of(transfers.items, transfers.count) : UNKNOWN;
    const struct comm_request *request = collective_request(series.items[0]);
    const struct trace_process *culprit = &trace->processes.items[sums.culprit];
    double rate = comm_bandwidth(series.items[0]->bytes, median);
    comm_series_print_ranks(trace, series, &ranks);
    TABLE_ADD(table, cell_text(collective_op_names[request->op]), cell_text(request->backend),
              cell_text(request->group), cell_text(buffer_string(&ranks)),
              cell_known_count(request->group_size), cell_id(request->peer),
              cell_text(request->dtype), cell_known_bytes(series.items[0]->bytes),
              cell_count(series.count), cell_count(sums.whole),
              cell_if(transfers.count, cell_time(sums.total)),
              cell_if(sums.matched, cell_time(sums.wait)),
              cell_if(sums.matched, cell_time(sums.transfer)), cell_known_time(median),
              known_rate(rate), bus_rate(request, rate), rounded(known_rate(rate)),
              rounded(bus_rate(request, rate)), cell_if(sums.most_delay, cell_id(culprit->rank)),
              cell_if(sums.most_delay, cell_id(culprit->pid)));
    return done && !ranks.failed;
}

struct error *collectives_table(const struct trace *trace, struct table **out)
{
    static const struct column columns[] = {
        {"name", "Collective"},
        {"backend", "Backend"},
        {"group", "Group"},
        {"ranks", "Ranks"},
        {"group_size", "Size"},
        {"peer", "Peer"},
        {"dtype", "Type"},
        {"bytes", "Bytes"},
        {"count", "Count"},
        {"whole_count", "Whole"},
        {"total_us", "Total"},
        {"wait_us", "Wait"},
        {"transfer_us", "Transfer"},
        {"median_transfer_us", "Median"},
        {"algbw_gb_per_s", NULL},
        {"busbw_gb_per_s", NULL},
        {NULL, "GB/s"},
        {NULL, "Bus GB/s"},
        {"last_rank", "Last"},
        {"last_pid", NULL},
    };
    SCOPED(comm) struct comm comm = {.trace = trace};
    struct error *error = comm_gather(&comm);
    if (error)
        return error;
    SCOPED(comm_series_list) struct comm_series_list all = {0};
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    bool done = comm_series_find(&comm, &all);
    VECTOR_EACH (series, &all.list)
        done = done && add_series(trace, *series, table);
    table_sort(table, "total_us", LARGEST_FIRST);
    return done ? table_finish(&table, out) : error_no_memory();
}

struct error *collective_ranks_table(const struct trace *trace, struct table **out)
{
    static const struct column columns[] = {
        {"rank", "Rank"},
        {"pid", "PID"},
        {"count", "Count"},
        {"total_us", "Total"},
        {"wait_us", "Wait"},
        {"transfer_us", "Transfer"},
        {"unmatched_us", "Unmatched"},
        {"last_count", "Was last"},
        {"kept_waiting_us", "Kept others"},
    };
    SCOPED(comm) struct comm comm = {.trace = trace};
    struct error *error = comm_gather(&comm);
    if (error)
        return error;
    SCOPED(memory) struct comm_conduct *all = comm_conduct_of(&comm);
    if (!all)
        return error_no_memory();
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (process, &trace->processes) {
        const struct comm_conduct *own = &all[process - trace->processes.items];
        if (own->calls)
            TABLE_ADD(table, cell_id(process->rank), cell_id(process->pid), cell_count(own->calls),
                      cell_if(own->total, cell_time(own->total)),
                      cell_if(own->matched, cell_time(own->wait)),
                      cell_if(own->matched, cell_time(own->transfer)),
                      cell_if(own->total, cell_time(own->total - own->wait - own->transfer)),
                      cell_if(own->matched, cell_count(own->last)),
                      cell_if(own->matched, cell_time(own->kept_waiting)));
    }
    table_sort(table, "kept_waiting_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

struct error *collective_calls_table(const struct trace *trace, struct table **out)
{
    static const struct column columns[] = {
        {"start_us", "Start"},
        {"rank", "Rank"},
        {"pid", "PID"},
        {"id", "Id"},
        {"name", "Collective"},
        {"backend", "Backend"},
        {"group", "Group"},
        {"group_size", "Size"},
        {"sequence", "Seq"},
        {"peer", "Peer"},
        {"dtype", "Type"},
        {"bytes", "Bytes"},
        {"in_graph", "Graph"},
        {"ranks_seen", "Seen"},
        {"duration_us", "Duration"},
        {"wait_us", "Wait"},
        {"transfer_us", "Transfer"},
        {"algbw_gb_per_s", NULL},
        {"busbw_gb_per_s", NULL},
        {NULL, "GB/s"},
        {NULL, "Bus GB/s"},
        {"last_rank", "Last"},
    };
    SCOPED(comm) struct comm comm = {.trace = trace};
    struct error *error = comm_gather(&comm);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (call, &comm.calls) {
        const struct comm_request *request = &call->request;
        const struct collective *collective = &comm.collectives.items[call->collective];
        const struct trace_process *processes = trace->processes.items;
        double rate = comm_bandwidth(collective->bytes, collective->transfer);
        TABLE_ADD(
            table, cell_time(call->start - trace->origin), cell_id(processes[call->process].rank),
            cell_id(processes[call->process].pid), cell_id(call->collective),
            cell_text(collective_op_names[request->op]), cell_text(request->backend),
            cell_text(request->group), cell_known_count(request->group_size),
            cell_id(request->sequence), cell_id(request->peer), cell_text(request->dtype),
            cell_known_bytes(request->bytes), cell_bool(call->in_graph),
            cell_count(collective->count), cell_known_time(call->duration),
            cell_known_time(call->wait),
            cell_if(call->wait != UNKNOWN, cell_time(comm_transfer(call))), known_rate(rate),
            bus_rate(request, rate), rounded(known_rate(rate)), rounded(bus_rate(request, rate)),
            cell_if(collective->count > 1,
                    cell_id(processes[collective_last(collective)->process].rank)));
    }
    table_sort(table, "start_us", SMALLEST_FIRST);
    return table_finish(&table, out);
}
