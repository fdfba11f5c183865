"""The memory and CPU time of `gputap agent` with its children: idle, profiling and diagnosing.

docs/measurements.md has the method. Needs root. Exits with 1 if the agent passes its memory limit.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import cpu_seconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
from console import serving
from console_nodes import Nodes, resident_bytes
from harness import python

LIMIT_MB = 300
TIMED_JOB = Path(__file__).with_name("timed_job.py")


def measure(name: str, pid: int, is_over: Callable[[], bool]) -> float:
    start, cpu, peak = time.monotonic(), cpu_seconds(pid), 0
    while not is_over():
        for _ in range(20):
            peak = max(peak, resident_bytes(pid))
            time.sleep(0.01)
    spent, elapsed = cpu_seconds(pid) - cpu, time.monotonic() - start
    print(f"{name}: {peak / 1e6:.0f} MB at most, {spent:.2f} s of CPU in {elapsed:.0f} s")
    return peak / 1e6


def measure_record(server: Any, pid: int, kind: str, seconds: int) -> float:
    asked = {"kind": kind, "target": {"job": "timed"}, "duration_s": seconds}
    path = f"records/{server.operator.post('records', asked)['id']}"
    peak = measure(kind, pid, lambda: server.viewer.get(path)["status"] != "collecting")
    (node,) = server.viewer.get(path)["nodes"]
    print(f"  {node['status']}, {(node['bytes'] or 0) / 1e6:.1f} MB {node['reason'] or ''}")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=30)
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        serving("sqlite", Path(folder)) as server,
        Nodes(Path(folder, "nodes"), server.url, server.join_token) as nodes,
    ):
        north = nodes.north
        for rank in range(asked.ranks):
            env = {"TORCHELASTIC_RUN_ID": "timed", "RANK": str(rank)}
            job = north.start(python("torch-newest"), TIMED_JOB, "dispatch", "cpu", env=env)
            job.send("take 3")
        for job in north.jobs:
            job.expect("[")
        pid = north.start_agent("--scan-interval", "5s").host_pid
        end = time.monotonic() + 2 * asked.seconds
        peak = max(
            measure("idle", pid, lambda: time.monotonic() > end),
            measure_record(server, pid, "profile", asked.seconds),
            measure_record(server, pid, "diagnosis", asked.seconds),
        )
        print(north.log(), end="")
    sys.exit(peak > LIMIT_MB)


if __name__ == "__main__":
    main()
