#include "record/decode/native_stacks.h"

#include "base/map.h"
#include "process/stacks/frame_symbol.h"
#include "record/decode/native_modules.h"

#define MAX_KNOWN_STACKS 2000000

struct native_stacks {
    struct feed *feed;
    struct native_modules *modules;
    VECTOR(struct named_stack) known;
    struct map indexes; // by wire_stack
    thread_frames native, merged;
};

struct native_stacks *native_stacks_create(struct feed *feed)
{
    SCOPED(memory) struct native_stacks *stacks = calloc(1, sizeof(*stacks));
    if (!stacks || !(stacks->modules = native_modules_create(feed)))
        return NULL;
    stacks->feed = feed;
    return TAKE(stacks);
}

void native_stacks_destroy(struct native_stacks *stacks)
{
    if (!stacks)
        return;
    native_modules_destroy(stacks->modules);
    vector_free(&stacks->known);
    map_free(&stacks->indexes);
    vector_free(&stacks->native);
    vector_free(&stacks->merged);
    free(stacks);
}

static const struct wire_frame *frame_at(struct feed *feed, uint32_t id)
{
    size_t size;
    const struct wire_frame *frame = (const void *)feed_entry(feed, id, &size);
    return frame && size >= sizeof(*frame) ? frame : NULL;
}

static void read_native(struct native_stacks *stacks, uint32_t id)
{
    stacks->native.count = 0;
    for (const struct wire_frame *frame;
         stacks->native.count < WIRE_MAX_NATIVE_FRAMES && (frame = frame_at(stacks->feed, id));
         id = frame->caller) {
        struct thread_frame described =
            native_modules_describe(stacks->modules, frame->code, frame->offset);
        described.size = frame->size;
        if (!vector_push(&stacks->native, described))
            return;
    }
}

static size_t read_python(struct feed *feed, uint32_t id, struct python_frame *out)
{
    size_t count = 0;
    for (const struct wire_frame *frame;
         count < WIRE_MAX_PYTHON_FRAMES && (frame = frame_at(feed, id)); id = frame->caller) {
        struct symbol symbol =
            feed_site(feed, (struct wire_site){frame->code, frame->offset & ~WIRE_FRAME_IS_ENTRY});
        out[count++] = (struct python_frame){.name = symbol.name,
                                             .file = symbol.file ?: "",
                                             .line = symbol.line,
                                             .is_entry = frame->offset & WIRE_FRAME_IS_ENTRY};
    }
    return count;
}

struct named_stack native_stacks_write(struct trace_writer *writer,
                                       const struct thread_frame *frames, size_t count)
{
    struct named_stack named = {0};
    while (count--) {
        struct frame_place place;
        struct symbol symbol = frame_symbol(&frames[count], &place);
        uint32_t id = trace_writer_symbol(writer, &symbol);
        named.stack = trace_writer_stack(writer, (struct stack_frame){id, named.stack});
        named.site = symbol.line ? id : named.site;
    }
    return named;
}

static struct named_stack name_anew(struct native_stacks *stacks, struct wire_stack stack)
{
    struct python_frame frames[WIRE_MAX_PYTHON_FRAMES];
    struct python_thread python = {.frames = frames,
                                   .frame_count = read_python(stacks->feed, stack.python, frames)};
    read_native(stacks, stack.native);
    stacks->merged.count = 0;
    if (!frames_merge(&stacks->native, false, &python, &stacks->merged))
        return (struct named_stack){0};
    return native_stacks_write(feed_writer(stacks->feed), stacks->merged.items,
                               stacks->merged.count);
}

struct named_stack native_stacks_name(struct native_stacks *stacks, struct wire_stack stack)
{
    uint64_t key = map_pair(stack.native, stack.python);
    const uint64_t *index = map_find(&stacks->indexes, key);
    if (index)
        return stacks->known.items[*index];
    if (!key || stacks->known.count >= MAX_KNOWN_STACKS ||
        !vector_push(&stacks->known, name_anew(stacks, stack)) ||
        !map_put(&stacks->indexes, key, stacks->known.count - 1))
        return (struct named_stack){0};
    return *vector_last(&stacks->known);
}
