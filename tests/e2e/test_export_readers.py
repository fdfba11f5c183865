"""Exports, as the tools that they are meant for read them."""

import json
import random
import re
import shutil
import struct
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from harness import CACHE, PATIENCE, ROOT, gputap, public_data, python
from traces import FLOW_END, GEMM, GEMM_BACKWARD, LINEAR, REAL_VALUE, TRAIN, Trace, training

READERS = ROOT / "tests" / "readers"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def export(path, format, *options):
    gputap("export", path, "--format", format, "-f", "-o", "out", *options)
    return Path("out")


def hta(*folders):
    lines = output_of(python("hta"), READERS / "hta_breakdown.py", *folders).splitlines()
    return [json.loads(line.split(" ", 1)[1]) for line in lines if line.startswith("figures")]


def test_hta_reads_a_folder_of_ranks():
    gputap("export", training(ranks=(0, 1)), "--format", "chrome", "-o", "ranks/")
    (rows,) = hta("ranks")
    # It leaves out the last step, and rounds the kernels that meet at half a microsecond inward.
    assert [(row["rank"], row["compute_time(us)"]) for row in rows] == [(0, 1098), (1, 1098)]
    assert [row["comp_comm_overlap_pctg"] for row in rows] == [40, 40]


def test_hta_finds_the_same_in_an_export_as_in_the_original():
    folders = []
    for name in ("a100-ddp-resnet-rank0.json.gz", "h100-bert-small.json.gz", "v100-dlrm-8rank"):
        source, original, copy = public_data(f"kineto/{name}"), Path(name), Path(f"copy-{name}")
        copy.mkdir()
        if source.is_dir():
            original = source
        else:
            original.mkdir()
            shutil.copy(source, original)
        gputap(
            "export", source, "--format", "chrome", "-o", copy / ("" if source.is_dir() else name)
        )
        folders += [original, copy]
    figures = hta(*folders)
    assert [len(rows) for rows in figures] == [1, 1, 1, 1, 8, 8]
    assert figures[1::2] == figures[0::2]


def perfetto(path):
    return json.loads(
        output_of(python("perfetto"), READERS / "perfetto_slices.py", export(path, "perfetto"))
    )


def arrows(slices):
    ends = defaultdict(list)
    for one in slices:
        for flow in one["flows"]:
            ends[flow].append(one)
    return list(ends.values())


def test_perfetto_has_names_arguments_and_arrows():
    slices = perfetto(training(ranks=(0, 1)))["slices"]
    assert len(slices) == 2 * 74
    kernel = next(one for one in slices if one["name"] == GEMM)
    assert (kernel["track"], kernel["start"], kernel["end"]) == ("GPU 0 stream 7", 200_000, 400_500)
    assert kernel["args"] == {"correlation": 2, "grid": "[8, 1, 1]"}
    assert next(one for one in slices if one["name"] == "ProfilerStep#1")["args"]["loss"] == 1.25
    assert next(one for one in slices if one["name"] == "Linear.forward")["file"] == LINEAR
    assert len(arrows(slices)) == 2 * 18
    for tail, head in arrows(slices):
        assert tail["kind"] in ("runtime", "driver") and head["track"].startswith("GPU 0")
        assert (tail["pid"], tail["args"]["correlation"]) == (
            head["pid"],
            head["args"]["correlation"],
        )


def test_perfetto_keeps_spans_that_overlap_in_any_way():
    chance, trace, expected = random.Random(1), Trace(), Counter()
    for _ in range(2):
        job = trace.process(pid=7)  # as in two containers
        for kind, track in (("range", job.thread(7)), ("kernel", job.stream())):
            for i in range(600):
                start = chance.randrange(300)
                end = start + chance.choice([0, 1, 10, 100])
                track.add(kind, f"{kind}{i}", start, end)
                expected[f"{kind}{i}", start * 1000, end * 1000] += 1
    trace.window(50, 400)
    slices = perfetto(trace.write())["slices"]
    assert Counter((one["name"], one["start"], one["end"]) for one in slices) == expected
    assert len({one["pid"] for one in slices}) == 2


