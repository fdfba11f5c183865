"""Jobs in other namespaces, and in real containers."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import WORKLOADS, needs_root, python, wait_until
from loading import (
    ECHO,
    assert_echoes,
    assert_recorded_echo,
    attach,
    children,
    old_sysroot,
    probe_threads,
    ready,
    refusal,
)

pytestmark = needs_root


def allow_like_docker():
    """An allow list that answers the rest with errors, and treats clone as Docker's does."""
    macros = subprocess.check_output(
        ["cc", "-dM", "-E", "-include", "sys/syscall.h", "-"], input=b""
    )
    calls = set(re.findall(r"__NR_(\w+)", macros.decode()))
    calls -= {"clone", "clone3", "mount", "setns", "unshare", "bpf", "ptrace", "perf_event_open"}
    no_namespaces = {"index": 0, "value": 0x7E020000, "valueTwo": 0, "op": "SCMP_CMP_MASKED_EQ"}
    return {
        "defaultAction": "SCMP_ACT_ERRNO",
        "syscalls": [
            {"names": sorted(calls), "action": "SCMP_ACT_ALLOW"},
            {"names": ["clone"], "action": "SCMP_ACT_ALLOW", "args": [no_namespaces]},
            {"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38},
        ],
    }


def bind(source, destination):
    return {"source": str(source), "destination": destination, "options": ["rbind", "ro"]}


@pytest.fixture
def container(start, tmp_path):
    """Starts runc on a read-only root with glibc 2.17 and a stripped Python, as a plain user."""
    runc = ("runc", "--root", tmp_path / "state")
    name = f"gputap-test-{os.getpid()}"

    def run(proc):
        program = tmp_path / "rootfs" / "opt" / "snake" / "bin" / "python3"
        program.parent.mkdir(parents=True)
        subprocess.run(["strip", "-o", program, python("3.12")], check=True)
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs", "readonly": True},
            "process": {
                "args": ["/opt/snake/bin/python3", "-S", "/job/echo.py"],
                "user": {"uid": 1000, "gid": 1000},
                "cwd": "/",
                "noNewPrivileges": True,
            },
            "mounts": [
                {"type": "proc", "source": "proc", "destination": "/proc"}
                if proc == "own"
                else bind("/proc", "/proc"),
                bind(old_sysroot() / "lib64", "/lib64"),
                bind(old_sysroot() / "lib64", "/lib"),
                bind(python("3.12").parents[1] / "lib", "/opt/snake/lib"),
                bind(WORKLOADS, "/job"),
            ],
            "linux": {
                "namespaces": [{"type": kind} for kind in ("pid", "mount", "ipc", "network")],
                "seccomp": allow_like_docker(),
            },
        }
        Path("config.json").write_text(json.dumps(config))
        job = ready(start(*runc, "run", "--pid-file", tmp_path / "pid", name))
        return job, int(wait_until(lambda: Path("pid").exists() and Path("pid").read_text()))

    yield run
    subprocess.run([*runc, "delete", "--force", name], check=True)


def assert_both_pids(summary, pid, inner):
    assert [(row["pid"], row["container_pid"]) for row in summary["processes"]] == [(pid, inner)]
    assert_recorded_echo()


@pytest.mark.parametrize("proc", ["own", "host"])
def test_runc(container, proc):
    job, pid = container(proc)
    assert not Path(os.readlink(f"/proc/{pid}/exe")).exists()
    files = sorted(Path("rootfs").rglob("*"))
    assert_both_pids(attach(pid), pid, 1)
    assert sorted(Path("rootfs").rglob("*")) == files
    assert_echoes(job)


def test_a_runtimes_filter_is_trusted_where_it_cannot_be_read(container):
    job, pid = container("own")
    assert_both_pids(attach(pid, prefix=("setpriv", "--bounding-set=-sys_admin")), pid, 1)
    assert_echoes(job)


def test_user_pid_and_mount_namespaces(start):
    job = ready(start("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", *ECHO))
    (pid,) = children(job.pid)
    assert_both_pids(attach(pid), pid, 1)
    assert_echoes(job)


def test_a_job_without_proc_is_told_to_mount_it(start):
    hide = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh")
    job = ready(start(*hide, *ECHO))
    assert "(No such file or directory); mount /proc in its container" in refusal(job.pid)
    assert_echoes(job)


def test_gputap_says_when_its_proc_is_another_namespaces():
    message = refusal(2, prefix=("unshare", "--pid", "--fork"))
    assert "belongs to another PID namespace than gputap; run" in message


def test_a_forked_child_gets_a_probe_of_its_own(start):
    job = ready(start(*ECHO))
    attach(job.pid)
    job.send("fork")
    job.expect("fork")
    (child,) = children(job.pid)
    assert probe_threads(child) == 0
    assert [row["pid"] for row in attach(child)["processes"]] == [child]
    assert_recorded_echo()
    assert_echoes(job)
