"""What gputap writes is what docs/internals/format.md says."""

import random
import struct
from collections import Counter

import tap_spec
from harness import ROOT
from traces import KINDS, Trace, training


def test_the_first_file_of_version_1_reads_as_specified():
    found = tap_spec.read(ROOT / "tests" / "traces" / "version1.tap")
    args = {"grid": "[8,1,1]", "loss": 0.125, "micro_batches": -4, "group": "tp \u03b1"}
    texts = ["", *(text for (text,) in found["text"])]
    name, file, line, build_id, offset = found["symbol"][3]
    assert (texts[name], texts[file]) == ("at::native::mm", "libtorch_cpu.so")
    assert (line, texts[build_id], offset) == (0, "9f3a77c1", 0x123456789A)
    assert found["frame"] == [(1, 0), (4, 1)]
    assert found["args"] == [(args,)]
    assert found["host"] == [(0, "node-a"), (1, "node-b")]
    assert found["anchor"] == [(0, 1000, 17 * 10**17), (1, -4000, 17 * 10**17)]
    assert found["process"][-1] == (0, 0, 100, 7, 0, "train", args)
    assert found["device"][-1] == (0, 3, "H100", args)
    assert found["track"][1::2] == [(1, 0, 1, 7, 3, ""), (3, 1, 3, 0, -1, "rdma")]
    assert found["source"][-2:] == [(0, "gpu", 0, "late", 3), (1, "gpu", 2, "none", 0)]
    assert found["window"] == [(1000, 2000, "interrupted")]

    def of(kind, *fields):
        events = [event for event in found["event"] if event["kind"] == KINDS.index(kind)]
        return sorted(tuple(event[field] for field in fields) for event in events)

    assert {event["kind"] for event in found["event"]} == set(range(KINDS.index("gap") + 1))
    assert of("counter", "value", "flags") == [(-(2**63), 0), (0x3FF8 << 48, 8)]
    assert of("flow", "link", "flags") == [(2**64 - 1, 0), (2**64 - 1, 16)]
    assert of("sample", "stack", "value") == [(2, 20_000_000)]
    assert of("allocation", "link", "value") == [(0x7F0000001000, n << 33) for n in (-1, 1)]
    assert of("collective", "start", "end", "link", "value", "args") == [(1400, 1490, 5, 9, 1)]


def test_overlapping_events_in_any_order_read_as_specified():
    chance, trace, written = random.Random(1), Trace(), Counter()
    thread = trace.process().thread(1)
    for _ in range(2000):
        kind, start = chance.choice(KINDS), chance.randrange(-5000, 5000)
        end = start + chance.choice([0, 1, chance.randrange(3000)])
        value = chance.choice([0, chance.randrange(-3, 4), chance.randrange(-(2**63), 2**63)])
        link = chance.choice([0, chance.randrange(5), chance.randrange(2**63)])
        thread.add(kind, None, start, end, value=value, link=link)
        written[KINDS.index(kind), 1000 * start, 1000 * end, value, link] += 1
    events = tap_spec.read(trace.write())["event"]
    fields = ["kind", "start", "end", "value", "link"]
    assert Counter(tuple(event[field] for field in fields) for event in events) == written


def test_the_end_chunk_holds_the_index_and_its_own_offset():
    path = training()
    *others, (offset, header, columns) = tap_spec.chunks(path)
    assert header[1] == tap_spec.END
    assert list(tap_spec.CHUNK.iter_unpack(columns[0])) == [header for _, header, _ in others]
    assert path.read_bytes()[-8:] == struct.pack("<Q", offset)