def test_perfetto_graphs_counters_and_flows():
    trace = Trace()
    job = trace.process()
    first, second, stream = job.thread(1), job.thread(2), job.stream()
    first.add("runtime", "cudaGraphLaunch", 5, 6, link=9)
    stream.add("kernel", "stamped early", 3, 10, link=9)
    stream.add("kernel", "overlapping", 8, 20, link=9)
    first.add("flow", "a", 1, 1, link=9)
    second.add("flow", "b", 2, 2, link=9, flags=FLOW_END)
    (bits,) = struct.unpack("<q", struct.pack("<d", 0.75))
    first.add("counter", "power", 1, 1, value=-300)
    first.add("counter", "power", 2, 2, value=bits, flags=REAL_VALUE)
    trace.window(0, 20)
    read = perfetto(trace.write())
    assert [[end["name"] for end in arrow] for arrow in arrows(read["slices"])] == [
        ["a", "b"],
        ["stamped early", "cudaGraphLaunch"],
        ["cudaGraphLaunch", "overlapping"],
    ]
    assert read["counters"] == [["power", 1000, -300], ["power", 2000, 0.75]]


def test_perfetto_has_every_kernel_of_a_real_trace():
    slices = perfetto(public_data("kineto/vllm-decode-full-graph.json.gz"))["slices"]
    assert sum(one["kind"] == "kernel" for one in slices) == 425
    assert sum(len(a) == 2 and a[1]["kind"] == "kernel" for a in arrows(slices)) == 425


def pprof(*arguments):
    (program,) = CACHE.glob("go/go/pkg/tool/*/pprof")
    text = output_of(program, "-top", "-unit=ns", "-nodefraction=0", *arguments)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)$", text, re.M)
    return {name: (int(own) / 1000, int(total) / 1000) for own, total, name in rows}


def test_pprof():
    path = training(ranks=(0, 1))
    profile = export(path, "pprof")
    cpu = pprof(profile)
    assert (cpu["aten::addmm"], cpu["forward"][1]) == ((6 * 80, 6 * 100), 6 * 300)
    gpu = pprof("-sample_index=gpu", "-tagfocus=rank=^0$", profile)
    assert (gpu[GEMM][0], gpu["Linear.forward"][1]) == (3 * 200.5, 3 * (200.5 + 300))
    assert f"forward {TRAIN}:10" in pprof("-lines", profile)
    assert pprof(export(path, "pprof", "--measure", "gpu", "--rank", 1)) == gpu


def folded(path, *options):
    lines = export(path, "folded", *options).read_text().splitlines()
    return {stack: int(time) for stack, time in (line.rsplit(" ", 1) for line in lines)}


def test_folded():
    linear = (
        f"<module> ({TRAIN}:1);main ({TRAIN}:20);forward ({TRAIN}:10);nn.Module: Linear (fc);"
        f"Linear.forward ({LINEAR}:124);torch._C._nn.linear ({LINEAR}:125)"
    )
    cpu = folded(training())
    assert cpu[f"{linear};aten::linear;aten::addmm"] == 3 * 80
    assert sum(cpu.values()) == 3000 + 3 * 210  # the main thread, and autograd's
    gpu = folded(training(ranks=(0, 1)), "--measure", "gpu")
    assert gpu[f"rank 1;{linear};aten::linear;aten::addmm;{GEMM}"] == 602
    (backward,) = (s for s in gpu if s.startswith("rank 0") and s.endswith(GEMM_BACKWARD))
    assert backward.startswith(f"rank 0;{linear};autograd::engine")


def test_folded_ranges_waits_and_awkward_names():
    trace = Trace()
    job = trace.process()
    main, watchdog = job.thread(1), job.thread(2)
    main.add("python", "main", 0, 100)
    main.add("python", "__enter__", 10, 20)
    main.add("range", "a;b\nc", 15, 80)
    main.add("c_call", "time.sleep", 30, 40)
    main.add("python", "__exit__", 75, 90)
    watchdog.add("c_call", "time.sleep", 0, 100)
    path = trace.write()
    (name,) = {stack.split(";")[1] for stack in folded(path) if "a:b" in stack}
    assert folded(path) == {
        "main": 20,
        "main;__enter__": 5,
        f"main;{name}": 50,
        f"main;{name};time.sleep": 10,
        "main;__exit__": 15,
    }
    done = gputap("export", path, "--format=folded", "--measure=gpu", "-o", "gpu", status=1)
    assert "no GPU work" in done.stderr and not Path("gpu").exists()
