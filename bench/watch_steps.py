"""What keeping its steps costs a job under `gputap watch`.

docs/measurements.md has the method. Exits with 1 if the target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import random
import subprocess
import sys
import time

from measuring import GPUTAP, Job, interval, percent, show

SWITCH = GPUTAP.parent / "bench" / "light_switch"
BLOCK_STEPS = 5
TARGET = 0.002


def measure(job: Job, switch: subprocess.Popen[str], seconds: float) -> bool:
    def marks_after_switching(on: bool) -> int:
        assert switch.stdout
        print(int(on), file=switch.stdin, flush=True)
        return int(switch.stdout.readline())

    logs, order, end = [], random.Random(0), time.monotonic() + seconds
    while time.monotonic() < end:
        times = {}
        for on in order.sample([True, False], 2):
            marks = marks_after_switching(on)
            job.take(1)
            times[on] = min(job.take(BLOCK_STEPS))  # the one that others disturbed least
            if (marks_after_switching(False) - marks >= BLOCK_STEPS) != on:
                sys.exit("the probe did not follow the switch")
        logs.append(math.log(times[True] / times[False]))
    slowdown = interval(logs)
    print(f"{job.versions}: {len(logs)} rounds, steps of {job.step_time(20) * 1e3:.1f} ms")
    return show("job slowed", percent(slowdown), "", f"{TARGET:.1%}", slowdown[0] < TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", help="each has torch")
    parser.add_argument("--job", choices=["dispatch", "compute"], default="dispatch")
    parser.add_argument("--seconds", type=float, default=120, help="for each")
    options = parser.parse_args()
    met = True
    for python in options.pythons:
        with (
            contextlib.closing(Job(python, options.job, "cpu")) as job,
            subprocess.Popen(
                [SWITCH, str(job.process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            ) as switch,
        ):
            met &= measure(job, switch, options.seconds)
    sys.exit(not met)


if __name__ == "__main__":
    main()
