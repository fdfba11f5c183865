"""Reading saved flight-recorder dumps: their forms, their files, and what counts as unfinished."""

import gzip
import json
import pickle
from pathlib import Path

import pytest
from diagnosis_facts import facts_of, fields
from harness import gputap, public_data

GROUPS = {
    "0": {"name": "0", "desc": "default_pg", "ranks": str(list(range(8)))},
    "7": {"name": "7", "desc": "pipeline", "ranks": "[1, 2, 3, 6]"},
}


def entry(order, name, sequence, state="scheduled", p2p=0, group="7", **others):
    return {
        "record_id": order,
        "pg_id": 0 if group == "0" else 2,
        "process_group": (group, GROUPS[group]["desc"]),
        "profiling_name": name,
        "collective_seq_id": sequence,
        "p2p_seq_id": p2p,
        "is_p2p": p2p > 0,
        "input_sizes": [[4, 2]],
        "input_dtypes": ["Float"],
        "state": state,
        "retired": state == "completed",
        **others,
    }


def dump(*entries, status=()):
    counts = {
        str(number): {"last_enqueued_collective": enqueued, "last_completed_collective": completed}
        for number, enqueued, completed in status
    }
    return {"version": "2.9", "pg_config": GROUPS, "pg_status": counts, "entries": list(entries)}


ONE = dump(entry(0, "nccl:all_reduce", 1))
PICKLED = pickle.dumps(ONE, 2)
JSON = json.dumps(ONE, separators=(",", ":")).encode()


def save(files):
    Path("dumps").mkdir(exist_ok=True)
    for name, contents in files.items():
        Path("dumps", name).write_bytes(contents)


def read(contents):
    save({"trace_1": pickle.dumps(contents, 2)})
    return facts_of("--flight-recorder", "dumps/trace_1")


def listed(contents):
    return fields(read(contents)["collective"], "order", "op", "state")


def refusal(path="dumps"):
    return gputap("diagnose", "--flight-recorder", path, status=1).stderr


@pytest.mark.parametrize("job", ["gil-lock-a", "gpu-error-a"])
def test_real_nccl_dumps_keep_every_unfinished_entry(job):
    folder = public_data(f"flight-recorder/{job}")
    facts = facts_of("--flight-recorder", folder)
    assert fields(facts["dump"], "of_rank", "world_size") == [(rank, 16) for rank in range(16)]
    expected = [
        (rank, each["record_id"], each["process_group"][0])
        for rank in range(16)
        for each in pickle.loads((folder / f"_dump_{rank}").read_bytes())["entries"]
    ]
    assert fields(facts["collective"], "of_rank", "order", "group") == expected


def test_a_send_has_its_own_number_and_its_peers_rank_in_the_job():
    facts = read(dump(entry(0, "nccl:send 0->3", 26, p2p=900), status=[(2, 900, 899)]))
    assert fields(facts["collective"], "op", "sequence", "peer", "sizes") == [
        ("send", 900, 6, "4x2")
    ]
    assert fields(facts["group"], "name", "members", "enqueued", "completed") == [
        ("0", "0-7", None, None),
        ("7", "1-3,6", 26, 26),
    ]


def test_a_group_without_entries_takes_its_numbers_from_the_status():
    facts = read(dump(entry(9, "nccl:all_reduce", 5), status=[(2, 5, 3), (0, 40, 40)]))
    assert fields(facts["group"], "name", "enqueued", "completed", "may_count_sends") == [
        ("0", 40, 40, 1),
        ("7", 5, 3, None),
    ]


def test_a_status_that_counts_from_zero_is_brought_in_line_with_the_entries():
    facts = read(dump(entry(9, "gloo:all_reduce", 5), status=[(2, 4, 2), (0, 39, 39)]))
    assert fields(facts["group"], "name", "enqueued", "completed") == [("0", 40, 40), ("7", 5, 3)]


def test_retired_means_finished_for_gloo_but_may_mean_timed_out_for_nccl():
    both = dump(
        entry(0, "gloo:barrier", 1, group="0", retired=True),
        entry(1, "nccl:all_reduce", 1, retired=True),
    )
    assert listed(both) == [(0, "barrier", "completed"), (1, "all_reduce", "scheduled")]


def test_the_parts_of_a_batch_have_the_state_of_its_end():
    def batch(number, state):
        names = ["nccl:send 0->1", "nccl:recv 0<-1"]
        parts = [entry(3 * number + i, name, 0, p2p=number) for i, name in enumerate(names)]
        return [*parts, entry(3 * number + 2, "nccl:coalesced", 0, state, p2p=number)]

    entries = batch(1, "completed") + batch(2, "started")
    expected = [(4, "recv", "completed"), (6, "send", "started"), (7, "recv", "started")]
    assert listed(dump(*entries)) == expected
    active = [each for each in entries if each["state"] != "completed"]
    assert listed(dump(*active, status=[(2, 2, 1)])) == expected


