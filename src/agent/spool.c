#include "agent/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "agent/durable.h"
#include "agent/state.h"
#include "base/lock.h"
#include "base/vector.h"
#include "base/words.h"
#include "console/task_spec.h"

#define RESULT_SUFFIX ".json"
#define MOST_RESULTS 200 // a poll lists 256 tasks
#define LONGEST_REASON 2000

struct entry {
    char id[LONGEST_TASK_ID + 1];
    json_t *result;
    uint64_t bytes; // set aside, then taken
    bool is_finished, is_dropped;
};

struct spool {
    pthread_mutex_t lock;
    char *folder;
    int fd;
    uint64_t limit;
    VECTOR(struct entry) entries;
};

struct file_name {
    char text[LONGEST_TASK_ID + 8];
};

static struct file_name name_of(const char *id, const char *suffix)
{
    struct file_name name;
    snprintf(name.text, sizeof(name.text), "%.*s%s", LONGEST_TASK_ID, id, suffix);
    return name;
}

static struct entry *find(struct spool *spool, const char *id)
{
    VECTOR_EACH (entry, &spool->entries)
        if (strcmp(entry->id, id) == 0)
            return entry;
    return NULL;
}

static struct entry *add(struct spool *spool, const char *id)
{
    struct entry entry = {0};
    snprintf(entry.id, sizeof(entry.id), "%s", id);
    return vector_push(&spool->entries, entry) ? vector_last(&spool->entries) : NULL;
}

static void remove_entry(struct spool *spool, struct entry *entry)
{
    unlinkat(spool->fd, name_of(entry->id, RESULT_SUFFIX).text, 0);
    unlinkat(spool->fd, name_of(entry->id, TRACE_SUFFIX).text, 0);
    json_decref(entry->result);
    *entry = spool->entries.items[--spool->entries.count];
}

static void finish(struct spool *spool, struct entry *entry)
{
    struct file_name trace = name_of(entry->id, TRACE_SUFFIX);
    if (!result_has_trace(entry->result))
        unlinkat(spool->fd, trace.text, 0);
    struct stat status;
    entry->bytes = fstatat(spool->fd, trace.text, &status, 0) == 0 ? status.st_size : 0;
    entry->is_finished = true;
    if (entry->is_dropped)
        remove_entry(spool, entry);
}

static void take_up(struct spool *spool, const char *name)
{
    const char *suffix = strrchr(name, '.');
    SCOPED(memory) char *id = suffix ? strndup(name, suffix - name) : NULL;
    if (id && find(spool, id) && (ends_with(name, RESULT_SUFFIX) || ends_with(name, TRACE_SUFFIX)))
        return;
    SCOPED(error) struct error *bad_id = spec_check_name("id", id);
    bool is_ours = id && !bad_id && strlen(id) <= LONGEST_TASK_ID &&
                   (ends_with(name, RESULT_SUFFIX) || ends_with(name, TRACE_SUFFIX));
    SCOPED(json_t)
    json_t *result = is_ours ? durable_read(spool->folder, name_of(id, RESULT_SUFFIX).text) : NULL;
    if (!json_is_object(result)) {
        unlinkat(spool->fd, name, 0);
        return;
    }
    struct entry *entry = add(spool, id);
    if (!entry)
        return;
    entry->result = TAKE(result);
    finish(spool, entry);
}

