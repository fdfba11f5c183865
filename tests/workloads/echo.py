"""Keeps calling a function, and echoes its input. "hold N" takes N MB; "fork" hands over to a
child.
"""

import os
import select
import sys


def poll_input():
    return select.select([0], [], [], 0.01)[0]


print("ready", flush=True)
held = []
while True:
    if not poll_input():
        continue
    line = sys.stdin.readline()
    if not line:
        break
    if line.startswith("hold"):
        held.append(b"x" * (int(line.split()[1]) << 20))
    if line == "fork\n" and os.fork():
        os.wait()
        break
    print(line, end="", flush=True)
