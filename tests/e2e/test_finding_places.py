"""Where each finding says that its evidence lies. Times are microseconds."""

import pytest
from harness import public_data, report
from test_findings import FP32_GEMM, LOADER, Job, add_ranks, analyze
from traces import ALL_REDUCE, GEMM, RELU, TRAIN, Trace

ORIGIN = 7000


def spend(kind, symbol):
    return lambda job, time: job.spend(kind, symbol, time)


def launch(name, *how):
    def act(job, time):
        job.launch(name, time, *how)
        job.now = job.free_at

    return act


def drain(job, time):
    job.launch(GEMM, time)
    job.sync()
    job.call("prepare", time / 2)


def held(job, time):
    job.free_at = job.now + time
    job.now -= 1000
    job.launch(GEMM, 1)
    job.now = job.free_at


FAULTS = [
    ("recompilation", spend("range", "compile (dynamo_timed)")),
    ("garbage_collection", spend("gc", "collection")),
    ("allocator_churn", spend("runtime", "cudaFree")),
    ("input_pipeline", spend("range", LOADER)),
    ("checkpoint", spend("python", ("save", "/venv/torch/serialization.py", 1))),
    ("blocked_host", spend("c_call", "time.sleep")),
    ("exposed_communication", launch(ALL_REDUCE)),
    ("pageable_copy", launch("Memcpy HtoD (Pageable -> Device)", "copy", "cudaMemcpyAsync")),
    ("blocking_copy", launch("Memcpy HtoD (Pinned -> Device)", "copy", "cudaMemcpy")),
    ("tensor_cores", launch(FP32_GEMM)),
    ("host_sync", drain),
    ("gpu_gaps", spend("python", ("prepare", TRAIN, 10))),
    ("gpu_gaps", held),
]


def second_process():
    trace = Trace()
    trace.process(99)
    job = Job(trace)
    job.now = job.step_start = ORIGIN
    return job


def place_of(job, rule):
    job.trace.window(ORIGIN, max(job.now, job.free_at))
    (finding,) = analyze(job.trace.write(), "-r", rule)
    assert finding["process"] == 1
    return finding["start_us"] + ORIGIN, finding["end_us"] + ORIGIN


@pytest.mark.parametrize(("rule", "fault"), FAULTS)
def test_the_worst_instance_is_shown(rule, fault):
    job = second_process()
    work = spend("operator", "aten::mm") if rule == "blocked_host" else launch(GEMM)
    for time in (5000, 5000, 6000, 5000):
        work(job, 20_000)
        start = job.now
        fault(job, time)
        if time == 6000:
            worst = (start, job.now)
        work(job, 20_000)
        job.end_step()
    assert place_of(job, rule) == pytest.approx(worst, abs=10)


def test_launch_bound_shows_twenty_gaps_where_they_are_worst():
    job = second_process()
    for gap in (50, 200, 50):
        for _ in range(20):
            job.now += gap
            job.launch(RELU, 10)
    job.end_step()
    assert place_of(job, "launch_bound") == pytest.approx((ORIGIN + 1100, ORIGIN + 5200), abs=10)


def test_low_utilisation_shows_where_the_gpu_idles_most():
    job = second_process()
    for part in range(30):
        job.launch(GEMM, 50 if part == 12 else 200)
        job.now += 495
        job.end_step()
    assert place_of(job, "gpu_time_util") == (ORIGIN + 6000, ORIGIN + 6500)


@pytest.mark.parametrize(
    ("rule", "length", "args"),
    [
        ("slow_step", 500_000, {}),
        ("loss", 10_000, {"loss": 90.0}),
        ("loss", 10_000, {"loss": float("nan")}),
        ("grad_norm", 10_000, {"grad_norm": 90.0}),
        ("grad_norm", 10_000, {"grad_norm": float("inf")}),
    ],
)
def test_a_fault_of_a_step_shows_that_step(rule, length, args):
    job = second_process()
    for step in range(12):
        job.call("work", length if step == 8 else 10_000)
        job.end_step(**(args if step == 8 else dict.fromkeys(args, 1.0)))
    assert place_of(job, rule) == (ORIGIN + 80_000, ORIGIN + 80_000 + length)


@pytest.mark.parametrize(
    ("part", "place"), [((), (2 * 20_006, 3 * 20_006)), (("--without", "steps"), (10_006, 20_006))]
)
def test_a_late_rank_shows_its_step_or_else_the_others_wait(part, place):
    add_ranks(Trace(), [1] * 4, [10_000, 10_000, 19_000, 10_000]).analyze()
    (finding,) = analyze("test.tap", "-r", "late_rank", *part)
    assert (finding["process"], finding["start_us"], finding["end_us"]) == (2, *place)


def test_only_rankings_have_no_place_in_a_real_trace_or_its_part():
    path = public_data("kineto/h100-bert-small.json.gz")
    for part in ((), ("--from", "50%")):
        summary = report(path, *part)
        assert {"launch_bound", "costly_modules"} <= {row["rule"] for row in summary["findings"]}
        start, length = summary["start_us"], summary["duration_us"]
        for row in summary["findings"]:
            if row["rule"].startswith("costly_"):
                assert row["start_us"] is row["end_us"] is None
            else:
                assert start <= row["start_us"] < row["end_us"] <= start + length


@pytest.mark.parametrize("line", [1, 7])
def test_the_command_of_a_spawned_process_is_no_place_but_a_longer_script_is(line):
    engine = "/venv/lib/python3.12/site-packages/vllm/engine.py"
    site = ("<module>", "<string>", line)
    job = Job()
    for stall in (0, 0, 0, 900_000, 0):
        start = job.now
        job.spend("gc", "collection", 20_000)
        job.spend("operator", "aten::mm", 10_000 + stall, site=("execute", engine, 12))
        job.host.add("python", ("execute", engine, 10), start, job.now, site=site)
        job.end_step()
    job.host.add("python", ("<module>", "<string>", 1), 0, job.now)
    places = {row["rule"]: row["location"] for row in job.analyze()}
    assert places == {
        rule: f"{engine}:{own} in execute" if line == 1 else "<string>:7 in <module>"
        for rule, own in (("garbage_collection", 10), ("slow_step", 12))
    }
