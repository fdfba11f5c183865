"""What a step is, and its loss."""

import signal
import socket
import sys
from pathlib import Path

import pytest
from capturing import (
    ask,
    is_run_within,
    printed_losses,
    recording,
    start_calls,
    start_training,
)
from harness import (
    WORKLOADS,
    Job,
    gputap,
    python,
    query_rows,
    report,
    stats,
    torch_minor,
    torches,
    wait_until,
)


@pytest.fixture(scope="module", params=torches())
def shared_job(request):
    job = Job([python(request.param), WORKLOADS / "training_loops.py"])
    job.torch = request.param
    job.expect("loss")
    yield job
    job.kill()


@pytest.fixture
def loops(shared_job):
    """Stopped between tests, or it would take a core through those that have no use for it."""
    shared_job.process.send_signal(signal.SIGCONT)
    yield shared_job
    shared_job.process.send_signal(signal.SIGSTOP)


def switch(job, loop):
    if "scal" in loop and torch_minor(job.torch) < 3:
        pytest.skip("this torch has no GradScaler for the CPU")
    job.send(loop)
    job.expect("switched")


def capture_steps(job, *options):
    gputap("attach", job.pid, "-f", "-o", "trace.tap", *options)
    job.expect_fresh("loss")
    return stats("trace.tap", "steps")


@pytest.mark.parametrize(
    ("loop", "micro_batches", "updates"),
    [
        ("plain", 1, 1),
        ("accumulate", 4, 1),
        ("two_optimizers", 1, 2),
        ("adversarial", 2, 2),
        ("scaled", 1, 1),
        ("closure", 1, 1),
        ("checkpointed", 1, 1),
        ("bfloat16", 1, 1),
        ("float16", 1, 1),
        ("float64", 1, 1),
        ("two_losses", 1, 1),
        ("under_a_mode", 1, 1),
    ],
)
def test_a_step_is_one_whole_update_with_its_exact_loss(loops, loop, micro_batches, updates):
    switch(loops, loop)
    captures = [(), ("-t", "steps")]
    if micro_batches * updates > 1:  # a capture may begin at any part of such a step
        captures.append(())
    for sources in captures:
        steps = capture_steps(loops, "--steps", 4, *sources)
        assert [step["step"] for step in steps] == [0, 1, 2, 3]
        assert {(s["micro_batches"], s["updates"]) for s in steps} == {(micro_batches, updates)}
        assert is_run_within([step["loss"] for step in steps], printed_losses(loops))
    boundary = report("trace.tap")["processes"][0]["step_boundary"]
    assert boundary == ("GradScaler.step" if loop == "scaled" else "Optimizer.step")


@pytest.mark.parametrize(
    ("loop", "cause"),
    [("from_gradients", "was given gradients"), ("changed_after_scaling", "between scale()")],
)
def test_an_unknown_loss_is_null_with_the_reason(loops, loop, cause):
    switch(loops, loop)
    [step] = capture_steps(loops, "--steps", 1)
    assert step["loss"] is None
    assert cause in step["loss_reason"]


def test_the_gradient_norm_is_the_one_that_the_job_computes(loops):
    switch(loops, "clipped")
    steps = capture_steps(loops, "--steps", 4, "-t", "steps")
    assert is_run_within([step["grad_norm"] for step in steps], printed_losses(loops))
    switch(loops, "plain")
    assert capture_steps(loops, "--steps", 1)[0]["grad_norm"] is None


@pytest.mark.parametrize("sources", ["torch", "steps"])
def test_whole_steps_are_timed_after_the_capture(loops, sources):
    switch(loops, "spaced_updates")
    capture_steps(loops, "--steps", 3, "-t", sources)
    [process] = report("trace.tap")["processes"]
    assert process["unrecorded_step_us"] >= 30_000  # an update taken for a step would halve it


def test_a_duration_holds_whole_steps(loops):
    switch(loops, "accumulate")
    with recording(loops.pid):
        for _ in range(6):
            loops.expect_fresh("loss")
    steps = stats("trace.tap", "steps")
    assert len(steps) >= 4
    assert {step["micro_batches"] for step in steps} == {4}
    loops.expect_fresh("loss")
    assert is_run_within([step["loss"] for step in steps], printed_losses(loops))


