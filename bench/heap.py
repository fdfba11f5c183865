"""What --heap-memory-usage adds to a call of malloc with its free, and what sampling stacks costs.

Run: ~/.cache/gputap/tools/bin/python bench/heap.py [SECONDS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from harness import python, report
from launching import compiled, profile

# Prints the CPU time of a pair, in nanoseconds.
PAIRS = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    static double now(void) {
        struct timespec t;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
        return t.tv_sec * 1e9 + t.tv_nsec;
    }
    int main(int argc, char **argv) {
        size_t size = atol(argv[1]);
        double count = 0, began = now();
        for (; now() - began < atof(argv[2]) * 1e9; count += 10000)
            for (int i = 0; i < 10000; i++)
                free(malloc(size));
        printf("%f", (now() - began) / count);
    }
"""

# Likewise of a round of Python that allocates much and calls often.
ROUNDS = """
import json, sys, time
text = json.dumps([{"id": i, "text": "x" * 600, "row": list(range(80))} for i in range(200)])
def total(row): return sum(row["row"])
count, began = 0, time.thread_time_ns()
while time.thread_time_ns() - began < float(sys.argv[1]) * 1e9:
    count += bool([total(row) for row in json.loads(text)])
print((time.thread_time_ns() - began) / count)
"""


def compare(title: str, options: list[str], *command: object) -> None:
    alone = float(subprocess.check_output([*map(str, command)]))
    done = profile("-f", "-t", "none", *options, *command)
    recorded, summary = float(done.stdout), report(done.trace)
    print(
        f"{title}: {alone:,.0f} ns alone, {recorded:,.0f} ns with {' '.join(options)} "
        f"({recorded / alone:.2f}x); {summary['events']:,} events, {summary['dropped']:,} dropped",
        flush=True,
    )


def main() -> None:
    seconds = sys.argv[1] if sys.argv[1:] else "5"
    heap = ["--heap-memory-usage"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        pairs = compiled(PAIRS, "-fno-builtin")
        compare("48 bytes, sampled", heap, pairs, 48, seconds)
        compare("128 KiB, each recorded", heap, pairs, 128 << 10, seconds)
        for options in (heap, ["--python-sampling"], ["-s", "cpu"]):
            compare("parsing JSON", options, python("3.12"), "-c", ROUNDS, seconds)


if __name__ == "__main__":
    main()
