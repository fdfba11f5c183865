"""A launched program behaves as it does alone."""

import os
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
from harness import CACHE, PATIENCE, WORKLOADS, needs_root, python, stats, wait_until
from launching import compiled, profile, profiling, script
from loading import CONFINE, old_sysroot, status_field

JEMALLOC = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/libjemalloc.so.2"
EVERYTHING = ("-t", "gpu,torch,pystack,nvtx,memory,osrt", "--trace-fork-before-exec")

FORKING = r"""
    #include <errno.h>
    #include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(void)
    {
        int status = errno;
        printf("errno %d, %s\n", status, getenv("CHECK_DLERROR") ? dlerror() : "");
        fflush(NULL);
        for (int i = 0; i < 3; i++) {
            if (!fork())
                exit(strlen(strdup("seven!!")));
            wait(&status);
            free(malloc(1 << 20));
        }
        printf("child %d\n", WEXITSTATUS(status));
        return 0;
    }
"""


def as_alone(*command, options=EVERYTHING, env=None):
    """Checks that the output and status are the same under gputap. Returns that run."""
    env = {**os.environ, **(env or {})}
    alone = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=env)
    assert (alone.returncode, bool(alone.stdout)) == (0, True), alone.stderr
    # Apart from what gputap itself writes there.
    merged = ("sh", "-c", 'exec "$@" 2>job.err', "sh", *command)
    launched = profile("-f", *options, *merged, env=env)
    assert (launched.stdout, Path("job.err").read_text()) == (alone.stdout, alone.stderr)
    return launched


def test_without_pthread():
    as_alone(compiled(FORKING, "-ldl"), env={"CHECK_DLERROR": "1"})


def test_without_pthread_on_glibc_2_17():
    system = old_sysroot()
    loader = next((system / "lib64").glob("ld-linux-*"))
    flags = [f"--sysroot={system}", f"-B{system}/usr/lib64", f"-L{system}/usr/lib64", "-ldl"]
    program = compiled(FORKING, *flags)
    as_alone(loader, "--library-path", system / "lib64", program)


def test_with_jemalloc_linked():
    as_alone(compiled(FORKING, "-ldl", JEMALLOC), options=(*EVERYTHING, "--heap-memory-usage"))


def test_with_jemalloc_preloaded():
    source = """
        import ctypes, os
        def allocated():
            count, size = ctypes.c_uint64(), ctypes.c_size_t(8)
            mallctl = ctypes.CDLL(None).mallctl
            mallctl(b"thread.allocated", ctypes.byref(count), ctypes.byref(size), None, 0)
            return count.value
        before, block = allocated(), bytearray(1 << 24)
        print(allocated() - before >> 24, os.wait()[1] if os.fork() else os._exit(0))
    """
    done = as_alone(*script(source), env={"LD_PRELOAD": JEMALLOC})
    assert done.stdout == "1 0\n"
    assert "allocated" in {row["name"] for row in stats(done.trace, "python")}


def test_with_address_sanitizer():
    as_alone(
        compiled(FORKING, "-ldl", "-fsanitize=address"), env={"ASAN_OPTIONS": "detect_leaks=0"}
    )


def test_tensorflow_in_eager_mode():
    source = """
        import tensorflow as tf
        weight = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
        def train():
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(weight @ weight)
            weight.assign_sub(0.5 * tape.gradient(loss, weight))
        train()
        print(tf.executing_eagerly(), weight.numpy().tolist())
    """
    done = profile(*script(source, CACHE / "tensorflow" / "bin" / "python"))
    assert done.stdout == "True [[-2.5, -3.5], [-1.5, -2.5]]\n"
    assert {row["name"]: row["count"] for row in stats(done.trace, "python")}["train"] == 1


def test_torch_profiler_keeps_its_trace_and_so_do_we():
    trace = profile(python("torch-oldest"), WORKLOADS / "torch_profiled.py", "own.json").trace
    own = Path("own.json").read_text()
    assert own.count('"aten::addmm"') == own.count(': train_step"') == 3
    assert {row["name"]: row["count"] for row in stats(trace, "ops")}["aten::addmm"] == 3


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_shells_descriptors(shell):
    lines = [
        f"echo >&{fd} || echo closed; exec {fd}>f{fd}; echo {fd} >&{fd}" for fd in range(3, 10)
    ]
    as_alone(shell, "-c", "; ".join([*lines, "(cat f?)"]))


def test_the_lowest_descriptors_are_free_and_all_may_be_closed():
    source = """
        import os
        print([os.open("/dev/null", os.O_RDONLY) for _ in range(200)] == list(range(3, 203)))
        os.closerange(3, 2**16)
        for fd in range(3, 1024):
            os.dup2(1, fd)
        if not os.fork():
            os._exit(not all(os.fstat(fd) for fd in range(3, 1024)))
        print(os.wait()[1])
    """
    as_alone("sh", "-c", 'ulimit -n 1024; exec "$@"', "sh", *script(source))


def test_low_limits():
    as_alone("sh", "-c", "ulimit -n 8; /bin/echo files; ulimit -f 100; /bin/echo size")


@needs_root
@pytest.mark.parametrize(
    "wrapper",
    [
        "unshare -Ur",
        "unshare -Urpf --mount-proc",
        "nsenter --mount=/proc/self/ns/mnt",
        "setpriv --reuid=0 --regid=0 --clear-groups",
    ],
)
def test_calls_that_need_a_single_thread(wrapper):
    done = as_alone(*wrapper.split(), *script("def inner(): print('in')\ninner()"))
    assert "inner" in {row["name"] for row in stats(done.trace, "python")}


@needs_root
def test_changing_user_while_keeping_capabilities():
    as_alone("setpriv", "--reuid=65534", "--regid=65534", "--init-groups", "id")


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
@pytest.mark.parametrize("threads", [0, 1])
def test_fork_warns_only_of_the_jobs_own_threads(version, threads):
    source = f"""
        import _thread, os, time, warnings
        for _ in range({threads}):
            _thread.start_new_thread(time.sleep, (1000,))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            os.fork() or os._exit(0)
        print(len(caught))
    """
    assert profile(*script(source, python(version))).stdout == f"{threads}\n"


@pytest.mark.parametrize("action", ["kill", "errno"])
def test_a_sandbox_that_forbids_sockets(action):
    sandbox = (CONFINE, action, "socket")
    opening = subprocess.run(
        [*sandbox, *script("import socket; socket.socket()")], capture_output=True
    )
    assert opening.returncode
    as_alone(*sandbox, "/bin/echo", "confined")


@pytest.mark.parametrize("fate", [signal.SIGSTOP, signal.SIGKILL])
def test_children_start_when_the_supervisor_does_not_answer(start, fate):
    # Each would take 5 s if it waited, which is more than the test's patience in all.
    loop = "echo ready; read line; for i in $(seq 50); do /bin/true; done 2>&1; echo done $?"
    job = start(*profiling("sh", "-c", loop))
    job.expect("ready")
    os.kill(job.pid, fate)
    wait_until(lambda: status_field(job.pid, "State")[0] in "TZ")
    job.send("go")
    job.expect("done")
    assert job.lines == ["ready", "done 0"]
