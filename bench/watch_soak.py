"""A long host-wide watch, in a PID namespace of its own, while jobs come and go.

docs/measurements.md has the method. Needs root. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measuring import GPUTAP, Job, cpu_seconds, kilobytes, show, summary_of
from watch_cost import kernel_memory

# Each epoch has new loader workers, and each job new code.
PASSING_JOB = """
import random, time, torch
name = f"work_{random.getrandbits(48)}"
exec(f"def {name}(x): return (x @ x.T).sum()")
weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0)
for epoch in range(3):
    for batch in torch.utils.data.DataLoader(torch.rand(1600, 64), 32, num_workers=2):
        (globals()[name](batch) * weight).backward()
        optimizer.step()
        time.sleep(0.05)
"""


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def soak(python: str, minutes: float, rate: int, folder: Path) -> bool:
    readings: list[tuple[int, ...]] = []
    with contextlib.closing(Job(python, "dispatch", "cpu")) as steady:
        # The steady job's own watch comes first and gets its probe, so that its store is whole.
        alone = [str(GPUTAP), "watch", str(steady.process.pid), "--store", str(folder / "alone")]
        first = subprocess.Popen([*alone, "--triggers", "none"], stderr=subprocess.DEVNULL)
        time.sleep(5)
        everything = [str(GPUTAP), "watch", "--store", str(folder / "all"), "--max-size", "20MB"]
        watch = subprocess.Popen([*everything, f"--rate={rate}"], stderr=subprocess.DEVNULL)
        began, jobs = time.monotonic(), 0
        while time.monotonic() - began < minutes * 60:
            subprocess.run([python, "-W", "ignore", "-c", PASSING_JOB], check=True)
            jobs += 1
            steady.take(1)
            time.sleep(2)
            held = (len(os.listdir(f"/proc/{watch.pid}/{what}")) for what in ("fd", "task"))
            memory = kilobytes(watch.pid, "VmRSS") * 1024 + kernel_memory(watch.pid)
            readings.append((memory, *held, kilobytes(watch.pid, "RssAnon") * 1024))
        seconds = time.monotonic() - began
        load = cpu_seconds(watch.pid) / seconds
        peak = kilobytes(watch.pid, "VmHWM") * 1024 + kernel_memory(watch.pid)
        for process in (first, watch):
            process.terminate()
            process.wait()

    report = summary_of(folder / "all")
    print(f"{minutes:g} minutes, {jobs} jobs, {len(report['processes'])} processes in the store")
    sixths = [readings[len(readings) * i // 6 : len(readings) * (i + 1) // 6] for i in range(6)]
    memory_by, files_by, threads_by, heap_by = (
        [median(reading[column] for reading in part) for part in sixths] for column in range(4)
    )
    print("  by sixth of the time: MB", *(f"{size / 1e6:.1f}" for size in memory_by))
    print("  at least", *(f"{min(part)[0] / 1e6:.1f}" for part in sixths))
    print("  at most", *(f"{max(part)[0] / 1e6:.1f}" for part in sixths))
    print("  heap", *(f"{size / 1e6:.1f}" for size in heap_by))
    print("  descriptors", *files_by, "; threads", *threads_by)
    growth = memory_by[-1] / memory_by[2] - 1
    daily = size_of(folder / "alone") * 86400 / seconds
    show("of a core, with its captures", f"{load:.2%}", "")
    met = show("memory, last sixth over third", f"{growth:+.1%}", "", "5%", growth < 0.05)
    met &= show("peak memory", f"{peak / 1e6:.0f} MB", "", "250 MB", peak < 250e6)
    return show("store, a process and day", f"{daily / 1e6:.1f} MB", "", "50", daily < 50e6) and met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="one that has torch")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=50, help="a higher one fills caches sooner")
    options = parser.parse_args()
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "-pf", "--kill-child", "--mount-proc", *sys.orig_argv])
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not soak(options.python, options.minutes, options.rate, Path(folder)))


if __name__ == "__main__":
    main()
