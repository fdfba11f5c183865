"""The command line of attach."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from capturing import ask, recording, start_calls
from harness import GPUTAP, WORKLOADS, gputap, python, report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the job"),
        (["JOB", "-d", "soon"], "such as 500ms"),
        (["JOB", "-d", "0"], "above zero"),
        (["JOB", "-d", "-1"], "above zero"),
        (["JOB", "-d", "nan"], "above zero"),
        (["JOB", "-d", "99999999h"], "over the limit"),
        (["JOB", "-d"], "needs a value"),
        (["JOB", "-d", "1", "--steps", "2"], "not both"),
        (["JOB", "--steps", "0"], "whole number from 1"),
        (["JOB", "--steps", "2.5"], "whole number"),
        (["JOB", "--skip", "2"], "with --steps"),
        (["JOB", "-t", "torch,gpus"], "unknown source 'gpus'"),
        (["JOB", "--step-entry", "train.step"], "MODULE:FUNCTION"),
        (["JOB", "-o", "-"], "give -o a file"),
        (["JOB", "-f", "-o", "/dev/stdout"], "give -o a file"),
        (["JOB", "--sleeps"], "unknown option --sleeps"),
    ],
)
def test_bad_usage_is_refused_before_the_job_is_touched(start, arguments, message):
    job = start("sleep", "infinity")
    done = gputap("attach", *[job.pid if word == "JOB" else word for word in arguments], status=2)
    assert message in done.stderr
    assert "memfd:gputap" not in Path(f"/proc/{job.pid}/maps").read_text()


def test_with_no_options_it_records_two_seconds_and_prints_the_summary(start):
    job = start_calls(start, "torch-system")
    done = gputap("attach", job.pid)
    [trace] = Path().glob(f"gputap-{job.pid}-*.tap")
    assert f"Saved {trace}" in done.stderr
    assert done.stdout == gputap("report", trace).stdout
    assert report(trace)["duration_us"] >= 2e6
    assert report(trace)["note"] is None


def test_the_output_may_be_a_file_in_no_folder_as_that_of_watch_is(start):
    job = start_calls(start, "3.12")
    with open(os.memfd_create("trace")) as file:
        path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        gputap("attach", job.pid, "-d", "100ms", "-fo", path)
        assert report(path)["complete"]


def test_nothing_is_overwritten_without_force(start):
    job = start_calls(start, "3.12")
    Path("old.tap").write_text("precious")
    assert "pass -f" in gputap("attach", job.pid, "-o", "old.tap", status=1).stderr
    assert "cannot create" in gputap("attach", job.pid, "-o", "absent/a.tap", status=1).stderr
    assert "memfd:gputap" not in Path(f"/proc/{job.pid}/maps").read_text()
    with recording(job.pid):
        gputap("attach", job.pid, "-f", "-o", "old.tap", status=1)
    assert Path("old.tap").read_text() == "precious"


def test_ctrl_c_keeps_everything(start):
    job = start_calls(start, "3.12")
    with recording(job.pid):
        ask(job, "flood 1000")
    summary = report("trace.tap")
    assert (summary["complete"], summary["dropped"], summary["note"]) == (True, 0, "interrupted")
    assert summary["events"] > 2000


def test_a_terminal_gets_one_line_of_progress(start):
    job = start_calls(start, "3.12")
    terminal, its_other_end = pty.openpty()
    command = [GPUTAP, "attach", str(job.pid), "-d", "0.5"]
    subprocess.run(command, stderr=its_other_end, stdout=subprocess.DEVNULL, check=True)
    assert re.match(rb"\r\x1b\[KRecording: \d+\.\d of 0\.5 s", os.read(terminal, 4096))


def test_a_shell_leads_to_its_python_and_is_left_alone(start):
    shell = start("bash", "-c", '"$@"; true', "bash", python("3.12"), WORKLOADS / "calls.py")
    shell.expect("ready")
    gputap("attach", shell.pid, "-d", "50ms", "-o", "trace.tap")
    [process] = report("trace.tap")["processes"]
    assert process["pid"] != shell.pid
    assert "memfd:gputap" not in Path(f"/proc/{shell.pid}/maps").read_text()
