"""A tree of idle Python processes: family.py JSON.

Each member may have a "title", an "env", and "children"; one with "shell" is started through sh.
Every member prints "member NAME PID", and the first prints "ready" after them all.
"""

import ctypes
import json
import os
import shlex
import subprocess
import sys
import time


def set_title(title):
    """As setproctitle does: over the arguments, and cut short as the thread's name."""
    with open("/proc/self/stat") as stat:
        start, end = map(int, stat.read().rpartition(")")[2].split()[45:47])
    ctypes.memmove(start, title.encode().ljust(end - start, b"\0"), end - start)
    with open("/proc/self/comm", "w") as name:
        name.write(title[:15])


def start_child(child):
    command = [sys.executable, "-S", __file__, json.dumps(child)]
    if child.get("shell"):
        command = ["sh", "-c", shlex.join(command) + "; true"]
    environment = {**os.environ, **child.get("env", {})}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True
    ).stdout as out:
        for line in iter(out.readline, "ready\n"):
            print(line, end="")


def idle():
    time.sleep(0.01)


member = json.loads(sys.argv[1])
if "title" in member:
    set_title(member["title"])
for child in member.get("children", []):
    start_child(child)
print("member", member["name"], os.getpid())
print("ready", flush=True)
while True:
    idle()
