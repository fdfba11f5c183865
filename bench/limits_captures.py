"""Trials of the limits on what a live job may write, and on what a session may be told."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import limits_http
from harness import Job, gputap, query_rows, report
from limits_trial import GIB, MIB, Ask, Outcome, Trial, asking, capped
from measuring import BUILD, GPUTAP

FLOODER = BUILD / "tests" / "harm" / "flooder"
ATTACH = "attach {pid} -d 1h -o saved"
ROTATE = ATTACH + " --trace-rotation 2"
SIEVE = ATTACH + " --slower-than 1ms --stats=false"
WATCH = "watch {pid} -d 20s --step-entry job:step --store saved"


def flooding(name: str, kind: str, count: int, expected: str, command: str, cap_mib: int) -> Trial:
    def run() -> Outcome:
        job = Job([FLOODER, kind, count])
        try:
            job.expect("ready")
            outcome = capped(command.format(pid=job.pid), cap_mib)
        finally:
            job.kill()
        assert outcome.said.endswith("exit 0"), outcome.said
        (saved,) = Path().glob("saved*")
        summary = report(saved)
        losses = "some" if summary["dropped"] else "none"
        outcome.said = (
            f"{summary['events']:,} events, and {losses} dropped: {summary['dropped']:,}."
        )
        outcome.said += f" {summary['note']}"
        if kind == "stacks":
            sql = "SELECT count(function) AS named FROM heap"
            outcome.said += f" {query_rows(saved, sql)[0]['named']:,} have a stack."
        return outcome

    return Trial(name, expected, run)


def flood_trials() -> Iterator[Trial]:
    for what, kind, count, expected, cap_mib in [
        ("streams", "streams", 1_100_000, "dropped: 100,001.", 1024),
        ("threads", "threads", 2_000_000, "dropped: 1,000,000.", 1024),
        ("open spans of three sources", "open_spans", 2_000_000, "dropped: 3,000,000.", 1024),
        ("operators' ends, on 100,000 threads", "stray_ends", 2_000_000, "100,000 events", 1024),
        ("ranges' ends, on 100,000 threads", "stray_ranges", 2_000_000, "100,000 events", 1024),
        ("gaps, on 100,000 threads", "gaps", 2_000_000, "2,000,000 events", 1024),
        ("call sites", "sites", 4_000_000, "4,000,000 events", 1024),
        ("names of 256 KiB", "names", 10_000, "10,000 events", 1024),
        ("shapes", "shapes", 1_000_000, "some dropped", 1024),
        ("steps", "steps", 3_000_000, "2,999,999 events", 2048),
        ("optimizers", "optimizers", 11_000_000, "dropped: 1,000,000.", 2048),
        ("live blocks", "blocks", 10_000_000, "dropped: 1,611,392.", 2048),
        ("driver's blocks that wait", "driver_blocks", 5_000_000, "5,000,000 events", 1024),
        ("unfinished collectives", "collectives", 1_000_000, "some dropped", 1024),
        ("groups", "groups", 1_000_000, "some dropped", 1024),
        ("GPU contexts and streams", "kernels", 1_000_000, "1,000,000 events", 1024),
        ("waits on unknown contexts", "waits", 1_000_000, "1,000,000 events", 1024),
        ("stacks", "stacks", 4_000_000, "2,000,000 have a stack", 1024),
        ("libraries", "libraries", 20_000, "20,000 events", 1024),
        ("parts of a snapshot", "snapshot", 40_000, "some dropped", 1024),
    ]:
        yield flooding(f"Job: {count:,} {what}", kind, count, expected, ATTACH, cap_mib)
    name = "Rotation: 2,000,000 kernels without a launch"
    yield flooding(name, "kernels", 2_000_000, "2,000,000 events", ROTATE, 2048)
    name = "Slow steps: 100,000,000 operators"
    yield flooding(name, "long_steps", 100_000_000, "as many events as may be", SIEVE, 1024)
    for what, kind, count in [
        ("kernels in a burst", "burst", 2_000_000),
        ("marks of 64 optimizers", "light_marks", 100_000_000),
    ]:
        yield flooding(f"Watch: {count:,} {what}", kind, count, "some dropped", WATCH, 1024)


@contextlib.contextmanager
def session() -> Iterator[Any]:
    place = {"GPUTAP_TMPDIR": "."}
    job = Job([GPUTAP, "launch", "sh", "-c", "echo ready; exec cat"], env=place)
    try:
        job.expect("ready")
        (door,) = (path for path in Path().glob("gputap-*/*") if path.is_socket())
        yield SimpleNamespace(pid=job.pid, door=str(door))
        assert "idle" in gputap("sessions", "list", env=os.environ | place).stdout
    finally:
        job.kill()


def call(launched: Any) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(launched.door)
    return connection


def tell(head: bytes, size: int, launched: Any) -> str:
    with call(launched) as connection:
        if limits_http.pour(connection, head, b"\0", size):
            connection.shutdown(socket.SHUT_WR)
        connection.settimeout(60)
        return limits_http.answer(connection)


def keep_silent(count: int, launched: Any) -> object:
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(call(launched)) for _ in range(count)]
        return {limits_http.answer(connection) for connection in connections}


def session_trials() -> Iterator[Trial]:
    start = b"\x01\x01\x00\x00"  # the version, the verb, no signal and no folder
    cases: list[tuple[str, Ask, str]] = [
        ("a message of 4 MiB and more", partial(tell, start, 4 * MIB), limits_http.CUT_OFF),
        ("a message of 1 GiB", partial(tell, start, GIB), limits_http.CUT_OFF),
        ("2^62 words", partial(tell, start + b"\x80" * 8 + b"\x40", MIB), "damaged"),
        ("2 million words", partial(tell, start + b"\x80\x80\x80\x01", 3 * MIB), "damaged"),
        ("500 silent callers", partial(keep_silent, 500), f"{{{limits_http.CUT_OFF!r}}}"),
    ]
    for name, ask, said in cases:
        yield asking(f"Session: {name}", session, ask, said)


def trials() -> Iterator[Trial]:
    yield from flood_trials()
    yield from session_trials()
