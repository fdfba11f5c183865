"""The memory source on real torch, against arithmetic and torch.profiler's own figures."""

import gzip
import io
import json
import pickle
import re
import subprocess
from pathlib import Path

import pytest
from capturing import chrome_events, recording, source
from gpu_harness import DOUBLES, DRIVER, ask, assert_cupti_left_alone, cupti_double, names
from harness import (
    WORKLOADS,
    Job,
    gputap,
    public_data,
    python,
    query_rows,
    stats,
    torches,
    wait_until,
)
from kineto import pick

MIB = 1 << 20
SCRIPT = WORKLOADS / "memory.py"


def start_job(interpreter, **options):
    job = Job([python(interpreter), SCRIPT], **options)
    job.expect("ready")
    return job


@pytest.fixture(scope="module", params=torches())
def job(request):
    job = start_job(request.param)
    yield job
    job.kill()


def record(job, expression, sources="memory"):
    with recording(job.pid, "-t", sources):
        return ask(job, expression)


def place(mark):
    lines = SCRIPT.read_text().splitlines()
    return f"{SCRIPT}:{next(i for i, line in enumerate(lines, 1) if line.endswith(f'# {mark}'))} "


def fields(row, *keys):
    return [row[f"{key}_bytes"] for key in keys]


def leaks(trace="trace.tap"):
    findings = json.loads(gputap("analyze", trace, "--json").stdout)
    return [finding for finding in findings if finding["rule"] == "memory_leak"]


def test_known_tensors_on_several_threads(job):
    with recording(job.pid, "-t", "memory"):
        ask(job, "kept.clear(), build_peak()")
        status = Path(f"/proc/{job.pid}/status").read_text()
        resident = int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024
        # The system's figure is only read from time to time.
        settled = [(4, pytest.approx(resident, abs=8 * MIB))]
        keys = ("allocations", "reserved_bytes")
        wait_until(lambda: pick(stats("trace.tap", "memory"), *keys) == settled)
    [cpu] = stats("trace.tap", "memory")
    assert (cpu["name"], cpu["device"], cpu["allocations"]) == ("CPU", None, 4)
    assert fields(cpu, "allocated", "peak_allocated") == [5 * MIB, 16 * MIB]
    assert cpu["unseen_frees"] == 1
    assert resident > 64 * MIB and cpu["reserved_bytes"] == pytest.approx(resident, abs=8 * MIB)

    holders = stats("trace.tap", "memory_holders")
    assert [(row["operator"], *fields(row, "at_peak", "at_end", "total")) for row in holders] == [
        ("aten::cat", 8 * MIB, 0, 8 * MIB),
        ("aten::zeros", 5 * MIB, 5 * MIB, 5 * MIB),
        ("aten::ones", 3 * MIB, 0, 10 * MIB),
    ]
    for row, mark in zip(holders, ["joined", "on a thread", "made"], strict=True):
        assert row["location"].startswith(place(mark))
    assert re.findall(r" in (\w+)$", holders[2]["stack"], re.M)[:2] == ["mebibytes", "build_peak"]

    series = stats("trace.tap", "memory_series")
    assert max(row["allocated_bytes"] for row in series) == 16 * MIB
    assert min(row["min_allocated_bytes"] for row in series) == 0
    [at_peak] = [row for row in series if row["start_us"] <= cpu["peak_us"] < row["end_us"]]
    assert at_peak["allocated_bytes"] == 16 * MIB

    chrome_events()
    [exported] = stats("export.json", "memory")
    assert {**exported, "peak_us": 0} == {**cpu, "peak_us": 0}
    query = "SELECT sum(value) AS kept FROM other_events WHERE kind = 'allocation'"
    assert query_rows("trace.tap", query) == [{"kept": 5 * MIB}]
    without = gputap("stats", "trace.tap", "-r", "memory", "--without", "memory", "--json")
    assert json.loads(without.stdout) == []


def blocks(events):
    return [
        (event["args"]["Addr"], event["args"]["Bytes"])
        for event in sorted(events, key=lambda event: event.get("ts", 0))
        if event.get("name") == "[memory]" and event["args"]["Bytes"]
    ]


