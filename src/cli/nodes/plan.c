// Which launcher a command is, and whether the options suit it.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/words.h"
#include "cli/nodes/nodes.h"
#include "record/launch/program.h"

#define MPI_LAUNCHERS "mpirun mpiexec orterun prterun"

static bool is_named(const char *command, const char *names)
{
    const char *name = basename(command);
    return is_listed(name, strcspn(name, "."), names);
}

static bool is_open_mpi(const char *command)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    int failure = posix_spawnp(&child, command, &actions, NULL,
                               (char *[]){(char *)command, "--version", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    SCOPED(file) FILE *output = fdopen(ends[0], "r");
    char text[4096] = "";
    if (output)
        (void)!fread(text, 1, sizeof(text) - 1, output);
    if (!failure)
        waitpid(child, NULL, 0);
    // One that cannot be run is reported as any command is.
    return failure || strstr(text, "Open MPI") || strstr(text, "OpenRTE") || strstr(text, "PRRTE");
}

static struct error *plan_mpirun(const char *command)
{
    if (!is_named(command, MPI_LAUNCHERS))
        return error_new(ERROR_USAGE,
                         "--multi-node-mode mpirun needs a command that starts with mpirun or "
                         "mpiexec, not '%s'; with another launcher, put 'gputap profile' after it",
                         command);
    if (!is_open_mpi(command))
        return error_new(ERROR_USAGE,
                         "'%s' is not Open MPI's; put 'gputap profile' after it, without "
                         "--multi-node-mode, for a trace of each rank",
                         command);
    return NULL;
}

/** Among the options, which end at '--'. */
static bool has_word(char **words, const char *word)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, word) == 0)
            return true;
    return false;
}

static bool may_run_python(const char *command)
{
    char path[PATH_MAX] = "";
    program_find(command, getenv("PATH"), path); // a script gives its interpreter
    const char *names[] = {command, path};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(basename(names[i]), "python") ||
            is_named(names[i], "sh bash dash zsh env uv pixi"))
            return true;
    return false;
}

static struct error *plan_ray(const struct capture_request *request, struct launch_plan *out)
{
    char **command = request->operands;
    bool is_ray = is_named(*command, "ray");
    if (!is_ray && may_run_python(*command) &&
        !is_named(*command, MPI_LAUNCHERS " torchrun deepspeed"))
        *out = (struct launch_plan){LAUNCHER_RAY_DRIVER, false};
    else if (is_ray && has_word(command, "job") && has_word(command, "submit"))
        *out = (struct launch_plan){LAUNCHER_RAY_SUBMIT, has_word(command, "--no-wait")};
    else if (is_ray && has_word(command, "start"))
        *out = (struct launch_plan){LAUNCHER_RAY_START, !has_word(command, "--block")};
    else
        return error_new(
            ERROR_USAGE,
            "--multi-node-mode ray takes a Python or shell script, 'ray job submit' or "
            "'ray start', and this '%s' is none; leave the option out",
            *command);
    VECTOR_EACH (word, &request->words)
        if (*word && starts_with(*word, "--kill=") && request->kill_signal &&
            out->launcher != LAUNCHER_RAY_DRIVER)
            return error_new(ERROR_USAGE,
                             "Ray would restart the workers that --kill ends; leave it "
                             "out, and use 'ray job stop'");
    return NULL;
}

struct error *nodes_plan(const struct capture_request *request, struct launch_plan *out)
{
    if (request->session)
        return error_new(ERROR_USAGE, "a session is of one node; leave out --session-new or "
                                      "--multi-node-mode");
    *out = (struct launch_plan){LAUNCHER_MPIRUN, false};
    return request->node_mode == NODES_RAY ? plan_ray(request, out)
                                           : plan_mpirun(request->operands[0]);
}
