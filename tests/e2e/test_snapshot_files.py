"""Reading, reporting on and exporting PyTorch's memory snapshots."""

import collections
import gzip
import json
import os
import pickle
import random
import subprocess
from pathlib import Path

import pytest
from harness import gputap, public_data, python, query_rows, report, stats, torches

MIB = 1 << 20
PUBLIC = {  # segments, reserved and allocated, from SOURCES.md
    "cross-entropy-liger": (2, 264241152, 262152704),
    "cross-entropy-vanilla": (5, 1050673152, 524296704),
    "transformer-training": (377, 7235174400, 6816891392),
}
USED, FREE, PENDING = "active_allocated", "inactive", "active_pending_free"


def frames(function):
    return [
        {"name": "at::empty(long)", "filename": "??", "line": 0},
        {"name": "linear", "filename": "/lib/site-packages/torch/nn/functional.py", "line": 9},
        {"name": function, "filename": "/job/train.py", "line": 42},
    ]


def segment(index, blocks, function="keep", **fields):
    """`blocks` are (MiB, state)."""
    start = address = (1 << 46) + (index << 32)
    listed = []
    for size, state in blocks:
        size = int(size * MIB)
        stack = [] if state == FREE else frames(function)
        listed.append(
            dict(address=address, size=size, requested_size=size - 8, state=state, frames=stack)
        )
        address += size
    return {
        "device": 0,
        "address": start,
        "total_size": address - start,
        "allocated_size": sum(block["size"] for block in listed if block["state"] == USED),
        "stream": 0,
        "segment_type": "large",
        "segment_pool_id": (0, 0),
        "is_expandable": False,
        "frames": [],
        "blocks": listed,
        **fields,
    }


def action(name, size, time_us, **fields):
    place = {} if name == "oom" else {"addr": 1 << 46}
    stack = frames("attend")
    return dict(action=name, size=size * MIB, time_us=time_us, frames=stack, **place, **fields)


def snapshot(segments, *histories, **settings):
    return {
        "segments": segments,
        "device_traces": [*histories] or [[]],
        "allocator_settings": settings,
        "external_annotations": [],
    }


def save(data, name="memory.pickle", protocol=4):
    Path(name).write_bytes(data if isinstance(data, bytes) else pickle.dumps(data, protocol))
    return name


def round_trip(path):
    gputap("export", path, "--format", "snapshot", "-fo", "out.pickle")
    return pickle.loads(Path("out.pickle").read_bytes())


def findings(path):
    return json.loads(gputap("analyze", path, "--json").stdout)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_snapshot(name):
    path = public_data(f"snapshots/{name}.pickle")
    packed = save(gzip.compress(path.read_bytes(), 1), "packed.pickle.gz")
    gputap("import", packed, "-o", "trace.tap")
    (heap,) = stats("trace.tap", "fragmentation")
    assert (heap["segments"], heap["reserved_bytes"], heap["allocated_bytes"]) == PUBLIC[name]
    assert sum(row["bytes"] for row in stats("trace.tap", "block_stacks")) == PUBLIC[name][2]
    (device,) = stats(path, "memory")
    assert (device["reserved_bytes"], device["allocated_bytes"]) == PUBLIC[name][1:]
    assert findings(path) == []
    assert round_trip("trace.tap") == pickle.loads(path.read_bytes())


MIXED = snapshot(
    [
        segment(0, [(4, USED), (6, FREE), (2, PENDING), (8, FREE)]),
        segment(1, [(30, FREE)]),
        segment(2, [(1, USED), (49, FREE)], "replay", segment_pool_id=(1, 0)),
        segment(3, [(10, USED), (70, FREE)], is_expandable=True),
        segment(4, [(2, USED)], device=1),
    ],
    [action("alloc", 4, 1000, stream=0), action("segment_free", 20, 3000)],
    [],
)