def test_skipped_steps_are_left_out(loops):
    switch(loops, "plain")
    before = len(printed_losses(loops))
    steps = capture_steps(loops, "--steps", 2, "--skip", 100, "-t", "torch")
    assert [step["step"] for step in steps] == [100, 101]
    assert steps[0]["loss"] in printed_losses(loops)[before + 100 :]
    assert {row["name"]: row["count"] for row in stats("trace.tap", "ops")}["aten::addmm"] == 4


def test_a_named_function_replaces_the_update(loops):
    switch(loops, "accumulate")
    steps = capture_steps(loops, "--steps", 5, "--step-entry", "training_loops:backward")
    assert [step["micro_batches"] for step in steps] == [1] * 5
    assert report("trace.tap")["processes"][0]["step_boundary"] == "training_loops:backward"


def test_a_wait_for_steps_times_out_with_an_explanation(loops):
    switch(loops, "never_updates")
    done = gputap("attach", loops.pid, "--steps", 2, "--timeout", "1s", "-o", "trace.tap", status=1)
    assert "timed out with 0 of 2 steps" in done.stderr
    assert "backward() ran, but no optimizer" in done.stderr
    assert "--step-entry" in done.stderr
    assert stats("trace.tap", "ops")  # nothing is lost


def test_a_process_that_never_steps_is_left_behind_and_named(loops, start):
    switch(loops, "plain")
    idle = start_calls(start, "3.12")
    gputap("attach", f"{idle.pid},{loops.pid}", "--steps", 2, "--timeout", "1h", "-o", "trace.tap")
    steps = {process["pid"]: process["steps"] for process in report("trace.tap")["processes"]}
    assert steps == {idle.pid: 0, loops.pid: 2}
    assert f"process {idle.pid} showed no sign of a step" in report("trace.tap")["note"]


def test_a_killed_recorder_keeps_its_steps(loops):
    switch(loops, "plain")
    with recording(loops.pid, "--steps", 1000000, "-t", "torch", status=-9) as recorder:
        wait_until(lambda: stats("trace.tap", "steps"))
        recorder.kill()
    loops.expect_fresh("loss")
    assert is_run_within([s["loss"] for s in stats("trace.tap", "steps")], printed_losses(loops))


def test_steps_written_along_the_way_are_still_exactly_n(start):
    job = start_calls(start, "3.12")
    ask(job, "serve handle")
    gputap("attach", job.pid, "--steps", 15, "--step-entry", "calls:Server.handle", "-o", "t.tap")
    assert [step["step"] for step in stats("t.tap", "steps")] == list(range(15))


def test_steps_come_from_torch_when_python_cannot_be_followed(start):
    job = start_training(start, "torch-newest", "training_loops.py")
    job.send("forbid_profiling")
    job.expect("switched")
    steps = capture_steps(job, "--steps", 3)
    assert len(steps) == 3
    assert "could not follow" in steps[0]["loss_reason"]


@pytest.mark.parametrize(
    ("version", "sources"),
    [*((version, "pystack") for version in ("3.9", "3.10", "3.11", "3.13")), ("3.12", "steps")],
)
@pytest.mark.parametrize(("method", "sleeps"), [("handle", 1), ("handle_async", 3)])
def test_an_entry_is_a_step_and_idle_time_is_in_none(start, version, sources, method, sleeps):
    job = start_calls(start, version)
    ask(job, f"serve {method}")
    entry = f"calls:Server.{method}"
    gputap("attach", job.pid, "--steps", 3, "--step-entry", entry, "-t", sources, "-o", "trace.tap")
    steps = stats("trace.tap", "steps")
    assert len(steps) == 3
    for step, following in zip(steps, steps[1:]):
        assert step["duration_us"] >= sleeps * 10_000
        assert following["start_us"] - step["start_us"] - step["duration_us"] >= 100_000


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("nowhere:step", "has not imported a module 'nowhere'"),
        ("__main__:Server.hanlde", "'__main__.Server' has no 'hanlde'"),
        ("time:sleep", "'time.sleep' is not a Python function"),
    ],
)
def test_a_wrong_entry_fails_at_once(start, entry, cause):
    job = start_calls(start, "3.12")
    assert cause in gputap("attach", job.pid, "--steps", 1, "--step-entry", entry, status=1).stderr
    assert not list(Path().iterdir())
    Path("old").write_text("precious")
    gputap("attach", job.pid, "--steps", 1, "--step-entry", entry, "-f", "-o", "old", status=1)
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]
    wait_until(lambda: ask(job, "hooks") == "[]")


