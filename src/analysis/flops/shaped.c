#include "analysis/flops/shaped.h"

#include <math.h>
#include <pthread.h>

#include "analysis/flops/peaks.h"
#include "analysis/gpu/kernel_names.h"
#include "base/intern.h"

/** GPU work, by the thread and the time of its launch. */
struct launched {
    uint32_t track, work;
    int64_t time;
    int64_t earlier; // the length of all the work before this in the list
};

struct open_operator {
    struct event event;
    int64_t covered;    // its children so far reach up to here
    uint32_t group;     // plus one; 0 if it has no shapes
    enum family family; // its own, or that of the operator of which it is a part
    bool counts;        // so far, none within it has taken its arithmetic over
};

enum kernel_traits {
    TRAITS_KNOWN = 1,
    TRAITS_MATRIX = 2,
    TRAITS_TENSOR_CORES = 4, // or it may be
};

struct walk {
    const struct trace *trace;
    uint32_t process;
    const struct activity *activity;
    struct shaped *shaped;
    VECTOR(struct launched) launches; // ends with an entry that is after any other
    VECTOR(struct open_operator) open;
    struct map group_by_call; // by symbol and arguments
    struct interner identities;
    struct buffer identity;
    struct map traits; // by symbol
    struct map used_devices;
    struct peaks peaks;
};

static void scoped_walk(struct walk *walk)
{
    vector_free(&walk->launches);
    vector_free(&walk->open);
    map_free(&walk->group_by_call);
    interner_free(&walk->identities);
    buffer_free(&walk->identity);
    map_free(&walk->traits);
    map_free(&walk->used_devices);
}

void effort_add(struct effort *sum, const struct effort *part)
{
    sum->calls += part->calls;
    sum->flops += part->flops;
    sum->bytes = time_add(sum->bytes, part->bytes);
    sum->time = time_add(sum->time, part->time);
    sum->timed_flops += part->timed_flops;
    sum->timed_bytes += part->timed_bytes;
    sum->ideal_time += part->ideal_time;
    sum->ideal_transfer += part->ideal_transfer;
}

void shape_identity(const struct trace *trace, const struct shape_group *group,
                    struct buffer *scratch)
{
    struct signature signature = signature_of(trace, group->args);
    scratch->size = 0;
    buffer_printf(scratch, "%u %s %s %s %s %s", group->symbol, signature.dims, signature.types,
                  signature.device, signature.layout,
                  group->workload.family > FAMILY_PRODUCT ? signature.values : "");
}

/** Sets *number to the group's index plus one, or 0 if the call has no shapes. */
static bool find_group(struct walk *walk, const struct event *event, uint32_t *number)
{
    uint64_t key = map_pair(event->symbol, event->args);
    const uint64_t *known = map_find(&walk->group_by_call, key);
    *number = known ? *known : 0;
    if (known)
        return true;
    struct signature signature = signature_of(walk->trace, event->args);
    if (*signature.dims) {
        const char *name = walk->trace->symbols.items[event->symbol].name;
        struct shape_group group = {event->symbol, event->args,
                                    .workload = workload_of(name, signature)};
        shape_identity(walk->trace, &group, &walk->identity);
        bool added;
        *number = intern(&walk->identities, walk->identity.data, walk->identity.size, &added);
        if (walk->identity.failed || !*number ||
            (added && !vector_push(&walk->shaped->groups, group)))
            return false;
    }
    return map_put(&walk->group_by_call, key, *number);
}

static int compare_launches(const void *left, const void *right)
{
    const struct launched *a = left, *b = right;
    return COMPARE(a->track, b->track) ?: COMPARE(a->time, b->time);
}

static bool list_launches(struct walk *walk)
{
    const struct gpu_work *first = walk->activity->work.items;
    VECTOR_EACH (work, &walk->activity->work)
        if (work->has_launch &&
            !vector_push(&walk->launches, (struct launched){work->launch.track, work - first,
                                                            .time = work->launch.start}))
            return false;
    vector_sort(&walk->launches, compare_launches);
    int64_t earlier = 0;
    VECTOR_EACH (launch, &walk->launches) {
        launch->earlier = earlier;
        earlier = time_add(earlier, first[launch->work].end - first[launch->work].start);
    }
    return vector_push(&walk->launches, (struct launched){UINT32_MAX, 0, INT64_MAX, earlier});
}

