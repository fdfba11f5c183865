#include "watch/burst_stacks.h"

#include <string.h>

#include "base/proc.h"
#include "base/words.h"
#include "trace/store/layout.h"

#define AUTOGRAD_THREAD "pt_autograd"
#define AUTOGRAD_ENTRY "torch/autograd/__init__.py" // has backward and grad
#define FRAME_BACKWARD "[backward pass]"
#define FRAME_NO_PYTHON "[no Python frames]"
#define FRAME_UNKNOWN "[unknown launcher]"
#define MAX_LOOKS 8

struct launcher {
    const struct wire_launcher *entry; // NULL if unknown
    size_t depth;
};

static struct launcher launcher_of(struct feed *feed, uint32_t id)
{
    size_t size;
    const struct wire_launcher *entry = (const void *)feed_entry(feed, id, &size);
    if (!entry || size < sizeof(*entry))
        return (struct launcher){0};
    size_t depth = (size - sizeof(*entry)) / sizeof(*entry->sites);
    return (struct launcher){entry, MIN(depth, WIRE_LAUNCHER_MAX_DEPTH)};
}

static bool is_autograd_thread(const char *name)
{
    return starts_with(name, AUTOGRAD_THREAD);
}

static bool is_autograd(struct feed *feed, struct launcher launcher)
{
    return launcher.entry && is_autograd_thread(feed_text(feed, launcher.entry->thread_name));
}

static size_t own_frames(struct feed *feed, struct launcher launcher, struct symbol *frames)
{
    for (size_t i = 0; i < launcher.depth; i++)
        frames[i] = feed_site(feed, launcher.entry->sites[i]);
    return launcher.depth;
}

/** Leaves the frames that called into autograd, and returns how many; 0 if none did. */
static size_t keep_callers(struct symbol *frames, size_t count)
{
    for (size_t inner = count; inner > 0; inner--) {
        if (frames[inner - 1].file && strstr(frames[inner - 1].file, AUTOGRAD_ENTRY)) {
            memmove(frames, frames + inner, (count - inner) * sizeof(*frames));
            return count - inner;
        }
    }
    return 0;
}

static size_t caller_frames(struct feed *feed, uint32_t id, struct symbol *frames)
{
    return keep_callers(frames, own_frames(feed, launcher_of(feed, id), frames));
}

static void forget_caller(struct burst_stacks *stacks)
{
    VECTOR_EACH (frame, &stacks->caller) {
        free((char *)frame->name);
        free((char *)frame->file);
    }
    vector_free(&stacks->caller);
}

static void remember_caller(struct burst_stacks *stacks, const struct symbol *frames, size_t count)
{
    forget_caller(stacks);
    if (!vector_reserve(&stacks->caller, count))
        return;
    for (size_t i = 0; i < count; i++) {
        struct symbol *copy = &stacks->caller.items[stacks->caller.count++];
        *copy = (struct symbol){.name = strdup(frames[i].name),
                                .file = strdup(frames[i].file ?: ""),
                                .line = frames[i].line};
        if (!copy->name || !copy->file) {
            forget_caller(stacks);
            return;
        }
    }
}

static bool take_if_caller(struct burst_stacks *stacks, const struct python_thread *thread)
{
    struct symbol frames[WIRE_LAUNCHER_MAX_DEPTH];
    size_t depth = thread->frame_count;
    if (!thread->complete || !depth || depth > COUNT_OF(frames))
        return false;
    for (size_t i = 0; i < depth; i++) {
        const struct python_frame *frame = &thread->frames[i];
        frames[i] = (struct symbol){.name = frame->name, .file = frame->file, .line = frame->line};
    }
    // Megatron calls the engine itself, from custom_backward.
    size_t count = keep_callers(frames, depth) ?: strstr(frames[0].name, "backward") ? depth : 0;
    if (!count)
        return false;
    SCOPED(memory) char *name = proc_read(NULL, "/proc/%d/task/%d/comm", stacks->pid, thread->tid);
    if (name && is_autograd_thread(name))
        return false;
    remember_caller(stacks, frames, count);
    return true;
}

