"""The torch engine, against the native one and against what the job's profiler would have done."""

import shutil
import signal
from pathlib import Path

import pytest
from capturing import is_run_within, printed_losses, recording, source, start_training
from gpu_harness import DOUBLES, DRIVER, ask, cupti_double, start_gpu_job
from harness import (
    WORKLOADS,
    gputap,
    needs_root,
    python,
    query_rows,
    report,
    stats,
    torch_cuda,
    torches,
    wait_until,
)
from loading import own_cgroup

ENGINE = ("--engine", "torch")


def query(sql, trace="trace.tap"):
    return query_rows(trace, sql)


def counts_by_step(trace):
    sql = "SELECT step, name, count(*) AS n FROM events WHERE kind IN ('operator', 'range')"
    return query(f"{sql} GROUP BY 1, 2", trace)


def attach(job, *options):
    return gputap("attach", job.pid, "-o", "trace.tap", "-f", *options)


def start_on_pretend_gpu(start, torch, *more):
    libraries = (DRIVER, cupti_double(torch_cuda(torch)), DOUBLES / "libkineto_sees_gpu.so", *more)
    job = start_gpu_job(start, *libraries, interpreter=torch, workload="engine_job.py")
    ask(job, "pretend_gpu()")
    return job


def process():
    return report("trace.tap")["processes"][0]


@pytest.mark.parametrize("torch", torches())
def test_both_engines_count_the_same_operators_in_each_step(start, torch):
    job = start_training(start, torch)
    gputap("attach", job.pid, "--steps", 3, "-o", "native.tap")
    summary = attach(job, *ENGINE, "--steps", 3, "-t", "torch,pystack,shapes").stdout

    assert len(counts_by_step("native.tap")) > 100
    assert counts_by_step("trace.tap") == counts_by_step("native.tap")
    assert "Engine: torch.profiler (asked for), which costs the job more" in summary
    assert report("native.tap")["processes"][0]["engine"] == "native"
    job.expect_fresh("loss")
    assert is_run_within([row["loss"] for row in stats("trace.tap", "steps")], printed_losses(job))
    dims = "json_extract(args, '$.\"Input Dims\"[0]')"
    assert query(f"SELECT DISTINCT {dims} AS d FROM events WHERE name = 'aten::embedding'") == [
        {"d": "[128,64]"}
    ]
    # One clock and one thread: torch timed the operator, and the probe the call that made it.
    inside = query(
        "SELECT count(*) AS n FROM events o JOIN events c ON c.track = o.track AND "
        "o.start_us BETWEEN c.start_us - 2 AND c.end_us AND o.end_us <= c.end_us + 2 "
        "WHERE o.name = 'aten::embedding' AND c.kind = 'builtin' AND c.name LIKE '%embedding'"
    )
    assert inside == [{"n": 3}]
    assert sorted(path.name for path in Path().iterdir()) == ["native.tap", "trace.tap"]


@pytest.mark.thorough
@pytest.mark.parametrize("torch", torches())
def test_rocm_gets_it_unless_forbidden(start, torch):
    # The engine knows ROCm by this library's name, and asks nothing of it.
    rocm = shutil.copy(DOUBLES / "libkineto_sees_gpu.so", Path("libtorch_hip.so").absolute())
    job = start_on_pretend_gpu(start, torch, rocm)
    attach(job, "--steps", 3)
    assert process()["engine_reason"] == "the job runs on ROCm"
    assert [(row["name"], row["count"]) for row in stats("trace.tap", "kernels")] == [
        ("encode_kernel", 3)
    ]
    encode = next(row for row in stats("trace.tap", "ops") if row["name"] == "fake::encode")
    assert encode["gpu_us"] == pytest.approx(15, abs=3)
    attach(job, "--engine", "native", "-t", "gpu,torch", "-d", "50ms")
    assert process()["engine"] == "native"

    ask(job, "setattr(torch.__spec__, '_initializing', True)")
    attach(job, "-d", "50ms")
    assert "not finished importing" in source("torch")["reason"]
    ask(job, "setattr(torch.__spec__, '_initializing', False)")

    # What torch says in a loader's worker, which still counts its parent's GPU as initialised.
    ask(job, "setattr(torch.cuda, '_is_in_bad_fork', lambda: True)")
    with recording(job.pid):
        assert not ask(job, "time.sleep(0.3) or step() or profiler_is_on()")
    assert "forked child" in source("torch")["reason"]


@pytest.mark.parametrize("torch", torches())
def test_the_thread_that_launches_switches_cupti_off(start, torch):
    """The double of CUPTI aborts the job if another thread does."""
    job = start_on_pretend_gpu(start, torch)
    for _ in range(2):  # the second time, Kineto has run before
        attach(job, *ENGINE, "--steps", 3)
        assert [row["count"] for row in stats("trace.tap", "kernels")] == [3]
    # No step's edge comes, and a thread that launches nothing calls Python all the while.
    with recording(job.pid, *ENGINE):
        wait_until(lambda: ask(job, "profiler_is_on()"))
        ask(job, "globals().update(work=launch_beside_a_logger)")
    assert_left_alone(job)


