// A profiler built as conda builds its libraries: its imports are bound at once, and read-only.
#include <cupti_callbacks.h>
#include <stddef.h>

CUptiResult subscribe_to_cupti(void);

CUptiResult subscribe_to_cupti(void)
{
    CUpti_SubscriberHandle subscriber;
    return cuptiSubscribe(&subscriber, NULL, NULL);
}
