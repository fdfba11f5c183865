// Compiles only if abi/torch.h agrees with one torch's own headers. Needs -fno-access-control.
#include <ATen/record_function.h>

#include "abi/torch.h"

#define SAME_PLACE(ours, theirs)                                                                   \
    static_assert(offsetof(torch_callback, ours) == offsetof(at::RecordFunctionCallback, theirs))

SAME_PLACE(start, start_);
SAME_PLACE(end, end_);
SAME_PLACE(probability, sampling_prob_);
SAME_PLACE(scopes, scopes_);
SAME_PLACE(needs_inputs, needs_inputs_);
SAME_PLACE(needs_outputs, needs_outputs_);
SAME_PLACE(needs_ids, needs_ids_);
static_assert(sizeof(torch_callback) >= sizeof(at::RecordFunctionCallback));
static_assert(std::is_trivially_copyable_v<at::RecordFunctionCallback>);
static_assert(sizeof(at::RecordFunction) <= TORCH_RECORD_MAX_SIZE);
static_assert(TORCH_SCOPE_OPERATOR == int(at::RecordScope::FUNCTION));
static_assert(TORCH_SCOPE_BACKWARD == int(at::RecordScope::BACKWARD_FUNCTION));
static_assert(TORCH_SCOPE_FIRST_MOBILE == int(at::RecordScope::KERNEL_FUNCTION_DTYPE));
static_assert(TORCH_SCOPE_USER == int(at::RecordScope::LITE_INTERPRETER) + 1);
static_assert(TORCH_SCOPE_USER == int(at::RecordScope::USER_SCOPE));
static_assert(TORCH_SCOPE_COUNT == int(at::RecordScope::NUM_SCOPES));
