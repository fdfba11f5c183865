"""diff, on traces of known contents and on captures of a job with a planted slowdown."""

import csv
import json

import pytest
from harness import WORKLOADS, Job, gputap, public_data, python
from traces import ALL_REDUCE, GEMM, OPEN_END, OPEN_START, TRAIN, Trace, training


def diff(*arguments):
    return json.loads(gputap("diff", *arguments, "--json").stdout)


def named(rows, name):
    (row,) = (row for row in rows if row["name"] == name)
    return row


def cause(rows):
    assert not any(row["root_cause"] for row in rows[1:])
    return rows[0]["name"] if rows[0]["root_cause"] else None


def add_job(trace, steps, rank=0, file=TRAIN, first_line=10):
    """Each step is a dict of microseconds added to: load, gemm, network, evaluate."""
    job = trace.process(100 + rank, rank)
    main, watchdog, marks = job.thread(100 + rank), job.thread(999), job.steps()
    compute, network = job.stream(7), job.stream(20)

    def call(name, line, start, end, **fields):
        main.add("python", (name, file, first_line + line), start, end, **fields)

    t = 0
    for number, extra in enumerate(steps):
        start, link = t, 10 * number + 1
        t += 100 + extra.get("load", 0)
        call("load", 0, start + 2, t)
        call("decode", 10, start + 10, t - 10)
        site = ("forward", file, first_line + 22)
        main.add("operator", "aten::mm", t + 10, t + 50, site=site)
        main.add("runtime", "cudaLaunchKernel", t + 20, t + 30, link=link)
        main.add("runtime", "cudaLaunchKernel", t + 60, t + 70, link=link + 1)
        call("forward", 20, t, t + 80)
        computed = t + 540 + extra.get("gemm", 0)
        reduced = computed + 300 + extra.get("network", 0)
        compute.add("kernel", extra.get("kernel", GEMM), t + 40, computed, link=link)
        network.add("kernel", ALL_REDUCE, computed, reduced, link=link + 1)
        main.add("operator", "aten::item", t + 90, reduced + 10)
        main.add("runtime", "cudaStreamSynchronize", t + 95, reduced + 5, link=link + 2)
        t = reduced + 60
        if part := extra.get("evaluate", 0) / 10:
            call("evaluate", 30, t - 1, t + 10 * part)
            for i in range(10):
                main.add("operator", f"aten::op{i}", t + i * part, t + (i + 1) * part)
            t += 10 * part
        call("train_step", 40, start + 1, t)
        watchdog.add("c_call", "time.sleep", start, t)
        marks.add("step", None, start, t, value=number, flags=extra.get("flags", 0))
    call("main", 50, 0, t, flags=OPEN_START | OPEN_END)
    watchdog.add("python", ("watch", file, 900), 0, t, flags=OPEN_START | OPEN_END)
    return t


def run(path, *ranks, **options):
    trace = Trace()
    trace.window(0, max(add_job(trace, s, rank, **options) for rank, s in enumerate(ranks)))
    return trace.write(path)


def test_figures_of_one_step_against_another():
    rows = diff(run("a.tap", [{}, {"load": 1000}]), "--baseline", 0, "--comparison", 1)
    assert rows[0] == {
        "short_name": None,
        **{"name": "decode", "kind": "function", "location": f"{TRAIN}:20 in decode", "rank": 0},
        **{"baseline_us": 80, "comparison_us": 1080, "delta_us": 1000},
        **{"baseline_self_us": 80, "comparison_self_us": 1080, "delta_self_us": 1000},
        **{"baseline_count": 1, "comparison_count": 1, "delta_count": 0},
        **{"baseline_share": 0.08, "comparison_share": 0.54, "delta_share": pytest.approx(0.46)},
        "baseline_count_share": pytest.approx(1 / 6),
        "comparison_count_share": 0.25,
        "delta_count_share": pytest.approx(1 / 12),
        **{"blamed_us": 1000, "root_cause": True, "waits": False},
    }
    for bystander in ("load", "train_step", "main", "time.sleep"):
        assert (named(rows, bystander)["delta_us"], named(rows, bystander)["blamed_us"]) == (
            1000,
            0,
        )
    assert named(rows, GEMM)["baseline_share"] == 500 / 800


