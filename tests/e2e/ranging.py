"""Captures by ranges, and what their files hold."""

import contextlib
import subprocess
from pathlib import Path

from harness import BUILD, GPUTAP, Job, query_rows

COMMANDED = BUILD / "tests" / "nvtx" / "nvtx_commanded"
STEP = ("-c", "nvtx", "-p", "step")


def ending(how):
    return ("--capture-range-end", how)


def names(trace="x.tap", kinds=("mark",)):
    """By start."""
    listed = ", ".join(map(repr, kinds))
    sql = f"SELECT name FROM events WHERE kind IN ({listed}) ORDER BY start_us"
    return [row["name"] for row in query_rows(trace, sql)]


def series():
    """The files x.1.tap, x.2.tap and so on."""
    return sorted(Path().glob("x.*.tap"), key=lambda path: int(path.suffixes[0][1:]))


@contextlib.contextmanager
def awaiting(pid, *options):
    """Attaches, and waits for a range. The block's end waits for gputap's."""
    command = [GPUTAP, "attach", pid, "-o", "x.tap", *options]
    recorder = Job(command, stderr=subprocess.STDOUT)
    try:
        recorder.expect("Waiting")
        yield recorder
        recorder.wait()
    finally:
        recorder.kill()


def annotations(trace, *options):
    """By start: kind, name and domain."""
    sql = (
        "SELECT kind, name, json_extract(args, '$.domain') FROM events "
        "WHERE kind IN ('range', 'mark') ORDER BY start_us"
    )
    rows = query_rows(trace, sql, *options)
    return [tuple(value for value in row.values() if value) for row in rows]
