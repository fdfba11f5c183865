"""What diagnose notes while it watches, and how other commands show it."""

import gzip
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, GPUTAP, WORKLOADS, gputap, python, query_rows, stats, wait_until
from observing import Evidence, in_order, wait_in_kernel
from test_export_readers import perfetto


def standing(start, *arguments):
    job = start(python("3.12"), WORKLOADS / "standing.py", *arguments)
    job.expect("ready")
    return job


def growth(job, key, **options):
    facts = Evidence(job.pid, duration=0.3, **options).facts("activity")
    totals = [fact[key] for fact in facts if fact["pid"] == job.pid]
    assert totals == sorted(totals)
    return totals[-1] - totals[0]


@pytest.fixture
def still(start):
    job = standing(start, "between_native_frames", BUILD / "tests/stacks/libcallers.so")
    wait_in_kernel(job.pid, "pipe_read", job.pid)
    wait_in_kernel(job.pid, "futex")
    return job.pid, Evidence(job.pid, duration=0.5)


def test_samples_have_python_frames_and_cover_the_watch(still):
    pid, evidence = still
    *samples, last = evidence.samples(pid)
    (stack,) = {sample["stack"] for sample in samples}
    frames = evidence.frames(stack)
    assert frames == [frame for frame in evidence.frames(last["stack"]) if frame.line]
    assert [b["start"] - a["start"] for a, b in zip(samples, samples[1:])] == [
        sample["value"] for sample in samples[1:]
    ]
    closing = evidence.closing(pid)
    assert (closing["closing"], closing["cpu_ns"], closing["wakeups"]) == (1, 0, 0)


def test_a_thread_that_never_ran_has_its_whole_stack_as_frames(still):
    pid, evidence = still
    gputap("export", evidence.path, "--format", "chrome", "-o", "chrome.json")
    events = json.loads(Path("chrome.json").read_text())["traceEvents"]
    spans = [e for e in events if e.get("cat") == "sampled_frame" and e["tid"] == pid]
    assert len(spans) == len(evidence.closing(pid)["frames"])
    assert in_order(
        [span["name"] for span in spans], "<module>", "call_back", "): innermost", "read"
    )
    assert len({(span["ts"], span["dur"]) for span in spans}) == 1
    assert spans[-1]["args"]["system_call"] == "read"


def test_perfetto_nests_the_frames(still):
    pid, evidence = still
    slices = [row for row in perfetto(evidence.path)["slices"] if row["kind"] == "frame"]
    names = [row["name"] for row in slices if row["args"]["is_main"]]
    assert names == [frame.name for frame in evidence.closing(pid)["frames"]]


def test_flame_graphs_use_samples_and_other_analyses_do_not(still):
    pid, evidence = still
    gputap("export", evidence.path, "--format", "folded", "-o", "folded")
    lines = [line.rsplit(" ", 1) for line in Path("folded").read_text().splitlines()]
    assert all(stack.startswith("<module>") and "innermost" in stack for stack, _ in lines)
    sampled = sum(sample["value"] for sample in evidence.samples(pid)) / 1000
    assert sum(int(time) for _, time in lines) == pytest.approx(sampled, abs=2)
    gputap("export", evidence.path, "--format", "pprof", "-o", "profile")
    assert b"innermost" in gzip.decompress(Path("profile").read_bytes())
    assert stats(evidence.path, "python") == []


def test_frames_of_a_moving_thread_nest_and_agree_with_its_samples(start):
    job = standing(start, "with_busy_children")
    evidence = Evidence(job.pid, duration=0.5)
    for sample in evidence.samples(job.pid):
        around = [
            event["stack"]
            for event in evidence.file["event"]
            if (event["kind"], event["track"]) == (22, sample["track"])
            and event["start"] < sample["start"] <= event["end"]
        ]
        assert max(around, key=lambda stack: len(evidence.frames(stack))) == sample["stack"]
        assert len(around) == len(evidence.frames(sample["stack"]))


def test_without_python_the_main_threads_native_frames_are_sampled(start):
    job = start(BUILD / "tests/stacks/stuck")
    job.expect("ready")
    wait_in_kernel(job.pid, "pipe_read")
    evidence = Evidence(job.pid, duration=0.3)
    first = evidence.frames(evidence.samples(job.pid)[0]["stack"])
    assert in_order([frame.name for frame in first], "main", "fgets")
    assert evidence.gaps("stacks") == []


@pytest.mark.parametrize("way", ["read", "write"])
def test_file_bytes_grow_even_in_memory(start, way):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        job = standing(start, "moving_bytes", way, folder)
        wait_until(lambda: growth(job, "file_bytes") >= 4096)
        job.kill()


def test_pipes_are_not_files(start, tmp_path):
    job = standing(start, "moving_bytes", "pipe", tmp_path)
    wait_until(lambda: growth(job, "written_bytes") >= 4096)
    assert growth(job, "file_bytes") == 0


def test_the_time_of_grandchildren_born_later_counts(start):
    job = standing(start, "with_busy_children")
    wait_until(lambda: growth(job, "children_cpu_ns") > 0)


def test_a_process_that_exits_during_the_watch(start):
    job = standing(start, "innermost")
    command = [GPUTAP, "diagnose", job.pid, "-d", 60, "--no-probe", "-o", "ended.tap"]
    watcher = start(*command, stderr=subprocess.DEVNULL)
    wait_in_kernel(watcher.pid, "nanosleep")
    job.kill()
    os.kill(watcher.pid, signal.SIGINT)
    watcher.wait()
    sql = "select pid from events where name = 'ended'"
    assert query_rows("ended.tap", sql) == [{"pid": job.pid}]
