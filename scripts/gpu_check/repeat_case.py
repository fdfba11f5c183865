"""Hundreds of short captures of busy jobs: CUPTI's crashes at a switch are too rare for fewer."""

from __future__ import annotations

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rig import Rig, require

GPU_SECONDS = 30
MOST_JOBS = 12


def capture_repeatedly(rig: Rig, number: int, engine: str) -> int:
    """Returns how many captures the job lived through."""
    job = rig.start_torch()
    job.ask("start_training()")
    trace, source = f"repeated-{number}.tap", "gpu" if rig.on_gpu else "torch"
    options = ("--engine", engine, "-t", source, "-d", "20ms", "-o", trace, "-f")
    count, end = 0, time.monotonic() + (GPU_SECONDS if rig.on_gpu else 0)
    while count < 2 or time.monotonic() < end:
        rig.gputap("attach", job.popen.pid, *options)
        count += 1
        status = job.popen.poll()
        require(status is None, f"{engine}: the job ended with {status} in capture {count}")
    job.ask("stop_training()")
    require(rig.spans(trace), f"{engine}: the last capture is empty")
    (rig.output / trace).unlink()
    return count


def job_survives_repeated_captures(rig: Rig) -> dict[str, Any]:
    jobs = max(2, min(os.cpu_count() or 0, MOST_JOBS)) if rig.on_gpu else 2
    engines = ["torch" if number % 4 == 1 else "native" for number in range(jobs)]
    captures: Counter[str] = Counter()
    with ThreadPoolExecutor(jobs) as pool:
        counts = pool.map(capture_repeatedly, [rig] * jobs, range(jobs), engines)
        for engine, count in zip(engines, counts):
            captures[engine] += count
    return {"jobs": jobs, "captures": dict(captures)}
