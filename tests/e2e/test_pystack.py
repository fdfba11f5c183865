"""The pystack source, on every supported Python."""

import json
from pathlib import Path

import pytest
from capturing import ask, chrome_events, recording, source, start_calls, thread_stopped
from harness import PYTHONS, WORKLOADS, gputap, report, stats, wait_until
from loading import status_field

SCRIPT = WORKLOADS / "calls.py"
every_python = pytest.mark.parametrize("version", [*PYTHONS, "torch-system"])
both_hooks = pytest.mark.parametrize("version", ["3.9", "3.11", "3.14"])


def line_of(text):
    return next(n for n, line in enumerate(SCRIPT.read_text().splitlines(), 1) if text in line)


def row(name, **fields):
    wanted = {"name": name, "file": str(SCRIPT), **fields}
    [found] = [r for r in stats("trace.tap", "python") if wanted.items() <= r.items()]
    return found


def wait_for_naps(pid, thread, count):
    tasks = Path(f"/proc/{pid}/task")
    [tid] = (task.name for task in tasks.iterdir() if status_field(task.name, "Name") == thread)
    before = int(status_field(tid, "voluntary_ctxt_switches"))
    wait_until(lambda: int(status_field(tid, "voluntary_ctxt_switches")) >= before + count)


@every_python
def test_every_call_with_its_file_and_line(start, version):
    job = start_calls(start, version)
    with recording(job.pid):
        ask(job, "known_calls")

    assert row("leaf", line=line_of("def leaf"))["count"] == 1000
    assert row("grow" if version in ("3.9", "3.10") else "Shape.grow")["count"] == 1000
    assert row("raises")["count"] == 7
    assert row("counts")["count"] == 4  # each resumption
    assert row("naïve_名前")["count"] == 1
    assert row("abs", line=line_of("call of abs"))["count"] == 1000
    assert row("list.append", line=line_of("call of append"))["count"] == 1000
    sleep = row("time.sleep", line=line_of("call of sleep"))
    assert 50_000 <= sleep["total_us"] <= row("known_calls")["total_us"]
    assert any(r["name"].startswith("garbage collection") for r in stats("trace.tap", "python"))
    # These were entered before the attach.
    summary = report("trace.tap")
    for name in ("<module>", "waits_for_commands"):
        assert row("known_calls")["total_us"] <= row(name)["total_us"] <= summary["duration_us"]
    assert (summary["dropped"], summary["complete"]) == (0, True)
    wait_until(lambda: ask(job, "hooks") == "[]")


@both_hooks
def test_a_job_that_runs_no_python_shows_where_it_waits(start, version):
    job = start_calls(start, version)
    with recording(job.pid):
        wait_for_naps(job.pid, "gputap-python", 5)  # it reads the stack for the job
    assert row("waits_for_commands")["self_us"] > 0


@both_hooks
def test_threads_started_during_the_capture(start, version):
    job = start_calls(start, version)
    with recording(job.pid):
        ask(job, "threads 200")
    assert row("in_new_thread")["count"] == 200
    calls = [e for e in chrome_events() if e["name"].endswith(": in_new_thread")]
    assert len({event["tid"] for event in calls} - {job.pid}) == 200


@every_python
def test_the_jobs_own_profile_function_keeps_its_thread(start, version):
    job = start_calls(start, version)
    ask(job, "set_profile")
    with recording(job.pid):
        assert ask(job, "check_profile") == "(100, True)"
    assert ask(job, "check_profile") == "(100, True)"
    if version in ("3.12", "3.13", "3.14"):
        assert row("leaf")["count"] == 100
    else:
        assert "its own profile function" in source("pystack")["reason"]
        assert stats("trace.tap", "python") == []


@every_python
def test_a_profile_function_set_during_the_capture_hears_no_return_without_its_call(start, version):
    job = start_calls(start, version)
    with recording(job.pid):
        assert ask(job, "unmatched_returns") == "0"
    assert ask(job, "unmatched_returns") == "0"


