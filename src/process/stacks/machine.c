#include "process/stacks/machine.h"

#include <signal.h>
#include <stddef.h>
#include <string.h>

#include "base/macros.h"
#include "process/memory.h"
#include "process/stacks/frame_rules.h"

#if defined(__x86_64__)

static const uint8_t end_branch[] = {0xf3, 0x0f, 0x1e, 0xfa};

static int64_t signed_32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof(value));
    return value;
}

static uint64_t pointer_at(int memory, uint64_t address)
{
    uint64_t pointer;
    return memory_read(memory, address, &pointer, sizeof(pointer)) ? pointer : 0;
}

/** Follows a stub in the procedure linkage table. */
static uint64_t through_stub(int memory, uint64_t address)
{
    uint8_t code[12];
    if (!memory_read(memory, address, code, sizeof(code)))
        return 0;
    size_t at = memcmp(code, end_branch, sizeof(end_branch)) == 0 ? sizeof(end_branch) : 0;
    at += code[at] == 0xf2;
    if (code[at] != 0xff || code[at + 1] != 0x25)
        return address;
    return pointer_at(memory, address + at + 6 + signed_32(code + at + 2));
}

/** The size of the indirect call whose opcode is at `code`, or 0. */
static size_t indirect_call_size(const uint8_t *code)
{
    unsigned mode = code[1] >> 6, base = code[1] & 7;
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool is_indexed = base == 4;
    bool is_absolute = mode == 0 && (is_indexed ? code[2] & 7 : base) == 5;
    return 2 + is_indexed + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

bool machine_call_before(int memory, uint64_t address, uint64_t *callee)
{
    uint8_t code[8] = {0}, *end = code + 7;
    *callee = 0;
    if (!memory_read(memory, address - 7, code, 7))
        return false;
    if (end[-5] == 0xe8 && (*callee = through_stub(memory, address + signed_32(end - 4))))
        return true;
    if (end[-6] == 0xff && end[-5] == 0x15)
        *callee = pointer_at(memory, address + signed_32(end - 4));
    for (size_t size = 2; size <= 7; size++)
        if (indirect_call_size(end - size) == size)
            return true;
    return false;
}

uint64_t machine_least_frame(int memory, uint64_t function, uint64_t pc)
{
    uint8_t code[64];
    size_t size = MIN(sizeof(code), pc - function);
    if (!memory_read(memory, function, code, size))
        return 0;
    for (size_t at = 0; at + 4 <= size; at++) { // sub $N, %rsp
        if (memcmp(code + at, "\x48\x83\xec", 3) == 0)
            return MAX((int8_t)code[at + 3], 0);
        if (memcmp(code + at, "\x48\x81\xec", 3) == 0 && at + 7 <= size)
            return MAX(signed_32(code + at + 3), 0);
    }
    return 0;
}

// Here handlers return into libc, which has the rule.
bool machine_signal_rule(int memory, uint64_t address, struct frame_rule *out)
{
    (void)memory, (void)address, (void)out;
    return false;
}

#else

bool machine_call_before(int memory, uint64_t address, uint64_t *callee)
{
    uint32_t code;
    *callee = 0;
    if (address % 4 || !memory_read(memory, address - 4, &code, sizeof(code)))
        return false;
    return code >> 26 == 0x25 || (code & 0xfefff000) == 0xd63f0000; // bl; blr, signed or not
}

// Here the frame pointer lies at the bottom of a frame.
uint64_t machine_least_frame(int memory, uint64_t function, uint64_t pc)
{
    (void)memory, (void)function, (void)pc;
    return 0;
}

// A handler starts with a siginfo_t at its stack pointer, and then the interrupted context.
#define SAVED(member)                                                                              \
    {                                                                                              \
        REGISTER_SP, true, sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.member)            \
    }

bool machine_signal_rule(int memory, uint64_t address, struct frame_rule *out)
{
    static const uint32_t call[] = {0xd2801168, 0xd4000001}; // mov x8, #SYS_rt_sigreturn; svc #0
    uint32_t code[3];
    // A return address is looked up less one. The thread itself may be at either instruction.
    uint64_t instruction = (address + 1) & ~UINT64_C(3);
    if (!memory_read(memory, instruction - sizeof(*code), code, sizeof(code)) ||
        (memcmp(code, call, sizeof(call)) != 0 && memcmp(code + 1, call, sizeof(call)) != 0))
        return false;
    *out = (struct frame_rule){.cfa = SAVED(sp),
                               .frame_pointer = SAVED(regs[REGISTER_FP]),
                               .return_address = SAVED(pc),
                               .is_signal_frame = true};
    return true;
}

#endif
