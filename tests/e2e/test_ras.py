"""NCCL's RAS service. The fixtures are answers of NCCL 2.27 and 2.32 about one job of six ranks:
rank 2 is a collective behind, 3 is dead, 4 has an error, and 5 is stopped."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import CACHE, ROOT, needs_root, python
from live_facts import look_until

pytestmark = needs_root
SUBJECT = "NCCL's RAS service"
PIDS = {"json": [1361, 1363, 1366, 1371, 1379, 1382], "text": [1380, 1388, 1393, 1398, 1403, 1408]}
WORLD = "nccl:abc0000000000001"


@pytest.fixture
def start_rank(start):
    """In a network namespace of the test's own."""
    script = "ip link set lo up; echo ready; exec cat"
    holder = start("unshare", "--net", "sh", "-c", script)
    holder.expect("ready")
    ranks = []

    def start_one(rank, form="json", torch="torch-newest", **env):
        library = next((CACHE / torch).glob("lib/*/site-packages/nvidia/nccl/lib/libnccl.so.2"))
        service = python("3.12"), ROOT / "tests/doubles/ras_service.py", library, form
        env = {"RANK": str(rank), "WORLD_SIZE": "6", "TORCHELASTIC_RUN_ID": "ours", **env}
        ranks.append(start("nsenter", "-n", "-t", holder.pid, *service, env=env))
        ranks[-1].expect("ready")
        return ranks[-1]

    yield start_one
    assert not [line for rank in ranks for line in rank.lines if line.startswith("breach")]


def prepare_answer(form, ranks):
    """Returns the PIDs in it, of which the first are now those of `ranks`."""
    pids = [rank.pid for rank in ranks] + PIDS[form][len(ranks) :]
    text = (ROOT / "tests/fixtures" / f"ras_status.{form.replace('text', 'txt')}").read_text()
    if form == "json":
        answer = json.loads(text)
        for group in answer["communicators"]:
            for member in group["ranks"] + group["missing_ranks"]:
                place = PIDS[form].index(member["pid"])
                member["pid"] = pids[place]
                member["host"] = "127.0.0.1" if place < len(ranks) else "192.0.2.7"
        text = json.dumps(answer)
    Path("answer").write_text(text)
    return pids


def heard(rank):
    rank.send("echo")
    rank.expect("echo")
    return rank.lines


def rulings(look):
    return {row["rule"]: row for row in look.report["findings"] if row["rule"].startswith("nccl-")}


def look_for_gap(ranks, words):
    return look_until(ranks, lambda look: words in str(look.gaps(SUBJECT)))


def test_json_answer_gives_groups_and_warnings(start_rank):
    ranks = [start_rank(0), start_rank(1)]
    pids = prepare_answer("json", ranks)
    look = look_until(ranks, lambda look: look.facts("ras"))

    def groups(rank):
        return {g["members"]: g["enqueued"] for g in look.facts("group", rank, origin="ras")}

    assert groups(0) == {"0-5": 42, "0,2": 7} and groups(1) == {"0-5": 42, "1,4": 11}
    assert look.facts("group", 0, members="0-5")[0]["name"] == WORLD
    assert {f["state"]: (f["rank"], f["pid"]) for f in look.facts("ras", host="192.0.2.7")} == {
        state: (rank, pids[rank])
        for rank, state in enumerate(["behind", "dead", "error", "unresponsive"], 2)
    }
    # Nothing was watched, so that there is no hang for RAS to explain.
    found = rulings(look)
    assert look.report["verdict"] != "hang" and not look.gaps(SUBJECT)
    assert {rule: (row["severity"], row["rank"]) for rule, row in found.items()} == {
        "nccl-peer-dead": ("warning", 3),
        "nccl-peer-unresponsive": ("warning", 5),
        "nccl-error": ("warning", 4),
    }
    assert found["nccl-peer-dead"]["title"].startswith("Rank 3 (PID 1371 on 192.0.2.7) is dead")
    assert "Remote process error" in found["nccl-error"]["evidence"]


def test_text_answer_explains_a_hang(start_rank):
    address = {"NCCL_RAS_ADDR": "127.0.0.1:29000"}
    ranks = [start_rank(rank, "text", **address) for rank in range(2)]
    pids = prepare_answer("text", ranks)
    # The first rank stands for the job, and one that is caught answering would seem to move.
    os.kill(ranks[0].pid, signal.SIGSTOP)  # its socket still takes half of the connections
    look = look_until(ranks, lambda look: look.facts("ras"), duration="3s")
    assert {f["state"]: (f.get("group_rank"), f["pid"]) for f in look.facts("ras")} == {
        "behind": (2, pids[2]),
        "dead": (None, pids[3]),
        "error": (1, pids[4]),
        "unresponsive": (5, pids[5]),
    }
    found = rulings(look)
    assert look.report["verdict"] == "hang"
    assert [row["severity"] for row in found.values()] == ["critical"] * 4
    assert "launched 39, and the furthest 40" in found["nccl-peer-behind"]["evidence"]


def test_process_with_the_same_pid_on_another_host_is_not_ours(start_rank):
    rank = start_rank(0)
    prepare_answer("json", [rank])
    Path("answer").write_text(Path("answer").read_text().replace("127.0.0.1", "192.0.2.8"))
    look = look_until([rank], lambda look: look.facts("ras"))
    assert not look.facts("group", origin="ras")
    assert not any("rank" in fact for fact in look.facts("ras"))


def test_port_that_a_stranger_shares_is_left_alone(start_rank):
    ours, stranger = start_rank(0), start_rank(0, TORCHELASTIC_RUN_ID="theirs")
    look_for_gap([ours], "not examined shares its port")
    assert "connected" not in heard(ours) + heard(stranger)


def test_jobs_that_share_a_port_are_each_asked(start_rank):
    ranks = [start_rank(0), start_rank(0, TORCHELASTIC_RUN_ID="theirs")]
    prepare_answer("json", [])
    look_until(ranks, lambda look: len(look.facts("ras", state="dead")) == 2)
    assert all("asked" in heard(rank) for rank in ranks)


def test_nccl_that_can_crash_is_not_asked(start_rank):
    rank = start_rank(0, "text", "torch-oldest")
    look_for_gap([rank], "before 2.27")
    assert "connected" not in heard(rank)


def test_silent_and_damaged_answers_are_harmless_gaps(start_rank):
    rank = start_rank(0)
    look_for_gap([rank], "did not answer in time")
    prepare_answer("json", [rank])
    Path("answer").write_text(Path("answer").read_text()[:-50])
    assert not look_for_gap([rank], "cut short").facts("ras")
