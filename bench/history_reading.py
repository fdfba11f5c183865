"""How long commands take on a made-up week, and their peak memory. See docs/measurements.md.

Exits with 1 if an hour's folded export takes a second.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time

from measuring import BUILD

HOUR = ["--from", "49.5h", "--to", "50.5h"]
FOLDED = ["export", "--format", "folded", "-o", "-"]
COMMANDS = {
    "an hour, folded": [*FOLDED, *HOUR],
    "an hour, folded, GPU": [*FOLDED, "--measure", "gpu", *HOUR],
    "an hour, report": ["report", *HOUR],
    "two hours, diff": ["diff", *HOUR],
    "the week, folded": FOLDED,
    "the week, report": ["report"],
}


def measure(arguments: list[str]) -> tuple[float, float, float]:
    """Seconds on the clock and on the CPU, and megabytes."""
    began = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([BUILD / "gputap", *arguments], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: gputap {' '.join(arguments)}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", help="one that store_bench has made with --days 7")
    with tempfile.TemporaryDirectory() as scratch:
        store = parser.parse_args().store
        if not store:
            store = f"{scratch}/store"
            make = [f"{BUILD}/bench/store_bench", store, "--days", "7", "--tend", "60"]
            subprocess.run(make, check=True)
        results = {
            name: min(measure([*command, store, "--pid", "1000"]) for _ in range(3))
            for name, command in COMMANDS.items()
        }
    for name, (wall, cpu, memory) in results.items():
        print(f"{name:22} {wall:6.2f} s  {cpu:6.2f} s of CPU  {memory:5.0f} MB")
    return results["an hour, folded"][0] >= 1


if __name__ == "__main__":
    sys.exit(main())
