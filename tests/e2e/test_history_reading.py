"""Commands that read a store. Its segments are made up, so that every figure is known."""

import gzip
import json
import os
import shlex
import sqlite3
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
import tap_spec
from harness import BUILD, GPUTAP, PATIENCE, gputap, wait_until
from test_export_readers import perfetto, pprof
from traces import GEMM, LINEAR, TRAIN, Trace, training

SECOND = 1_000_000
HOUR = 3600 * SECOND
START = 1_767_236_400 * SECOND  # 2026-01-01 03:00 UTC
MAIN = [("_start", "python3", 0), ("main", TRAIN, 5)]
FORWARD = [*MAIN, ("forward", TRAIN, 11), ("Linear.forward", LINEAR, 125), ("gemm", "libmkl.so", 0)]
FAULT = [*MAIN, ("forward", TRAIN, 12), ("page_fault", "[kernel]", 0)]
TOKENIZE = [*MAIN, ("tokenize", TRAIN, 31), ("Pattern.sub", "/usr/lib/python3.11/re.py", 9)]
KERNEL = [("main", TRAIN, 5), ("forward", TRAIN, 11), (GEMM,)]


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def add_process(trace, clock, pid, rank, began, is_slow, only_waits=False):
    """For 100 s: steps of 1 s, or slow ones of 2 s, and a GPU that is seen for 1 s in 10."""
    process = trace.process(pid, rank, began=began * 1000, role="worker")
    for source in ("cpu_samples", "gpu_samples", "steps"):
        process.source(source)
    process.device(0, "Made-up GPU")
    own, thread, stream = process.steps(), process.thread(pid), process.stream(0)
    for source in ("cpu_samples", "steps"):
        own.add("observed", source, clock, clock + 100 * SECOND)
    length = (2 if is_slow else 1) * SECOND
    for number, at in enumerate(range(clock, clock + 100 * SECOND, length)):
        own.add("step", "step", at, at + length, value=number)
        added = [TOKENIZE] * 5 * (is_slow and not only_waits)
        for offset, stack in enumerate([FORWARD] * 3 + [FAULT] + added):
            when = at + offset * 200_000
            thread.add("sample", "", when, when, value=200_000_000, stack=stack)
    for at in range(clock, clock + 100 * SECOND, 10 * SECOND):
        own.add("observed", "gpu_samples", at, at + SECOND)
        for when in (at + 250_000, at + 750_000):
            stream.add("sample", "", when, when, value=250_000_000 // (1 + is_slow), stack=KERNEL)


def add_segment(start, clock, *processes, is_slow=False):
    trace = Trace()
    trace.anchor(clock, start)
    trace.window(clock, clock + 100 * SECOND)
    for process in processes:
        add_process(trace, clock, *process, is_slow)
    return trace.write(f"store/segments/{start // 1000:013}.tap")


def add_incident(when, kind, pid, files, **fields):
    folder = Path(f"store/incidents/{when // 1000}-{kind}-{pid}")
    folder.mkdir(parents=True)
    for name in files:
        training(folder / name)
    fields |= {"kind": kind, "pid": pid, "pids": [pid], "time_us": when, "end_us": when + SECOND}
    (folder / "incident.json").write_text(json.dumps(fields))
    return folder


@pytest.fixture
def segments():
    """At 03:00, 04:00 and, slowly, 04:01:40. PID 200 is two processes; the host's clock jumps."""
    Path("store/segments").mkdir(parents=True)
    Path("store/gputap-store").write_text("1\n")
    first = (100, 0, START - SECOND)
    restarted = (100, 0, START - SECOND + 10_000)
    return [
        add_segment(START, 50 * SECOND, first, (200, 1, START)),
        add_segment(START + HOUR, 7 * HOUR, (200, 2, START + HOUR), restarted),
        add_segment(START + HOUR + 100 * SECOND, SECOND, restarted, is_slow=True),
    ]


def ask(verb, *options, store="store"):
    return json.loads(gputap(verb, store, *options, "--json").stdout)


def by_name(report, *options, store="store"):
    return {row["name"]: row for row in ask("stats", "-r", report, *options, store=store)}


def folded(*options):
    lines = gputap("export", "store", "--format=folded", "-o", "-", *options).stdout.splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def test_a_process_is_one_across_segments_and_restarts(segments):
    summary = ask("report")
    assert (summary["from_us"], summary["to_us"]) == (START, START + HOUR + 200 * SECOND)
    assert summary["complete"] and summary["devices"] == summary["findings"] == []
    load = [
        (row["pid"], row["rank"], row["watched_us"] / SECOND, row["steps"], row["cpu_us"] / SECOND)
        for row in summary["load"]
    ]
    assert load == [(100, 0, 300, 250, 250), (200, 1, 100, 100, 80), (200, 2, 100, 100, 80)]
    assert summary["load"][0]["p99_step_us"] == 2 * summary["load"][0]["median_step_us"]
    assert ask("query", "SELECT count(*) n FROM tracks WHERE type = 'thread'") == [{"n": 3}]
    screen = gputap("report", "store")
    assert "2026-01-01 03:00:00 to 04:03:20 UTC (1 h 3 min)" in screen.stdout
    assert "train.py:31" in screen.stdout and "GPU (estimate)" in screen.stdout
    assert not screen.stderr
    starts = [row["time_us"] for row in ask("stats", "-r", "steps", "--pid", 100)]
    assert len(starts) == 250 and starts == sorted(starts) and starts[0] == START


@pytest.mark.parametrize(
    ("zone", "options", "first", "last"),
    [
        ("UTC", "--from 03:00:15 --to 03:01", 15, 60),
        ("UTC", "--from 04:01 --to 04:30", 3660, 3800),
        ("UTC", "--from 23:00 --to 03:00:30.5", 0, 30.5),
        ("UTC", "--from '2026-01-01 04:00:10' --to 04:02", 3610, 3720),
        ("UTC", "--from 2026-01-01T05:00:10+02:00 --to 2026-01-01T03:00:20Z", 10, 20),
        ("EST5", "--from 22:00:10 --to '2025-12-31 22:01'", 10, 60),
        ("UTC", "--from 1h --to 100%", 3600, 3800),
        ("UTC", "--from '9999 days ago' --to 0.001d", 0, 86.4),
        ("UTC", "--from 2026-01-01 --to now", 0, 3800),
        ("UTC", "--from 4am --to '4:01 AM'", 3600, 3660),
        ("EST5", "--from 11pm --to '2025-12-31 11:01pm'", 3600, 3660),
        ("UTC3", "--from 12am --to 12:01am", 0, 60),
    ],
)
def test_times_as_users_type_them(segments, monkeypatch, zone, options, first, last):
    monkeypatch.setenv("TZ", zone)
    summary = ask("report", *shlex.split(options))
    assert (summary["from_us"] - START) / SECOND == first
    assert (summary["to_us"] - START) / SECOND == last


def test_today_and_yesterday(segments, monkeypatch):
    hour = int(time.time()) // 3600
    monkeypatch.setenv("TZ", f"UTC{hour % 24 - 12}")  # so that midnight is far
    midnight = (hour - 12) * HOUR
    add_segment(midnight - 90 * SECOND, 0, (300, 0, midnight - HOUR))
    summary = ask("report", "--from", "yesterday 23:59", "--to", "today")
    assert (summary["from_us"], summary["to_us"]) == (midnight - 60 * SECOND, midnight)
    for text in ("13pm", "0am", "3:5pm", "todayish", "today 3"):
        gputap("report", "store", "--from", text, status=2)


def test_an_hour_ago_and_clock_times_in_a_single_file(segments):
    recent = (int(time.time()) - 1800) * SECOND
    add_segment(recent, 0, (300, 0, recent))
    assert [row["pid"] for row in ask("report", "--from", "-1h")["processes"]] == [300]
    part = ask("report", "--from", "03:00:10", "--to", "03:00:30", "--pid", 200, store=segments[0])
    assert (part["start_us"], part["duration_us"]) == (10 * SECOND, 20 * SECOND)
    assert [row["pid"] for row in part["processes"]] == [200]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--from 03:30 --to 03:40", 1, "it covers 2026-01-01 03:00:00 to 04:03:20 UTC"),
        ("--from 05:00", 1, "nothing from 2026-01-01 05:00:00 on; it covers"),
        ("--from -1h", 1, "it covers 2026-01-01 03:00:00"),
        ("--pid 7", 1, "it has PIDs 100, 200"),
        ("--pid 200 --from 04:02", 1, "no PID 200 from 2026-01-01 04:02:00 to 04:03:20 UTC; it"),
        ("--ranks 5", 1, "it has ranks 0-2"),
        ("--from 03:75", 2, "such as 03:00"),
        ("--from 2026-02-30", 2, "such as 03:00"),
        ("--from 2026-01-02 --to 2026-01-01", 2, "is not before"),
        ("--pid x", 2, "takes process ids"),
        ("store/segments", 2, "is a store, which is read alone"),
    ],
)
def test_a_bad_choice_is_explained(segments, options, status, words):
    assert words in gputap("report", "store", *options.split(), status=status).stderr


