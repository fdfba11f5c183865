// The eBPF program's walk of a thread's Python frames. The thread is interrupted, so they hold
// still. Each loop's body is a global function, which the verifier checks only once.
#pragma once

#include "host/kernel.bpf.h"
#include "host/stacks/sample_maps.h"

#define MAX_STATES 2048
#define NEWEST_STATES 8
#define SEARCH_INTERVAL 500000000
#define MAX_PTHREAD_SIZE 4096
#define HEAD_SIZE 256

/** A CPU's room for the sample that it is taking. */
struct scratch {
    struct sample_python python;
    __u64 thread_pointer;
    __u64 interpreter, state, found_state, frame; // how far the walks have come
    __u32 wakes;
    __u64 head[HEAD_SIZE / 8 + 1]; // of the object that was last read
    struct sample_record record;
};

struct known_thread {
    __u64 state, searched_at;
    __u64 misses; // samples whose frame had to be searched for
};

struct sight {
    __u64 program, subject;
};

DEFINE_MAP(scratches, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct scratch, 1);
DEFINE_MAP(threads, BPF_MAP_TYPE_LRU_HASH, __u32, struct known_thread, 8192);
DEFINE_MAP(sights, BPF_MAP_TYPE_LRU_HASH, struct sight, __u8, 32768);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

static __always_inline struct scratch *own_scratch(void)
{
    return bpf_map_lookup_elem(&scratches, &(__u32){0});
}

/** Has the sampler read at once what is new to it, since the process may be about to end. */
static __always_inline bool wake_if_new(struct scratch *scratch, __u64 subject)
{
    struct sight sight = {scratch->record.program, subject};
    if (bpf_map_lookup_elem(&sights, &sight))
        return false;
    bpf_map_update_elem(&sights, &sight, &(__u8){0}, BPF_ANY);
    return scratch->wakes = true;
}

/** 0 if it cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
    __u64 word;
    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline bool read_head(struct scratch *scratch, __u64 address, __u64 size)
{
    return bpf_probe_read_user(scratch->head, size % HEAD_SIZE, (void *)address) == 0;
}

#define HEAD(type, scratch, offset)                                                                \
    (*(type *)((char *)(scratch)->head + ((offset) & (HEAD_SIZE - sizeof(type)))))

/** The innermost frame of that PyThreadState, if it is this thread's; else 0. */
static __always_inline __u64 own_frame(struct scratch *scratch, __u64 state)
{
    const struct python_layout *layout = &scratch->python.layout;
    // A pthread_t points to the thread pointer on x86-64, and just below it on aarch64.
    if (!read_head(scratch, state, layout->thread_pthread + 8) ||
        scratch->thread_pointer - HEAD(__u64, scratch, layout->thread_pthread) >= MAX_PTHREAD_SIZE)
        return 0;
    if (!layout->thread_cframe)
        return HEAD(__u64, scratch, layout->thread_frame);
    return user_word(HEAD(__u64, scratch, layout->thread_cframe) + layout->cframe_frame);
}

/** The oldest state counts: a thread that is starting bears its parent's id. 0 at the end. */
__noinline int search_step(void)
{
    struct scratch *scratch = own_scratch();
    if (!scratch || (!scratch->state && !scratch->interpreter))
        return 0;
    if (!scratch->state) {
        scratch->state = user_word(scratch->interpreter + scratch->python.roots.threads);
        scratch->interpreter = user_word(scratch->interpreter + scratch->python.roots.next);
        return 1;
    }
    __u64 frame = own_frame(scratch, scratch->state);
    if (frame) {
        scratch->found_state = scratch->state;
        scratch->frame = frame;
    }
    scratch->state = HEAD(__u64, scratch, PYTHON_THREAD_NEXT);
    return 1;
}

/** Sets scratch->frame, whether or not the thread has the GIL. */
__noinline int find_frame(void)
{
    struct scratch *scratch = own_scratch();
    if (!scratch)
        return 0;
    __u32 tid = scratch->record.tid;
    struct known_thread thread = {0}, *known = bpf_map_lookup_elem(&threads, &tid);
    if (known)
        thread = *known;
    scratch->frame = thread.state ? own_frame(scratch, thread.state) : 0;
    if (scratch->frame)
        return 0;
    // A thread without frames would search at every sample, so the whole list is searched ever
    // more rarely: soon at first, since the thread may just be starting. New states come first.
    __u32 limit = NEWEST_STATES;
    thread.misses++;
    if (!(thread.misses & (thread.misses - 1)) ||
        scratch->record.time - thread.searched_at > SEARCH_INTERVAL) {
        limit = MAX_STATES;
        thread.searched_at = scratch->record.time;
    }
    scratch->interpreter = user_word(scratch->python.interpreters);
    scratch->state = 0;
    scratch->found_state = thread.state;
    for (__u32 i = 0; i < limit && search_step(); i++)
        continue;
    thread.state = scratch->found_state;
    bpf_map_update_elem(&threads, &tid, &thread, BPF_ANY);
    return 0;
}

