"""The store of gputap watch: whom it refuses, and what survives kill -9 and a full disk."""

import os
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest
import tap_spec
from harness import ROOT, WORKLOADS, gputap, needs_root, python, report, stats, wait_until
from watching import Watch, folded, has_samples, share, watching

SECOND = 10**9
LIGHT = ("--no-probe", "--no-ebpf")


@pytest.fixture
def job(start):
    job = start(python("3.12"), WORKLOADS / "shares.py")
    job.expect("ready")
    return job


def segments(store="store"):
    return sorted(Path(store, "segments").glob("*.tap"))


def sample_times(store="store"):
    """In nanoseconds since 1970, by the tests' own reader."""
    times = []
    for path in segments(store):
        found = tap_spec.read(path)
        _, clock, wall = found["anchor"][0]
        times += [e["start"] - clock + wall for e in found["event"] if e["stack"]]
    return sorted(times)


def test_a_store_of_version_1_opens():
    shutil.copytree(ROOT / "tests" / "traces" / "store1", "store")
    whole = report("store")
    assert [(one["pid"], one["rank"]) for one in whole["processes"]] == [(1000, 0), (1001, 1)]
    assert (whole["complete"], whole["dropped"]) == (True, 0)
    assert len(sample_times()) == 2 * (4 * 5 + 2 * 20)
    assert share(folded(), "main") > 0.9
    assert share(folded("store", "--measure", "gpu"), "sgemm") > 0
    assert len(stats("store", "steps")) == 2 * 7


def test_refusals_leave_the_folder_alone(job):
    def refusal(folder, *options, status=1):
        return gputap("watch", job.pid, "--store", folder, *options, status=status).stderr

    assert "give at least 1MB" in refusal("small", "--max-size", "100KB", status=2)
    assert not Path("small").exists()
    Path("thesis").mkdir()
    Path("thesis/draft").write_text("mine")
    assert "holds other files and is not a store" in refusal("thesis")
    assert "Not a directory" in refusal("thesis/draft")
    assert os.listdir("thesis") == ["draft"]
    Path("newer").mkdir()
    Path("newer/gputap-store").write_text("2\n")
    assert "use a newer gputap" in refusal("newer")
    assert os.listdir("newer") == ["gputap-store"]
    with watching(job.pid, *LIGHT, umask=0):
        assert "another watch is writing to 'store'" in refusal("store")
    for path in [Path("store"), *Path("store").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert len(segments()) == 1


def test_kill_9_loses_only_the_end_and_the_next_watch_goes_on(job):
    with watching(job.pid, *LIGHT) as watch:
        wait_until(has_samples, "samples")
        watch.process.kill()
        killed = time.time_ns()
        watch.wait(-9)
    (first,) = segments()
    with first.open("ab") as file:
        file.write(b"half a chunk")
    before = folded()
    assert not report(first)["complete"]
    for unfinished in (first, first.parent):
        assert "still being written" in " ".join(gputap("report", unfinished).stdout.split())
    assert "damaged" not in gputap("report", "store").stdout
    with watching(job.pid, *LIGHT):
        wait_until(lambda: sum(folded().values()) > sum(before.values()), "more samples")
    assert report(first)["complete"]
    assert folded(first) == before
    assert max(when for when in sample_times() if when < killed) > killed - 10 * SECOND
    assert [one["pid"] for one in report("store")["processes"]] == [job.pid]


@needs_root
def test_a_full_disk_loses_nothing_if_room_comes_soon(job, start):
    Path("disk").mkdir()
    mount = "mount -t tmpfs -o size=1m tmpfs disk && echo mounted && exec sleep infinity"
    holder = start("unshare", "--mount", "sh", "-c", mount)
    holder.expect("mounted")
    disk = Path(f"/proc/{holder.pid}/cwd/disk")
    watch = Watch(job.pid, *LIGHT, "--rate", 1000, store=disk / "store")
    try:
        wait_until(lambda: has_samples(watch.store), "samples")
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/ballast", "bs=4k"], capture_output=True)
        watch.expect("is full; make room")
        full = time.time_ns()
        assert has_samples(watch.store)
        (disk / "ballast").unlink()
        watch.expect("being written again")
        caught_up = sum(folded(watch.store).values())
        wait_until(lambda: sum(folded(watch.store).values()) > caught_up, "more samples")
        watch.stop()
    finally:
        watch.process.kill()
    assert sum("is full" in line for line in watch.lines) == 1
    assert report(watch.store)["dropped"] == 0
    assert report(*segments(watch.store))["complete"]
    assert sample_times(watch.store)[-1] > full
