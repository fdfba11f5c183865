"""The watch's estimate of kernel time against torch.profiler's count, and what it costs."""

from __future__ import annotations

import json
import shutil
from typing import Any

from rig import Process, Rig, require

Stacks = dict[tuple[str, ...], float]
PROFILED_STEPS = 20


def watch(rig: Rig, job: Process, store: str, seconds: float, *options: object) -> float:
    """Returns the job's steps per second meanwhile."""
    shutil.rmtree(rig.output / store, ignore_errors=True)
    job.ask("take_step_rate()")
    limits = ("-d", seconds, "--triggers", "none")
    rig.gputap("watch", job.popen.pid, "--store", store, *limits, *options)
    return float(job.ask("take_step_rate()"))


def loads(rig: Rig, store: str) -> Stacks:
    """Kernel seconds per second, by stack."""
    rig.gputap("export", store, "--format", "folded", "--measure", "gpu", "-o", "watch.txt", "-f")
    lines = (line.rsplit(" ", 1) for line in (rig.output / "watch.txt").read_text().splitlines())
    sql = "select max(end_us) - min(start_us) as us from events where kind = 'observed'"
    duration = json.loads(rig.gputap("query", store, sql, "--json"))[0]["us"]
    return {tuple(stack.split(";")): int(weight) / duration for stack, weight in lines}


def compare_loads(ours: Stacks, theirs: dict[str, float], function: str) -> dict[str, float]:
    """`theirs` is by kernel. Nearly all stacks must pass through `function`."""
    total, their_total = sum(ours.values()), sum(theirs.values())
    require(total, "the watch has no kernels")
    differences = {name: load / their_total for name, load in theirs.items()}
    for stack, load in ours.items():
        differences[stack[-1]] = differences.get(stack[-1], 0) - load / total
    placed = sum(load for stack, load in ours.items() if any(function in name for name in stack))
    figures = {
        "kernel_time_ratio": total / their_total,
        "share_misplaced": sum(map(abs, differences.values())) / 2,
        "share_with_stack": placed / total,
    }
    require(0.6 < figures["kernel_time_ratio"] < 1.4, f"the total is off: {figures}")
    require(figures["share_misplaced"] < 0.3, f"the kernels' shares are off: {figures}")
    require(figures["share_with_stack"] > 0.9, f"stacks are missing: {figures}")
    return figures


def watch_estimates_kernel_time(rig: Rig) -> dict[str, Any]:
    """The overhead is measured, not judged. The job is bound by its launches."""
    seconds = 6 if rig.on_gpu else 0.5
    job = rig.start_torch()
    job.ask("start_training()")
    plain = job.ask(f"take_step_rate({seconds / 2})")
    watched = watch(rig, job, "watch-default", 2 * seconds)
    after = job.ask(f"take_step_rate({seconds / 2})")
    figures: dict[str, Any] = {"step_ratio": {"watched": plain / watched, "after": plain / after}}

    before = job.ask("memory()")
    rate = watch(rig, job, "watch", seconds, "--overhead", 50)
    for place, old, new in zip(("host", "device"), before, job.ask("memory()")):
        figures[f"{place}_mb_added_by_later_bursts"] = (new - old) / 1e6
    job.ask(f"stop_training(), start_profiler(), train({PROFILED_STEPS})")
    job.ask("stop_profiler('torch-profiler.json')")
    if not rig.on_gpu:
        return figures
    kernels = [event for event in rig.spans("torch-profiler.json") if event.get("cat") == "kernel"]
    theirs = dict.fromkeys((kernel["name"] for kernel in kernels), 0.0)
    for kernel in kernels:
        theirs[kernel["name"]] += kernel["dur"] / 1e6 / PROFILED_STEPS * rate
    return figures | compare_loads(loads(rig, "watch"), theirs, "step (")