static __always_inline void read_ascii(const struct scratch *scratch, __u64 text, char *out,
                                       __u32 size)
{
    const __u64 usual = PYTHON_TEXT_IS_COMPACT | PYTHON_TEXT_IS_ASCII;
    *out = '\0';
    if ((user_word(text + PYTHON_TEXT_STATE) & usual) == usual)
        bpf_probe_read_user_str(out, size, (void *)text + scratch->python.ascii_size);
}

static __always_inline void send_code(const struct scratch *scratch,
                                      const struct sampled_frame *frame,
                                      const struct code_marks *marks)
{
    struct code_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
    if (!record)
        return;
    record->kind = RECORD_CODE;
    record->cpu = scratch->record.cpu;
    record->stamp = frame->stamp;
    record->code = frame->code;
    record->first_line = marks->first_line;
    read_ascii(scratch, marks->name, record->name, sizeof(record->name));
    read_ascii(scratch, marks->file, record->file, sizeof(record->file));
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/** False if something else than a code object is there. */
static __always_inline bool stamp_code(struct scratch *scratch, struct sampled_frame *frame)
{
    const struct python_layout *layout = &scratch->python.layout;
    if (!read_head(scratch, frame->code, layout->code_lines + 8))
        return true;
    if (HEAD(__u64, scratch, PYTHON_OBJECT_TYPE) != scratch->python.code_type)
        return false;
    struct code_marks marks = {
        .name = HEAD(__u64, scratch, layout->code_qualified_name ?: layout->code_name),
        .file = HEAD(__u64, scratch, layout->code_file),
        .lines = HEAD(__u64, scratch, layout->code_lines),
        .first_line = HEAD(__u32, scratch, layout->code_first_line),
    };
    if (layout->minor >= 12)
        marks.detail[0] = HEAD(__u32, scratch, PYTHON_CODE_VERSION);
    else if (bpf_probe_read_user(marks.detail, sizeof(marks.detail),
                                 (void *)marks.name + scratch->python.ascii_size) != 0)
        return true;
    frame->stamp = code_stamp(&marks);
    if (wake_if_new(scratch, frame->code ^ (__u64)frame->stamp << 32))
        send_code(scratch, frame, &marks);
    return true;
}

/** Takes scratch->frame, and goes on to its caller. 0 if there is none, or it cannot. */
__noinline int walk_step(void)
{
    struct scratch *scratch = own_scratch();
    if (!scratch || !scratch->frame)
        return 0;
    const struct python_layout *layout = &scratch->python.layout;
    __u64 count = scratch->record.python_count;
    if (count >= SAMPLE_MAX_PYTHON_FRAMES)
        return 0;
    if (!read_head(scratch, scratch->frame,
                   layout->minor >= 11 ? layout->frame_locals : layout->frame_instruction + 4)) {
        scratch->record.absent_frame = scratch->frame;
        return 0;
    }
    __u64 caller = HEAD(__u64, scratch, layout->frame_previous);
    __u8 owner = HEAD(__u8, scratch, layout->frame_owner);
    if (layout->minor >= 12 && owner >= PYTHON_FRAME_FIRST_SHIM_OWNER) {
        // With no frame yet, this marks the last, which is yet to be written.
        scratch->record.python[(count - 1) % SAMPLE_MAX_PYTHON_FRAMES].is_entry = true;
        scratch->frame = caller;
        return 1;
    }
    struct sampled_frame frame = {.code = HEAD(__u64, scratch, layout->frame_code) &
                                          ~(__u64)layout->reference_tags};
    if (layout->minor < 11) {
        __s32 index = HEAD(__s32, scratch, layout->frame_instruction);
        frame.instruction = index < 0 ? 0 : layout->minor == 9 ? index : 2 * index;
        frame.is_entry = true;
    } else {
        frame.instruction = HEAD(__u64, scratch, layout->frame_instruction) - frame.code -
                            layout->code_instructions;
        frame.is_entry = layout->minor == 11 && HEAD(__u8, scratch, PYTHON_FRAME_IS_ENTRY);
        frame.of_generator = owner == PYTHON_FRAME_OF_GENERATOR;
    }
    if (stamp_code(scratch, &frame)) {
        asm volatile("" : "+r"(count)); // or the verifier loses sight of its bound
        scratch->record.python[count % SAMPLE_MAX_PYTHON_FRAMES] = frame;
        scratch->record.python_count++;
    } else if (count) { // the innermost may be one that is being taken down
        return 0;
    }
    scratch->frame = caller;
    return 1;
}

__noinline int walk_python(void)
{
    find_frame();
    for (int i = 0; i < 2 * SAMPLE_MAX_PYTHON_FRAMES && walk_step(); i++)
        continue;
    struct scratch *scratch = own_scratch();
    return scratch && !scratch->frame ? WALK_WHOLE : WALK_PARTIAL;
}
