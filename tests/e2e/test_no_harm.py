"""Whatever happens to gputap, and whatever the job does, the job goes on as it would have."""

import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from capturing import ask, printed_losses, recording, source, start_calls, start_training
from harness import (
    CACHE,
    GPUTAP,
    PATIENCE,
    WORKLOADS,
    gputap,
    home,
    report,
    stats,
    torches,
    wait_until,
)
from loading import PROBE
from observing import wait_in_kernel

both_hooks = pytest.mark.parametrize("version", ["3.9", "3.11", "3.14"])


def kill_a_capture_after(seconds, pid):
    command = [*map(str, (GPUTAP, "attach", pid, "-d", "1m", "-f", "-o", "killed.tap"))]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
        time.sleep(seconds)
        recorder.kill()


def hooks_of_training(job):
    job.send("hooks")
    return job.expect("hooks")


def calls_of(name, trace="trace.tap"):
    return sum(row["count"] for row in stats(trace, "python") if row["name"] == name)


def check_the_job_may_end_during_a_capture(job):
    with recording(job.pid, "--steps", 100000) as recorder:
        for _ in range(4):
            job.expect_fresh("loss")
        job.send("quit")
        assert job.wait() == 0
        recorder.wait(PATIENCE)
    assert stats("trace.tap", "steps")[-1]["loss"] == printed_losses(job)[-1]


@pytest.mark.thorough
@pytest.mark.parametrize("torch", torches())
def test_losses_are_bit_identical_through_captures_and_kills(start, torch):
    job = start_training(start, torch)
    moments = random.Random(1)
    for attempt in range(20):
        kill_a_capture_after(moments.uniform(0, 0.005 * attempt), job.pid)
        job.expect_fresh("loss")
    wait_until(lambda: hooks_of_training(job) == "[]", "the probe to notice")
    for options in (["-d", "100ms"], ["--steps", 2], ["-t", "torch", "-d", "50ms"]):
        gputap("attach", job.pid, *options)
        wait_until(lambda: hooks_of_training(job) == "[]")
    check_the_job_may_end_during_a_capture(job)

    alone = start_training(start, torch, "transformer.py", len(printed_losses(job)))
    assert alone.wait() == 0
    assert printed_losses(alone) == printed_losses(job)


@both_hooks
def test_a_kill_during_the_first_attach(start, version):
    moments = random.Random(2)
    for _ in range(10):
        job = start_calls(start, version)
        job.send("flood 300000")
        kill_a_capture_after(moments.uniform(0, 0.025), job.pid)
        job.expect("done")
        with recording(job.pid):  # at once: a dead recorder holds nothing
            ask(job, "flood 5")
        assert calls_of("leaf") == 5
        job.process.stdin.close()
        assert job.wait() == 0


def test_a_killed_recorder_leaves_a_trace_and_no_memory_behind(start):
    job = start_calls(start, "3.13")
    with recording(job.pid, status=-signal.SIGKILL) as recorder:
        ask(job, "flood 100000")
        wait_until(lambda: calls_of("leaf"))
        recorder.kill()
    assert report("trace.tap")["complete"] is False
    assert calls_of("leaf")
    wait_until(lambda: ask(job, "hooks") == "[]")
    descriptors = Path(f"/proc/{job.pid}/fd").iterdir()
    [shared] = [fd for fd in descriptors if "gputap-control" in os.readlink(fd)]
    wait_until(lambda: shared.stat().st_blocks * 512 <= 65536)


def test_the_draft_of_a_killed_recorder_with_the_same_pid_is_passed_over(start):
    job = start_calls(start, "3.13")
    leave_draft = ("sh", "-c", 'touch trace.tap trace.tap.$$-0 && exec "$@"', "sh")
    gputap("attach", job.pid, "-d", "10ms", "-f", "-o", "trace.tap", prefix=leave_draft)
    assert report("trace.tap")["complete"]


def test_a_stopped_recorder_is_not_waited_for(start):
    job = start_calls(start, "3.13")
    with recording(job.pid) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        ask(job, "flood 10")
        wait_until(lambda: ask(job, "hooks") == "[]")
        recorder.send_signal(signal.SIGCONT)
        recorder.wait(PATIENCE)
    assert "gputap was stopped" in report("trace.tap")["note"]
    assert calls_of("leaf") == 10


@both_hooks
def test_a_forked_child_starts_with_hooks_off(start, version):
    job = start_calls(start, version)
    with recording(job.pid):
        job.send("fork")
        assert job.expect("child") == "[] 0"
        assert job.expect("done") == "0"
        ask(job, "flood 3")
    assert calls_of("leaf") == 3


@both_hooks
def test_forks_threads_and_signals_in_every_phase(start, version):
    job = start_calls(start, version, stderr=subprocess.DEVNULL)
    job.send("storm 2")
    while not any(line.startswith("done") for line in job.lines):
        gputap("attach", job.pid, "-d", "20ms", "-f", "-o", "trace.tap")
    assert job.expect("done") == "True"


