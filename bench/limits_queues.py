"""Trials of what waits in the console: requests for a worker, and questions for a node."""

from __future__ import annotations

import contextlib
import select
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from console import answer_to
from console_agents import SimulatedAgent
from console_records import profile
from limits_console import console
from limits_trial import GIB, KIB, MIB, Ask, Trial, asking
from measuring import raise_file_limit

HISTORY = "nodes/north/trace/history"
TOKEN = {"name": "a", "role": "viewer"}

Request = tuple[str, str, object]  # a method, a path and a body


def answers(calls: list[Any]) -> object:
    return Counter((answer.status, answer.body[:200]) for answer in map(answer_to, calls))


@contextlib.contextmanager
def locked(server: Any) -> Iterator[None]:
    """Another program holds the database."""
    with contextlib.closing(sqlite3.connect(server.stores.database, 60)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def behind_a_lock(server: Any, client: Any, count: int, request: Request) -> object:
    """Requests that must write."""
    raise_file_limit()
    with locked(server):
        calls = [client.send(*request) for _ in range(count)]
        answered = select.poll()
        answered.register(calls[-1].sock, select.POLLIN)
        answered.poll(10_000)
    return answers(calls)


def as_admin(count: int, request: Request, server: Any) -> object:
    return behind_a_lock(server, server.admin, count, request)


def north(server: Any) -> Any:
    return SimulatedAgent(server.url, server.join_token, "north")


def reports(count: int, size: int, server: Any) -> object:
    node = server.with_token(north(server).token)
    return behind_a_lock(server, node, count, ("POST", "agent/report", b"{}".ljust(size)))


def parts(count: int, size: int, server: Any) -> object:
    agent = north(server)
    server.admin.post("records", profile(nodes=["north"]))
    request = ("PUT", f"agent/tasks/{agent.take()['id']}/parts/0", bytes(size))
    return behind_a_lock(server, server.with_token(agent.token), count, request)


def crowding_out(rounds: int, server: Any) -> object:
    """Requests of 4 MiB that wait for a worker lose their connections to newer ones."""
    node = server.with_token(north(server).token)
    with locked(server), contextlib.ExitStack() as stack:
        for path, body in [("report", {})] * 8 + [("stalls", bytes(4 * MIB))] * rounds:
            stack.callback(node.send("POST", f"agent/{path}", body).close)
    return list(server.metrics())


def questions(count: int, server: Any) -> object:
    north(server)
    return answers([server.admin.send("GET", HISTORY) for _ in range(count)])


def unanswered(server: Any) -> object:
    agent, call = north(server), server.admin.send("GET", HISTORY)
    agent.take()
    time.sleep(25)
    return answers([call])


def blanks(size: int, stated: int) -> bytes:
    """A zstd frame of blocks that each repeat one byte."""
    head = b"\x28\xb5\x2f\xfd\xc0\x58" + stated.to_bytes(8, "little")
    block, last = ((128 * KIB << 3 | flags).to_bytes(3, "little") + b" " for flags in (2, 3))
    return head + block * (size // (128 * KIB) - 1) + last


def answering(count: int, frame: bytes, server: Any) -> object:
    agent = north(server)
    calls = [server.admin.send("GET", HISTORY) for _ in range(count)]
    while len(agent.running) < count:
        agent.poll(1)
    for task in agent.running:
        agent.ask("PUT", f"history/{task}?status=200", frame, 204)
    return answers(calls)


def trials() -> Iterator[Trial]:
    roomy = partial(console, "--max-connections", "5000")
    refusal = "too many requests are waiting"
    ask = partial(as_admin, 4000, ("POST", "tokens", TOKEN))
    yield asking("Queue: 4,000 requests", roomy, ask, refusal)
    ask = partial(as_admin, 1000, ("DELETE", "records/absent", None))
    yield asking("Queue: 1,000 slow requests", roomy, ask, refusal)
    vast = partial(console, "--max-connections", "18000")
    for send, size in product((reports, parts), (2, 60_000)):
        ask = partial(send, 17_000, size)
        yield asking(f"Queue: 17,000 {send.__name__} of {size:,} bytes", vast, ask, refusal, 600)
    tight = partial(console, "--max-connections", "8")
    ask = partial(crowding_out, 500)
    yield asking("Queue: 500 stalls whose connections go", tight, ask, 'status="503"', 500)
    cases: list[tuple[str, Ask, str, int]] = [
        ("200 questions at once", partial(questions, 200), "8 questions wait", 100),
        ("no answer", unanswered, "within 30 s", 100),
        ("8 answers of 32 MiB", partial(answering, 8, blanks(32 * MIB, 32 * MIB)), "(200", 700),
        ("an answer of 33 MiB", partial(answering, 1, blanks(33 * MIB, 33 * MIB)), "be read", 100),
        ("64 GiB that claim 1 MiB", partial(answering, 1, blanks(64 * GIB, MIB)), "be read", 100),
    ]
    for name, relayed, said, most_mb in cases:
        yield asking(f"History: {name}", console, relayed, said, most_mb)
