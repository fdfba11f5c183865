// Environments, control groups and the kubelet's folder names.
#include "base/bytes.h"
#include "base/cleanup.h"
#include "diagnose/jobs/placement.h"
#include "process/pod_cgroup.h"

static const char *const starts[] = {
    "",
    "RANK=",
    "WORLD_SIZE=",
    "LOCAL_RANK=",
    "LOCAL_SIZE=",
    "PMI_RANK=",
    "SLURM_GTIDS=",
    "MASTER_ADDR=",
    "ml_job_",
    "0::/kubepods-pod0b8e7c52_6f1d_4a39_9d55_3c2f8a7",
    "1:cpu:/../pod0b8e7c52-6f1d-4a39-9d55-3c2f8a7e41b6/",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(buffer) struct buffer text = {0};
    for (struct scanner input = {data, size, false}; input.left && !input.failed;) {
        buffer_text(&text, starts[scan_varint(&input) % COUNT_OF(starts)]);
        const char *value = scan_text(&input);
        buffer_append(&text, value, strlen(value) + 1);
    }
    char *first = (char *)buffer_string(&text);
    struct placement placement = placement_of((struct strings){first, text.size});
    if (placement.rank < -1 || placement.world_size < -1 || placement.local_size < -1)
        abort();
    placement_is_loopback(&placement);
    struct pod_cgroup group;
    if (pod_cgroup_parse(first, &group) != (strlen(group.uid) >= 32) || strchr(group.uid, '_'))
        abort();
    free(pod_name_in(first, group.uid));
    return 0;
}
