"""What a capture costs a job, beside torch.profiler with stacks, VizTracer and py-spy.

docs/performance.md has the method. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import gzip
import itertools
import math
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from measuring import (
    BLOCK_STEPS,
    Job,
    estimate,
    interval,
    milliseconds,
    percent,
    ratio,
    ratio_of,
    show,
    trimmed_mean,
)
from profilers import (
    EMPTY_HOOKS,
    PY_SPY,
    Recording,
    Samples,
    attach_command,
    dropped,
    time_round,
    under_empty_hooks,
    under_gputap,
    under_peer,
    under_py_spy,
    under_viztracer,
    viztracer_for,
)

OURS, PEER = "gputap", "torch.profiler"
FILE_STEPS, CAPTURE_STEPS, FEWEST_ROUNDS = 20, 50, 3
MARKS_TARGET = {"compute": 0.01, "dispatch": 0.03}
SECONDS = {  # that each part spends on its rounds
    "compute": {"recording": 75, "marks": 60, "capture": 60, "after": 40},
    "dispatch": {"recording": 45, "marks": 20, "capture": 45, "after": 16},
}


@dataclass
class Bench:
    options: argparse.Namespace
    kind: str
    folder: Path

    @property
    def trace(self) -> Path:
        return self.folder / "trace.tap"

    @contextlib.contextmanager
    def new_job(self) -> Iterator[Job]:
        with contextlib.closing(Job(self.options.python, self.kind, self.options.device)) as job:
            if self.options.cpu_time:
                job.tell("clock", "thread_time")
            yield job

    def rounds(self, part: str, share: float = 1) -> Iterator[int]:
        if part == "recording" and self.options.rounds:
            return iter(range(self.options.rounds))
        end = time.monotonic() + SECONDS[self.kind][part] * share * self.options.effort
        return itertools.takewhile(
            lambda done: done < FEWEST_ROUNDS or time.monotonic() < end, itertools.count()
        )


def attach(job: Job, trace: Path, *options: str) -> None:
    subprocess.run(attach_command(job, trace, *options), check=True, capture_output=True)


def shuffled(names: list[str], seed: int) -> list[str]:
    return random.Random(seed).sample(names, len(names))


def show_beside_peer(name: str, cost: str, costs: dict[str, list[float]], target: float) -> bool:
    figures = ratio_of(costs[name], costs[PEER])
    shown = f"{cost:>30}", f"{'' if name == PEER else ratio(figures):>24}"
    if name == OURS:
        return show(name, *shown, f"at most {target}", figures[0] <= target)
    return show(name, *shown)


def compare_recording(bench: Bench, job: Job) -> bool:
    tools: dict[str, Callable[[], Recording]] = {
        OURS: lambda: under_gputap(job, bench.trace),
        PEER: lambda: under_peer(job),
        "VizTracer": lambda: under_viztracer(job),
        "py-spy": lambda: under_py_spy(job, bench.folder / "spy.txt"),
        "empty hooks (the floor)": lambda: under_empty_hooks(job),
        "no tool (noise)": contextlib.nullcontext,
    }
    samples, lost = {name: Samples() for name in tools}, 0
    for number in bench.rounds("recording"):
        for name in shuffled(list(tools), number):
            time_round(job, BLOCK_STEPS[bench.kind], tools[name](), samples[name])
        lost += dropped(job, bench.trace)

    added = {name: samples[name].added for name in tools}
    heading = f"added to a step of {milliseconds(median(samples[OURS].usual))}"
    print(f" While recording, {len(added[OURS])} rounds: {heading}; ratio to {PEER}")
    target, met = 0.5 if job.python_version >= (3, 12) else 0.7, True
    for name in tools:
        met &= show_beside_peer(name, percent(estimate(median, added[name])), added, target)
    return show("events dropped", f"{lost:>30}", " " * 24, "none", lost == 0) and met


def measure_marks(bench: Bench, job: Job) -> bool:
    """They cost every step the same, so the steps that others disturbed least tell it best."""

    def fastest() -> float:
        job.take(1)
        return min(job.take(BLOCK_STEPS[bench.kind] + 2))

    logs = []
    for _ in bench.rounds("marks"):
        before = fastest()
        with under_gputap(job, bench.trace, "-t", "steps"):
            during = fastest()
        logs.append(math.log(during / math.sqrt(before * fastest())))
    figures, limit = interval(logs), MARKS_TARGET[bench.kind]
    print(f" Step marks alone, {len(logs)} rounds: added to a step")
    return show(OURS, f"{percent(figures):>30}", " " * 24, f"under {limit:.0%}", figures[0] < limit)


def seconds_lost(job: Job, steps: int, capture: Callable[[], list[float]]) -> float:
    """By the job, from before a tool starts until its file is written."""
    job.take(1)
    before = job.take(steps)
    during = capture() + job.take(2) + job.take(1)
    return sum(during) - len(during) * fmean(before + job.take(steps))


def compare_captures(bench: Bench, job: Job) -> bool:
    file = bench.folder / "export.json"

    def by_gputap() -> list[float]:
        attach(job, bench.trace, "--steps", str(CAPTURE_STEPS))
        return []

    def by(tool: Recording) -> list[float]:
        with tool:
            # The job takes three steps to answer these commands and the stop.
            return job.take(1) + job.take(CAPTURE_STEPS - 3)

    tools: dict[str, Callable[[], list[float]]] = {
        OURS: by_gputap,
        PEER: lambda: by(under_peer(job, file)),
        "VizTracer": lambda: by(under_viztracer(job, file)),
        "py-spy": lambda: by(under_py_spy(job, file)),
    }
    lost: dict[str, list[float]] = {name: [] for name in tools}
    for number in bench.rounds("capture"):
        for name in shuffled(list(tools), number):
            lost[name].append(seconds_lost(job, 3 * BLOCK_STEPS[bench.kind], tools[name]))
        if dropped(job, bench.trace):
            sys.exit("the capture dropped events")

    heading = f"{CAPTURE_STEPS} steps with stop and export, {len(lost[OURS])} rounds"
    print(f" {heading}: time that the job lost; ratio to {PEER}")
    met = True
    for name in tools:
        cost = "{:.3f} s ({:.3f} to {:.3f})".format(*estimate(median, lost[name]))
        met &= show_beside_peer(name, cost, lost, 0.1)
    return met


def compare_after(bench: Bench) -> bool:
    """A new job takes turns with a twin, which cancels the drift."""

    def turn(runner: Job) -> float:
        runner.process.send_signal(signal.SIGCONT)
        runner.take(1)
        fastest = min(runner.take(BLOCK_STEPS[bench.kind]))
        runner.process.send_signal(signal.SIGSTOP)
        return fastest

    def beside(job: Job, twin: Job) -> list[float]:
        job.process.send_signal(signal.SIGSTOP)
        logs = [math.log(turn(job) / turn(twin)) for _ in bench.rounds("after", share=0.5)]
        job.process.send_signal(signal.SIGCONT)
        return logs

    with bench.new_job() as job, bench.new_job() as twin:
        twin.process.send_signal(signal.SIGSTOP)
        before = beside(job, twin)
        attach(job, bench.trace, "--steps", str(CAPTURE_STEPS))
        after = beside(job, twin)
    figures = estimate(lambda a, b: math.expm1(trimmed_mean(a) - trimmed_mean(b)), after, before)
    print(f" After a first capture, {len(before)} and {len(after)} rounds: a step against before")
    return show(OURS, f"{percent(figures):>30}", " " * 24, "at most 1%", figures[0] <= 0.01)


def compare_pauses(bench: Bench) -> bool:
    """Each job is new, since the first attach also loads the probe."""
    ours, theirs, nothing, steps = Samples(), Samples(), Samples(), BLOCK_STEPS[bench.kind]
    for _ in range(bench.options.jobs):
        with bench.new_job() as job:
            time_round(job, steps, contextlib.nullcontext(), nothing)
            time_round(job, steps, under_gputap(job, bench.trace), ours)
            time_round(job, steps, under_peer(job), theirs)
    show("", OURS, PEER)
    met = True
    for name, pauses, peer_pauses in (
        ("longest pause at attach", ours.start_pause, theirs.start_pause),
        ("longest pause at stop", ours.stop_pause, theirs.stop_pause),
    ):
        shown = milliseconds(max(pauses)), milliseconds(max(peer_pauses))
        met &= show(name, *shown, "under 20 ms", max(pauses) < 0.02)
    show(
        "the same with no tool (noise)",
        milliseconds(max(nothing.start_pause + nothing.stop_pause)),
        "",
    )
    return met


def compare_sizes(bench: Bench, job: Job) -> bool:
    trace, peer_trace, seconds = bench.trace, bench.folder / "peer.json", bench.options.seconds
    job.peak_memory()
    job.take(3 * FILE_STEPS)
    usual = job.peak_memory()
    attach(job, trace, "-d", str(seconds))
    memory, lost = job.peak_memory() - usual, dropped(job, trace)
    attach(job, trace, "--steps", str(FILE_STEPS))
    size = trace.stat().st_size / FILE_STEPS

    with under_peer(job, peer_trace):
        job.take(1)
        job.take(FILE_STEPS)
    peer_memory = job.peak_memory() - usual
    text = peer_trace.read_bytes()
    peer_size = len(gzip.compress(text)) / text.count(b'"Optimizer.step#')

    show("", OURS, PEER)
    shown = f"{memory / 1e6:.1f} MB", f"{peer_memory / 1e6:.1f} MB"
    met = show(
        f"memory ({seconds} s; peer {FILE_STEPS} steps)", *shown, "under 64 MB", memory < 64e6
    )
    met &= show(f"events dropped in {seconds} s", str(lost), "", "none", lost == 0)
    shown = f"{size / 1e3:.1f} kB", f"{peer_size / 1e3:.1f} kB"
    target = f"ratio {size / peer_size:.2f}, at most 0.5"
    return show("file per step (peer gzipped)", *shown, target, size <= peer_size / 2) and met


# These share a job, in this order: the peers leave it larger.
ON_ONE_JOB = {
    "sizes": compare_sizes,
    "marks": measure_marks,
    "recording": compare_recording,
    "capture": compare_captures,
}
ON_NEW_JOBS = {"after": compare_after, "pauses": compare_pauses}
PARTS = [*ON_ONE_JOB, *ON_NEW_JOBS]


def measure(bench: Bench) -> bool:
    parts = bench.options.part or PARTS
    with bench.new_job() as job:
        print(f"{bench.kind}-bound; {job.versions}")
        for needed in (PY_SPY, viztracer_for(job), EMPTY_HOOKS):
            if {"recording", "capture"} & set(parts) and not needed.exists():
                sys.exit(f"no {needed}; run scripts/setup bench, scripts/build -DGPUTAP_TESTS=ON")
        met = [compare(bench, job) for name, compare in ON_ONE_JOB.items() if name in parts]
    return all(met + [compare(bench) for name, compare in ON_NEW_JOBS.items() if name in parts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has torch")
    parser.add_argument("--job", choices=list(BLOCK_STEPS), action="append")
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--effort", type=float, default=1, help="multiplies the time for rounds")
    parser.add_argument("--rounds", type=int, help="for recording, in place of a time")
    parser.add_argument("--jobs", type=int, default=3, help="for pauses")
    parser.add_argument("--seconds", type=int, default=10, help="of the long capture")
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine; leaves out the job's waits"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(Bench(options, kind, Path(folder))) for kind in options.job or BLOCK_STEPS]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
