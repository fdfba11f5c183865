// For inner_profilers.py: the probe's hooks with nothing in them, which no tracer can undercut.
#include <stddef.h>

#include "abi/python.h"
#include "probe/torch/start_callback.h"

int empty_profile_function(void);
uint64_t add_empty_observer(uint64_t (*add_global_callback)(struct torch_callback));

int empty_profile_function(void)
{
    return 0;
}

// It is bound to None, which is immortal wherever there is sys.monitoring.
static void *return_self(void *self)
{
    return self;
}

struct python_method empty_method = {"empty", return_self, PYTHON_METH_FASTCALL, NULL};

__attribute__((used)) static void on_start(const struct torch_record *record)
{
    (void)record;
}

static void on_end(const struct torch_record *record, void *context)
{
    (void)record, (void)context;
}

TORCH_START_CALLBACK(start_callback, on_start)

uint64_t add_empty_observer(uint64_t (*add_global_callback)(struct torch_callback))
{
    struct torch_callback callback = {
        .start = (void (*)(void))start_callback, .end = on_end, .probability = 1};
    for (int scope = 0; scope < TORCH_SCOPE_COUNT; scope++)
        callback.scopes[scope] = scope < TORCH_SCOPE_FIRST_MOBILE || scope >= TORCH_SCOPE_USER;
    return add_global_callback(callback);
}
