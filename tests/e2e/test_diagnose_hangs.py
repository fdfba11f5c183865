"""diagnose on real gloo jobs with the faults of bench/diagnosis_kinds.py, and on saved evidence."""

import json
import os
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness import ROOT, gputap, needs_root, public_data, python

sys.path.append(str(ROOT / "bench"))
from diagnosis_jobs import Layout, Starter
from diagnosis_kinds import KINDS, Run, mistake_in
from diagnosis_runs import Stage, diagnose
from diagnosis_scale import FORMS

pytestmark = pytest.mark.alone

LAUNCHED = Layout("ddp", 2, "torchrun")
DDP = Layout("ddp", 3, "hand")
EXPLICIT = Layout("explicit", 4, "hand")
HOSTS = Layout("explicit", 3, "hosts")
STREAM = Layout("stream", 2, "hand")
POLLING = Layout("polling", 2, "hand")

# Neighbours with one layout share a job.
HANGS = [
    Run("deadlock", 1, LAUNCHED),
    Run("stuck-loader", 0, LAUNCHED),
    Run("poll", 2, DDP),
    Run("fifo", 0, DDP),
    Run("socket", 1, DDP),
    Run("uninterruptible", 2, DDP),
    Run("stopped", 0, DDP),
    Run("loop", 1, DDP),
    Run("regex", 2, DDP),
    Run("killed", 1, DDP),
    Run("other-collective", 3, EXPLICIT),
    Run("skipped-collective", 0, HOSTS),
    Run("chain", 0, Layout("pipeline", 4, "hand")),
    Run("stream-sleep", 1, STREAM),
    Run("stream-loop", 0, STREAM),
    Run("endless-kernel", 1, STREAM),
    Run("polling-sleep", 0, POLLING),
    Run("polling-loop", 1, POLLING),
]
PAUSES = [
    Run("training", 0, Layout("explicit", 2, "hand")),
    Run("checkpoint", 0, Layout("explicit", 2, "hand")),
    Run("evaluation", 0, Layout("explicit", 2, "hand")),
    Run("compilation", 0, Layout("explicit", 2, "hand")),
    Run("idle-server", 0, Layout("replicas", 1, "hand")),
    Run("busy-server", 0, Layout("sharded", 2, "hand")),
    Run("idle-shards", 0, Layout("sharded", 2, "hand")),
]


@pytest.fixture(scope="module")
def stage():
    with closing(Starter(python("torch-system"))) as starter, closing(Stage(starter)) as stage:
        yield stage


def code_in(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line for line in lines if "x" in line.split()[1] or "gputap" in line}


def diagnose_hang(stage, run):
    """Leaving the block lifts the fault, and waits for the job's next steps."""
    if run.layout.start == "hosts" and os.geteuid() != 0:
        pytest.skip("needs root")
    with stage.planted(run) as job:
        before = list(map(code_in, job.pids))
        diagnosis, status, _ = diagnose(job.target(), "-d", 1)
        assert list(map(code_in, job.pids)) == before
    assert mistake_in(run, diagnosis, status) is None
    return diagnosis


@pytest.mark.parametrize("run", HANGS, ids=lambda run: run.name)
def test_hang_is_traced_to_its_rank_cause_and_line(stage, run):
    diagnose_hang(stage, run)


def test_rank_asleep_before_all_reduce_is_told_from_its_waiters(stage):
    diagnosis = diagnose_hang(stage, Run("sleep", 2, EXPLICIT))
    [wait] = diagnosis["waits"]
    assert (wait["ranks"], wait["op"], wait["waits_for"]) == ("0-1,3", "all_reduce", "2")


def test_rank_that_raised_is_named_while_it_tears_down(stage):
    [culprit] = diagnose_hang(stage, Run("teardown", 1, EXPLICIT))["culprits"]
    assert "destroy_process_group" in json.dumps(culprit["stack"])


def test_ranks_frozen_in_one_collective_get_no_culprit(stage):
    assert diagnose_hang(stage, Run("cut-link", 1, HOSTS))["culprits"] == []


