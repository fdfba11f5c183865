"""Starting the console's records, and following them."""

import functools
import json
import tempfile
from pathlib import Path

from harness import gputap, wait_until


def profile(**target):
    return {"kind": "profile", "target": target}


def diagnosis(**target):
    return {"kind": "diagnosis", "target": target}


def shares(record):
    return {node["name"]: node["status"] for node in record["nodes"]}


def await_end(server, record):
    def ended():
        found = server.admin.get(f"records/{record['id']}")
        return found["status"] not in ("collecting", "analyzing") and found

    return wait_until(ended, "the record's end")


@functools.cache
def small_trace(rank):
    """The bytes of a .tap file with one operator."""
    event = {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": rank + 1, "tid": 1}
    trace = {"distributedInfo": {"rank": rank}, "traceEvents": [event | {"ts": 1000, "dur": 50}]}
    with tempfile.TemporaryDirectory() as folder:
        source, converted = Path(folder, "trace.json"), Path(folder, "trace.tap")
        source.write_text(json.dumps(trace))
        gputap("import", source, "-o", converted)
        return converted.read_bytes()
