"""Where a GPU's time and a thread's go, on traces whose answers are worked out by hand."""

import random

import pytest
from harness import gputap, public_data, report, stats
from test_reports import pick
from traces import ALL_REDUCE, GEMM, TRAIN, Trace, add_training, training

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


def test_overlap_and_tensor_core_share():
    # Of each all-reduce's 250 us, 100 run beside the backward product.
    fields = "exposed_communication_us overlap kernel_us tensor_core_us tensor_core_share"
    assert pick(report(training())["devices"], fields) == [(450, 0.4, 2400, 1501.5, 1501.5 / 2400)]
    assert "  On Tensor Cores: 63% of kernel time" in gputap("report", training()).stdout


def test_overlapping_kernels_of_one_stream_are_both_kept_and_count_once():
    trace = Trace()
    stream = trace.process().stream()
    stream.add("kernel", "first", 0, 10)
    stream.add("kernel", "second", 8, 20)
    path = trace.write()
    assert pick(stats(path, "kernels"), "name total_us") == [("second", 12), ("first", 10)]
    assert pick(report(path)["devices"], "busy_us compute_us idle_us") == [(20, 20, 0)]


def test_a_kernel_stamped_before_its_launch_stays_linked_and_is_flagged():
    trace = Trace()
    job = trace.process()
    main, stream = job.thread(1), job.stream()
    job.steps().add("step", None, 99, 200, value=1)
    main.add("operator", "aten::mm", 99, 120)
    main.add("runtime", "cudaLaunchKernel", 100, 110, link=1)
    stream.add("kernel", "early", 98, 130, link=1)
    path = trace.write()
    assert pick(stats(path, "kernels"), "operator") == [("aten::mm",)]
    assert pick(stats(path, "steps"), "compute_us") == [(32,)]
    assert pick(stats(path, "launches"), "delay_max_us skewed") == [(0, 1)]
    assert pick(report(path)["devices"], "skewed clock_skew_us") == [(1, 2)]
    assert "Clock skew: GPU work is stamped up to 2.00 us before" in gputap("report", path).stdout
    assert "Clock skew" not in gputap("report", training()).stdout


def test_each_cause_of_idleness():
    trace = Trace()
    job = trace.process()
    main, background, stream = job.thread(1), job.thread(2), job.stream()
    links = iter(range(1, 99))

    def kernel(launched, start):
        link = next(links)
        if launched is not None:
            main.add("runtime", "cudaLaunchKernel", launched, launched + 1, link=link)
        stream.add("kernel", "k", start, start + 100, link=link)

    kernel(0, 10)
    kernel(2, 113)
    kernel(4, 263)
    kernel(None, 370)
    main.add("python", ("load", TRAIN, 5), 399, 1471)
    main.add("range", LOADER, 400, 1470)
    main.add("gc", "gc", 500, 600)  # within the loader, whose time it is
    kernel(1475, 1480)
    main.add("python", ("save", "torch/serialization.py", 9), 1580, 2480)
    kernel(2480, 2480)
    main.add("python", ("_compile", "/lib/torch/_dynamo/convert_frame.py", 9), 2580, 3380)
    main.add("gc", "gc", 3380, 4080)
    main.add("runtime", "cudaMalloc", 4080, 4680)
    background.add("range", "gloo:all_reduce", 4680, 5180)
    kernel(5180, 5180)
    main.add("runtime", "cudaStreamSynchronize", 5190, 5282)
    kernel(5670, 5680)
    background.add("range", LOADER, 5780, 6000)  # a prefetcher holds nobody up
    kernel(6060, 6070)

    path = trace.write()
    rows = stats(path, "idle")
    assert pick(rows, "cause total_us") == [
        *(("input", 1000), ("checkpoint", 900), ("compile", 800), ("gc", 700)),
        *(("allocation", 600), ("collective", 500), ("sync", 400), ("host", 300)),
        *(("dependency", 50), ("unknown", 7), ("latency", 3)),
    ]
    assert rows[0]["location"] == f"{TRAIN}:5 in load"
    assert report(path)["idle"] == rows
    assert "Idle by cause: input 19%, checkpoint 17%," in gputap("report", path).stdout


