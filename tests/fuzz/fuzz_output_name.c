// Any pattern gives a name or an error, as its check foretold.
#include <stdint.h>
#include <string.h>

#include "record/files/output_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *const environment[] = {"A=%i", "%i=b", "EMPTY=", NULL};
    SCOPED(memory) char *pattern = strndup((const char *)data, size);
    SCOPED(memory) char *name = NULL;
    SCOPED(error) struct error *refusal = output_pattern_check(pattern, environment);
    SCOPED(error)
    struct error *error =
        output_name(pattern, &(struct output_facts){.environment = environment}, &name);
    if (!refusal != !error || (!error && !*name))
        abort();
    return 0;
}
