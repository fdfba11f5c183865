"""gputap doctor. What it says of each refusal is tested in test_refusals.py."""

import os
import shutil
from pathlib import Path

import pytest
from harness import GPUTAP, PYTHONS, WORKLOADS, gputap, python, wait_until
from loading import PLAIN, doctor, ready, status_field, wait_until_blocked


def checks(pid, **options):
    rows = doctor(pid, **options)
    return {row["check"]: (row["status"], row["detail"]) for row in rows if row["pid"] == pid}


def test_host():
    rows = {row["check"]: row for row in doctor()}
    assert list(rows) == ["permission", "yama", "seccomp", "memory", "driver"]
    assert {row["pid"] for row in rows.values()} == {None}
    has_driver = Path("/sys/module/nvidia/version").exists()
    assert has_driver or "no NVIDIA driver is loaded" in rows["driver"]["detail"]
    failed = any(row["status"] == "failed" for row in rows.values())
    assert gputap("doctor", status=3 if failed else 0).stdout.startswith("This host\n")


def test_does_not_wake_the_target(start):
    job = ready(start(PLAIN))
    wait_until_blocked(job.pid)
    switches = status_field(job.pid, "voluntary_ctxt_switches")
    found = checks(job.pid)
    assert status_field(job.pid, "voluntary_ctxt_switches") == switches
    assert found["access"][0] == "ok"
    assert found["libc"][1].startswith("glibc")
    assert [found[check][0] for check in ("python", "torch", "cuda")] == ["warning"] * 3


@pytest.mark.parametrize("version", PYTHONS)
def test_python_version_whatever_the_files_name(start, version):
    home = python(version).parents[1]
    shutil.copy(python(version), "python")
    settings = {"PYTHONHOME": str(home), "LD_LIBRARY_PATH": str(home / "lib")}
    job = ready(start("./python", "-S", WORKLOADS / "echo.py", env=settings))
    assert checks(job.pid)["python"] == ("ok", f"Python {version}")


def test_torch_and_cupti_of_a_real_job(start):
    script = "import torch; print('ready', torch.__version__); input()"
    job = start(python("torch-oldest"), "-c", script)
    version = job.expect("ready")
    found = checks(job.pid)
    assert found["torch"] == ("ok", f"torch {version}")
    assert found["cupti"][0] == "ok"
    assert "libcupti.so.12" in found["cupti"][1]


def test_looks_for_cupti_beside_the_cuda_runtime(start, tmp_path):
    runtime = tmp_path / "nvidia" / "cuda_runtime" / "lib" / "libcudart.so.12"
    cupti = tmp_path / "nvidia" / "cuda_cupti" / "lib" / "libcupti.so.12"
    for file in (runtime, cupti):
        file.parent.mkdir(parents=True)
    shutil.copy(python("3.12").parents[1] / "lib" / "libz.so.1", runtime)
    job = ready(start(PLAIN, env={"LD_PRELOAD": str(runtime)}))
    if not Path("/usr/local/cuda").exists():
        assert checks(job.pid)["cupti"][0] == "warning"
    cupti.touch()
    assert os.path.samefile(checks(job.pid)["cupti"][1], cupti)


def test_tells_a_running_capture_from_an_idle_probe(start):
    job = ready(start(PLAIN))
    assert checks(job.pid)["probe"] == ("ok", "not loaded; attach loads it")
    capture = start(GPUTAP, "attach", job.pid, "-d", "1000s", "-o", "job.tap")
    wait_until(lambda: "a capture is running" in checks(job.pid).get("probe", "  ")[1])
    gputap("doctor", job.pid, status=3)
    capture.kill()
    assert checks(job.pid)["probe"] == ("ok", "loaded and idle")


def test_a_command_line_cannot_steer_the_terminal(start):
    job = ready(start(PLAIN, "\x1b[2Jname"))
    text = gputap("doctor", job.pid, status=None).stdout
    assert "[2Jname" in text
    assert "\x1b" not in text
