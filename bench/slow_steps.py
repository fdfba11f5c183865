"""Whether `attach --slower-than` stays the same size while it waits for a step that never comes.

Compares the second half of the wait with the first. Exits with 1 if memory grew.
"""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import GPUTAP, Job, kilobytes, show


def measure(job: Job, seconds: float, trace: Path) -> list[tuple[int, int]]:
    """Peak memory in kB and the file's bytes, halfway and at the end."""
    command = [GPUTAP, "attach", job.process.pid, "--slower-than", "1m", "--steps", 1, "-o", trace]
    readings = []
    with subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL) as recorder:
        for _ in range(2):
            time.sleep(seconds / 2)
            readings.append((kilobytes(recorder.pid, "VmHWM"), trace.stat().st_size))
        recorder.terminate()
    return readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has torch")
    parser.add_argument("--seconds", type=float, default=120)
    options = parser.parse_args()
    job = Job(options.python, "dispatch", "cpu")
    with contextlib.closing(job), tempfile.TemporaryDirectory() as folder:
        half, end = measure(job, options.seconds, Path(folder) / "wait.tap")
    (peak, size), (later_peak, later_size) = half, end
    show("", "Halfway", "At the end")
    met = show("Peak memory", f"{peak} kB", f"{later_peak} kB", "+25%", later_peak < 1.25 * peak)
    show("File", f"{size} bytes", f"{later_size} bytes")
    sys.exit(not met)


if __name__ == "__main__":
    main()
