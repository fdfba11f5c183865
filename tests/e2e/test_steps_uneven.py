"""--steps on several processes that do not step alike."""

import subprocess

import pytest
from capturing import ask, start_calls, thread_stopped
from harness import GPUTAP, PATIENCE, gputap, python, report, wait_until
from loading import probe_thread_ids

STEPPER = """
import sys, time
def leaf():
    time.sleep(float(sys.argv[1]))
print("ready")
while True:
    leaf()
"""
THREE_STEPS = ("--steps", "3", "--step-entry", "__main__:leaf", "-o", "trace.tap")


def start_stepper(start, seconds):
    job = start(python("3.12"), "-c", STEPPER, seconds)
    job.expect("ready")
    return job


def step_counts():
    return {process["pid"]: process["steps"] for process in report("trace.tap")["processes"]}


@pytest.mark.alone
def test_one_that_ends_its_first_step_after_the_other_is_done_gets_all(start):
    quick, slow = start_stepper(start, 0.001), start_stepper(start, 0.1)
    gputap("attach", f"{quick.pid},{slow.pid}", *THREE_STEPS)
    assert step_counts() == {quick.pid: 3, slow.pid: 3}
    assert report("trace.tap")["complete"]


@pytest.mark.alone
def test_one_that_steps_only_as_the_capture_stops_is_named(start):
    late, early = start_calls(start, "3.12"), start_calls(start, "3.12")
    command = [GPUTAP, "attach", f"{late.pid},{early.pid}", *THREE_STEPS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        try:
            assert recorder.stderr.readline().startswith(b"Recording")
            [control_thread] = probe_thread_ids(late.pid)
            with thread_stopped(control_thread):  # so it does not hear of the stop
                wait_until(lambda: ask(early, "is_leaf_hooked") == "False")
                ask(late, "flood 1")
            _, messages = recorder.communicate(timeout=PATIENCE)
            assert recorder.returncode == 0, messages
        finally:
            recorder.kill()
    assert step_counts() == {late.pid: 1, early.pid: 3}
    assert f"process {late.pid} had made 1 of 3 steps" in report("trace.tap")["note"]
