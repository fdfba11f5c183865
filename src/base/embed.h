#pragma once

/** Defines `name` and `name##_end` around the bytes of a file. A NUL follows them. */
#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n.incbin \"" path "\"\n" #name           \
            "_end:\n.byte 0\n.popsection");                                                        \
    extern __attribute__((visibility("hidden"))) const char name[], name##_end[]
