#include "record/nodes/launcher.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/new_file.h"
#include "base/proc.h"
#include "record/launch/probe_file.h"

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
    if (fchmod(fd, 0644) != 0 || !file_write(fd, ray_hooks, strlen(ray_hooks)))
        return error_os(errno, "cannot write '%s'", path);
    return new_file_commit(&file);
}

struct error *launcher_prepare(enum launcher launcher, const char *self, const char *ticket)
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

bool is_ray_service(const struct target *target)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", target->pid);
    const char *command = target->command ?: "";
    // These two start workers, which do count.
    return strstr(command, "/ray/core/src/ray/raylet/") || strstr(command, "/setup_worker.py ") ||
           runs_ray_service(target->pid) || runs_ray_service(proc_number(status, "PPid", 0));
}
