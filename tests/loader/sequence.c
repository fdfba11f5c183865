// A restartable sequence, as tcmalloc has them. The kernel forgets which one is under way when it
// finds the thread outside, so one that ends forgotten was left and resumed.
#include <stdint.h>
#include <sys/rseq.h>

#include "job.h"

#define TEXT(value) #value
#define SIGNATURE(value) ".long " TEXT(value) "\n"
// From label 1 to 2, or else to 3.
#define DESCRIPTOR                                                                                 \
    ".pushsection .data.rel.ro, \"aw\"; .balign 32\n"                                              \
    "0: .quad 0, 1f, 2f - 1f, 3f; .popsection\n"

void job_run_sequence(void)
{
    struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    uint64_t rounds = 20000, current;
    CHECK(__rseq_size);
#ifdef __x86_64__
    __asm__ volatile(DESCRIPTOR "lea 0b(%%rip), %1; mov %1, (%2)\n"
                                "1: dec %0; jnz 1b; mov (%2), %1\n"
                                "2: jmp 4f\n" SIGNATURE(RSEQ_SIG) "3: mov $1, %1; 4:"
                     : "+r"(rounds), "=&r"(current)
                     : "r"(&area->rseq_cs)
                     : "cc", "memory");
#else
    __asm__ volatile(DESCRIPTOR "adrp %1, 0b; add %1, %1, :lo12:0b; str %1, [%2]\n"
                                "1: subs %0, %0, 1; b.ne 1b; ldr %1, [%2]\n"
                                "2: b 4f\n" SIGNATURE(RSEQ_SIG) "3: mov %1, 1; 4:"
                     : "+r"(rounds), "=&r"(current)
                     : "r"(&area->rseq_cs)
                     : "cc", "memory");
#endif
    CHECK(current);
}
