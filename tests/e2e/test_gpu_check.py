"""As much of scripts/gpu-check as can run without a GPU."""

import copy
import gzip
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import ROOT, public_data, python


def gpu_check(script, *arguments, interpreter="torch-oldest"):
    env = {**os.environ, "PYTHON": str(python(interpreter)), "CUDA_VISIBLE_DEVICES": ""}
    env["OMP_NUM_THREADS"] = "1"
    return subprocess.run([script, *arguments], capture_output=True, text=True, env=env)


def results():
    return json.loads(Path("gpu-check-results/report.json").read_text())


@pytest.mark.timeout(600)  # the script has a limit of its own, below this
def test_rehearsal_from_the_unpacked_bundle():
    subprocess.run([ROOT / "scripts" / "gpu-bundle", "packed"], check=True)
    assert Path("packed/gpu-check.tar.gz").stat().st_size < 30e6
    with tarfile.open("packed/gpu-check.tar.gz") as bundle:
        bundle.extractall("elsewhere")
    assert "OpenSSL, under Apache-2.0" in Path("elsewhere/gpu-check/NOTICES").read_text()
    done = gpu_check("elsewhere/gpu-check/scripts/gpu-check", "--device", "cpu", "--preload")
    assert done.returncode == 0, done.stdout + done.stderr
    skipped = [case["name"] for case in results()["cases"] if case["status"] != "passed"]
    may_lack_ebpf = "tcp_equals_a_known_transfer"
    assert [name for name in skipped if name != may_lack_ebpf] == [
        "devices_equal_nvidia_smis",
        "native_program",
        "capture_ranges_hold_their_own_kernels",
        "planted_faults_are_the_top_finding",
        "compiled_model",
    ]
    assert Path("gpu-check-results/kernels.tap").exists()


def test_ptrace_is_tried_first():
    gpu_check(ROOT / "scripts" / "gpu-check", "--device", "cpu", "native_program")
    assert results()["host"]["loading"] == "ptrace"


@pytest.mark.parametrize(
    ("interpreter", "remedy"), [("torch-oldest", "sees no GPU"), ("3.12", "set PYTHON")]
)
def test_unfit_host_is_refused(interpreter, remedy):
    done = gpu_check(ROOT / "scripts" / "gpu-check", interpreter=interpreter)
    assert done.returncode == 1 and remedy in done.stderr and "Traceback" not in done.stderr


def test_slowdown_after_a_capture_is_told_from_noise(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts" / "gpu_check")
    from residue_case import change

    before = [1.18, 1.22] * 10  # two processes need not be equally fast
    same, slower = change(before, before), change(before, [1.03 * ratio for ratio in before])
    assert 0.98 < same["low"] < 1 < same["high"] < 1.02
    assert 1.01 < slower["low"] < slower["ratio"] == pytest.approx(1.03)


def test_kernel_comparison_accepts_a_real_trace_and_rejects_spoiled_ones(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts" / "gpu_check")
    import cases
    import rig

    with gzip.open(public_data("kineto/h100-bert-small.json.gz")) as file:
        real = [event for event in json.load(file)["traceEvents"] if event["ph"] == "X"]
    assert cases.compare_kernels(real, real)["kernel_time_ratio"] == 1

    for category, field, change, complaint in [
        ("kernel", "ts", -1e6, "us late"),
        ("kernel", "dur", 100, "kernel time"),
        ("cuda_runtime", "tid", 1, "in no operator"),
    ]:
        spoiled = copy.deepcopy(real)
        for event in cases.of(spoiled, category):
            event[field] += change
        with pytest.raises(rig.Failure, match=complaint):
            cases.compare_kernels(spoiled, real)
