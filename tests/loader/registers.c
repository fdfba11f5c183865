#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>

#include "job.h"

#define ROUNDS "200000"

struct contents {
    uint64_t general[32];
    unsigned char vectors[32 * 256], masks[16 * 32];
};

static struct contents planted, found;

// Each piece of assembly loads registers from %0, counts down, and stores them at %1.
#define HOLD(load, store, ...)                                                                     \
    __asm__ volatile(load SPIN store : : "r"(&planted), "r"(&found) : "memory", "cc", __VA_ARGS__)
#define EACH(list, instruction) ".irp n," list "\n" instruction "\n.endr\n"
#define LOW "0,1,2,3,4,5,6,7"
#define SIXTEEN LOW ",8,9,10,11,12,13,14,15"
#define ALL SIXTEEN ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

static void check(size_t first_general, size_t generals, size_t vector_bytes, size_t mask_bytes)
{
    CHECK(memcmp(planted.general + first_general, found.general + first_general, generals * 8) ==
          0);
    CHECK(memcmp(planted.vectors, found.vectors, vector_bytes) == 0);
    CHECK(memcmp(planted.masks, found.masks, mask_bytes) == 0);
}

#ifdef __x86_64__

#define GENERAL "8,9,10,11,12,13,14"
// The direction flag is set, and r15's value waits at the far end of the red zone.
#define SPIN                                                                                       \
    EACH(GENERAL, "mov 8*\\n(%0), %%r\\n")                                                         \
    "mov 120(%0), %%rax; mov %%rax, -128(%%rsp); std\n"                                            \
    "mov $" ROUNDS ", %%eax; 1: dec %%eax; jnz 1b\n"                                               \
    "cld; mov -128(%%rsp), %%rax; mov %%rax, 120(%1)\n" EACH(GENERAL, "mov %%r\\n, 8*\\n(%1)")
#define USED "rax", "r8", "r9", "r10", "r11", "r12", "r13", "r14"

static void hold(void)
{
    if (__builtin_cpu_supports("avx512f")) {
        HOLD(
            EACH(ALL, "vmovups 256+64*\\n(%0), %%zmm\\n") EACH(LOW, "kmovw 8448+2*\\n(%0), %%k\\n"),
            EACH(ALL, "vmovups %%zmm\\n, 256+64*\\n(%1)") EACH(LOW, "kmovw %%k\\n, 8448+2*\\n(%1)"),
            USED);
        check(8, 8, 32 * 64, 8 * 2);
    } else if (__builtin_cpu_supports("avx")) {
        HOLD(EACH(SIXTEEN, "vmovups 256+32*\\n(%0), %%ymm\\n"),
             EACH(SIXTEEN, "vmovups %%ymm\\n, 256+32*\\n(%1)"), USED);
        check(8, 8, 16 * 32, 0);
    } else {
        HOLD(EACH(SIXTEEN, "movups 256+16*\\n(%0), %%xmm\\n"),
             EACH(SIXTEEN, "movups %%xmm\\n, 256+16*\\n(%1)"), USED);
        check(8, 8, 16 * 16, 0);
    }
}

#else

#define GENERAL LOW ",8,9,10,11,12,13,14,15"
#define SPIN                                                                                       \
    EACH(GENERAL, "ldr x\\n, [%0, 8*\\n]")                                                         \
    "ldr x16, =" ROUNDS "; 1: subs x16, x16, 1; b.ne 1b\n" EACH(GENERAL, "str x\\n, [%1, 8*\\n]")
#define USED                                                                                       \
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", \
        "x15", "x16", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15"
#define EACH_SCALABLE(instruction, base)                                                           \
    ".arch_extension sve\n add x16, " base                                                         \
    ", 256\n" EACH(ALL, instruction " z\\n, [x16, \\n, mul vl]") "add x16, x16, 8192\n" EACH(      \
        SIXTEEN, instruction " p\\n, [x16, \\n, mul vl]")

static void hold(void)
{
    if (getauxval(AT_HWCAP) & HWCAP_SVE) {
        size_t length;
        __asm__(".arch_extension sve\n rdvl %0, 1" : "=r"(length));
        HOLD(EACH_SCALABLE("ldr", "%0"), EACH_SCALABLE("str", "%1"), USED);
        check(0, 16, 32 * length, 16 * length / 8);
    } else {
        HOLD(EACH(ALL, "ldr q\\n, [%0, 256+16*\\n]"), EACH(ALL, "str q\\n, [%1, 256+16*\\n]"),
             USED);
        check(0, 16, 32 * 16, 0);
    }
}

#endif

void job_hold_registers(void)
{
    if (!planted.general[0])
        for (size_t i = 0; i < sizeof(planted); i++)
            ((unsigned char *)&planted)[i] = 1 + i * 7 % 251;
    hold();
}
