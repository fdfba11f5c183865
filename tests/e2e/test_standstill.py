"""A capture of a job that does not move says so, and one of a job that works does not."""

import json
from pathlib import Path

import pytest
from harness import PYTHONS, gputap, python, report, wait_until

JOB = """\
import os, threading, time
def deadlock():
    lock = threading.Lock()
    lock.acquire()
    print("ready")
    lock.acquire()
def await_event():
    print("ready")
    threading.Event().wait()
def poll():
    while True:
        time.sleep(0.1)
def work():
    while True:
        sorted(range(100_000))
def beside(function):
    threading.Thread(target=function).start()
    deadlock()
def above(function):
    function() if os.fork() == 0 else deadlock()
"""


def findings_of(start, last_line, version="3.13"):
    Path("job.py").write_text(JOB + last_line)
    job = start(python(version), "job.py")
    job.expect("ready")
    wait_until(lambda: "(sleeping)" in Path(f"/proc/{job.pid}/status").read_text(), "its wait")
    gputap("attach", job.pid, "--duration", "1", "-o", "trace.tap")
    return json.loads(gputap("analyze", "trace.tap", "--json").stdout)


@pytest.mark.parametrize("version", [PYTHONS[0], PYTHONS[-1]])
def test_a_deadlock_leads_the_report_and_is_not_called_costly(start, version):
    (finding,) = findings_of(start, "deadlock()", version)
    assert (finding["rule"], finding["severity"]) == ("standstill", "warning")
    assert finding["location"].endswith("job.py:2 in deadlock")
    assert "Try: Run 'gputap diagnose'" in gputap("report", "trace.tap").stdout


def test_a_wait_in_a_library_is_placed_at_the_users_line(start):
    (finding,) = findings_of(start, "await_event()")
    assert finding["location"].endswith("job.py:9 in await_event")


@pytest.mark.parametrize("function", ["poll", "work"])
@pytest.mark.parametrize("place", ["beside", "above"])
def test_others_work_counts_but_not_their_polling(start, place, function):
    findings = findings_of(start, f"{place}({function})")
    assert len(report("trace.tap")["processes"]) == (2 if place == "above" else 1)
    assert ("standstill" in [finding["rule"] for finding in findings]) == (function == "poll")
