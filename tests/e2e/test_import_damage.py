"""Damaged Kineto files: all that can be kept is kept, and each repair is counted and placed."""

import gzip
import json
import random
from pathlib import Path

import pytest
from harness import gputap, report, stats
from kineto import T0, encode, kernel, launch, op, pick, repairs, span, step, training, write

THOUSAND = encode(op("VICTIM" if n in (500, 700) else "fine", 10 * n, 5) for n in range(1000))
VICTIM = THOUSAND.index(b"VICTIM")


def counts(path):
    return dict(pick(stats(path, "ops"), "name", "count"))


@pytest.mark.parametrize(
    ("written", "name", "places"),
    [
        (b"a\x01b", "a\x01b", {"control_byte": 1}),
        (b"a\0b", "a\ufffdb", {"control_byte": 1}),
        (b"a\xff\xc3b", "a\ufffd\ufffdb", {"invalid_utf8": 1}),
        (b'say "hi"\nnow', 'say "hi"\nnow', {"raw_quote": 4, "control_byte": 8}),
        (b'one " quote', 'one " quote', {"raw_quote": 4}),
        (b'f("a", "b")', 'f("a", "b")', {"raw_quote": 2}),
        (b'{"lr": "x", "k": "y"} z', '{"lr": "x", "k": "y"} z', {"raw_quote": 1}),
        (b'a"} b', 'a"} b', {"raw_quote": 1}),
        (b"C:\\Users\\nina", "C:\\Users\\nina", {"raw_backslash": 2}),
        (b"dir\\", "dir\\", {"raw_backslash": 3}),
    ],
)
def test_a_name_that_breaks_the_json_is_kept(written, name, places):
    path = write(THOUSAND.replace(b"VICTIM", written))
    assert counts(path) == {"fine": 998, name: 2}
    assert repairs(path) == {kind: (2, VICTIM + place) for kind, place in places.items()}
    told = gputap("export", path, "--format", "chrome", "-o", "out.json").stderr
    assert all(f"(2, the first at byte {VICTIM + place})" in told for place in places.values())
    assert name in {e["name"] for e in json.loads(Path("out.json").read_bytes())["traceEvents"]}


def test_raw_quotes_in_arguments_and_the_header():
    text = encode(
        [op("a", 0, 1, code="X", n=2), op("b", 2, 1)], path="X", distributedInfo={"rank": 5}
    )
    path = write(
        text.replace(b'"code": "X"', b'"code": "f("x")"').replace(b'h": "X", "d', b'h": "C:\\", "d')
    )
    assert counts(path) == {"a": 1, "b": 1}
    assert repairs(path).keys() == {"raw_quote", "unreadable"}
    assert report(path)["processes"][0]["rank"] == 5


@pytest.mark.parametrize("rest", [b"", b"\0" * 5000, b'x", "args": {"a": [[1, ', b"]}{["])
def test_a_mangled_entry_costs_only_itself(rest):
    start, end = THOUSAND.rindex(b"{", 0, VICTIM), THOUSAND.index(b"\n", VICTIM)
    path = write(THOUSAND[:VICTIM] + rest + THOUSAND[end:])
    assert counts(path) == {"fine": 998, "VICTIM": 1}
    assert repairs(path) == {"unreadable": (1, start)}
    assert report(path)["complete"]


@pytest.mark.parametrize("stray", [b"]", b"]]", b"]}", b",],"])
def test_a_stray_bracket_ends_nothing(stray):
    end = THOUSAND.index(b",\n", VICTIM)
    path = write(THOUSAND[:end] + stray + THOUSAND[end:])
    assert counts(path) == {"fine": 998, "VICTIM": 2}
    assert repairs(path)["unreadable"][0] == 1


