"""`analyze` on traces of known contents, and on real ones. Times are microseconds."""

import json
import random
import re
from pathlib import Path

import pytest
from harness import ROOT, gputap, public_data, report, stats
from tap_spec import CHUNK, EVENTS, chunks
from traces import ALL_REDUCE, GEMM, RELU, TRAIN, Trace

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
FP32_GEMM = "ampere_sgemm_128x64_tn"


class Job:
    """A host thread that feeds one stream, in simulated time."""

    def __init__(self, trace=None, rank=-1, gpu="NVIDIA H100", **args):
        self.trace = trace or Trace()
        process = self.trace.process(100 + max(rank, 0), rank, **args)
        process.device(0, gpu)
        self.host, self.stream, self.steps = process.thread(1), process.stream(), process.steps()
        self.network = process.stream(20)
        self.now = self.free_at = self.step_start = self.link = self.number = 0

    def spend(self, kind, symbol, duration, **fields):
        self.host.add(kind, symbol, self.now, self.now + duration, **fields)
        self.now += duration

    def call(self, function, duration):
        self.spend("python", (function, TRAIN, 10), duration)

    def launch(self, name, duration, kind="kernel", api="cudaLaunchKernel", **fields):
        self.link += 1
        self.spend("runtime", api, 5, link=self.link)
        start = max(self.now, self.free_at)
        self.free_at = start + duration
        self.stream.add(kind, name, start, self.free_at, link=self.link, **fields)

    def sync(self):
        self.spend("runtime", "cudaStreamSynchronize", max(self.free_at - self.now, 1))

    def end_step(self, **args):
        self.steps.add("step", None, self.step_start, self.now, args, value=self.number)
        self.step_start, self.number = self.now, self.number + 1

    def analyze(self, *options):
        self.trace.window(0, max(self.now, self.free_at))
        return analyze(self.trace.write(), *options)


def analyze(trace, *options):
    return json.loads(gputap("analyze", trace, "--json", *options).stdout)


def losses(findings):
    return {finding["rule"]: finding["lost_us"] for finding in findings if finding["lost_us"]}


def warnings(findings):
    return [finding["rule"] for finding in findings if finding["severity"] != "info"]


def test_only_the_idle_time_of_a_loader_is_lost_and_a_collection_in_it_counts_once():
    job = Job()
    for _ in range(4):
        job.launch(GEMM, 4000)
        job.host.add("gc", "garbage collection (generation 2)", job.now + 8000, job.now + 10_000)
        job.spend("range", LOADER, 10_000)
        job.end_step()
    findings = job.analyze()
    assert losses(findings) == {"input_pipeline": 4000, "garbage_collection": 2000}
    assert findings[0]["share"] == pytest.approx(4000 / 10_005)
    assert report("test.tap")["findings"] == findings
    lines = gputap("report", "test.tap").stdout.splitlines()
    assert lines[2].startswith("Findings") and "Loses 4.00 ms a step (40%)" in lines[3]


def test_the_lead_that_empty_cache_loses_on_an_h100_is_the_allocators():
    findings = report(ROOT / "tests/fixtures/h100_empty_cache.json.gz")["findings"]
    [warning] = [row for row in findings if row["severity"] != "info"]
    assert warning["rule"] == "allocator_churn"
    assert warning["location"].endswith("release_cache")


@pytest.mark.parametrize(
    ("kernel", "host_work", "expected"),
    [
        (50_000, 100, {}),
        (5000, 3000, {"host_sync": 3005}),
        # Without the sync the host would have been only 2 ms ahead.
        (2000, 9000, {"host_sync": 2000, "gpu_gaps": 7005}),
    ],
)
def test_a_sync_loses_the_idle_time_that_the_hosts_lead_would_have_hidden(
    kernel, host_work, expected
):
    job = Job()
    for _ in range(4):
        job.launch(GEMM, kernel)
        job.sync()
        job.call("prepare", host_work)
        job.end_step()
    assert losses(job.analyze()) == pytest.approx(expected, abs=5)


@pytest.mark.parametrize(
    ("unrecorded", "lost"), [({}, 9500), ({"unrecorded_step_ns": 6_000_000}, 5000)]
)
def test_the_cost_of_recording_is_taken_off(unrecorded, lost):
    assert losses(launch_bound(**unrecorded).analyze()) == pytest.approx(
        {"launch_bound": lost}, abs=50
    )


