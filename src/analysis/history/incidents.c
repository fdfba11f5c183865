#include "analysis/history/incidents.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "analysis/history/segment.h"
#include "base/clock.h"
#include "base/json.h"

#define LARGEST_DESCRIPTION (4 << 20)
#define LONGEST_LISTED 4096 // of a field that the list repeats

static bool is_id(const char *text)
{
    int end = 0;
    sscanf(text, "%*13[0-9]-%*16[a-z]-%*10[0-9]%n", &end);
    return end && !text[end];
}

static int open_file(const char *folder, const char *id, const char *name, struct stat *status)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), STORE_INCIDENTS "/%s/%s", id, name);
    SCOPED(fd) int fd = stored_file_open(folder, path);
    return fd >= 0 && fstat(fd, status) == 0 ? take_fd(&fd) : -1;
}

bool incident_has_file(const char *folder, const char *id, const char *name)
{
    struct stat status;
    SCOPED(fd) int fd = open_file(folder, id, name, &status);
    return fd >= 0 && S_ISREG(status.st_mode);
}

static const struct field {
    const char *name;
    json_type type, item_type; // JSON_REAL stands for any number
    bool is_required, is_listed;
} fields[] = {
    {"kind", JSON_STRING, .is_required = true, .is_listed = true},
    {"pid", JSON_INTEGER, .is_required = true},
    {"time_us", JSON_REAL, .is_required = true, .is_listed = true},
    {"end_us", JSON_REAL, .is_listed = true},
    {"title", JSON_STRING, .is_listed = true},
    {"location", JSON_STRING, .is_listed = true},
    {"pids", JSON_ARRAY, JSON_INTEGER, .is_listed = true},
    {"began_us", .type = JSON_REAL},
    {"rank", .type = JSON_INTEGER},
    {"job", .type = JSON_STRING},
    {"baseline_step_us", .type = JSON_REAL},
    {"step_us", .type = JSON_REAL},
    {"failure", .type = JSON_STRING},
    {"files", JSON_ARRAY, .item_type = JSON_STRING},
    {"diff", JSON_ARRAY, .item_type = JSON_OBJECT},
    {"findings", JSON_ARRAY, .item_type = JSON_OBJECT},
    {"diagnosis", .type = JSON_OBJECT},
};

static bool is_as_described(const json_t *value, const struct field *field)
{
    if (!value || json_is_null(value))
        return !field->is_required;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_array_get(value, i)->type != field->item_type)
            return false;
    return field->type == JSON_REAL ? json_is_number(value) : value->type == field->type;
}

struct error *incident_parse(const char *name, const void *text, size_t size, json_t **out)
{
    json_error_t fault;
    json_auto_t *incident = json_loadb(text, size, 0, &fault);
    if (!incident) // the library's message would quote the file
        return error_new(ERROR_FORMAT, "'%s' is not JSON at line %d; repair or delete it", name,
                         fault.line);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        const json_t *value = json_object_get(incident, field->name);
        if (!is_as_described(value, field))
            return error_new(ERROR_FORMAT, "'%s' has no valid \"%s\"; repair or delete it", name,
                             field->name);
        if (!value && json_object_set_new(incident, field->name, json_null()) != 0)
            return error_no_memory();
    }
    *out = TAKE(incident);
    return NULL;
}

struct error *incident_read(const char *folder, const char *id, json_t **out)
{
    if (!is_id(id))
        return error_new(ERROR_USAGE,
                         "id takes one that 'history' lists, such as 1767225600000-slow-4242, "
                         "not '%s'",
                         id);
    char name[PATH_MAX];
    snprintf(name, sizeof(name), "%s/" STORE_INCIDENTS "/%s/" INCIDENT_FILE, folder, id);
    struct stat status;
    SCOPED(fd) int fd = open_file(folder, id, INCIDENT_FILE, &status);
    if (fd < 0 && (errno == ENOENT || errno == ELOOP || errno == ENOTDIR))
        return error_new(ERROR_NOT_FOUND,
                         "the store has no incident %s, or no longer; 'history' lists those that "
                         "it has",
                         id);
    if (fd < 0)
        return error_os(errno, "cannot read '%s'", name);
    if (!S_ISREG(status.st_mode) || status.st_size > LARGEST_DESCRIPTION)
        return error_new(ERROR_FORMAT, "'%s' is not a file of at most %d MB; repair or delete it",
                         name, LARGEST_DESCRIPTION >> 20);
    SCOPED(memory) char *text = malloc(status.st_size + 1);
    ssize_t size = text ? read(fd, text, status.st_size) : -1;
    if (size < 0)
        return error_os(errno, "cannot read '%s'", name);
    json_auto_t *incident = NULL;
    struct error *error = incident_parse(name, text, size, &incident);
    if (error)
        return error;
    if (json_object_set_new(incident, "id", json_string(id)) != 0)
        return error_no_memory();
    *out = TAKE(incident);
    return NULL;
}

