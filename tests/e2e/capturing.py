"""Captures that a test holds open while it tells the job what to do."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
from pathlib import Path

from harness import GPUTAP, PATIENCE, WORKLOADS, gputap, python, report


@contextlib.contextmanager
def recording(pid, *options, output="trace.tap", status=0, **popen_options):
    """Records until the block ends, as Ctrl-C would. Sets `.summary` and `.messages` (stderr)."""
    length = () if "--steps" in options else ("-d", "10m")
    command = [*map(str, (GPUTAP, "attach", pid, *length, "-f", "-o", output, *options))]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen_options
    ) as recorder:
        try:
            line = recorder.stderr.readline()
            assert line.startswith("Recording"), line
            yield recorder
            recorder.send_signal(signal.SIGINT)
            recorder.summary, recorder.messages = recorder.communicate(timeout=PATIENCE)
            assert recorder.returncode == status, recorder.messages
        finally:
            recorder.kill()


@contextlib.contextmanager
def thread_stopped(tid):
    """Unlike SIGSTOP, this lets the other threads run: a recorder keeps its heartbeat."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, tid, None, None) == ptrace(interrupt, tid, None, None) == 0
    assert os.WIFSTOPPED(os.waitpid(tid, 0)[1])
    try:
        yield
    finally:
        ptrace(detach, tid, None, None)


def start_calls(start, version, **options):
    job = start(python(version), WORKLOADS / "calls.py", **options)
    job.expect("ready")
    return job


def start_training(start, torch, script="transformer.py", *arguments):
    job = start(python(torch), WORKLOADS / script, *arguments)
    job.expect("loss")
    return job


def ask(job, command):
    job.send(command)
    return job.expect("done")


def source(name, trace="trace.tap"):
    return next(row for row in report(trace)["sources"] if row["name"] == name)


def chrome_events(trace="trace.tap"):
    gputap("export", trace, "--format", "chrome", "-f", "-o", "export.json")
    return json.loads(Path("export.json").read_text())["traceEvents"]


def printed_losses(job):
    return [float.fromhex(line.split()[1]) for line in job.lines if line.startswith("loss")]


def is_run_within(part, whole):
    return any(whole[i : i + len(part)] == part for i in range(len(whole)))
