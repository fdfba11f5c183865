#include "process/identity.h"

#include <limits.h>
#include <string.h>

#include "base/proc.h"
#include "base/words.h"

#define MAX_RANK_DIGITS 7

static bool is_path_to(const char *path, const char *name)
{
    return strcmp(path, name) == 0 || strcmp(basename(path), name) == 0;
}

static const char *next_word(struct strings command, const char *word)
{
    word += strlen(word) + 1;
    return word < command.bytes + command.size ? word : NULL;
}

/** The script or module that follows an interpreter's options, or NULL. */
static const char *find_script(struct strings command)
{
    const char *word = command.bytes;
    while (word && (word = next_word(command, word)) && *word == '-') {
        const char *option = word[1] == '-' ? NULL : strpbrk(word, "cmWX");
        if (!option)
            continue;
        if (*option == 'c')
            return NULL;
        const char *value = option + 1;
        if (!*value)
            value = word = next_word(command, word);
        if (*option == 'm')
            return value;
    }
    return word;
}

bool command_has_name(struct strings command, const char *name)
{
    if (!command.size)
        return false;
    const char *first = command.bytes;
    size_t length = strlen(name);
    // Some titles are padded with blanks.
    if (is_path_to(first, name) ||
        (strncmp(first, name, length) == 0 && !first[length + strspn(first + length, " ")]))
        return true;
    if (!starts_with(basename(first), "python"))
        return false;
    const char *script = find_script(command);
    return script && is_path_to(script, name);
}

const char *const launcher_names[] = {"torchrun",
                                      "torch.distributed.run",
                                      "torch.distributed.launch",
                                      "ft_launcher",
                                      "deepspeed",
                                      "deepspeed.launcher.launch",
                                      "accelerate",
                                      "mpirun",
                                      "mpiexec",
                                      "orted",
                                      "prted",
                                      "prterun",
                                      "hydra_pmi_proxy",
                                      "srun",
                                      NULL};

bool command_is_launcher(struct strings command)
{
    for (const char *const *name = launcher_names; *name; name++)
        if (command_has_name(command, *name))
            return true;
    return false;
}

char *command_text(struct strings command)
{
    size_t size = command.size;
    while (size && (command.bytes[size - 1] == '\0' || command.bytes[size - 1] == ' '))
        size--;
    char *text = calloc(1, size + 1);
    for (size_t i = 0; text && i < size; i++)
        text[i] = command.bytes[i] ? command.bytes[i] : ' ';
    return text;
}

static int parse_rank(const char *text, const char *endings)
{
    size_t digits = text ? strspn(text, "0123456789") : 0;
    if (!digits || digits > MAX_RANK_DIGITS || !strchr(endings, text[digits]))
        return -1;
    return strtol(text, NULL, 10);
}

static int title_part(const char *title, const char *label)
{
    const char *part = strstr(title, label);
    return part ? parse_rank(part + strlen(label), "_ ") : -1;
}

struct title_ranks title_ranks(const char *title)
{
    const char *role = strstr(title, "::");
    if (!role || strchr(title, '/'))
        role = "";
    return (struct title_ranks){title_part(role, "_DP"), title_part(role, "_PP"),
                                title_part(role, "_TP")};
}

struct title_ranks title_ranks_highest(struct title_ranks a, struct title_ranks b)
{
    return (struct title_ranks){MAX(a.data, b.data), MAX(a.pipeline, b.pipeline),
                                MAX(a.tensor, b.tensor)};
}

int title_rank(struct title_ranks own, struct title_ranks highest)
{
    if (own.tensor < 0 && own.pipeline < 0 && own.data < 0)
        return -1;
    int64_t tensor_size = MAX(highest.tensor, 0) + 1, pipeline_size = MAX(highest.pipeline, 0) + 1;
    int64_t stage = MAX(own.data, 0) * pipeline_size + MAX(own.pipeline, 0);
    return stage < INT_MAX / tensor_size ? stage * tensor_size + MAX(own.tensor, 0) : -1;
}

enum rank_origin environment_rank(struct strings environment, int *rank)
{
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *rank = parse_rank(proc_variable(environment.bytes, environment.size, names[i]), "");
        if (*rank >= 0)
            return i == 0 ? RANK_FROM_LAUNCHER : RANK_FROM_SCHEDULER;
    }
    return RANK_UNKNOWN;
}

static int local_rank(struct strings environment)
{
    static const char *const names[] = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                                        "MPI_LOCALRANKID", "SLURM_LOCALID"};
    int rank = -1;
    for (size_t i = 0; rank < 0 && i < COUNT_OF(names); i++)
        rank = parse_rank(proc_variable(environment.bytes, environment.size, names[i]), "");
    return rank;
}

static uint64_t gpu_bit(int gpu)
{
    return gpu < MOST_GPUS ? UINT64_C(1) << gpu : 0;
}

uint64_t environment_gpus(struct strings environment)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                        "ROCR_VISIBLE_DEVICES"};
    const char *list = NULL;
    for (size_t i = 0; !list && i < COUNT_OF(names); i++)
        list = proc_variable(environment.bytes, environment.size, names[i]);
    int local = local_rank(environment);
    if (!list)
        return local < 0 ? ANY_GPU : gpu_bit(local);
    if (strstr(list, "GPU-") || strstr(list, "MIG-")) // UUIDs, whose numbers only the driver knows
        return ANY_GPU;
    uint64_t visible = 0;
    // As for CUDA, an entry such as -1 ends the list.
    for (int place = 0, gpu; (gpu = parse_rank(list + strspn(list, " "), ", ")) >= 0; place++) {
        if (place == local)
            return gpu_bit(gpu);
        visible |= gpu_bit(gpu);
        list = strchrnul(list, ',');
        list += *list == ',';
    }
    return visible;
}
