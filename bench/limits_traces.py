"""Trials of the limits on .tap files and stores."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import limits_tap as tap
import tap_spec
from limits_trial import GIB, MIB, Trial, reading
from tap_spec import DICTIONARY, END, METADATA

READ, DAMAGED = "exit 0", "is damaged in the chunk"
ZSTD_SKIPPABLE = 0x184D2A50
WALL_MS = 1_700_000_000_000


def long_chunk(size: int) -> None:
    """It has one column, of an unknown id. Its checksum is right unless it is huge."""
    is_hollow = size > 64 * MIB
    chunk = tap.chunk(DICTIONARY, {99: bytes(0 if is_hollow else size - 9)})
    header = chunk[:12] + struct.pack("<I", size) + chunk[16 : tap_spec.CHUNK.size]
    Path("input").write_bytes(start := tap.trace())
    index = b"".join(tap_spec.CHUNK.pack(*known) for _, known, _ in tap_spec.chunks("input"))
    end = len(start) + len(header) + size
    with open("input", "r+b") as file:
        file.write(start + header + chunk[len(header) :])
        file.seek(end)
        file.write(tap.chunk(END, {0: index + header, 1: struct.pack("<Q", end)}))


def expanding_column(stored: int, size: int) -> bytes:
    """Zeros, which are records of an unknown tag. zstd skips the frame that pads them."""
    room = ctypes.create_string_buffer(stored)
    used = tap_spec.zstd.ZSTD_compress(room, stored, bytes(size), ctypes.c_size_t(size), 1)
    padding = struct.pack("<II", ZSTD_SKIPPABLE, stored - used - 8).ljust(stored - used, b"\0")
    body = tap.encode(0, size, stored) + room.raw[:used] + padding
    return tap.trace(tap_spec.seal((0, DICTIONARY, 0, 0, 0, 0, 0, 0), body))


def chunks_at(times: Iterable[int], count: int = tap.FULL_CHUNK) -> bytes:
    return tap.trace(*(tap.blank_events(count, time) for time in times))


def deep_sample(depth: int) -> bytes:
    return tap.trace(tap.stack(depth), tap.events(tap.SAMPLE, 1, stack=depth))


def many_threads(count: int, owner_of: Callable[[int], int]) -> bytes:
    owners = [tap.process(number, number) for number in range(owner_of(count - 1) + 1)]
    tracks = [tap.track(number, owner_of(number)) for number in range(count)]
    work = (tap.events(tap.OPERATOR, 1, on=number) for number in range(count))
    return tap.trace(tap.records(METADATA, owners + tracks), *work)


def many_leads(count: int) -> bytes:
    clocks = [tap.record(tap.ANCHOR, 0, 0, 0), tap.record(tap.WALL_LEAD, 2)] * count
    return tap.trace(tap.records(METADATA, clocks), tap.blank_events(1))


def file_trials() -> Iterator[Trial]:
    for size, said in (32 * MIB, READ), (32 * MIB + 1, DAMAGED), (4 * GIB - 1, DAMAGED):
        yield reading(f".tap: a chunk of {size:,} bytes", partial(long_chunk, size), said)
    for stored, size, said in [
        (MIB, 16 * MIB, READ),
        (MIB, 16 * MIB + 2, DAMAGED),
        (8 * MIB, GIB, DAMAGED),
        (100, 25_600, READ),
        (100, 25_602, DAMAGED),
    ]:
        make = partial(expanding_column, stored, size)
        yield reading(f".tap: {stored:,} bytes that expand to {size:,}", make, said)
    for count in (tap.FULL_CHUNK + 1, (1 << 32) - 1):
        yield reading(f".tap: a chunk of {count:,} events", partial(chunks_at, [1], count), DAMAGED)
    for count in (257, 100_000):
        name, make = f".tap: {count:,} full chunks at one time", partial(chunks_at, [1] * count)
        yield reading(name, make, "overlap in time", "stats -r python input", 2048)
    yield reading(".tap: a time of 2^62", partial(chunks_at, [1 << 62]), DAMAGED)
    make = partial(chunks_at, range(400_000), 1)
    yield reading(".tap: more chunks than an index holds", make, '"events": 400000')
    for command in ("report", "export --format folded -o out", "export --format pprof -o out"):
        name = f".tap: a stack of a million frames, {command.split()[-3:][0]}"
        yield reading(name, partial(deep_sample, 1_000_000), READ, f"{command} input")
    for what, owner_of in ("threads", lambda _: 0), ("processes", lambda number: number):
        make = partial(many_threads, 100_000, owner_of)
        yield reading(f".tap: 100,000 {what}", make, '"events": 100000')
    yield reading(".tap: 300,000 wall leads", partial(many_leads, 300_000), '"events": 1')


def store(segments: Iterable[bytes], size: int = 0) -> None:
    Path("input/segments").mkdir(parents=True)
    Path("input/gputap-store").write_text("1\n")
    for number, data in enumerate(segments):
        path = Path(f"input/segments/{WALL_MS + number}.tap")
        path.write_bytes(data)
        os.truncate(path, size or len(data))


def many_steps(count: int) -> None:
    sizes = [min(tap.FULL_CHUNK, count - first) for first in range(0, count, tap.FULL_CHUNK)]
    steps = (tap.events(tap.STEP, size, 1 + time, on=1) for time, size in enumerate(sizes))
    store([tap.trace(tap.records(METADATA, [tap.track(1, kind=2)]), *steps)])


def many_frames(segments: int, depth: int) -> None:
    frames = tap.stack(depth)
    store(tap.trace(frames, name=f"work{number}") for number in range(segments))


def store_trials() -> Iterator[Trial]:
    for count in (1, 1000):
        make = partial(store, [tap.trace()] * count, 4_000_000_001)
        yield reading(f"Store: {4 * count:,} GB and more", make, "over 4 GB")
    for segments, depth in (3, 1_000_001), (30, 1_000_000):
        make = partial(many_frames, segments, depth)
        yield reading(f"Store: {segments * depth:,} frames", make, "over 3000000 different")
    for count in (500_001, 20_000_000):
        make, command = partial(many_steps, count), "stats -r steps input"
        yield reading(f"Store: {count:,} steps", make, "over 500000 steps", command)
    make = partial(store, [tap.trace(tap.events(tap.SAMPLE, 1))] * 30_000)
    yield reading("Store: 30,000 unfinished segments", make, '"events": 30000')


def trials() -> Iterator[Trial]:
    yield from file_trials()
    yield from store_trials()