def test_a_job_that_only_recording_makes_launch_bound_draws_no_warning():
    assert warnings(launch_bound(unrecorded_step_ns=1_000_000).analyze()) == []


def launch_bound(**args):
    job = Job(**args)
    for _ in range(3):
        for _ in range(100):
            job.now += 100
            job.launch(RELU, 10)
        job.end_step()
    return job


@pytest.mark.parametrize("unrecorded", [{}, {"unrecorded_step_ns": 1_050_000}])
def test_a_loader_that_only_recording_makes_slow_draws_no_warning(unrecorded):
    job = Job(**unrecorded)
    for _ in range(3):
        start = job.now
        for _ in range(1000):
            job.spend("c_call", "abs", 0.5)
        job.host.add("python", ("__next__", "torch/utils/data/dataloader.py", 1), start, job.now)
        job.spend("operator", "aten::mm", 1000)
        job.end_step()
    assert warnings(job.analyze()) == []


@pytest.mark.parametrize("seed", range(12))
def test_no_time_is_blamed_twice(seed):
    chance = random.Random(seed)
    job = Job()
    copies = ["HtoD (Pageable -> Device)", "HtoD (Pinned -> Device)", "DtoH (Device -> Pageable)"]
    acts = [
        lambda time: job.launch(chance.choice([FP32_GEMM, ALL_REDUCE, RELU]), time),
        lambda time: job.launch(f"Memcpy {chance.choice(copies)}", time, "copy", "cudaMemcpy"),
        lambda time: [job.launch(RELU, 1) for _ in range(20)],
        lambda time: job.spend("runtime", "cudaFree", time),
        lambda time: job.call("prepare", time),
        lambda time: job.sync(),
    ]
    overlays = [("range", LOADER), ("gc", "collection"), ("range", "compile (dynamo_timed)")]
    for _ in range(6):
        for _ in range(chance.choice([10, 10, 10, 60])):
            start = job.now
            chance.choice(acts)(chance.choice([10, 500, 3000]))
            for kind, name in chance.sample(overlays, chance.choice([0, 0, 0, 1, 3])):
                job.host.add(kind, name, start, job.now)
        job.end_step()
    findings = job.analyze()
    lost = [finding["lost_us"] for finding in findings if finding["lost_us"]]
    assert len(lost) > 3 and lost == sorted(lost, reverse=True)
    assert job.now / 6 / 2 < sum(lost) <= job.now / 6


def add_ranks(trace, loading, computing, start=0, first_step=0, skew=0):
    """Four steps of ranks that load, compute and meet in an all-reduce of 1 ms."""
    slowest = max(map(sum, zip(loading, computing)))
    for rank, (load, compute) in enumerate(zip(loading, computing)):
        job = Job(trace, rank)
        job.now = job.step_start = start + rank * skew
        job.number = first_step
        for _ in range(4):
            job.spend("range", LOADER, load)
            job.launch(GEMM, compute)
            job.launch(ALL_REDUCE, slowest - load - compute + 1000)
            job.sync()
            job.end_step()
    return job


def ranks(loading, computing):
    return add_ranks(Trace(), loading, computing).analyze()


def test_one_fault_on_many_ranks_is_one_finding():
    top, *others = ranks([9000] * 4, [10_000] * 4)
    assert (top["rule"], top["ranks"], top["lost_us"]) == ("input_pipeline", "0-3", 9000)
    assert warnings(others) == []


@pytest.mark.parametrize(
    ("loading", "computing", "cause"),
    [
        ([1, 1, 9001, 1], [10_000] * 4, "input pipeline"),
        ([1] * 4, [10_000, 10_000, 19_000, 10_000], "Its kernels take 19.0 ms"),
    ],
)
def test_a_late_rank_is_blamed_once_and_not_those_who_wait(loading, computing, cause):
    findings = ranks(loading, computing)
    assert losses(findings) == {"late_rank": 9000, "exposed_communication": 1000}
    assert findings[0]["rank"] == 2 and cause in findings[0]["evidence"]
    exposed = findings[1]["evidence"]
    assert "the worst exposed for 10.0 ms" in exposed and "the time lost is a mean" in exposed
    assert "of 10.0 ms exposed a step, 9.00 ms is that wait, and only 1.00 ms counts" in exposed


