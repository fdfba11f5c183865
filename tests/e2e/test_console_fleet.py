"""Nodes, targets, records and uploads, with simulated agents, on both kinds of stores."""

import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from console import answer_to, server, serving  # noqa: F401
from console_agents import PART_SIZE, SimulatedAgent, hosting, parts_of
from console_records import await_end, diagnosis, profile, shares, small_trace
from harness import wait_until

# ruff: noqa: F811
MOST_BYTES = 9 << 20
LEASE_S = 600
SERVER_FLAGS = ("--lease", f"{LEASE_S}s", "--max-upload", str(MOST_BYTES))
TICK = "SELECT value FROM fleet_counters WHERE name = 'tick'"


@pytest.fixture
def join(server):
    """Nodes that are deleted when the test ends, and their records with them."""

    def join_as(name, **report):
        return SimulatedAgent(server.url, server.join_token, name, **report)

    yield join_as
    for record in server.admin.get("records", limit=1000):
        server.admin.delete(f"records/{record['id']}")
    for node in server.admin.get("nodes"):
        server.admin.delete(f"nodes/{node['name']}")


@pytest.fixture
def cluster(join):
    """Red and blue each have a job named train, and share node b. c runs a job without a pod."""
    process = {"pid": 7, "command": "python solo.py", "job": "solo"}
    return (
        join("a", **hosting("red/train-0")),
        join("b", **hosting("red/train-1", "blue/train-0"), labels={"pool": "x"}, reasons=["hot"]),
        join("c", **hosting(idle=["red/train-launcher"]) | {"processes": [process]}),
    )


def names(items):
    return [item["name"] for item in items]


def waiting_poll(server, agent):
    """A poll that the server has parked; answer_to() gives its end."""
    before = server.metrics()["gputap_http_parked"]
    poll = server.with_token(agent.token).send(
        "GET", "agent/tasks", wait=60, running=",".join(agent.running)
    )
    wait_until(lambda: server.metrics()["gputap_http_parked"] > before, "the poll")
    return poll


def test_a_node_shows_its_last_report(server, join):
    agent = join("a", **hosting("red/p"), version="1.2")
    agent.report(health="fault", reasons=["Xid 79"], labels={"pool": "x"}, unknown=1)
    node = server.viewer.get("nodes/a")
    assert (node["health"], node["reasons"], node["version"]) == ("fault", ["Xid 79"], "1.2")
    assert [(it["pid"], it["pod"], it["rank"]) for it in node["processes"]] == [(100, "p", None)]
    assert (node["process_count"], node["pod_count"], node["gpus"][0]["name"]) == (1, 1, "H100")
    assert "unknown" not in node

    join("b")
    light = {key: value for key, value in node.items() if key not in ("processes", "pods")}
    assert server.viewer.get("nodes", health="fault") == [light]
    assert server.viewer.get("nodes", details="true", limit=1) == [node]
    assert names(server.viewer.get("nodes", after="a")) == ["b"]
    assert server.metrics()['gputap_nodes{health="fault"}'] == 1
    assert "healthy" in server.viewer.get("nodes", 400, health="fine")["error"]


def test_a_long_list_of_nodes_is_whole(server):
    wanted = [f"n{number:03}" for number in range(300)]
    rows = ", ".join(f"('{name}', 1, 1)" for name in wanted)
    server.stores.sql(f"INSERT INTO nodes (name, joined_us, offline_us) VALUES {rows}")
    listed, page = server.viewer.get("nodes"), server.viewer.get("nodes", after="n009", limit=200)
    server.stores.sql("DELETE FROM nodes")
    assert (names(listed), names(page)) == (wanted, wanted[10:210])


def test_a_report_stays_text_and_within_limits(server, join):
    text = "'\"}]; DROP TABLE nodes --\\ é"
    process = {"pid": "one", "command": text, "job": "a\tb\nc", "namespace": "red", "gpus": [9, {}]}
    agent = join("a", processes=[process] * 1030, gpus=[1, None], labels={"ok": text, "bad": 1})
    node = server.viewer.get("nodes/a")
    first = node["processes"][0]
    assert (first["pid"], first["command"], first["gpus"]) == (None, text, [9])
    assert (node["process_count"], node["gpus"], node["labels"]) == (1024, [], {"ok": text})
    assert "6 of its processes are not listed: the limit is 1024" in node["reasons"]
    assert names(server.viewer.get("jobs")) == ["a b c"]

    assert "health" in agent.ask("POST", "report", {"health": "offline"}, 400)["error"]
    assert server.viewer.get("nodes/a") == node


