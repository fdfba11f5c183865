// What unwinding needs to know of the processor. Registers go by their DWARF numbers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
    REGISTER_COUNT,
};
#define SYSTEM_CALL_REGISTERS                                                                      \
    {                                                                                              \
        5, 4, 1, 10, 8, 9                                                                          \
    }
#define RETURN_ADDRESS_MASK UINT64_MAX
#define HAS_LINK_REGISTER false
#else
enum {
    REGISTER_FP = 29,
    REGISTER_RETURN = 30,
    REGISTER_SP = 31,
    REGISTER_COUNT,
};
#define SYSTEM_CALL_REGISTERS                                                                      \
    {                                                                                              \
        0, 1, 2, 3, 4, 5                                                                           \
    }
#define RETURN_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) // the rest may be a signature
#define HAS_LINK_REGISTER true
#endif

struct frame_registers {
    uint64_t pc, values[REGISTER_COUNT];
    uint32_t known;  // a bit for each value
    bool pc_follows; // it lies just after a call, perhaps in the next function
};

static inline void register_set(struct frame_registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

static inline bool register_is_known(const struct frame_registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

/** Whether a call ends at `address`. *callee is the function called, or 0 if the code does not say.
 */
bool machine_call_before(int memory, uint64_t address, uint64_t *callee);

struct frame_rule;

/** The rule of the code to which signal handlers return, where the kernel provides none. */
bool machine_signal_rule(int memory, uint64_t address, struct frame_rule *out);

/** How far below its frame pointer a function's opening moves the stack pointer, at least. */
uint64_t machine_least_frame(int memory, uint64_t function, uint64_t pc);
