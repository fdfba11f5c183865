"""Parts of a trace: --from, --to, --percent, --ranks and --without."""

import contextlib
import json
import os
import pty
import random
import subprocess

import pytest
from harness import GPUTAP, PATIENCE, gputap, public_data, query_rows, report
from traces import KINDS, Trace, training

LEFT_OUT = {
    "gpu": ("runtime", "driver", "kernel", "copy", "set", "sync"),
    "torch": ("operator", "range"),
    "pystack": ("function", "builtin", "module", "gc"),
    "steps": ("step",),
    "nvtx": ("range", "mark"),
    "memory": ("allocation",),
}


def query(trace, sql, *part):
    return query_rows(trace, sql, *part)


def table(trace, name, *part):
    return json.loads(gputap("stats", trace, "-r", name, "--json", *part).stdout)


def random_trace(rng):
    """Times are few, so that many events begin or end at an edge."""
    trace = Trace()
    for rank in (0, 1, 2, 5, -1):
        job = trace.process(100 + rank, rank)
        thread, stream, steps = job.thread(1), job.stream(), job.steps()
        for _ in range(150):
            kind = rng.choice([kind for kind in KINDS if kind != "flow"])
            start = rng.randrange(1000, 1040)
            is_instant = kind in ("mark", "counter", "sample", "allocation")
            end = start + (0 if is_instant else rng.choice([0, 1, 2, 5, 30]))
            track = stream if kind in LEFT_OUT["gpu"][2:] else steps if kind == "step" else thread
            track.add(kind, f"name{rng.randrange(5)}", start, end, link=rng.randrange(50))
    trace.window(1000, 1070)
    return trace.write()


