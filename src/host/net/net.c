#include "host/net/net.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "host/net/owners.h"
#include "host/net/tcp_maps.h"
#include "trace/counter_names.h"

#define NOT_INSPECTED                                                                              \
    "cannot inspect the process (%s); run gputap as root or with "                                 \
    "CAP_SYS_PTRACE and CAP_DAC_OVERRIDE"
#define END_SIZE (INET6_ADDRSTRLEN + 8)

static const struct series total_series[TCP_TOTAL_COUNT] = {
    [TCP_SENT] = {.name = NET_SENT, .unit = "bytes/s"},
    [TCP_RECEIVED] = {.name = NET_RECEIVED, .unit = "bytes/s"},
    [TCP_RETRANSMITS] = {.name = NET_RETRANSMITS, .unit = "/s"},
    [TCP_SEGMENTS] = {.name = NET_SEGMENTS, .unit = "/s", .is_detail = true},
};

struct followed {
    struct tcp_connection latest;
    uint64_t recorded[TCP_TOTAL_COUNT];
    uint32_t series[TCP_TOTAL_COUNT], round_trip; // 0 until first needed
    bool is_closed;
};

struct process_totals {
    uint32_t series[TCP_TOTAL_COUNT];
    uint64_t added[TCP_TOTAL_COUNT];
    struct tcp_process key;
    bool is_followed;
};

struct net {
    struct sampler *sampler;
    const struct sampler_options *options;
    struct tcp_program program;
    VECTOR(struct process_totals) processes; // by target
    VECTOR(struct followed) connections;
    struct map numbers;   // of the connections, from 1, by id
    struct map sockets;   // owners by inode
    struct map strangers; // inodes that were looked for in vain
    bool has_looked;      // for sockets, in this sample
    int64_t sampled_at;   // 0 at first
    uint64_t misses;
    uint64_t keys[TCP_MAX_CONNECTIONS];
    struct tcp_connection batch[TCP_MAX_CONNECTIONS];
};

/** Takes the next target, for which there is room. Returns why it cannot be inspected, or 0. */
static int add_process(struct net *net)
{
    size_t target = net->processes.count++;
    struct process_totals *process = &net->processes.items[target];
    *process = (struct process_totals){0};
    process->is_followed = owners_add_process(&net->program, net->options->targets[target].pid,
                                              target + 1, &process->key);
    int failure = process->is_followed ? 0 : errno;
    if (failure)
        sampler_status(net->sampler, target, SOURCE_UNAVAILABLE, NOT_INSPECTED, strerror(failure));
    return failure;
}

static struct error *start(struct sampler *sampler, const struct sampler_options *options,
                           void **state)
{
    struct net *net = *state = calloc(1, sizeof(*net));
    if (!net || !vector_reserve(&net->processes, options->target_count))
        return error_no_memory();
    net->sampler = sampler;
    net->options = options;
    struct error *error = tcp_program_open(&net->program);
    if (error)
        return error;
    for (size_t refused = 0; net->processes.count < options->target_count;) {
        int failure = add_process(net);
        if (failure && ++refused == options->target_count)
            return error_new(ERROR_PERMISSION, NOT_INSPECTED, strerror(failure));
    }
    owners_find_sockets(&net->program, options, &net->sockets);
    return NULL;
}

static void retarget(struct sampler *sampler, void *state)
{
    (void)sampler;
    struct net *net = state;
    if (!vector_reserve(&net->processes, net->options->target_count))
        return;
    while (net->processes.count < net->options->target_count)
        add_process(net);
    // A process that runs already, as when a session starts a capture, has its connections.
    if (!net->sampled_at)
        owners_find_sockets(&net->program, net->options, &net->sockets);
}

/** Of a connection that was accepted, and on which the job has only sent so far. */
static uint32_t find_owner(struct net *net, uint64_t inode)
{
    if (!inode || map_find(&net->strangers, inode))
        return 0;
    if (!map_find(&net->sockets, inode) && !net->has_looked) {
        owners_find_sockets(&net->program, net->options, &net->sockets);
        net->has_looked = true;
    }
    const uint64_t *owner = map_find(&net->sockets, inode);
    if (!owner && (net->strangers.count > TCP_MAX_CONNECTIONS || !map_slot(&net->strangers, inode)))
        map_free(&net->strangers);
    return owner ? *owner : 0;
}

static void take(struct net *net, struct tcp_connection *connection, bool is_closed)
{
    connection->owner = connection->owner ?: find_owner(net, connection->inode);
    if (!connection->id || !connection->owner || connection->owner > net->processes.count)
        return;
    uint64_t *number = map_slot(&net->numbers, connection->id);
    if (!number || (!*number && !vector_push(&net->connections, (struct followed){0})))
        return sampler_dropped(net->sampler, connection->owner - 1, 1);
    *number = *number ?: net->connections.count;
    net->connections.items[*number - 1].latest = *connection;
    net->connections.items[*number - 1].is_closed = is_closed;
}