def assert_left_alone(job):
    wait_until(lambda: not ask(job, "profiler_is_on() or memfds()"), "the profiler to stop")


def check_it_stops_when_gputap_is_killed(job):
    with recording(job.pid, *ENGINE, "-t", "torch,memory", status=-signal.SIGKILL) as recorder:
        wait_until(lambda: ask(job, "torch.autograd._profiler_enabled()"))
        assert not ask(job, "child_is_profiled()")
        recorder.kill()
    assert_left_alone(job)


def check_the_jobs_profiler_comes_first(job):
    for profile in ("own_profile()", "on_a_thread(own_profile)"):
        with recording(job.pid, *ENGINE, "-t", "torch") as recorder:
            wait_until(lambda: ask(job, "profiler_is_on()"))
            ask(job, "step()")
            assert ask(job, profile) == ["aten::eye"]
            recorder.wait()
        assert "started its own profiler" in report("trace.tap")["note"]
        assert "aten::linear" in {row["name"] for row in stats("trace.tap", "ops")}

    ask(job, "(theirs := torch.autograd.profiler.profile(use_kineto=True)).__enter__() and 0")
    attach(job, *ENGINE, "-t", "torch", "-d", "50ms")
    assert "own profiler is running" in source("torch")["reason"]
    assert ask(job, "theirs.__exit__(None, None, None) or len(theirs.function_events)")


def check_a_thread_that_cannot_stop_it_harms_nothing(job):
    one_thread = (*ENGINE, "-t", "torch,memory")
    with recording(job.pid, *one_thread) as recorder:
        wait_until(lambda: ask(job, "profiler_is_on()"))
        assert ask(job, "while_asleep(own_profile)") == ["aten::eye"]
        recorder.wait()
    assert "asleep or stuck" in source("torch")["reason"]
    assert_left_alone(job)

    job.send("end_thread_once_profiled()")
    job.expect("running")
    attach(job, *one_thread, "-d", "10m")
    job.expect("=")
    assert "thread that ran torch.profiler ended" in source("torch")["reason"]
    assert_left_alone(job)
    assert ask(job, "own_profile()") == ["aten::eye"]


def check_a_job_that_exits_delivers(job):
    with recording(job.pid, *ENGINE, "-t", "torch,memory") as recorder:
        wait_until(lambda: ask(job, "profiler_is_on()"))
        job.send("step() or sys.exit(7)")
        assert job.wait() == 7
        recorder.wait()
    assert query("SELECT count(*) > 0 AS any FROM events WHERE kind = 'allocation'") == [{"any": 1}]


@pytest.mark.parametrize("torch", torches())
def test_life_of_the_profiler(start, torch):
    job = start_gpu_job(start, interpreter=torch, workload="engine_job.py")
    check_it_stops_when_gputap_is_killed(job)
    check_the_jobs_profiler_comes_first(job)
    assert_left_alone(job)
    check_a_thread_that_cannot_stop_it_harms_nothing(job)
    check_a_job_that_exits_delivers(job)


@needs_root
@pytest.mark.parametrize(
    ("torch", "sources", "work"),
    [("torch-newest", "shapes", "join_many"), ("torch-oldest", "shapes,memory", "add_many")],
)
def test_it_takes_no_more_memory_than_is_free_by_then(start, torch, sources, work):
    with own_cgroup("memory") as group:
        job = start_gpu_job(start, interpreter=torch, workload="engine_job.py")
        (group / "cgroup.procs").write_text(str(job.pid))  # it is charged for what it adds
        limit = next(group.glob("memory.limit_in_bytes"), group / "memory.max")
        before = ask(job, "peak_bytes()")
        with recording(job.pid, *ENGINE, "-t", f"torch,{sources}") as recorder:
            assert any("The job will stand still" in line for line in recorder.stderr)
            limit.write_text(str((512 + 160) << 20))
            ask(job, f"time.sleep(0.3), globals().update(work={work})")
            recorder.wait()
        assert ask(job, "peak_bytes()") - before < 200 << 20
    assert "in the memory that is free" in report("trace.tap")["note"]
    assert source("torch")["status"] != "unavailable"


def test_a_torch_that_fails_the_self_test_gets_it(start):
    # Found first, this stands for a torch whose observer interface has changed.
    odd = shutil.copy(DOUBLES / "libkineto_sees_gpu.so", Path("libtorch_cpu.so.odd").absolute())
    job = start(python("torch-oldest"), WORKLOADS / "transformer.py", env={"LD_PRELOAD": str(odd)})
    job.expect("loss")
    attach(job, "--steps", 2)
    assert process()["engine_reason"] == "this torch failed gputap's self-test"
    assert query("SELECT count(*) AS n FROM events WHERE name = 'aten::embedding'") == [{"n": 2}]
    attach(job, "-t", "torch", "-d", "10m")
    assert "where operators cannot be counted" in report("trace.tap")["note"]
    assert report("trace.tap")["duration_us"] > 3e6
    attach(job, "--engine", "native", "-d", "50ms")
    assert "use --engine torch" in source("torch")["reason"]


def test_an_unknown_engine_is_refused():
    assert "choose auto, native or torch" in gputap("attach", 1, "--engine", "x", status=2).stderr
