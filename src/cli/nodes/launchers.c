// How each launcher is recognised, and made to start its processes through us.
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "base/words.h"
#include "cli/new_file.h"
#include "cli/nodes/nodes.h"
#include "record/launch/probe_file.h"
#include "record/launch/program.h"

#define MPI_LAUNCHERS "mpirun mpiexec orterun prterun"
#define RAY_MODULE "gputap_ray_hooks"

// Ray starts a worker that has a runtime_env through bash, which expands BASH_ENV and runs the file
// that it names. Tasks and actors inherit a job's env_vars beside their own.
static const char ray_hooks[] =
    "\"\"\"Adds BASH_ENV to a Ray job's env_vars, for gputap profile --multi-node-mode ray.\"\"\"\n"
    "import importlib, os, shlex\n"
    "\n"
    "def _former(variable):\n"
    "    module, _, name = os.environ.get('GPUTAP_' + variable, '').rpartition('.')\n"
    "    return module and getattr(importlib.import_module(module), name)\n"
    "\n"
    "def _traced(runtime_env):\n"
    "    variables = dict((runtime_env or {}).get('env_vars') or {})\n"
    "    command = os.environ['GPUTAP_RAY_COMMAND']\n"
    "    former = variables.get('BASH_ENV', '${BASH_ENV}')\n"
    "    if command not in former:\n"
    "        variables['BASH_ENV'] = '$(%s %s)' % (command, shlex.quote(former))\n"
    "    return {**(runtime_env or {}), 'env_vars': variables}\n"
    "\n"
    "def on_init(runtime_env):\n"
    "    hook = _former('RAY_RUNTIME_ENV_HOOK')\n"
    "    return _traced(hook(runtime_env) if hook else runtime_env)\n"
    "\n"
    "def on_submit(**arguments):\n"
    "    from ray.job_submission import JobSubmissionClient as Client\n"
    "    submit = Client.submit_job\n"
    "    def submit_traced(self, *, runtime_env=None, **rest):\n"
    "        return submit(self, runtime_env=_traced(runtime_env), **rest)\n"
    "    Client.submit_job = submit_traced\n"
    "    hook = _former('RAY_JOB_SUBMIT_HOOK')\n"
    "    if hook:\n"
    "        hook(**arguments)\n";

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

/** Puts the value before the variable's own, if it has one. */
static bool put_before(const char *name, const char *value, const char *separator)
{
    const char *former = getenv(name) ?: "";
    SCOPED(buffer) struct buffer text = {0};
    buffer_printf(&text, "%s%s%s", value, *former ? separator : "", former);
    return setenv(name, buffer_string(&text), 1) == 0 && !text.failed;
}

static bool put_hook(const char *name, const char *function)
{
    char kept[64];
    snprintf(kept, sizeof(kept), "GPUTAP_%s", name);
    const char *former = getenv(name) ?: "";
    return strcmp(former, function) == 0 ||
           (setenv(kept, former, 1) == 0 && setenv(name, function, 1) == 0);
}

/** Workers inherit the probe from 'ray start', unless their job sets LD_PRELOAD. */
static bool put_shell_startup(const char *command)
{
    SCOPED(buffer) struct buffer text = {0};
    buffer_printf(&text, "$(%s \"$GPUTAP_BASH_ENV\")", command);
    return put_hook("BASH_ENV", buffer_string(&text)) && !text.failed;
}

/** Beside the probe, where it stays for processes that outlive us. */
static struct error *write_ray_hooks(char folder[PATH_MAX])
{
    SCOPED(fd) int hold = -1;
    struct error *error = probe_file_get(folder, &hold);
    if (error)
        return error;
    *strrchr(folder, '/') = '\0';
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/" RAY_MODULE ".py", folder);
    SCOPED(memory) char *old = proc_read(NULL, "%s", path);
    if (old && strcmp(old, ray_hooks) == 0)
        return NULL;
    SCOPED(new_file) struct new_file file = {0};
    if ((error = new_file_open(path, true, &file)))
        return error;
    SCOPED(fd) int fd = file.fd;
    if (fchmod(fd, 0644) != 0 ||
        write(fd, ray_hooks, strlen(ray_hooks)) != (ssize_t)strlen(ray_hooks))
        return error_os(errno, "cannot write '%s'", path);
    return new_file_commit(&file);
}

struct error *nodes_prepare_launcher(enum launcher launcher, const char *self, const char *ticket)
{
    if (self[strcspn(self, " \t\n\"'`$\\;&|<>(){}*?[#")])
        return error_new(ERROR_UNSUPPORTED,
                         "launchers take a path such as '%s' apart; move gputap to one without "
                         "blanks or a shell's special characters",
                         self);
    SCOPED(buffer) struct buffer text = {0};
    buffer_printf(&text, "%s node %s %s", self, launcher == LAUNCHER_MPIRUN ? "join" : "shell",
                  ticket);
    const char *command = buffer_string(&text);
    if (text.failed)
        return error_no_memory();
    if (launcher == LAUNCHER_MPIRUN) // up to version 4, and from 5
        return put_before("OMPI_MCA_orte_fork_agent", command, " ") &&
                       put_before("PRTE_MCA_odls_base_exec_agent", command, " ")
                   ? NULL
                   : error_no_memory();
    if (launcher == LAUNCHER_RAY_START)
        return put_shell_startup(command) ? NULL : error_no_memory();
    char folder[PATH_MAX];
    struct error *error = write_ray_hooks(folder);
    if (error)
        return error;
    return setenv("GPUTAP_RAY_COMMAND", command, 1) == 0 && put_before("PYTHONPATH", folder, ":") &&
                   put_hook("RAY_RUNTIME_ENV_HOOK", RAY_MODULE ".on_init") &&
                   put_hook("RAY_JOB_SUBMIT_HOOK", RAY_MODULE ".on_submit")
               ? NULL
               : error_no_memory();
}

static bool runs_ray_service(pid_t pid)
{
    static const char *const places[] = {"/ray/core/src/ray/gcs/", "/ray/dashboard/",
                                         "/ray/autoscaler/",       "/log_monitor.py",
                                         "/runtime_env/agent/",    "ray.util.client.",
                                         "ray-dashboard-",         "ray::DashboardAgent",
                                         "ray::RuntimeEnvAgent",   "/ray_process_reaper.py"};
    size_t size = 0;
    SCOPED(memory) char *command = proc_read(&size, "/proc/%d/cmdline", pid);
    // A program or script is among the first words; the raylet's later ones name services too.
    const char *word = command;
    for (int i = 0; i < 4 && command && word < command + size; i++, word += strlen(word) + 1)
        for (size_t j = 0; j < COUNT_OF(places); j++)
            if (strstr(word, places[j]))
                return true;
    return false;
}

bool node_is_ray_service(const struct target *target)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", target->pid);
    const char *command = target->command ?: "";
    // These two start workers, which do count.
    return strstr(command, "/ray/core/src/ray/raylet/") || strstr(command, "/setup_worker.py ") ||
           runs_ray_service(target->pid) || runs_ray_service(proc_number(status, "PPid", 0));
}