struct error *spool_open(const char *data, uint64_t limit, struct spool **out)
{
    struct spool *spool = *out = malloc(sizeof(*spool));
    if (!spool)
        return error_no_memory();
    *spool = (struct spool){PTHREAD_MUTEX_INITIALIZER, .fd = -1, .limit = limit};
    if (asprintf(&spool->folder, "%s/results", data) < 0) {
        spool->folder = NULL;
        return error_no_memory();
    }
    if (mkdir(spool->folder, 0700) == 0 || errno == EEXIST)
        spool->fd = open(spool->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = spool->fd < 0 ? NULL : opendir(spool->folder);
    if (!folder)
        return error_new(ERROR_OS, "cannot use '%s': %m; name another folder with --data",
                         spool->folder);
    for (const struct dirent *file; (file = readdir(folder));)
        take_up(spool, file->d_name);
    closedir(folder);
    return NULL;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    VECTOR_EACH (entry, &spool->entries)
        json_decref(entry->result);
    vector_free(&spool->entries);
    scoped_fd(&spool->fd);
    free(spool->folder);
    free(spool);
}

const char *spool_folder(const struct spool *spool)
{
    return spool->folder;
}

bool spool_begin(struct spool *spool, const char *id)
{
    HOLD(&spool->lock);
    return !find(spool, id) && spool->entries.count < MOST_RESULTS && add(spool, id);
}

struct error *spool_reserve(struct spool *spool, const char *id, uint64_t *bytes)
{
    HOLD(&spool->lock);
    uint64_t room = spool->limit;
    VECTOR_EACH (entry, &spool->entries)
        room -= MIN(room, entry->bytes);
    room /= 2; // the rest is for the tasks that come meanwhile
    if (room < LEAST_TRACE_ROOM)
        return error_new(ERROR_BUSY,
                         "the agent's %llu MB for results are taken by those that the server does "
                         "not have yet; rerun later, or raise the agent's --spool-limit",
                         (unsigned long long)(spool->limit / MEGABYTE));
    find(spool, id)->bytes = *bytes = MIN(*bytes, room);
    return NULL;
}

/** False if there is no such task. */
static bool set_result(struct spool *spool, const char *id, const json_t *result)
{
    HOLD(&spool->lock);
    struct entry *entry = find(spool, id);
    if (!entry)
        return false;
    json_decref(entry->result);
    entry->result = json_deep_copy(result);
    return true;
}

struct error *spool_note(struct spool *spool, const char *id, json_t *result)
{
    SCOPED(json_t) json_t *taken = result;
    if (!set_result(spool, id, taken))
        return NULL;
    // Without the lock: the polls that keep the task's lease must not wait for a slow disk.
    SCOPED(fd) int trace = openat(spool->fd, name_of(id, TRACE_SUFFIX).text, O_RDONLY | O_CLOEXEC);
    if (result_has_trace(taken) && (trace < 0 || fsync(trace) != 0))
        return error_os(errno, "cannot keep the trace in '%s'", spool->folder);
    return durable_write(spool->folder, name_of(id, RESULT_SUFFIX).text, taken);
}

json_t *result_of_failure(const char *reason)
{
    return json_pack("{ss so}", "status", "failed", "reason", json_of_text(reason, LONGEST_REASON));
}

bool result_has_trace(const json_t *result)
{
    return json_has_text(result, "status", "completed");
}

void spool_finish(struct spool *spool, const char *id)
{
    HOLD(&spool->lock);
    struct entry *entry = find(spool, id);
    if (entry)
        finish(spool, entry);
}

void spool_drop(struct spool *spool, const char *id)
{
    HOLD(&spool->lock);
    struct entry *entry = find(spool, id);
    if (entry && entry->is_finished)
        remove_entry(spool, entry);
    else if (entry)
        entry->is_dropped = true;
}

void spool_list(struct spool *spool, json_t *ids)
{
    HOLD(&spool->lock);
    VECTOR_EACH (entry, &spool->entries)
        if (!entry->is_dropped)
            json_array_append_new(ids, json_string(entry->id));
}

json_t *spool_finished(struct spool *spool)
{
    HOLD(&spool->lock);
    json_t *results = json_object();
    VECTOR_EACH (entry, &spool->entries)
        if (entry->is_finished)
            json_object_set_new(results, entry->id,
                                json_deep_copy(entry->result)
                                    ?: result_of_failure("the agent ran out of memory"));
    return results;
}
