"""Reading Kineto's JSON: what its events become, the forms it comes in, and the import verb."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, WORKLOADS, gputap, python, report, stats, torches
from kineto import PID, T0, encode, kernel, launch, op, pick, repairs, span, step, training, write

EXPORT = ("export", "--format", "chrome", "-o", "out.json", "-f")


def figures(path):
    summary = report(path)
    tables = [stats(path, name) for name in ("kernels", "ops", "steps")]
    return summary["events"], summary["devices"], summary["repairs"], tables


def exported(path):
    gputap(*EXPORT, path)
    return json.loads(Path("out.json").read_text())["traceEvents"]


def test_a_trace_is_read_with_its_rank_devices_and_python():
    calls = [
        span("python_function", "my (old) job/train.py(12): main", 0, 90),
        span("python_function", "nn.Module: Linear_0", 5, 40),
        span("python_function", "<built-in method item of Tensor object at 0x7f01>", 50, 5),
        span("python_function", "<built-in method item of Tensor object at 0x7f02>", 60, 5),
        span("python_function", "threading.py(359): wait", 0, 300, pid=0, tid=0),
        {"ph": "M", "name": "process_name", "pid": PID, "args": {"name": "python3"}},
    ]
    path = write(
        training() + calls,
        distributedInfo={"rank": 3, "world_size": 8},
        deviceProperties=[{"id": 0, "name": "H100"}, {"id": 1, "name": "unused"}],
        host_name="node7",
    )
    summary = report(path)
    assert (summary["events"], summary["complete"], summary["repairs"]) == (17, True, [])
    assert pick(summary["processes"], "pid", "rank", "world_size", "host", "command") == [
        (PID, 3, 8, "node7", "python3")
    ]
    assert pick(summary["devices"], "id", "name", "busy_us", "idle_us") == [(0, "H100", 90, 140)]
    assert pick(stats(path, "ops"), "name", "count", "gpu_us") == [("aten::mm", 3, 90)]
    assert pick(stats(path, "steps"), "step", "duration_us") == [(0, 100), (1, 100), (2, 100)]
    assert set(pick(stats(path, "python"), "name", "file", "line", "count")) >= {
        ("main", "my (old) job/train.py", 12, 1),
        ("nn.Module: Linear_0", None, None, 1),
        ("Tensor.item", None, None, 2),
    }


@pytest.mark.thorough
@pytest.mark.parametrize("torch", torches())
def test_what_torch_itself_writes(torch):
    job = [python(torch), WORKLOADS / "torch_profiled.py", "trace.json"]
    subprocess.run(job, check=True, timeout=PATIENCE)
    assert [row["complete"] for row in stats("trace.json", "steps")] == [True, True, True, False]
    assert dict(pick(stats("trace.json", "ops"), "name", "count"))["aten::addmm"] == 3
    calls = dict(pick(stats("trace.json", "python"), "name", "count"))
    assert calls["train_step"] == calls["nn.Module: Linear_0"] == 3
    assert len(report("trace.json")["processes"]) == 1
    assert any("quoted" in row["name"] for row in stats("trace.json", "ops"))


def as_in_2021(event):
    old = {"cpu_op": "Operator", "user_annotation": "Operator", "cuda_runtime": "Runtime"}
    tid = "stream 7" if event["cat"] == "kernel" else str(event["tid"])
    return event | {"cat": old.get(event["cat"], "Kernel"), "tid": tid}


def as_pairs(events):
    for event in events:
        yield {key: value for key, value in event.items() if key != "dur"} | {"ph": "B"}
        yield event | {"ph": "E", "ts": event["ts"] + event["dur"]}


EVENTS = training()
FORMS = {
    "gzip": gzip.compress(encode(EVENTS)),
    "two gzip members": gzip.compress(encode(EVENTS)[:500]) + gzip.compress(encode(EVENTS)[500:]),
    "bare list": json.dumps(EVENTS).encode(),
    "compact": json.dumps({"traceEvents": EVENTS}, separators=(",", ":")).encode(),
    "sorted and indented": json.dumps({"traceEvents": EVENTS}, indent=40, sort_keys=True).encode(),
    "windows": b"\xef\xbb\xbf" + encode(EVENTS).replace(b"\n", b"\r\n"),
    "2021": encode(map(as_in_2021, EVENTS)),
    "backwards": encode(reversed(EVENTS)),
    "begin and end": encode(as_pairs(EVENTS)),
    "times as text": encode(e | {"ts": str(e["ts"]), "dur": str(e["dur"])} for e in EVENTS),
    "exponents": encode(EVENTS).replace(b'"dur": 30', b'"dur": 3.0e+1'),
    "null args": encode(EVENTS).replace(b'"args": {}', b'"args": null'),
    "a long header": encode(EVENTS, notes=["x" * 1000] * 1000),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_figures(form):
    assert figures(write(FORMS[form], "any name")) == figures(write(EVENTS))


def test_nanoseconds_survive_large_times():
    text = encode([kernel("a", 0, 1), kernel("b", 5, 2)])
    text = text.replace(b'%d, "dur": 1' % T0, b'%d.001, "dur": 0.0016' % T0)
    assert pick(report(write(text))["devices"], "busy_us", "span_us") == [(2.002, 6.999)]


def test_entries_may_straddle_any_read():
    events = [op(f"op{n}", 10 * n, 5, note="x" * (n * 7919 % 20_000)) for n in range(300)]
    events.insert(100, op("huge", 5000, 1, sizes=[[1, 2]] * 200_000))
    path = write(events)
    assert repairs(path) == {}
    assert sorted(e["name"] for e in events) == sorted(row["name"] for row in stats(path, "ops"))


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_equal_spans_the_one_begun_first_is_the_outer(order):
    pair = [op(name, 0, 10, **{"External id": n}) for n, name in enumerate(["outer", "inner"], 1)]
    rows = stats(write(pair[::order]), "ops")
    assert dict(pick(rows, "name", "self_us")) == {"outer": 0, "inner": 10}


def test_arguments_keep_their_values():
    args = {"Input Dims": [[2, 3], []], "text": 'é"\\\n😀', "real": 0.5, "on": True, "n": -7}
    (event,) = (e for e in exported(write([op("a", 0, 1, **args)])) if e["ph"] == "X")
    assert event["args"].items() >= args.items()


def test_ranges_on_the_gpu_are_neither_steps_nor_operators():
    path = write([*training(1), span("gpu_user_annotation", "ProfilerStep#0", 20, 30, None, 0, 7)])
    exported(path)
    assert stats("out.json", "steps") == stats(path, "steps")
    assert pick(stats(path, "steps"), "duration_us") == [(100,)]
    assert pick(stats(path, "ops"), "name") == [("aten::mm",)]
    assert pick(stats(path, "gpu_ranges"), "name", "stream", "duration_us") == [
        ("ProfilerStep#0", 7, 30)
    ]


@pytest.mark.parametrize("with_steps", [False, True])
def test_inference_batches_give_tokens_and_requests(with_steps):
    names = [
        "execute_context_2(900)_generation_3(3)",
        "execute_40_context_1(sq8sk8sqsq64sqsk64)_generation_32(sq32sk99sqsq32sqsk99)",
        "step[DECODE bs=16]",
        "step[EXTEND bs=2 toks=130]",
    ]
    events = [span("user_annotation", name, 100 * n + 1, 90) for n, name in enumerate(names)]
    events.append(span("user_annotation", "step[DECODE bs=5]", 2, 80))  # the same batch again
    events += [step(n, 100 * n, 100) for n in range(4) if with_steps]
    steps = [e["args"] for e in exported(write(events)) if "ProfilerStep" in e["name"]]
    assert pick(steps, "requests", "tokens") == [(5, 903), (33, 40), (16, 16), (2, 130)]


def write_ranks():
    os.mkdir("run")
    for rank in range(3):
        contents = encode(training(rank + 1), distributedInfo={"rank": rank})
        contents = contents.replace(b"%d" % PID, b"%d" % (PID + rank))
        write(gzip.compress(contents), f"run/rank{rank}.pt.trace.json.gz")
    return Path("run")


def test_a_folder_is_its_ranks():
    folder = write_ranks()
    write(b'{"learning_rate": 0.1}', "run/config.json")
    write(encode(training(1), distributedInfo={"rank": 0}), "run/rank0.pt.trace.json")
    assert pick(report(folder)["devices"], "rank", "busy_us") == [(0, 30), (1, 60), (2, 90)]
    assert pick(stats(folder, "repairs"), "kind", "file") == [("no_trace", "run/config.json")]


def test_ranks_are_aligned_by_their_base_times():
    early = write([kernel("a", 1 - T0, 10)], "a.json", baseTimeNanoseconds=10**18)
    late = write([kernel("b", 1 - T0, 10)], "b.json", baseTimeNanoseconds=10**18 + 500_000)
    assert report(early, late)["duration_us"] == 510


def test_our_own_export_reads_back():
    folder = write_ranks()
    exported(folder)
    assert figures("out.json") == figures(folder)


def test_import_writes_what_reading_directly_gives():
    folder = write_ranks()
    write(encode([launch(1, 5), kernel("early", 3, 1, 1)])[:-1], "run/rank9.json")
    done = gputap("import", folder, "-o", "all.tap")
    assert "cut short" in done.stderr and done.stdout == ""
    assert report("all.tap") == report(folder)
    assert stats("all.tap", "categories") == stats(folder, "categories")
    assert report("all.tap", write(training(1)))["events"] == report(folder)["events"] + 4


def test_import_loses_nothing():
    path, old = write(training()), write(b"yesterday's", "old.tap")
    assert "pass -f" in gputap("import", path, "-o", old, status=1).stderr
    gputap("import", path, write(b"no trace", "bad.json"), "-o", old, "-f", status=1)
    assert old.read_bytes() == b"yesterday's"
    for verb in (("import",), ("export", "--format", "chrome")):
        assert "the trace itself" in gputap(*verb, path, "-o", path, "-f", status=1).stderr
    assert path.read_bytes() == encode(training())
    gputap("import", path, "-o", old, "-f")
    assert report(old)["events"] == 12
    gputap("import", old, "-o", "new.tap")
    assert report("new.tap") == report(old)
    assert "-o" in gputap("import", path, status=2).stderr
    assert "name a" in gputap("import", "-o", "new.tap", status=2).stderr


def test_reading_leaves_no_file_behind():
    path = write(training())
    gputap("report", path, env={"TMPDIR": "."})
    assert os.listdir() == [path.name]
    assert "set TMPDIR" in gputap("report", path, env={"TMPDIR": "absent"}, status=1).stderr


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.json", b"", "it is empty"),
        ("a.json", b'{"learning_rate": 0.1}', "no 'traceEvents'"),
        ("a.json", b'[{"name": "x"}, 2]', "no 'traceEvents'"),
        ("a.json", b'{"schemaVersion": 1, "devicePr', "ends before any event"),
        ("a.json", encode(EVENTS).decode().encode("utf-16"), "UTF-16"),
        ("a.json.gz", gzip.compress(b"epoch 1"), "is not a trace"),
        ("a.json.gz", gzip.compress(encode(EVENTS))[:12], "gzip data is damaged"),
        ("a.json.gz", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.zip", b"PK\3\4", "zip archive"),
        ("a.nsys-rep", b"anything", "nsys export --type sqlite"),
        ("renamed", b"NVIDIA Tegra Profiler Report 2025", "private format"),
    ],
    ids=range(11),
)
def test_what_is_no_trace_gets_its_cause(name, contents, message):
    done = gputap("report", write(contents, name), status=1)
    assert f"'{name}'" in done.stderr and message in done.stderr and done.stdout == ""


def test_an_operators_line_survives_an_export():
    caller = op("aten::mm", 10, 20, **{"Call stack": "/job/train.py(7): main"})
    path = write([caller, launch(1, 15), kernel("sgemm", 20, 30, 1)])
    gputap("export", path, "--format", "chrome", "-o", "out.json")
    for trace in (path, "out.json"):
        assert stats(trace, "kernels")[0]["location"] == "/job/train.py:7 in main"
