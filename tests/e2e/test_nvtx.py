"""The nvtx source, on the real torch, nvtx package and headers. Every job has made NVTX calls
before the attach, unless a test says otherwise."""

import json
import subprocess
import time

import pytest
from capturing import source
from gpu_harness import ask, capture, start_gpu_job, start_on_gpu
from harness import BUILD, CACHE, gputap, home, stats, torch_cuda, torches, wait_until
from ranging import annotations

LIBRARIES = BUILD / "tests" / "nvtx"
WIDE = "wide \u00e9\u4e2d\U0001f600"


def gpu_times():
    return {row["name"]: round(row["gpu_us"]) for row in stats("gpu.tap", "nvtx_gpu_proj_sum")}


def load(job, name, library):
    ask(job, f"({name} := ctypes.CDLL({str(LIBRARIES / library)!r})) and 0")


@pytest.mark.parametrize("torch", torches())
def test_torchs_ranges_are_projected_onto_gpu_time(start, torch):
    job = start_on_gpu(start, torch_cuda(torch), interpreter=torch, workload="ranges.py")
    ask(job, "with_torch(), (nvtx := sys.modules['torch'].cuda.nvtx).range_push('before')")
    with capture(job, "gpu,nvtx"):
        ask(job, "with_torch(), nvtx.range_pop(), nvtx.range_push('left open')")
    # Each kernel takes 5 us. The request outlives its parent and ends on another thread.
    expected = {"forward": 15, "attention": 5, "left open": 0}
    [bindings] = home(torch).glob("lib/*/*/torch/lib/libtorch_python.so")
    if b"nvtxRangeStartA" in subprocess.check_output(["nm", "-Dup", bindings]):  # NVTX 2
        assert gpu_times() == expected and ("mark", "request") in annotations("gpu.tap")
    else:
        assert gpu_times() == {**expected, "request": 0}
    assert ("mark", "halfway") in annotations("gpu.tap")
    assert annotations("gpu.tap", "--without", "nvtx") == []
    assert source("nvtx", "gpu.tap")["reason"] is None

    with capture(job, "gpu,pystack,nvtx"):
        ask(job, "starve_gpu()")
    findings = json.loads(gputap("analyze", "gpu.tap", "-r", "gpu_gaps", "--json").stdout)
    assert "within 'tokenize'" in findings[0]["evidence"]


@pytest.mark.parametrize("release", ["0.2.10", "0.2.16"])
def test_the_nvtx_package(start, release):
    env = {"PYTHONPATH": str(CACHE / f"nvtx-{release}")}
    job = start_on_gpu(start, interpreter="3.11", workload="ranges.py", env=env)
    ask(job, "with_package()")
    with capture(job, "gpu,nvtx"):
        ask(job, "with_package()")
    assert annotations("gpu.tap") == [
        ("range", "block", "mine"),
        ("range", "pushed"),
        ("mark", "mark", "mine"),
        ("mark", "started"),
    ]
    assert gpu_times() == {"block": 5, "pushed": 5}
    assert "decorators" in source("nvtx", "gpu.tap")["reason"]


@pytest.mark.parametrize("release", ["12.1", "13.4"])
def test_a_stripped_library(start, release):
    job = start_gpu_job(start)
    load(job, "user", f"libnvtx-headers-{release}.so")
    ask(job, "user.set_up()")
    with capture(job, "nvtx"):
        ask(job, "user.annotate(), user.set_up()")
    plain = [("range", "outer"), ("range", WIDE), ("mark", "mark"), ("range", "started")]
    assert annotations("gpu.tap") == [*plain, ("range", "(unnamed)"), ("mark", "domain mark")]
    assert ask(job, "user.slots_are_empty()")

    # Handles from one capture serve in the next.
    with capture(job, "nvtx"):
        ask(job, "user.annotate(), user.cross()")
    in_domain = [("range", "registered", "solver"), ("mark", "domain mark", "solver")]
    assert annotations("gpu.tap")[:6] == plain + in_domain
    sql = "SELECT name FROM events WHERE name IN ('first', 'between', 'second') ORDER BY end_us"
    assert gputap("query", "gpu.tap", sql, "--csv").stdout.split()[1:] == [
        "first",
        "between",
        "second",
    ]


def test_a_library_that_is_loaded_during_the_capture_and_has_made_no_call(start):
    job = start_gpu_job(start)
    with capture(job, "nvtx"):
        pass
    assert "nothing in the process uses NVTX" in source("nvtx", "gpu.tap")["reason"]
    with capture(job, "nvtx"):
        load(job, "user", "libnvtx-headers-13.4.so")
        wait_until(lambda: time.sleep(0.1) or source("nvtx", "gpu.tap")["status"] == "recorded")
        ask(job, "user.set_up(), user.annotate()")
    assert ("range", "registered", "solver") in annotations("gpu.tap")


def test_a_tool_that_is_injected_keeps_its_calls(start):
    tool = LIBRARIES / "libnvtx_tool.so"
    job = start_gpu_job(start, env={"NVTX_INJECTION64_PATH": str(tool)})
    load(job, "user", "libnvtx-headers-13.4.so")
    for _ in range(2):  # before its first call, and after
        with capture(job, "nvtx,pystack"):
            ask(job, "user.annotate()")
        assert "another tool is injected" in source("nvtx", "gpu.tap")["reason"]
    assert ask(job, f"ctypes.c_int.in_dll(ctypes.CDLL({str(tool)!r}), 'pushes').value") == 2


def test_a_caller_of_nvtx_2(start):
    job = start_gpu_job(start)
    load(job, "user", "libnvtx2_client.so")
    ask(job, "user.annotate()")
    with capture(job, "nvtx"):
        ask(job, "user.set_up(), user.annotate()")
    assert len(annotations("gpu.tap")) == 6 and ("range", "registered", "solver") in annotations(
        "gpu.tap"
    )


def test_roctx(start):
    job = start_gpu_job(start)
    load(job, "user", "libroctx_client.so")
    ask(job, "user.annotate()")
    with capture(job, "nvtx"):
        assert ask(job, "user.annotate()") == 1
    names = [("range", "outer"), ("range", "inner"), ("mark", "mark"), ("range", "started")]
    assert annotations("gpu.tap") == names
    assert ask(job, "user.annotate()") == 1
