"""Each profiler that the benchmarks compare, as a block during which it records a job."""

from __future__ import annotations

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from measuring import CACHE, GPUTAP, Job, mean_step, summary_of

PY_SPY = CACHE / "py-spy" / "bin" / "py-spy"
EMPTY_HOOKS = GPUTAP.parent / "bench" / "libempty_hooks.so"

Recording = contextlib.AbstractContextManager[None]


def viztracer_for(job: Job) -> Path:
    return CACHE / "viztracer-{}.{}".format(*job.python_version)


def attach_command(job: Job, trace: Path, *options: str) -> list[str]:
    return [str(GPUTAP), "attach", str(job.process.pid), "-f", "-o", str(trace), *options]


def dropped(job: Job, trace: Path) -> int:
    summary = summary_of(trace)
    recorded = {row["name"] for row in summary["sources"] if row["status"] == "recorded"}
    if not recorded >= job.sources:
        sys.exit(f"not every source recorded: {summary['sources']}")
    return int(summary["dropped"])


@contextlib.contextmanager
def from_outside(command: list[str], greeting: str) -> Iterator[None]:
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as tool:
        assert tool.stdout
        try:
            if greeting not in (line := tool.stdout.readline()):
                sys.exit(f"{command[0]}: {line}")
            yield
        finally:
            tool.send_signal(signal.SIGINT)
            said, _ = tool.communicate()
        if tool.returncode:
            sys.exit(f"{command[0]}: {said}")


@contextlib.contextmanager
def from_inside(job: Job, words: list[str], trace: Path | str) -> Iterator[None]:
    job.tell("start", *words)
    yield
    job.tell("stop", str(trace))


def under_gputap(job: Job, trace: Path, *options: str) -> Recording:
    return from_outside(attach_command(job, trace, "-d", "1h", *options), "Recording")


def under_py_spy(job: Job, trace: Path) -> Recording:
    command = [str(PY_SPY), "record", "--format", "raw", "--pid", str(job.process.pid)]
    return from_outside([*command, "--output", str(trace)], "Sampling")


def under_peer(job: Job, trace: Path | str = "", options: str = "") -> Recording:
    return from_inside(job, ["torch", *options.split()], trace)


def under_viztracer(job: Job, trace: Path | str = "") -> Recording:
    return from_inside(job, ["viztracer", str(viztracer_for(job))], trace)


def under_empty_hooks(job: Job) -> Recording:
    return from_inside(job, ["empty", str(EMPTY_HOOKS)], "")


@dataclass
class Samples:
    """One value per round, in seconds."""

    usual: list[float] = field(default_factory=list)
    added: list[float] = field(default_factory=list)  # as a share of the usual step
    start_pause: list[float] = field(default_factory=list)
    stop_pause: list[float] = field(default_factory=list)


def time_round(job: Job, steps: int, tool: Recording, samples: Samples) -> None:
    # Means, since a median would hide a sampler's pauses.
    before = mean_step(job, steps)
    with tool:
        starting = job.take(2)
        during = mean_step(job, steps)
    stopping = job.take(2) + job.take(2)
    after = mean_step(job, steps)
    # A shared machine's speed drifts, which stretches the step and what is added to it alike.
    samples.usual.append((before + after) / 2)
    samples.added.append(during / samples.usual[-1] - 1)
    # A step's excess holds every pause in it, so it is an upper bound on the longest.
    samples.start_pause.append(max(0, max(starting) - during))
    samples.stop_pause.append(max(0, max(stopping) - during))