@pytest.mark.parametrize(("steps", "words"), [(2, "50% of it is before the GPU's"), (20, None)])
def test_a_finding_says_what_the_idle_table_lacks_of_it(steps, words):
    job = Job()
    for _ in range(steps):
        job.spend("range", LOADER, 9000)
        job.launch(GEMM, 10_000)
        job.sync()
        job.end_step()
    (finding,) = job.analyze("-r", "input_pipeline")
    idle = {row["cause"]: row["total_us"] for row in stats(job.trace.write("idle.tap"), "idle")}
    assert finding["lost_us"] * steps - idle["input"] == 9000
    assert words in finding["evidence"] if words else "first work" not in finding["evidence"]


@pytest.mark.parametrize(
    ("start", "first_step", "skew"), [(60_000_000, 10, 0), (200_000, 0, 0), (200_000, 10, 150_000)]
)
def test_a_late_rank_is_found_in_one_of_several_recordings(start, first_step, skew):
    trace = Trace()
    add_ranks(trace, [1] * 4, [19_000] * 4, skew=skew)
    job = add_ranks(trace, [1] * 4, [10_000, 10_000, 19_000, 10_000], start, first_step, skew)
    findings = job.analyze()
    assert losses(findings) == {"late_rank": 9000, "exposed_communication": 1000}
    assert findings[0]["ranks"] == "2"


@pytest.mark.parametrize(("jobs", "skew", "words"), [(2, 0, "twice"), (1, 5e6, "within a second")])
def test_ranks_that_cannot_be_compared_are_said_to_be(jobs, skew, words):
    trace = Trace()
    for _ in range(jobs):
        job = add_ranks(trace, [1, 1], [10_000, 19_000], skew=skew)
    (finding,) = job.analyze("-r", "late_rank")
    assert finding["lost_us"] is None and words in finding["evidence"]


def on_a_cpu(extra):
    """Ten steps of three 5 ms products, and whatever `extra(job, step)` adds."""
    job = Job()
    for step in range(10):
        multiply(job, 3)
        extra(job, step)
        job.end_step()
    return job.analyze()


def multiply(job, times, function="forward"):
    start = job.now
    for _ in range(times):
        job.now += 1
        job.spend("operator", "aten::addmm", 4999)
    if function:
        job.host.add("python", (function, TRAIN, 20), start, job.now)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("evaluate", "evaluate takes 200 ms more, and does not run otherwise"),
        ("forward", "forward takes 200 ms more, in 2 calls against 1"),
        (None, "The cause: aten::addmm"),
    ],
)
def test_a_slow_step_names_what_runs_more_often(function, words):
    top = on_a_cpu(lambda job, step: step == 5 and multiply(job, 40, function))[0]
    assert (top["rule"], top["severity"], top["lost_us"]) == ("slow_step", "warning", 20_000)
    assert words in top["evidence"] and "43 calls against 3" in top["evidence"]
    assert "less often" in top["advice"]


@pytest.mark.parametrize(
    ("kind", "symbol", "rule"),
    [
        ("python", ("save", "/venv/site-packages/torch/serialization.py", 1), "checkpoint"),
        ("c_call", "time.sleep", "blocked_host"),
        ("c_call", "<built-in method recv_into of socket object>", "blocked_host"),
    ],
)
@pytest.mark.parametrize(("usual", "once"), [(15_000, 0), (0, 300_000), (15_000, 300_000)])
def test_a_wait_in_every_step_is_told_from_one_in_a_slow_step(kind, symbol, rule, usual, once):
    def wait(job, step):
        if time := usual + once * (step == 5):
            job.spend(kind, symbol, time)

    findings = on_a_cpu(wait)
    expected = {name: lost for name, lost in [(rule, usual), ("slow_step", once / 10)] if lost}
    assert losses(findings) == expected
    assert not usual or rule in warnings(findings)
    qualified = [f["rule"] for f in findings if "not counting the excess" in f["evidence"]]
    assert qualified == ([rule] if usual and once else [])


@pytest.mark.parametrize("memory", ["Pageable", "Pinned"])
@pytest.mark.parametrize(
    ("size", "evidence", "advice"),
    [(8, "at most 8 bytes", "Keep scalars"), (5_000_000, "5,000,000 bytes", "non_blocking")],
)
def test_the_advice_on_a_copy_goes_by_its_size(memory, size, evidence, advice):
    job = Job()
    for _ in range(4):
        job.launch(f"Memcpy HtoD ({memory} -> Device)", 1000, "copy", "cudaMemcpy", value=size)
        job.launch(GEMM, 1000)
        job.sync()
        job.end_step()
    top = job.analyze()[0]
    assert evidence in top["evidence"] and advice in top["advice"]


