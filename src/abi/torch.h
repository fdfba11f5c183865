// torch's observer interface (ATen/record_function.h), as C sees it. tests/abi checks it against
// real headers. Offsets within RecordFunction vary, and are found by a self-test in the job.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum torch_scope {
    TORCH_SCOPE_OPERATOR = 0,
    TORCH_SCOPE_BACKWARD = 1,
    TORCH_SCOPE_FIRST_MOBILE = 3, // from here up to the next, only mobile builds have events
    TORCH_SCOPE_USER = 7,
    TORCH_SCOPE_COUNT = 10,
};

/** at::RecordFunction */
struct torch_record;

/** at::RecordFunctionCallback, passed by value. */
struct torch_callback {
    void (*start)(void); // returns a unique_ptr, which C cannot spell
    void (*end)(const struct torch_record *record, void *context);
    double probability;
    bool scopes[TORCH_SCOPE_COUNT];
    bool needs_inputs, needs_outputs, needs_ids;
    char room_to_grow[27]; // so that a later torch with more fields reads zeros
};

#define TORCH_RECORD_MAX_SIZE 4096

#define TORCH_ADD_GLOBAL_CALLBACK "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"
#define TORCH_ADD_THREAD_CALLBACK "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE"
#define TORCH_REMOVE_CALLBACK "_ZN2at14removeCallbackEm"
#define TORCH_RECORD_NAME "_ZNK2at14RecordFunction4nameEv"
#define TORCH_RECORD_CONSTRUCT "_ZN2at14RecordFunctionC1ENS_11RecordScopeE"
#define TORCH_RECORD_DESTROY "_ZN2at14RecordFunctionD1Ev"
// Not called: a torch that lacks it is older than the interface above.
#define TORCH_STEP_CALLBACKS "_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE"
