"""The figures of report and stats. Those of traces.training() are worked out from its timeline."""

import csv
import io
import json
import math
import random
import re
from collections import Counter

import pytest
from harness import gputap, report, stats
from traces import (
    ALL_REDUCE,
    BACKWARD,
    GEMM,
    GEMM_BACKWARD,
    LINEAR,
    OPEN_START,
    RELU,
    TRAIN,
    Trace,
    add_training,
    training,
)

REPORTS = ["kernels", "ops", "python", "steps"]
ENGINE = "autograd::engine::evaluate_function: AddmmBackward0"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


def pick(rows, fields):
    return [tuple(row[field] for field in fields.split()) for row in rows]


def cells(text):
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def test_summary():
    summary = report(training())
    assert pick([summary], "duration_us events dropped complete") == [(3000, 74, 0, True)]
    assert "exposed_communication" in [finding["rule"] for finding in summary["findings"]]
    assert pick(summary["sources"], "name status reason") == [
        (name, "recorded", None) for name in ("gpu", "pystack", "steps", "torch")
    ]
    assert pick(summary["processes"], "pid rank host command steps median_step_us loss") == [
        (100, 0, "node-a", "python train.py", 3, 1000, 2.5 / 3)
    ]
    # Each step is busy for 95-115, 200-450 and 600-1050. The second GPU is seen but not used.
    assert pick(summary["devices"], "rank id name busy_us idle_us utilization") == [
        (0, 0, "NVIDIA H100", 2160, 13_050 - 10_095 - 2160, 0.72)
    ]
    assert pick(summary["devices"], "compute_us communication_us memory_us") == [(1650, 750, 60)]


def test_kernels_lead_to_their_operator_and_the_users_line():
    rows = stats(training(), "kernels")
    assert pick(rows, "name count total_us share class tensor_core") == [
        (GEMM_BACKWARD, 3, 900, 900 / 2400, "gemm", True),
        (ALL_REDUCE, 3, 750, 750 / 2400, "comm", False),
        (GEMM, 3, 601.5, 601.5 / 2400, "gemm", True),
        (RELU, 3, 148.5, 148.5 / 2400, "elementwise", False),
    ]
    assert pick(rows, "operator location") == [
        ("aten::mm", f"{TRAIN}:12 in forward"),
        (None, None),
        ("aten::addmm", f"{TRAIN}:12 in forward"),
        ("aten::relu", f"{TRAIN}:13 in forward"),
    ]


def test_operators():
    assert pick(stats(training(), "ops"), "name count total_us self_us gpu_us flops") == [
        (ENGINE, 3, 600, 60, 900, None),
        ("AddmmBackward0", 3, 540, 300, 900, None),
        ("aten::linear", 3, 390, 90, 601.5, None),
        ("aten::addmm", 3, 300, 300, 601.5, None),
        (LOADER, 3, 270, 270, 0, None),
        ("aten::mm", 3, 240, 240, 900, None),
        ("aten::relu", 3, 120, 120, 148.5, None),
    ]


def test_python():
    assert pick(stats(training(), "python"), "name file line count total_us self_us kind") == [
        ("<module>", TRAIN, 1, 1, 3000, 0, "function"),
        ("main", TRAIN, 20, 1, 3000, 2100, "function"),
        ("forward", TRAIN, 10, 3, 900, 330, "function"),
        ("nn.Module: Linear (fc)", None, None, 3, 570, 60, "module"),
        ("Linear.forward", LINEAR, 124, 3, 510, 60, "function"),
        ("torch._C._nn.linear", LINEAR, 125, 3, 450, 450, "builtin"),
    ]


def test_steps_own_the_work_that_they_launched():
    rows = stats(training(), "steps")
    assert pick(rows, "step pid rank start_us loss") == [
        (step, 100, 0, 1000 * step, 2.5 / (step + 1)) for step in range(3)
    ]
    # The last 50 us of each all-reduce run during the next step.
    times = pick(rows, "duration_us compute_us communication_us memory_us input_us")
    assert times == 3 * [(1000, 550, 250, 20, 90)]


@pytest.mark.parametrize("name", REPORTS)
def test_csv_has_the_fields_of_json(name):
    path = training()
    lines = list(csv.DictReader(io.StringIO(gputap("stats", path, "-r", name, "--csv").stdout)))

    def spell(value):
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)

    assert lines == [{key: spell(row[key]) for key in row} for row in stats(path, name)]


