// Any text is a kernel's name, and has a short one and a class.
#include "analysis/gpu/kernel_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(memory) char *name = strndup(size ? (const char *)data : "", size);
    SCOPED(buffer) struct buffer scratch = {0};
    if (!name)
        return 0;
    size_t short_size = strlen(kernel_short_name(name, &scratch));
    if (short_size > strlen(name) + 1 || (*name && !short_size))
        abort();
    if (kernel_class_of(name) == KERNEL_COMM && kernel_tensor_core_use(name) != TENSOR_CORE_NO)
        abort();
    return 0;
}
