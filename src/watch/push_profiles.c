#include "watch/push_profiles.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/variable.h"
#include "export/export.h"
#include "trace/store/read.h"

#define MOST_LABEL_BYTES 200
#define DEFAULT_SERVICE "gputap"

/** Pyroscope's list of labels has no escapes, so what could upset it is replaced. */
static void add_plain(struct buffer *query, const char *text)
{
    for (size_t i = 0; text[i] && i < MOST_LABEL_BYTES; i++)
        buffer_append(
            query, isalnum((unsigned char)text[i]) || strchr("-./", text[i]) ? text + i : "_", 1);
}

static void add_label(struct buffer *query, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    buffer_printf(query, "%%2C%s%%3D", name);
    add_plain(query, value);
}

static void make_query(const struct trace *trace, const struct trace_process *process, int64_t from,
                       int64_t to, struct buffer *query)
{
    const char *job = trace_text_arg(trace, process->args, "job");
    const char *service = variable_value("GPUTAP_PUSH_SERVICE") ?: DEFAULT_SERVICE;
    buffer_text(query, "name=");
    add_plain(query, service);
    buffer_printf(query, "%%7Bpid%%3D%d", process->pid);
    add_label(query, "service_name", service);
    add_label(query, "host", trace->hosts.items[process->host].name);
    if (process->rank != UNKNOWN)
        buffer_printf(query, "%%2Crank%%3D%d", process->rank);
    add_label(query, "job", job);
    add_label(query, "pod", trace_text_arg(trace, process->args, "pod"));
    buffer_printf(query, "%%7D&from=%" PRId64 "&until=%" PRId64 "&format=pprof&spyName=gputap",
                  from / SECOND, to / SECOND);
}

/** Leaves it empty if there are no samples. */
static struct error *make_pprof(const struct trace *trace, uint32_t process, enum measure measure,
                                struct buffer *pprof)
{
    SCOPED(fd) int file = memfd_create("profile", MFD_CLOEXEC);
    int copy = file < 0 ? -1 : fcntl(file, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return error_os(errno, "cannot make a profile");
    uint64_t samples = 0;
    struct error *error = export_watched_pprof(
        trace, process,
        (struct export_request){
            .fd = copy, .path = "a profile", .rank = UNKNOWN, .measure = measure},
        &samples);
    if (error || !samples)
        return error;
    off_t size = lseek(file, 0, SEEK_END);
    uint8_t *room = buffer_room(pprof, MAX(size, 1));
    if (!room || pread(file, room, size, 0) != size)
        return error_no_memory();
    pprof->size = size;
    return NULL;
}

static struct error *add_profile(const struct trace *trace, uint32_t process, enum measure measure,
                                 struct store_choice interval, push_profile_list *profiles)
{
    if (!vector_push(profiles, (struct push_profile){0}))
        return error_no_memory();
    struct push_profile *profile = vector_last(profiles);
    struct error *error = make_pprof(trace, process, measure, &profile->pprof);
    if (error || !profile->pprof.size) {
        push_profiles_drop_last(profiles);
        return error;
    }
    make_query(trace, &trace->processes.items[process], interval.from, interval.to,
               &profile->query);
    return profile->query.failed ? error_no_memory() : NULL;
}

struct error *push_profiles_read(const char *folder, int64_t from, int64_t to,
                                 push_profile_list *out)
{
    SCOPED(trace) struct trace *trace = NULL;
    struct store_choice interval = {.from = from, .to = to};
    SCOPED(error) struct error *error = store_read(folder, interval, &trace);
    if (error)
        return error->code == ERROR_NOT_FOUND ? NULL : TAKE(error);
    for (uint32_t process = 0; !error && process < trace->processes.count; process++)
        error = add_profile(trace, process, MEASURE_CPU, interval, out)
                    ?: add_profile(trace, process, MEASURE_GPU, interval, out);
    if (error)
        push_profiles_free(out);
    return TAKE(error);
}

void push_profiles_drop_last(push_profile_list *profiles)
{
    buffer_free(&vector_last(profiles)->query);
    buffer_free(&vector_last(profiles)->pprof);
    profiles->count--;
}

void push_profiles_free(push_profile_list *profiles)
{
    while (profiles->count)
        push_profiles_drop_last(profiles);
    vector_free(profiles);
}