@pytest.mark.parametrize(
    ("name", "headings", "first"),
    [
        (
            "kernels",
            "Kernel Count Total Share Mean Median Max Class TC",
            f"{GEMM_BACKWARD[:30]}...|3|900 us|37.5%|300 us|300 us|300 us|gemm|yes",
        ),
        (
            "callers",
            "Kernel Count Total Share Operator Line",
            f"{GEMM_BACKWARD}|3|900 us|37.5%|aten::mm|train.py:12",
        ),
        ("ops", "Operator Count Total Self GPU Self_GPU", f"{ENGINE}|3|600 us|60.0 us|900 us|0 ns"),
        (
            "python",
            "Function Line Count Total Self GPU",
            "<module>|train.py:1|1|3.00 ms|0 ns|1.71 ms",
        ),
        (
            "steps",
            "Step Rank Duration Compute Comm Memory Input Loss",
            "0|0|1.00 ms|550 us|250 us|20.0 us|90.0 us|2.5",
        ),
    ],
)
def test_text_tables(name, headings, first):
    done = gputap("stats", training(), "-r", name)
    assert cells(done.stdout)[:2] == [
        [word.replace("_", " ") for word in headings.split()],
        first.split("|"),
    ]
    assert done.stderr == ""


def test_the_report_fits_one_screen():
    text = gputap("report", training(ranks=range(16))).stdout
    lines = text.splitlines()
    assert lines[0] == "Recorded 3.00 ms: 1,184 events, 0 dropped"
    assert len(lines) <= 60 and max(map(len, lines)) <= 100
    assert "Processes (4 of 16)" in lines and "Missing" not in lines
    assert lines.count("  Step boundary: optimizer.step") == 1
    for title, name, time in [
        ("Kernels", "nvjet_tst", "14.4 ms"),
        ("Operators", "AddmmBackward0", "4.80 ms"),
        ("Python", "main", "33.6 ms"),
    ]:
        top = cells(text[text.index(f"\n{title} by") + 1 :])[2]
        assert top[0].startswith(name) and time in top


def test_backward_kernels_lead_to_their_own_forward_line_in_their_own_process():
    trace = Trace()
    for pid in (100, 200):  # with the same sequence numbers and correlation ids
        job = trace.process(pid)
        main, autograd, stream = job.thread(1), job.thread(2), job.stream()
        for n in (1, 2):
            forward, t = 10 * n, 200 - 20 * n
            site = ("forward", TRAIN, pid + n)
            main.add("operator", "aten::mul", forward, forward + 5, site=site, value=n)
            autograd.add("operator", "MulBackward0", t, t + 10, value=n, flags=BACKWARD)
            autograd.add("operator", "aten::mul", t + 1, t + 9, value=n)
            autograd.add("runtime", "cudaLaunchKernel", t + 2, t + 8, link=n)
            autograd.add("driver", "cuLaunchKernel", t + 3, t + 7, link=n)
            stream.add("kernel", f"k{pid + n}", t + 500, t + 510, link=n)
    assert pick(stats(trace.write(), "kernels"), "name count operator location") == [
        (f"k{line}", 1, "aten::mul", f"{TRAIN}:{line} in forward") for line in (101, 102, 201, 202)
    ]


def test_a_kernel_names_its_costliest_launcher_and_needs_none():
    trace = Trace()
    job = trace.process()
    main, stream = job.thread(1), job.stream()
    for link, (op, cost) in enumerate([("cheap", 10), ("dear", 30), ("cheap", 10)], 1):
        t = 100 * link
        main.add("operator", op, t, t + 9)
        main.add("runtime", "cudaLaunchKernel", t + 1, t + 2, link=link)
        stream.add("kernel", "shared", t + 10, t + 10 + cost, link=link)
    main.add("python", ("replay", TRAIN, 50), 500, 600)
    main.add("c_call", ("CUDAGraph.replay", TRAIN, 52), 510, 590, site=("replay", TRAIN, 52))
    main.add("runtime", "cudaGraphLaunch", 520, 530, link=4)
    stream.add("kernel", "node", 600, 610, link=4)
    stream.add("kernel", "node", 610, 620, link=4)
    stream.add("kernel", "launched earlier", 0, 5, link=99)
    assert pick(stats(trace.write(), "kernels"), "name count total_us operator location") == [
        ("shared", 3, 50, "dear", None),
        ("node", 2, 20, None, f"{TRAIN}:52 in replay"),
        ("launched earlier", 1, 5, None, None),
    ]


def test_random_jobs_agree_with_counting_microsecond_by_microsecond():
    chance, trace = random.Random(2), Trace()
    job = trace.process()
    main, streams = job.thread(1), [job.stream(7), job.stream(8)]
    count, nested_total, gpu, innermost = Counter(), Counter(), Counter(), {}
    running, busy = {name: set() for name in "abcd"}, set()

    def call(start, end, callers):
        name = chance.choice("abcd")
        count[name] += 1
        nested_total[name] += end - start
        running[name].update(range(start, end))
        innermost.update(dict.fromkeys(range(start, end), name))
        main.add("python", (name, TRAIN, 1), start, end)
        main.add("operator", name, start, end)
        link, at, cost = count.total(), chance.randrange(5000), chance.randrange(1, 30)
        main.add("runtime", "cudaLaunchKernel", start + 0.1, start + 0.2, link=link)
        chance.choice(streams).add("kernel", "k", at, at + cost, link=link)
        busy.update(range(at, at + cost))
        gpu.update(dict.fromkeys({name, *callers}, cost))
        if end - start > 8:
            edges = sorted(chance.sample(range(start + 1, end + 1), 6))
            for i in (0, 2, 4):
                call(edges[i], edges[i + 1], {name, *callers})

    for start in range(0, 10_000, 1000):
        call(start, start + 1000, set())
    path, own = trace.write(), Counter(innermost.values())
    assert sorted(pick(stats(path, "python"), "name count total_us self_us")) == [
        (name, count[name], len(running[name]), own[name]) for name in "abcd"
    ]
    assert sorted(pick(stats(path, "ops"), "name count total_us self_us gpu_us")) == [
        (name, count[name], nested_total[name], own[name], gpu[name]) for name in "abcd"
    ]
    idle = max(busy) + 1 - min(busy) - len(busy)
    assert pick(report(path)["devices"], "busy_us idle_us") == [(len(busy), idle)]


