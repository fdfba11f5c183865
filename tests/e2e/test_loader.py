"""The loader alone, on C programs that check themselves."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import wait_until
from loading import (
    JOB,
    PLAIN,
    PROBE,
    PROGRAMS,
    assert_echoes,
    assert_unharmed,
    load,
    probe_threads,
    ready,
    status_field,
    wait_until_blocked,
)
from observing import wait_in_kernel

WAITS = ["read", "poll", "epoll", "sigsuspend", "semaphore", "sleep", "select"]
WORK = ["registers", "malloc", "signals", "fork", "threads"]
WAITED = 1  # seconds before the load; a timeout that started again would end this much later


def time_load(job):
    began = time.monotonic()
    load(job.pid)
    return time.monotonic() - began


def operations_of(done):
    return int(done.stdout.split()[-1])


@pytest.mark.parametrize("mode", [*WAITS, *WORK, "write-beside-thread"])
def test_loads_and_leaves_the_job_unharmed(start, mode):
    job = ready(start(JOB, mode))
    for _ in range(5):
        load(job.pid)
    assert status_field(job.pid, "TracerPid") == "0"
    assert_unharmed(job)


@pytest.mark.parametrize("mode", ["registers", "signals", "read", "sleep", "sigsuspend"])
def test_job_survives_the_loaders_death_after_each_operation(start, mode):
    job = ready(start(JOB, mode))
    load(job.pid)  # the first load also starts glibc's threading
    total = operations_of(load(job.pid))
    assert total > 15
    deaths = 0
    for operation in range(1, total + 1):
        deaths += load(job.pid, operation, status=None).returncode == -signal.SIGKILL
        assert job.process.poll() is None, f"after operation {operation}: {job.lines}"
    assert deaths > total * 0.8
    load(job.pid)
    assert_unharmed(job)


@pytest.mark.parametrize("mode", [*WORK, "poll", "semaphore"])
def test_job_survives_the_loaders_death_at_random_moments(start, mode):
    job = ready(start(JOB, mode))
    span = time_load(job)
    moments = random.Random(mode)
    for _ in range(30):
        loader = start(PROGRAMS / "load", job.pid, PROBE)
        time.sleep(moments.uniform(0, min(span, 0.1)))
        loader.kill()
    load(job.pid)
    assert_unharmed(job)


@pytest.mark.parametrize(
    ("mode", "kernel_tells"), [("rseq", True), ("rseq", False), ("write-beside-thread", False)]
)
def test_restartable_sequences_are_spared_and_none_is_imagined(
    start, monkeypatch, mode, kernel_tells
):
    if not kernel_tells:
        monkeypatch.setenv("LOAD_AS_ON_OLD_KERNEL", "1")
    job = ready(start(JOB, mode))
    for _ in range(5):
        load(job.pid)
    assert_unharmed(job)


@pytest.mark.parametrize("mode", ["sleep", "select"])
def test_a_timeout_keeps_running(start, mode):
    began = time.monotonic()
    job = ready(start(JOB, mode))
    wait_until_blocked(job.pid)
    time.sleep(WAITED)
    load(job.pid)
    load(job.pid)
    wait_until_blocked(job.pid)
    assert_unharmed(job)
    assert float(job.expect("late")) < time.monotonic() - began - WAITED


@pytest.mark.parametrize("mode", ["poll", "sleep"])
def test_a_signal_during_loading_ends_the_blocking_call(start, mode):
    job = ready(start(JOB, mode))
    wait_until_blocked(job.pid)
    load(job.pid, 40, signal.SIGTERM.value)
    assert (job.wait(), job.lines[-1]) == (0, "unharmed")


# The kernel gives a signal to another thread while the main one is stopped. Python then runs the
# handler only when the main thread's wait has ended.
@pytest.mark.parametrize(("threads", "seconds"), [(0, 1000), (1, 3)])
def test_python_acts_on_a_signal_that_comes_during_loading(start, threads, seconds):
    script = (
        "import os, signal, threading, time\n"
        "signal.signal(signal.SIGTERM, lambda *_: os._exit(7))\n"
        f"if {threads}: threading.Thread(target=time.sleep, args=[1000]).start()\n"
        f"print('ready')\nwhile True: time.sleep({seconds})"
    )
    job = ready(start("/usr/bin/python3", "-c", script))
    wait_until(lambda: "nanosleep" in Path(f"/proc/{job.pid}/wchan").read_text())
    load(job.pid, 40, signal.SIGTERM.value, status=None)
    assert job.wait() == 7


def test_an_event_loops_timer_keeps_running(start):
    def seconds_left():
        """The timeout of the job's epoll_wait."""
        wait_in_kernel(job.pid, "poll", job.pid)
        return int(Path(f"/proc/{job.pid}/syscall").read_text().split()[4], 16) / 1000

    began = time.monotonic()
    job = start("/usr/bin/python3", "-c", "import asyncio; asyncio.run(asyncio.sleep(1000))")
    before = seconds_left()
    time.sleep(WAITED)
    load(job.pid)
    wait_until(lambda: probe_threads(job.pid) == 1)
    assert before - WAITED >= seconds_left() >= 1000 - (time.monotonic() - began)


