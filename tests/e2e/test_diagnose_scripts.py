"""diagnose on small scripts, whose steps are brief or lie on other threads than the main one."""

import json
import os
import pty
import signal
from pathlib import Path

import pytest
from harness import GPUTAP, ROOT, gputap, needs_root, python, wait_until

pytestmark = pytest.mark.alone

PRELUDE = "import queue, select, threading, time\nprint('ready')\n"


def diagnose(job, duration=1, **options):
    done = gputap(
        "diagnose", job.pid, "-d", duration, "--no-probe", "--json", status=None, **options
    )
    diagnosis = json.loads(done.stdout)
    assert done.returncode == (3 if diagnosis["verdict"] == "hang" else 0)
    return diagnosis


def doubts(diagnosis):
    assert (diagnosis["verdict"], diagnosis["culprits"]) == ("unknown", [])
    return " ".join(row["reason"] for row in diagnosis["unexamined"] if row["matters"])


def is_at_rest(pid):
    stats = Path(f"/proc/{pid}/task").glob("*/stat")
    return all(stat.read_text().rpartition(")")[2].split()[0] == "S" for stat in stats)


@pytest.fixture
def script(start):
    def start_script(text, rests=True):
        Path("script.py").write_text(PRELUDE + text)
        job = start(python("3.14"), "script.py")
        job.expect("ready")
        wait_until(lambda: not rests or is_at_rest(job.pid), "it to reach its wait")
        return job

    return start_script


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("queue.Queue().get()", "waits for a queue"),
        ("select.select([0], [], [])", "waits in select"),
    ],
    ids=["queue", "select"],
)
def test_process_that_may_be_idle_is_not_said_to_hang(script, text, doubt):
    assert doubt in doubts(diagnose(script(text)))


def test_process_that_may_compute_is_not_said_to_hang(script):
    job = script("while True:\n  sum(range(9999))\n  sum(range(9999))", rests=False)
    assert "busy within a few lines" in doubts(diagnose(job))


def test_process_that_is_seen_to_move_leaves_only_its_speed_open(script):
    job = script("while True:\n  time.sleep(0.15)\n  time.sleep(0.15)")
    assert "leave out --no-probe" in doubts(diagnose(job, 30))  # it ends once it sees that


def test_job_that_ends_while_it_is_watched_is_no_hang(script, start):
    job = script("input()")
    terminal, screen = pty.openpty()
    watcher = start(GPUTAP, "diagnose", job.pid, "-d", 60, "--json", stderr=screen)
    os.close(screen)
    with open(terminal) as told:
        assert "Looking from outside" in told.readline()
        job.send("")
        assert job.wait() == 0
        os.kill(watcher.pid, signal.SIGINT)
        assert watcher.wait() == 0
    assert "the job has ended" in doubts(json.loads("".join(watcher.lines)))


@needs_root
def test_process_that_may_not_be_read_is_not_to_be_watched_for_longer(script):
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    said = doubts(diagnose(script("input()"), 0.1, prefix=powerless))
    assert "without the stacks" in said and "give -d" not in said


@pytest.mark.parametrize("end", ["t.join()", ""], ids=["join", "exit"])
def test_joined_thread_is_blamed_rather_than_the_join(script, end):
    text = "def work(): time.sleep(999)\nt = threading.Thread(target=work)\nt.start()\n" + end
    [culprit] = diagnose(script(text))["culprits"]
    assert (culprit["cause"], culprit["location"].split()[-1]) == ("sleep", "work")


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])
def test_line_that_raised_is_told_beside_the_line_that_is_stuck(start, version):
    lines = ["import json", "def load():", "  pass", "  json.loads('')", "try: load()"]
    Path("script.py").write_text("\n".join([*lines, "finally: input('ready\\n')"]))
    job = start(python(version), "script.py")
    job.expect("ready")
    os.kill(job.pid, signal.SIGSTOP)  # which needs no watching
    [finding] = wait_until(lambda: diagnose(job, 0)["findings"])
    assert "script.py:4 in load" in finding["evidence"] and "script.py:6" in finding["location"]


def once_rank_0_waits(job):
    wait_until(lambda: diagnose(job, 0)["waits"])
    return diagnose(job)


def test_ranks_that_train_on_a_thread_with_no_flight_recorder(start):
    job = start(python("torch-oldest"), ROOT / "tests/workloads/threaded_ranks.py")
    job.expect("step")
    healthy = diagnose(job, 2)
    assert "leave out --no-probe" in doubts(healthy)
    assert "RAS" not in str(healthy["unexamined"])

    Path("loop").touch()
    job.expect("loop")
    assert "a loop that cannot end" in doubts(once_rank_0_waits(job))

    Path("loop").rename("hash")
    job.expect("hash")
    assert "a loop that cannot end" in doubts(once_rank_0_waits(job))

    Path("hash").rename("event")
    job.expect("event")
    stuck = once_rank_0_waits(job)
    [culprit] = stuck["culprits"]
    assert (culprit["rank"], culprit["location"].split()[-1]) == (1, "train")
    assert "an event" in stuck["conclusion"]


def test_barrier_beside_ddps_backward_is_a_mismatch_with_no_flight_recorder(start):
    Path("script.py").write_text(
        """
import os, torch, torch.distributed as dist
rank = int(os.fork() == 0)
dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
loss = model(torch.ones(2)).sum()
os.write(1, b"ready\\n")
dist.barrier() if rank else loss.backward()
"""
    )
    job = start(python("torch-oldest"), "script.py")
    job.expect("ready"), job.expect("ready")
    found = wait_until(
        lambda: [row for row in diagnose(job)["findings"] if row["verdict"] == "hang"]
    )
    assert [row["rule"] for row in found] == ["mismatched_collectives"]