def test_functions(segments):
    python = by_name("python", "--pid", 100)
    times = {name: (row["total_us"], row["self_us"]) for name, row in python.items()}
    assert times == {
        "main": (250 * SECOND, 0),
        "forward": (200 * SECOND, 50 * SECOND),
        "Linear.forward": (150 * SECOND, 150 * SECOND),
        "tokenize": (50 * SECOND, 0),
        "Pattern.sub": (50 * SECOND, 50 * SECOND),
    }
    fault = by_name("native", "--pid", 100)["page_fault"]
    assert (fault["kind"], fault["self_us"]) == ("kernel_frame", 50 * SECOND)
    assert fault["location"] == f"{TRAIN}:12 in forward"
    assert "a store has samples" in gputap("stats", "store", "-r", "ops").stderr


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ("--to 04:01:40", 100),  # nothing for the hour in which the watch was off
        ("--from 03:00:05 --to 03:00:25", 10),
        ("--from 03:00:10.9 --to 03:00:30", 19.1 * 0.5 / 1.1),  # a sliver joins the next burst
        ("--from 04:01:25 --to 04:01:55", 10.5 * 0.5 + 19.5 * 0.25),
    ],
)
def test_gpu_samples_are_scaled_alike_everywhere(segments, options, seconds):
    part = ["--pid", 100, *options.split()]
    kernel = by_name("kernels", *part)[GEMM]
    assert kernel["is_estimate"] and kernel["location"] == f"{TRAIN}:11 in forward"
    sql = "SELECT sum(estimate_us) us FROM samples WHERE device = 0"
    totals = [
        kernel["total_us"],
        by_name("python", *part)["forward"]["gpu_us"],
        ask("stats", "-r", "load", *part)[0]["gpu_estimate_us"],
        ask("query", *part, sql)[0]["us"],
        sum(folded("--measure", "gpu", *part).values()),
    ]
    assert totals == pytest.approx([seconds * SECOND] * 5, abs=1)


