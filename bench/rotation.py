"""Whether a rotating capture's memory, descriptors and files grow with time.

The job makes steps and starts short Python children throughout. Exits with 1 if they grow.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import GPUTAP, kilobytes

MOST_GROWTH = 1.1
KEPT = 20
JOB = """
import select, subprocess, sys
def step():
    subprocess.call([sys.executable, "-ISc", "pass"])
while not select.select([sys.stdin], [], [], 0.002)[0]:
    step()
"""


def measure(pid: int, folder: Path, last: int) -> dict[str, float]:
    sizes = [(folder / f"x.{last - back}.tap").stat().st_size for back in range(KEPT // 2)]
    return {
        "private memory (KB)": kilobytes(pid, "RssAnon"),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "a file (KB)": median(sizes) / 1000,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1200, help="of 100 ms each")
    files = parser.parse_args().files
    options = ["-d", "100ms", "--trace-rotation", str(KEPT), "--step-entry", "__main__:step"]
    command = [str(GPUTAP), "profile", "--stats=false", "-o", "x", *options, sys.executable]
    readings: list[dict[str, float]] = []
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*command, "-c", JOB],
            cwd=folder,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as recorder,
    ):
        assert recorder.stderr
        saved = (line for line in recorder.stderr if line.startswith("Saved"))
        for number, _ in zip(range(1, files + 1), saved):
            if number > KEPT:
                readings.append(measure(recorder.pid, Path(folder), number))
        recorder.communicate()
    quarter = len(readings) // 4
    has_grown = False
    for name in readings[0]:
        early = median(reading[name] for reading in readings[quarter : 2 * quarter])
        late = median(reading[name] for reading in readings[-quarter:])
        print(f"{name}: {early:.0f} in the second quarter, {late:.0f} in the last")
        has_grown |= late > MOST_GROWTH * early + 1
    return has_grown


if __name__ == "__main__":
    sys.exit(main())