def test_what_was_not_recorded_is_null_and_explained():
    trace = Trace()
    job = trace.process()
    job.source("gpu", "unavailable", "no driver; install one")
    job.source("torch", dropped=1234)
    job.thread(1).add("operator", "aten::mm", 0, 10)
    steps = job.steps()
    for step, args in enumerate([{"loss_reason": "no backward pass"}, {"loss": math.nan}]):
        steps.add("step", None, 10 * step, 10 * step + 10, args, value=step)
    path = trace.write()

    assert pick(stats(path, "ops"), "gpu_us") == [(None,)]
    assert pick(stats(path, "steps"), "rank compute_us memory_us input_us loss loss_reason") == [
        (None, None, None, 0, None, "no backward pass"),
        (None, None, None, 0, None, "the loss is NaN"),
    ]
    assert pick([report(path)], "dropped devices") == [(1234, [])]
    assert gputap("report", path).stdout.splitlines()[-3:] == [
        "Missing",
        "  gpu: unavailable: no driver; install one",
        "  torch: partial, 1,234 events dropped",
    ]
    done = gputap("stats", path, "-r", "kernels", "--json")
    assert json.loads(done.stdout) == []
    assert "no driver; install one" in done.stderr and "1234 events were dropped" in done.stderr


def test_a_source_that_fails_in_one_rank_names_it():
    trace = Trace()
    add_training(trace, 100, 0)
    add_training(trace, 110, 1).source("gpu", "unavailable", "nsys holds CUPTI")
    assert "gpu: unavailable in PID 110: nsys holds CUPTI" in gputap("report", trace.write()).stdout


def test_idle_threads_stay_off_the_screen_but_in_the_table():
    trace = Trace()
    watchdog = add_training(trace).thread(300)
    watchdog.add("python", ("watchdog", TRAIN, 90), 10_000, 13_000, flags=OPEN_START)
    path = trace.write()
    assert ("watchdog", 3000) in pick(stats(path, "python"), "name self_us")
    assert "watchdog" not in gputap("report", path).stdout


def test_ranks_add_up_alike_from_one_file_many_files_or_a_folder(tmp_path):
    together = training(ranks=(0, 1))
    (tmp_path / "ranks").mkdir()
    (tmp_path / "ranks" / "notes.txt").write_text("not a trace")
    files = [training(f"ranks/rank{rank}.tap", [rank]) for rank in (0, 1)]

    assert pick(stats(together, "kernels"), "count total_us")[0] == (6, 1800)
    assert pick(stats(together, "steps"), "step rank") == [(s, r) for s in range(3) for r in (0, 1)]
    assert pick(report(together)["devices"], "rank busy_us") == [(0, 2160), (1, 2160)]
    for given in (files, ["ranks"], ["ranks/", files[0]]):
        assert report(*given) == report(together)
        for name in REPORTS:
            text = gputap("stats", *given, "-r", name, "--json").stdout
            assert json.loads(text) == stats(together, name)


def test_hosts_meet_on_the_wall_clock():
    for rank, (host, wall) in enumerate([("node-a", 5_000_000), ("node-b", 5_000_400)]):
        trace = Trace(host)
        trace.anchor(10_000, wall)
        add_training(trace, 100, rank)
        trace.window(10_000, 13_000)
        trace.write(f"{host}.tap")
    summary = report(".")
    assert summary["duration_us"] == 3400
    assert pick(summary["processes"], "pid host") == [(100, "node-a"), (100, "node-b")]
    assert pick(stats(".", "steps"), "rank start_us")[:2] == [(0, 0), (1, 400)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report", "name a trace"),
        ("report test.tap --csv", "unknown option --csv"),
        ("stats test.tap", "choose a report with -r: kernels, callers, classes"),
        ("stats test.tap -r", "-r needs a value"),
        ("stats test.tap -r kernel", "unknown report 'kernel'; choose one of kernels"),
        ("stats test.tap -r ops -r steps", "one report at a time"),
        ("stats test.tap -r ops --json --csv", "not both"),
    ],
)
def test_bad_usage(arguments, message):
    training()
    done = gputap(*arguments.split(), status=2)
    assert message in done.stderr and done.stdout == ""
