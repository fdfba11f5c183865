"""What `watch` catches in the act, on real torch jobs. One watch serves most tests, for speed."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import WORKLOADS, Job, gputap, python, stats, wait_until
from watching import watching

JOB = WORKLOADS / "troubled.py"
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2)
# A loaded machine may well slow a job by the default 20%.
TRIGGERS = ("--slowdown", "300", "--silence", "2s")
# Steps of 40 ms and slow ones of 540, so that waiting for a core makes neither like the other.
PACE = {"SLOWNESS": "2"}


def children(watch, verb):
    """The watch's child processes that run that command."""
    found = []
    for listing in Path(f"/proc/{watch.pid}/task").glob("*/children"):
        try:
            for pid in listing.read_text().split():
                if Path(f"/proc/{pid}/cmdline").read_text().startswith(f"gputap\0{verb}\0"):
                    found.append(pid)
        except OSError:  # it has just ended
            pass
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text() != ""
    except OSError:
        return False


def await_steps():
    query = ("stats", "store", "-r", "steps", "--json")
    wait_until(lambda: gputap(*query, status=None).stdout.count("duration_us") > 1)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A healthy job has slow steps now and then, and saves a checkpoint. Beside it, rank 1 of
    another is slow now and then, then for good, and at last hangs."""
    calm, troubled = tmp_path_factory.mktemp("calm"), tmp_path_factory.mktemp("troubled")
    store, trace = troubled / "store", troubled / "trace.tap"
    (calm / "spikes").write_text("0")
    healthy = Job([python("torch-system"), JOB], cwd=calm, env=PACE)
    ranks = Job([python("torch-system"), *TORCHRUN, JOB], cwd=troubled, env=PACE)
    try:
        healthy.expect("rank")
        culprit = int(ranks.expect("rank 1").split()[0])
        with watching(ranks.pid, healthy.pid, *TRIGGERS, store=store) as watch:
            wait_until(lambda: sum("to compare with slow" in line for line in watch.lines) == 2)
            (calm / "save").write_text("0")
            (troubled / "spikes").write_text("1")
            options = ("--slower-than", "450ms", "--steps", 2, "-o", trace)
            summary = gputap("attach", ranks.pid, *options).stdout
            (troubled / "spikes").write_text("")
            wait_until(lambda: children(watch, "diagnose"))
            (troubled / "slow").write_text("1")
            wait_until(lambda: not children(watch, "diagnose"))
            (calm / "save").write_text("")
            watch.expect("Steps slowed")
            (troubled / "hang").write_text("1")
            watch.expect("No step for")
        ranks.kill()
        (calm / "spikes").write_text("")
        folders = sorted((store / "incidents").iterdir())
        yield SimpleNamespace(
            healthy=healthy,
            calm=calm,
            ranks=ranks,
            culprit=culprit,
            folders=folders,
            trace=trace,
            summary=summary,
        )
    finally:
        healthy.kill()
        ranks.kill()


def incident(night, kind):
    (folder,) = (folder for folder in night.folders if f"-{kind}-" in folder.name)
    found = json.loads((folder / "incident.json").read_text())
    assert (found["id"], found["failure"]) == (folder.name, None)
    assert {file.name for file in folder.iterdir()} == {"incident.json", *found["files"]}
    assert (found["pid"], found["rank"], len(found["pids"])) == (night.culprit, 1, 2)
    return found, folder


def test_a_planted_slowdown_is_named_in_the_automatic_capture(night):
    slow, folder = incident(night, "slow")
    assert "augment takes" in slow["title"]
    assert "on rank 1" in slow["title"]
    assert "augment" in slow["location"]
    assert slow["step_us"] > 500_000 > slow["baseline_step_us"]
    assert slow["diff"][0]["name"] == "augment"
    rows = gputap("diff", folder / "normal.tap", folder / "slow.tap", "--json").stdout
    assert json.loads(rows)[0]["name"] == "augment"


def test_a_planted_hang_is_diagnosed(night):
    hang, folder = incident(night, "hang")
    assert "read_shard" in hang["location"]
    assert hang["diagnosis"]["verdict"] == "hang"
    gputap("diagnose", folder / "evidence.tap", status=3)


def test_the_healthy_job_raises_nothing(night):
    assert [folder.name.rpartition("-")[2] for folder in night.folders] == [str(night.culprit)] * 2


def test_slower_than_keeps_the_same_iterations_of_all_ranks(night):
    assert "Root cause  function augment" in night.summary
    assert "on rank 1" in night.summary
    words = [line.split() for line in night.ranks.lines if line.startswith("rank")]
    iterations = {(int(word[1]), float.fromhex(word[4])): word[3] for word in words}
    kept = {0: {}, 1: {}}
    for step in stats(night.trace, "steps"):
        kept[step["rank"]][step["step"]] = iterations[step["rank"], step["loss"]]
    assert len(kept[0]) == 3
    assert kept[0] == kept[1]


def test_a_trainer_that_polls_may_hang(night):
    """`diagnose` alone cannot tell it from an idle server."""
    with watching(night.healthy.pid, "--triggers", "hang", "--silence", "1s") as watch:
        await_steps()
        (night.calm / "poll").write_text("0")
        line = watch.expect("may hang")
    (night.calm / "poll").write_text("")
    assert "in await_upload" in line
    (found,) = stats("store", "incidents")
    assert (found["kind"], found["pid"]) == ("hang", night.healthy.pid)
    assert "await_upload" in found["location"]


def test_a_watch_that_is_killed_leaves_no_child_and_no_folder(night):
    with watching(night.healthy.pid, "--triggers", "hang", "--silence", "1s") as watch:
        await_steps()
        (night.calm / "hang").write_text("0")
        (child,) = wait_until(lambda: children(watch, "diagnose"))
        watch.process.kill()
        watch.process.wait()
    wait_until(lambda: not is_running(child))
    assert not list(Path("store/incidents").iterdir())
    assert night.healthy.process.poll() is None
