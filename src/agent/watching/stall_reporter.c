// Each hang among the watch's incidents is described at once, while its pods are known, in the file
// stalls/ID. That is sent until the server has it, and is then left empty.
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "agent/durable.h"
#include "agent/watching/parts.h"
#include "base/errand.h"
#include "base/futex.h"
#include "base/proc.h"
#include "console/store/blobs.h"
#include "server/shelf.h"
#include "trace/store/layout.h"

#define HANGS "*-hang-*[0-9]"
#define REST (60 * SECOND)

struct stall_reporter {
    struct agent *agent;
    struct errand *errand;
    _Atomic uint32_t wakes;
    _Atomic bool is_stopping;
    int64_t rest; // until the next look, unless it is woken
    struct retry retry;
    char incidents[PATH_MAX], spool[PATH_MAX];
};

#define JOIN(path, ...)                                                                            \
    char path[2 * PATH_MAX];                                                                       \
    snprintf(path, sizeof(path), __VA_ARGS__)

typedef void hang_visitor(struct stall_reporter *reporter, const char *id);

/** Oldest first. */
static void each_hang(struct stall_reporter *reporter, const char *folder, hang_visitor *visit)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (!reporter->is_stopping && fnmatch(HANGS, entries[i]->d_name, 0) == 0)
            visit(reporter, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

static void describe(struct stall_reporter *reporter, const char *id)
{
    JOIN(path, "%s/%s", reporter->spool, id);
    if (access(path, F_OK) == 0)
        return;
    JOIN(source, "%s/%s/" INCIDENT_FILE, reporter->incidents, id);
    SCOPED(json_t) json_t *incident = json_load_file(source, 0, NULL);
    SCOPED(json_t) json_t *report = incident ? stall_describe(reporter->agent, incident) : NULL;
    SCOPED(error) struct error *error = report ? durable_write(reporter->spool, id, report) : NULL;
    if (error)
        agent_say(reporter->agent, "cannot report a stall yet: %s", error->message);
}

static void add_evidence(struct stall_reporter *reporter, const char *id, struct buffer *body)
{
    JOIN(path, "%s/%s/" INCIDENT_EVIDENCE, reporter->incidents, id);
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    if (body->size + status.st_size > PART_SIZE)
        return agent_say(reporter->agent, "%s is too large to go with its stall's report", path);
    size_t size;
    SCOPED(memory) char *evidence = proc_read(&size, "%s", path);
    if (evidence)
        buffer_append(body, evidence, size);
}

static void deliver(struct stall_reporter *reporter, const char *id)
{
    JOIN(path, "%s/%s", reporter->spool, id);
    size_t size = 0;
    SCOPED(memory) char *report = proc_read(&size, "%s", path);
    if (!report || !size) {
        JOIN(incident, "%s/%s", reporter->incidents, id);
        if (report && access(incident, F_OK) != 0 && errno == ENOENT)
            unlink(path);
        return;
    }
    SCOPED(buffer) struct buffer body = {0};
    buffer_append(&body, report, size + 1);
    add_evidence(reporter, id, &body);
    SCOPED(json_t) json_t *answer = NULL;
    SCOPED(error)
    struct error *error = body.failed ? error_no_memory()
                                      : agent_send(reporter->agent, "POST", "agent/stalls",
                                                   body.data, body.size, &answer);
    if (error && error->code == ERROR_BUSY) {
        reporter->rest = retry_note(&reporter->retry, reporter->agent, "report a stall", error);
        return;
    }
    reporter->retry = (struct retry){0};
    if (error)
        agent_say(reporter->agent, "cannot report the stall %s: %s", id, error->message);
    else
        agent_say(reporter->agent, "reported the stall %s; its record is %s", id,
                  json_text(answer, "record") ?: "unknown");
    bool is_settled = !error || error->code == ERROR_USAGE || error->code == ERROR_NOT_FOUND;
    if (is_settled && truncate(path, 0) != 0)
        agent_say(reporter->agent, "cannot empty '%s': %m; the stall will be sent again", path);
}

static void report_stalls(void *context)
{
    struct stall_reporter *reporter = context;
    for (uint32_t wakes; wakes = reporter->wakes, !reporter->is_stopping;) {
        reporter->rest = REST;
        each_hang(reporter, reporter->incidents, describe);
        each_hang(reporter, reporter->spool, deliver);
        futex_wait(&reporter->wakes, wakes, clock_now() + reporter->rest);
    }
}

struct error *stall_reporter_start(struct agent *agent, struct stall_reporter **out)
{
    SCOPED(memory) struct stall_reporter *reporter = calloc(1, sizeof(*reporter));
    if (!reporter)
        return error_no_memory();
    reporter->agent = agent;
    path_in_data(agent, HISTORY_FOLDER "/" STORE_INCIDENTS, reporter->incidents);
    path_in_data(agent, "stalls", reporter->spool);
    if (mkdir(reporter->spool, 0700) != 0 && errno != EEXIST)
        return error_os(errno, "cannot make '%s'", reporter->spool);
    if (!(reporter->errand = errand_start(report_stalls, reporter)))
        return error_no_memory();
    *out = TAKE(reporter);
    return NULL;
}

void stall_reporter_wake(struct stall_reporter *reporter)
{
    reporter->wakes++;
    futex_wake(&reporter->wakes);
}

void stall_reporter_stop(struct stall_reporter *reporter)
{
    if (!reporter)
        return;
    reporter->is_stopping = true;
    stall_reporter_wake(reporter);
    if (errand_finish(reporter->errand, clock_now() + REST))
        free(reporter);
}
