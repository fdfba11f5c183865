"""Captures whose processes come and go."""

import shlex
import subprocess
import sys

import pytest
from harness import needs_root, report, stats
from launching import profile, profiling, script

STEPPING = """
import os, sys, time
def step(seconds): time.sleep(seconds)
for seconds in {}: step(seconds)
{}
"""
ENTRY = ("--step-entry", "__main__:step")


def in_shell(*parts):
    """Each part is a command line, or the words of one."""
    return ("sh", "-c", "; ".join(p if isinstance(p, str) else shlex.join(p) for p in parts))


def stepper(durations, then=""):
    return script(STEPPING.format(durations, then))


def test_exec_gives_a_new_process_and_short_commands_without_events_none():
    again = f"import os; os.execv({sys.executable!r}, ['python', '-c', 'second = 1'])"
    summary = report(profile(*in_shell("/bin/true", "/bin/echo", script(again), "true")).trace)
    shell, first, second = sorted(summary["processes"], key=lambda row: row["command"][:2] != "sh")
    assert shell["command"].startswith("sh") and "second = 1" in second["command"]
    assert first["pid"] == second["pid"] != shell["pid"]
    assert summary["note"] is None


@pytest.mark.parametrize(
    ("ending", "note"),
    [
        ("", None),
        ("os.execv('/bin/true', ['true'])", None),
        ("os.kill(os.getpid(), 9)", "abruptly"),
    ],
)
def test_only_a_crash_of_a_stepping_child_is_noted(ending, note):
    trace = profile(*ENTRY, *in_shell(stepper([0, 0], ending), "true")).trace
    assert note in report(trace)["note"] if note else report(trace)["note"] is None
    assert len(stats(trace, "steps")) == 2


def test_steps_are_those_of_a_process_that_comes_late():
    job = in_shell("/bin/true", script("pass"), stepper("[0.01] * 30"), "true")
    trace = profile("--steps", 3, "--kill", "none", *ENTRY, *job).trace
    assert [row["step"] for row in stats(trace, "steps")] == [0, 1, 2]
    assert [row["count"] for row in stats(trace, "python") if row["name"] == "step"] == [3]


def test_a_rank_that_loads_longer_is_waited_for():
    first = stepper("[0] * 3", "time.sleep(0.2); open('go', 'w')")
    late = in_shell(": >loading", "until [ -e go ]; do sleep 0.02; done", stepper([0] * 3))
    job = f"RANK=1 {shlex.join(late)} & until [ -e loading ]; do sleep 0.02; done"
    job += f"; RANK=0 {shlex.join(first)}; wait"
    trace = profile("--steps", 2, "--kill", "none", *ENTRY, "sh", "-c", job).trace
    assert sorted(row["rank"] for row in stats(trace, "steps")) == [0, 0, 1, 1]


def test_a_job_that_ends_before_its_steps_says_how_many_it_made():
    trace = profile("--steps", 5, *ENTRY, *stepper([0, 0])).trace
    assert report(trace)["note"] == "the job ended after 2 of 5 steps"


def test_timeout_ends_the_wait_for_steps_but_not_the_job(start):
    options = ("--steps", 1, "--timeout", "200ms", *ENTRY)
    job = start(*profiling(*options, *stepper([], "print(input())")), stderr=subprocess.STDOUT)
    job.expect("Saved")
    job.send("alive")
    job.expect("alive")
    assert "timed out" in report("x.tap")["note"]


def test_slow_steps_are_found_in_processes_that_follow_one_another():
    job = in_shell(stepper([0, 0.3, 0]), "/bin/true", stepper([0, 0, 0.3]), "true")
    trace = profile("--slower-than", "290ms", "--kill", "none", *ENTRY, *job).trace
    assert len({row["pid"] for row in stats(trace, "steps") if row["duration_us"] > 3e5}) == 2


@needs_root
def test_the_connections_of_a_late_process_are_counted():
    talk = """
        import socket, time
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname())
        client.sendall(bytes(12345))
        server.accept()[0].recv(12345, socket.MSG_WAITALL)
    """
    trace = profile("-t", "net", *in_shell("sleep 0.2", script(talk), "sleep 0.2")).trace
    assert 12345 in [round(row["sent_bytes"] or 0) for row in stats(trace, "net")]
