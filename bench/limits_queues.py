"""Trials of what waits in the console: requests for a worker, and questions for a node."""

from __future__ import annotations

import contextlib
import resource
import select
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from console import answer_to
from console_agents import SimulatedAgent
from limits_console import console
from limits_trial import GIB, KIB, MIB, Ask, Trial, asking

HISTORY = "nodes/north/trace/history"


def answers(calls: list[Any]) -> object:
    return Counter((answer.status, answer.body[:200]) for answer in map(answer_to, calls))


def behind_a_lock(count: int, method: str, path: str, body: object, server: Any) -> object:
    """Requests that must write, while another program holds the database."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.closing(sqlite3.connect(server.stores.database, 60)) as database:
        database.execute("BEGIN IMMEDIATE")
        calls = [server.admin.send(method, path, body) for _ in range(count)]
        answered = select.poll()
        answered.register(calls[-1].sock, select.POLLIN)
        answered.poll(10_000)
    return answers(calls)


def north(server: Any) -> Any:
    return SimulatedAgent(server.url, server.join_token, "north")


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
    ask = partial(behind_a_lock, 4000, "POST", "tokens", {"name": "a", "role": "viewer"})
    yield asking("Queue: 4,000 requests", roomy, ask, refusal)
    ask = partial(behind_a_lock, 1000, "DELETE", "records/absent", None)
    yield asking("Queue: 1,000 slow requests", roomy, ask, refusal)
    cases: list[tuple[str, Ask, str, int]] = [
        ("200 questions at once", partial(questions, 200), "8 questions wait", 100),
        ("no answer", unanswered, "within 30 s", 100),
        ("8 answers of 32 MiB", partial(answering, 8, blanks(32 * MIB, 32 * MIB)), "(200", 700),
        ("an answer of 33 MiB", partial(answering, 1, blanks(33 * MIB, 33 * MIB)), "be read", 100),
        ("64 GiB that claim 1 MiB", partial(answering, 1, blanks(64 * GIB, MIB)), "be read", 100),
    ]
    for name, relayed, said, most_mb in cases:
        yield asking(f"History: {name}", console, relayed, said, most_mb)