static const struct launched *first_launch(const struct walk *walk, uint32_t track, int64_t time)
{
    struct launched wanted = {.track = track, .time = time};
    size_t low = 0, high = walk->launches.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_launches(&walk->launches.items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return &walk->launches.items[low];
}

static enum kernel_traits traits_of(struct walk *walk, const struct gpu_work *work)
{
    uint64_t *slot = work->kind == EVENT_KERNEL ? map_slot(&walk->traits, work->symbol) : NULL;
    if (slot && !*slot) {
        const char *name = walk->trace->symbols.items[work->symbol].name;
        enum kernel_class class = kernel_class_of(name);
        *slot = TRAITS_KNOWN;
        if (class == KERNEL_GEMM || class == KERNEL_CONV || class == KERNEL_ATTENTION)
            *slot |= TRAITS_MATRIX |
                     (kernel_tensor_core_use(name) != TENSOR_CORE_NO ? TRAITS_TENSOR_CORES : 0);
    }
    return slot ? *slot : 0;
}

/** Nanoseconds for an amount, at so many of it in a nanosecond. */
static double time_at(double amount, double rate)
{
    return rate > 0 && amount >= 0 ? amount / rate : NAN;
}

static bool count_call(struct walk *walk, const struct open_operator *op,
                       const struct launched *first, const struct launched *last)
{
    struct shaped *shaped = walk->shaped;
    struct shape_group *group = &shaped->groups.items[op->group - 1];
    enum kernel_traits traits = 0;
    for (const struct launched *launch = first; launch < last; launch++) {
        const struct gpu_work *work = &walk->activity->work.items[launch->work];
        traits |= traits_of(walk, work);
        shaped->group_by_work[launch->work] = op->group;
        if (!map_slot(&walk->used_devices, walk->trace->tracks.items[work->track].device))
            return false;
    }
    // Imported operators do not say where they ran.
    const char *device = signature_of(walk->trace, group->args).device;
    bool has_gpu = walk->activity->work.count;
    bool on_host = first == last && (*device ? strcmp(device, "cpu") == 0 : !has_gpu);
    bool is_aside = on_host && has_gpu;

    const struct workload *load = &group->workload;
    enum precision precision =
        precision_of(load->type, traits & TRAITS_TENSOR_CORES || !(traits & TRAITS_MATRIX));
    double ideal = is_aside ? NAN : time_at(load->flops, walk->peaks.tflops[precision] * 1000);
    struct effort effort = {.calls = 1, .flops = load->flops, .bytes = MAX(load->bytes, 0)};
    if (!(op->event.flags & EVENT_OPEN_END))
        effort.time = on_host ? op->event.duration : last->earlier - first->earlier;
    if (effort.time) {
        effort.timed_flops = effort.flops;
        effort.timed_bytes = effort.bytes;
        effort.ideal_time = ideal;
        effort.ideal_transfer = is_aside ? NAN : time_at(load->bytes, walk->peaks.gbps);
    }
    effort_add(&group->effort, &effort);
    shaped->has_flops = true;

    size_t step = step_list_find(&walk->activity->steps, op->event.start);
    if (step < walk->activity->steps.steps.count && !is_aside) {
        shaped->steps[step].flops = time_add(shaped->steps[step].flops, load->flops);
        shaped->steps[step].ideal_time += ideal;
    }
    return true;
}

static bool leave(struct walk *walk)
{
    const struct open_operator *op = &walk->open.items[--walk->open.count];
    if (!op->group)
        return true;
    struct shape_group *group = &walk->shaped->groups.items[op->group - 1];
    const struct launched *first = first_launch(walk, op->event.track, op->event.start);
    const struct launched *last = first_launch(walk, op->event.track, event_end(&op->event));
    if (!--group->open) // an inner call's work is the outer one's too
        group->gpu = time_add(group->gpu, last->earlier - first->earlier);
    bool counts = op->counts && group->workload.flops && !(op->event.flags & EVENT_OPEN_START);
    return !counts || count_call(walk, op, first, last);
}

static bool enter(struct walk *walk, const struct event *event)
{
    struct open_operator op = {*event, .covered = event->start};
    if (event->args && event->kind == EVENT_OPERATOR && !find_group(walk, event, &op.group))
        return false;
    struct shape_group *groups = walk->shaped->groups.items;
    if (walk->open.count) {
        struct open_operator *parent = vector_last(&walk->open);
        int64_t newly_covered = MAX(event_end(event) - MAX(event->start, parent->covered), 0);
        if (parent->group)
            groups[parent->group - 1].self =
                time_add(groups[parent->group - 1].self, -newly_covered);
        parent->covered = MAX(parent->covered, event_end(event));
        op.family = parent->family;
    }
    if (op.group) {
        struct shape_group *group = &groups[op.group - 1];
        group->count++;
        group->open++;
        group->total = time_add(group->total, event->duration);
        group->self = time_add(group->self, event->duration);
        op.counts =
            group->workload.flops != UNKNOWN && (!op.family || op.family == group->workload.family);
        if (op.counts)
            op.family = group->workload.family;
    }
    for (size_t i = walk->open.count; op.counts && i-- > 0 && walk->open.items[i].family;)
        walk->open.items[i].counts = false;
    return vector_push(&walk->open, op);
}

static bool holds(const struct event *outer, const struct event *inner)
{
    return event_end(outer) > inner->start && event_end(outer) >= event_end(inner);
}

static struct error *walk_thread(struct walk *walk, uint32_t track)
{
    SCOPED(cursor)
    struct cursor *events = cursor_open(walk->trace, select_tracks(&track, 1, OPERATOR_KINDS));
    const struct event *event;
    do {
        event = cursor_next(events);
        while (walk->open.count && !(event && holds(&vector_last(&walk->open)->event, event)))
            if (!leave(walk))
                return error_no_memory();
        if (event && !enter(walk, event))
            return error_no_memory();
    } while (event);
    return cursor_failure(events);
}

static void add_coverage(struct walk *walk)
{
    VECTOR_EACH (work, &walk->activity->work) {
        if (work->step == NO_STEP || !(traits_of(walk, work) & TRAITS_MATRIX))
            continue;
        struct step_effort *step = &walk->shaped->steps[work->step];
        step->matrix_time = time_add(step->matrix_time, work->end - work->start);
        if (walk->shaped->group_by_work[work - walk->activity->work.items])
            step->counted_time = time_add(step->counted_time, work->end - work->start);
    }
}

void shaped_free(struct shaped *shaped)
{
    if (!shaped)
        return;
    vector_free(&shaped->groups);
    free(shaped->group_by_work);
    free(shaped->steps);
    free(shaped);
}
DEFINE_SCOPED(shaped, shaped_free)

static struct error *read_shaped(const struct trace *trace, uint32_t process,
                                 struct activity *activity)
{
    SCOPED(shaped) struct shaped *shaped = calloc(1, sizeof(*shaped));
    SCOPED(walk)
    struct walk walk = {trace, process, activity, shaped, .peaks = peaks_of(trace, process)};
    if (!shaped || !list_launches(&walk) ||
        !(shaped->group_by_work = calloc(activity->work.count + 1, sizeof(uint32_t))) ||
        !(shaped->steps = calloc(activity->steps.steps.count + 1, sizeof(*shaped->steps))))
        return error_no_memory();
    VECTOR_EACH (track, &trace->parts.items[process].tracks) {
        bool is_thread = trace->tracks.items[*track].type == TRACK_THREAD;
        struct error *error = is_thread ? walk_thread(&walk, *track) : NULL;
        if (error)
            return error;
    }
    add_coverage(&walk);
    shaped->devices = MAX(walk.used_devices.count, 1);
    activity->shaped = TAKE(shaped);
    return NULL;
}

struct error *shaped_of(const struct trace *trace, uint32_t process, const struct shaped **out)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct activity *activity;
    *out = NULL;
    if (!(trace->parts.items[process].kinds & KIND_BIT(EVENT_OPERATOR)))
        return NULL;
    struct error *error = activity_of(trace, process, &activity);
    if (error || !activity->calls.has_shapes)
        return error;
    pthread_mutex_lock(&lock);
    if (!activity->shaped)
        error = read_shaped(trace, process, (struct activity *)activity);
    *out = activity->shaped;
    pthread_mutex_unlock(&lock);
    return error;
}
