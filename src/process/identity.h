// What a process's command line and environment say about it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The bytes of /proc/PID/cmdline or environ, with a NUL after the last. */
struct strings {
    char *bytes;
    size_t size;
};

/** Whether `name` is the program, with or without its path, its Python script, or its title. */
bool command_has_name(struct strings command, const char *name);

/** torchrun and the other programs that are known only to start ranks. Ends with NULL. */
extern const char *const launcher_names[];

bool command_is_launcher(struct strings command);

/** The words with blanks between them, for the caller to free; NULL when out of memory. */
char *command_text(struct strings command);

/** The numbers in a title such as VLLM::Worker_PP1_TP0 or sglang::scheduler_DP1_TP3. */
struct title_ranks {
    int data, pipeline, tensor; // -1 where the title has none
};

struct title_ranks title_ranks(const char *title);
struct title_ranks title_ranks_highest(struct title_ranks a, struct title_ranks b);

/** A title counts within each kind of parallelism; `highest` is over the siblings. -1 if none. */
int title_rank(struct title_ranks own, struct title_ranks highest);

enum rank_origin {
    RANK_UNKNOWN,
    RANK_FROM_SCHEDULER, // Slurm or MPI, whose task may be a launcher
    RANK_FROM_TITLE,
    RANK_FROM_LAUNCHER,
};

/** *rank is -1 if unknown. */
enum rank_origin environment_rank(struct strings environment, int *rank);

#define MOST_GPUS 64
#define ANY_GPU UINT64_MAX

/** A bit for each of the host's GPUs: the visible ones, or that of its local rank among them. */
uint64_t environment_gpus(struct strings environment);
