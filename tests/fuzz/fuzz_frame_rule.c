// The input is what lies where the probe expects a library's unwind tables.
#include <stdlib.h>

// The probe is no part of the library that fuzzers link with.
#include "probe/native/frame_program.c" // NOLINT(bugprone-suspicious-include)
#include "probe/native/frame_rule.c"    // NOLINT(bugprone-suspicious-include)

static struct readable input;

bool peek_widen(struct readable *known, uintptr_t address, size_t size)
{
    *known = input;
    return address >= input.from && address < input.end && size <= input.end - address;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    // An index of one function, a common entry of 24 bytes, and that function's description.
    static const uint32_t index[] = {USUAL_INDEX_HEAD, 0, 1, 0, 48, 24, 0};
    uint8_t *bytes = malloc(sizeof(index) + size);
    if (!bytes)
        return 0;
    memcpy(mempcpy(bytes, index, sizeof(index)), data, size);
    input = (struct readable){(uintptr_t)bytes, (uintptr_t)bytes + sizeof(index) + size};
    if (size >= 28)
        memcpy(bytes + 48, (uint32_t[]){size - 24, 32}, 8);
    struct unwind_rule rule;
    frame_rule_find(input.from, input.from + 100, &rule);
    frame_rule_find(input.from + sizeof(index), input.end, &rule);
    frame_program_run(&(struct frame_program){.code_alignment = 1, .pc = 1000},
                      (struct dwarf_reader){.at = input.from + sizeof(index), .end = input.end});
    free(bytes);
    return 0;
}
