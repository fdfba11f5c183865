"""gputap watch: the steps that it keeps, and how it shares the probe."""

import contextlib
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from gpu_harness import ask
from harness import (
    GPUTAP,
    PYTHONS,
    WORKLOADS,
    gputap,
    needs_root,
    python,
    stats,
    torches,
    wait_until,
)
from watching import Watch, metric, source_of, watching

QUIET = ("--triggers", "none", "--no-ebpf", "--rate", 1, "--metrics", 0)
STEPPING, SERVING = WORKLOADS / "stepping.py", WORKLOADS / "serving.py"
ENTRY = ("--step-entry", "serving:Server.handle")


def ready(job):
    job.expect("ready")
    return job


def steps_of(watch, job):
    return int(metric(watch, f'gputap_steps_total{{pid="{job.pid}"') or 0)


def wait_for_more_steps(watch, job):
    before = steps_of(watch, job)
    wait_until(lambda: steps_of(watch, job) > before, "steps")


def wait_for_hooks(job, hooks):
    wait_until(lambda: ask(job, "hooks()") == hooks, f"the hooks {hooks}")


def has_probe(pid):
    return "gputap-control" in Path(f"/proc/{pid}/maps").read_text()


def may_record_kernels(watch):
    """Whether it holds the lock on byte 1 of a probe's memory."""
    files = ""
    for info in Path(f"/proc/{watch.pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            files += info.read_text()
    return re.search(r"OFDLCK +ADVISORY +WRITE .* 1 2$", files, re.M)


def durations(pid, store="store"):
    rows = json.loads(gputap("stats", store, "-r", "steps", "--pid", pid, "--json").stdout)
    return [row["duration_us"] for row in rows]


@pytest.mark.parametrize("torch", torches("torch-oldest"))
def test_each_turn_of_a_training_loop_is_one_step_and_the_job_cannot_tell(start, torch):
    job = ready(start(python(torch), STEPPING))
    ask(job, "own_profiles()")
    alone = ask(job, "losses(), own_profiles()")
    with watching(job.pid, *QUIET):
        wait_for_hooks(job, ["torch"])
        assert ask(job, "losses(), own_profiles()") == alone
        ask(job, "slow()")
        assert ask(job, "child_loses_its_hooks()")
        ask(job, "run(adversarial, 100) + run(nested, 100)")
    wait_for_hooks(job, [])
    found = durations(job.pid)
    # The first update only begins a step, as do the first two after a change of optimizers.
    assert len(found) == (20 + 6 + 1 - 1) + (100 - 2) + (100 - 2)
    assert found[25] > 200_000
    assert source_of(job.pid, "steps")["status"] == "recorded"


def test_attach_and_diagnose_take_over_and_the_watch_goes_on(start):
    job = ready(start(python("torch-system"), STEPPING))
    ask(job, "keep(plain)")
    with watching(job.pid, *QUIET) as watch:
        wait_for_more_steps(watch, job)
        gputap("attach", job.pid, "--steps", 3, "-o", "trace.tap")
        assert len(stats("trace.tap", "steps")) == 3
        found = json.loads(gputap("diagnose", job.pid, "-d", 0.3, "--json", status=None).stdout)
        assert "already running" not in json.dumps(found)
        assert "makes way for attach" in gputap("doctor", job.pid, status=None).stdout

        endless = start(GPUTAP, "attach", job.pid, "-d", 100, "-o", "endless.tap")
        wait_until(lambda: "profile" in ask(job, "hooks()"))
        assert "already running" in gputap("attach", job.pid, status=1).stderr
        wait_for_more_steps(watch, job)
        assert not may_record_kernels(watch)
        endless.kill()
        wait_until(lambda: may_record_kernels(watch))

        watch.process.send_signal(signal.SIGSTOP)
        wait_for_hooks(job, [])
        watch.process.send_signal(signal.SIGCONT)
        wait_for_hooks(job, ["torch"])
        wait_for_more_steps(watch, job)


def test_compiled_updates_are_steps_and_compile_as_they_do_alone(start):
    job = ready(start(python("torch-newest"), STEPPING))
    alone = ask(job, "compiled_losses()")
    ask(job, "keep(compiled)")
    with watching(job.pid, *QUIET) as watch:
        wait_for_more_steps(watch, job)
        ask(job, "keep(None)")
        assert ask(job, "compiled_losses()") == alone
        # An update that is not compiled meets both hooks.
        ask(job, "[slow()] + run(plain, 20)")
    assert durations(job.pid)[-21] > 200_000


def test_a_named_function_is_a_step_in_every_python(start):
    jobs = {version: ready(start(python(version), SERVING, version)) for version in PYTHONS}
    for job in jobs.values():
        ask(job, "serve(10)")  # CPython has made its shortcuts by then
    watch = Watch(*(int(job.pid) for job in jobs.values()), *QUIET, *ENTRY)
    try:
        for job in jobs.values():
            wait_until(lambda job=job: ask(job, "is_wrapped()"))
            assert ask(job, "serve(5), serve_with_args(3)") == [[2] * 5, [2] * 3]
            assert ask(job, "fail()") == "no such request"
    finally:
        watch.stop()
    for version, job in jobs.items():
        found = durations(job.pid)
        assert len(found) == (4 if version == "3.11" else 9)
        assert min(found[:-1]) >= 10_000
        assert ("3.11" in (source_of(job.pid, "steps")["reason"] or "")) == (version == "3.11")
        wait_until(lambda job=job: ask(job, "serve_with_args(1), is_wrapped()") == [[2], False])
        job.process.stdin.close()
        assert job.wait() == 0 and Path(version).read_text() == "flushed at exit"


ENGINE = """
import time
class Worker:
    def execute_model(self, batch): time.sleep(0.01)
    def sample_tokens(self): time.sleep(0.01)
"""
ENGINE_LOOP = """
import ctypes, time
from vllm.v1.worker.gpu_worker import Worker
ctypes.CDLL("./libc10.so")
print("ready")
while True:
    Worker().execute_model(None); Worker().sample_tokens(); time.sleep(0.005)
"""


def test_an_engine_is_known_and_other_processes_say_why_they_have_no_steps(start):
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", "libc10.so"], check=True)
    Path("vllm/v1/worker").mkdir(parents=True)
    Path("vllm/v1/worker/gpu_worker.py").write_text(ENGINE)
    Path("starting.py").write_text("print('ready'); input()")
    torch = "import ctypes; ctypes.CDLL('./libc10.so'); "
    engine, importing, stopped, stepless, plain = (
        ready(start(python("3.12"), "-c", code))
        for code in (
            ENGINE_LOOP,
            torch + "import starting",
            torch + "print('ready'); input()",
            torch + "import os; os.fork() and print('ready'); input()",
            "print('ready'); input()",
        )
    )
    helper = int(Path(f"/proc/{stepless.pid}/task/{stepless.pid}/children").read_text())
    stopped.process.send_signal(signal.SIGSTOP)
    pids = (int(job.pid) for job in (engine, importing, stopped, stepless, plain))
    watch = Watch(*pids, *QUIET)
    try:
        wait_until(lambda: steps_of(watch, engine) > 5)
        assert "is stopped" in watch.expect(f"no steps or kernels of process {stopped.pid}")
        assert not any(has_probe(job.pid) for job in (importing, stopped, plain))
        wait_until(lambda: has_probe(stepless.pid))
    finally:
        watch.stop()
    assert not has_probe(helper) and "only workers" in source_of(helper, "steps")["reason"]
    steps = durations(engine.pid)
    assert min(steps[len(steps) // 2 :]) >= 20_000  # the first may precede the second half's hook
    for job, reason in (
        (importing, "still importing"),
        (stopped, "is stopped"),
        (stepless, "--step-entry"),
        (plain, "no torch"),
    ):
        assert reason in source_of(job.pid, "steps")["reason"]


def test_two_watches_share_the_steps_and_a_killed_one_leaves_no_hook(start):
    job = ready(start(python("3.13"), SERVING, "log"))
    with watching(job.pid, *QUIET, "--no-probe", store="outside"):
        pass
    assert not has_probe(job.pid)
    with watching(job.pid, *QUIET, *ENTRY, store="first") as first:
        wait_until(lambda: ask(job, "is_wrapped()"))
        with watching(job.pid, *QUIET, *ENTRY) as second:
            wait_until(lambda: ask(job, "serve(1)") and steps_of(second, job))
        assert "only the first watch" in source_of(job.pid, "gpu_samples")["reason"]
        first.process.send_signal(signal.SIGSTOP)
        gputap("attach", job.pid, "-d", 0.05, "-o", "trace.tap")
        first.process.kill()
        first.process.wait()
    wait_until(lambda: ask(job, "serve(1), is_wrapped()") == [[2], False])


@needs_root
def test_the_owner_attaches_to_a_job_that_root_watches_through_an_exec(start):
    nobody = {"user": 65534, "group": 65534, "extra_groups": []}
    Path("serving.py").write_text(SERVING.read_text())
    Path().chmod(0o777)
    Path("gputap").write_bytes(GPUTAP.read_bytes())
    Path("gputap").chmod(0o755)
    command = ["/usr/bin/python3", "/proc/self/cwd/serving.py", "log"]
    job = ready(start(*command, **nobody))
    with watching(job.pid, *QUIET, *ENTRY) as watch:
        wait_until(lambda: ask(job, "is_wrapped()"))
        attach = ["./gputap", "attach", str(job.pid), "-d", "0.05", "-o", "trace.tap"]
        subprocess.run(attach, check=True, capture_output=True, **nobody)
        job.send(f"__import__('os').execv(sys.executable, {command})")
        ready(job)
        wait_until(lambda: ask(job, "serve_with_args(1)") and steps_of(watch, job))
