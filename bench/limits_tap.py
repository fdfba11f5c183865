""".tap files that gputap would never write, for limits.py; see docs/internals/format.md."""

from __future__ import annotations

from collections.abc import Iterable

import tap_spec
from tap_spec import DICTIONARY, EVENTS, METADATA

FULL_CHUNK = 1 << 16
RECORDS_PER_CHUNK = 100_000
TEXT, SYMBOL, FRAME = 1, 2, 3
HOST, ANCHOR, PROCESS, TRACK, WINDOW, WALL_LEAD = 1, 2, 3, 5, 7, 11
KIND, NAME, STACK, VALUE = 5, 7, 9, 11
OPERATOR, STEP, SAMPLE = 4, 6, 17


def encode(*fields: int | str) -> bytes:
    return b"".join(
        tap_spec.encode_uint(field) if isinstance(field, int) else field.encode() + b"\0"
        for field in fields
    )


def record(tag: int, *fields: int | str) -> bytes:
    body = encode(*fields)
    return encode(tag, len(body)) + body


def chunk(kind: int, columns: dict[int, bytes], *rest: int) -> bytes:
    return bytes(tap_spec.encode_chunk((0, kind, 0, *(rest or (0,) * 5)), columns))


def records(kind: int, each: Iterable[bytes]) -> bytes:
    listed = list(each)
    return b"".join(
        chunk(kind, {0: b"".join(listed[first : first + RECORDS_PER_CHUNK])})
        for first in range(0, len(listed), RECORDS_PER_CHUNK)
    )


def process(number: int, rank: int = 0) -> bytes:
    return record(PROCESS, number, 0, 2 * number + 2, 1, 2 * rank, "job", 0)


def track(number: int, owner: int = 0, kind: int = 0) -> bytes:
    return record(TRACK, number, owner, kind, 2 * number + 2, 1, "main")


def events(kind: int, count: int, time: int = 1, on: int = 0, stack: int = 0) -> bytes:
    """All alike, and at one instant."""
    numbers = {KIND: kind, NAME: 1, STACK: stack}
    columns = {column: encode(number) * count for column, number in numbers.items() if number}
    if kind == SAMPLE:
        columns[VALUE] = encode(2000) + encode(1) * (count - 1)
    return chunk(EVENTS, columns, on, count, 1 << kind, time, time)


def blank_events(count: int, time: int = 1) -> bytes:
    """Python calls without a name or a length, in 48 bytes."""
    return chunk(EVENTS, {}, 0, count, 1, time, time)


def stack(depth: int) -> bytes:
    return records(DICTIONARY, (record(FRAME, 1, caller) for caller in range(depth)))


def trace(*chunks: bytes, name: str = "work") -> bytes:
    """With a host, its clock, a process, its thread, and one symbol."""
    names = records(DICTIONARY, [record(TEXT, name), record(SYMBOL, 1, 0, 0, 0, 0)])
    anchor = record(ANCHOR, 0, 0, 2 * 1_700_000_000 * 10**9)
    window = record(WINDOW, 0, 2 * 10**6, "")
    places = records(METADATA, [record(HOST, 0, "node"), anchor, window, process(0), track(0)])
    return b"".join([tap_spec.HEADER, names, places, *chunks])
