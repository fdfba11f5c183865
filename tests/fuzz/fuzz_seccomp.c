#include <string.h>

#include "process/seccomp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sock_filter program[BPF_MAXINSNS];
    size = MIN(size, sizeof(program));
    memcpy(program, data, size);
    size_t length = size / sizeof(*program);
    struct probe_call known = {.number = 1, .arguments = {2, 3, 4, 5}}, vague = known;
    vague.arguments[0] = ANY_ARGUMENT;
    if (seccomp_evaluate(program, length, &vague) < seccomp_evaluate(program, length, &known))
        abort();
    return 0;
}
