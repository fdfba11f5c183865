"""What `gputap watch` costs a job and how true its CPU samples are, beside py-spy --native.

docs/measurements.md has the method. Needs root and two cores. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import fcntl
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from measuring import GPUTAP, Job, cpu_seconds, interval, kilobytes, mean_step, percent, show

RATE = 50
MAGNIFICATION = 10
CORES = sorted(os.sched_getaffinity(0))
BLOCK_SECONDS = 0.015
PIDFD_GETFD = 438
PERF_ENABLE, PERF_DISABLE = 0x2400, 0x2401
SETTLING_SECONDS = 3

Stacks = dict[str, int]


@dataclass
class Usage:
    cores: float  # for each that the job kept busy
    memory: int


def kernel_memory(pid: int) -> int:
    """Of its eBPF maps and programs."""
    total = 0
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            total += sum(
                int(line.split()[1])
                for line in info.read_text().splitlines()
                if line.startswith("memlock:")
            )
    return total


@contextlib.contextmanager
def running(command: list[str | Path]) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tool:
        try:
            time.sleep(SETTLING_SECONDS)
            if tool.poll() is not None:
                sys.exit(f"{command[0]} failed")
            yield tool.pid
        finally:
            tool.send_signal(signal.SIGINT)


def watch_command(job: Job, store: Path, *options: str) -> list[str | Path]:
    return [GPUTAP, "watch", str(job.process.pid), "--store", store, *options]


def spy_command(spy: str, job: Job, output: Path) -> list[str | Path]:
    options = f"record --native --rate {RATE} --format raw --nolineno --pid {job.process.pid}"
    return [spy, *options.split(), "--output", output]


@contextlib.contextmanager
def timers_of(pid: int) -> Iterator[Callable[[bool], None]]:
    """A switch for the watch's timers, which is far quicker than starting and stopping it."""
    process, call = os.pidfd_open(pid), ctypes.CDLL(None).syscall
    timers = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "perf_event" in os.readlink(link):
                timers.append(call(PIDFD_GETFD, process, int(link.name), 0))
    if not timers or min(timers) < 0:
        sys.exit("the watch does not sample with eBPF; run as root")

    def switch(on: bool) -> None:
        for timer in timers:
            fcntl.ioctl(timer, PERF_ENABLE if on else PERF_DISABLE, 0)

    yield switch
    for descriptor in (process, *timers):
        os.close(descriptor)


def sampling_slowdown(
    job: Job, store: Path, rate: int, seconds: float
) -> tuple[float, float, float]:
    steps = math.ceil(BLOCK_SECONDS / job.step_time(20))
    logs, order = [], random.Random(0)
    command = watch_command(job, store, "--no-probe", f"--rate={rate}")
    with running(command) as pid, timers_of(pid) as switch:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            times = {}
            for on in order.sample([True, False], 2):
                switch(on)
                times[on] = mean_step(job, steps)
            logs.append(math.log(times[True] / times[False]))
    return interval(logs)


def whole_slowdown(job: Job, command: list[str | Path], rounds: int) -> tuple[float, float, float]:
    steps = math.ceil(0.5 / job.step_time(20))
    logs = []
    for _ in range(rounds):
        with running(command):
            during = mean_step(job, steps)
        logs.append(math.log(during / mean_step(job, steps)))
    return interval(logs)


def profile(job: Job, command: list[str | Path], seconds: float) -> tuple[Usage, dict[str, float]]:
    """The tool's usage, and the true shares of the job's phases."""
    job.tell("shares")
    with running(command) as pid:
        tool, busy = cpu_seconds(pid), cpu_seconds(job.process.pid)
        time.sleep(seconds)
        cores = (cpu_seconds(pid) - tool) / (cpu_seconds(job.process.pid) - busy)
        usage = Usage(cores, kilobytes(pid, "VmHWM") * 1024 + kernel_memory(pid))
    truth = job.tell("shares")
    return usage, {name: spent / sum(truth.values()) for name, spent in truth.items()}


def parse_folded(text: str) -> Stacks:
    stacks: Stacks = {}
    for stack, weight in (line.rsplit(" ", 1) for line in text.splitlines()):
        stacks[stack] = stacks.get(stack, 0) + int(weight)
    return stacks


def weight_of(stacks: Stacks, name: str) -> int:
    return sum(weight for stack, weight in stacks.items() if name in stack)


def worst_error(stacks: Stacks, truth: dict[str, float]) -> float:
    total = sum(weight_of(stacks, name) for name in truth)
    return max(abs(weight_of(stacks, name) / total - share) for name, share in truth.items())


def compare_profiles(job: Job, spy: str, folder: Path, seconds: float) -> bool:
    ours, truth = profile(job, watch_command(job, folder / "profile", "--triggers=none"), seconds)
    theirs, their_truth = profile(job, spy_command(spy, job, folder / "spy.txt"), seconds)
    export = [GPUTAP, "export", folder / "profile", "--format", "folded", "-o", "/dev/stdout"]
    stacks = parse_folded(subprocess.check_output(list(map(str, export)), text=True))
    their_stacks = parse_folded((folder / "spy.txt").read_text())
    complete = 1 - weight_of(stacks, "[incomplete stack]") / sum(stacks.values())
    error, their_error = worst_error(stacks, truth), worst_error(their_stacks, their_truth)
    megabytes = (f"{usage.memory / 1e6:.0f} MB" for usage in (ours, theirs))
    cores = (f"{usage.cores:.2%}" for usage in (ours, theirs))
    errors = (f"{100 * points:.2f} points" for points in (error, their_error))
    met = show("of a core, per busy core", next(cores), next(cores), "2%", ours.cores < 0.02)
    met &= show("memory", next(megabytes), next(megabytes), "250 MB", ours.memory < 250e6)
    met &= show("complete stacks", f"{complete:.2%}", "", "99%", complete >= 0.99)
    return show("worst error of a share", next(errors), next(errors), "2", error <= 0.02) and met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="one that has torch")
    parser.add_argument("--py-spy", default="py-spy")
    parser.add_argument("--job", choices=["dispatch", "compute"], default="dispatch")
    parser.add_argument("--seconds", type=float, default=60, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=6, help="of starting and stopping py-spy")
    parser.add_argument("--threads", type=int, nargs="+", default=[0, 200])
    options = parser.parse_args()
    os.sched_setaffinity(0, CORES[1:])  # the job has the first to itself
    met = True
    for threads in options.threads:
        with (
            contextlib.closing(Job(options.python, options.job, "cpu")) as job,
            tempfile.TemporaryDirectory() as name,
        ):
            folder = Path(name)
            os.sched_setaffinity(job.process.pid, CORES[:1])
            job.tell(f"threads {threads}")
            show(f"{job.versions}, {threads} more threads", "gputap", "py-spy")
            ours = sampling_slowdown(job, folder / "switched", RATE, 3 * options.seconds)
            middle, low, high = sampling_slowdown(
                job, folder / "fast", MAGNIFICATION * RATE, options.seconds / 2
            )
            scaled = middle / MAGNIFICATION, low / MAGNIFICATION, high / MAGNIFICATION
            command = spy_command(options.py_spy, job, folder / "spy.txt")
            theirs = percent(whole_slowdown(job, command, options.rounds))
            met &= show("job slowed", percent(ours), f"  {theirs}", "0.5%", ours[2] < 0.005)
            show(f"a tenth of that at {MAGNIFICATION * RATE} Hz", percent(scaled), "")
            met &= compare_profiles(job, options.py_spy, folder, options.seconds)
    sys.exit(not met)


if __name__ == "__main__":
    main()
