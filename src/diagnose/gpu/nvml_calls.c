#include "diagnose/gpu/nvml_calls.h"

#include <string.h>

bool nvml_answered(struct gpu_survey *gpu, int status)
{
    switch (status) {
    case ML_OK:
        return true;
    case ML_BAD_ARGUMENT:
    case ML_NOT_SUPPORTED:
    case ML_NO_PERMISSION:
    case ML_NOT_FOUND:
    case ML_TOO_SMALL:
    case ML_NO_FUNCTION:
    case ML_NO_DATA:
    case ML_OTHER_VERSION:
    case ML_DEPRECATED:
        if (gpu->is_open)
            return false;
    }
    bool was_grave = gpu->failure.status == ML_GPU_LOST;
    if (!gpu->failure.call ||
        (!was_grave && (status == ML_GPU_LOST || status == ML_RESET_REQUIRED))) {
        gpu->failure.call = gpu->scout.call;
        gpu->failure.status = status;
        snprintf(gpu->failure.text, sizeof(gpu->failure.text), "%s", nvml.nvmlErrorString(status));
    }
    return false;
}

int64_t nvml_field(struct gpu_survey *gpu, uint32_t id, uint32_t scope)
{
    struct ml_field field = {.id = id, .scope = scope};
    if (!ASK(gpu, nvmlDeviceGetFieldValues, gpu->handle, 1, &field) || field.status != ML_OK)
        return UNKNOWN;
    return field.type == ML_VALUE_UINT32   ? (int64_t)field.uint32
           : field.type == ML_VALUE_UINT64 ? MAX((int64_t)field.uint64, UNKNOWN)
                                           : UNKNOWN;
}

static void add_user(struct gpu_survey *gpu, const struct ml_process *process)
{
    size_t i = 0;
    while (i < gpu->user_count && gpu->users[i].pid != (pid_t)process->pid)
        i++;
    if (i == MAX_GPU_USERS)
        return;
    struct gpu_user *user = &gpu->users[i];
    user->memory = MAX((int64_t)process->memory, UNKNOWN);
    if (i < gpu->user_count)
        return;
    user->pid = (pid_t)process->pid;
    user->first = process_use_read(user->pid);
    gpu->user_count++;
}

static bool list_users(struct gpu_survey *gpu, const char *name, nvml_lister *list)
{
    struct nvml_users users;
    scout_enter(&gpu->scout, name);
    if (!list || !nvml_answered(gpu, nvml_users(list, gpu->handle, &users)) ||
        users.count > MAX_GPU_USERS)
        return false;
    for (size_t i = 0; i < users.count; i++)
        add_user(gpu, &users.items[i]);
    return true;
}

#define LIST_USERS(gpu, function) list_users(gpu, #function, nvml.function)

void nvml_list_users(struct gpu_survey *gpu)
{
    gpu->users_are_known |= LIST_USERS(gpu, nvmlDeviceGetComputeRunningProcesses_v3);
    LIST_USERS(gpu, nvmlDeviceGetGraphicsRunningProcesses_v3);
    LIST_USERS(gpu, nvmlDeviceGetMPSComputeRunningProcesses_v3);
}