@both_hooks
def test_profilers_started_during_the_capture_keep_working(start, version):
    job = start_calls(start, version)
    with recording(job.pid):
        assert ask(job, "use_cprofile") == "100"
        wait_until(lambda: "profile" in ask(job, "hooks") or version == "3.14")
        ask(job, "after_flood")
        ask(job, "set_profile")
    assert ask(job, "check_profile") == "(100, True)"
    assert row("after_flood")["count"] == 1
    reason = source("pystack")["reason"]
    assert reason is None if version == "3.14" else "its own profile function" in reason


@pytest.mark.parametrize(
    ("version", "command", "cause"),
    [
        ("3.12", "take_monitoring_ids", "sys.monitoring ids"),
        ("3.13", "forbid_profiling", "audit hook"),
        ("3.10", "forbid_profiling", "audit hook"),
    ],
)
def test_a_conflict_is_named(start, version, command, cause):
    job = start_calls(start, version)
    ask(job, command)
    gputap("attach", job.pid, "-d", "50ms", "-o", "trace.tap")
    assert source("pystack")["status"] == "unavailable"
    assert cause in source("pystack")["reason"]
    assert "gc" not in ask(job, "hooks")


@pytest.mark.parametrize(
    ("version", "cause"), [("python-3.8", "3.8"), ("python-free-threaded", "free-threaded")]
)
def test_an_unknown_python_is_named(start, version, cause):
    job = start_calls(start, version)
    gputap("attach", job.pid, "-d", "50ms", "-o", "trace.tap")
    assert source("pystack")["status"] == "unavailable"
    assert cause in source("pystack")["reason"]
    assert "3.9 to 3.14" in source("pystack")["reason"]
    assert ask(job, "flood 10") == "None"


@both_hooks
def test_drops_are_counted_and_the_stack_recovers(start, version):
    job = start_calls(start, version)
    with recording(job.pid) as recorder:
        with thread_stopped(recorder.pid):
            ask(job, "flood 400000")
        wait_until(lambda: ask(job, "after_flood") and has_call("after_flood"))
    # Each call of leaf makes four records.
    kept = row("leaf")["count"]
    assert 0 < kept < 400_000
    assert kept + source("pystack")["dropped"] / 4 == pytest.approx(4e5, rel=0.05)
    assert row("waits_for_commands")["count"] >= 2  # cut at the gap, and taken up again


def has_call(name):
    return any(r["name"] == name for r in stats("trace.tap", "python"))


def test_a_source_that_is_not_asked_for_is_off(start):
    job = start_calls(start, "3.13")
    with recording(job.pid, "-t", "torch,cuda"):
        ask(job, "known_calls")
    assert source("pystack")["status"] == "off"
    assert "has not loaded torch" in source("torch")["reason"]
    assert stats("trace.tap", "python") == []


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
def test_step_marks_alone_unhook_other_code_and_the_next_capture_misses_none(start, version):
    job = start_calls(start, version)
    with recording(job.pid, "-t", "steps"):
        assert ask(job, "is_leaf_hooked") == "False"
        ask(job, "known_calls")
        assert ask(job, "throw_into_generator") == "True"
    with recording(job.pid):
        ask(job, "known_calls")
        assert ask(job, "is_leaf_hooked") == "True"
    assert row("leaf")["count"] == 1001
    assert row("counts")["count"] == 4


def test_calls_are_timed_by_the_systems_clock(start):
    job = start_calls(start, "3.14")
    with recording(job.pid):
        readings = json.loads(ask(job, "read_clock 5000"))
    sql = "SELECT start_us, end_us FROM events WHERE name = 'time.monotonic_ns' ORDER BY 1"
    calls = json.loads(gputap("query", "trace.tap", sql, "--json").stdout)
    assert len(calls) == len(readings)
    # One shift puts every reading inside the call that took it.
    least = max(call["start_us"] - time / 1000 for call, time in zip(calls, readings))
    most = min(call["end_us"] - time / 1000 for call, time in zip(calls, readings))
    assert least <= most + 0.25
    assert all(one["end_us"] <= other["start_us"] for one, other in zip(calls, calls[1:]))
