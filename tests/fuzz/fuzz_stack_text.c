// What /proc says of a thread, and the names in a symbol table.
#include "base/cleanup.h"
#include "host/stacks/kernel_symbols.h"
#include "phrases.h"
#include "process/stacks/blocked_call.h"
#include "process/stacks/function_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const phrases[] = {"_ZN2at6native",
                                      "_ZZ1fIiEvT_ENKUlvE_clEv",
                                      "12_GLOBAL__N_1",
                                      "3addIfEEvT_",
                                      "ltEv",
                                      "lsEi",
                                      "40aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
                                      "IPFviEE",
                                      ".cold",
                                      "202 0x1 0x80 0x0 0x0 0x0 0x0 ",
                                      "0x7ffd0000 0x7f000000\n",
                                      "[<0>] do_wait+0x1/0x2\n",
                                      "ffffffff81000000 T "};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(buffer) struct buffer spelled = {0};
    SCOPED(memory) char *text = strdup(SPELL_OUT(&spelled, data, size, phrases));
    SCOPED(memory) char *symbol = strdup(text);
    struct task_call call;
    char name[8];
    if (task_parse_call(text, &call) == TASK_AT_REST)
        blocked_call_name(&call, name, sizeof(name));
    SCOPED(vector) kernel_frames frames = {0};
    task_parse_kernel_stack(text, &frames);
    SCOPED(buffer) struct buffer plain = {0};
    function_name_append(&plain, symbol);
    SCOPED(file) FILE *file = fmemopen(spelled.data, spelled.size, "r");
    struct kernel_symbols symbols = {0};
    if (file)
        kernel_symbols_parse(&symbols, file);
    VECTOR_EACH (known, &symbols.by_address)
        buffer_text(&plain, kernel_symbols_name(&symbols, known->address));
    kernel_symbols_free(&symbols);
    return 0;
}
