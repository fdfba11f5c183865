#include "console/http/lanes.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/lock.h"
#include "console/http/metrics.h"
#include "console/http/threads.h"

#define AGENTS_NICENESS 10
// In each lane. The connections' limits do not bound it: a request stays when its connection goes.
#define MOST_WAITING_BYTES (256 << 20)

const char *const lane_names[] = {"people", "people_slow", "agents", "agents_slow"};

static const struct {
    int threads;
    size_t most_waiting;
} sizes[LANE_COUNT] = {[LANE_PEOPLE] = {6, 1024},
                       [LANE_PEOPLE_SLOW] = {24, 256},
                       [LANE_AGENTS] = {8, 16384},
                       [LANE_AGENTS_SLOW] = {8, 16384}};

TAILQ_HEAD(exchanges, exchange);

static struct queue {
    struct exchanges waiting;
    _Atomic size_t bytes;
    pthread_cond_t has_work;
} queues[LANE_COUNT];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct exchanges done = TAILQ_HEAD_INITIALIZER(done);
static int bell; // rung when `done` is no longer empty

void lanes_resume(struct exchange *exchange)
{
    struct queue *queue = &queues[exchange->lane];
    HOLD(&mutex);
    http_counts.waiting[exchange->lane]++;
    queue->bytes += exchange->request_size;
    TAILQ_INSERT_TAIL(&queue->waiting, exchange, link);
    pthread_cond_signal(&queue->has_work);
}

bool lanes_add(struct exchange *exchange)
{
    if (http_counts.waiting[exchange->lane] >= sizes[exchange->lane].most_waiting ||
        queues[exchange->lane].bytes + exchange->request_size > MOST_WAITING_BYTES)
        return false;
    lanes_resume(exchange);
    return true;
}

static struct exchange *take_next(struct queue *queue)
{
    HOLD(&mutex);
    while (TAILQ_EMPTY(&queue->waiting))
        pthread_cond_wait(&queue->has_work, &mutex);
    struct exchange *exchange = TAILQ_FIRST(&queue->waiting);
    TAILQ_REMOVE(&queue->waiting, exchange, link);
    http_counts.waiting[exchange->lane]--;
    queue->bytes -= exchange->request_size;
    return exchange;
}

static bool is_first_done(struct exchange *exchange)
{
    HOLD(&mutex);
    TAILQ_INSERT_TAIL(&done, exchange, link);
    return TAILQ_FIRST(&done) == exchange;
}

static void work(struct db *db, void *queue)
{
    // A thousand agents that answer at once must not starve the loop, or people's workers.
    if (queue == &queues[LANE_AGENTS] || queue == &queues[LANE_AGENTS_SLOW])
        setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + AGENTS_NICENESS);
    for (;;) {
        struct exchange *exchange = take_next(queue);
        exchange_work(exchange, db);
        if (is_first_done(exchange))
            eventfd_write(bell, 1);
    }
}

static void collect(int fd, short what, void *unused)
{
    (void)what, (void)unused;
    eventfd_read(fd, &(eventfd_t){0});
    struct exchanges batch = TAILQ_HEAD_INITIALIZER(batch);
    pthread_mutex_lock(&mutex);
    TAILQ_CONCAT(&batch, &done, link);
    pthread_mutex_unlock(&mutex);
    for (struct exchange *exchange = TAILQ_FIRST(&batch), *next; exchange; exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        exchange_go_on(exchange);
    }
}

struct error *lanes_start(struct event_base *loop, struct console *console)
{
    if ((bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_os(errno, "cannot start the server");
    struct event *rung = event_new(loop, bell, EV_READ | EV_PERSIST, collect, NULL);
    struct error *error = rung && event_add(rung, NULL) == 0 ? NULL : error_no_memory();
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        TAILQ_INIT(&queues[lane].waiting);
        pthread_cond_init(&queues[lane].has_work, NULL);
        for (int i = 0; i < sizes[lane].threads && !error; i++)
            error = thread_start_with_db(console, lane_names[lane], work, &queues[lane]);
    }
    return error;
}