def test_job_that_is_stopped_during_loading_goes_on_when_continued(start):
    job = ready(start(JOB, "read"))
    wait_until_blocked(job.pid)
    done = load(job.pid, 40, signal.SIGSTOP.value, status=1)
    assert f"kill -CONT {job.pid}" in done.stderr
    job.process.send_signal(signal.SIGCONT)
    wait_until(lambda: probe_threads(job.pid) == 1)
    assert_unharmed(job)


@pytest.mark.parametrize("operation", [1, 2, 9, 40])
def test_job_that_dies_during_loading_reports_to_its_parent(start, operation):
    job = ready(start(JOB, "read"))
    wait_until_blocked(job.pid)
    done = load(job.pid, operation, signal.SIGKILL.value, status=1)
    assert "has ended" in done.stderr
    assert job.wait() == -signal.SIGKILL


def test_job_may_exec_at_any_moment(start):
    # Each program lives about as long as a few loads take on this machine.
    lifetime = 10 + round(3000 * time_load(ready(start(PLAIN))))
    job = ready(start(JOB, "exec", env={"LIFETIME_MS": str(lifetime)}))
    for _ in range(30):
        load(job.pid)
    job.expect_fresh("ready")
    assert set(job.lines) == {"ready"}


def test_job_may_still_be_starting(start):
    for _ in range(10):
        job = start("/bin/sh", "-c", f"exec {JOB} read")
        load(job.pid)
        ready(job)
        wait_until_blocked(job.pid)
        assert_unharmed(job)


def test_two_loaders_at_once_take_turns(start):
    job = ready(start(JOB, "registers"))
    loader = shutil.copy(PROGRAMS / "load", "gputap")
    for running in [start(Path(loader).resolve(), job.pid, PROBE) for _ in range(4)]:
        assert running.wait() == 0
    wait_until(lambda: probe_threads(job.pid) == 4)
    assert_unharmed(job)


def test_refuses_where_there_is_no_safe_point(start):
    reasons = {
        "write": "transfer that must not be cut",
        "write-beside-full-stack": "transfer that must not be cut",
        "coroutine": "small or unknown stack",
        "handler": "in a signal handler",
        "constructor": "loading a library",
    }
    library = {"LIBRARY": str(PROGRAMS / "libslow_start.so")}
    jobs = {mode: ready(start(JOB, mode, env=library)) for mode in reasons}
    for job in jobs.values():
        wait_until_blocked(job.pid)
    with ThreadPoolExecutor(len(jobs)) as pool:
        results = list(pool.map(lambda job: load(job.pid, status=1), jobs.values()))
    for (mode, job), done in zip(jobs.items(), results, strict=True):
        assert re.search(f"no thread .* safe .*{reasons[mode]}.*; try again", done.stderr), mode
        assert probe_threads(job.pid) == 0
        assert_unharmed(job)


def test_a_library_that_the_job_rejects_leaves_nothing_behind(start):
    job = ready(start(JOB, "read"))
    wait_until_blocked(job.pid)
    before = os.listdir(f"/proc/{job.pid}/fd")
    Path("broken.so").write_bytes(PROBE.read_bytes().replace(b"GLIBC_2.17", b"GLIBC_9.99"))
    assert "rejected the probe" in load(job.pid, library="broken.so", status=1).stderr
    assert os.listdir(f"/proc/{job.pid}/fd") == before
    assert_unharmed(job)


def test_says_why_a_busy_job_fails_to_load(start):
    job = ready(start(JOB, "registers"))
    resource.prlimit(job.pid, resource.RLIMIT_AS, (16 << 20, 16 << 20))
    assert "mmap failed (Cannot allocate memory)" in load(job.pid, status=1).stderr
    assert_unharmed(job)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        (resource.RLIMIT_NOFILE, 3, r"memfd_create failed \(Too many open files\); raise"),
        (resource.RLIMIT_NOFILE, 4, r"openat failed \(Too many open files\); raise"),
        (resource.RLIMIT_AS, 16 << 20, r"mmap failed \(Cannot allocate memory\); .*prlimit --as"),
        (resource.RLIMIT_FSIZE, 1 << 20, r"limit on file size .*; raise it with 'prlimit"),
    ],
)
def test_says_which_limit_of_the_job_is_in_the_way(start, limit, value, message):
    job = ready(start(PLAIN))
    wait_until_blocked(job.pid)
    resource.prlimit(job.pid, limit, (value, value))
    assert re.search(message, load(job.pid, status=1).stderr)
    assert_echoes(job)


def test_loads_although_libc_was_replaced_on_disk(start, tmp_path):
    libraries = subprocess.check_output(["ldd", PLAIN], text=True)
    libc = Path(shutil.copy(re.search(r"=> (\S+/libc\.so\.6)", libraries)[1], tmp_path))
    job = ready(start(PLAIN, env={"LD_LIBRARY_PATH": str(tmp_path)}))
    libc.unlink()
    libc.write_text("an upgrade")
    assert f"{libc} (deleted)" in Path(f"/proc/{job.pid}/maps").read_text()
    load(job.pid)
    wait_until(lambda: probe_threads(job.pid) == 1)
    assert_echoes(job)
