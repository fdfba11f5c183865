// torch's start callbacks return an empty unique_ptr, through a pointer that the caller provides.
#pragma once

#include "probe/torch/api.h"

/**
 * Defines `name`, to be cast to void (*)(void), which calls `function`: a static
 * void (const struct torch_record *) with __attribute__((used)).
 */
#if defined(__x86_64__)
#define TORCH_START_CALLBACK(name, function)                                                       \
    static void **name(void **result, const struct torch_record *record)                           \
    {                                                                                              \
        function(record);                                                                          \
        *result = NULL;                                                                            \
        return result;                                                                             \
    }
#elif defined(__aarch64__)
#define TORCH_START_CALLBACK(name, function)                                                       \
    __attribute__((visibility("hidden"))) void name(void);                                         \
    __asm__(".pushsection .text\n"                                                                 \
            ".balign 4\n" #name ":\n"                                                              \
            "    hint 34\n" /* bti c */                                                            \
            "    str xzr, [x8]\n"                                                                  \
            "    b " #function "\n"                                                                \
            ".popsection");
#endif