def test_a_name_belongs_to_its_agent_until_the_node_is_deleted(server, join):
    agent = join("a")
    joiner = server.with_token(server.join_token)
    joiner.post("agent/join", {"node": "a", "token": agent.token}, 201)  # its answer was lost
    rival = {"node": "a", "token": secrets.token_hex()}
    assert "delete" in joiner.post("agent/join", rival, 409)["error"]
    for body in ({}, {"node": "b"}, rival | {"node": 'b"'}, rival | {"node": "../b"}):
        joiner.post("agent/join", body, 400)
    assert names(server.viewer.get("nodes")) == ["a"]

    record = server.operator.post("records", profile(nodes=["a"]))
    server.admin.delete("nodes/a")
    agent.ask("POST", "report", {}, 401)
    assert await_end(server, record)["reason"] == "a: the node was deleted"
    joiner.post("agent/join", rival, 201)
    assert server.viewer.get("nodes/a")["health"] == "offline"  # until it reports


def test_an_admins_labels_outlast_reports(server, join):
    agent = join("a", labels={"pool": "x", "rack": "1"})
    server.admin.put("nodes/a/labels", {"pool": "y"})
    agent.report()
    node = server.viewer.get("nodes/a")
    assert (node["labels"], node["admin_labels"]) == ({"pool": "y", "rack": "1"}, {"pool": "y"})
    server.admin.put("nodes/a/labels", {"pool": 1}, 400)
    server.admin.put("nodes/nowhere/labels", {}, 404)


@pytest.mark.parametrize(
    ("body", "nodes", "namespaces"),
    [
        (profile(nodes=["a", "c"]), "ac", []),
        (profile(pods=["red/train-0", "blue/train-0"]), "ab", ["blue", "red"]),
        (profile(job="train"), "ab", ["blue", "red"]),
        (diagnosis(job="train"), "abc", ["blue", "red"]),  # its launcher may be why it hangs
        (profile(job="train", namespaces=["blue"]), "b", ["blue"]),
        (profile(job="train-1"), "b", ["red"]),
        (profile(job="solo"), "c", []),
    ],
)
def test_a_target_reaches_its_nodes_alone(server, cluster, body, nodes, namespaces):
    record = server.operator.post("records", body, 201)
    assert (names(record["nodes"]), sorted(record["namespaces"])) == (list(nodes), namespaces)
    tasks = {agent.name: task for agent in cluster for task in agent.poll()["tasks"]}
    assert list(tasks) == list(nodes)
    assert len({task["start_us"] for task in tasks.values()}) == 1
    for name, task in tasks.items():
        target = task["spec"]["target"]
        assert task["type"] == {"profile": "capture", "diagnosis": "diagnose"}[body["kind"]]
        assert target["nodes"] == [name]
        assert len(target.get("pods", [])) == ("pods" in body["target"])


def test_a_bad_target_is_refused_with_its_cause(server, cluster):
    server.stores.sql("UPDATE nodes SET offline_us = 1 WHERE name = 'c'")
    for body, status, cause in [
        (profile(nodes=["a", "z"]), 404, "no node 'z'"),
        (profile(pods=["red/train-0", "red/gone"]), 404, "'red/gone'"),
        (profile(job="%"), 404, "begins with '%'"),
        (profile(job="train", pids=[100]), 400, "one node"),
        (profile(nodes=["c"]), 409, "'c' is offline"),
        (profile(nodes=["a"]) | {"duration_s": 31}, 400, "1 to 30"),
        (profile(nodes=["a"]) | {"command": "ls"}, 400, "takes no 'command'"),
    ]:
        assert cause in server.operator.post("records", body, status)["error"]
    assert server.viewer.get("records") == []
    record = server.operator.post("records", profile(nodes=["a", "c"]))
    assert shares(record) == {"a": "pending", "c": "failed"}


def test_a_job_keeps_an_offline_node_for_a_while(server, cluster):
    for silence_s, expected in ((600, "pending pending failed"), (4000, "pending pending")):
        since = f"seen_us - {silence_s * 1_000_000}"
        server.stores.sql(f"UPDATE nodes SET offline_us = {since} WHERE name = 'c'")
        record = server.operator.post("records", diagnosis(job="train"))
        assert list(shares(record).values()) == expected.split()


