"""Cut, damaged and foreign files, and hostile names, in every verb that reads a trace."""

import csv
import io
import json
import os
import re
from pathlib import Path

import pytest
import tap_spec
from harness import gputap, report, stats
from traces import Trace, training

EXPORT = ("export", "--format", "chrome", "-o", "out.json")
READERS = [("report",), ("stats", "-r", "kernels"), EXPORT]
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def test_a_cut_file_gives_its_whole_chunks():
    path = training()
    data, events = path.read_bytes(), 0
    for offset, (_, _, size, _, count, *_), _ in list(tap_spec.chunks(path)):
        for length in (offset, offset + tap_spec.CHUNK.size + size - 1):
            path.write_bytes(data[:length])
            summary = report(path)
            assert (summary["complete"], summary["events"]) == (False, events)
        assert "incomplete" in gputap("report", path).stdout
        assert "cut short" in gputap("stats", path, "-r", "steps").stderr
        assert "cut short" in gputap(*EXPORT, "-f", path).stderr
        exported = json.loads(Path("out.json").read_text())["traceEvents"]
        assert sum(event["ph"] == "X" for event in exported) == events
        events += count
    assert events == 74


def test_a_trace_without_events():
    path = Trace().write()
    assert gputap("report", path).stdout == "Recorded 0 ns: 0 events, 0 dropped\n"
    for name in ("kernels", "ops", "python", "steps"):
        assert stats(path, name) == []
        done = gputap("stats", path, "-r", name, "--csv")
        assert len(done.stdout.splitlines()) == 1 and "no rows" in done.stderr


def damage_kernels(path):
    """Returns the offset of the damaged chunk."""
    offset = next(offset for offset, header, _ in tap_spec.chunks(path) if header[5] >> 9 & 1)
    data = bytearray(path.read_bytes())
    data[offset + tap_spec.CHUNK.size + 5] ^= 1
    path.write_bytes(data)
    return offset


@pytest.mark.parametrize("verb", READERS)
def test_damage_is_an_error_whose_remedy_works(verb):
    path = training()
    offset = damage_kernels(path)
    done = gputap(*verb, path, status=1)
    assert f"head -c {offset}" in done.stderr and done.stdout == ""
    assert os.listdir() == [path.name]
    os.truncate(path, offset)
    gputap(*verb, path)


def test_a_damaged_trace_does_not_cost_an_older_export():
    damage_kernels(training())
    Path("out.json").write_text("yesterday's")
    gputap(*EXPORT, "-f", "test.tap", status=1)
    assert Path("out.json").read_text() == "yesterday's"
    assert sorted(os.listdir()) == ["out.json", "test.tap"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (Path.touch, "ends after 0 bytes"),
        (lambda path: path.write_bytes(tap_spec.HEADER[:10]), "ends after 10 bytes"),
        (lambda path: path.write_text("epoch 1, loss 2.5\n"), "is not a .tap trace"),
        (lambda path: path.write_bytes(tap_spec.HEADER[:8] + b"\2" + bytes(7)), "newer gputap"),
        (Path.mkdir, "holds no .tap file"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_what_is_no_trace_is_refused_by_name(make, message):
    make(Path("bad.tap"))
    good = training()
    for verb in READERS:
        done = gputap(*verb, good, "bad.tap", status=1)
        assert "'bad.tap'" in done.stderr and message in done.stderr
        assert done.stdout == "" and not Path("out.json").exists()


def test_a_file_name_cannot_drive_the_terminal():
    Path(os.fsdecode(b"\x1b[2J\xff.tap")).touch()
    assert "'./\\x1b[2J\ufffd.tap'" in gputap("report", ".", status=1).stderr


def trace_named(name):
    """Every text of the trace is `name`."""
    trace = Trace(name)
    job = trace.process(command=name, step_boundary=name)
    job.source(name, "unavailable", name)
    job.device(0, name, uuid=name)
    thread = job.thread(1, name)
    thread.add("python", (name, name, 1), 0, 10)
    thread.add("operator", name, 1, 9, {name: name}, site=(name, name, 2))
    thread.add("runtime", name, 2, 3, link=1)
    job.stream().add("kernel", name, 4, 5, link=1)
    job.steps().add("step", None, 0, 10, {"loss_reason": name})
    trace.window(0, 10, name)
    return trace.write()


def check_every_output(path, name, in_csv):
    outputs = [gputap("report", path).stdout, gputap("report", path, "--json").stdout]
    assert json.loads(outputs[-1])["processes"][0]["command"] == name
    for table in ("kernels", "ops", "python", "steps"):
        field = "loss_reason" if table == "steps" else "name"
        text, as_json, as_csv = (
            gputap("stats", path, "-r", table, *form).stdout for form in ([], ["--json"], ["--csv"])
        )
        assert len(text.splitlines()) == 2
        assert json.loads(as_json)[0][field] == name
        (row,) = csv.DictReader(io.StringIO(as_csv))
        assert row[field] == in_csv
        assert not any(value.lstrip().startswith(tuple("=+-@")) for value in row.values())
        outputs += [text, as_json, as_csv]
    gputap(*EXPORT, path)
    outputs.append(Path("out.json").read_text(encoding="utf-8"))
    (op,) = (e for e in json.loads(outputs[-1])["traceEvents"] if e.get("cat") == "cpu_op")
    assert op["name"] == op["args"][name] == name
    assert not CONTROLS.search("".join(outputs))


@pytest.mark.parametrize(
    ("name", "in_csv"),
    [
        *((name, "'" + name) for name in ['=SUM(1,"2")', "+1", "-1", "@A1", "  =1"]),
        ("\t=1", "\\x09=1"),
        ("a\r\n=1", "a\\x0d\\x0a=1"),
        ("\x1b]0;title\x07\x9b2J\u202e", "\\x1b]0;title\\x07\\x9b2J\\u202e"),
        *((name, name) for name in ['a"},\\;%s%n', "\u6a21\u578b \U0001f600", "k" * 50_000]),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_names_stay_text(name, in_csv):
    check_every_output(trace_named(name), name, in_csv)


def test_invalid_utf8_is_replaced():
    path = trace_named("a#####z")
    tap_spec.substitute(path, b"a#####z", b"a\xff\xed\xa0\x80\xc3z")
    repaired = "a" + 5 * "\ufffd" + "z"
    check_every_output(path, repaired, repaired)