static struct error *describe(const char *folder, struct listed_incident *listed)
{
    json_auto_t *incident = NULL;
    SCOPED(error) struct error *error = incident_read(folder, listed->id, &incident);
    if (error)
        return error->code == ERROR_NOT_FOUND || (listed->failure = strdup(error->message))
                   ? NULL
                   : error_no_memory();
    double began = json_number_value(json_object_get(incident, "began_us"));
    int64_t began_us = (int64_t)MIN(MAX(began, 0), 0x1p62);
    listed->process = (struct process_id){(int32_t)json_whole(incident, "pid"),
                                          MIN(began_us, LATEST_TIME / MICROSECOND) * MICROSECOND};
    SCOPED(buffer) struct buffer members = {0};
    buffer_printf(&members, "\"id\":\"%s\"", listed->id);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (!field->is_listed)
            continue;
        buffer_printf(&members, ",\"%s\":", field->name);
        size_t before = members.size;
        json_print(&members, json_object_get(incident, field->name),
                   JSON_COMPACT | JSON_ENCODE_ANY);
        if (members.size - before > LONGEST_LISTED) {
            members.size = before;
            buffer_text(&members, "null");
        }
    }
    listed->members = strdup(buffer_string(&members));
    return listed->members && !members.failed ? NULL : error_no_memory();
}

static int compare_ids(const void *left, const void *right)
{
    const struct listed_incident *a = left, *b = right;
    return strcmp(a->id, b->id);
}

static struct error *list_folders(const char *folder, incident_list *out)
{
    SCOPED(fd) int fd = stored_file_open(folder, STORE_INCIDENTS);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return errno == ENOENT || errno == ELOOP || errno == ENOTDIR
                   ? NULL
                   : error_os(errno, "cannot read '%s/" STORE_INCIDENTS "'", folder);
    take_fd(&fd);
    bool fits = true;
    for (const struct dirent *entry; fits && (entry = readdir(entries));) {
        struct listed_incident found = {0};
        char path[PATH_MAX];
        snprintf(found.id, sizeof(found.id), "%s", entry->d_name);
        snprintf(path, sizeof(path), "%s/" INCIDENT_FILE, entry->d_name);
        if (is_id(entry->d_name) &&
            fstatat(dirfd(entries), path, &found.status, AT_SYMLINK_NOFOLLOW) == 0)
            fits = vector_push(out, found);
    }
    closedir(entries);
    vector_sort(out, compare_ids);
    return fits ? NULL : error_no_memory();
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_ctime == b->st_ctime &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

struct error *incidents_refresh(const char *folder, incident_list *incidents)
{
    incident_list listed = {0};
    struct error *error = list_folders(folder, &listed);
    VECTOR_EACH (incident, &listed) {
        struct listed_incident *known = incidents->count
                                            ? bsearch(incident, incidents->items, incidents->count,
                                                      sizeof(*incident), compare_ids)
                                            : NULL;
        if (known && known->members && is_unchanged(&known->status, &incident->status)) {
            incident->process = known->process;
            incident->members = TAKE(known->members);
        } else if (!error) {
            error = describe(folder, incident);
        }
    }
    incidents_free(incidents);
    *incidents = listed;
    return error;
}

void incidents_free(incident_list *incidents)
{
    VECTOR_EACH (incident, incidents) {
        free(incident->members);
        free(incident->failure);
    }
    vector_free(incidents);
}
