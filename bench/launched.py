"""What `gputap launch` costs a job that is not being recorded.

docs/measurements.md has the method. Exits with 1 if the target is missed.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measuring import BLOCK_STEPS, GPUTAP, Job, interval, mean_step, milliseconds, percent, show

LAUNCH = (str(GPUTAP), "launch", "--")
TARGET = 0.01
BLOCK_SECONDS = 0.1
STARTS = 200
# Each prints its own seconds, so that gputap's start is left out.
START_LOOP = f"""
import os, time
began = time.perf_counter()
for _ in range({STARTS}):
    os.waitpid(os.posix_spawn("/bin/true", ["true"], os.environ), 0)
print((time.perf_counter() - began) / {STARTS})
"""
MALLOC_LOOP = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
int main(void)
{
    for (int i = 0; i < 3000000; i++) {
        void *volatile block = malloc(16 << i % 10);
        free(block);
    }
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
}
"""


def pid_of(job: Job, python: str) -> int:
    own = job.process.pid
    children = Path(f"/proc/{own}/task/{own}/children").read_text().split()
    return next(
        pid
        for pid in (own, *map(int, children))
        if Path(f"/proc/{pid}/cmdline").read_text().startswith(python + "\0")
    )


@contextlib.contextmanager
def stopped_job(python: str, kind: str, device: str, launched: bool) -> Iterator[tuple[Job, int]]:
    job = Job(python, kind, device, LAUNCH if launched else ())
    pid = pid_of(job, python)
    try:
        os.kill(pid, signal.SIGSTOP)
        yield job, pid
    finally:
        os.kill(pid, signal.SIGKILL)
        job.process.send_signal(signal.SIGCONT)
        job.process.wait()


def take_turn(job: Job, pid: int, steps: int) -> float:
    job.process.send_signal(signal.SIGCONT)  # gputap stops along with its job
    os.kill(pid, signal.SIGCONT)
    seconds = mean_step(job, steps)
    os.kill(pid, signal.SIGSTOP)
    return seconds


def compare_pair(kind: str, options: argparse.Namespace, launched_first: bool) -> float:
    """The logarithm of the launched job's time over the other's. They take turns."""
    with contextlib.ExitStack() as stack:
        jobs = {
            launched: stack.enter_context(
                stopped_job(options.python, kind, options.device, launched)
            )
            for launched in (launched_first, not launched_first)
        }
        steps = math.ceil(BLOCK_SECONDS / take_turn(*jobs[False], BLOCK_STEPS[kind]))
        logs = []
        for _ in range(options.turns):
            times = {launched: take_turn(*job, steps) for launched, job in jobs.items()}
            logs.append(math.log(times[True] / times[False]))
    return math.log1p(interval(logs)[0])


def alone_and_launched(command: list[str], rounds: int) -> list[tuple[float, float]]:
    return [
        (
            float(subprocess.check_output(command)),
            float(subprocess.check_output([*LAUNCH, *command])),
        )
        for _ in range(rounds)
    ]


def show_start_cost(rounds: int) -> None:
    times = alone_and_launched([sys.executable, "-c", START_LOOP], rounds)
    added = median(launched - alone for alone, launched in times)
    usual = median(alone for alone, _ in times)
    show("added to a process's start", milliseconds(added), f"of {milliseconds(usual)}")


def show_worst_case(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/malloc_loop"
        build = ["cc", "-O2", "-x", "c", "-", "-o", program]
        subprocess.run(build, input=MALLOC_LOOP, text=True, check=True)
        times = alone_and_launched([program], rounds)
    logs = [math.log(launched / alone) for alone, launched in times]
    show("one thread that only allocates", percent(interval(logs)), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has torch")
    parser.add_argument("--job", choices=list(BLOCK_STEPS), action="append")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--pairs", type=int, default=20, help="of new processes")
    parser.add_argument("--turns", type=int, default=30, help="of each process")
    options = parser.parse_args()
    show_start_cost(options.pairs)
    show_worst_case(options.pairs)
    met = True
    for kind in options.job or BLOCK_STEPS:
        # Two runs of one program differ by their memory's layout, so the pairs are resampled.
        figures = interval([compare_pair(kind, options, i % 2 == 0) for i in range(options.pairs)])
        met &= show(f"{kind}-bound", percent(figures), "", "within 1%", figures[0] <= TARGET)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