def test_exports(segments):
    part = ("--pid", 100, "--to", "03:02")
    stack = f"_start (python3);main ({TRAIN}:5);forward ({TRAIN}:12);page_fault ([kernel])"
    stacks = folded(*part)
    assert stacks[stack] == 20 * SECOND and sum(stacks.values()) == 80 * SECOND

    def export(format, *options):
        return gputap("export", "store", "--format", format, "-fo", format, *part, *options).stderr

    assert not export("pprof")
    assert pprof("pprof")["gemm"] == (60 * SECOND, 60 * SECOND) and GEMM not in pprof("pprof")
    assert "estimates" in export("pprof", "--measure", "gpu")
    assert pprof("pprof")[GEMM][0] == 50 * SECOND
    assert b"estimates" in gzip.decompress(Path("pprof").read_bytes())
    export("chrome")
    names = Counter(
        event["name"] for event in json.loads(Path("chrome").read_text())["traceEvents"]
    )
    assert (names["gemm"], names[GEMM]) == (300, 20)
    assert by_name("ops", store="chrome").keys().isdisjoint(["cpu_samples", "gpu_samples"])
    assert "page_fault" in str(perfetto("store"))
    export("sqlite")
    sql = "SELECT stack, sum(weight_us) us FROM samples WHERE tid GROUP BY 1"
    assert dict(sqlite3.connect("sqlite").execute(sql)) == stacks
    assert "samples" in gputap("query", "store", "SELECT * FROM sample", status=2).stderr
    assert {row["stack"]: row["us"] for row in ask("query", *part, sql)} == stacks


def test_a_saved_period_reads_like_the_store(segments):
    part = ("--from", "03:00:25", "--pid", 100)
    gputap("import", "store", *part, "-o", "night.tap")
    for name in ("load", "python", "kernels"):
        assert ask("stats", "-r", name, store="night.tap") == ask("stats", "-r", name, *part)
    assert ask("analyze", store="night.tap") == []
    gputap("report", "store", *part, "--html", "night.html")


