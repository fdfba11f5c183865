// The input is a list of changes to a real ELF image, the vDSO, as a job could make them.
#include <elf.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "process/memory.h"
#include "process/module.h"

#define IMAGE_SIZE 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int memory = -1;
    if (memory < 0)
        memory = memfd_create("image", 0);
    struct module module;
    if (!memory_write(memory, 0, (void *)getauxval(AT_SYSINFO_EHDR), IMAGE_SIZE) ||
        !module_open(memory, 0, &module))
        abort();
    for (; size >= 3; data += 3, size -= 3)
        memory_write(memory, (data[0] | data[1] << 8) % IMAGE_SIZE, &data[2], 1);
    if (!module_open(memory, 0, &module))
        return 0;
    module_symbol(&module, "clock_gettime");
    module_tls_offset(&module);
    module.gnu_hash = 0;
    module_symbol(&module, "clock_gettime");
    return 0;
}