def test_gaps_within_graphs_lead_the_report():
    job = Job()
    for _ in range(4):
        job.launch(GEMM, 1000, api="cudaGraphLaunch")
        job.free_at += 9000
        job.stream.add("kernel", GEMM, job.free_at - 1000, job.free_at, link=job.link)
        job.sync()
        job.end_step()
    findings = job.analyze()
    assert warnings(findings) == ["gpu_gaps"] and losses(findings) == {}
    assert "80% of the time" in findings[0]["evidence"]
    assert "GPU gaps in CUDA graphs" in gputap("report", "test.tap").stdout


def test_the_host_is_not_the_cause_of_the_idle_time_after_its_launch():
    job = Job()
    job.launch(GEMM, 10)
    job.now, job.free_at = 100, 50_105
    job.launch(GEMM, 10)
    (finding,) = job.analyze()
    assert "had been launched" in finding["title"]
    causes = {row["cause"]: row["total_us"] for row in stats("test.tap", "idle")}
    assert causes == {"host": 90, "dependency": 50_000}


def test_overlapped_communication_loses_nothing():
    job = Job()
    for _ in range(3):
        job.launch(GEMM, 10_000)
        job.network.add("kernel", ALL_REDUCE, job.now + 4000, job.now + 12_000)
        job.now += 12_000
        job.end_step()
    assert losses(job.analyze()) == {"exposed_communication": 2000}


@pytest.mark.parametrize(
    ("gpu", "expected"), [("NVIDIA A100", {"tensor_cores": 5000}), ("Tesla P100", {})]
)
def test_tensor_cores_are_missed_only_where_there_are_some(gpu, expected):
    job = Job(gpu=gpu)
    job.launch(FP32_GEMM, 10_000)
    assert losses(job.analyze()) == expected


def test_a_gap_in_a_trace_without_steps_or_python():
    job = Job()
    job.launch(GEMM, 100_000)
    job.now += 700_000
    job.launch(GEMM, 100_000)
    (gaps,) = job.analyze("-r", "gpu_gaps")
    assert (gaps["lost_us"], gaps["steps"], gaps["location"]) == (600_005, 0, None)
    (use,) = job.analyze("-r", "gpu_time_util")
    assert "busy 25%" in use["evidence"] and use["lost_us"] < 10


def steps_with(name, values, **args):
    job = Job(**args)
    for value in values:
        job.now += 1000
        job.end_step(**{name: float(value)})
    return [(finding["rule"], finding["severity"]) for finding in job.analyze()]


def test_numbers_that_spike_or_break():
    falling = [10 / (1 + step) for step in range(30)]
    assert steps_with("loss", falling) == []
    assert steps_with("loss", [*falling, 9, 9, 9]) == [("loss", "warning")]
    assert steps_with("loss", [1, "nan"]) == [("loss", "critical")]
    assert steps_with("grad_norm", [1, 1, "inf", 1]) == [("grad_norm", "critical")]
    assert steps_with("grad_norm", [1, 1, "inf", 1], step_boundary="GradScaler.step") == []


@pytest.mark.parametrize("seed", range(5))
def test_the_noise_of_small_batches_is_no_spike(seed):
    chance = random.Random(seed)
    assert steps_with("loss", [chance.gammavariate(2, 0.5) for _ in range(60)]) == []


def test_a_prefill_is_no_slow_step():
    job = Job()
    for tokens in [8, 8, 8, 4000, 8, 8]:
        job.call("execute", 500_000 if tokens > 8 else 10_000)
        job.end_step(tokens=tokens, requests=8)
    assert losses(job.analyze()) == {}


def test_rules_go_by_nsyss_names_too_and_all_are_documented():
    job = Job()
    job.launch("Memcpy HtoD (Pageable -> Device)", 1000, "copy", "cudaMemcpyAsync")
    job.launch("Memcpy HtoD (Pinned -> Device)", 1000, "copy", "cudaMemcpy")
    job.launch(GEMM, 1000)
    job.sync()
    job.now += 10
    job.launch(GEMM, 1000)
    aliases = {
        "cuda_memcpy_async": "pageable_copy",
        "cuda_memcpy_sync": "blocking_copy",
        "cuda_memset_sync": "blocking_copy",
        "cuda_api_sync": "host_sync",
    }
    for alias, rule in aliases.items():
        assert [finding["rule"] for finding in job.analyze("-r", alias)] == [rule]

    message = gputap("analyze", "test.tap", "-r", "slow", status=2).stderr
    names = set(re.findall(r"\w+", message.splitlines()[0].split("one of")[1]))
    assert names > {*aliases, "gpu_gaps", "gpu_time_util"}
    manual = (ROOT / "docs/reference/findings.md").read_text()
    usage = gputap("analyze", "-h").stdout
    assert [name for name in names if f"`{name}`" not in manual] == []
    assert {name for name in names if name not in usage} == set(aliases)


