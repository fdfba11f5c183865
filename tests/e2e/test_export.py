"""export --format chrome, on traces of known contents."""

import gzip
import json
import os
import resource
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import gputap
from traces import FLOW_END, GEMM, GEMM_BACKWARD, LINEAR, REAL_VALUE, TRAIN, Trace, training

CHROME = ("export", "--format", "chrome")


def export(*arguments):
    gputap(*CHROME, *arguments, "-o", "out.json", "-f")
    return json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)


def find(document, **fields):
    return [event for event in document["traceEvents"] if fields.items() <= event.items()]


def with_arg(events, key, value):
    (found,) = (event for event in events if event["args"].get(key) == value)
    return found


def place(event):
    return event["pid"], event["tid"], event["ts"]


def test_every_span_is_there_in_kinetos_dialect():
    document = export(training())
    assert Counter(event["cat"] for event in find(document, ph="X")) == {
        "python_function": 14,
        "cpu_op": 18,
        "user_annotation": 6,
        "cuda_runtime": 15,
        "cuda_driver": 3,
        "kernel": 12,
        "gpu_memcpy": 3,
        "cuda_sync": 3,
    }
    assert document["distributedInfo"] == {"rank": 0, "world_size": 2}
    assert document["deviceProperties"][0] == {"id": 0, "name": "NVIDIA H100", "uuid": "GPU-1"}

    kernel = find(document, name=GEMM)[0]
    wall = document["baseTimeNanoseconds"] + round(kernel["ts"] * 1000)
    assert (wall, kernel["dur"]) == (1_700_000_000_000_200_000, 200.5)
    assert (kernel["pid"], kernel["tid"]) == (0, 7)
    assert kernel["args"].items() >= {"device": 0, "stream": 7, "grid": [8, 1, 1]}.items()
    assert find(document, cat="gpu_memcpy")[0]["args"]["bytes"] == 80
    (step,) = find(document, name="ProfilerStep#1")
    assert (step["ts"] - kernel["ts"], step["dur"], step["args"]["loss"]) == (800, 1000, 1.25)
    assert find(document, name="thread_name", pid=100, tid=101)[0]["args"] == {
        "name": "thread 101 (pt_autograd_0)"
    }


def test_python_calls_name_their_callers():
    calls = find(export(training()), cat="python_function")
    call, names = next(call for call in calls if "built-in" in call["name"]), []
    while call:
        names.append(call["name"])
        parent = call["args"]["Python parent id"]
        call = parent and with_arg(calls, "Python id", parent)
    assert names == [
        "<built-in function torch._C._nn.linear>",
        f"{LINEAR}(124): Linear.forward",
        "nn.Module: Linear (fc)",
        f"{TRAIN}(10): forward",
        f"{TRAIN}(20): main",
        f"{TRAIN}(1): <module>",
    ]


@pytest.mark.parametrize(
    ("name", "operator", "delay"), [(GEMM, "aten::addmm", 40), (GEMM_BACKWARD, "aten::mm", 70)]
)
def test_kernels_lead_to_the_launch_and_operator_of_their_own_rank(name, operator, delay):
    document = export(training("a.tap", [0]), training("b.tap", [1]))
    launchers = Counter()
    for kernel in find(document, name=name):
        link, external = kernel["args"]["correlation"], kernel["args"]["External id"]
        launch = with_arg(find(document, cat="cuda_runtime"), "correlation", link)
        op = with_arg(find(document, cat="cpu_op"), "External id", external)
        assert (op["name"], op["pid"], op["tid"]) == (operator, launch["pid"], launch["tid"])
        assert kernel["ts"] - launch["ts"] == delay
        arrow = find(document, cat="ac2g", id=link)
        assert [(end["ph"], place(end)) for end in arrow] == [
            ("s", place(launch)),
            ("f", place(kernel)),
        ]
        launchers[launch["pid"], kernel["pid"]] += 1
    assert list(launchers.values()) == [3, 3]
    assert len({gpu for _, gpu in launchers}) == 2  # though both ranks call theirs GPU 0


def test_backward_shares_its_forwards_sequence_number():
    document = export(training())
    for name in ("aten::addmm", "AddmmBackward0"):
        assert [op["args"]["Sequence number"] for op in find(document, name=name)] == [49, 50, 51]


def test_one_rank():
    path = training(ranks=(0, 1))
    assert "distributedInfo" not in export(path)
    assert export(path, "--rank", 1) == export(training("alone.tap", [1]))
    done = gputap(*CHROME, path, "--rank", 2, "-o", "none.json", status=1)
    assert "no rank 2" in done.stderr and not Path("none.json").exists()


