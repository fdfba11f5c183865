"""Which processes a target means. Names are matched in a PID namespace of the test's own."""

import json
import os
import shutil

import pytest
from harness import WORKLOADS, gputap, needs_root, python
from loading import JOB, PLAIN, attach, children, doctor, ready


@pytest.fixture
def inside(start):
    """The start of a command that runs in a new PID namespace."""
    holder = ready(start("unshare", "--pid", "--fork", "--mount-proc", PLAIN))
    return ("nsenter", "--target", children(holder.pid)[0], "--pid", "--mount", "--wd=.")


def family(start, member, prefix=(), env=None):
    """Starts tests/workloads/family.py, and returns each member's PID."""
    command = (python("3.12"), "-S", WORKLOADS / "family.py", json.dumps(member))
    job = ready(start(*prefix, *command, env=env))
    return {line.split()[1]: int(line.split()[2]) for line in job.lines[:-1]}


def ranks(*targets, **options):
    rows = doctor(*targets, **options)
    return [(row["pid"], row["rank"]) for row in rows if row["check"] == "access"]


def test_a_launcher_leads_to_its_python_descendants_with_their_ranks(start):
    workers = [
        {"name": "a", "env": {"RANK": "4"}},
        {"name": "b", "env": {"RANK": "5"}, "shell": True},
    ]
    tree = {"name": "launcher", "children": [{"name": "agent", "children": workers}]}
    pids = family(start, tree, env={"SLURM_PROCID": "1"})
    expected = [(pids["launcher"], None), (pids["agent"], None), (pids["a"], 4), (pids["b"], 5)]
    found = ranks(pids["launcher"])
    assert found[:2] == expected[:2]
    assert set(found) == set(expected)
    assert ranks(f"{pids['b']},{pids['launcher']}", pids["b"]) == found


def test_a_task_of_slurm_or_mpi_is_a_rank_by_itself(start):
    pids = family(start, {"name": "task"}, env={"OMPI_COMM_WORLD_RANK": "3", "SLURM_PROCID": "0"})
    assert ranks(pids["task"]) == [(pids["task"], 3)]


def test_titles_give_ranks_across_kinds_of_parallelism(start):
    titles = [f"VLLM::Worker_PP{stage}_TP{shard}" for stage in (0, 1) for shard in (0, 1)]
    workers = [{"name": title, "title": title} for title in titles]
    pids = family(start, {"name": "engine", "title": "VLLM::EngineCore_DP0", "children": workers})
    expected = {pids["engine"]: None, **{pids[title]: rank for rank, title in enumerate(titles)}}
    assert dict(ranks(pids["engine"])) == expected
    assert ranks(pids[titles[3]]) == [(pids[titles[3]], 3)]


def test_a_thread_leads_to_its_process(start):
    job = ready(start(JOB, "write-beside-thread"))
    (thread,) = set(os.listdir(f"/proc/{job.pid}/task")) - {str(job.pid)}
    assert ranks(thread) == [(job.pid, None)]


@pytest.mark.parametrize("word", ["0", "1,,2", "", "99999999999999999999"])
def test_a_malformed_target_is_bad_usage(word):
    assert "PID" in gputap("doctor", word, status=2).stderr


@needs_root
def test_names_match_programs_scripts_and_whole_titles(start, inside):
    titles = ["VLLM::Worker_TP0", "VLLM::Worker_TP1", "VLLM::Worker_TP10"]
    pids = {t: family(start, {"name": t, "title": t}, inside)[t] for t in titles}
    pids |= family(start, {"name": "script"}, inside)

    def matched(*names):
        return {pid for pid, _ in ranks(*names, prefix=inside)}

    assert matched("VLLM::Worker_TP1") == {pids["VLLM::Worker_TP1"]}
    assert matched("VLLM::Worker_TP") == {pids[title] for title in titles}  # as top shows them
    assert matched("family.py") == matched("python") == {pids["script"]}
    assert matched("plain,family.py") == {1, pids["script"]}
    message = gputap("doctor", "family.py,nothing", prefix=inside, status=1).stderr
    assert "no process named 'nothing'; give a PID" in message


@needs_root
def test_a_name_never_means_gputap_or_its_ancestors(inside):
    shell = shutil.copy("/bin/sh", "wrapper")
    for name in ("wrapper", "gputap"):
        prefix = (*inside, f"./{shell}", "-c", '"$@"; exit $?', "wrapper")
        assert "no process named" in gputap("doctor", name, prefix=prefix, status=1).stderr


@needs_root
def test_attaches_to_several_targets_by_title_and_pid(start, inside):
    titles = ["VLLM::Worker_TP0", "VLLM::Worker_TP1"]
    tree = {"name": "server", "children": [{"name": title, "title": title} for title in titles]}
    pids = family(start, tree, inside) | family(start, {"name": "other"}, inside)
    summary = attach(",".join(titles), pids["other"], prefix=inside)
    assert {(row["pid"], row["rank"]) for row in summary["processes"]} == {
        (pids[titles[0]], 0),
        (pids[titles[1]], 1),
        (pids["other"], None),
    }
    assert set(titles) < {row["command"] for row in summary["processes"]}