def test_diff_finds_what_grew_between_two_periods(segments):
    periods = ("--baseline-from", "03:00", "--baseline-to", "03:00:50", "--from", "04:01:40")
    cause, step, *rest = ask("diff", *periods, "--pid", 100)
    assert (cause["name"], cause["root_cause"], cause["per"]) == ("tokenize", True, "step")
    assert (cause["blamed_us"], cause["location"]) == (SECOND, f"{TRAIN}:31 in tokenize")
    assert (step["baseline_us"], step["comparison_us"]) == (SECOND, 2 * SECOND)
    unchanged = {row["name"]: row for row in rest if not row["delta_us"]}
    assert unchanged["forward"]["baseline_us"] == 800_000 and unchanged[GEMM]["is_estimate"]
    # The baseline is the period before, with two ranks where the comparison has one.
    screen = gputap("diff", "store", "--from", "04:01:40", "--fail-above", 50, status=3).stdout
    assert "Root cause  function tokenize" in screen and "04:00:00 to 04:01:40" in screen
    assert "Root cause  none" in gputap("diff", "store", "--to", "03:01:40").stdout
    assert "no baseline" in gputap("diff", "store", "--from", "04:00", status=1).stderr
    assert "two captures" in gputap("diff", "store", training(), status=2).stderr
    assert "periods" in gputap("diff", "store", "--baseline", 3, "--to", "03:01", status=2).stderr


def test_diff_names_the_one_late_rank_of_many(segments):
    def compare(hour, late):
        start = START + hour * HOUR
        ranks = [(500 + rank, rank, start) for rank in range(12)]
        add_segment(start, 0, *ranks)
        trace = Trace()
        trace.anchor(100 * SECOND, start + 100 * SECOND)
        trace.window(100 * SECOND, 200 * SECOND)
        for process in ranks:
            add_process(trace, 100 * SECOND, *process, True, only_waits=process[1] not in late)
        trace.write(f"store/segments/{(start + 100 * SECOND) // 1000}.tap")
        return ("--from", f"0{3 + hour}:01:40", "--to", f"0{3 + hour}:03:20")

    periods = compare(2, late=[7])
    cause = ask("diff", *periods)[0]
    assert (cause["name"], cause["rank"], cause["blamed_us"]) == ("tokenize", 7, SECOND)
    screen = gputap("diff", "store", *periods).stdout
    assert "a step on rank 7" in screen and "waiting" not in screen
    cause = ask("diff", *compare(3, late=range(12)))[0]
    assert (cause["name"], cause["rank"], cause["blamed_us"]) == ("tokenize", None, SECOND)


def test_diff_says_when_steps_only_wait_longer(segments):
    trace = Trace()
    trace.anchor(0, START + 2 * HOUR)
    own = trace.process(100, 0, began=(START - SECOND) * 1000).steps()
    own.add("observed", "cpu_samples", 0, 10 * SECOND)
    own.add("step", "step", 0, 10 * SECOND)
    trace.write(f"store/segments/{(START + 2 * HOUR) // 1000}.tap")
    screen = gputap("diff", "store", "--baseline-to", "03:01", "--from", "05:00").stdout
    assert "Root cause  none" in screen and "Most of the slowdown is waiting" in screen


def test_incidents(segments):
    found = {"rule": "garbage_collection", "severity": "warning", "title": "Collections"}
    slow = {"title": "Steps are slow", "baseline_step_us": SECOND, "step_us": 2 * SECOND}
    files = ["slow.tap", "normal.tap"]
    add_incident(START + HOUR + 110 * SECOND, "slow", 100, files, findings=[found], **slow)
    add_incident(START + 50 * SECOND, "hang", 200, [], title="Steps \x1b stopped", location="a:3")
    (add_incident(START + 9 * SECOND, "slow", 100, []) / "incident.json").write_text("{")
    slowed, hung, broken = ask("stats", "-r", "incidents")
    assert "is not JSON" in broken["failure"] and broken["time_us"] == START + 9 * SECOND
    screen = gputap("report", "store").stdout
    assert "\x1b" not in screen and "\n    at a:3\n" in screen
    captures = [Path(slowed["folder"], name) for name in ("normal.tap", "slow.tap")]
    assert gputap("diff", slowed["folder"]).stdout == gputap("diff", *captures).stdout
    assert "other traces" not in gputap("report", slowed["folder"]).stderr
    for incident in (slowed, hung):
        assert incident["command"] in screen
        gputap(*shlex.split(incident["command"])[1:])
    findings = [(row["rule"], row["lost_us"]) for row in ask("analyze", "--from", "03:00:30")]
    assert findings == [("slow_step", SECOND), ("garbage_collection", None), ("hang", None)]
    assert [row["incident"] for row in ask("analyze", "-r", "hang")] == [hung["id"]]
    assert [row["id"] for row in ask("stats", "-r", "incidents", "--pid", 200)] == [hung["id"]]
    assert "1.00 s a step (50%)" in gputap("analyze", "store").stdout


