#include "record/connect.h"

#include <pthread.h>

#include "process/headroom.h"
#include "process/maps.h"

// Loading mostly waits, for a safe point in the job.
#define MAX_LOADERS 16

struct connecting {
    recording_list *recordings;
    _Atomic size_t next;
};

static void *connect_some(void *context)
{
    struct connecting *work = context;
    for (size_t i; (i = work->next++) < work->recordings->count;) {
        struct recording *recording = &work->recordings->items[i];
        pid_t pid = recording->target->pid;
        recording->failure = headroom_check(pid) ?: channel_open(pid, &recording->channel);
    }
    return NULL;
}

static void connect_all(recording_list *recordings)
{
    struct connecting work = {.recordings = recordings};
    pthread_t helpers[MAX_LOADERS];
    size_t count = 0;
    while (count + 1 < MIN(recordings->count, MAX_LOADERS) &&
           pthread_create(&helpers[count], NULL, connect_some, &work) == 0)
        count++;
    connect_some(&work);
    while (count)
        pthread_join(helpers[--count], NULL);
}

// Parents come first, so an unnamed process right after a named one descends from it.
static bool is_wrapper(const target_list *targets, const struct target *target)
{
    if (!target->named || target == vector_last(targets) || target[1].named)
        return false;
    SCOPED(maps) struct maps maps = {0};
    return maps_read(target->pid, &maps) && !maps_python(&maps) &&
           !maps_named(&maps, "libcuda.so") && !maps_named(&maps, "libtorch_cpu.so");
}

struct error *recordings_connect(const target_list *targets, recording_list *out)
{
    SCOPED(recordings) recording_list recordings = {0};
    VECTOR_EACH (target, targets)
        if (!is_wrapper(targets, target) &&
            !vector_push(&recordings, (struct recording){.target = target}))
            return error_no_memory();
    connect_all(&recordings);

    VECTOR_EACH (recording, &recordings) {
        if (recording->channel) {
            *out = recordings;
            recordings = (recording_list){0};
            return NULL;
        }
    }
    return recordings.count ? TAKE(recordings.items[0].failure)
                            : error_new(ERROR_USAGE, "no target was given");
}

void recordings_free(recording_list *recordings)
{
    VECTOR_EACH (recording, recordings)
        recording_free(recording);
    vector_free(recordings);
}