def test_a_kernel_is_blamed_and_not_the_host_that_waits_for_it():
    path = run("a.tap", [{}, {"gemm": 400}, {}])
    rows = diff(path)
    assert (cause(rows), rows[0]["location"]) == (GEMM, f"{TRAIN}:32 in forward")
    sync = named(rows, "cudaStreamSynchronize")
    assert (sync["delta_us"], sync["blamed_us"], sync["waits"]) == (400, 0, True)
    lines = gputap("diff", path).stdout.splitlines()
    assert lines[0] == f"Root cause  kernel {GEMM}"
    assert "Comparison  a.tap, step 1" in lines
    assert "Step        1.00 ms -> 1.40 ms  (+400 us, +40.0%)" in lines


def test_a_late_rank_is_blamed_and_not_the_many_that_wait_for_it():
    ranks = [[{}, {"load" if rank == 5 else "network": 700}] for rank in range(8)]
    path = run("a.tap", *ranks)
    rows = diff(path, "--baseline", 0, "--comparison", "ProfilerStep#1")
    assert (cause(rows), rows[0]["rank"], rows[0]["blamed_us"]) == ("decode", 5, 700)
    assert named(rows, ALL_REDUCE)["blamed_us"] == 0
    rows = diff(path, "--baseline-rank", 0, "--comparison-rank", 5)
    assert (cause(rows), rows[0]["delta_us"]) == ("decode", 350)
    rows = diff(path, "--rank", 0)
    assert (cause(rows), rows[0]["waits"]) == (ALL_REDUCE, True)


def test_a_thread_that_was_blocked_before_both_recordings_is_not_blamed():
    for path, extra in ("a.tap", 0), ("b.tap", 500):
        trace = Trace()
        job = trace.process(100)
        main, end = job.thread(100), 100 + 2 * extra
        job.steps().add("step", None, 0, end, value=0)
        main.add("python", ("decode", TRAIN, 1), 0, 40 + 1.5 * extra)
        main.add("python", ("forward", TRAIN, 9), 40 + 1.5 * extra, end)
        job.thread(101).add("python", ("monitor", TRAIN, 20), 0, end, flags=OPEN_START | OPEN_END)
        trace.write(path)
    rows = diff("a.tap", "b.tap")
    assert (cause(rows), named(rows, "monitor")["blamed_us"]) == ("decode", 0)


def test_a_slow_network_is_blamed_when_no_rank_is_late():
    rows = diff(run("a.tap", [{}, {"network": 700, "load": 30}], [{}, {"network": 730}]))
    assert (cause(rows), rows[0]["blamed_us"]) == (ALL_REDUCE, 700)


@pytest.mark.parametrize(
    ("main_call", "name"),
    [("poll", "augment"), ("posix.sched_yield", "augment"), ("sleep", "fetch")],
)
def test_a_worker_is_blamed_only_if_it_is_waited_for(main_call, name):
    trace = Trace()
    job, worker = trace.process(100), trace.process(101).thread(101)
    main, steps = job.thread(100), job.steps()
    for number, (start, end) in enumerate([(0, 100), (100, 600)]):
        steps.add("step", None, start, end, value=number)
        main.add("python", ("fetch", TRAIN, 1), start, end)
        main.add("c_call", main_call, start + 1, end - 1)
    worker.add("python", ("augment", TRAIN, 9), 110, 590)
    rows = diff(trace.write(), "--baseline", 0, "--comparison", 1)
    assert (cause(rows), rows[0]["blamed_us"]) == (name, 400)
    assert {"augment", "fetch"} & {row["name"] for row in rows if row["blamed_us"]} == {name}


def test_a_worker_is_blamed_although_its_rank_waits_less_for_its_peers():
    trace = Trace()
    for rank, loaded in [(0, 100), (1, 900)]:
        job = trace.process(100 + rank, rank)
        job.steps().add("step", None, 0, 1000, value=0)
        main = job.thread(100 + rank)
        main.add("c_call", "poll", 0, loaded)
        main.add("c_call", "run_backward", loaded + 1, 999)
        main.add("python", ("fetch", TRAIN, 1), 0, loaded + 1)
        main.add("python", ("backward", TRAIN, 5), loaded + 1, 1000)
        worker = trace.process(200 + rank, rank).thread(200 + rank)
        worker.add("python", ("augment", TRAIN, 9), 1, loaded)
    assert cause(diff(trace.write(), "--baseline-rank", 0, "--comparison-rank", 1)) == "augment"


