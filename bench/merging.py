"""What the server spends on merging nodes' captures, beside what the nodes spent analysing them.

docs/measurements.md has the method. Exits with 1 if the target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import BUILD

MOST_SHARE = 0.25  # of the nodes' CPU time


def run(*words: str) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a gputap command."""
    server, reader = socket.socketpair()
    with server, reader:
        child = subprocess.Popen([str(BUILD / "gputap"), *words], stdin=reader.fileno())
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"gputap {' '.join(words)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def merge(capture: str, nodes: int) -> tuple[float, float]:
    """Copies of the capture, as the server has a reader merge them."""
    files = [{"node": f"node-{number}", "path": f"{number}.tap"} for number in range(nodes)]
    for file in files:
        shutil.copy(capture, file["path"])
    order = {"kind": "profile", "memory": 1 << 40, "disk": 1 << 40, "files": files}
    Path(".order").write_text(json.dumps(order))
    return run("reader", "merge")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=32)
    parser.add_argument("--capture", type=os.path.abspath, help="default: a synthetic one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if not options.capture:
            maker = [str(BUILD / "bench" / "format_bench"), "made.tap", "2"]
            subprocess.run(maker, check=True, stdout=subprocess.DEVNULL)
        run("import", options.capture or "made.tap", "-o", "node.tap")
        from_events, report = merge("node.tap", options.nodes), Path(".report").read_text()
        size = os.path.getsize("node.tap")
        on_node = run("digest", "node.tap")
        print(f"memos add {os.path.getsize('node.tap') - size:,} bytes to {size:,}")
        from_memos = merge("node.tap", options.nodes)
        if Path(".report").read_text() != report:
            sys.exit("the memos give another report than the events")
    for name, (seconds, megabytes) in {
        "one node's analysis": on_node,
        "merge from memos": from_memos,
        "merge from events": from_events,
    }.items():
        print(f"{name:20} {seconds:7.3f} s of CPU {megabytes:7.1f} MB at peak")
    share = from_memos[0] / (options.nodes * on_node[0])
    print(f"the merge takes {share:.1%} of the CPU time of {options.nodes} nodes")
    sys.exit(share > MOST_SHARE)


if __name__ == "__main__":
    main()
