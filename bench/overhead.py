"""What a capture costs a job, beside torch.profiler with stacks.

docs/performance.md has the method. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import gzip
import json
import random
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).resolve().parent
GPUTAP = HERE.parent / "build" / "gputap"
BLOCK_STEPS = {"compute": 3, "dispatch": 7}
FILE_STEPS = 20


class Job:
    def __init__(self, python: str, kind: str, device: str, prefix: Sequence[str] = ()) -> None:
        self.sources = {"torch", "pystack"} | ({"gpu"} if device == "cuda" else set())
        self.process = subprocess.Popen(
            [*prefix, python, "-W", "ignore", HERE / "timed_job.py", kind, device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.versions: str = self.answer()
        self.take(20)

    def answer(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit("the job ended; give a Python that has torch")
        return json.loads(line)

    def tell(self, command: str) -> Any:
        print(command, file=self.process.stdin, flush=True)
        return self.answer()

    def take(self, steps: int) -> list[float]:
        """The durations of the steps since the last take, which are at least that many."""
        return list(self.tell(f"take {steps}"))

    def step_time(self, steps: int) -> float:
        self.take(1)
        return median(self.take(steps))

    def peak_memory(self) -> int:
        """In bytes, since the last call. It includes the memory shared with the recorder."""
        folder = Path(f"/proc/{self.process.pid}")
        peak = int((folder / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        (folder / "clear_refs").write_text("5")
        return peak

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass
class Samples:
    """One value per round, in seconds."""

    usual: list[float] = field(default_factory=list)
    added: list[float] = field(default_factory=list)  # as a share of the usual step
    start_pause: list[float] = field(default_factory=list)
    stop_pause: list[float] = field(default_factory=list)


def attach_command(job: Job, trace: Path, *options: str) -> list[str]:
    return [str(GPUTAP), "attach", str(job.process.pid), "-f", "-o", str(trace), *options]


def dropped(job: Job, trace: Path) -> int:
    summary = json.loads(subprocess.check_output([GPUTAP, "report", trace, "--json"]))
    recorded = {row["name"] for row in summary["sources"] if row["status"] == "recorded"}
    if not recorded >= job.sources:
        sys.exit(f"not every source recorded: {summary['sources']}")
    return int(summary["dropped"])


@contextlib.contextmanager
def under_gputap(job: Job, trace: Path, *options: str) -> Iterator[None]:
    command = attach_command(job, trace, "-d", "1h", *options)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as recorder:
        assert recorder.stderr
        if not (line := recorder.stderr.readline()).startswith(b"Recording"):
            sys.exit(line.decode())
        yield
        recorder.send_signal(signal.SIGINT)
        recorder.communicate()


@contextlib.contextmanager
def under_peer(job: Job, trace: Path | str = "", options: str = "") -> Iterator[None]:
    job.tell(f"start {options}")
    yield
    job.tell(f"stop {trace}")


def time_round(
    job: Job, steps: int, tool: contextlib.AbstractContextManager[None], samples: Samples
) -> None:
    before = job.step_time(steps)
    with tool:
        starting = job.take(2)
        during = job.step_time(steps)
    stopping = job.take(2) + job.take(2)
    after = job.step_time(steps)
    # A shared machine's speed drifts, which stretches the step and what is added to it alike.
    samples.usual.append((before + after) / 2)
    samples.added.append(during / samples.usual[-1] - 1)
    # A step's excess holds every pause in it, so it is an upper bound on the longest.
    samples.start_pause.append(max(0, max(starting) - during))
    samples.stop_pause.append(max(0, max(stopping) - during))


def ratio_interval(ours: list[float], theirs: list[float]) -> tuple[float, float]:
    """95%, by resampling the rounds."""
    draw = random.Random(0).choices
    ratios = sorted(
        median(draw(ours, k=len(ours))) / max(median(draw(theirs, k=len(theirs))), 1e-9)
        for _ in range(2000)
    )
    return ratios[50], ratios[-50]


def show(name: str, ours: str, theirs: str, target: str = "", met: bool = True) -> bool:
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"  {name:<34}{ours:>16}{theirs:>16}  {verdict}".rstrip(), flush=True)
    return met


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms"


def compare_step_times(job: Job, steps: int, rounds: int, trace: Path) -> bool:
    ours, theirs, lost = Samples(), Samples(), 0
    for _ in range(rounds):
        time_round(job, steps, under_gputap(job, trace), ours)
        lost += dropped(job, trace)
        time_round(job, steps, under_peer(job), theirs)
    usual = median(ours.usual + theirs.usual)
    added, peer_added = median(ours.added) * usual, median(theirs.added) * usual
    low, high = ratio_interval(ours.added, theirs.added)
    target = f"ratio {added / peer_added:.2f} ({low:.2f} to {high:.2f}), at most 0.7"
    shown = milliseconds(added), milliseconds(peer_added)
    met = show("time added to a step", *shown, target, added <= 0.7 * peer_added)
    return show("events dropped", str(lost), "", "none", lost == 0) and met


def compare_pauses(python: str, kind: str, device: str, jobs: int, trace: Path) -> bool:
    """Each job is new, since the first attach also loads the probe."""
    ours, theirs, nothing = Samples(), Samples(), Samples()
    for _ in range(jobs):
        with contextlib.closing(Job(python, kind, device)) as job:
            time_round(job, BLOCK_STEPS[kind], contextlib.nullcontext(), nothing)
            time_round(job, BLOCK_STEPS[kind], under_gputap(job, trace), ours)
            time_round(job, BLOCK_STEPS[kind], under_peer(job), theirs)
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


def compare_sizes(job: Job, seconds: int, folder: Path) -> bool:
    trace, peer_trace = folder / "trace.tap", folder / "peer.json"

    def attach(*options: str) -> None:
        subprocess.run(attach_command(job, trace, *options), check=True, capture_output=True)

    job.peak_memory()
    job.take(3 * FILE_STEPS)
    usual = job.peak_memory()
    attach("-d", str(seconds))
    memory, lost = job.peak_memory() - usual, dropped(job, trace)
    attach("--steps", str(FILE_STEPS))
    size = trace.stat().st_size / FILE_STEPS

    with under_peer(job, peer_trace):
        job.take(1)
        job.take(FILE_STEPS)
    peer_memory = job.peak_memory() - usual
    text = peer_trace.read_bytes()
    peer_size = len(gzip.compress(text)) / text.count(b'"Optimizer.step#')

    shown = f"{memory / 1e6:.1f} MB", f"{peer_memory / 1e6:.1f} MB"
    met = show(
        f"memory ({seconds} s; peer {FILE_STEPS} steps)", *shown, "under 64 MB", memory < 64e6
    )
    met &= show(f"events dropped in {seconds} s", str(lost), "", "none", lost == 0)
    shown = f"{size / 1e3:.1f} kB", f"{peer_size / 1e3:.1f} kB"
    target = f"ratio {size / peer_size:.2f}, at most 0.5"
    return show("file per step (peer gzipped)", *shown, target, size <= peer_size / 2) and met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has torch")
    parser.add_argument("--job", choices=list(BLOCK_STEPS), action="append")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=80, help="for step times")
    parser.add_argument("--jobs", type=int, default=3, help="for pauses")
    parser.add_argument("--seconds", type=int, default=15, help="of the long capture")
    options = parser.parse_args()
    met = True
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.tap"
        for kind in options.job or BLOCK_STEPS:
            with contextlib.closing(Job(options.python, kind, options.device)) as job:
                usual = job.step_time(3 * BLOCK_STEPS[kind])
                print(f"{kind}-bound, {milliseconds(usual)} a step; {job.versions}")
                show("", "gputap", "torch.profiler")
                met &= compare_sizes(job, options.seconds, Path(folder))
                met &= compare_step_times(job, BLOCK_STEPS[kind], options.rounds, trace)
            met &= compare_pauses(options.python, kind, options.device, options.jobs, trace)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
