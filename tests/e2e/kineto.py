"""Small Kineto traces of known contents, as text that a test may damage."""

import json
from pathlib import Path

from harness import report

PID = 4242
T0 = 1_700_000_000_000_000


def span(cat, name, start, length, args=None, pid=PID, tid=PID):
    event = {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid}
    return event | {"ts": T0 + start, "dur": length, "args": args or {}}


def op(name, start, length, **args):
    return span("cpu_op", name, start, length, args)


def step(number, start, length):
    return span("user_annotation", f"ProfilerStep#{number}", start, length)


def launch(link, start):
    return span("cuda_runtime", "cudaLaunchKernel", start, 2, {"correlation": link})


def kernel(name, start, length, link=0, stream=7):
    args = {"device": 0, "stream": stream, "correlation": link}
    return span("kernel", name, start, length, args, pid=0, tid=stream)


def training(steps=3):
    """Steps of 100 us, each with one operator and its kernel of 30 us."""
    return [
        event
        for n in range(steps)
        for event in (
            step(n, 100 * n, 100),
            op("aten::mm", 100 * n + 10, 20),
            launch(n + 1, 100 * n + 15),
            kernel("sgemm", 100 * n + 20, 30, n + 1),
        )
    ]


def encode(events, **header):
    lines = ",\n".join(json.dumps(event) for event in events)
    return (
        f'{json.dumps({"schemaVersion": 1} | header)[:-1]}, "traceEvents": [\n{lines}\n]}}'.encode()
    )


def write(contents, name="trace.json", **header):
    path = Path(name)
    path.write_bytes(contents if isinstance(contents, bytes) else encode(contents, **header))
    return path


def repairs(*paths):
    return {row["kind"]: (row["count"], row["offset"]) for row in report(*paths)["repairs"]}


def pick(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]