def test_the_jobs_own_profiler_sees_the_same_blocks(job):
    path = Path("theirs.json").resolve()
    record(job, f"profile({str(path)!r})")
    theirs = blocks(json.loads(path.read_text())["traceEvents"])
    assert len(theirs) > 100 and blocks(chrome_events()) == theirs
    [ours], [imported] = stats("trace.tap", "memory"), stats(path, "memory")
    assert fields(ours, "allocated", "peak_allocated") == fields(
        imported, "allocated", "peak_allocated"
    )


def imports_of_reports(job):
    libraries = Path(ask(job, "LIBRARIES"))
    slots = []
    for library in ("libc10.so", "libc10_cuda.so"):
        listing = subprocess.check_output(["readelf", "-rW", libraries / library], text=True)
        wanted = r"^(\w+) .*(?:reportMemoryUsageToProfiler|Reporter3New|Reporter6Delete)"
        slots += [(library, int(offset, 16)) for offset in re.findall(wanted, listing, re.M)]
    return slots


def test_hooks_are_in_for_the_capture_alone(job):
    slots = imports_of_reports(job)
    during = record(job, f"hooked({slots}), hooked_in_child({slots}), fail_to_allocate()")
    assert during == [[True] * 4, False, "refused"]
    assert ask(job, f"hooked({slots})") == [False] * 4
    assert record(job, f"hooked({slots})", "torch") == [False] * 4


def test_a_planted_leak_is_the_first_finding(job):
    record(job, "train(20, leak)")
    first = json.loads(gputap("analyze", "trace.tap", "--json").stdout)[0]
    assert (first["rule"], first["severity"]) == ("memory_leak", "warning")
    assert first["location"].startswith(place("leaked"))
    assert "aten::zeros allocates here on CPU grows by 1.00 MiB a step" in first["evidence"]
    # The list of losses gains 4 bytes.
    growths = [row["growth_bytes"] for row in stats("trace.tap", "memory_steps")]
    assert len(growths) >= 19 and growths[0] is None and set(growths[2:]) == {MIB + 4}
    assert stats("trace.tap", "memory")[0]["growth_bytes"] == pytest.approx(MIB, rel=0.01)


def test_an_empty_report_is_not_blamed_on_a_helper_without_torch(job, start):
    helper = start(python("3.12"), WORKLOADS / "fake_gpu.py")
    helper.expect("ready")
    with recording(f"{job.pid},{helper.pid}", "-t", "memory"):
        ask(job, "build_peak()")
    assert "--step-entry" in gputap("stats", "trace.tap", "-r", "memory_steps").stderr


@pytest.fixture(scope="module")
def gpu_job():
    preloaded = f"{DRIVER} {cupti_double('12.1')}"
    job = start_job("torch-oldest", env={"LD_PRELOAD": preloaded})
    ask(job, f"use_gpu({str(DOUBLES / 'libc10_allocator.so')!r})")
    yield job
    job.kill()


def test_gpu_totals_hold_what_came_before_and_cudas_other_memory(gpu_job):
    record(gpu_job, "gpu.allocate()", "gpu,memory")
    rows = {row["name"]: row for row in stats("trace.tap", "memory")}
    assert sorted(rows) == ["CPU", "GPU 0", "GPU 1"]
    in_mib = {
        name: {key[:-6]: row[key] / MIB for key in row if key.endswith("_bytes") and row[key]}
        for name, row in rows.items()
    }
    assert in_mib["GPU 1"] == {
        **{"initial": 100, "allocated": 92, "peak_allocated": 152},
        **{"reserved": 192, "peak_reserved": 192},
        **{
            "other_cuda": 9 + 4,
            "peak_driver": 64 + 9 + 4,
            "pool_allocated": 20 + 1,
            "pool_reserved": 32 + 8,
        },
        **{"device_used": 31 << 10, "device_total": 81 << 10},
    }
    assert fields(rows["GPU 0"], "allocated", "reserved") == [7 * MIB, 20 * MIB]
    assert in_mib["CPU"]["other_cuda"] == 6

    holders = [row for row in stats("trace.tap", "memory_holders") if row["device"] == 1]
    assert [(row["allocator"], *fields(row, "at_peak", "at_end")) for row in holders] == [
        ("torch", 90 * MIB, 90 * MIB),
        ("torch", 62 * MIB, 2 * MIB),
        ("driver", None, 13 * MIB),
    ]
    assert holders[0]["operator"] == "(allocated before the recording)"
    assert holders[2]["location"].endswith(" in driver")

    Path("gpu.tap").write_bytes(Path("trace.tap").read_bytes())
    assert set(names("cuda_runtime", "cuda_driver")) == {"cudaMalloc"}
    assert_cupti_left_alone(gpu_job)
    assert ask(gpu_job, "fake_gpu.process.fake_gpu_contexts_held()") == 3


