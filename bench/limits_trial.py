"""One trial of limits.py: a command that reads a file, or a server that is asked, under caps."""

from __future__ import annotations

import gzip
import resource
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measuring import GPUTAP, cpu_seconds, kilobytes

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
CPU_SECONDS = 60
SERVER_DATA = GIB  # and not its address space, most of which its threads only reserve

Ask = Callable[[Any], object]  # of a server


@dataclass
class Outcome:
    said: str
    seconds: float  # of gputap's CPU time
    memory: str


@dataclass
class Trial:
    name: str
    expected: str  # among what gputap says
    run: Callable[[], Outcome]  # in an empty folder


def bomb(head: bytes, piece: bytes, mebibytes: int, tail: bytes = b"") -> bytes:
    member = gzip.compress(piece * (MIB // len(piece)))
    return gzip.compress(head) + member * mebibytes + gzip.compress(tail)


def capped(command: str, cap_mib: int) -> Outcome:
    caps = ["prlimit", f"--as={cap_mib * MIB}", f"--cpu={CPU_SECONDS}"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([*caps, GPUTAP, *command.split()], capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode >= 0, f"it died of signal {-done.returncode}"
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    said = f"{done.stdout}{done.stderr}exit {done.returncode}"
    return Outcome(said, seconds, f"under {cap_mib} MiB")


def reading(
    name: str,
    make: Callable[[], bytes | None],
    expected: str,
    command: str = "report --json input",
    cap_mib: int = 1024,
) -> Trial:
    """`make` writes the file or folder `input`, or returns its bytes."""

    def run() -> Outcome:
        if data := make():
            Path("input").write_bytes(data)
        return capped(command, cap_mib)

    return Trial(name, expected, run)


def asking(
    name: str,
    start: Callable[[], AbstractContextManager[Any]],
    ask: Ask,
    expected: str,
    most_mb: int = 100,
) -> Trial:
    """`start` gives a fresh server with a `pid`, and checks in the end that it still answers."""

    def run() -> Outcome:
        with start() as server:
            resource.prlimit(server.pid, resource.RLIMIT_DATA, (SERVER_DATA,) * 2)
            resource.prlimit(server.pid, resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
            said = str(ask(server))
            peak_mb = kilobytes(server.pid, "VmHWM") * KIB / 1e6
            assert peak_mb < most_mb, f"it grew to {peak_mb:.0f} MB, and said {said[:200]!r}"
            return Outcome(said, cpu_seconds(server.pid), f"peak {peak_mb:.0f} MB")

    return Trial(name, expected, run)
