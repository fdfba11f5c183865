"""What the benchmarks share: paths, the timed job, readings, intervals, and rows of results."""

from __future__ import annotations

import json
import math
import os
import random
import resource
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
GPUTAP = BUILD / "gputap"
CACHE = Path(
    os.environ.get("GPUTAP_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gputap"
)
BLOCK_STEPS = {"compute": 3, "dispatch": 7}

Estimate = tuple[float, float, float]  # a figure, and the ends of its 95% interval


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
        self.python_version = tuple(map(int, self.versions.split()[1].split(".")[:2]))
        self.take(20)

    def answer(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit("the job ended; give a Python that has torch")
        return json.loads(line)

    def tell(self, command: str, *words: str) -> Any:
        print(command, shlex.join(words), file=self.process.stdin, flush=True)
        return self.answer()

    def take(self, steps: int) -> list[float]:
        """The durations of the steps since the last take, which are at least that many."""
        return list(self.tell(f"take {steps}"))

    def step_time(self, steps: int) -> float:
        self.take(1)
        return median(self.take(steps))

    def peak_memory(self) -> int:
        """In bytes, since the last call. It includes the memory shared with the recorder."""
        peak = kilobytes(self.process.pid, "VmHWM") * 1024
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        return peak

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def raise_file_limit() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def cpu_seconds(pid: int) -> float:
    """With the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def kilobytes(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])


def summary_of(trace: Path) -> Any:
    return json.loads(subprocess.check_output([GPUTAP, "report", trace, "--json"]))


def mean_step(job: Job, steps: int) -> float:
    job.take(1)
    return fmean(job.take(steps))


def estimate(figure: Callable[..., float], *samples: list[float]) -> Estimate:
    """The interval comes from resampling each list of rounds."""
    draw = random.Random(0).choices
    resampled = sorted(
        figure(*(draw(rounds, k=len(rounds)) for rounds in samples)) for _ in range(1000)
    )
    return figure(*samples), resampled[25], resampled[-25]


def trimmed_mean(values: list[float]) -> float:
    """Without the tenth at either end."""
    cut = len(values) // 10
    return fmean(sorted(values)[cut : len(values) - cut])


def interval(logs: list[float]) -> Estimate:
    """A slowdown, from the logarithms of each round's ratio of times."""
    return estimate(lambda rounds: math.expm1(trimmed_mean(rounds)), logs)


def ratio_of(ours: list[float], theirs: list[float]) -> Estimate:
    return estimate(lambda mine, other: median(mine) / max(median(other), 1e-9), ours, theirs)


def percent(figures: Estimate) -> str:
    return "{:.2%} ({:.2%} to {:.2%})".format(*figures)


def ratio(figures: Estimate) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(*figures)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms"


def show(name: str, ours: str, theirs: str, target: str = "", met: bool = True) -> bool:
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"  {name:<34}{ours:>16}{theirs:>16}  {verdict}".rstrip(), flush=True)
    return met