def check_against_sql(path, rng, rounds):
    whole = report(path)
    length = int(whole["duration_us"])
    ranks = [process["rank"] for process in whole["processes"] if process["rank"] is not None]
    for _ in range(rounds):
        start = rng.randrange(1, length // 2)
        end = rng.randrange(start + 1, length - 1)
        chosen = rng.sample(ranks, 2)
        sources = rng.sample(sorted(LEFT_OUT), 2)
        kinds = ", ".join(f"'{kind}'" for source in sources for kind in LEFT_OUT[source])
        options = [
            (f"--from={start}us", f"(end_us > {start} OR start_us >= {start})"),
            (f"--to={end}us", f"start_us < {end}"),
            (f"--ranks={chosen[0]},{chosen[1]}", f"rank IN {tuple(chosen)}"),
            (f"--without={','.join(sources)}", f"kind NOT IN ({kinds})"),
        ]
        used = rng.sample(options, rng.randint(1, 4))
        part = [option for option, _ in used]
        first = f"max(start_us, {start})" if options[0] in used else "start_us"
        last = f"min(end_us, {end})" if options[1] in used else "end_us"
        where = " AND ".join(condition for _, condition in used)
        select = "SELECT id, kind, name, pid, rank, {} AS a, {} AS b FROM events {} ORDER BY id"
        expected = query(path, select.format(first, last, f"WHERE {where}"))
        assert query(path, select.format("start_us", "end_us", ""), *part) == expected, part
        assert report(path, *part)["events"] == len(expected) > 0

        at = rng.choice([start, end, rng.randrange(length)])
        for test, holds in (
            (f"start_us = {at}", lambda row, at=at: row["a"] == at),
            (f"end_us <= {at}", lambda row, at=at: row["b"] <= at),
        ):
            pushed_down = query(path, select.format("start_us", "end_us", f"WHERE {test}"), *part)
            assert pushed_down == list(filter(holds, expected)), (part, test)


def test_a_part_is_what_sql_selects_from_the_whole():
    rng = random.Random(4)
    check_against_sql(random_trace(rng), rng, 60)


def test_a_part_of_a_real_trace_is_what_sql_selects():
    gputap("import", public_data("kineto/v100-dlrm-8rank"), "-o", "real.tap")
    check_against_sql("real.tap", random.Random(8), 4)


def test_adjacent_parts_add_up_to_the_whole():
    path = training(ranks=(0, 1))
    halves = [("--percent", "36.85"), ("--from", "36.85%")]  # within a copy
    for name, field in (("kernels", "total_us"), ("ops", "self_us"), ("devices", "busy_us")):
        parts = sum(row[field] for half in halves for row in table(path, name, *half))
        assert parts == pytest.approx(sum(row[field] for row in table(path, name)))
    cut = "SELECT duration_us, bytes FROM copies WHERE rank = 0 AND step = 1"
    assert query(path, cut, "--to", "1100us") == [{"duration_us": 5, "bytes": 20}]


def test_steps_are_whole_only_with_all_their_gpu_work():
    path = training()
    steps = table(path, "steps")
    whole = table(path, "steps", "--from", "1ms", "--to", "2050us")[0]
    assert whole == {**steps[1], "usual_us": None}
    # Its all-reduce runs until 2,050 us.
    cut = table(path, "steps", "--from", "0.5ms", "--to", "2049us")
    assert [(row["step"], row["start_us"], row["duration_us"], row["complete"]) for row in cut] == [
        (0, 500, 500, False),
        (1, 1000, 1000, False),
        (2, 2000, 49, False),
    ]


def test_work_launched_before_the_part_is_counted_without_its_origin():
    part = (training(), "--from", "200us", "--to", "400us")
    assert query(part[0], "SELECT duration_us, launch_id, operator FROM kernels", *part[1:]) == [
        {"duration_us": 200, "launch_id": None, "operator": None}
    ]
    assert report(*part)["devices"][0]["utilization"] == 1


def test_the_report_says_which_part_it_is_of():
    path = training(ranks=(0, 1, 2, 7))
    part = ("--from", "25%", "--to", "2ms", "--ranks", "0-3, 7", "--without", "pystack,cuda")
    words = "750 us to 2 ms of 3.00 ms; ranks 0-2,7; without gpu, pystack"
    summary = report(path, *part)
    assert (summary["part"], summary["start_us"], summary["duration_us"]) == (words, 750, 1250)
    assert summary["devices"] == []
    off = [row["name"] for row in summary["sources"] if "--without" in (row["reason"] or "")]
    assert off == ["gpu", "pystack"]
    assert gputap("report", path, *part).stdout.startswith(f"Part of the trace: {words}\n")
    assert report(path)["part"] is None
    for everything in (("--percent", "100"), ("--from", "0", "--to", "1h")):
        assert report(path, *everything) == report(path)


def test_every_verb_reads_the_part():
    path = training(ranks=(0, 1))
    part = ("--from", "1ms", "--ranks", "1", "--without", "pystack")
    gputap("import", path, "-o", "part.tap", *part)
    assert "1 ms to 3 ms of 3.00 ms; rank 1" in report("part.tap")["note"]
    assert table("part.tap", "callers") == table(path, "callers", *part)
    assert report("part.tap")["duration_us"] == 2000
    gputap("export", path, "--format", "chrome", "-o", "part.json", *part)
    assert [row["total_us"] for row in table("part.json", "kernels")] == [
        row["total_us"] for row in table(path, "kernels", *part)
    ]
    findings = json.loads(gputap("analyze", path, "--json", *part).stdout)
    assert {(row["rank"], row["steps"]) for row in findings} == {(1, 2)}
    assert "no step 0" in gputap("diff", path, "--baseline", "0", *part, status=1).stderr
    assert "no rank 0" in gputap("diff", path, path, "--rank", "0", *part, status=1).stderr
    for verb in ("report", "analyze", "stats", "diff", "query", "export", "import", "view"):
        assert "--without SOURCES" in gputap(verb, "--help").stdout


@pytest.mark.parametrize(
    ("part", "status", "message"),
    [
        ("--from 1500", 1, "lasts 3.00 ms, and a bare number is seconds"),
        ("--from 50% --to 1ms", 1, "no time lies from 50% to 1ms"),
        ("--from 100%", 1, "no time lies from 100% to the end"),
        ("--to 1ms --from 2ms", 2, "--from 2ms is not before --to 1ms"),
        ("--to 0", 2, "leaves nothing"),
        ("--from=-1x", 2, "such as 250us"),
        ("--from 0x1", 2, "such as 250us"),
        ("--to 101%", 2, "up to 100%"),
        ("--percent 0", 2, "above 0"),
        ("--percent 10 --from 1ms", 2, "give one time range"),
        ("--to 1ms --percent 10", 2, "give one time range"),
        ("--ranks 0,3", 1, "no rank 3; it has ranks 0-1,7"),
        ("--ranks 2-6", 1, "no rank 2 to 6; it has ranks 0-1,7"),
        ("--ranks 3-1", 2, "such as 0-3,7"),
        ("--ranks=", 2, "such as 0-3,7"),
        ("--ranks 0 --ranks 1", 2, "given twice"),
        ("--without gpu,python", 2, "unknown source 'python'; --without takes any of gpu, torch"),
        ("--without gpu,torch,pystack,steps", 1, "has no events; the whole trace has 2"),
    ],
)
def test_a_bad_part_is_explained(part, status, message):
    done = gputap("report", training(ranks=(0, 1, 7)), *part.split(), status=status)
    assert message in done.stderr
    assert not done.stdout


def test_import_merges_tap_files_and_says_that_one_was_cut():
    first, second = training("a.tap"), training("b.tap", ranks=(1,))
    gputap("import", first, second, "-o", "both.tap")
    assert report("both.tap") == report(first, second)
    second.write_bytes(second.read_bytes()[:-1])
    gputap("import", first, second, "-o", "both.tap", "-f")
    assert report("both.tap")["complete"] is False


def test_a_large_conversion_shows_progress_on_a_terminal_alone():
    event = '{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":5,"dur":1}'
    with open("large.json", "w") as file:
        file.write('{"traceEvents":[' + ",".join([event + " " * 1000] * 20_000) + "]}")
    assert gputap("report", "large.json").stderr == ""
    terminal, far_end = pty.openpty()
    with subprocess.Popen(
        [GPUTAP, "report", "large.json"], stdout=subprocess.DEVNULL, stderr=far_end
    ) as process:
        os.close(far_end)
        shown = b""
        with contextlib.suppress(OSError), open(terminal, "rb", 0) as screen:
            while more := screen.read(4096):
                shown += more
        assert process.wait(PATIENCE) == 0
    assert b"Reading: 50% of 22 MB" in shown
    assert shown.endswith(b"\r\x1b[K")
