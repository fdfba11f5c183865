"""`gputap profile` on a GPU: the first allocation, a graph's operators, and a flush at a wait."""

from __future__ import annotations

import json
import signal
import sys
from typing import Any

from rig import HERE, Process, Rig, require

FIRST_BYTES = 512 * 512 * 4


def launched_job_is_recorded_from_its_start(rig: Rig) -> dict[str, Any]:
    options = ["-f", "-o", "launched.tap", "--flush-on-context-synchronize"]
    job = [sys.executable, HERE / "launch_job.py", rig.device]
    profiler = Process(rig, [rig.build / "gputap", "profile", *options, *job], {})
    rig.processes.append(profiler)
    require(profiler.finish() == -signal.SIGKILL, f"the job ended otherwise: {profiler.said[-5:]}")
    question = "select count(*) as found from other_events where kind = 'allocation' and value = "
    question += str(FIRST_BYTES)
    [row] = json.loads(rig.gputap("query", "launched.tap", question, "--json"))
    require(row["found"], "the first tensor's allocation is missing")
    if not rig.on_gpu:
        return {}
    calls = [span["name"] for span in rig.spans("launched.tap") if "Malloc" in span["name"]]
    require(calls, "the first cudaMalloc is missing")
    gpu_time = {row["name"]: row["gpu_us"] for row in rig.stats("launched.tap", "ops")}
    require(gpu_time["replays"], "the replays were not flushed at the wait")
    require(
        gpu_time["aten::mm"] + gpu_time["aten::relu"] >= gpu_time["replays"],
        f"the replayed kernels are not tied to their operators: {gpu_time}",
    )
    return {"replays_us": gpu_time["replays"]}
