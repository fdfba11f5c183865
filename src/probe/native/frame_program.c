#include "probe/native/frame_program.h"

#define MAX_REMEMBERED 8

#if defined(__x86_64__)
#define DWARF_FP 6
#define DWARF_SP 7
#else
#define DWARF_FP 29
#define DWARF_SP 31
#endif

enum {
    CFA_NOP,
    CFA_ADVANCE_1 = 2,
    CFA_ADVANCE_2,
    CFA_ADVANCE_4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEFINE,
    CFA_DEFINE_REGISTER,
    CFA_DEFINE_OFFSET,
    CFA_DEFINE_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_SIGNED,
    CFA_DEFINE_SIGNED,
    CFA_DEFINE_OFFSET_SIGNED,
    CFA_VALUE_OFFSET,
    CFA_VALUE_OFFSET_SIGNED,
    CFA_VALUE_EXPRESSION,
    CFA_NEGATE_RETURN_STATE = 0x2d,
    CFA_ARGUMENTS_SIZE,
    // These three have an operand in their low bits.
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,

    OP_DEREFERENCE = 0x06,
    OP_REGISTER_PLUS = 0x70,
};

static uint8_t base_of(uint64_t number)
{
    return number == DWARF_SP ? RULE_SP : number == DWARF_FP ? RULE_FP : RULE_UNKNOWN;
}

/** RULE_PARTS for a register that does not matter. */
static int part_of(const struct frame_program *program, uint64_t number)
{
    return number == DWARF_FP                   ? RULE_OF_FP
           : number == program->return_register ? RULE_OF_RETURN
                                                : RULE_PARTS;
}

static void set(struct frame_program *program, int part, uint8_t base, uint64_t offset)
{
    if (part == RULE_PARTS)
        return;
    program->rule.bases[part] = base;
    program->rule.offsets[part] = (int32_t)offset;
}

static void restore(struct frame_program *program, int part)
{
    if (part != RULE_PARTS)
        set(program, part, program->initial.bases[part], program->initial.offsets[part]);
}

/** Knows those of signal frames and realigned stacks: a register plus an offset, perhaps read. */
static void set_by_expression(struct frame_program *program, int part, struct dwarf_reader *in)
{
    struct dwarf_reader expression = dwarf_part(in, dwarf_number(in, false));
    uint8_t base = base_of(dwarf_fixed(&expression, 1) - OP_REGISTER_PLUS);
    uint64_t offset = dwarf_number(&expression, true);
    bool is_stored = part != RULE_OF_CFA;
    if (!is_stored && expression.at < expression.end) {
        is_stored = true;
        base = dwarf_fixed(&expression, 1) == OP_DEREFERENCE ? base : RULE_UNKNOWN;
    }
    bool is_known = base && expression.at == expression.end && !expression.has_failed;
    set(program, part, is_known ? base | (is_stored ? RULE_IS_STORED : 0) : RULE_UNKNOWN, offset);
}

static void define_cfa(struct frame_program *program, uint8_t code, struct dwarf_reader *in)
{
    bool is_signed = code == CFA_DEFINE_SIGNED || code == CFA_DEFINE_OFFSET_SIGNED;
    if (code != CFA_DEFINE_OFFSET && code != CFA_DEFINE_OFFSET_SIGNED)
        program->rule.bases[RULE_OF_CFA] = base_of(dwarf_number(in, false));
    if (code != CFA_DEFINE_REGISTER)
        program->rule.offsets[RULE_OF_CFA] =
            (int32_t)(dwarf_number(in, is_signed) * (is_signed ? program->data_alignment : 1));
}

static void define_register(struct frame_program *program, uint8_t code, struct dwarf_reader *in)
{
    int part = part_of(program, dwarf_number(in, false));
    bool is_signed = code == CFA_OFFSET_SIGNED || code == CFA_VALUE_OFFSET_SIGNED;
    switch (code) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        return set(program, part, RULE_CFA | RULE_IS_STORED,
                   dwarf_number(in, is_signed) * program->data_alignment);
    case CFA_VALUE_OFFSET:
    case CFA_VALUE_OFFSET_SIGNED:
        return set(program, part, RULE_CFA, dwarf_number(in, is_signed) * program->data_alignment);
    case CFA_RESTORE_EXTENDED:
        return restore(program, part);
    case CFA_UNDEFINED:
        return set(program, part, RULE_UNDEFINED, 0);
    case CFA_SAME_VALUE:
        return set(program, part, part == RULE_OF_FP ? RULE_FP : RULE_UNKNOWN, 0);
    case CFA_REGISTER:
        return set(program, part, base_of(dwarf_number(in, false)), 0);
    case CFA_EXPRESSION:
        return part == RULE_PARTS ? (void)dwarf_part(in, dwarf_number(in, false))
                                  : set_by_expression(program, part, in);
    case CFA_VALUE_EXPRESSION:
        dwarf_part(in, dwarf_number(in, false));
        return set(program, part, RULE_UNKNOWN, 0);
    default:
        dwarf_fail(in);
    }
}

bool frame_program_run(struct frame_program *program, struct dwarf_reader in)
{
    struct unwind_rule remembered[MAX_REMEMBERED];
    size_t depth = 0;
    while (in.at < in.end && program->location <= program->pc) {
        uint8_t byte = dwarf_fixed(&in, 1), code = byte & 0xc0 ?: byte, operand = byte & 0x3f;
        switch (code) {
        case CFA_NOP:
        case CFA_NEGATE_RETURN_STATE:
            break;
        case CFA_ARGUMENTS_SIZE:
            dwarf_number(&in, false);
            break;
        case CFA_ADVANCE:
            program->location += operand * program->code_alignment;
            break;
        case CFA_ADVANCE_1:
        case CFA_ADVANCE_2:
        case CFA_ADVANCE_4:
            program->location +=
                dwarf_fixed(&in, 1U << (code - CFA_ADVANCE_1)) * program->code_alignment;
            break;
        case CFA_OFFSET:
            set(program, part_of(program, operand), RULE_CFA | RULE_IS_STORED,
                dwarf_number(&in, false) * program->data_alignment);
            break;
        case CFA_RESTORE:
            restore(program, part_of(program, operand));
            break;
        case CFA_REMEMBER_STATE:
            if (depth == MAX_REMEMBERED)
                return false;
            remembered[depth++] = program->rule;
            break;
        case CFA_RESTORE_STATE:
            if (!depth)
                return false;
            program->rule = remembered[--depth];
            break;
        case CFA_DEFINE:
        case CFA_DEFINE_REGISTER:
        case CFA_DEFINE_OFFSET:
        case CFA_DEFINE_SIGNED:
        case CFA_DEFINE_OFFSET_SIGNED:
            define_cfa(program, code, &in);
            break;
        case CFA_DEFINE_EXPRESSION:
            set_by_expression(program, RULE_OF_CFA, &in);
            break;
        default:
            define_register(program, code, &in);
        }
    }
    return !in.has_failed;
}