def test_counters_flows_marks_and_awkward_arguments():
    trace = Trace()
    job = trace.process()
    first, second = job.thread(1), job.thread(2)
    (bits,) = struct.unpack("<q", struct.pack("<d", 0.75))
    first.add("counter", "power", 1, 1, value=300)
    first.add("counter", "power", 2, 2, value=bits, flags=REAL_VALUE)
    first.add("flow", None, 3, 3, link=9)
    second.add("flow", None, 4, 4, link=9, flags=FLOW_END)
    first.add("mark", "odd", 5, 5, {"nan": float("nan"), "not json": {"json": "[1,"}})
    first.add("gap", None, 6, 7, value=12)
    document = export(trace.write())
    assert [event["args"]["value"] for event in find(document, ph="C")] == [300, 0.75]
    assert [(e["ph"], e["tid"]) for e in find(document, cat="flow", id=9)] == [("s", 1), ("f", 2)]
    assert find(document, name="odd")[0]["args"] == {"value": 0, "nan": None, "not json": "[1,"}
    assert find(document, cat="dropped")[0]["args"] == {"value": 12}


def test_gzip_by_name():
    path = training(ranks=range(32))  # more than is written at once
    gputap(*CHROME, path, "-o", "out.json.gz")
    assert json.loads(gzip.decompress(Path("out.json.gz").read_bytes())) == export(path)


def test_overwrites_only_when_forced():
    path, output = training(), Path("out.json")
    output.write_text("x" * 100_000)
    output.chmod(0o640)
    assert "pass -f" in gputap(*CHROME, path, "-o", output, status=1).stderr
    assert output.read_text() == "x" * 100_000
    assert len(find(export(path), ph="X")) == 74
    assert output.stat().st_mode & 0o777 == 0o640


def test_writes_through_a_link_and_into_a_pipe():
    path = training()
    Path("real.json").touch()
    os.symlink("real.json", "out.json")
    document = export(path)
    assert json.loads(Path("real.json").read_text()) == document
    assert json.loads(gputap(*CHROME, path, "-f", "-o", "/dev/stdout").stdout) == document


def test_never_overwrites_the_trace():
    path = training()
    before = path.read_bytes()
    os.symlink(path, "link.json")
    for output in (path, "link.json"):
        assert "the trace itself" in gputap(*CHROME, ".", "-f", "-o", output, status=1).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("format", ["chrome", "perfetto", "pprof", "folded", "sqlite"])
def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(format):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command = ("export", training(), "--format", format, "-f", "-o")
    Path("old").write_text("precious")
    for output in ("new", "old"):
        done = gputap(*command, output, status=1, preexec_fn=limit_file_size)
        assert f"cannot write '{output}'" in done.stderr
        assert sorted(os.listdir()) == ["old", "test.tap"]
    assert Path("old").read_text() == "precious"


def test_a_folder_gets_a_file_for_each_rank():
    path = training(ranks=(0, 1))
    gputap(*CHROME, path, "-o", "ranks/")
    for rank in (0, 1):
        text = gzip.decompress(Path(f"ranks/rank{rank}.json.gz").read_bytes())
        assert json.loads(text) == export(path, "--rank", rank)
    Path("ranks/rank0.json.gz").unlink()
    assert "pass -f" in gputap(*CHROME, path, "-o", "ranks", status=1).stderr
    assert os.listdir("ranks") == ["rank1.json.gz"]
    done = gputap(*CHROME, training("plain.tap", [-1]), "-o", "none/", status=1)
    assert "no ranks" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("test.tap -o out.json", "choose a format"),
        ("test.tap -o out.json --format svg", "unknown format 'svg'"),
        ("test.tap -o out.json --format chrome --measure gpu", "is for pprof and folded"),
        ("test.tap -o out --format folded --measure wall", "takes cpu or gpu"),
        ("test.tap -o out.gz --format sqlite", "cannot be piped or gzipped"),
        ("test.tap --format chrome", "name the output file"),
        ("-o out.json --format chrome", "name a trace"),
        ("test.tap -o out.json --format chrome --rank -1", "--rank takes a number"),
    ],
)
def test_bad_usage(arguments, message):
    training()
    assert message in gputap("export", *arguments.split(), status=2).stderr
    assert os.listdir() == ["test.tap"]
