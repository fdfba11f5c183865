"""Many short captures of jobs that are hard to attach to, with gputap killed in a tenth of them.

docs/safety.md has the method. Exits with 1 if a job is harmed, or a capture fails.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from harness import GPUTAP, PATIENCE, PYTHONS, python

JOB = Path(__file__).with_name("harm_job.py")
MOST_GROWTH = 10_000_000
HEAD_SIZE = 192 << 10  # of the shared memory; the rest is given back
KILLED_SHARE = 10
PLAIN_KINDS = ["busy", "forking", "signals", "allocating", "threads", "loading"]
# The default sources, and those that redirect imports or stop threads to sample them.
SOURCES = [
    "gpu,torch,pystack",
    "torch,pystack,shapes,memory,nvtx,comm",
    "pystack,osrt,heap",
    "pystack,python_samples,cpu",
]

ending = threading.Event()  # by SIGTERM, after which what was done is reported


class HarmError(Exception):
    pass


class Job:
    def __init__(self, kind: str, version: str) -> None:
        self.process = subprocess.Popen(
            [python(version), "-W", "ignore", JOB, kind],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        )
        self.folder = Path(f"/proc/{self.process.pid}")

    def status(self, key: str) -> str:
        return (self.folder / "status").read_text().split(f"\n{key}:")[1].split()[0]

    def results(self) -> bytes:
        """Only a job that is still working can give them."""
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(b"?")
        if not select.select([self.process.stdout], [], [], PATIENCE)[0]:
            raise HarmError(f"the job hangs, in state {self.status('State')}")
        if not (line := self.process.stdout.readline()):
            raise HarmError(f"the job ended with status {self.process.wait()}")
        return line

    def resident(self) -> Counter[str]:
        """The libraries' pages are the page cache's, and are mapped by the megabyte when read."""
        size = {key: int(self.status(f"Rss{key}")) * 1024 for key in ("Anon", "Shmem", "File")}
        return Counter(own=size["Anon"] + size["Shmem"], libraries=size["File"])

    def shared_bytes(self) -> int:
        for descriptor in (self.folder / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if "gputap-control" in os.readlink(descriptor):
                    return descriptor.stat().st_blocks * 512
        raise HarmError("the probe's memory is gone")

    def check(self, expected: bytes) -> None:
        if (results := self.results()) != expected:
            raise HarmError(f"the results are {results!r}, not {expected!r}")
        if self.status("TracerPid") != "0" or self.status("State") in "Tt":
            raise HarmError("the job is still traced or stopped")

    def end(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        try:
            if status := self.process.wait(PATIENCE):
                raise HarmError(f"the job exits with status {status}")
        except subprocess.TimeoutExpired:
            raise HarmError("the job hangs as it exits") from None


@contextlib.contextmanager
def running(kind: str, version: str) -> Iterator[Job]:
    job = Job(kind, version)
    with job.process:
        try:
            yield job
            job.end()
        finally:
            job.process.kill()


@dataclass
class Series:
    """Captures of one kind of job: of one process, or each of a fresh one."""

    kind: str
    version: str
    share: int  # of 10,000 captures
    is_fresh: bool = False
    tally: Counter[str] = field(default_factory=Counter)
    growth: Counter[str] = field(default_factory=Counter)
    failure: str | None = None

    def __str__(self) -> str:
        return f"{self.kind} {self.version}{' fresh' * self.is_fresh}"


def all_series() -> list[Series]:
    """The longest first. Python 3.11 and 3.14 have the two kinds of hook."""
    shares = {"threads": 400} | {kind: 808 for kind in PLAIN_KINDS if kind != "threads"}
    series = [Series("training", torch, 195) for torch in ("torch-oldest", "torch-newest")]
    series += [Series("training", torch, 5, True) for torch in ("torch-oldest", "torch-newest")]
    series += [Series(kind, each, shares[kind]) for kind in shares for each in ("3.11", "3.14")]
    return series + [Series(kind, each, 20, True) for kind in PLAIN_KINDS for each in PYTHONS]


class Recorder:
    """Runs gputap for a series, and kills a tenth of those runs."""

    def __init__(self, series: Series, folder: Path, seed: int) -> None:
        self.tally = series.tally
        self.program = folder / "gputap"
        self.trace = folder / f"{series}.tap"
        self.random = random.Random(f"{seed} {series}")
        self.lifetimes: deque[float] = deque(maxlen=9)

    def is_kill_due(self) -> bool:
        # A kill that came too late is made up for.
        return self.tally["killed"] < (self.tally["captures"] + KILLED_SHARE // 2) // KILLED_SHARE

    def capture(self, job: Job) -> None:
        sources = self.random.choice(SOURCES)
        command = f"attach {job.process.pid} -t {sources} -d {self.random.randint(1, 10)}ms -f"
        share_of_life = self.random.random() ** 2  # loading comes early, and is over soon
        self.tally["captures"] += 1
        is_doomed = bool(self.lifetimes) and self.is_kill_due()
        began = time.monotonic()
        with subprocess.Popen(
            [self.program, *command.split(), "--stats=false", "-o", self.trace],
            stderr=subprocess.PIPE,
            text=True,
        ) as recorder:
            if is_doomed:
                time.sleep(share_of_life * median(self.lifetimes))
                recorder.kill()
            try:
                messages = recorder.communicate(timeout=PATIENCE)[1]
            except subprocess.TimeoutExpired:
                recorder.kill()
                raise HarmError(f"'{command}' hangs") from None
        if is_doomed and recorder.returncode == -signal.SIGKILL:
            self.tally["killed"] += 1
        elif recorder.returncode:
            raise HarmError(f"'{command}' ends with status {recorder.returncode}: {messages}")
        else:
            self.lifetimes.append(time.monotonic() - began)
            if self.random.randrange(20) == 0:
                self.read_trace()

    def read_trace(self) -> None:
        summary = subprocess.check_output([self.program, "report", self.trace, "--json"])
        self.tally["read"] += 1
        self.tally["with events"] += json.loads(summary)["events"] > 0


def settled_size(job: Job) -> Counter[str]:
    """Once the probe has noticed that nobody records, and given back its pool."""
    deadline = time.monotonic() + PATIENCE
    while job.shared_bytes() > HEAD_SIZE:
        if time.monotonic() > deadline:
            raise HarmError("the probe keeps its pool")
        time.sleep(0.05)
    return job.resident()


def turns(count: int) -> Iterator[int]:
    return takewhile(lambda _: not ending.is_set(), range(count))


def run_on_one(series: Series, recorder: Recorder, count: int) -> None:
    with running(series.kind, series.version) as job:
        expected = [job.results() for _ in range(20)][-1]
        before = job.resident()
        for _ in turns(count):
            recorder.capture(job)
            job.check(expected)
        series.growth = settled_size(job) - before
        job.check(expected)
    if series.growth["own"] >= MOST_GROWTH:
        raise HarmError("the job grew too much")


def run_on_fresh(series: Series, recorder: Recorder, count: int) -> None:
    for _ in turns(count):
        with running(series.kind, series.version) as job:
            expected = job.results()
            recorder.capture(job)
            job.check(expected)


def run(series: Series, folder: Path, options: argparse.Namespace) -> None:
    if ending.is_set():
        return
    count = -(-series.share * options.captures // 10_000)
    try:
        recorder = Recorder(series, folder, options.seed)
        (run_on_fresh if series.is_fresh else run_on_one)(series, recorder, count)
    except (HarmError, subprocess.CalledProcessError) as error:
        series.failure = str(error)
    growth = "".join(f", {name} +{size / 1e6:.1f} MB" for name, size in series.growth.items())
    failure = f": FAILED: {series.failure}" if series.failure else ""
    print(f"{series}: {describe(series.tally)}{growth}{failure}", flush=True)


def describe(tally: Counter[str]) -> str:
    return (
        f"{tally['captures']} captures, {tally['killed']} killed, "
        f"{tally['with events']} of {tally['read']} traces read have events"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captures", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--parallel", type=int, default=3, help="jobs at a time")
    parser.add_argument("--only", default="", help="series whose name has this text")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    chosen = [series for series in all_series() if options.only in str(series)]
    if not chosen:
        parser.error(f"no series has {options.only!r} in its name")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.parallel) as pool:
        shutil.copy(GPUTAP, folder)  # a build may replace it meanwhile
        list(pool.map(lambda series: run(series, Path(folder), options), chosen))
    total = sum((series.tally for series in chosen), Counter[str]())
    failures = sum(bool(series.failure) for series in chosen)
    print(f"In all: {describe(total)}; {failures} series failed")
    return int(failures > 0 or 2 * total["with events"] < total["read"])


if __name__ == "__main__":
    sys.exit(main())
