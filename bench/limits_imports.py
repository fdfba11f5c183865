"""Trials of the limits on other tools' traces and snapshots."""

from __future__ import annotations

import contextlib
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial

from limits_trial import MIB, Trial, bomb, reading

PICKLE = b"\x80\x04"
EVENT = b'{"ph":"X","ts":1,"dur":1,"pid":1,"name":"a",'
OPERATOR = EVENT + b'"cat":"cpu_op","tid":1,"args":{'


def trace(events: Iterable[bytes]) -> bytes:
    return b'{"traceEvents":[' + b",\n".join([OPERATOR + b"}}", *events]) + b"]}"


def long_entry(mebibytes: int) -> bytes:
    return bomb(trace([OPERATOR + b'"text":"'])[:-2], b"x", mebibytes, b'"}}]}')


def deep_entry(levels: int) -> bytes:
    return trace([OPERATOR + b'"a":' + b"[" * levels + b"]" * levels + b"}}"])


def wide_entry(count: int) -> bytes:
    return trace([OPERATOR + b",".join(b'"k%d":1' % number for number in range(count)) + b"}}"])


def numbered(event: bytes, count: int) -> bytes:
    return trace(event % number for number in range(count))


def json_trials() -> Iterator[Trial]:
    for size in (9, 256):
        yield reading(f"JSON: an entry of {size} MiB", partial(long_entry, size), "unreadable")
    for count in (65, 1_000_000):
        yield reading(f"JSON: {count:,} levels", partial(deep_entry, count), "unreadable")
    for count in (257, 500_000):
        yield reading(f"JSON: {count:,} arguments", partial(wide_entry, count), "too_many_args")
    make = partial(numbered, OPERATOR + b'"a":"%d' + b"x" * 16000 + b'"}}', 12_000)
    yield reading("JSON: 192 MB of distinct arguments", make, "too_many_args")
    for count in (10_001, 100_000):
        make = partial(numbered, EVENT + b'"tid":1,"cat":"c%d"}', count)
        yield reading(f"JSON: {count:,} categories", make, "over 10000 categories")
    for count in (100_001, 1_000_000):
        make = partial(numbered, EVENT + b'"cat":"cpu_op","tid":%d}', count)
        yield reading(f"JSON: {count:,} threads", make, "over 100000 threads")


def many_entries() -> bytes:
    return pickle.dumps({"segments": [], "device_traces": [[None] * 100_000] * 250})


def shared_references() -> bytes:
    shared: list[object] = []
    for _ in range(60):
        shared = [shared] * 9
    return pickle.dumps(shared)


def pickle_trials() -> Iterator[Trial]:
    make = partial(bomb, PICKLE, b"N0", 8192)
    yield reading("Pickle: 8 GiB unpacked", make, "1 GiB", cap_mib=3072)
    make = partial(bomb, PICKLE + b"]", b"(" + b"]" * (MIB - 2) + b"e", 500, b".")
    yield reading("Pickle: 500 million values", make, "4 GiB", cap_mib=8192)
    for what, code in ("values", b"N"), ("marks", b"("):
        make = partial(bomb, PICKLE, code, 64)
        yield reading(f"Pickle: 64 million loose {what}", make, f"16 million {what}")
    for levels in (65, 4_000_000):
        make = partial(bytes, PICKLE + b")" + b"\x85" * levels + b".")
        yield reading(f"Pickle: {levels:,} levels", make, "64 deep")
    yield reading("Pickle: 25 million entries", many_entries, "20 million entries")
    yield reading("Pickle: 9^60 values by reference", shared_references, "shared references")
    for bits in (65, 8_000_000):
        make = partial(pickle.dumps, 1 << bits - 1)
        yield reading(f"Pickle: an integer of {bits:,} bits", make, "64 bits")


STRINGS = "CREATE TABLE StringIds (id, value);"
RANGES = "CREATE TABLE NVTX_EVENTS (start, end, eventType, globalTid, text, textId);"


def counting(count: int) -> str:
    return f"WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {count})"


def database(script: str) -> None:
    with contextlib.closing(sqlite3.connect("input")) as connection:
        connection.executescript(script)


def ranges(count: int, thread: str, text: str = "'a', NULL") -> str:
    row = f"i, i + 1, 59, {thread}, {text}"
    return f"{RANGES} INSERT INTO NVTX_EVENTS {counting(count)} SELECT {row} FROM n;"


def devices(streams: int, gpus: int, name: str) -> str:
    kernels = f"{counting(streams)} SELECT i AS start, i + 1 AS end, i AS streamId FROM n"
    return (
        f"{STRINGS} CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS {kernels};"
        f"CREATE TABLE TARGET_INFO_GPU AS {counting(gpus)} SELECT 0 AS id, {name} AS name FROM n;"
    )


def nsys_trials() -> Iterator[Trial]:
    one_range, long_text = ranges(1, "1"), "hex(zeroblob(%d))"
    numbers = (
        f"CREATE TABLE StringIds (id); INSERT INTO StringIds {counting(100_000)} SELECT i FROM n;"
    )
    added = numbers + "ALTER TABLE StringIds ADD value "
    named = STRINGS + f"INSERT INTO StringIds VALUES (1, {long_text % (MIB // 2)});"
    inflated = "far more than it holds"
    endless = f"CREATE VIEW PROCESSES AS {counting(-1)} SELECT i FROM n;"
    for what, script, said in [
        ("an endless view", STRINGS + one_range + endless, '"events": 1,'),
        ("a text of 128 MiB", STRINGS + ranges(1, "1", f"{long_text % (64 * MIB)}, 0"), "exit 0"),
        (
            "100 GB of computed texts",
            f"{added} AS ({long_text % (MIB // 2)});{one_range}",
            inflated,
        ),
        ("100 GB of default texts", f"{added} DEFAULT '{'x' * MIB}';{one_range}", inflated),
        ("a million ranges of one 1 MiB name", named + ranges(1_000_000, "1", "NULL, 1"), inflated),
        ("1,024 GPUs of one id, 99,000 streams", devices(99_000, 1024, long_text % 999), "exit 0"),
        ("100,000 processes", STRINGS + ranges(100_000, "i << 24"), '"events": 100000,'),
        ("a million threads", STRINGS + ranges(1_000_000, "i"), "over 100000 threads"),
        ("a million processes", STRINGS + ranges(1_000_000, "i << 24"), "over 100000 threads"),
    ]:
        yield reading(f"Nsight: {what}", partial(database, script), said)


def trials() -> Iterator[Trial]:
    yield from json_trials()
    yield from pickle_trials()
    yield from nsys_trials()
