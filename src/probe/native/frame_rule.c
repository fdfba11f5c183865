#include "probe/native/frame_rule.h"

#include "probe/native/frame_program.h"

#define MAX_ENTRY_SIZE (1 << 20)
#define USUAL_INDEX_HEAD 0x3b031b01 // its version and encodings, as every linker writes them

static bool read_word(struct readable *known, uintptr_t address, int32_t *out)
{
    if (!address || !peek_can_read(known, address, sizeof(*out)))
        return false;
    memcpy(out, (const void *)address, sizeof(*out));
    return true;
}

/** The description of the last function that starts by `pc`, or 0. */
static uintptr_t find_description(uintptr_t index, uintptr_t pc)
{
    struct readable known = {0};
    int32_t word, count;
    if (!read_word(&known, index, &word) || word != USUAL_INDEX_HEAD ||
        !read_word(&known, index + 8, &count))
        return 0;
    uintptr_t table = index + 12, low = 0;
    for (uintptr_t high = (uint32_t)count; low < high;) {
        uintptr_t middle = (low + high) / 2;
        if (!read_word(&known, table + middle * 8, &word))
            return 0;
        if (index + word <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low && read_word(&known, table + low * 8 - 4, &word) ? index + word : 0;
}

static struct dwarf_reader open_entry(uintptr_t address)
{
    struct readable known = {0};
    int32_t size;
    if (!read_word(&known, address, &size) || size <= 0 || size > MAX_ENTRY_SIZE ||
        !peek_can_read(&known, address + 4, size))
        return (struct dwarf_reader){.has_failed = true};
    return (struct dwarf_reader){.at = address + 4, .end = address + 4 + size};
}

struct common {
    uint8_t encoding; // of a function's address
    bool has_augmentation;
};

/** Reads and runs what the descriptions of many functions share. */
static bool run_common(struct dwarf_reader in, struct frame_program *program, struct common *out)
{
    if (dwarf_fixed(&in, 4) != 0)
        return false;
    uint8_t version = dwarf_fixed(&in, 1);
    struct dwarf_reader letters = in;
    while (dwarf_fixed(&in, 1))
        continue;
    program->code_alignment = dwarf_number(&in, false);
    program->data_alignment = dwarf_number(&in, true);
    program->return_register = version == 1 ? dwarf_fixed(&in, 1) : dwarf_number(&in, false);

    uint8_t letter = dwarf_fixed(&letters, 1);
    *out = (struct common){.has_augmentation = letter == 'z'};
    if (letter && !out->has_augmentation)
        return false;
    struct dwarf_reader data = dwarf_part(&in, letter ? dwarf_number(&in, false) : 0);
    while (letter && (letter = dwarf_fixed(&letters, 1))) {
        if (letter == 'R')
            out->encoding = dwarf_fixed(&data, 1);
        else if (letter == 'P')
            dwarf_pointer(&data, dwarf_fixed(&data, 1));
        else if (letter == 'L')
            dwarf_fixed(&data, 1);
        else if (letter == 'S')
            program->rule.is_signal_frame = true;
    }
    return !data.has_failed && frame_program_run(program, in);
}

bool frame_rule_find(uintptr_t index, uintptr_t pc, struct unwind_rule *out)
{
    struct dwarf_reader in = open_entry(find_description(index, pc));
    uintptr_t common_address = in.at;
    common_address -= dwarf_fixed(&in, 4);
    struct frame_program program = {.pc = pc, .rule.bases[RULE_OF_FP] = RULE_FP};
    struct common common;
    if (in.has_failed || !run_common(open_entry(common_address), &program, &common))
        return false;
    program.initial = program.rule;
    program.location = dwarf_pointer(&in, common.encoding);
    if (pc - program.location >= dwarf_pointer(&in, common.encoding & 0x0f))
        return false;
    if (common.has_augmentation)
        dwarf_part(&in, dwarf_number(&in, false));
    if (!frame_program_run(&program, in))
        return false;
    *out = program.rule;
    return true;
}
