"""What CUPTI, which stays attached, still costs a job once a capture is over."""

from __future__ import annotations

import statistics
from typing import Any

from rig import Process, Rig

TIMINGS = {"step": "median_step", "launch": "median_launch"}

Ratios = dict[str, list[float]]


def take_turns(job: Process, control: Process, rounds: int, repeats: int) -> Ratios:
    """The job's times over the control's, a round at a time, so that drift cancels."""
    ratios: Ratios = {name: [] for name in TIMINGS}
    for number in range(rounds):
        for name, timing in TIMINGS.items():
            order = (job, control) if number % 2 else (control, job)
            times = {process: process.ask(f"{timing}({repeats})") for process in order}
            ratios[name].append(times[job] / times[control])
    return ratios


def change(before: list[float], after: list[float]) -> dict[str, float]:
    """Of the mean, with about 95% of confidence."""
    ratio = statistics.mean(after) / statistics.mean(before)
    variance = sum(
        statistics.variance(values) / statistics.mean(values) ** 2 / len(values)
        for values in (before, after)
    )
    margin = 2 * ratio * variance**0.5
    return {"ratio": ratio, "low": ratio - margin, "high": ratio + margin}


def what_a_capture_leaves_behind(rig: Rig) -> dict[str, Any]:
    """Measured, not judged. The control never meets gputap; at last it runs torch.profiler."""
    job, control = rig.start_torch(), rig.start_torch()
    size = (20, 30) if rig.on_gpu else (2, 2)
    take_turns(job, control, 1, size[1])
    before, memory_before = take_turns(job, control, *size), job.ask("memory()")
    with rig.capture(job, "scratch.tap"):
        job.ask("train(20)")
    rig.spans("scratch.tap")  # fails unless CUPTI was used
    after, memory_after = take_turns(job, control, *size), job.ask("memory()")
    control.ask("start_profiler(), train(20), stop_profiler()")
    both = take_turns(job, control, *size)
    return {
        "over_untouched": {name: change(before[name], after[name]) for name in TIMINGS},
        "over_torch_profilers": {name: change(before[name], both[name]) for name in TIMINGS},
        "host_mb_kept": (memory_after[0] - memory_before[0]) / 1e6,
        "device_mb_kept": (memory_after[1] - memory_before[1]) / 1e6,
    }
