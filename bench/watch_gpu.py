"""The watch's bursts on the doubles of CUPTI: what they cost, and how near their estimates are.

See docs/measurements.md. Needs scripts/build -DGPUTAP_TESTS=ON, and Python 3.12 or later.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
DOUBLES = BUILD / "tests" / "doubles"
TRUE_SHARES = {"attention": 0.6, "feed_forward": 0.3, "replay_graph": 0.1}
CASES: list[tuple[str, dict[str, str]]] = [
    ("half_busy", {}),
    ("gpu_bound", {}),
    ("long_kernels", {}),
    ("many_launches", {"FAKE_CUPTI_LAUNCH_COST": "20000"}),
    ("many_launches", {"FAKE_CUPTI_HIDDEN_COST": "20000"}),
    ("many_launches", {"FAKE_CUPTI_SWITCH_COST": "20000000"}),
]


class Job(subprocess.Popen[str]):
    def __init__(self, step: str, costs: dict[str, str]) -> None:
        libraries = f"{DOUBLES / 'libcuda.so.1'} {DOUBLES / '13.0' / 'libcupti.so.13'}"
        super().__init__(
            [sys.executable, "-u", ROOT / "tests" / "workloads" / "fake_gpu_loop.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **costs, "LD_PRELOAD": libraries},
        )
        self.ask(f"use_devices(0), run({step})")

    def ask(self, expression: str) -> Any:
        print(expression, file=self.stdin, flush=True)
        return json.loads(next(line for line in self.stdout or () if line.startswith("="))[1:])


def gputap(*arguments: object) -> str:
    command = [str(word) for word in (BUILD / "gputap", *arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def measure(step: str, costs: dict[str, str], seconds: float) -> str:
    with (
        tempfile.TemporaryDirectory() as folder,
        Job(step, costs) as job,
        ThreadPoolExecutor() as pool,
    ):
        store, folded = Path(folder, "store"), Path(folder, "folded")
        options = ("--step-entry", "__main__:train_step", "--triggers", "none", "--rate", 1)
        first = job.ask("truth()")
        watch = pool.submit(gputap, "watch", job.pid, "--store", store, "-d", seconds, *options)
        time.sleep(seconds / 4)
        settled = job.ask("truth()")
        watch.result()
        last = job.ask("truth()")
        gputap("export", store, "--format", "folded", "--measure", "gpu", "-o", folded)
        lines = [line.rsplit(" ", 1) for line in folded.read_text().splitlines()]
        sql = """select max(end_us) - min(start_us) as watched,
                        sum(duration_us * (name = 'gpu_samples')) as observed,
                        (select count(*) from other_events
                         where kind = 'sample' and device >= 0) as samples
                 from events where kind = 'observed'"""
        [stored] = json.loads(gputap("query", store, sql, "--json"))

    def rate(key: str, since: dict[str, float]) -> float:
        return float((last[key] - since[key]) / (last["time"] - since["time"]))

    total = sum(int(weight) for _, weight in lines)
    text = (
        f"{step} {costs or ''}: observed {stored['observed'] / stored['watched']:.1%}, "
        f"{stored['samples'] / stored['watched'] * 1e6:.1f} samples/s, "
        f"kernel time {total / stored['watched'] / rate('kernels', first):.3f} of the truth"
    )
    if costs:
        return f"{text}, cost {rate('cost', settled):.2%}"
    errors = (
        abs(sum(int(weight) for stack, weight in lines if f";{name} (" in stack) / total - share)
        for name, share in TRUE_SHARES.items()
    )
    return (
        text if step == "long_kernels" else f"{text}, shares within {max(errors) * 100:.1f} points"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180, help="of each watch; all run at once")
    parser.add_argument("--soak", type=int, metavar="BURSTS", help="measure memory instead")
    arguments = parser.parse_args()
    os.environ["GPUTAP_DCGM"] = "off"
    if arguments.soak:
        with tempfile.TemporaryDirectory() as folder, Job("idle", {}) as job:
            job.ask("keep_launching('kernel', 5), keep_launching('kernel', 5)")
            soak = (BUILD / "bench" / "burst_soak", job.pid, f"{folder}/store", arguments.soak)
            subprocess.run([str(word) for word in soak], check=True)
        return
    with ThreadPoolExecutor(len(CASES)) as pool:
        for line in pool.map(lambda case: measure(case[0], case[1], arguments.seconds), CASES):
            print(line)


if __name__ == "__main__":
    main()
