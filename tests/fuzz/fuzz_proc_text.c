// The input stands for each of the files in /proc that a job can influence.
#include <string.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "host/cpu/threads.h"
#include "phrases.h"
#include "process/cgroup.h"
#include "process/identity.h"
#include "process/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const phrases[] = {"1000-2000 r-xp 00000000 08:01 7 ",
                                      "3000-9000 rw-p 00001000 08:01 8 ",
                                      "/usr/lib/libpython3.12.so",
                                      " (deleted)",
                                      "VLLM::Worker",
                                      "sglang::scheduler",
                                      "_DP",
                                      "_PP",
                                      "_TP",
                                      "2147483647",
                                      "RANK=",
                                      "SLURM_PROCID=",
                                      "torch.distributed.run",
                                      "\nNSpid:\t",
                                      "\nUid:\t",
                                      "7 (a) S ",
                                      "1 2 3 4 5 6 ",
                                      "4:memory:",
                                      "\\040"};

static char *copy_of(const uint8_t *data, size_t size)
{
    return memcpy(calloc(1, size + 1), data, size);
}

static void read_as_maps(char *text)
{
    SCOPED(maps) struct maps maps = {0};
    maps_parse(text, &maps);
    VECTOR_EACH (mapping, &maps.mappings)
        if (maps_at(&maps, mapping->start) != mapping ||
            maps_at(&maps, mapping->end - 1) != mapping)
            abort();
    maps_python(&maps);
}

static void read_as_cgroups(const char *text)
{
    SCOPED(memory) char *groups = strdup("0::/a/b\n"), *mounts = NULL;
    SCOPED(memory) char *own_groups = strdup(text), *own_mounts = strdup(text);
    struct cgroup group;
    if (asprintf(&mounts, "1 2 3 %s - cgroup2 x rw", text) > 0 &&
        cgroup_parse(groups, mounts, "memory", &group))
        while (cgroup_ascend(&group))
            if (strlen(group.folder) < group.mount_length)
                abort();
    cgroup_parse(own_groups, own_mounts, "memory", &group);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(buffer) struct buffer spelled = {0};
    data = (const uint8_t *)SPELL_OUT(&spelled, data, size, phrases);
    size = spelled.size;
    SCOPED(memory) char *text = copy_of(data, size);
    read_as_maps(copy_of(data, size));
    read_as_cgroups(text);
    proc_inner_id(text);
    thread_stat_parse(text);
    proc_number(text, "Uid", 0);
    title_rank(title_ranks(text),
               title_ranks_highest(title_ranks(text), title_ranks(text + size / 2)));
    int rank;
    environment_rank((struct strings){text, size}, &rank);
    environment_gpus((struct strings){text, size});
    free(command_text((struct strings){text, size}));
    command_has_name((struct strings){text, size}, "a.py");

    SCOPED(memory) char *command = calloc(1, sizeof("python") + size + 1);
    memcpy(stpcpy(command, "python") + 1, data, size);
    command_has_name((struct strings){command, sizeof("python") + size}, "a.py");
    command_is_launcher((struct strings){command, sizeof("python") + size});

    static const char devices[] = "LOCAL_RANK=2\0CUDA_VISIBLE_DEVICES=";
    SCOPED(memory) char *environment = calloc(1, sizeof(devices) + size);
    memcpy(mempcpy(environment, devices, sizeof(devices) - 1), data, size);
    environment_gpus((struct strings){environment, sizeof(devices) - 1 + size});
    return 0;
}