def test_a_limited_token_sees_its_namespaces_alone(server, cluster):
    blue = server.client("admin", ["blue"], "blue")
    assert names(blue.get("nodes")) == ["b"]
    blue.get("nodes/a", 404)
    for node in (blue.get("nodes/b"), *blue.get("nodes", details="true")):
        assert "red" not in json.dumps([node["processes"], node["pods"]])
        assert (node["process_count"], len(node["processes"]), len(node["pods"])) == (1, 1, 1)
        assert ([gpu["index"] for gpu in node["gpus"]], node["labels"]) == ([1], {})
        assert node["reasons"] == []
    assert [(job["namespace"], job["node"]) for job in blue.get("jobs")] == [("blue", "b")]
    blue.put("nodes/b/labels", {}, 403)
    blue.delete("nodes/b", 403)


def test_a_limited_token_reaches_its_namespaces_alone(server, cluster):
    blue, b = server.client("admin", ["blue"], "blue"), cluster[1]
    for target in [
        {"nodes": ["a"]},
        {"pods": ["red/train-1"]},
        {"job": "solo"},
        {"nodes": ["b"], "namespaces": ["red"]},
    ]:
        blue.post("records", profile(**target), 404)
    own = []
    for body in (profile(nodes=["b"], pids=[100]), diagnosis(job="train")):
        own.append(blue.post("records", body)["id"])
        assert b.take()["spec"]["target"]["namespaces"] == ["blue"]
    own.append(server.admin.post(f"records/{own[-1]}/rerun")["id"])
    assert b.take()["spec"]["target"]["namespaces"] == ["blue"]

    for target in ({"nodes": ["b"]}, {"job": "train"}, {"pods": ["red/train-1"]}):
        path = f"records/{server.admin.post('records', profile(**target))['id']}"
        blue.get(path, 404)
        blue.delete(path, 404)
        blue.post(f"{path}/cancel", status=404)
        blue.post(f"{path}/rerun", status=404)
    assert [record["id"] for record in blue.get("records")] == own[::-1]
    assert len(server.client("viewer", ["blue", "red"], "both").get("records")) == 5
    assert server.client("viewer", ["blu", "bluer"], "near").get("records") == []


def test_a_record_goes_from_collecting_to_completed(server, join):
    a, b = join("a"), join("b")
    poll = waiting_poll(server, a)
    record = server.operator.post("records", profile(nodes=["a", "b"]))
    assert (record["status"], record["author"]) == ("collecting", "operator")
    assert record["parameters"]["duration_s"] == 2
    answer = answer_to(poll).value
    assert answer["tasks"][0]["start_us"] > record["created_us"]

    task, path = a.take(), f"records/{record['id']}"
    assert answer["tasks"] == [task]  # offered again, until it is held
    assert a.poll()["tasks"] == []
    wait_until(lambda: shares(server.viewer.get(path)) == {"a": "running", "b": "pending"})
    a.deliver(task, small_trace(0))
    assert server.viewer.get(path)["status"] == "collecting"
    b.deliver(b.take(), small_trace(1))
    record = await_end(server, record)
    assert (record["status"], record["reason"]) == ("completed", None)
    assert record["finished_us"] > record["created_us"]

    a.deliver(task, b"a second result")
    a.fail(task, "a change of mind")
    assert server.viewer.get(f"{path}/files/a.tap") == small_trace(0)
    assert server.viewer.get("records?status=completed&kind=profile") == [record]
    assert server.viewer.get("records?status=collecting") == []
    assert server.viewer.get("records", before=record["id"]) == []
    server.operator.post(f"{path}/cancel", status=409)


def test_a_failed_node_does_not_lose_the_others_data(server, join):
    a, b = join("a"), join("b")
    record = server.operator.post("records", profile(nodes=["a", "b"]))
    b.fail(b.take(), "ptrace is forbidden")
    a.deliver(a.take(), small_trace(0), reason="only 4 of 10 steps")
    record = await_end(server, record)
    assert record["nodes"][0]["reason"] == "only 4 of 10 steps"
    assert (record["status"], names(record["files"])) == ("completed", ["a.tap"])
    assert record["reason"] == "1 of 2 nodes failed. b: ptrace is forbidden"

    again = server.admin.post(f"records/{record['id']}/rerun", status=201)
    assert (again["parameters"], again["author"]) == (record["parameters"], "admin")
    for agent in (a, b):
        agent.fail(agent.take(), "no process")
    again = await_end(server, again)
    assert again["status"] == "collection_failed"
    assert again["reason"] == "2 of 2 nodes failed. a: no process"


def test_an_agent_speaks_for_its_own_node_alone(server, join):
    a, b = join("a"), join("b")
    record = server.operator.post("records", profile(nodes=["a"]))
    (task,) = server.with_token(a.token).get("agent/tasks")["tasks"]
    b.report(node="a", name="a", health="fault")
    b.send_part(task, 0, b"x", 404)
    b.finish(task, {"status": "failed"}, 404)
    b.running = [task["id"]]
    assert b.poll()["cancelled"] == [task["id"]]
    assert server.viewer.get("nodes/a")["health"] == "healthy"
    assert server.viewer.get(f"records/{record['id']}") == record


