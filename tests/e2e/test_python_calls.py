"""What is read of torch.distributed from outside: ranks, groups, and the calls that wait."""

import json

import pytest
from harness import WORKLOADS, gputap, python, query_rows, torches, wait_until

QUERY = "SELECT pid, name, args FROM events WHERE name IN ('rank', 'group', 'call')"
WORLD = {"group": "0", "members": "0-2"}
OUTER = {"group": "1", "members": "0,2"}
UPPER = {"group": "2", "members": "1-2"}


def facts(pids):
    """By kind, then by rank."""
    gputap("diagnose", *pids, "-d", "0", "-o", "evidence.tap", "--force", status=None)
    found = {kind: [[] for _ in pids] for kind in ("rank", "group", "call")}
    for row in query_rows("evidence.tap", QUERY):
        arguments = json.loads(row["args"])
        if arguments.pop("origin", "python") == "python":
            found[row["name"]][pids.index(row["pid"])].append(arguments)
    for calls in found["call"]:
        calls.sort(key=lambda call: call["op"])
    return found


def facts_once_in(pids, operations):
    def settled():
        found = facts(pids)
        named = [[call["op"] for call in calls if "group" in call] for calls in found["call"]]
        return named == operations and found

    return wait_until(settled, f"the calls {operations}")


@pytest.mark.parametrize("torch", torches())
def test_ranks_groups_and_calls(start, torch):
    job = start(python(torch), WORKLOADS / "pending_calls.py")
    started = sorted(job.expect("rank").split() for _ in range(3))
    pids = [int(pid) for _, pid in started]
    ranks = [[{"rank": rank, "world_size": 3}] for rank in range(3)]

    found = facts_once_in(pids, [["init_process_group"], ["init_process_group"], []])
    assert found["rank"] == [*ranks[:2], []]
    assert found["call"][1] == [{"tid": pids[1], "op": "init_process_group", **WORLD}]

    job.send("")
    waiting = [["all_reduce", "recv"], ["broadcast", "new_group"], ["barrier", "send"]]
    found = facts_once_in(pids, waiting)
    assert found["rank"] == ranks
    assert found["group"] == [
        [{"name": g["group"], "members": g["members"], "backend": "gloo"} for g in groups]
        for groups in ([WORLD, OUTER], [WORLD, UPPER], [WORLD, OUTER, UPPER])
    ]
    calls = [call for calls in found["call"] for call in calls]
    assert len({call.pop("tid") for call in calls} - set(pids)) == len(calls)
    assert calls == [
        {"op": "all_reduce", **WORLD, "sizes": "[2, 3]", "dtype": "Float"},
        {"op": "recv", **OUTER, "peer": 2, "sizes": "[1, 2, 1, 2, 1, 2]", "dtype": "Long"},
        {"op": "broadcast", **UPPER, "root": 2, "sizes": "[]", "dtype": "Half"},
        {"op": "new_group", "group": "3", "members": "0-1"},
        {"op": "barrier", **OUTER},
        {"op": "send", **UPPER, "peer": 1, "sizes": "[5]", "dtype": "Float"},
    ]
