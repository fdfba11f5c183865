"""Takes steps until told otherwise: "exit N", or a name, which it gives to a function and calls."""

import os
import select
import sys


def step():
    return select.select([0], [], [], 0.01)[0]


print("ready", os.getpid(), flush=True)
while True:
    if not step():
        continue
    name, *status = (sys.stdin.readline() or "exit 0").split()
    if name == "exit":
        sys.exit(int(status[0]))
    exec(f"def {name}(): pass\n{name}()")
    print("called", name, flush=True)
