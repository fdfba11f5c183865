"""How fast a Kineto trace is read and reported, beside json.loads and HolisticTraceAnalysis.

docs/measurements.md has the method. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import synthetic_trace
from measuring import CACHE, GPUTAP
from synthetic_trace import ENTRIES_PER_STEP

COMPARED_STEPS = 200
BYTES_PER_STEP = 624_000

# The rivals time themselves, so that starting Python and importing modules cost them nothing.
RIVAL = """
import os, sys, time
def clocks():
    return time.perf_counter(), sum(os.times()[:4])
{prepare}
before = clocks()
result = {work}
print(*(after - start for start, after in zip(before, clocks())))
"""
JSON_LOADS = RIVAL.format(
    prepare="import json; text = open(sys.argv[1]).read()", work="json.loads(text)"
)
HTA = RIVAL.format(
    prepare="from hta.trace_analysis import TraceAnalysis; folder = os.path.dirname(sys.argv[1])",
    work="TraceAnalysis(trace_dir=folder).get_temporal_breakdown(visualize=False)",
)


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float

    def __add__(self, other: Cost) -> Cost:
        peak = max(self.megabytes, other.megabytes)
        return Cost(self.wall + other.wall, self.cpu + other.cpu, peak)


def run(*command: object) -> tuple[Cost, str]:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        out.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{command[0]} failed:\n{errors.read()}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024), out.read()


def run_rival(python: Path, program: str, trace: Path) -> Cost:
    cost, output = run(python, "-c", program, trace)
    cost.wall, cost.cpu = map(float, output.splitlines()[-1].split())
    return cost


def show(name: str, costs: list[Cost]) -> Cost:
    """Prints and returns the medians."""
    cost = Cost(*(median(getattr(c, key) for c in costs) for key in ("wall", "cpu", "megabytes")))
    print(f"  {name:30} {cost.wall:8.3f} s {cost.cpu:8.3f} s CPU {cost.megabytes:7.0f} MB")
    return cost


def judge(name: str, value: float, target: float, at_most: bool = False) -> bool:
    met = value <= target if at_most else value >= target
    bound = "at most" if at_most else "at least"
    print(f"  {name:42} {value:7.1f}  ({bound} {target:g}{'' if met else ': MISSED'})", flush=True)
    return met


def compare(trace: Path, python: Path, rounds: int) -> bool:
    tap = trace.parent.with_suffix(".tap")
    run(GPUTAP, "import", trace, "-o", tap, "-f")
    contenders: dict[str, Callable[[], Cost]] = {
        "json.loads": lambda: run_rival(python, JSON_LOADS, trace),
        "report on JSON": lambda: run(GPUTAP, "report", trace)[0],
        "HolisticTraceAnalysis": lambda: run_rival(python, HTA, trace),
        "report on .tap": lambda: run(GPUTAP, "report", tap)[0],
    }
    costs: dict[str, list[Cost]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            costs[name].append(measure())
    print(
        f"{trace.name}: {trace.stat().st_size / 1e6:.0f} MB, {tap.stat().st_size / 1e6:.2f} as .tap"
    )
    loads, on_json, hta, on_tap = (show(name, measured) for name, measured in costs.items())
    return all(
        [
            judge("CPU time, json.loads / report on JSON", loads.cpu / on_json.cpu, 4),
            judge("CPU time, HTA / report on JSON", hta.cpu / on_json.cpu, 15),
            judge("memory, HTA / report on JSON", hta.megabytes / on_json.megabytes, 10),
            judge("CPU time, HTA / report on .tap", hta.cpu / on_tap.cpu, 100),
        ]
    )


def import_and_report(trace: Path, steps: int) -> Cost:
    tap = trace.with_suffix(".tap")
    importing, _ = run(GPUTAP, "import", trace, "-o", tap, "-f")
    reporting, output = run(GPUTAP, "report", tap, "--json")
    if json.loads(output)["processes"][0]["steps"] != steps:
        sys.exit(f"the report of {trace} lacks steps")
    return importing + reporting


def scale(folder: Path, gigabytes: float, rounds: int) -> bool:
    tenth = int(gigabytes * 1e8 / BYTES_PER_STEP) + 1
    traces = {steps: folder / f"{steps}.json" for steps in (tenth, 10 * tenth)}
    for steps, path in traces.items():
        synthetic_trace.write(path, steps)
    os.sync()
    costs: dict[int, list[Cost]] = {steps: [] for steps in traces}
    for _ in range(rounds):
        for steps, path in traces.items():
            costs[steps].append(import_and_report(path, steps))
    print("import, then report:")
    small, large = (
        show(
            f"{path.stat().st_size / 1e9:.2f} GB, {steps * ENTRIES_PER_STEP:,} entries",
            costs[steps],
        )
        for steps, path in traces.items()
    )
    return all(
        [
            judge("peak memory in MB", large.megabytes, 1000, at_most=True),
            judge("CPU time, ten times the events", large.cpu / small.cpu, 12, at_most=True),
        ]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="real traces to compare on as well")
    parser.add_argument("--python", type=Path, default=CACHE / "hta" / "bin" / "python")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gigabytes", type=float, default=5, help="of the largest trace; 0: none")
    options = parser.parse_args()

    results = []
    with tempfile.TemporaryDirectory() as name:
        for number, source in enumerate([None, *options.traces]):
            # HolisticTraceAnalysis reads a whole folder.
            folder = Path(name) / str(number)
            folder.mkdir()
            trace = folder / (source.name.removesuffix(".gz") if source else "synthetic.json")
            if source is None:
                synthetic_trace.write(trace, COMPARED_STEPS)
            elif source.suffix == ".gz":
                with gzip.open(source) as packed, trace.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
            else:
                shutil.copyfile(source, trace)
            results.append(compare(trace, options.python, options.rounds))
        if options.gigabytes:
            results.append(scale(Path(name), options.gigabytes, options.rounds))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