def test_a_result_counts_only_when_it_is_whole(server, join):
    a = join("a")
    record = server.operator.post("records", profile(nodes=["a"]))
    task, two = a.take(), {"status": "completed", "parts": 2}
    a.send_part(task, 1, b"end")
    assert "part 0" in a.finish(task, two, 409)["error"]
    a.send_part(task, 0, b"short")
    assert "short" in a.finish(task, two, 400)["error"]
    for result in ({}, {"status": "completed"}, {"status": "running"}):
        a.finish(task, result, 400)
    for number in ("-1", "x", "9" * 20):
        a.send_part(task, number, b"x", 400)
    assert task["most_bytes"] == MOST_BYTES
    a.send_part(task, 3, b"x", 413)
    assert server.viewer.get(f"records/{record['id']}")["files"] == []

    a.send_part(task, 0, bytes(PART_SIZE))
    a.finish(task, two)
    assert await_end(server, record)["status"] == "collection_failed"  # it is no trace
    assert server.viewer.get(f"records/{record['id']}/files/a.tap") == bytes(PART_SIZE) + b"end"


def test_cancelling_stops_the_agents_and_deleting_frees_the_files(server, join):
    a, b = join("a"), join("b")
    record = server.operator.post("records", profile(nodes=["a", "b"]))
    path, task = f"records/{record['id']}", b.take()
    a.deliver(a.take(), small_trace(0))
    poll = waiting_poll(server, b)
    server.operator.post(f"{path}/cancel")
    assert answer_to(poll).value["cancelled"] == [task["id"]]
    b.deliver(task, small_trace(1))
    record = server.operator.post(f"{path}/cancel")
    assert (record["status"], record["reason"]) == ("cancelled", "cancelled by operator")
    assert shares(record) == {"a": "completed", "b": "cancelled"}

    assert len(server.stores.blob_keys(path)) == 1
    server.operator.delete(path)
    server.viewer.get(path, 404)
    b.send_part(task, 0, b"x", 404)
    assert server.stores.blob_keys(path) == []
    assert server.stores.sql("SELECT * FROM task_parts") == []


def test_records_under_way_have_a_limit(server, join):
    join("a")
    with ThreadPoolExecutor(4) as pool:
        bodies = [profile(nodes=["a"])] * 103
        answers = list(pool.map(lambda it: server.admin.ask("POST", "records", it), bodies))
    assert sorted(answer.status for answer in answers) == [201] * 100 + [409] * 3


def test_an_upload_becomes_a_record(server, join):
    blue, trace = server.client("operator", ["blue"], "uploader"), small_trace(0)
    for body in ({"name": "x"}, {"bytes": 1}, {"name": "../x", "bytes": 1}):
        blue.post("uploads", body, 400)
    assert str(MOST_BYTES) in blue.post("uploads", {"name": "x", "bytes": 1 << 40}, 400)["error"]

    record = blue.post("uploads", {"name": "my run.tap", "bytes": len(trace)}, 201)
    path = f"uploads/{record['id']}"
    server.operator.put(f"{path}/parts/0", trace, 403)
    blue.put(f"{path}/parts/0", trace + b"x", 413)
    blue.put(f"{path}/parts/0", trace[:-1])
    blue.post(f"{path}/finish", {"parts": 1}, 409)
    for number, part in enumerate(parts_of(trace)):
        blue.put(f"{path}/parts/{number}", part)
    blue.post(f"{path}/finish", {"parts": 1})
    record = await_end(server, record)
    assert (record["kind"], record["status"]) == ("upload", "completed")
    assert blue.get(f"records/{record['id']}/files/my%20run.tap") == trace
    server.client("viewer", ["red"], "red").get(f"records/{record['id']}", 404)
    blue.put(f"{path}/parts/0", trace, 409)
    blue.post(f"records/{record['id']}/rerun", status=409)


def test_an_upload_can_be_meant_for_a_namespace(server, join):
    blue, body = server.client("operator", ["blue"], "uploader"), {"name": "x", "bytes": 1}
    meant = server.admin.post("uploads", body | {"namespaces": ["blue"]})
    server.admin.post("uploads", body)
    assert [record["id"] for record in blue.get("records")] == [meant["id"]]
    blue.post("uploads", body | {"namespaces": ["red"]}, 403)
    for bad in ("blue", [1], ["a,b"]):
        server.admin.post("uploads", body | {"namespaces": bad}, 400)


