"""The gpu source from the start of CUDA: first allocations, graphs, and flushing at waits."""

import signal
from pathlib import Path

import pytest
from gpu_harness import (
    DOUBLES,
    DRIVER,
    ask,
    assert_cupti_left_alone,
    capture,
    cupti_double,
    gpu_source,
    names,
)
from harness import GPUTAP, WORKLOADS, gputap, python, report, stats

NATIVE = DOUBLES / "native_gpu_job"
TORCH_JOB = WORKLOADS / "fake_gpu_torch.py"


def preloading(*libraries):
    return "-e", "LD_PRELOAD=" + " ".join(map(str, libraries))


def run_native(*options, ending, status):
    options = (*options, *preloading(cupti_double("13.0")))
    gputap("profile", "-o", "gpu.tap", *options, NATIVE, ending, status=status)


def test_the_first_allocation_and_kernel_are_recorded():
    run_native(ending="exit", status=0)
    assert [row["count"] for row in stats("gpu.tap", "kernels")] == [1]
    assert [device["name"] for device in report("gpu.tap")["devices"]] == ["Fake GPU 0"]
    question = "select value from other_events where kind = 'allocation'"
    assert "12345" in gputap("query", "gpu.tap", question).stdout
    assert "cuDeviceGetName" not in names("cuda_driver")


def test_flushing_at_a_wait_keeps_the_kernels_of_a_job_that_is_killed():
    run_native("--flush-on-context-synchronize", "true", ending="kill", status=-signal.SIGKILL)
    assert [row["count"] for row in stats("gpu.tap", "kernels")] == [1]


def line_with(text):
    lines = TORCH_JOB.read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return f"{TORCH_JOB}:{number})"


def stacks_of_kernels():
    gputap("export", "gpu.tap", "--format", "folded", "--measure", "gpu", "-o", "stacks", "-f")
    stacks = [line.rsplit(" ", 1)[0].split(";") for line in Path("stacks").read_text().splitlines()]
    return {stack[-1]: stack[:-1] for stack in stacks}


def check_replays_are_tied_to_operators_and_lines():
    gpu_time = {row["name"]: row["gpu_us"] for row in stats("gpu.tap", "ops")}
    assert gpu_time["fake::encode"] == pytest.approx(10, abs=0.1)
    assert gpu_time["fake::decode"] == pytest.approx(10, abs=0.1)
    assert gpu_time["AttentionBackward"] == pytest.approx(10, abs=0.1)
    assert gpu_time["replaying"] == pytest.approx(20, abs=0.1)
    stacks = stacks_of_kernels()
    assert any(frame.endswith(line_with("the line of encode")) for frame in stacks["encode_kernel"])
    assert any(frame.startswith("replay_graph ") for frame in stacks["encode_kernel"])
    question = "select distinct operator from kernels where name = 'encode_kernel'"
    assert "fake::encode" in gputap("query", "gpu.tap", question).stdout
    assert not gpu_source()["reason"]
    gputap("analyze", "gpu.tap")
    gputap("diff", "gpu.tap", "gpu.tap")


def launch_torch(start, interpreter, release, *options):
    libraries = preloading(DRIVER, cupti_double(release))
    job = start(GPUTAP, *options, *libraries, python(interpreter), TORCH_JOB)
    job.expect("ready")
    ask(job, "use_devices(0)")
    return job


def test_replays_of_a_graph_captured_under_profile_have_operators_and_lines(start):
    job = launch_torch(start, "torch-oldest", "12.1", "profile", "-o", "gpu.tap")
    ask(job, "[capture_graph(), replay_graph(), replay_graph()]")
    job.process.stdin.close()
    assert job.wait() == 0
    check_replays_are_tied_to_operators_and_lines()


def test_a_launch_follows_graphs_that_are_captured_before_any_start(start):
    job = launch_torch(start, "torch-newest", "13.2", "launch", "--cuda-graph-trace=node")
    ask(job, "capture_graph()")
    for _ in range(2):
        gputap("start", "-o", "gpu.tap", "-f")
        ask(job, "[replay_graph(), replay_graph()]")
        gputap("stop")
        check_replays_are_tied_to_operators_and_lines()
    assert_cupti_left_alone(job, subscribed=True)


def test_a_graph_captured_unseen_is_tied_to_its_replay_and_the_report_says_so(start):
    job = launch_torch(start, "torch-oldest", "12.1", "launch")
    ask(job, "capture_graph()")
    assert_cupti_left_alone(job)
    job.pid, supervisor = ask(job, "os.getpid()"), job.pid
    with capture(job, "gpu,torch,pystack"):
        ask(job, "replay_graph()")
    job.pid = supervisor
    stack = stacks_of_kernels()["encode_kernel"]
    assert any(frame.startswith("replay_graph ") for frame in stack)
    assert "fake::encode" not in stack
    assert "tied to the line that replays it" in gpu_source()["reason"]