def test_hang_in_the_oldest_torch():
    with closing(Starter(python("torch-oldest"))) as starter, closing(Stage(starter)) as stage:
        diagnose_hang(stage, Run("deadlock", 1, Layout("pipeline", 3, "hand")))


@needs_root
def test_evidence_of_hosts_with_different_clocks_is_judged_together(stage):
    run = Run("chain", 1, Layout("pipeline", 4, "hosts"))
    with stage.planted(run) as job:
        pids = job.pids
        for rank, pid in enumerate(pids):
            own_host = ["unshare", "--uts", "--time", f"--monotonic={rank * 86400}", "--fork"]
            named = ["sh", "-c", f'hostname node{rank} && exec "$@"', "-"]
            prefix = [*job.prefix(rank), *own_host, *named]
            diagnose(pid, "-d", 1, "-o", f"node{rank}.tap", prefix=prefix)
    diagnosis, status, _ = diagnose(*Path().glob("*.tap"))
    assert mistake_in(run, diagnosis, status) is None
    assert [(row["host"], row["pid"]) for row in diagnosis["culprits"]] == [("node1", pids[1])]
    assert diagnose("--evidence", ".").diagnosis["culprits"] == diagnosis["culprits"]


@pytest.mark.parametrize("run", PAUSES, ids=lambda run: run.name)
def test_progress_and_idleness_are_no_hang(stage, run):
    with stage.planted(run) as job:
        diagnosis, status, _ = diagnose(job.target(), "-d", 2)
    # Rank 0 also speaks HTTP, which on a starved machine does keep the other shard waiting.
    if run.name == "busy-server" and diagnosis["verdict"] == "slow":
        assert [culprit["rank"] for culprit in diagnosis["culprits"]] == [0]
    else:
        assert mistake_in(run, diagnosis, status) is None


def test_every_kind_but_the_slow_ones_is_tried():
    tried = {run.name for run in HANGS + PAUSES} | {"sleep", "teardown", "cut-link"}
    assert tried == {name for name, kind in KINDS.items() if kind.verdict != "slow"}


@pytest.mark.parametrize("name", ["gil-lock-a", "gpu-error-a"])
def test_public_dumps_yield_exactly_their_injected_ranks(name):
    published = json.loads(public_data("flight-recorder/published.json").read_text())
    diagnosis, status, _ = diagnose("--flight-recorder", public_data(f"flight-recorder/{name}"))
    assert (diagnosis["verdict"], status) == ("hang", 3)
    named = sorted(culprit["rank"] for culprit in diagnosis["culprits"])
    assert named == published[name]["injected_fault_ranks"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("culprit", [0, 109, 239])
def test_culprit_is_found_across_tensor_pipeline_and_data_groups(tmp_path, form, culprit):
    diagnosis = diagnose(*FORMS[form](tmp_path, 3, culprit)).diagnosis
    assert diagnosis["verdict"] == "hang"
    assert [row["rank"] for row in diagnosis["culprits"]] == [culprit]


@pytest.mark.parametrize("duration", ["61", "2m", "-1", "soon"])
def test_duration_out_of_range_is_refused(duration):
    assert "0 to 60s" in gputap("diagnose", os.getpid(), "-d", duration, status=2).stderr


def test_one_glance_claims_neither_hang_nor_health(stage):
    with stage.planted(Run("training", 0, DDP)) as job:
        diagnosis, status, _ = diagnose(job.target(), "-d", 0)
        for pid in job.target().split(","):
            assert "memfd:gputap" not in Path(f"/proc/{pid}/maps").read_text()
    assert (diagnosis["verdict"], diagnosis["culprits"], status) == ("unknown", [], 0)
    assert diagnosis["stacks"]


def test_existing_evidence_is_kept():
    Path("old.tap").write_text("precious")
    refusal = gputap("diagnose", os.getpid(), "-o", "old.tap", status=1)
    assert "pass -f" in refusal.stderr
    assert Path("old.tap").read_text() == "precious"
