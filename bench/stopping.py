"""What a long capture and its end cost two serving workers.

docs/measurements.md has the method. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from measuring import GPUTAP, kilobytes, show, summary_of

SERVER = Path(__file__).with_name("sharded_server.py")
USUAL_REQUESTS = 30

Workers = list[subprocess.Popen[bytes]]


@contextmanager
def serving(python: str, folder: Path) -> Iterator[Workers]:
    with ExitStack() as stack:
        workers = []
        for rank in "01":
            worker = subprocess.Popen(
                [python, "-W", "ignore", SERVER, rank, folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
            )
            stack.callback(stack.enter_context(worker).kill)
            workers.append(worker)
        yield workers


def request(workers: Workers) -> float:
    """Its seconds."""
    began = time.perf_counter()
    for worker in workers:
        assert worker.stdin
        worker.stdin.write(b"\n")
    if not all(worker.stdout and worker.stdout.readline() for worker in workers):
        sys.exit("a worker ended; give a Python that has torch")
    return time.perf_counter() - began


def capture(workers: Workers, requests: int, trace: Path) -> list[float]:
    """Returns the seconds of each request from the stop until gputap has ended."""
    pids = [str(worker.pid) for worker in workers]
    command = [str(GPUTAP), "attach", *pids, "-d", "1h", "-f", "-o", str(trace)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as recorder:
        assert recorder.stderr
        try:
            if not (line := recorder.stderr.readline()).startswith(b"Recording"):
                sys.exit(line.decode())
            for _ in range(requests):
                request(workers)
        finally:
            recorder.send_signal(signal.SIGINT)
        stopping = [request(workers)]
        while recorder.poll() is None:
            stopping.append(request(workers))
    return stopping


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has torch")
    parser.add_argument("--millions", type=float, default=10, help="of events from each worker")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, serving(options.python, Path(name)) as workers:
        trace = Path(name, "trace.tap")
        request(workers)
        resident = {worker.pid: kilobytes(worker.pid, "VmRSS") for worker in workers}
        capture(workers, 1, trace)
        wanted = options.millions * 1e6 * len(workers)
        requests = round(1.02 * wanted / summary_of(trace)["events"])
        usual = median(request(workers) for _ in range(USUAL_REQUESTS))
        stopping = capture(workers, requests, trace)
        growth = max(kilobytes(pid, "VmHWM") - before for pid, before in resident.items()) * 1024
        summary = summary_of(trace)
    events, first, longest = summary["events"], stopping[0] / usual, max(stopping)
    show("a usual request", f"{usual * 1e3:.0f} ms", "")
    show("events dropped", f"{summary['dropped']:,}", "")
    verdicts = [
        show("events recorded", f"{events:,}", "", f"{wanted:,.0f}", events >= wanted),
        show("a worker's growth", f"{growth / 1e6:.1f} MB", "", "under 256 MB", growth < 256e6),
        show("first request after the stop", f"{first:.2f}x", "", "under 2x", first < 2),
        show("longest until gputap ends", f"{longest * 1e3:.0f} ms", "", "under 1 s", longest < 1),
    ]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
