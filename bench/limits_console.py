"""Trials of the limits of the console's server, and of what its agent takes from a server."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import limits_http
import limits_tap as tap
from console import serving
from console_agents import SimulatedAgent, hosting, parts_of
from console_nodes import Nodes
from console_records import await_end, profile
from harness import wait_until
from limits_trial import GIB, KIB, MIB, Trial, asking, reading
from limits_viewing import ENDLESS, FOREVER
from scripted_console import ScriptedConsole
from tap_spec import DICTIONARY

CONNECTIONS = 1000


@contextlib.contextmanager
def console(*flags: str) -> Iterator[Any]:
    with serving("sqlite", Path.cwd(), "--max-connections", str(CONNECTIONS), *flags) as server:
        server.pid = server.job.pid
        yield server
        server.anonymous.get("/healthz")


def post(path: str, body: object, server: Any) -> str:
    answer = server.admin.ask("POST", path, body)
    return f"{answer.status} {answer.body}"


def empty_objects(size: int) -> bytes:
    """The most memory for each byte."""
    return b'{"a":[' + b"{}," * (size // 3 - 4) + b"{}]}"


def at_once(count: int, path: str, body: object, server: Any) -> str:
    with ThreadPoolExecutor(count) as pool:
        return str(set(pool.map(lambda _: post(path, body, server), range(count))))


def request_trials() -> Iterator[Trial]:
    for size in (MIB + 1, 4 * MIB):
        ask = partial(post, "records", b"{}".ljust(size))
        yield asking(f"Console: JSON of {size:,} bytes", console, ask, "at most 1 MiB")
    for levels in (2049, MIB):
        ask = partial(post, "records", b"[" * levels)
        yield asking(f"Console: JSON of {levels:,} levels", console, ask, "depth")
    ask = partial(at_once, 64, "records", empty_objects(MIB))
    yield asking("Console: 64 bodies of 350,000 values at once", console, ask, "400", 700)
    for count in (4097, 100_000):
        ask = partial(post, "records", profile(nodes=[f"{number}" for number in range(count)]))
        yield asking(f"Console: a target of {count:,} nodes", console, ask, "4096")
    for size in (4 * GIB + 1, 1 << 62):
        ask = partial(post, "uploads", {"name": "a", "bytes": size})
        yield asking(f"Console: an upload of {size:,} bytes", console, ask, "1 to 4294967296")
    ask = partial(at_once, 500, "uploads", {"name": "a", "bytes": 1})
    yield asking("Console: 500 records under way", console, ask, "100 records are under way")


def statuses(token: str | None, server: Any) -> object:
    client = server.with_token(token or server.admin_token)
    return Counter(client.ask("GET", "nodes").status for _ in range(2000))


def silence(server: Any) -> str:
    with limits_http.connect(server) as connection:
        connection.sendall(limits_http.GET)
        return limits_http.answer(connection)


def too_many_parts(server: Any) -> object:
    record = server.admin.post("uploads", {"name": "a", "bytes": 1})["id"]
    part = bytes(4 * MIB)
    return server.admin.put(f"uploads/{record}/parts/2", part, 413)


def crowded_node(server: Any) -> object:
    lists = {name: [{"name": "a"}] * 20_000 for name in ("gpus", "pods", "processes")}
    labels = {f"{number}": "" for number in range(10_000)}
    SimulatedAgent(server.url, server.join_token, "north", labels=labels, **lists)
    return server.admin.get("nodes/north")["reasons"]


def huge_stalls(count: int, server: Any) -> object:
    node, body = SimulatedAgent(server.url, server.join_token, "north"), empty_objects(4 * MIB)
    with ThreadPoolExecutor(count) as pool:
        return set(pool.map(lambda _: node.ask("POST", "stalls", body, 400)["error"], range(count)))


def wide_job(nodes: int, server: Any) -> str:
    for number in range(nodes):
        pod = hosting(f"ml/train-{number}")
        SimulatedAgent(server.url, server.join_token, f"node-{number}", **pod)
    return post("records", profile(job="train"), server)


def fleet_trials() -> Iterator[Trial]:
    slow = partial(console, "--rate-limit", "10")
    yield asking("Console: 2,000 requests at 10 a second", slow, partial(statuses, None), "429:")
    yield asking("Console: 2,000 wrong tokens", console, partial(statuses, "wrong" * 8), "429:")
    hasty = partial(console, "--request-timeout", "1s")
    yield asking("Console: half a request", hasty, silence, limits_http.CUT_OFF)
    small = partial(console, "--max-upload", "8MiB")
    yield asking("Console: a part beyond --max-upload", small, too_many_parts, "error")
    yield asking("Console: a node of 20,000 GPUs, pods, processes", console, crowded_node, "limit")
    ask = partial(huge_stalls, 16)
    yield asking("Console: 16 stalls of 1.4 million values", console, ask, "100000 values", 300)
    patient = partial(console, "--lease", "10m")
    yield asking("Console: a job on 2,049 nodes", patient, partial(wide_job, 2049), "2048 or fewer")
    command = "server --listen 127.0.0.1:0 --data data --admin-token-file /dev/zero"
    yield reading("Console: an endless token file", lambda: None, "holds no token", command)


def upload(data: bytes, server: Any) -> Any:
    record = server.admin.post("uploads", {"name": "a.tap", "bytes": len(data)})
    for number, part in enumerate(parts := parts_of(data)):
        server.admin.put(f"uploads/{record['id']}/parts/{number}", part)
    server.admin.post(f"uploads/{record['id']}/finish", {"parts": len(parts)})
    return await_end(server, record)


def upload_frames(chunks: int, server: Any) -> Any:
    frames = tap.chunk(DICTIONARY, {0: tap.record(tap.FRAME, 0, 0) * 4_000_000})
    return upload(tap.trace(frames * chunks), server)


def queries(count: int, sql: str, server: Any) -> object:
    record = upload(tap.trace(tap.events(tap.OPERATOR, 1)), server)
    return at_once(count, f"records/{record['id']}/trace/query", sql.encode(), server)


def reader_trials() -> Iterator[Trial]:
    for flag, said in ("--reader-memory", "over 50 MB of memory"), ("--cache-size", "cache-size"):
        start = partial(console, flag, "50MB")
        yield asking(f"Console: a trace beyond {flag}", start, partial(upload_frames, 4), said)
    for name, count, sql, said in [
        ("SQL of 128 KiB and more", 1, "SELECT 1".ljust(128 * KIB + 1), "400"),
        ("SQL with endless rows", 1, ENDLESS + "SELECT i FROM n", '"truncated": true'),
        ("20 endless queries", 20, FOREVER, "409"),
    ]:
        yield asking(f"Console: {name}", console, partial(queries, count, sql), said)


class OneAnswer(ScriptedConsole):  # type: ignore[misc]
    """Answers the next poll with `once`."""

    once: bytes | None = None

    def answer(self, path: list[str], query: dict[str, list[str]], body: bytes) -> Any:
        if path != ["tasks"]:
            return super().answer(path, query, body)
        once, self.once = self.once, None
        return (200, once) if once else super().answer(path, {**query, "wait": ["0"]}, body)


@contextlib.contextmanager
def agent() -> Iterator[Any]:
    with contextlib.closing(OneAnswer()) as server, Nodes(Path.cwd(), server.url, "join") as nodes:
        running = nodes.north.start_agent()
        yield SimpleNamespace(pid=running.host_pid, server=server, node=nodes.north)
        server.offer("last", {})
        assert server.result("last")["status"] == "failed"


def answering(piece: bytes, size: int, north: Any) -> object:
    north.server.once = b"[" + piece * (size // len(piece)) + b"1]"
    wait_until(lambda: "cannot ask for tasks" in north.node.log(), "the agent's complaint")
    return north.node.log()


def agent_trials() -> Iterator[Trial]:
    for name, piece, size, said in [
        ("an answer of 64 MiB and more", b" ", 64 * MIB, "too large"),
        ("an answer of 512 MiB", b" ", 512 * MIB, "too large"),
        ("an answer of 200,000 levels", b"[", 200_000, "not JSON"),
        ("an answer of 250,001 values", b"1,", 500_000, "over 250000 values"),
        ("an answer of 20 million objects", b"{},", 60_000_000, "over 250000 values"),
    ]:
        yield asking(f"Agent: {name}", agent, partial(answering, piece, size), said, 300)


def trials() -> Iterator[Trial]:
    body = 4 * MIB + 32 * KIB  # what is less gets the server's own words
    yield from limits_http.trials("Console", console, 32 * KIB, body, CONNECTIONS, 200)
    yield from request_trials()
    yield from fleet_trials()
    yield from reader_trials()
    if os.geteuid() == 0:  # for its namespaces
        yield from agent_trials()
