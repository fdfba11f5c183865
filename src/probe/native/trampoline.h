// Functions in assembly, for hooks that must end in a jump and so leave no frame behind.
#pragma once

#if defined(__x86_64__)
#define LANDING_PAD "endbr64\n"
#else
#define LANDING_PAD "hint 34\n" // bti c
#endif

#define ASSEMBLY_FUNCTION(name, body)                                                              \
    __attribute__((visibility("hidden"))) void name(void);                                         \
    __asm__(".pushsection .text\n.p2align 4\n.globl " #name "\n.hidden " #name "\n.type " #name    \
            ", %function\n" #name ":\n.cfi_startproc\n" LANDING_PAD body                           \
            ".cfi_endproc\n.size " #name ", . - " #name "\n.popsection\n")

/**
 * Defines `name`, which calls `chooser` with its own arguments, then jumps to the
 * function that this returns. Arguments must be integers or pointers.
 */
#if defined(__x86_64__)
#define SAVE(register) "push %" #register "\n.cfi_adjust_cfa_offset 8\n"
#define LOAD(register) "pop %" #register "\n.cfi_adjust_cfa_offset -8\n"
// clang-format off
#define TRAMPOLINE(name, chooser) ASSEMBLY_FUNCTION(name,                                          \
    SAVE(rdi) SAVE(rsi) SAVE(rdx) SAVE(rcx) SAVE(r8) SAVE(r9) SAVE(rax)                            \
    "call " #chooser "\n"                                                                          \
    "mov %rax, %r11\n"                                                                             \
    LOAD(rax) LOAD(r9) LOAD(r8) LOAD(rcx) LOAD(rdx) LOAD(rsi) LOAD(rdi)                            \
    "jmp *%r11\n")
#else
#define TRAMPOLINE(name, chooser) ASSEMBLY_FUNCTION(name,                                          \
    "stp x29, x30, [sp, -80]!\n"                                                                   \
    ".cfi_def_cfa_offset 80\n.cfi_offset 29, -80\n.cfi_offset 30, -72\n"                           \
    "stp x0, x1, [sp, 16]\nstp x2, x3, [sp, 32]\nstp x4, x5, [sp, 48]\nstp x6, x7, [sp, 64]\n"     \
    "bl " #chooser "\n"                                                                            \
    "mov x16, x0\n"                                                                                \
    "ldp x0, x1, [sp, 16]\nldp x2, x3, [sp, 32]\nldp x4, x5, [sp, 48]\nldp x6, x7, [sp, 64]\n"     \
    "ldp x29, x30, [sp], 80\n"                                                                     \
    ".cfi_def_cfa_offset 0\n.cfi_restore 29\n.cfi_restore 30\n"                                    \
    "br x16\n")
#endif
// clang-format on
