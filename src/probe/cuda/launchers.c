#include "probe/cuda/launchers.h"

#include <sys/prctl.h>

#include "abi/python_state.h"
#include "probe/cuda/python_text.h"
#include "probe/dictionary.h"
#include "probe/python/frames.h"
#include "probe/python/names.h"
#include "probe/python/python.h"
#include "probe/slots.h"
#include "wire/gpu.h"

#define SLOT_COUNT 32768
#define MAX_ATTEMPTS 32
#define ID_MASK ((UINT64_C(1) << 24) - 1)
#define THREAD_NAME_SIZE 16

// Of functions and of launchers: a slot holds a dictionary id and 40 bits of its hash.
static _Atomic uint64_t slots[SLOT_COUNT];

void launchers_begin(void)
{
    python_is_found();
    for (size_t i = 0; i < SLOT_COUNT; i++)
        if (atomic_load_explicit(&slots[i], memory_order_relaxed))
            slots[i] = 0;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static uint32_t find_or_define(uint64_t hash, uint32_t (*define)(void *), void *subject)
{
    for (size_t attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        _Atomic uint64_t *slot = &slots[slot_for(hash, attempt, SLOT_COUNT)];
        uint64_t known = atomic_load_explicit(slot, memory_order_acquire);
        if (!known) {
            uint32_t id = define(subject);
            // Losing this race only leaves it defined twice.
            if (id)
                atomic_compare_exchange_strong(slot, &known, (hash & ~ID_MASK) | id);
            return id;
        }
        if ((known ^ hash) <= ID_MASK)
            return known & ID_MASK;
    }
    return 0;
}

static uint32_t define_text(py_object *text)
{
    char room[PYTHON_TEXT_ROOM];
    return dictionary_text(python_text_read(text, room));
}

// The frame keeps its code alive, and these fields never change.
static uint32_t define_function(void *code)
{
    return names_define_function(code, define_text);
}

// The other fields tell a code object from an earlier one at its address.
static uint64_t hash_code(py_object *code)
{
    uint64_t version = py.layout.minor >= 12 ? FIELD(uint32_t, code, PYTHON_CODE_VERSION) : 0;
    return mix(mix((uintptr_t)code ^ version << 40, FIELD(uintptr_t, code, py.layout.code_name)),
               FIELD(uintptr_t, code, py.layout.code_lines) ^
                   (uint64_t)FIELD(uint32_t, code, py.layout.code_first_line) << 44);
}

struct walk {
    py_frame *top;
    uint32_t depth;
};

static uint32_t define_launcher(void *subject)
{
    const struct walk *walk = subject;
    struct wire_launcher *entry;
    uint32_t id =
        dictionary_add(sizeof(*entry) + walk->depth * sizeof(*entry->sites), (void **)&entry);
    if (!id)
        return 0;
    char name[THREAD_NAME_SIZE] = "";
    prctl(PR_GET_NAME, name);
    entry->thread_name = dictionary_text(name);
    py_frame *frame = walk->top;
    for (uint32_t i = 0; i < walk->depth; i++, frame = frame_caller(frame)) {
        py_object *code = frame_code(frame);
        entry->sites[i] = (struct wire_site){find_or_define(hash_code(code), define_function, code),
                                             frame_offset(frame)};
    }
    return id;
}

uint32_t launchers_identify(void)
{
    py_thread *thread = python_own_thread();
    struct walk walk = {.top = thread ? frame_or_caller(frame_on_top(thread)) : NULL};
    uint64_t hash = mix(0, probe_thread_id(pthread_self()));
    for (py_frame *frame = walk.top; frame && walk.depth < WIRE_LAUNCHER_MAX_DEPTH;
         frame = frame_caller(frame), walk.depth++)
        hash = mix(hash + frame_offset(frame), hash_code(frame_code(frame)));
    return find_or_define(hash, define_launcher, &walk);
}