def test_a_trace_with_nothing_to_find():
    assert gputap("analyze", Trace().write()).stdout.startswith("No findings")
    assert analyze("test.tap") == []


def test_names_cannot_drive_the_terminal():
    job = Job()
    job.launch(GEMM, 10)
    job.call("\x1b[2Jwipe", 50_000)
    job.launch(GEMM, 10)
    assert "\x1b[2Jwipe" in job.analyze()[0]["location"]
    assert "\x1b" not in gputap("analyze", "test.tap").stdout


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        ("kineto/v100-resnet50-2021-workers0.json.gz", ["input_pipeline", "tensor_cores"]),
        ("kineto/h100-bert-small.json.gz", ["launch_bound"]),
        ("kineto/b200-eager-rank0.json.gz", ["launch_bound"]),
        ("kineto/v100-ddp-ns-resolution.json.gz", ["tensor_cores"]),
        ("kineto/mi300x-ddp-resnet-checkpointing-rank0.json.gz", ["exposed_communication"]),
        ("kineto/h100-qwen-0.5b.json.gz", []),
        ("kineto/vllm-decode-full-graph.json.gz", []),
        ("kineto/mi300x-sglang-decode.json.gz", []),  # waits 463 ms for work that it does not hold
        ("kineto/a100-alexnet-stream-sync.json.gz", []),  # nearly all start-up
        ("kineto/a100-train-cudagraphs-rank0.json.gz", ["gpu_gaps", "exposed_communication"]),
        ("nsys/h100-2gpu-nccl.sqlite", ["pageable_copy"]),
    ],
)
def test_real_traces(trace, expected):
    findings = analyze(public_data(trace))
    assert warnings(findings) == expected
    assert not expected or findings[0]["rule"] == expected[0]
    assert sum(finding["share"] or 0 for finding in findings) <= 1


def test_the_findings_of_eight_real_ranks_fit_in_their_step():
    folder = public_data("kineto/v100-dlrm-8rank")
    findings = analyze(folder)
    assert findings[0]["rule"] == "launch_bound"
    (late,) = [finding for finding in findings if finding["rule"] == "late_rank"]
    assert (late["rank"], late["lost_us"]) == (7, pytest.approx(4630 - 1950, abs=10))
    assert "Of the 4.63 ms between them, its other findings already count 1.95" in late["evidence"]
    assert sum(losses(findings).values()) <= max(
        row["duration_us"] for row in stats(folder, "steps")
    )


def test_compiling_the_backward_graph_is_compiling_too():
    job = Job()
    compiler = ("_wrapped_bw_compiler", "/venv/torch/_dynamo/backends/common.py", 107)
    for _ in range(4):
        job.host.add("python", compiler, job.now, job.now + 9002)
        job.now += 1
        job.spend("c_call", "BufferedReader.read", 9000)
        job.now += 1
        job.end_step()
    assert warnings(job.analyze()) == ["recompilation"]


def test_inductors_code_is_not_the_users_wherever_its_cache_is():
    job = Job()
    job.host.add("python", ("train_step", TRAIN, 10), 0, 1000)
    job.spend("python", ("Runner.call", f"/scratch/cache/wm/cwm{'x7' * 24}z.py", 149), 900)
    job.now = 1000
    (finding,) = job.analyze("-r", "costly_functions")
    assert finding["evidence"].endswith("time: train_step 100%.")


@pytest.mark.parametrize("source", ["dcgm", "rdma", "cpu", "net"])
def test_damaged_counters_are_not_taken_for_a_lack_of_memory(source):
    trace = Trace()
    trace.process().counters(source).count("level", 0, 1)
    data = bytearray(trace.write().read_bytes())
    (at,) = (at for at, header, _ in chunks("test.tap") if header[1] == EVENTS)
    data[at + CHUNK.size] ^= 1
    Path("damaged.tap").write_bytes(data)
    assert "damaged.tap" in gputap("analyze", "damaged.tap", status=1).stderr
