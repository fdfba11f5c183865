"""Files that pass each documented limit, read under a cap on memory and CPU time.

docs/safety.md has the results. Exits with 1 unless each is refused or repaired for its own reason.
"""

from __future__ import annotations

import gzip
import os
import pickle
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from harness import GPUTAP

MIB = 1 << 20
CPU_SECONDS = 60
PICKLE = b"\x80\x04"
EVENT = b'{"ph":"X","ts":1,"dur":1,"pid":1,"name":"a",'
OPERATOR = EVENT + b'"cat":"cpu_op","tid":1,"args":{'


@dataclass
class Case:
    name: str
    data: bytes
    expected: str
    cap_mib: int = 1024  # of address space
    command: tuple[str, ...] = ("report", "--json")


def bomb(head: bytes, piece: bytes, mebibytes: int, tail: bytes = b"") -> bytes:
    member = gzip.compress(piece * (MIB // len(piece)))
    return gzip.compress(head) + member * mebibytes + gzip.compress(tail)


def trace(events: Iterable[bytes]) -> bytes:
    return b'{"traceEvents":[' + b",\n".join([OPERATOR + b"}}", *events]) + b"]}"


def json_cases() -> Iterator[Case]:
    head = trace([OPERATOR + b'"text":"'])[:-2]
    yield Case("JSON: an entry of 256 MiB", bomb(head, b"x", 256, b'"}}]}'), "unreadable")
    deep = OPERATOR + b'"a":' + b"[" * MIB + b"]" * MIB + b"}}"
    yield Case("JSON: a million levels", trace([deep]), "unreadable")
    keys = b",".join(b'"k%d":1' % number for number in range(500_000))
    yield Case("JSON: 500,000 arguments", trace([OPERATOR + keys + b"}}"]), "too_many_args")
    distinct = (OPERATOR + b'"a":"%d%s"}}' % (number, b"x" * 16000) for number in range(12_000))
    yield Case("JSON: 192 MB of distinct arguments", trace(distinct), "too_many_args")
    categories = (EVENT + b'"tid":1,"cat":"c%d"}' % number for number in range(100_000))
    yield Case("JSON: 100,000 categories", trace(categories), "over 10000 categories")
    threads = (EVENT + b'"cat":"cpu_op","tid":%d}' % number for number in range(200_000))
    yield Case("JSON: 200,000 threads", trace(threads), "over 100000 threads")


def pickle_cases() -> Iterator[Case]:
    yield Case("Pickle: 8 GiB unpacked", bomb(PICKLE, b"N0", 8192), "1 GiB", 3072)
    lists = b"(" + b"]" * (MIB - 2) + b"e"
    yield Case("Pickle: 500 million values", bomb(PICKLE + b"]", lists, 500, b"."), "4 GiB", 8192)
    yield Case("Pickle: 64 million loose values", bomb(PICKLE, b"N", 64), "16 million values")
    yield Case("Pickle: 64 million open marks", bomb(PICKLE, b"(", 64), "16 million marks")
    yield Case("Pickle: 4 million levels", bomb(PICKLE + b")", b"\x85", 4, b"."), "64 deep")
    history: list[object] = [None] * 100_000
    entries = pickle.dumps({"segments": [], "device_traces": [history] * 250})
    yield Case("Pickle: 25 million entries", entries, "20 million entries")
    shared: list[object] = []
    for _ in range(60):
        shared = [shared] * 9
    yield Case("Pickle: 9^60 values by reference", pickle.dumps(shared), "shared references")
    yield Case("Pickle: an integer of 8 million bits", pickle.dumps(1 << 8 * MIB), "64 bits")


def cases() -> Iterator[Case]:
    yield from json_cases()
    yield from pickle_cases()
    diagnose = ("diagnose", "--flight-recorder")
    yield Case("Dump: 8 GiB unpacked", bomb(PICKLE, b"N0", 8192), "128 MiB", command=diagnose)


def holds(case: Case, folder: Path) -> bool:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (case.cap_mib * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)

    path = folder / "input"
    path.write_bytes(case.data)
    before = os.times()
    done = subprocess.run(
        [GPUTAP, *case.command, path], capture_output=True, text=True, preexec_fn=cap
    )
    after = os.times()
    seconds = after.children_user + after.children_system
    seconds -= before.children_user + before.children_system
    is_met = done.returncode in (0, 1) and case.expected in done.stdout + done.stderr
    verdict = "ok" if is_met else f"FAILED with status {done.returncode}: {done.stderr.strip()}"
    print(f"{case.name:38} {seconds:5.1f} s under {case.cap_mib:4} MiB  {verdict}", flush=True)
    return is_met


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        return sum(not holds(case, Path(folder)) for case in cases()) > 0


if __name__ == "__main__":
    sys.exit(main())