def test_the_causes_of_idleness_add_up_to_it_on_random_jobs():
    chance, trace = random.Random(4), Trace()
    job = trace.process()
    main = job.thread(1)
    streams = [job.stream(id, device) for id in (7, 8) for device in (0, 1)]
    spans = [("range", LOADER), ("gc", "gc"), ("runtime", "cudaFree"), ("runtime", "cudaMemcpy")]
    for link in range(1, 400):
        at = chance.randrange(50_000)
        main.add("runtime", "cudaLaunchKernel", at, at + chance.randrange(50), link=link)
        at += chance.randrange(-5, 200)
        chance.choice(streams).add("kernel", "k", at, at + chance.randrange(100), link=link)
        at = chance.randrange(50_000)
        main.add(*chance.choice(spans), at, at + chance.randrange(300))
    summary = report(trace.write())
    assert len(summary["devices"]) == 2 and len(summary["idle"]) > 10
    for device in summary["devices"]:
        parts = [row["total_us"] for row in summary["idle"] if row["device"] == device["id"]]
        assert sum(parts) == device["idle_us"]


def test_cpu_time_goes_to_the_innermost_layer():
    trace = Trace()
    watchdog = add_training(trace).thread(300)
    watchdog.add("c_call", "lock.acquire", 10_000, 13_000)
    # A step of the main thread has 1,000 us, and one of autograd's 210.
    assert {row["layer"]: row["total_us"] / 3 for row in report(trace.write())["cpu"]} == {
        "own Python": 1000 - 6 - 190 - 40 - 170,
        "library Python": 40,
        "built-ins": 20,
        "operators": 110 + 30 + 190,
        "GPU API": 6 + 20 + 10 + 10 + 10,
        "waiting for GPU": 170,
    }


def test_across_ranks():
    trace = Trace()
    for rank, (compute, exchange) in enumerate([(10, 70), (80, 5), (30, 50)]):
        job = trace.process(100 + rank, rank)
        stream = job.stream()
        stream.add("kernel", GEMM, 0, compute)
        stream.add("kernel", ALL_REDUCE, compute, compute + exchange)
    path = trace.write()
    assert pick(stats(path, "ranks"), "figure min_us min_rank median_us max_us max_rank")[:2] == [
        ("compute", 10, 0, 30, 80, 1),
        ("communication", 5, 1, 50, 70, 0),
    ]
    assert "Across ranks: compute 10.0 us to 80.0 us (rank 1)" in gputap("report", path).stdout
    assert report(training())["across_ranks"] == []


def test_a_capture_states_its_own_slowdown():
    trace = Trace()
    command = "/opt/a/very/long/path/bin/python3 /home/me/train.py --data=/mnt/x sub/dir"
    steps = trace.process(command=command, unrecorded_step_ns=800_000).steps()
    for step in range(3):
        steps.add("step", None, 1000 * step, 1000 * step + 1000, value=step)
    path = trace.write()
    assert pick(report(path)["processes"], "unrecorded_step_us capture_slowdown command") == [
        (800, 0.25, command)
    ]
    text = gputap("report", path).stdout
    assert "Cost of recording: a step took 1.00 ms, against 800 us unrecorded (+25%)" in text
    assert "  python3 train.py --data=/mnt/x sub/dir\n" in text
    assert report(training())["processes"][0]["capture_slowdown"] is None


def test_an_idle_threads_callers_leave_the_text_table_too():
    trace = Trace()
    watchdog = add_training(trace).thread(300)
    watchdog.add("python", ("_bootstrap", "threading.py", 1), 10_000, 13_000)
    watchdog.add("c_call", "lock.acquire", 10_000, 13_000)
    path = trace.write()
    assert "_bootstrap" not in gputap("stats", path, "-r", "python").stdout
    assert "_bootstrap" in gputap("stats", path, "-r", "python", "--full").stdout


@pytest.mark.parametrize(
    "name", ["b200-eager-rank0.json.gz", "h100-bert-small.json.gz", "v100-dlrm-8rank"]
)
def test_real_traces_fit_100_columns(name):
    gputap("import", public_data(f"kineto/{name}"), "-o", "real.tap")
    listed = gputap("stats", "real.tap", status=2).stderr.split("-r: ")[1].splitlines()[0]
    for arguments in [["report"], *(["stats", "-r", each] for each in listed.split(", "))]:
        text = gputap(*arguments, "real.tap").stdout
        assert max(map(len, text.splitlines()), default=0) <= 100, arguments
    assert "threading.py" not in gputap("report", "real.tap").stdout
