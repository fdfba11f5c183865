"""Trials of the limits of `view`, with its SQL, and of the metrics that `watch` serves."""

from __future__ import annotations

import contextlib
import select
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import limits_http
import limits_tap as tap
from harness import PATIENCE, Job, wait_until
from limits_traces import store
from limits_trial import GIB, KIB, MIB, Trial, asking
from serving import Server, answer_of
from watching import scrape, watching

INCIDENT = "1700000000000-slow-1"
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n{}) "
ENDLESS = NUMBERS.format("")
FOREVER = ENDLESS + "SELECT count(*) FROM n"


def write_operators(chunks: int = 1, size: int = 10) -> None:
    operators = (tap.events(tap.OPERATOR, size, 1 + time) for time in range(chunks))
    Path("input").write_bytes(tap.trace(*operators))


def write_incident(size: int) -> None:
    store([tap.trace(tap.events(tap.SAMPLE, 1))])
    Path("input/incidents", INCIDENT).mkdir(parents=True)
    with Path("input/incidents", INCIDENT, "incident.json").open("wb") as file:
        file.truncate(size)


@contextlib.contextmanager
def viewing(write: Callable[[], None] = write_operators) -> Iterator[Any]:
    write()
    with contextlib.ExitStack() as stack:

        def start(*command: object, **options: object) -> Any:
            stack.callback((job := Job(command, **options)).kill)
            return job

        server = Server(start, "input").ready()
        server.pid, server.port = server.job.pid, server.url.port
        yield server
        assert server.get("query", "SELECT 1 one")["rows"] == [{"one": 1}]


def incident(server: Any) -> object:
    return server.ask(f"history/incident?id={INCIDENT}").text


def query(sql: str, server: Any) -> str:
    return str(server.ask("query", sql).text[-1000:])


def waiting_queries(count: int, server: Any) -> str:
    with contextlib.ExitStack() as stack:
        asked = [
            stack.enter_context(contextlib.closing(server.send("query", FOREVER)))
            for _ in range(count)
        ]
        answered = select.select([each.sock for each in asked], [], [], PATIENCE)[0]
        return str(answer_of(next(each for each in asked if each.sock in answered)).text)


def abandoned(sql: str, server: Any) -> str:
    def threads() -> int:
        return len(list(Path(f"/proc/{server.pid}/task").iterdir()))

    with contextlib.closing(server.send("query", sql)):
        wait_until(lambda: threads() > 1)
    wait_until(lambda: threads() == 1, "the query's end")
    return "ended"


def sql_trials() -> Iterator[Trial]:
    def of(name: str, sql: str, expected: str) -> Trial:
        return asking(f"SQL: {name}", viewing, partial(query, sql), expected, 250)

    truncated = '"truncated": true'
    yield of("10,001 rows", NUMBERS.format(" LIMIT 10001") + "SELECT i FROM n", truncated)
    yield of("endless rows", ENDLESS + "SELECT i FROM n", truncated)
    yield of("endless rows of 8 MB", ENDLESS + "SELECT hex(zeroblob(4e6)) FROM n", truncated)
    controls = "SELECT replace(hex(zeroblob(8e6)), '0', char(1))"
    yield of("16 MB that JSON spells in 96", controls, truncated)
    for size in (16 * MIB + 1, 2**31 - 1):
        yield of(f"a value of {size:,} bytes", f"SELECT zeroblob({size})", "too big")
    for count in (9, 2000):
        values = ",".join(["randomblob(16e6)"] * count)
        yield of(f"a row of {16 * count:,} MB", f"SELECT {values}", "out of memory")
    yield of("2,000 columns of one name", "SELECT " + ",".join(["1"] * 2000), '"1_2000"')
    yield of("2,001 columns", "SELECT " + ",".join(["1"] * 2001), "too many columns")
    yield of("500,000 levels", "SELECT " + "(" * 500_000 + "1" + ")" * 500_000, "bad query")
    join = "SELECT count(*) FROM events a CROSS JOIN events b ON a.duration_us = b.duration_us"
    for chunks in (31, 100):
        name = f"SQL: a join of {chunks << 16:,} rows"
        start = partial(viewing, partial(write_operators, chunks, 1 << 16))
        yield asking(name, start, partial(query, join), "rows or more in memory", 250)
    yield asking("SQL: endless, and given up", viewing, partial(abandoned, FOREVER), "ended")
    for count in (257, 500):
        name, ask = f"SQL: {count} queries at once", partial(waiting_queries, count)
        yield asking(name, viewing, ask, "256 requests are waiting")


@contextlib.contextmanager
def serving_metrics() -> Iterator[Any]:
    job = Job([sys.executable, "-c", "input('ready\\n')"])
    try:
        job.expect("ready")
        with watching(job.pid, "--no-probe", "--no-ebpf", "--metrics", 0) as watch:
            port = urlsplit(watch.expect("metrics are at").split()[-1]).port
            yield SimpleNamespace(pid=watch.pid, port=port)
            wait_until(lambda: "gputap_processes 1" in scrape(watch), "the metrics")
    finally:
        job.kill()


def trials() -> Iterator[Trial]:
    yield from limits_http.trials("View", viewing, 64 * KIB, MIB, 512, 700)
    for size in (4 * MIB + 1, 64 * GIB):
        start = partial(viewing, partial(write_incident, size))
        yield asking(f"View: an incident of {size:,} bytes", start, incident, "at most 4 MB")
    yield from sql_trials()
    yield from limits_http.trials("Metrics", serving_metrics, 8 * KIB, 0, 64, 100)