@both_hooks
@pytest.mark.parametrize(("how", "status"), [("exit", 7), ("_exit", 7), ("crash", -signal.SIGABRT)])
def test_the_job_may_end_and_the_trace_keeps_everything(start, version, how, status):
    job = start_calls(start, version)
    with recording(job.pid) as recorder:
        job.send(f"leave {how}")
        assert job.wait() == status
        recorder.wait(PATIENCE)
    assert ("exited" if how == "exit" else "ended abruptly") in report("trace.tap")["note"]
    assert (calls_of("leaf"), calls_of("leave")) == (10, 1)


@both_hooks
def test_the_job_may_become_another_program(start, version):
    job = start_calls(start, version)
    with recording(job.pid) as recorder:
        job.send("execute")
        job.expect("ready")
        recorder.wait(PATIENCE)
    assert calls_of("execute") == 1
    assert ask(job, "hooks") == "[]"
    with recording(job.pid):
        ask(job, "flood 2")
    assert calls_of("leaf") == 2


@both_hooks
def test_the_gil_may_be_held_in_native_code(start, version):
    job = start_calls(start, version)

    def hold():
        job.send("hold_gil")
        job.expect("holding")
        wait_in_kernel(job.pid, "pipe_read", job.pid)

    def release():
        job.send("")
        job.expect("done")
        wait_until(lambda: ask(job, "hooks") == "[]")

    hold()
    gputap("attach", job.pid, "-d", "50ms", "-o", "trace.tap")
    assert "held the GIL" in source("pystack")["reason"]
    release()

    with recording(job.pid):
        hold()
    assert calls_of("hold_gil") == 1
    release()


@both_hooks
@pytest.mark.parametrize("audit", [False, True])
def test_native_threads_may_come_and_go(start, version, audit):
    source = WORKLOADS / "native_threads.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", "native_threads.so"], check=True)
    job = start_calls(start, version)
    if audit:
        ask(job, "audit_slowly")
    ask(job, "start_native_threads")
    for _ in range(6):
        gputap("attach", job.pid, "-d", "200ms", "-f", "-o", "trace.tap")
    wait_until(lambda: ask(job, "hooks") == "[]")


@pytest.fixture(scope="module")
def cython_output(tmp_path_factory):
    source = tmp_path_factory.mktemp("cython") / "fast.pyx"
    source.write_text("# cython: profile=True\ndef work():\n    return 1\n")
    subprocess.run([CACHE / "tools/bin/cython", "-3", source], check=True)
    return source.with_suffix(".c")


@both_hooks
def test_cython_may_report_its_own_functions(start, cython_output, version):
    headers = home(version) / f"include/python{version}"
    build = ["cc", "-shared", "-fPIC", "-I", headers, cython_output, "-o", "fast.so"]
    subprocess.run(build, check=True)
    job = start_calls(start, version, env={"PYTHONPATH": "."})
    with recording(job.pid) as recorder:
        ask(job, "use_cython")
        job.process.stdin.close()
        assert job.wait() == 0
        recorder.wait(PATIENCE)
    assert calls_of("use_cython") == 1


def test_a_second_capture_is_refused(start):
    job = start_calls(start, "3.12")
    with recording(job.pid):
        assert "already running" in gputap("attach", job.pid, status=1).stderr
        ask(job, "flood 4")
    assert calls_of("leaf") == 4
    assert [path.name for path in Path().glob("*.tap")] == ["trace.tap"]


def test_a_blocked_disk_costs_counted_events(start):
    job = start_calls(start, "3.13")
    os.mkfifo("disk")
    disk = os.open("disk", os.O_RDONLY | os.O_NONBLOCK)
    with recording(job.pid, output="disk") as recorder:
        ask(job, "flood 1000000")  # ends although nothing is being read
        recorder.send_signal(signal.SIGTERM)
        wait_until(lambda: ask(job, "hooks") == "[]")
        os.set_blocking(disk, True)
        with open(disk, "rb") as pipe:
            Path("trace.tap").write_bytes(pipe.read())
        recorder.wait(PATIENCE)
    assert report("trace.tap")["dropped"] > 1_000_000
    assert report("trace.tap")["complete"]


def test_a_full_disk_ends_the_capture_and_counts_the_loss(start):
    def limit_files():
        size = PROBE.stat().st_size  # gputap writes that into the job first
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    job = start_calls(start, "3.13")
    with recording(job.pid, status=1, preexec_fn=limit_files) as recorder:
        ask(job, "flood 1000000")
        recorder.wait(PATIENCE)
    assert "trace.tap" in recorder.messages
    assert report("trace.tap")["dropped"] > 0
    assert calls_of("leaf") > 0
    wait_until(lambda: ask(job, "hooks") == "[]")


def test_captures_do_not_grow_the_job(start):
    def resident_kib():
        status = Path(f"/proc/{job.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0])

    job = start_calls(start, "3.12")
    for capture in range(60):
        if capture == 10:
            before = resident_kib()
        with recording(job.pid):
            ask(job, "known_calls" if capture % 10 == 0 else "flood 100")
    assert resident_kib() - before < 500


def test_attaching_does_not_grow_the_table_of_descriptors(start):
    """In a job with threads, the kernel would hold one of them for an RCU grace period."""
    job = start_calls(start, "3.12")

    def table_size():
        return Path(f"/proc/{job.pid}/status").read_text().split("FDSize:")[1].split()[0]

    before = table_size()
    gputap("attach", job.pid, "-d", "10ms", "-o", "trace.tap")
    assert table_size() == before
