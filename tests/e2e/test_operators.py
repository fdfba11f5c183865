"""The torch source, against torch.profiler on the same job."""

import collections
import json
import subprocess
from pathlib import Path

import pytest
from capturing import chrome_events, recording, source, start_training
from harness import WORKLOADS, gputap, python, report, stats, torches, wait_until

every_torch = pytest.mark.parametrize(
    "torch", torches("torch-oldest", "torch-system", "torch-newest")
)


def operators(events):
    return [event for event in events if event.get("cat") in ("cpu_op", "user_annotation")]


def profile_in_job(job):
    job.send(f"profile {Path('peer.json').absolute()}")
    job.expect("profiled")
    return json.loads(Path("peer.json").read_text())["traceEvents"]


def counts(events):
    return collections.Counter(event["name"] for event in operators(events))


def sequence_numbers(events):
    return sorted(
        (event["args"]["Sequence number"], event["name"])
        for event in operators(events)
        if event["args"].get("Sequence number", -1) >= 0
        # torch.profiler copies the number to these from the operator inside.
        and "evaluate_function" not in event["name"]
    )


def check_names_and_counts_per_step(job, expected):
    gputap("attach", job.pid, "--steps", 3, "-o", "trace.tap")

    assert expected["aten::addmm"] and expected["AddmmBackward0"]
    ours = {row["name"]: row["count"] for row in stats("trace.tap", "ops")}
    assert ours == {name: 3 * count for name, count in expected.items()}
    modules = {row["name"]: row["count"] for row in stats("trace.tap", "python")}
    assert modules["nn.Module: LanguageModel"] == 3
    assert modules["nn.Module: Linear (encoder.layers.1.linear2)"] == 3
    assert all(step["input_us"] > 0 for step in stats("trace.tap", "steps"))
    assert report("trace.tap")["processes"][0]["torch"].startswith("2.")


def check_the_jobs_own_profiler_is_intact_during_a_capture(job, expected):
    with recording(job.pid):
        beside_us = profile_in_job(job)
    assert counts(beside_us) == expected
    assert any(event["name"].endswith(": train_step") for event in beside_us)
    theirs = sequence_numbers(beside_us)
    assert theirs and set(theirs) <= set(sequence_numbers(chrome_events()))


@every_torch
def test_we_and_torch_profiler_agree_apart_and_together(start, torch):
    job = start_training(start, torch)
    expected = counts(profile_in_job(job))
    check_names_and_counts_per_step(job, expected)
    check_the_jobs_own_profiler_is_intact_during_a_capture(job, expected)


def check_a_forked_child_has_no_hooks(job):
    with recording(job.pid):
        job.send("hooks")
        assert "torch" in job.expect("hooks")
        job.send("fork")
        assert job.expect("child") == "[]"


def check_the_jobs_own_profiler_may_start_while_a_call_from_a_capture_is_blocked(job):
    with recording(job.pid):
        job.send("block")
        job.expect("blocked")
    assert counts(profile_in_job(job))["aten::addmm"]
    job.expect_fresh("loss")


@pytest.mark.thorough
@every_torch
def test_hooks_reach_neither_a_child_nor_a_later_profiler(start, torch):
    job = start_training(start, torch)
    check_a_forked_child_has_no_hooks(job)
    check_the_jobs_own_profiler_may_start_while_a_call_from_a_capture_is_blocked(job)


def test_the_jobs_own_profiler_may_stop_during_a_capture(start):
    job = start_training(start, "torch-oldest")
    job.send("start_profiler")
    job.expect("started")
    with recording(job.pid):
        job.send("stop_profiler")
        job.expect("stopped")
        wait_until(lambda: stats("trace.tap", "python"))
    wait_until(lambda: job.send("hooks") or job.expect("hooks") == "[]")


def test_torch_imported_during_the_capture(start):
    script = "print('ready'); input(); import time, torch\n"
    script += "while True: torch.ones(1); print('ran'); time.sleep(0.1)"
    job = start(python("torch-newest"), "-c", script)
    job.expect("ready")
    with recording(job.pid):
        job.send("")
        while not any(row["name"] == "aten::ones" for row in stats("trace.tap", "ops")):
            job.expect_fresh("ran")
    assert source("torch")["status"] == "recorded"


def test_an_unknown_torch_is_named_and_python_still_records(start):
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", "libtorch_cpu.so"], check=True)
    preload = {"LD_PRELOAD": str(Path("libtorch_cpu.so").absolute())}
    job = start(python("3.12"), WORKLOADS / "calls.py", env=preload)
    job.expect("ready")
    for engine, reason in ("native", "torch 2.1 or later"), ("auto", "importing torch"):
        gputap("attach", job.pid, "-d", "50ms", "--engine", engine, "-fo", "trace.tap")
        assert source("torch")["status"] == "unavailable"
        assert reason in source("torch")["reason"]
        assert source("pystack")["status"] == "recorded"
    assert "self-test" in report("trace.tap")["processes"][0]["engine_reason"]