SERVING_LOOP = """
import enum, time, types
batch = types.SimpleNamespace(
    total_num_scheduled_tokens=40, num_scheduled_tokens=dict(a=39, b=1),
    extend_num_tokens=40, reqs=["a", "b"], forward_mode=enum.IntEnum("Mode", "{mode}")(1),
)
{inner}
def {first}(self, batch): time.sleep(0.01); inner(self, batch)
def {second}(self): time.sleep(0.01)
print("ready")
while True:
    {first}(None, batch); {second}(None); time.sleep(0.02)
"""
INNER = """exec(compile(
    "def update_from_output(self, batch): pass\\ninner = update_from_output",
    "/vllm/v1/core/sched/scheduler.py" if __file__.endswith("core.py") else "", "exec"))"""
VLLM_WORKER = ("vllm/v1/worker/gpu_worker.py", "execute_model", "sample_tokens")
SGLANG = ("sglang/srt/managers/scheduler.py", "run_batch", "idle")


@pytest.mark.parametrize(
    ("file", "first", "second", "mode", "boundary", "least_us", "tokens"),
    [
        ("vllm/v1/engine/core.py", "step", "idle", "NONE", "vLLM EngineCore.step", 10_000, 40),
        (*VLLM_WORKER, "NONE", "vLLM Worker.execute_model", 20_000, 40),
        (*SGLANG, "EXTEND", "SGLang Scheduler.run_batch", 10_000, 40),
        (*SGLANG, "DECODE", "SGLang Scheduler.run_batch", 10_000, 2),
    ],
)
def test_an_engine_is_known_by_file_and_function(
    start, file, first, second, mode, boundary, least_us, tokens
):
    script = Path(file).absolute()
    script.parent.mkdir(parents=True)
    script.write_text(SERVING_LOOP.format(first=first, second=second, mode=mode, inner=INNER))
    job = start(sys.executable, script)
    job.expect("ready")
    gputap("attach", job.pid, "--steps", 3, "-o", "trace.tap")
    steps = stats("trace.tap", "steps")
    assert [step["duration_us"] >= least_us for step in steps] == [True] * 3
    assert {(step["tokens"], step["requests"]) for step in steps} == {(tokens, 2)}
    assert report("trace.tap")["processes"][0]["step_boundary"] == boundary


def test_a_launcher_leads_to_the_same_steps_of_every_rank(start):
    launcher = start(
        *(python("torch-newest"), "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--standalone", "--local-addr=127.0.0.1", WORKLOADS / "distributed.py"),
        env={"GLOO_SOCKET_IFNAME": "lo"},
    )
    try:
        launcher.expect("rank 0")
        gputap("attach", launcher.pid, "--steps", 5, "-o", "trace.tap")
        gputap("attach", launcher.pid, "--engine", "torch", "--steps", 4, "-o", "engine.tap")
        launcher.expect_fresh("rank 0")
        launcher.expect_fresh("rank 1")
    finally:
        launcher.process.terminate()  # its workers are in sessions of their own
        launcher.wait()

    printed = [line.split()[1:] for line in launcher.lines if line.startswith("rank")]
    iterations = {(int(r), int(pid), float.fromhex(loss)): int(n) for r, pid, n, loss in printed}
    by_rank = {0: [], 1: []}
    for step in stats("trace.tap", "steps"):
        by_rank[step["rank"]].append(iterations[step["rank"], step["pid"], step["loss"]])
    assert by_rank[0] == by_rank[1] == list(range(by_rank[0][0], by_rank[0][0] + 5))
    assert len(report("trace.tap")["processes"]) == 5  # with the launcher and the loaders
    # This one begins on the main thread and ends on gloo's, which may close it in the next step.
    begun = """SELECT count(*) AS n FROM events e WHERE name = 'gloo:all_reduce'
               AND start_us > (SELECT min(start_us) FROM steps WHERE pid = e.pid)"""
    assert query_rows("trace.tap", begun) == [{"n": 10}]

    reduced = "SELECT rank, step FROM events WHERE name = 'c10d::allreduce_' ORDER BY 1, 2"
    every_step = [{"rank": rank, "step": step} for rank in (0, 1) for step in range(4)]
    assert query_rows("engine.tap", reduced) == every_step


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