def test_free_memory_is_divided_by_what_holds_it():
    first, second = stats(save(MIXED), "fragmentation")
    figures = [
        "reserved",
        "allocated",
        "pending",
        "stranded",
        "releasable",
        "pooled",
        "largest_free",
    ]
    assert [first[f"{name}_bytes"] / MIB for name in figures] == [180, 15, 2, 24, 90, 49, 70]
    assert first["requested_bytes"] == 15 * MIB - 3 * 8
    assert (second["device"], second["reserved_bytes"], second["fragmentation"]) == (1, 2 * MIB, 0)

    stacks = [row for row in stats("memory.pickle", "block_stacks") if row["device"] == 0]
    assert [
        (row["location"], row["bytes"] / MIB, row["stranded_bytes"] / MIB) for row in stacks
    ] == [
        ("/job/train.py:42 in keep", 16, 24),
        ("/job/train.py:42 in replay", 1, 0),
    ]
    assert [frame["name"] for frame in stacks[0]["frames"]] == ["linear", "keep"]
    blocks = [row for row in stats("memory.pickle", "blocks") if row["segment"] == hex(1 << 46)]
    assert [((int(row["address"], 16) % (1 << 46)) / MIB, row["state"]) for row in blocks] == [
        (12, "free"),
        (4, "free"),
        (0, "allocated"),
        (10, "pending"),
    ]


def test_history_gives_totals_and_holders_worked_out_backwards():
    names = ["segment_alloc", "alloc", "free_requested", "free_completed", "alloc"]
    history = [action(*each) for each in zip(names, [20, 16, 16, 16, 4], range(5), strict=True)]
    save(snapshot([segment(0, [(4, USED), (16, FREE)]), segment(1, [(30, USED)])], history))
    (device,) = stats("memory.pickle", "memory")
    figures = ["allocated_bytes", "reserved_bytes", "peak_allocated_bytes"]
    assert [device[name] / MIB for name in figures] == [34, 50, 46]
    earlier, holder = stats("memory.pickle", "memory_holders")
    assert (earlier["at_peak_bytes"], holder["at_peak_bytes"]) == (30 * MIB, 16 * MIB)
    assert holder["location"] == holder["stack"].splitlines()[1] == "/job/train.py:42 in attend"


def test_block_without_python_frames_is_named_by_its_backward_node():
    names = ["at::empty(long)", "torch::autograd::AccumulateGrad::apply(std::vector<T>&&)", "clone"]
    data = segment(0, [(2, USED)])
    data["blocks"][0]["frames"] = [{"name": name, "filename": "??", "line": 0} for name in names]
    (row,) = stats(save([data]), "block_stacks")
    assert row["location"] == "torch::autograd::AccumulateGrad::apply" and len(row["frames"]) == 3


def test_other_commands_take_a_snapshot():
    summary = report(save(MIXED))
    assert summary["duration_us"] == 2000 and summary["complete"]
    assert "180 MiB" in gputap("report", "memory.pickle").stdout
    query = "select count(*) n from events where kind = 'snapshot' and name = 'block'"
    assert query_rows("memory.pickle", query) == [{"n": 10}]
    without = gputap("stats", "memory.pickle", "-r", "segments", "--without", "snapshot", "--json")
    assert json.loads(without.stdout) == []
    gputap("export", "memory.pickle", "--format", "chrome", "-o", "out.json")
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    assert {event["name"] for event in events if event["ph"] != "M"} == {"[memory]"}
    gputap("export", "memory.pickle", "--format", "perfetto", "-o", "out.pftrace")
    done = gputap("export", "out.json", "--format", "snapshot", "-o", "none.pickle", status=1)
    assert "-t snapshot" in done.stderr and not Path("none.pickle").exists()


def test_a_part_that_ends_before_the_snapshot_says_so():
    path = public_data("snapshots/cross-entropy-vanilla.pickle")
    done = gputap("stats", path, "-r", "fragmentation", "--to", "10ms")
    assert not done.stdout and "--to leaves out" in done.stderr


