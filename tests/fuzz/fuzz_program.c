// The input stands for a command's file, whether ELF or a script, and for the list of -e.
#include <elf.h>
#include <string.h>
#include <sys/mman.h>

#include "record/launch/environment.h"
#include "record/launch/program.h"
#include "record/probe_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_program(const void *head, size_t head_size, const uint8_t *data, size_t size)
{
    SCOPED(fd) int fd = memfd_create("program", 0);
    if (write(fd, head, head_size) < 0 || write(fd, data, size) < 0)
        abort();
    char command[32], found[PATH_MAX];
    snprintf(command, sizeof(command), "/proc/self/fd/%d", fd);
    program_find(command, ":/nowhere", found);
}

static void read_as_variables(const uint8_t *data, size_t size)
{
    SCOPED(memory) char *list = NULL;
    if (asprintf(&list, "LD_PRELOAD=%.*s", (int)size, data) < 0)
        abort();
    static char *few[] = {"A=1", "CUDA_INJECTION64_PATH=/libgputap-probe-0.so", "odd", NULL};
    environ = few;
    struct environment environment = {0};
    struct environment_request request = {(const char *[]){list, NULL}, "/probe", "@", true, true};
    if (environment_make(&request, &environment) ||
        !strstr(environment_get(environment.all.items, "LD_PRELOAD"), "/probe"))
        abort();
    environment_free(&environment);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_program("#!", 2, data, size);
    read_as_program(probe_image(&(size_t){0}), offsetof(Elf64_Ehdr, e_shoff), data, size);
    read_as_variables(data, size);
    return 0;
}
