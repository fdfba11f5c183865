"""The flight recorder of running gloo ranks, against what they dump themselves."""

import os
import pickle
import time

import pytest
from harness import WORKLOADS, python, torch_minor, torches
from live_facts import Look, look_until

SUBJECT = "flight recorder"
FIELDS = ("order", "group", "op", "sequence", "is_p2p", "sizes", "dtype")


def as_fact(entry):
    side = "input" if entry["input_sizes"] else "output"
    values = (
        entry["record_id"],
        entry["process_group"][0],
        entry["profiling_name"].split(":")[1].split()[0],
        entry["p2p_seq_id" if entry["is_p2p"] else "collective_seq_id"],
        entry["is_p2p"],
        ", ".join("x".join(map(str, sizes)) for sizes in entry[f"{side}_sizes"]),
        entry[f"{side}_dtypes"][0],
    )
    return dict(zip(FIELDS, values))


def look_at(ranks):
    def is_whole(look):
        return all(look.facts("recorder", r) and look.facts("collective", r) for r in range(3))

    return look_until(ranks, is_whole)


def compare_with_dumps(ranks):
    dumps = [pickle.loads(bytes.fromhex(rank.expect("dump"))) for rank in ranks]
    began = time.time_ns()
    look = look_at(ranks)
    for rank, dump in enumerate(dumps):
        entries = dump["entries"]
        assert len(entries) == 16 < entries[0]["record_id"], "the ring has wrapped"
        unfinished = [entry for entry in entries if not entry["retired"]]
        last = {entry["process_group"]: entry for entry in entries if entry["retired"]}
        expected = sorted([*unfinished, *last.values()], key=lambda entry: entry["record_id"])
        facts = sorted(look.facts("collective", rank), key=lambda fact: fact["order"])
        assert [{key: f[key] for key in FIELDS} for f in facts] == [*map(as_fact, expected)]
        for fact, entry in zip(facts, expected):
            assert (fact["state"] == "completed") == entry["retired"]
            assert began <= entry["time_created_ns"] + fact["age_ns"] <= time.time_ns()
            if not entry["retired"]:
                frame = next(f for f in entry["frames"] if "/torch/" not in f["filename"])
                assert fact["location"] == "{filename}:{line} in {name}".format(**frame)
        total = entries[-1]["record_id"] + 1
        totals = {"enqueued": total, "completed": total - len(unfinished)}
        assert look.facts("recorder", rank)[-1] == totals
    assert not look.gaps(SUBJECT)
    return look, dumps[0]


@pytest.mark.parametrize("torch", torches("torch-newest"))
def test_entries_equal_the_ranks_own_dumps(start, torch):
    if torch_minor(torch) < 8:
        pytest.skip("this torch has no flight recorder for gloo")
    env = {"TORCH_FR_BUFFER_SIZE": "16", "WORLD_SIZE": "3", "GLOO_SOCKET_IFNAME": "lo"}
    command = python(torch), WORKLOADS / "recorded_ranks.py", os.path.abspath("store")
    ranks = [start(*command, env={**env, "RANK": str(rank)}) for rank in range(3)]

    look, dump = compare_with_dumps(ranks)
    groups = {group["name"]: group for group in look.facts("group", 0, origin="recorder")}
    assert groups["1"]["description"] == "the two ends of the pipeline"
    assert (groups["0"]["enqueued"], groups["0"]["completed"]) == (42, 40)
    if torch == "torch-newest" or "0" in dump["pg_config"]:  # at first, gloo named no members
        assert [groups[name]["members"] for name in "012"] == ["0-2", "0,2", "0-1"]
        assert look.facts("collective", 0, op="send")[0]["peer"] == 2
        assert look.facts("collective", 2, op="recv")[0]["peer"] == 0

    for rank in ranks:
        rank.send("")
    compare_with_dumps(ranks)

    # Now the ring is overwritten while it is read.
    for rank in ranks:
        rank.send("")
    ranks[0].expect("running")
    first = look_until(ranks, lambda look: look.facts("collective", 1, sizes="3"))
    for fact in first.facts("collective", 1, sizes="3"):
        assert (fact["op"], fact["sequence"]) == ("all_reduce", fact["order"] + 1)
    completed = first.facts("collective", 1)[-1]["order"] + 1
    look_until(
        ranks, lambda look: any(f["completed"] > completed for f in look.facts("recorder", 1))
    )


ALONE = """
import sys, torch, torch.distributed as dist
c10d, backend = torch._C._distributed_c10d, sys.argv[1]
if backend == "other":
    class Other(c10d.Backend):
        def getBackendName(self):
            return backend
        def allreduce(self, tensors, options):
            done = torch.futures.Future()
            done.set_result(tensors)
            return c10d._create_work_from_future(done)
    dist.Backend.register_backend(backend, lambda *_: Other(0, 1), devices=["cpu"])
dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
for size in (1, 2, 3):
    dist.all_reduce(torch.ones(size))
    if size == 2 and backend != "gloo":
        c10d._reset_fr_trace(backend)
print("ready")
input()
"""


def start_alone(start, torch, backend):
    env = {"RANK": "0", "WORLD_SIZE": "1", "GLOO_SOCKET_IFNAME": "lo"}
    job = start(python(torch), "-c", ALONE, backend, env=env)
    job.expect("ready")
    return job


def test_recorder_of_another_backend_is_read_from_its_reset(start):
    """NCCL's recorder is kept in the same way."""
    job = start_alone(start, "torch-newest", "other")
    look = look_until([job], lambda look: look.facts("collective", state="completed"))
    assert [(f["order"], f["sequence"], f["sizes"]) for f in look.facts("collective")] == [
        (0, 3, "3")
    ]
    assert look.facts("group", origin="recorder")[0]["backend"] == "other"


def test_torch_without_a_recorder_is_a_harmless_gap(start):
    job = start_alone(start, "torch-oldest", "gloo")
    look = look_until([job], lambda look: "TORCH_FR_BUFFER_SIZE" in str(look.gaps(SUBJECT)))
    assert len(look.gaps(SUBJECT)) == 1
    assert not look.facts("recorder") and not look.facts("collective")


def test_process_without_torch_has_no_gap(start):
    job = start(python("3.12"), "-c", "print('ready'); input()", env={"RANK": "0"})
    job.expect("ready")
    look = Look([job])
    assert not look.gaps("NCCL's RAS service") and "TORCH_FR" not in str(look.gaps(SUBJECT))