/** The closed ones come last, so that one that closes meanwhile ends with its final totals. */
static void read_maps(struct net *net)
{
    uint32_t position, count = TCP_MAX_CONNECTIONS;
    if (bpf_map_lookup_batch(net->program.connections, NULL, &position, net->keys, net->batch,
                             &count, NULL) != 0 &&
        errno != ENOENT)
        count = 0;
    net->has_looked = false;
    for (uint32_t i = 0; i < count; i++)
        take(net, &net->batch[i], false);
    for (int i = 0; i < TCP_MAX_CONNECTIONS &&
                    bpf_map_lookup_and_delete_elem(net->program.closed, NULL, net->batch) == 0;
         i++)
        take(net, net->batch, true);

    uint64_t misses = net->misses;
    bpf_map_lookup_elem(net->program.misses, &(uint32_t){0}, &misses);
    sampler_dropped(net->sampler, 0, misses - net->misses);
    net->misses = misses;
}

static const char *spell_end(const struct tcp_end *end, char out[END_SIZE])
{
    struct in6_addr address;
    memcpy(&address, end->address, sizeof(address));
    char text[INET6_ADDRSTRLEN];
    if (IN6_IS_ADDR_V4MAPPED(&address))
        snprintf(out, END_SIZE, "%s:%u", inet_ntop(AF_INET, &end->address[12], text, sizeof(text)),
                 end->port);
    else
        snprintf(out, END_SIZE, "[%s]:%u", inet_ntop(AF_INET6, &address, text, sizeof(text)),
                 end->port);
    return out;
}

static uint32_t define(const struct net *net, const struct tcp_connection *connection,
                       struct series series)
{
    char local[END_SIZE], remote[END_SIZE], subject[2 * END_SIZE + sizeof(NET_ENDS_JOINT)];
    snprintf(subject, sizeof(subject), "%s" NET_ENDS_JOINT "%s",
             spell_end(&connection->local, local), spell_end(&connection->remote, remote));
    series.target = connection->owner - 1;
    series.subject = subject;
    series.is_detail = true;
    return sampler_series(net->sampler, &series);
}

static void record(struct net *net, struct followed *followed, int64_t from, int64_t to)
{
    const struct tcp_connection *latest = &followed->latest;
    bool is_active = false;
    for (int i = 0; i < TCP_TOTAL_COUNT; i++) {
        uint64_t added = latest->totals[i] - followed->recorded[i];
        followed->recorded[i] = latest->totals[i];
        if (!added || !from)
            continue;
        is_active = true;
        followed->series[i] = followed->series[i] ?: define(net, latest, total_series[i]);
        sampler_amount(net->sampler, followed->series[i], from, to, (double)added);
        net->processes.items[latest->owner - 1].added[i] += added;
    }
    if (!is_active || !latest->round_trip_us)
        return;
    followed->round_trip =
        followed->round_trip
            ?: define(net, latest, (struct series){.name = NET_ROUND_TRIP, .unit = "us"});
    sampler_level(net->sampler, followed->round_trip, from, latest->round_trip_us);
}

static void forget(struct net *net, size_t index)
{
    struct followed *followed = &net->connections.items[index];
    uint64_t id = followed->latest.id;
    *followed = net->connections.items[--net->connections.count];
    *map_find(&net->numbers, followed->latest.id) = index + 1;
    map_remove(&net->numbers, id);
}

static void record_totals(struct net *net, size_t target, int64_t from, int64_t to)
{
    struct process_totals *process = &net->processes.items[target];
    for (int i = 0; process->is_followed && i < TCP_TOTAL_COUNT; i++) {
        struct series series = total_series[i];
        series.target = target;
        process->series[i] = process->series[i] ?: sampler_series(net->sampler, &series);
        sampler_amount(net->sampler, process->series[i], from, to, (double)process->added[i]);
    }
    memset(process->added, 0, sizeof(process->added));
    if (process->is_followed && net->options->targets[target].has_ended) {
        owners_remove_process(&net->program, &process->key, target + 1);
        process->is_followed = false;
    }
}

static void sample(struct sampler *sampler, void *state)
{
    (void)sampler;
    struct net *net = state;
    int64_t from = net->sampled_at, to = net->sampled_at = clock_now();
    read_maps(net);
    for (size_t i = net->connections.count; i-- > 0;) {
        record(net, &net->connections.items[i], from, to);
        if (net->connections.items[i].is_closed)
            forget(net, i);
    }
    for (size_t target = 0; from && target < net->processes.count; target++)
        record_totals(net, target, from, to);
}

static void stop(void *state)
{
    struct net *net = state;
    tcp_program_close(&net->program);
    vector_free(&net->processes);
    vector_free(&net->connections);
    map_free(&net->numbers);
    map_free(&net->sockets);
    map_free(&net->strangers);
    free(net);
}

const struct sampler_type net_sampler = {.interval = 50 * MILLISECOND,
                                         .start = start,
                                         .retarget = retarget,
                                         .sample = sample,
                                         .stop = stop};
