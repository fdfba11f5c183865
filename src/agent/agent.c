// Starting and ending the agent's parts.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/courier.h"
#include "agent/kube/kube.h"
#include "agent/memory_guard.h"
#include "agent/reporter.h"
#include "agent/spool.h"
#include "agent/tasks.h"
#include "agent/uplink.h"
#include "agent/watching/watching.h"
#include "base/heap.h"
#include "base/proc.h"

#define FIRST_RETRY (200 * MILLISECOND)
#define LONGEST_RETRY (4 * SECOND) // far below a lease
#define LONGEST_RETRY_FOR_ADMIN (120 * SECOND)
#define NAP (50 * MILLISECOND)

const char *agent_node(const struct agent *agent)
{
    return agent->options->node;
}

const char *agent_data(const struct agent *agent)
{
    return agent->options->data;
}

struct kube *agent_kube(struct agent *agent)
{
    return agent->kube;
}

void agent_say(const struct agent *agent, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    agent->options->say("%s", text);
}

const _Atomic bool *agent_ending(const struct agent *agent)
{
    return &agent->is_ending;
}

int64_t retry_note(struct retry *retry, const struct agent *agent, const char *what,
                   const struct error *failure)
{
    // Without its figures, such as how many milliseconds the connection took to fail.
    char gist[sizeof(retry->said)] = "";
    size_t size = 0;
    for (const char *at = failure->message; *at && size < sizeof(gist) - 1; at++)
        if (*at < '0' || *at > '9')
            gist[size++] = *at;
    if (strcmp(gist, retry->said) != 0 && !agent->is_ending)
        agent_say(agent, "cannot %s yet: %s", what, failure->message);
    memcpy(retry->said, gist, sizeof(gist));
    retry->wait = MIN(2 * retry->wait ?: FIRST_RETRY,
                      retry->awaits_admin ? LONGEST_RETRY_FOR_ADMIN : LONGEST_RETRY);
    // A fleet that lost its server at one moment does not come back at one.
    return retry->wait / 2 + clock_now() % (retry->wait / 2);
}

void rest_unless(const _Atomic bool *flag, int64_t duration)
{
    for (int64_t end = clock_now() + duration, left; !*flag && (left = end - clock_now()) > 0;)
        clock_sleep(MIN(left, NAP));
}

static struct error *lock_data(const char *data, int *lock)
{
    if (mkdir(data, 0700) != 0 && errno != EEXIST)
        return error_new(ERROR_OS, "cannot make '%s': %m; name another folder with --data", data);
    if ((*lock = open(data, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_new(ERROR_OS, "cannot open '%s': %m; name another folder with --data", data);
    if (flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_new(ERROR_BUSY,
                         "another agent uses '%s'; stop it, or name another folder with --data",
                         data);
    return NULL;
}

static void scoped_agent(struct agent *agent)
{
    agent->is_ending = true;
    tasks_close(agent->tasks);
    courier_stop(agent->courier);
    agent->is_closing = true;
    reporter_stop(agent->reporter);
    watching_stop(agent->watching);
    reporter_close(agent->reporter);
    spool_close(agent->spool);
    memory_guard_close(agent->memory);
    kube_close(agent->kube);
    uplink_close(agent->uplink);
}

struct error *agent_run(const struct agent_options *options)
{
    heap_keep_small(128 << 10);
    SCOPED(fd) int lock = -1;
    SCOPED(agent) struct agent agent = {.options = options};
    const struct kube_options kube = {options->kube_api, options->kube_token_file,
                                      options->kube_ca_file, options->node, options->data};
    return uplink_open(&agent)
               ?: lock_data(options->data, &lock)
               ?: uplink_find_token(&agent)
               ?: kube_open(&kube, &agent.kube)
               ?: memory_guard_open(options->memory_limit, &agent.memory)
               ?: spool_open(options->data, options->spool_limit, &agent.spool)
               ?: reporter_open(&agent)
               ?: watching_start(&agent, &agent.watching)
               ?: reporter_start(agent.reporter)
               ?: courier_start(&agent) ?: tasks_serve(&agent);
}