def test_folder_of_snapshots():
    os.mkdir("run")
    save(MIXED, "run/a.pickle")
    save(MIXED["segments"][:1], "run/b.pkl")  # as torch.cuda.memory_snapshot() gives
    save({"loss": 1}, "run/other.pickle")
    assert [row["reserved_bytes"] / MIB for row in stats("run", "fragmentation")] == [180, 20, 2]
    done = gputap("export", "run", "--format", "snapshot", "-o", "out.pickle", status=1)
    assert "2 processes" in done.stderr


def test_planted_fragmentation_is_blamed_on_its_line():
    weights = [segment(i, [(20, USED)], "build") for i in range(10)]
    holes = [segment(10 + i, [(9, FREE), (1, USED), (10, FREE)], "log") for i in range(10)]
    (finding,) = findings(save(snapshot(weights + holes)))
    assert (finding["rule"], finding["severity"]) == ("fragmentation", "warning")
    assert finding["location"] == "/job/train.py:42 in log"
    assert "190 MiB of the 400 MiB" in finding["evidence"]

    cached = [segment(10 + i, [(20, FREE)]) for i in range(30)]
    graphs = [{**each, "segment_pool_id": (0, 1)} for each in holes]
    assert findings(save(snapshot(weights + cached))) == []
    assert findings(save(snapshot(weights + graphs))) == []


@pytest.mark.parametrize(
    ("size", "later", "severity", "advice"),
    [
        (500, [], "critical", "smaller batch"),
        (15, [action("free_requested", 3, 2), action("alloc", 1, 3)], "warning", "in pieces"),
    ],
)
def test_out_of_memory(size, later, severity, advice):
    history = [action("oom", size, 1, device_free=3 * MIB), *later]
    data = snapshot([segment(0, [(10, FREE), (1, USED), (10, FREE)])], history)
    (finding,) = findings(save(data))
    assert (finding["rule"], finding["severity"]) == ("out_of_memory", severity)
    assert finding["location"] == "/job/train.py:42 in attend" and advice in finding["advice"]
    assert f"about {18 if later else 20}.0 MiB reserved and unused" in finding["evidence"]
    assert round_trip("memory.pickle") == data


def random_value(chance, depth=0):
    bits = chance.randrange(64)
    makers = [
        lambda: chance.randrange(-(1 << bits), 1 << bits),
        lambda: chance.choice([-(1 << bits), (1 << bits) - 1]),
        lambda: chance.uniform(-1e9, 1e9),
        lambda: chance.choice([True, False]),
        lambda: "".join(chance.choices('aé"\\\n😀', k=chance.choice([0, 3, 300]))),
        lambda: tuple(random_value(chance, depth + 1) for _ in range(chance.randrange(6))),
        lambda: {f"k{i}": random_value(chance, depth + 1) for i in range(chance.randrange(4))},
    ]
    return chance.choice(makers if depth < 3 else makers[:5])()


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_values_come_back_as_python_wrote_them(protocol):
    chance = random.Random(protocol)
    segments = [segment(i, [(2, USED)], extra=random_value(chance)) for i in range(300)]
    segments.append(segment(1 << 31, [(2, USED)]))  # an address beyond 2^63
    data = snapshot(segments)
    ignored = {3: [b"", b"x" * 300], 4: [{1}, frozenset({2})], 5: [bytearray(b"y")]}.get(protocol)
    assert round_trip(save({**data, "ignored": ignored}, protocol=protocol)) == data


def test_order_survives_many_chunks_and_a_history_without_times():
    blocks = [{"size": 512 * (1 + i % 7), "state": FREE} for i in range(70_000)]
    history = [{"action": "alloc", "addr": 1, "size": i, "frames": []} for i in range(9)]
    big = {**segment(0, []), "total_size": 1 << 30, "blocks": blocks}
    again = round_trip(save(snapshot([big], history)))
    assert [block["size"] for block in again["segments"][0]["blocks"]] == [
        b["size"] for b in blocks
    ]
    assert again["device_traces"] == [history]