void burst_stacks_look(struct burst_stacks *stacks)
{
    if (!stacks->needs_caller || stacks->has_seen_caller || stacks->looks == MAX_LOOKS)
        return;
    stacks->looks++;
    struct python_threads threads;
    SCOPED(error) struct error *error = NULL;
    if ((!stacks->reader && (error = python_reader_open(stacks->pid, &stacks->reader))) ||
        (error = python_reader_threads(stacks->reader, &threads)))
        return;
    VECTOR_EACH (thread, &threads)
        stacks->has_seen_caller = stacks->has_seen_caller || take_if_caller(stacks, thread);
}

enum launcher_role {
    LAUNCHER_PLAIN = 1,
    LAUNCHER_BARE, // without Python frames, like autograd's threads before torch named them
    LAUNCHER_AUTOGRAD,
    LAUNCHER_CALLER,
};

static enum launcher_role role_of(struct feed *feed, struct map *roles, uint32_t id)
{
    uint64_t *role = map_slot(roles, id);
    if (role && !*role) {
        struct launcher launcher = launcher_of(feed, id);
        struct symbol frames[WIRE_LAUNCHER_MAX_DEPTH];
        *role = is_autograd(feed, launcher)         ? LAUNCHER_AUTOGRAD
                : launcher.entry && !launcher.depth ? LAUNCHER_BARE
                : caller_frames(feed, id, frames)   ? LAUNCHER_CALLER
                                                    : LAUNCHER_PLAIN;
    }
    return role ? *role : LAUNCHER_PLAIN;
}

// backward() launches one kernel itself, to fill the first gradient with ones, and then waits.
void burst_stacks_find_callers(struct burst_stacks *stacks, struct burst *burst)
{
    SCOPED(map) struct map roles = {0};
    const struct burst_launch *waiting = NULL, *latest = NULL;
    stacks->needs_caller = false;
    VECTOR_EACH (launch, &burst->launches) {
        enum launcher_role role = role_of(burst->feed, &roles, launch->launcher);
        if (role == LAUNCHER_CALLER)
            waiting = latest = launch;
        else if (waiting && launch->tid == waiting->tid)
            waiting = NULL;
        else if (waiting && role != LAUNCHER_PLAIN)
            launch->caller = waiting->launcher;
        else
            stacks->needs_caller |= role == LAUNCHER_AUTOGRAD;
    }
    struct symbol frames[WIRE_LAUNCHER_MAX_DEPTH];
    if (latest && !stacks->has_seen_caller)
        remember_caller(stacks, frames, caller_frames(burst->feed, latest->launcher, frames));
    stacks->has_seen_caller = false;
    stacks->looks = 0;
}

size_t burst_stacks_frames(const struct burst_stacks *stacks, const struct burst *burst,
                           uint32_t id, uint32_t caller, struct symbol *frames)
{
    struct launcher launcher = launcher_of(burst->feed, id);
    size_t count = own_frames(burst->feed, launcher, frames);
    if (count == WIRE_LAUNCHER_MAX_DEPTH) {
        frames[count++] = (struct symbol){.name = FRAME_INCOMPLETE};
    } else if (caller) {
        frames[count++] = (struct symbol){.name = FRAME_BACKWARD};
        count += caller_frames(burst->feed, caller, frames + count);
    } else if (is_autograd(burst->feed, launcher)) {
        frames[count++] = (struct symbol){.name = FRAME_BACKWARD};
        VECTOR_EACH (frame, &stacks->caller)
            frames[count++] = *frame;
    } else if (!count) {
        frames[count++] = (struct symbol){.name = launcher.entry ? FRAME_NO_PYTHON : FRAME_UNKNOWN};
    }
    return count;
}

void burst_stacks_free(struct burst_stacks *stacks)
{
    python_reader_close(stacks->reader);
    forget_caller(stacks);
}
