"""How fast `gputap view` answers from a week's store, beside a store of two hours.

docs/measurements.md has the method. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measuring import BUILD, cpu_seconds, kilobytes

HOUR_US = 3600 * 1_000_000
REPEATS = 5


@dataclass
class Cost:
    wall: float
    cpu: float


@dataclass
class View:
    pid: int
    url: str

    def peak_megabytes(self) -> float:
        return kilobytes(self.pid, "VmHWM") / 1000

    def read(self, request: str) -> bytes:
        root, _, token = self.url.partition("?token=")
        headers = {"Authorization": f"Bearer {token}"}
        asked = urllib.request.Request(f"{root}api/v1/trace/{request}", headers=headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as answer:
            return bytes(answer.read())

    def cost(self, request: str, repeats: int = 1) -> Cost:
        walls, cpu = [], cpu_seconds(self.pid)
        for _ in range(repeats):
            start = time.perf_counter()
            self.read(request)
            walls.append(time.perf_counter() - start)
        return Cost(median(walls), (cpu_seconds(self.pid) - cpu) / repeats)


@contextlib.contextmanager
def viewing(store: Path) -> Iterator[View]:
    command = [str(BUILD / "gputap"), "view", str(store)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            assert server.stdout
            yield View(server.pid, server.stdout.readline().strip())
        finally:
            server.terminate()


def measure(store: Path) -> dict[str, Cost]:
    costs = {}
    with viewing(store) as view:
        costs["Process list, first"] = view.cost("history")
        costs["Process list, again"] = view.cost("history", REPEATS)
        processes = json.loads(view.read("history"))["processes"]
        worker = max(processes, key=lambda process: process["to_us"] - process["from_us"])
        heat = f"history/heat?process={worker['id']}"
        flame = f"history/flame?process={worker['id']}"
        costs["Heat map of all, first"] = view.cost(heat)
        costs["Heat map of all, again"] = view.cost(heat, REPEATS)
        costs["Flame graph of all"] = view.cost(flame)
        print(f"{store.name}: {len(processes)} processes; {view.peak_megabytes():.0f} MB at most")
    middle = (worker["from_us"] + worker["to_us"]) // 2
    hour = f"&from_us={middle - HOUR_US // 2}&to_us={middle + HOUR_US // 2}"
    with viewing(store) as view:
        costs["Flame graph of an hour, first"] = view.cost(flame + hour)
        costs["Heat map of an hour"] = view.cost(heat + hour, REPEATS)
        costs["Heat map of all, after a restart"] = view.cost(heat)
    return costs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=7)
    days = parser.parse_args().days
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name, seconds in (("long", days * 86400), ("short", 7200)):
            store = Path(folder) / name
            maker = [str(BUILD / "bench" / "store_bench"), str(store), f"--seconds={seconds}"]
            subprocess.run([*maker, "--brief=30"], check=True, stdout=subprocess.DEVNULL)
            results.append(measure(store))
    long, short = results
    print(f"{'':34}{f'{days:g} days':>10}{'its CPU':>10}{'2 hours':>10}{'ratio':>8}")
    for name, cost in long.items():
        other = short[name].wall
        print(f"{name:34}{cost.wall:9.3f}s{cost.cpu:9.3f}s{other:9.3f}s{cost.wall / other:8.1f}")
    targets = ("Flame graph of an hour, first", "Heat map of all, again", "Process list, again")
    missed = [name for name in targets if long[name].wall >= 1]
    for name in missed:
        print(f"missed: {name} took a second or more")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
