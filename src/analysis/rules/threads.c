// Which threads drive a process, going by its call trees and launches.
#include "analysis/rules/evidence.h"
#include "base/keyed.h"
#include "base/words.h"

struct thread {
    uint32_t track;
    uint64_t launches, operators, calls;
    bool updates, runs_backward;
};

struct threads {
    VECTOR(struct thread) list;
    struct map number_by_track;
};

static void scoped_threads(struct threads *threads)
{
    vector_free(&threads->list);
    map_free(&threads->number_by_track);
}

/** NULL when out of memory. */
static struct thread *thread_of(struct threads *threads, uint32_t track)
{
    return keyed_item(&threads->list, &threads->number_by_track, track,
                      (struct thread){.track = track});
}

static bool count_events(const struct evidence *evidence, struct threads *threads)
{
    const struct calls *calls = &evidence->activity->calls;
    struct thread *thread = NULL;
    for (size_t id = 1; id < calls->tree.count; id++) {
        const struct call *call = &calls->tree.items[id];
        if (!(thread = thread_of(threads, call->track)))
            return false;
        thread->calls += call->count;
        thread->operators += call->kind == EVENT_OPERATOR ? call->count : 0;
        thread->runs_backward |= call->evaluates_backward && !call->parent;
        thread->updates |= starts_with(evidence_name(evidence, call->symbol), "Optimizer.step#");
    }
    VECTOR_EACH (work, &evidence->activity->work) {
        if (!work->has_launch || work->kind != EVENT_KERNEL)
            continue;
        if ((!thread || thread->track != work->launch.track) &&
            !(thread = thread_of(threads, work->launch.track)))
            return false;
        thread->launches++;
    }
    return true;
}

static int driver_first(const void *left, const void *right)
{
    const struct thread *a = left, *b = right;
    if (a->updates != b->updates)
        return COMPARE(b->updates, a->updates);
    // Autograd's thread launches more than the one that it works for.
    uint64_t a_launches = a->runs_backward ? a->launches / 10 : a->launches;
    uint64_t b_launches = b->runs_backward ? b->launches / 10 : b->launches;
    if (a_launches != b_launches)
        return COMPARE(b_launches, a_launches);
    if (a->operators != b->operators)
        return COMPARE(b->operators, a->operators);
    return a->calls != b->calls ? COMPARE(b->calls, a->calls) : COMPARE(a->track, b->track);
}

void find_threads(struct evidence *evidence)
{
    SCOPED(threads) struct threads threads = {0};
    evidence->failed |= !count_events(evidence, &threads);
    vector_sort(&threads.list, driver_first);
    evidence->main_track = threads.list.count ? threads.list.items[0].track : NO_TRACK;
    evidence->helper_track = evidence->main_track;
    uint64_t most = threads.list.count ? threads.list.items[0].launches / 10 : 0;
    for (size_t i = 1; i < threads.list.count; i++) {
        if (threads.list.items[i].launches > most) {
            most = threads.list.items[i].launches;
            evidence->helper_track = threads.list.items[i].track;
        }
    }
}
