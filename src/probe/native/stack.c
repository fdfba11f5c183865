#include "probe/native/stack.h"

#include <string.h>

#include "probe/native/entries.h"
#include "probe/native/frame_rule.h"
#include "probe/native/modules.h"
#include "probe/native/python_frames.h"
#include "probe/python/python.h"

#define SITE_COUNT 16384
#define BRIEF_FRAMES 32

#if defined(__x86_64__)
#define ADDRESS_MASK UINT64_MAX
#define SIGNAL_FRAMES_HAVE_RULES true
#else
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1) // the rest may be a signature
#define SIGNAL_FRAMES_HAVE_RULES false
#endif

/** What is known of a code address. */
union site {
    struct {
        struct unwind_rule rule;
        uint32_t module, offset;
        uint64_t check; // tells whose it is, and that no two writers mixed their words
    };
    uint64_t words[4];
};

static volatile uint64_t sites[SITE_COUNT][4] __attribute__((aligned(32)));

extern const char __ehdr_start[], _etext[]; // the probe's own, from the linker

static uint64_t check_of(const union site *site, uint64_t key)
{
    return key ^ site->words[0] ^ site->words[1] * 0x9e3779b97f4a7c15 ^
           site->words[2] * 0xbf58476d1ce4e5b9;
}

static __attribute__((noinline)) union site learn_site(uintptr_t pc, uint64_t key, bool may_go)
{
    union site site = {0};
    struct module module;
    if (!modules_find(pc, may_go, &module))
        return site;
    frame_rule_find(module.unwind_index, pc, &site.rule);
    site.module = module_define(&module);
    site.offset = pc - module.start;
    site.check = check_of(&site, key);
    for (int i = 0; i < 4; i++)
        sites[key % SITE_COUNT][i] = site.words[i];
    return site;
}

static union site site_at(uintptr_t pc, uint64_t epoch, bool may_go)
{
    uint64_t key = entries_mix(epoch, pc);
    volatile uint64_t *words = sites[key % SITE_COUNT];
    union site site = {.words = {words[0], words[1], words[2], words[3]}};
    return site.check == check_of(&site, key) ? site : learn_site(pc, key, may_go);
}

struct walk {
    struct native_origin frame;
    struct readable *stack; // NULL if it is another thread's
    int most_frames;
    bool was_interrupted; // by a signal, for all we know
    bool code_may_go;     // its thread may wake, return and unload it
};

/** 0 if it cannot be told. */
static inline uintptr_t evaluate(const struct walk *walk, const struct unwind_rule *rule, int part,
                                 uintptr_t cfa)
{
    int base = rule->bases[part] & ~RULE_IS_STORED;
    uintptr_t value = base == RULE_SP    ? walk->frame.sp
                      : base == RULE_FP  ? walk->frame.fp
                      : base == RULE_CFA ? cfa
                                         : 0;
    if (!value)
        return 0;
    uintptr_t address = value + rule->offsets[part];
    if (!(rule->bases[part] & RULE_IS_STORED))
        return address;
    if (!walk->stack)
        return peek_copy(&value, address, sizeof(value)) ? value : 0;
    if (address < walk->frame.sp || !peek_can_read(walk->stack, address, sizeof(value)))
        return 0;
    memcpy(&value, (const void *)address, sizeof(value));
    return value;
}

static uint32_t unwind(struct walk *walk, struct native_scratch *frames)
{
    uint64_t epoch = entries_mix(entries_capture(), (uint64_t)modules_generation() << 32);
    size_t count = 0;
    bool follows_call = true;
    for (int steps = 0; steps < walk->most_frames; steps++) {
        uintptr_t pc = (walk->frame.pc & ADDRESS_MASK) - follows_call;
        union site site = site_at(pc, epoch, walk->code_may_go);
        uintptr_t cfa = evaluate(walk, &site.rule, RULE_OF_CFA, 0);
        bool is_sound = site.rule.is_signal_frame ? cfa : cfa > walk->frame.sp;
        if (pc < (uintptr_t)__ehdr_start || pc >= (uintptr_t)_etext)
            frames[count++] = (struct native_scratch){.code = site.module,
                                                      .offset = site.offset,
                                                      .size = is_sound ? cfa - walk->frame.sp : 0};
        walk->was_interrupted |= site.rule.is_signal_frame ||
                                 (!SIGNAL_FRAMES_HAVE_RULES && !site.rule.bases[RULE_OF_CFA]);
        if (!is_sound)
            break;
        walk->frame = (struct native_origin){evaluate(walk, &site.rule, RULE_OF_RETURN, cfa), cfa,
                                             evaluate(walk, &site.rule, RULE_OF_FP, cfa)};
        follows_call = !site.rule.is_signal_frame;
        if (!walk->frame.pc)
            break;
    }
    return entries_chain(frames, count);
}

static struct wire_stack take(struct native_thread *own, struct walk walk, struct py_thread *python)
{
    struct wire_stack stack = {0};
    if (!entries_capture())
        return stack;
    stack.native = unwind(&walk, own->scratch);
    if (python)
        stack.python = python_frames_take(own->scratch, python, walk.was_interrupted);
    return stack;
}

struct wire_stack native_stack_take(struct native_thread *own, struct native_origin origin)
{
    return take(own, (struct walk){origin, &own->stack, WIRE_MAX_NATIVE_FRAMES, false, false},
                python_own_thread());
}

struct wire_stack native_stack_take_brief(struct native_thread *own, struct native_origin origin)
{
    struct py_thread *python = python_own_thread();
    int most_frames = python ? BRIEF_FRAMES : WIRE_MAX_NATIVE_FRAMES;
    return take(own, (struct walk){origin, &own->stack, most_frames, false, false}, python);
}

struct other_stack {
    struct native_thread *own;
    struct walk walk;
    struct py_thread *python;
    struct wire_stack taken;
};

static void take_other(void *context)
{
    struct other_stack *other = context;
    other->taken = take(other->own, other->walk, other->python);
}

// A thread of the job, as at its exit, must not wait for the loader, which may be stuck.
struct wire_stack native_stack_take_other(struct native_thread *own, struct native_origin origin,
                                          struct py_thread *python, bool *is_worth_retrying)
{
    struct other_stack other = {
        own, {origin, NULL, WIRE_MAX_NATIVE_FRAMES, true, false}, python, {0}};
    bool was_held = own->is_probes && modules_hold(take_other, &other);
    *is_worth_retrying = own->is_probes && !was_held;
    if (!was_held) {
        other.walk.code_may_go = true;
        take_other(&other);
    }
    return other.taken;
}

bool native_stacks_are_full(void)
{
    return entries_fullness() >= 100;
}
