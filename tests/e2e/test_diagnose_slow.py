"""diagnose records real jobs that are moving. test_slow_judge.py has the verdicts' finer points."""

import json
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest
from capturing import recording
from harness import (
    GPUTAP,
    ROOT,
    WORKLOADS,
    gputap,
    needs_root,
    python,
    query_rows,
    report,
    wait_until,
)

sys.path.append(str(ROOT / "bench"))
from diagnosis_jobs import Layout, Starter
from diagnosis_kinds import Run, mistake_in
from diagnosis_runs import Stage, diagnose

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def stage():
    with closing(Starter(python("torch-system"))) as starter, closing(Stage(starter)) as stage:
        yield stage


def diagnose_run(stage, run, *options):
    with stage.planted(run) as job:
        diagnosis, status, _ = diagnose(job.target(), "-d", 1.5, *options)
    assert mistake_in(run, diagnosis, status) is None
    return diagnosis


def test_a_delay_in_one_ranks_backward_and_then_none(stage):
    layout = Layout("ddp", 4, "hand")
    diagnosis = diagnose_run(stage, Run("slow-backward", 1, layout), "-o", "saved.tap")
    [culprit] = diagnosis["culprits"]
    assert culprit["location"].endswith(" in rescale_gradient")
    latest = max(diagnosis["arrivals"], key=lambda row: row["kept_waiting_us"])
    assert latest["rank"] == 1
    assert diagnose("saved.tap").diagnosis["culprits"] == [culprit]
    diagnose_run(stage, Run("training", 0, layout))


@needs_root
def test_a_shaped_link(stage):
    diagnosis = diagnose_run(stage, Run("slow-link", 1, Layout("explicit", 2, "hosts")))
    assert "tbf" in diagnosis["findings"][0]["evidence"]


@pytest.fixture
def server(start):
    job = start(python("3.12"), WORKLOADS / "uneven_server.py")
    job.expect("answered")
    return job


def speed_gaps(diagnosis):
    return [gap["reason"] for gap in diagnosis["unexamined"] if gap["subject"] == "speed"]


def test_a_servers_slow_steps(server):
    entry = "--step-entry=uneven_server:generate"
    diagnosis = diagnose(server.pid, "-d", 2, entry, "-o", "saved.tap").diagnosis
    assert diagnosis["verdict"] == "slow"
    assert diagnosis["culprits"][0]["location"].endswith("uneven_server.py:8 in evict_cache")
    assert speed_gaps(diagnosis) == []

    summary = report("saved.tap")
    assert [row["pid"] for row in summary["processes"]].count(server.pid) == 1
    query = "SELECT args FROM events WHERE name = 'capture'"
    [fact] = query_rows("saved.tap", query)
    assert summary["duration_us"] == json.loads(fact["args"])["duration_ns"] / 1000


def test_a_step_entry_that_cannot_be_followed_is_a_gap(server):
    assert "MODULE:FUNCTION" in gputap("diagnose", server.pid, "--step-entry=x", status=2).stderr
    diagnosis = diagnose(server.pid, "-d", 30, "--step-entry=absent:generate").diagnosis
    assert diagnosis["verdict"] == "unknown"
    assert "absent" in speed_gaps(diagnosis)[0]


def test_a_process_that_is_being_recorded_is_a_gap(server):
    with recording(server.pid):
        diagnosis = diagnose(server.pid, "-d", 30).diagnosis
    assert diagnosis["verdict"] == "unknown"
    assert "already running" in speed_gaps(diagnosis)[0]


def test_ctrl_c_ends_the_recording(server, start):
    examiner = start(GPUTAP, "diagnose", server.pid, "-d", 60, "--json")
    wait_until(lambda: "memfd:" in Path(f"/proc/{server.pid}/maps").read_text(), "the probe")
    examiner.process.send_signal(signal.SIGINT)
    assert examiner.wait() == 0
    assert any("interrupted" in gap for gap in speed_gaps(json.loads("".join(examiner.lines))))
    server.expect_fresh("answered")
