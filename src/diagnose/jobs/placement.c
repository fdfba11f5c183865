#include "diagnose/jobs/placement.h"

#include "base/proc.h"
#include "base/words.h"
#include "trace/model.h"

#define MAX_DIGITS 7

static const char *text_of(struct strings environment, const char *name)
{
    const char *value = proc_variable(environment.bytes, environment.size, name);
    return value && *value ? value : NULL;
}

static int number_of(struct strings environment, const char *name)
{
    const char *value = name ? text_of(environment, name) : NULL;
    size_t digits = value ? strspn(value, "0123456789") : 0;
    return digits && digits <= MAX_DIGITS && !value[digits] ? strtol(value, NULL, 10) : UNKNOWN;
}

/** In environment_rank's order, so that all numbers come from whoever gave the rank. */
static const struct convention {
    const char *rank, *world_size, *local_rank, *local_size, *local_ranks;
} conventions[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", NULL},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", NULL},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "SLURM_GTIDS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_GTIDS"},
};

struct placement placement_of(struct strings environment)
{
    const struct convention *used = conventions;
    for (size_t i = COUNT_OF(conventions); i-- > 0;)
        if (number_of(environment, conventions[i].rank) != UNKNOWN)
            used = &conventions[i];
    struct placement placement = {
        .local_rank = number_of(environment, used->local_rank),
        .world_size = number_of(environment, used->world_size),
        .local_size = number_of(environment, used->local_size),
        .run_id = text_of(environment, "TORCHELASTIC_RUN_ID"),
        .master_address = text_of(environment, "MASTER_ADDR"),
        .master_port = text_of(environment, "MASTER_PORT"),
        .slurm_job = text_of(environment, "SLURM_JOB_ID"),
        .slurm_step = text_of(environment, "SLURM_STEP_ID"),
        .slurm_name = text_of(environment, "SLURM_JOB_NAME"),
        .local_ranks = used->local_ranks ? text_of(environment, used->local_ranks) : NULL,
        .host_name = text_of(environment, "HOSTNAME"),
        .is_in_kubernetes = text_of(environment, "KUBERNETES_SERVICE_HOST"),
    };
    placement.origin = environment_rank(environment, &placement.rank);
    if (placement.local_size == UNKNOWN && used == conventions)
        placement.local_size = number_of(environment, "LOCAL_SIZE"); // DeepSpeed
    if (placement.run_id && strcmp(placement.run_id, "none") == 0)
        placement.run_id = NULL;
    return placement;
}

bool placement_is_loopback(const struct placement *placement)
{
    const char *address = placement->master_address ?: "";
    return starts_with(address, "127.") || is_listed(address, strlen(address), "localhost ::1");
}

char *pod_name_in(const char *folder, const char *uid)
{
    const char *first = strchr(folder, '_'), *last = strrchr(folder, '_');
    return first != last && strcmp(last + 1, uid) == 0 ? strndup(first + 1, last - first - 1)
                                                       : NULL;
}