def test_limits():
    many = op("many", 0, 1, **{f"key{n}": n for n in range(300)})
    path = write([many, op("huge", 2, 1, text="x" * (9 << 20)), op("fine", 4, 1)])
    assert counts(path) == {"many": 1, "fine": 1}
    assert repairs(path).keys() == {"too_many_args", "unreadable"}
    path = write(span(f"category{n}", "a", n, 1) for n in range(10_001))
    assert "over 10000 categories" in gputap("report", path, status=1).stderr
    path = write(span("cpu_op", "a", n, 1, tid=n) for n in range(100_001))
    assert "over 100000 threads" in gputap("report", path, status=1).stderr


def test_commas_and_trailing_data():
    text = encode(training()).replace(b"},\n", b"}\n", 1).replace(b"\n]}", b",\n]}")
    path = write(text.replace(b'"correlation": 3}', b'"correlation": 3,}', 1) + b"\nDone.")
    assert report(path)["events"] == 12
    assert {kind: count for kind, (count, _) in repairs(path).items()} == {
        "comma": 3,
        "trailing_data": 1,
    }


def test_nan_and_infinity():
    nan = float("nan")
    events = [op("arg", 0, 1, x=nan), op("list", 2, 1, x=[1, -float("inf")]), op("dur", 4, nan)]
    text = encode([*events, op("ts", 0, 1) | {"ts": nan}, op("c", 6, 1, x=7)])
    path = write(text.replace(b'"x": 7', b'"memory bandwidth (GB/s)": inf'))
    assert counts(path).keys() == {"arg", "list", "dur", "c"}
    found = repairs(path)
    assert found["not_a_number"] == (5, text.index(b"NaN"))
    assert (found["bad_duration"][0], found["bad_timestamp"][0]) == (1, 1)
    gputap("export", path, "--format", "chrome", "-o", "out.json")
    json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)


def test_a_file_cut_anywhere_keeps_its_whole_events():
    text = encode(training(2))
    ends = [at + 2 for at in range(len(text)) if text.startswith((b"}},", b"}}\n"), at)]
    for size in [*range(ends[0], len(text), 7), len(text) - 1]:
        summary = report(write(text[:size]))
        assert (summary["events"], summary["complete"]) == (sum(e <= size for e in ends), False)
        (cut,) = (row for row in summary["repairs"] if row["kind"] != "cut_step")
        assert cut["kind"] == "truncated" and size - 200 < cut["offset"] <= size


