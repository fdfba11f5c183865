"""Trials of the limits on what `diagnose` reads: kernel logs, dumps and evidence."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from limits_imports import PICKLE
from limits_trial import Trial, bomb, reading

LOG = "diagnose --json --kernel-log input"
DUMPS = "diagnose --json --flight-recorder input"
HANG = '"verdict": "hang"'
XID = b"[12.5] NVRM: Xid (PCI:0000:3b:00): 79, pid=7, GPU has fallen off the bus."


def many_hosts(count: int) -> bytes:
    return b"".join(b"Jan  1 00:00:00 node%d kernel: %s\n" % (host, XID) for host in range(count))


def log_trials() -> Iterator[Trial]:
    line = partial(bytes, XID.ljust(8193, b"x") + b"\n")
    yield reading("Log: a line of 8,193 bytes", line, '"gpu-fault"', LOG)
    yield reading("Log: a line of 1 GiB", partial(bomb, XID, b"x", 1024, b"\n"), '"gpu-fault"', LOG)
    make = partial(bomb, b"", XID + b"\n", 128)
    yield reading("Log: 1.8 million XIDs", make, '"gpu-fault"', LOG)
    make = partial(bomb, XID + b'\n{"MESSAGE":', b"[", 256)
    yield reading("Log: a journal entry of 256 million levels", make, '"gpu-fault"', LOG)
    for count in (65_537, 1_000_000):
        yield reading(f"Log: {count:,} hosts", partial(many_hosts, count), "more than 65536", LOG)


def dumps(*each: bytes) -> None:
    Path("input").mkdir()
    for rank, data in enumerate(each):
        Path(f"input/trace_{rank}").write_bytes(data)


def dump_bomb(head: bytes, piece: bytes, mebibytes: int, tail: bytes = b"") -> None:
    dumps(bomb(head, piece, mebibytes, tail))


def waiting(group: int, members: Iterable[int], count: int = 1) -> bytes:
    """The dump of a rank with so many unfinished collectives."""
    name = str(group)
    entry = {"process_group": (name, "undefined"), "profiling_name": "nccl:all_reduce"}
    entries = [
        {**entry, "record_id": number, "collective_seq_id": number + 1, "state": "scheduled"}
        for number in range(count)
    ]
    groups = {name: {"name": name, "desc": "undefined", "ranks": str(list(members))}}
    return pickle.dumps({"version": "2.9", "pg_config": groups, "entries": entries})


def dump_trials() -> Iterator[Trial]:
    for size in (129, 8192):
        make = partial(dump_bomb, PICKLE, b"N0", size)
        yield reading(f"Dump: {size:,} MiB unpacked", make, "128 MiB", DUMPS)
    head = b'{"version":"2.9","pg_config":{},"entries":['
    yield reading(
        "Dump: JSON of a million levels", partial(dump_bomb, head, b"[", 1), "depth", DUMPS
    )
    for size, said in (
        (15, "names no operation"),
        (16, "8 million values"),
        (127, "8 million values"),
    ):
        name, make = (
            f"Dump: {size} MiB of JSON's empty objects",
            partial(dump_bomb, head, b"{}, ", size, b"{}]}"),
        )
        yield reading(name, make, said, DUMPS, 2048)
    yield reading(
        "Dump: 500,000 unfinished", lambda: dumps(waiting(0, [0, 1], 500_000)), HANG, DUMPS
    )


def all_wait(ranks: int, members_for: Callable[[int], Iterable[int]]) -> None:
    """Each in a group of its own."""
    dumps(*(waiting(1 + rank, members_for(rank)) for rank in range(ranks)))


def evidence_trials() -> Iterator[Trial]:
    """Dumps become evidence before they are judged."""
    for count in ((1 << 20) + 1, 9_000_000):
        make = partial(all_wait, 1, partial(lambda size, _: range(size), count))
        yield reading(f"Evidence: a group of {count:,} ranks", make, HANG, DUMPS)
    make = partial(all_wait, 3000, lambda _: range(3000))
    yield reading("Evidence: 9 million waits for a rank", make, "too many different", DUMPS)
    for count in (257, 20_000):
        make = partial(all_wait, count, lambda rank: (rank, rank + 1))
        yield reading(f"Evidence: a chain of {count:,} waits", make, HANG, DUMPS)


def trials() -> Iterator[Trial]:
    yield from log_trials()
    yield from dump_trials()
    yield from evidence_trials()
