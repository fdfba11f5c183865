"""What the tests of loading, targets and containers share."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CACHE, PATIENCE, WORKLOADS, gputap, report, stats, wait_until

PROGRAMS = BUILD / "tests" / "loader"
JOB = PROGRAMS / "job"
PLAIN = PROGRAMS / "plain"
CONFINE = PROGRAMS / "confine"
PROBE = BUILD / "gputap-probe.so"
ECHO = ("/usr/bin/python3", "-S", WORKLOADS / "echo.py")


def ready(job):
    job.expect("ready")
    return job


def load(pid, *arguments, library=PROBE, status=0):
    """Runs the loader alone; see tests/loader/load.c."""
    command = [*map(str, (PROGRAMS / "load", pid, library, *arguments))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert status in (None, done.returncode), done.stderr
    return done


def status_field(pid, key):
    return re.search(rf"^{key}:\s*(.*)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def wait_until_blocked(pid):
    wait_until(lambda: status_field(pid, "State")[0] == "S", "the job to block")


def probe_thread_ids(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has ended
            if (task / "comm").read_text() == "gputap\n":
                found.append(int(task.name))
    return found


def probe_threads(pid):
    return len(probe_thread_ids(pid))


def assert_unharmed(job):
    """Ends one of the modes of tests/loader/job.c, which then checks itself."""

    def has_ended():
        job.process.send_signal(signal.SIGTERM)
        return job.process.poll() is not None

    wait_until(has_ended, "the job to end")
    assert (job.wait(), job.lines[-1]) == (0, "unharmed")


def assert_echoes(job):
    """For tests/loader/plain.c and the like."""
    job.send("still here")
    job.expect("still here")


def doctor(*targets, **options):
    """The rows of `gputap doctor`."""
    return json.loads(gputap("doctor", *targets, "--json", status=None, **options).stdout)


def old_sysroot():
    return next((CACHE / "glibc-2.17").glob("*/sysroot"))


def attach(*targets, **options):
    """Makes a short capture, and returns its report."""
    gputap("attach", *targets, "-d", "300ms", "-o", "job.tap", "-f", **options)
    return report("job.tap")


def assert_recorded_echo(trace="job.tap"):
    assert "poll_input" in {row["name"] for row in stats(trace, "python")}


def refusal(target, **options):
    """Why attach fails, which must leave no file."""
    message = gputap("attach", target, "-o", "refused.tap", status=1, **options).stderr
    assert not Path("refused.tap").exists()
    return message


def remove_cgroup(folder):
    """A group stays busy for a while after its dying processes have left its list."""
    with contextlib.suppress(OSError):
        folder.rmdir()
    return not folder.exists()


@contextlib.contextmanager
def own_cgroup(controller):
    """A new group, emptied and removed afterwards. In version 1 it lies below the test's own."""
    listed = re.search(rf":{controller}:(.*)", Path("/proc/self/cgroup").read_text())
    parent = Path(f"/sys/fs/cgroup/{controller}{listed[1]}" if listed else "/sys/fs/cgroup")
    group = parent / f"gputap-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        yield group
    finally:
        for folder in sorted(group.glob("**/"), reverse=True):
            for pid in (folder / "cgroup.procs").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            wait_until(lambda folder=folder: remove_cgroup(folder), "the group to empty")


def in_cgroup(group):
    """The start of a command that runs in the group."""
    return ("sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', group)