def test_damaged_gzip():
    packed = gzip.compress(THOUSAND)
    cut = report(write(packed[: len(packed) // 2]))
    assert 300 < cut["events"] < 700 and not cut["complete"]
    path = write(packed[:-8] + b"\0\0\0\0" + packed[-4:])
    assert counts(path) == {"fine": 998, "VICTIM": 2}
    assert repairs(path).keys() == {"checksum"}


@pytest.mark.parametrize("origin", [0, -T0])
def test_overlapping_kernels_are_both_kept(origin):
    path = write([kernel("a", origin, 10), kernel("b", origin + 8, 12)])
    assert dict(pick(stats(path, "kernels"), "name", "total_us")) == {"a": 10, "b": 12}
    assert report(path)["devices"][0]["busy_us"] == 20
    assert repairs(path)["overlap"][0] == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_kernel_before_its_launch_stays_linked(order):
    text = encode([op("aten::mm", 0, 20), launch(9, 10), kernel("k", 8, 5, 9)][::order])
    assert pick(stats(write(text), "ops"), "name", "gpu_us") == [("aten::mm", 5)]
    assert repairs("trace.json") == {"clock_skew": (1, text.index(b'{"ph": "X", "cat": "kernel"'))}


@pytest.mark.parametrize("length", [0, 7, T0])
def test_zero_timestamps_change_no_figure(length):
    clean = report(write(training(), "clean.json"))
    text = encode(training() + [kernel("sgemm", -T0, length)] * 1200)
    damaged = report(write(text))
    assert all(damaged[key] == clean[key] for key in ("duration_us", "events", "devices"))
    assert repairs("trace.json") == {"zero_timestamp": (1200, len(encode(training())) - 1)}
    assert ("kernel", 1203, 3) in pick(stats("trace.json", "categories"), "name", "count", "kept")


def test_gpu_work_at_zero_is_set_aside_on_a_young_clock_too():
    kernels = [kernel("k", 1e6 + 20 * n - T0, 10) for n in range(3)]
    path = write([*kernels, kernel("k", -T0, 5)])
    assert pick(report(path)["devices"], "idle_us", "busy_us") == [(20, 30)]
    assert repairs(path).keys() == {"zero_timestamp"}


@pytest.mark.parametrize("order", [("kernel", "cuda_runtime"), ("cuda_runtime", "kernel")])
def test_a_step_whose_gpu_work_is_cut_off_is_not_whole(order):
    layout = ["user_annotation", "cpu_op", *order]
    events = sorted(training(8), key=lambda event: layout.index(event["cat"]))
    whole = write(events, "whole.json")
    for kept in range(16, len(events), 3):
        path = write(encode(events[: kept + 1], deviceProperties=[{"id": 0, "name": "GPU"}])[:-20])
        assert [row["complete"] for row in stats(path, "steps")] == [False] * 8
        assert {row["severity"] for row in report(path)["findings"]} <= {"info"}
        assert "cut short" in gputap("diff", whole, path, "--fail-above", 5, status=1).stderr


def test_a_folder_says_what_it_hides_or_repeats():
    Path("run").mkdir()
    write(training(), "run/a.json", distributedInfo={"rank": 0})
    gputap("export", "run", "--format", "chrome", "-o", "run/again.json")
    assert "rank 0 is in several files" in gputap("report", "run").stderr
    gputap("import", "run/a.json", "-o", "run/a.tap")
    assert "only the .tap files" in gputap("report", "run").stderr


def test_files_without_a_rank_hide_nothing():
    paths = write(training(1), "a.json"), write(training(2), "b.json")
    summary = report(*paths)
    assert sorted(pick(summary["devices"], "busy_us", "rank")) == [(30, None), (60, None)]
    assert pick(summary["repairs"], "kind", "file") == [
        ("no_rank", "a.json"),
        ("no_rank", "b.json"),
    ]


LAST = step(3, 300, 100)
CUT_STEPS = {
    "the file ends": encode([*training(), LAST, op("a", 310, 5), op("b", 320, 5)])[:-30],
    "the recording ends": encode(
        [*training(), LAST, op("a", 310, 5), span("Trace", "PyTorch Profiler (0)", 0, 350)]
    ),
    "no end": encode([*training(), LAST | {"ph": "B"}, op("a", 310, 5)]),
    "no duration": encode([*training(), LAST | {"dur": -1}, op("a", 310, 5)]),
    "unfinished": encode([*training(), LAST | {"args": {"finished": False}}, op("a", 310, 5)]),
    "the profiler stops": encode([*training(), step(3, 300, 2)]),
}


@pytest.mark.parametrize("how", CUT_STEPS)
def test_a_cut_step_is_listed_as_such(how):
    path = write(CUT_STEPS[how])
    assert pick(stats(path, "steps"), "step", "complete") == [(n, n < 3) for n in range(4)]
    gputap("export", path, "--format", "chrome", "-o", "out.json")
    assert stats("out.json", "steps") == stats(path, "steps")
    assert repairs(path)["cut_step"] == (1, len(encode(training())) - 1)


def test_random_damage_costs_only_the_entries_that_it_hits():
    generator = random.Random(7)
    for _ in range(30):
        text = bytearray(THOUSAND)
        for _ in range(5):
            text[generator.randrange(200, len(text) - 200)] = generator.choice(b'"\\{}[],:\0\xff')
        assert report(write(bytes(text)))["events"] >= 995


@pytest.mark.parametrize(
    "unit", [b'{"ts":[', b'{"name":"a', b'{"name":"\\"', b"]", b'{"ts":1,"args":{']
)
def test_megabytes_of_nonsense_are_passed_over(unit):
    head, tail = THOUSAND[:VICTIM], THOUSAND[THOUSAND.index(b"\n", VICTIM) :]
    assert report(write(head + b'",' + unit * 300_000 + tail))["events"] >= 990