def test_a_leak_that_will_fill_the_gpu_is_critical(gpu_job):
    record(gpu_job, "train(10, gpu.leak), time.sleep(0.05)")
    [leak] = leaks()
    assert leak["severity"] == "critical" and "on GPU 1 grows by 256 MiB" in leak["evidence"]
    assert "full in about 200 steps" in leak["evidence"]
    assert "add gpu to -t" in source("memory")["reason"]


@pytest.mark.parametrize(
    ("habit", "mark"),
    [
        *(("leak_rarely", "leaked"), ("lengthen", "lengthened"), (None, None), ("warm_up", None)),
        *(("fill_and_empty", None), ("replace_in_queue", None), ("vary", None)),
    ],
)
def test_only_what_keeps_growing_is_a_leak(gpu_job, habit, mark):
    ask(gpu_job, "kept.clear()")
    record(gpu_job, f"train(24, {habit})")
    assert len(stats("trace.tap", "memory_steps")) >= 23
    assert [leak["location"].startswith(place(mark)) for leak in leaks()] == [True] * bool(mark)


def test_replacing_tensors_that_preceded_the_recording_is_no_growth(gpu_job):
    record(gpu_job, "train(6, replace_in_queue)")
    for name in ("memory", "memory_steps"):
        rows = [row for row in stats("trace.tap", name) if row["name"] == "CPU"]
        assert {row["growth_bytes"] for row in rows} == {None}


def test_totals_stay_right_when_there_are_too_many_to_state(gpu_job):
    record(gpu_job, "kept.clear(), pile_up(120_000), kept.clear(), pile_up(1000)")
    [cpu] = [row for row in stats("trace.tap", "memory") if row["name"] == "CPU"]
    assert source("memory")["dropped"] == 0
    assert fields(cpu, "allocated", "peak_allocated") == [1000 * 8, 120_000 * 8]
    query = "SELECT count(DISTINCT args) AS lists FROM other_events"
    assert query_rows("trace.tap", query)[0]["lists"] < 102_000


def test_a_job_without_torch_says_so(start):
    job = start(python("3.12"), WORKLOADS / "fake_gpu.py")
    job.expect("ready")
    record(job, "0")
    assert source("memory")["status"] == "unavailable"
    assert "not loaded torch" in source("memory")["reason"]


@pytest.mark.parametrize("name", ["h100-bert-small", "mi300x-qwen-0.5b"])
def test_kinetos_own_totals(name):
    path = public_data(f"kineto/{name}.json.gz")
    with gzip.open(path) as file:
        events = [event for event in json.load(file)["traceEvents"] if event["name"] == "[memory]"]
    events.sort(key=lambda event: event["ts"])
    theirs = [event["args"] for event in events if event["args"]["Device Type"]]
    [gpu] = [row for row in stats(path, "memory") if row["device"] is not None]
    assert fields(gpu, "allocated", "reserved", "initial", "peak_allocated") == [
        theirs[-1]["Total Allocated"],
        theirs[-1]["Total Reserved"],
        theirs[0]["Total Allocated"] - theirs[0]["Bytes"],
        max(args["Total Allocated"] for args in theirs),
    ]
    holders = [row for row in stats(path, "memory_holders") if row["device"] is not None]
    assert sum(row["at_peak_bytes"] for row in holders) == gpu["peak_allocated_bytes"]
    allocated = sum(args["Bytes"] for args in theirs if args["Bytes"] > 0)
    assert sum(row["total_bytes"] or 0 for row in holders) == allocated
    assert not leaks(path)


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


def test_a_snapshots_totals_and_lines():
    path = public_data("snapshots/transformer-training.pickle")
    segments = PlainUnpickler(io.BytesIO(path.read_bytes())).load()["segments"]
    [gpu] = stats(path, "memory")
    assert fields(gpu, "reserved", "allocated") == [
        sum(segment[key] for segment in segments) for key in ("total_size", "allocated_size")
    ]
    holders = stats(path, "memory_holders")
    assert sum(row["at_peak_bytes"] for row in holders) == gpu["peak_allocated_bytes"]
    assert any(row["location"] and row["location"] in row["stack"] for row in holders)