class Runs:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def nested(depth, width):
    value = []
    for _ in range(depth):
        value = [value] * width
    return value


def cycle():
    value = []
    value.append(value)
    return value


WHOLE = pickle.dumps(MIXED)
REFUSED = {
    "global": (pickle.dumps(Runs(), 2), "run code, which gputap never does: it names posix.mkdir"),
    "stack global": (pickle.dumps(Runs(), 4), "it names posix.mkdir"),
    "class": (pickle.dumps(collections.OrderedDict(MIXED)), "names collections.OrderedDict"),
    "extension": (b"\x80\x02\x82\x01.", "run code"),
    "deep": (pickle.dumps(nested(65, 1)), "more than 64 deep"),
    "very deep": (b"\x80\x02)" + b"\x85" * 500_000 + b".", "more than 64 deep"),
    "shared": (pickle.dumps(nested(40, 9)), "shared references expand"),
    "cycle": (pickle.dumps(cycle()), "holds itself"),
    "long text": (b"\x80\x04\x8d" + b"\xff" * 8, "cut short"),
    "big integer": (pickle.dumps(1 << 64), "more than 64 bits"),
    "cut": (WHOLE[:-40], "cut short"),
    "cut gzip": (gzip.compress(WHOLE)[:-40], "gzip data is damaged"),
    "twice": (WHOLE * 2, "second pickle"),
    "protocol 0": (pickle.dumps(MIXED, 0), "protocol 0"),
    "protocol 1": (pickle.dumps(MIXED, 1), "protocol 1"),
    "protocol 6": (b"\x80\x06N.", "newer than 5"),
    "other": (pickle.dumps({"weights": [1.0]}), "no list of 'segments'"),
    "overfull": (
        pickle.dumps([{**segment(0, [(2, FREE)]), "total_size": 5}]),
        "segment 0 has a block with no 'size' that fits",
    ),
    "action": (pickle.dumps(snapshot([], [{"size": 1}])), "entry 0 of device 0 has no 'action'"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal_names_its_cause(case):
    data, cause = REFUSED[case]
    assert cause in gputap("report", save(data), status=1).stderr
    assert not Path("ran").exists()


def test_size_is_refused_without_reading():
    os.truncate(save(WHOLE), (1 << 30) + 1)
    assert "larger than 1 GiB" in gputap("report", "memory.pickle", status=1).stderr


def test_flight_recorder_dump_is_read_and_told_apart():
    dump = public_data("flight-recorder/gpu-error-a/_dump_0")
    assert "dump of the flight recorder" in gputap("report", dump, status=1).stderr


VIEWER = """
import pickle, runpy, sys, sysconfig
viz = runpy.run_path(sysconfig.get_path("purelib") + "/torch/cuda/_memory_viz.py")
data = pickle.load(open(sys.argv[1], "rb"))
keep = lambda lines: lines
print(viz["segsum"](data), viz["trace"](data))
print(viz["memory"](data, keep), viz["segments"](data, keep))
assert all("<html>" in viz[plot](data) for plot in ("trace_plot", "segment_plot"))
"""


@pytest.mark.thorough
@pytest.mark.parametrize("torch", torches())
def test_torchs_viewer_says_the_same_of_the_export(torch):
    history = [action(name, 4, 5, stream=0) for name in ("segment_alloc", "alloc")]
    history.append(action("oom", 9, 6, stream=0, device_free=1))
    blocks = [(4, USED), (16, FREE)]
    round_trip(save(snapshot([segment(0, blocks), segment(1, blocks, "other")], history)))
    theirs, ours = (
        subprocess.check_output([python(torch), "-c", VIEWER, name], text=True)
        for name in ("memory.pickle", "out.pickle")
    )
    assert ours == theirs and "train.py:42:other" in ours