def steps_and_complaints(*options):
    done = gputap("stats", "store", "-r", "load", "--json", "--pid", 100, *options)
    return json.loads(done.stdout)[0]["steps"], done.stderr


@pytest.mark.parametrize("chunk", [tap_spec.DICTIONARY, tap_spec.METADATA, tap_spec.EVENTS, None])
def test_a_damaged_segment_does_not_hide_the_others(segments, chunk):
    data = bytearray(segments[0].read_bytes())
    places = [at + 50 for at, header, _ in tap_spec.chunks(segments[0]) if header[1] == chunk]
    for place in places or [0]:
        data[place] ^= 0xFF
    segments[0].write_bytes(data)
    steps, complaint = steps_and_complaints()
    assert steps == 150 and f"{segments[0]}: " in complaint and "damaged" in complaint
    assert steps_and_complaints("--from", "04:00") == (150, "")  # it is not even opened


def test_an_unfinished_segment_is_no_damage(segments):
    end = next(at for at, header, _ in tap_spec.chunks(segments[1]) if header[1] == tap_spec.END)
    os.truncate(segments[1], end + 9)
    Path(f"store/segments/{(START + 2 * HOUR) // 1000}.tap").touch()
    Path("store/segments/notes.tap").write_text("not ours")
    assert steps_and_complaints("--to", "04:30") == (250, "")
    assert ask("report")["complete"]


def test_unfinished_segments_do_not_each_take_a_descriptor(segments):
    end = next(at for at, header, _ in tap_spec.chunks(segments[1]) if header[1] == tap_spec.END)
    for later in range(1, 151):
        copy = segments[1].with_stem(str(int(segments[1].stem) + later))
        copy.write_bytes(segments[1].read_bytes()[:end])
    gputap("report", "store", "--json", prefix=("prlimit", "--nofile=100"))


def test_segments_may_go_while_a_command_reads(segments):
    segments.append(add_segment(START + 2 * HOUR, 0, (300, 0, START)))
    os.mkfifo("pipe")
    command = [GPUTAP, "export", "store", "--pid=100", "--format=folded", "-o", "pipe"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as export:
        try:
            # It has opened the store once it waits for the pipe's reader.
            waits = Path(f"/proc/{export.pid}/wchan")
            wait_until(lambda: waits.read_text() in ("wait_for_partner", "fifo_open"))
            for segment in segments:
                segment.unlink()
            lines = Path("pipe").read_text().splitlines()
            assert (export.wait(PATIENCE), export.stderr.read()) == (0, b"")
        finally:
            export.kill()
    # The oldest and the two newest, which a watch deletes and replaces, are held open.
    assert sum(int(line.split()[-1]) for line in lines) == 170 * SECOND


def test_stores_that_cannot_be_read(segments):
    Path("store/gputap-store").write_text("2\n")
    assert "version 2 and this gputap reads version 1" in gputap("report", "store", status=1).stderr
    Path("store/gputap-store").write_text("1\n")
    os.truncate(segments[0], 5 * 10**9)
    assert "over 4 GB, the most" in gputap("report", "store", status=2).stderr
    assert ask("report", "--from", "04:00")["complete"]
    for segment in segments:
        segment.unlink()
    assert "is empty" in gputap("report", "store", status=1).stderr


def test_what_the_real_writer_stores():
    made = ("--seconds", "500", "--end", str(START // SECOND + 500), "--unfinished")
    subprocess.run([BUILD / "bench" / "store_bench", "store", *made], check=True)
    (load,) = ask("stats", "-r", "load", "--to", "03:03")
    assert (load["cpu_cores"], load["gpu_busy_estimate"]) == pytest.approx((2, 0.8), abs=0.02)
    periods = ("--baseline-to", "03:03", "--from", "03:06:40", "--to", "03:07:40")
    assert ask("diff", *periods)[0]["name"] == "slow_tokenize"
    assert ask("analyze") == []
