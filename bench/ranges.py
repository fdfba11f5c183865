"""What waiting for a capture range costs a job, and how long it waits at a range's start.

Run: ~/.cache/gputap/tools/bin/python bench/ranges.py [SECONDS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from harness import CACHE, python
from launching import compiled, profile

# Prints the CPU time of a push with its pop, in nanoseconds.
PAIRS = """
    #include <nvtx3/nvToolsExt.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    static double now(void) {
        struct timespec t;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
        return t.tv_sec * 1e9 + t.tv_nsec;
    }
    int main(int argc, char **argv) {
        double count = 0, began = now();
        for (; now() - began < atof(argv[1]) * 1e9; count += 10000)
            for (int i = 0; i < 10000; i++) {
                nvtxRangePushA("other");
                nvtxRangePop();
            }
        printf("%f", (now() - began) / count);
    }
"""

# Prints the median CPU time of a step outside any range, and the wait in a push: after a pause,
# and at once.
STEPS = """
import statistics, sys, time, torch
model = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(20)))
optimizer = torch.optim.SGD(model.parameters(), lr=0)
def step():
    model(torch.ones(8)).sum().backward()
    optimizer.step()
def timed(clock, function, *arguments):
    began = clock()
    function(*arguments)
    return clock() - began
steps, cold, warm = [], [], []
for _ in range(10):
    until = time.monotonic() + float(sys.argv[1]) / 10
    while time.monotonic() < until:
        steps.append(timed(time.thread_time, step))
    for pushes in (cold, warm):
        pushes.append(timed(time.perf_counter, torch.cuda.nvtx.range_push, "step"))
        step()
        torch.cuda.nvtx.range_pop()
print(*(statistics.median(times) * 1e6 for times in (steps, cold, warm)))
"""


def main() -> None:
    seconds = sys.argv[1] if sys.argv[1:] else "10"
    waiting = ["-f", "-c", "nvtx", "-p", "step", "--capture-range-end", "repeat"]
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        headers = next(CACHE.glob("nvtx-headers-13.4/nvidia/*/include"))
        pairs = [str(compiled(PAIRS, f"-I{headers}", "-ldl")), seconds]
        print(
            f"push and pop: {float(subprocess.check_output(pairs)):.1f} ns alone, "
            f"{float(profile('-y', '1h', *pairs).stdout):.1f} ns with no capture, "
            f"{float(profile(*waiting, *pairs).stdout):.1f} ns while another range is awaited"
        )
        steps = [str(python("torch-newest")), "-c", STEPS, seconds]
        alone = float(subprocess.check_output(steps).split()[0])
        outside, cold, warm = map(float, profile(*waiting, *steps).stdout.split())
        print(
            f"step: {alone:.0f} us alone, {outside:.0f} us between ranges ({outside / alone:.3f}x)"
        )
        print(f"a range's start: {cold:.0f} us after a pause, {warm:.0f} us right after another")


if __name__ == "__main__":
    main()