def test_a_long_queue_keeps_its_oldest_and_each_groups_first_and_last():
    entries = [entry(i, "nccl:all_reduce", i + 1) for i in range(900)]
    entries += [entry(900 + i, "nccl:barrier", i + 1, group="0") for i in range(3)]
    assert [order for order, *_ in listed(dump(*entries))] == [*range(256), 899, 900, 902]


def test_the_location_is_the_innermost_frame_outside_libraries():
    files = ["??", "/v/site-packages/torch/x.py", "/v/site-packages/lib.py", "/w/a.py", "/w/b.py"]
    frames = [{"filename": file, "line": 7, "name": "step"} for file in files]
    facts = read(dump(entry(0, "nccl:all_reduce", 1, frames=frames)))
    assert facts["collective"][0]["location"] == "/w/a.py:7 in step"


def test_formats_before_groups_had_names():
    entries = [{"pg_id": 1, "seq_id": 4, "profiling_name": "nccl:all_reduce", "state": "started"}]
    keys = ("group", "sequence", "state")
    assert fields(read(entries)["collective"], *keys) == [("1", 4, "started")]
    facts = read({"version": "1.4", "entries": entries, "pg_config": {0: [0, 1, 2], 1: [1, 2]}})
    assert fields(facts["collective"], *keys) == [("1 of rank 1", 4, "started")]
    assert fields(facts["group"], "name", "members") == [("0", "0-2"), ("1 of rank 1", "1-2")]


def test_every_form_gives_the_same_facts():
    retyped = dump(entry(0.0, "nccl:all_reduce", 1.0, input_sizes=[["4", 2.0]]))
    edited = b"\xef\xbb\xbf" + json.dumps(retyped, indent=2).replace("\n", "\r\n").encode()
    save({"a_1": PICKLED, "a_2.json": JSON, "a_3.gz": gzip.compress(PICKLED), "a_6.txt": edited})
    facts = facts_of("--flight-recorder", "dumps")
    for kind in ("collective", "group"):
        first, *others = (
            [{**fact, "of_rank": 0} for fact in facts[kind] if fact["of_rank"] == rank]
            for rank in (1, 2, 3, 6)
        )
        assert first
        assert others == [first] * 3


def test_a_prefix_and_a_folder_pass_over_other_files():
    others = {"log_1.txt": b"hello", "step_1.json": b'{"loss": 1}', "model.pkl": pickle.dumps([1])}
    save({"node7_trace_1": PICKLED, "node7_trace_2": PICKLED, **others})
    for paths in (["dumps/"], ["dumps/node7_"], ["dumps", "dumps/node7_trace_1"]):
        facts = facts_of(*(f"--flight-recorder={path}" for path in paths))
        assert fields(facts["dump"], "of_rank") == [(1,), (2,)]
        assert not [gap for gap in facts["gap"] if "cannot use" in gap["reason"]]


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (PICKLED[:-40], "cut short"),
        (JSON[:-40], "cut short"),
        (gzip.compress(PICKLED)[:-20], "gzip"),
        (b"", "empty"),
        (bytes(99), "neither a pickle nor"),
        (b'{"pg_config":{},"entries":' + b"[" * 8_000_000, "over 8 million values"),
    ],
    ids=["pickle", "json", "gzip", "empty", "zeros", "values"],
)
def test_a_damaged_dump_is_a_gap_among_good_ones_and_an_error_alone(damaged, cause):
    save({"trace_1": PICKLED, "trace_2": damaged})
    gaps = facts_of("--flight-recorder", "dumps")["gap"]
    [gap] = [gap for gap in gaps if "dumps/trace_2" in gap["reason"]]
    assert (gap["of_rank"], gap["matters"]) == (2, 1)
    assert cause in gap["reason"]
    assert cause in refusal("dumps/trace_2")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "there is no file in 'dumps'"),
        (["trace"], "does not tell its rank"),
        (["trace_4242"], "its job has 8 ranks"),
        (["a_1", "b_01"], "both named as rank 1"),
    ],
)
def test_ranks_that_cannot_be_told_are_refused(names, message):
    save(dict.fromkeys(names, PICKLED))
    assert message in refusal()


def test_a_path_that_leads_nowhere_is_refused():
    assert "no file whose path starts with 'no/such_'" in refusal("no/such_")