@pytest.mark.parametrize("name", ["Condition.wait", "socket.accept"])
def test_the_wait_of_a_background_thread_gives_neither_blame_nor_line(name):
    trace = Trace()
    job = trace.process(100)
    main, feeder, steps = job.thread(100), job.thread(101), job.steps()
    wait = (name, "/usr/lib/python3.11/waiting.py", 288)
    for number, (start, end) in enumerate([(0, 1000), (1000, 1100)]):
        steps.add("step", None, start, end, value=number)
        main.add("python", ("train", TRAIN, 1), start, end)
        main.add("python", wait, start + 1, end - (500, 50)[number], site=("train", TRAIN, 2))
        main.add("c_call", "lock.acquire", start + 1, end - (500, 50)[number])
    site = ("Queue._feed", "/usr/lib/python3.11/multiprocessing/queues.py", 231)
    feeder.add("python", wait, 0, 900, site=site, flags=OPEN_START)
    feeder.add("python", wait, 900, 901, site=site)
    row = named(diff(trace.write(), "--baseline", 1, "--comparison", 0), name)
    assert row["blamed_us"] <= 450
    assert row["location"] == f"{TRAIN}:2 in train"


def test_growth_spread_over_many_operators_is_blamed_on_the_new_call():
    rows = diff(run("a.tap", [{}, {"evaluate": 2000}]))
    assert (cause(rows), rows[0]["delta_count"]) == ("evaluate", 1)


def test_a_main_loop_is_no_new_call_in_the_first_step():
    trace = Trace()
    job = trace.process(100, 0)
    main, marks = job.thread(100), job.steps()
    for number, (start, each) in enumerate([(0, 200), (2000, 100)]):
        for i in range(10):
            main.add("operator", f"aten::op{i}", start + i * each, start + (i + 1) * each)
        marks.add("step", None, start, start + 10 * each, value=number)
    main.add("python", ("main", TRAIN, 1), 0, 3000, flags=OPEN_START | OPEN_END)
    trace.window(0, 3000)
    assert cause(diff(trace.write("a.tap"), "--baseline", 1, "--comparison", 0)).startswith("aten")


@pytest.mark.parametrize("file", [TRAIN, "/elsewhere/train.py", "/job/renamed.py"])
def test_runs_are_compared_per_whole_step_though_the_code_moved(file):
    before = run("a.tap", [{}, {}])
    steps = [{"load": 100}, {"load": 200}, {"load": 300}, {"gemm": 9000, "flags": OPEN_END}]
    rows = diff(before, run("b.tap", steps, file=file, first_line=13))
    assert (cause(rows), rows[0]["delta_us"], rows[0]["delta_count"]) == ("decode", 200, 0)
    assert rows[0]["location"] == f"{file}:23 in decode"
    assert [row["blamed_us"] for row in rows[1:]] == [0] * (len(rows) - 1)


@pytest.mark.parametrize("change", [{}, {"gemm": -200}, {"kernel": "other_gemm"}, {"load": 5}])
def test_no_cause_is_made_up(change):
    assert cause(diff(run("a.tap", [{}]), run("b.tap", [change]))) is None


def test_gate():
    before, after = run("a.tap", [{}]), run("b.tap", [{"load": 100}])
    done = gputap("diff", before, after, "--fail-above", "9.9%", "--csv", status=3)
    assert "step time grew by 10%" in done.stderr
    assert next(csv.DictReader(done.stdout.splitlines()))["name"] == "decode"
    gputap("diff", before, after, "--fail-above", 10)
    gputap("diff", after, before, "--fail-above", 0)
    slowest = run("d.tap", [{"load": 15_004}])
    assert "grew by 1500%" in gputap("diff", before, slowest, "--fail-above", 5, status=3).stderr
    hidden = run("c.tap", [{"gemm": 100, "network": -100}])
    assert (
        "GPU work grew by 20%" in gputap("diff", before, hidden, "--fail-above", 5, status=3).stderr
    )


def test_the_gate_does_not_pass_an_empty_trace():
    with open("empty.json", "w") as file:
        file.write('{"traceEvents": []}')
    done = gputap("diff", run("a.tap", [{}]), "empty.json", "--fail-above", 5, status=1)
    assert "no events" in done.stderr


