#include "agent/courier.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/bell.h"
#include "agent/spool.h"
#include "agent/uplink.h"
#include "base/errand.h"
#include "base/proc.h"
#include "console/store/blobs.h"

#define LAST_CHANCE (3 * SECOND)
#define IDLE_REST (60 * SECOND)
#define HTTP_NO_CONTENT 204
#define HTTP_TOO_LARGE 413

struct courier {
    struct agent *agent;
    struct errand *errand;
    int bell;
    _Atomic bool is_last_round;
    json_t *parts_sent; // by task, so that a broken delivery goes on where it was
};

static struct error *exchange_about(struct courier *courier, const char *id, const char *rest,
                                    struct exchange exchange, long *status)
{
    char path[LONGEST_TASK_ID + 64];
    snprintf(path, sizeof(path), "agent/tasks/%s/%s", id, rest);
    exchange.path = path;
    exchange.is_cancelled = &courier->agent->is_closing;
    struct error *error = uplink_exchange(courier->agent->uplink, &exchange, NULL);
    *status = exchange.status;
    if (*status / 100 != 2 || *status == HTTP_NO_CONTENT)
        return error;
    error_free(error); // such as a proxy's page for signing in, or of maintenance
    return error_new(ERROR_BUSY, "the answer is not the console's; check what lies between");
}

/** ERROR_FORMAT if the trace cannot be read. */
static struct error *send_parts(struct courier *courier, const char *id, json_t *result,
                                long *status)
{
    SCOPED(fd)
    int file = proc_open(O_RDONLY, "%s/%s" TRACE_SUFFIX, spool_folder(courier->agent->spool), id);
    SCOPED(memory) char *part = malloc(PART_SIZE);
    if (!part)
        return error_no_memory();
    for (json_int_t number = json_whole(courier->parts_sent, id);; number++) {
        json_object_set_new(courier->parts_sent, id, json_integer(number));
        ssize_t size = file < 0 ? -1 : pread(file, part, PART_SIZE, number * PART_SIZE);
        if (size < 0)
            return error_new(ERROR_FORMAT, "it cannot be read from the node's disk: %m");
        if (size == 0)
            return json_object_set_new(result, "parts", json_integer(number)) ? error_no_memory()
                                                                              : NULL;
        char rest[32];
        snprintf(rest, sizeof(rest), "parts/%lld", number);
        struct error *error = exchange_about(
            courier, id, rest, (struct exchange){"PUT", .bytes = part, .size = size}, status);
        if (error)
            return error;
    }
}

/** An error means that the result stays, for a later try. */
static struct error *deliver(struct courier *courier, const char *id, json_t *result)
{
    struct agent *agent = courier->agent;
    long status = 0;
    SCOPED(error)
    struct error *error =
        result_has_trace(result) ? send_parts(courier, id, result, &status) : NULL;
    error = error
                ?: exchange_about(courier, id, "result", (struct exchange){"POST", .body = result},
                                  &status);
    if (status == HTTP_CONFLICT)
        json_object_del(courier->parts_sent, id);
    bool is_hopeless = error && (error->code == ERROR_FORMAT || error->code == ERROR_USAGE ||
                                 status == HTTP_TOO_LARGE);
    if (is_hopeless && result_has_trace(result)) {
        char reason[1024];
        snprintf(reason, sizeof(reason), "the trace could not be delivered: %s",
                 status == HTTP_TOO_LARGE && strstr(error->message, "413")
                     ? "a proxy refuses bodies of 4 MiB; raise its limit"
                     : error->message);
        SCOPED(json_t) json_t *failure = result_of_failure(reason);
        error_free(spool_note(agent->spool, id, json_incref(failure)));
        return deliver(courier, id, failure);
    }
    if (error && !is_hopeless && error->code != ERROR_NOT_FOUND)
        return TAKE(error);
    if (error)
        agent_say(agent, "task %s: its result is dropped: %s", id, error->message);
    else
        agent_say(agent, "task %s: the server has its result", id);
    spool_drop(agent->spool, id);
    json_object_del(courier->parts_sent, id);
    return NULL;
}

/** Each has its try, so that one that the server chokes on holds up no other. */
static struct error *deliver_all(struct courier *courier)
{
    SCOPED(json_t) json_t *results = spool_finished(courier->agent->spool);
    if (!json_object_size(results))
        json_object_clear(courier->parts_sent);
    struct error *last = NULL;
    const char *id;
    json_t *result;
    json_object_foreach (results, id, result) {
        struct error *error = courier->agent->is_closing ? NULL : deliver(courier, id, result);
        if (error) {
            error_free(last);
            last = error;
        }
    }
    return last;
}

static void make_rounds(void *context)
{
    struct courier *courier = context;
    for (struct retry retry = {0};;) {
        bool is_last = courier->is_last_round;
        SCOPED(error) struct error *error = deliver_all(courier);
        if (is_last)
            return;
        if (!error)
            retry = (struct retry){0};
        bell_await(courier->bell,
                   error ? retry_note(&retry, courier->agent, "send a result", error) : IDLE_REST);
    }
}

struct error *courier_start(struct agent *agent)
{
    struct courier *courier = agent->courier = malloc(sizeof(*courier));
    if (!courier)
        return error_no_memory();
    *courier = (struct courier){agent, .bell = bell_open(), .parts_sent = json_object()};
    if (courier->bell < 0 || !(courier->errand = errand_start(make_rounds, courier)))
        return error_os(errno, "cannot start a thread");
    return NULL;
}

void courier_call(struct courier *courier)
{
    bell_ring(courier->bell);
}

void courier_stop(struct courier *courier)
{
    if (!courier)
        return;
    courier->is_last_round = true;
    courier_call(courier);
    while (courier->errand && !errand_finish(courier->errand, clock_now() + LAST_CHANCE))
        courier->agent->is_closing = true;
    scoped_fd(&courier->bell);
    json_decref(courier->parts_sent);
    free(courier);
}