def test_an_overdue_task_or_upload_fails(server, join):
    a = join("a")
    record = server.operator.post("records", profile(nodes=["a"]))
    upload = server.operator.post("uploads", {"name": "x", "bytes": 1})
    task = a.take()
    server.stores.sql("UPDATE tasks SET deadline_us = 1")
    assert "did not finish in time" in await_end(server, record)["reason"]
    assert "stopped coming" in await_end(server, upload)["reason"]

    assert a.poll()["cancelled"] == []
    a.deliver(task, small_trace(0))
    record = await_end(server, record)
    assert (record["status"], record["reason"]) == ("completed", None)


def test_an_outage_of_the_console_is_not_held_against_agents(server, join):
    join("a")
    record = server.operator.post("records", profile(nodes=["a"]))
    wait_until(lambda: server.stores.sql(TICK), "a tick")
    server.kill()
    (last,), day = server.stores.sql(TICK), 86400 * 10**6
    server.stores.sql(
        f"UPDATE fleet_counters SET value = value - {day} WHERE name = 'tick';"
        f"UPDATE tasks SET lease_us = lease_us - {day}, deadline_us = deadline_us - {day};"
        f"UPDATE nodes SET offline_us = offline_us - {day}"
    )
    server.start()
    wait_until(lambda: server.stores.sql(TICK)[0]["value"] > last["value"], "the next tick")
    assert server.viewer.get(f"records/{record['id']}") == record
    assert server.viewer.get("nodes/a")["health"] == "healthy"


def test_a_lease_lasts_while_the_agent_polls(server, join):
    _deaf, mute, slow = map(join, "abc")
    record = server.admin.post("records", profile(nodes=["a", "b", "c"]))
    path, task, half_us = f"records/{record['id']}", slow.take(), LEASE_S * 500_000
    mute.take(), mute.poll(), slow.poll()

    def statuses():
        return " ".join(shares(server.admin.get(path)).values())

    def is_renewed():
        (row,) = server.stores.sql("SELECT lease_us FROM tasks WHERE node = 'c'")
        return row["lease_us"] > time.time() * 1e6 + half_us

    def has_lost_two_half_a_lease_later():
        server.stores.sql(
            f"UPDATE tasks SET lease_us = lease_us - {half_us};"
            f"UPDATE nodes SET offline_us = offline_us - {half_us}"
        )
        slow.poll()
        wait_until(is_renewed, "the renewal")
        return statuses() == "failed failed running"

    wait_until(lambda: statuses() == "pending running running")
    wait_until(has_lost_two_half_a_lease_later)
    assert server.admin.get("nodes/a")["health"] == "offline"
    slow.deliver(task, small_trace(0))
    record = await_end(server, record)
    assert record["status"] == "completed"
    assert "never took the task" in record["nodes"][0]["reason"]
    assert "fell silent" in record["nodes"][1]["reason"]


def test_a_long_poll_is_answered_within_the_lease(tmp_path):
    with serving("sqlite", tmp_path, "--lease", "10s") as quick:
        agent = SimulatedAgent(quick.url, quick.join_token, "a")
        record = quick.admin.post("records", profile(nodes=["a"]))
        agent.take(), agent.poll(wait=60)
        assert quick.admin.get(f"records/{record['id']}")["status"] == "collecting"


def test_replicas_share_the_work(tmp_path):
    with serving("postgres+s3", tmp_path, *SERVER_FLAGS) as one, one.replica() as other:
        agents = [SimulatedAgent(one.url, one.join_token, f"n{number}") for number in range(8)]
        poll = waiting_poll(one, agents[0])
        record = other.admin.post("records", profile(nodes=[agent.name for agent in agents]))
        # Without a wakeup, the poll would come back only at its end.
        assert answer_to(poll).value["now_us"] < record["created_us"] + 50_000_000

        def deliver(rank):
            agent = agents[rank]
            task = agent.take()
            agent.send_part(task, 0, traces[rank])
            agent.url = (one, other)[rank % 2].url
            agent.finish(task, {"status": "completed", "parts": 1})

        traces = [small_trace(rank) for rank in range(len(agents))]
        with ThreadPoolExecutor(len(agents)) as pool:
            list(pool.map(deliver, range(len(agents))))
        one.kill()
        files = other.admin.get(f"records/{record['id']}")["files"]
        path = f"records/{record['id']}/files"
        assert [other.admin.get(f"{path}/{file['name']}") for file in files] == traces
