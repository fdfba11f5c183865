// Preloaded, this makes the real Kineto believe that there is a GPU, so that it drives the double
// of CUPTI.
#include <stdbool.h>

bool is_gpu_available(void) __asm__("_ZN9libkineto14isGpuAvailableEv");

bool is_gpu_available(void)
{
    return true;
}