@pytest.mark.parametrize(
    ("kind", "symbol"),
    [
        ("python", lambda depth, run: ("walk", TRAIN, 1)),
        ("python", lambda depth, run: ("forward", TRAIN, run + depth)),  # moved, so matched by name
        ("c_call", lambda depth, run: ("sorted", TRAIN, 1 + depth)),
        ("operator", lambda depth, run: "aten::sum"),
        ("range", lambda depth, run: f"level#{depth}"),
    ],
)
def test_without_steps_all_is_compared_and_recursion_counts_once(kind, symbol):
    for path, length in (("a.tap", 100), ("b.tap", 300)):
        trace = Trace()
        thread = trace.process().thread(1)
        for depth in range(3):
            thread.add(kind, symbol(depth, length), depth, length - depth)
        trace.window(0, length)
        trace.write(path)
    done = gputap("diff", "a.tap", "b.tap", "--json", "--fail-above", 50, status=3)
    assert "all that was recorded is compared" in done.stderr
    (row,) = json.loads(done.stdout)
    assert (row["baseline_us"], row["comparison_us"], row["comparison_count"]) == (100, 300, 3)
    assert (row["baseline_share"], row["comparison_share"]) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "name one trace"),
        ("test.tap test.tap test.tap", 2, "name one trace"),
        ("test.tap --baseline first", 2, "takes the number of a step"),
        ("test.tap --fail-above nan", 2, "takes a percentage"),
        ("test.tap --fail-above 2,5", 2, "takes a percentage"),
        ("test.tap --json --csv", 2, "not both"),
        ("test.tap --baseline 0 --comparison 9", 1, "no step 9"),
        ("test.tap --baseline-rank 0 --comparison-rank 4", 1, "no rank 4"),
        ("one.tap", 1, "fewer than two whole steps"),
    ],
)
def test_bad_requests(arguments, status, message):
    training()
    run("one.tap", [{}])
    assert message in gputap("diff", *arguments.split(), status=status).stderr


def test_real_traces_agree_with_stats():
    paths = [
        public_data(f"kineto/{name}.json.gz") for name in ("mi210-gpu-only", "b200-eager-rank0")
    ]
    kernels = [row for row in diff(*paths) if row["kind"] == "kernel"]
    for side, path in zip(("baseline", "comparison"), paths, strict=True):
        rows = json.loads(gputap("stats", path, "-r", "kernels", "--json").stdout)
        assert {row["name"]: (row["count"], row["total_us"]) for row in rows} == {
            row["name"]: (row[f"{side}_count"], row[f"{side}_us"])
            for row in kernels
            if row[f"{side}_count"]
        }


LONG_DELAY = {"DELAY": "0.6"}  # which a stall of this machine seldom outranks


@pytest.fixture(scope="module")
def trainer():
    job = Job([python("torch-oldest"), WORKLOADS / "regression.py", "told", 1], env=LONG_DELAY)
    yield job
    job.kill()


def capture(job, path, fault, every):
    job.send(f"{fault} {every}")
    job.expect("told")
    job.expect("loss")
    gputap("attach", job.pid, "--steps", 4, "-o", path)
    job.send("none 1")
    job.expect("told")
    return path


@pytest.mark.parametrize(
    ("fault", "name"), [("tokenize", "tokenize"), ("rank_candidates", "aten::sort")]
)
def test_captured_slow_step(trainer, fault, name):
    rows = diff(capture(trainer, "a.tap", fault, 4))
    assert cause(rows) == name
    assert "regression.py:" in rows[0]["location"] and rows[0]["location"].endswith(fault)


def test_captured_regression(trainer):
    runs = capture(trainer, "a.tap", "none", 1), capture(trainer, "b.tap", "wait_for_storage", 1)
    first, second, *_ = gputap("diff", *runs, "--fail-above", 50, status=3).stdout.splitlines()
    assert first == "Root cause  function wait_for_storage"
    assert "in time.sleep" in second


def test_captured_late_rank(start):
    launcher = start(
        *(python("torch-oldest"), "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--standalone", WORKLOADS / "regression.py", "tokenize", 3, 1),
        env={"GLOO_SOCKET_IFNAME": "lo", **LONG_DELAY},
    )
    try:
        launcher.expect("loss")
        gputap("attach", launcher.pid, "--steps", 6, "-o", "a.tap")
    finally:
        launcher.process.terminate()  # its workers are in sessions of their own
        launcher.wait()
    for choice in ((), ("--baseline-rank", 0, "--comparison-rank", 1)):
        rows = diff("a.tap", *choice)
        assert (cause(rows), rows[0]["rank"]) == ("tokenize", 1)
