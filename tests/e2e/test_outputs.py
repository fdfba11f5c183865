"""The names of traces, --export, and -y."""

import signal
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from harness import GPUTAP, WORKLOADS, gputap, report
from launching import profile


@pytest.fixture
def job(start):
    job = start(sys.executable, WORKLOADS / "numbered.py")
    job.expect("ready")
    return job


def attach(job, *options, **more):
    return gputap("attach", job.pid, "-d", "10ms", "-t", "pystack", *options, **more)


def files():
    return {path.name for path in Path().iterdir() if path.is_file()}


def test_attach_expands_the_pattern_and_adds_nothing(job):
    for _ in range(2):
        attach(job, "-f", "-o", "%h-%p-%q{WHO}-%i-100%%", env={"WHO": "a%ib", "GPUTAP_DCGM": "off"})
    assert files() == {f"{socket.gethostname()}-{job.pid}-a%ib-{n}-100%" for n in (1, 2)}


@pytest.mark.parametrize(
    ("given", "made"),
    [("run", "run.tap"), ("run.tap", "run.tap"), ("lr-0.5", "lr-0.5.tap"), ("a.rep", "a.rep")],
)
def test_profile_adds_an_extension_to_a_name_without_one(given, made):
    assert profile("true", output=given).stderr.splitlines()[-1] == f"Saved {made}"
    assert files() == {made}


def test_recorders_that_start_at_once_each_get_a_number(start):
    for recorder in [start(GPUTAP, "profile", "--stats=false", "true") for _ in range(6)]:
        assert recorder.wait() == 0
    assert files() == {f"report{n + 1}.tap" for n in range(6)}


def test_a_link_to_nowhere_is_not_followed():
    Path("x.tap").symlink_to("elsewhere")
    assert "'x.tap' exists" in profile("touch", "ran", status=1).stderr
    assert files() == set()


def test_export_writes_beside_the_trace_and_overwrites_only_with_force(job):
    Path("x.sqlite").write_text("older")
    assert "'x.sqlite' exists" in attach(job, "-o", "x.tap", "--export", "sqlite", status=1).stderr
    assert Path("x.sqlite").read_text() == "older"
    done = attach(job, "-o", "x.tap", "--export", "sqlite", "-f", "--stats=false")
    assert done.stdout == ""
    (count,) = sqlite3.connect("x.sqlite").execute("SELECT count(*) FROM events").fetchone()
    assert count == report("x.tap")["events"] > 0


def test_the_job_is_untouched_during_the_delay_which_ctrl_c_ends(job, start):
    recorder = start(GPUTAP, "attach", job.pid, "-y", "10m", stderr=subprocess.STDOUT)
    recorder.expect("Waiting 600 s")
    assert "gputap" not in Path(f"/proc/{job.pid}/maps").read_text()
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 1
    assert files() == set()


def test_a_name_that_is_taken_is_refused_before_the_delay(job):
    Path("x.tap").touch()
    assert "exists" in attach(job, "-y", "10m", "-o", "x.tap", status=1).stderr


def test_recording_begins_after_the_delay(job):
    job.send("time.monotonic()")
    before = float(job.expect("="))
    attach(job, "-y", "400ms", "-o", "x.tap")
    job.send("time.monotonic()")
    assert float(job.expect("=")) - before > 0.4
    assert report("x.tap")["events"]
