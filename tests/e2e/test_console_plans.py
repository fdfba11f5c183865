"""The server's side of continuous profiling, on both stores, with simulated agents."""

import hashlib
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from console import answer_to, serving
from console_agents import SimulatedAgent, hosting
from console_stores import KINDS
from harness import WORKLOADS, Job, gputap, python, wait_until
from webhooks import Receiver

SECRET = "shared with the receiver"


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="module", params=KINDS)
def server(request, tmp_path_factory, receiver):
    receiver.calls.clear()
    folder, env = tmp_path_factory.mktemp("plans"), {"GPUTAP_WEBHOOK_SECRET": SECRET}
    with serving(request.param, folder, "--webhook", receiver.url, env=env) as running:
        yield running


@pytest.fixture(scope="module")
def replica(server):
    """SQLite has only the one."""
    if server.stores.kind == "sqlite":
        yield server
        return
    with server.replica() as running:
        yield running


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    """Of a real process that hangs."""
    path = tmp_path_factory.mktemp("evidence") / "evidence.tap"
    job = Job([python("3.12"), WORKLOADS / "console_rank.py", "--plain"])
    try:
        job.expect("ready")
        job.send("hang")
        job.expect("now hang")
        gputap("diagnose", job.pid, "--no-probe", "-d", "0", "-o", path, status=None)
    finally:
        job.kill()
    return path.read_bytes()


@pytest.fixture(scope="module")
def empty_evidence(tmp_path_factory):
    """Without any process."""
    path = tmp_path_factory.mktemp("evidence") / "empty.tap"
    gputap("diagnose", "--kernel-log", "/dev/null", "-o", path)
    return path.read_bytes()


def join(server, name, **report):
    return SimulatedAgent(server.url, server.join_token, name, **report)


def effects(server, plan):
    return {row["node"]: row for row in server.viewer.get(f"plans/{plan}")["effect"]}


def test_configurations_are_kept_by_name(server):
    user = server.operator
    made = user.post("configs", {"name": "kept", "rate_hz": 99}, 201)
    assert (made["rate_hz"], made["silence_s"], made["triggers"]) == (99, 30, ["slow", "hang"])
    assert "already" in user.post("configs", {"name": "kept"}, 409)["error"]
    assert user.put("configs/kept", made | {"triggers": []})["triggers"] == []
    user.post("plans", {"name": "keeping", "config": "kept", "nodes": ["absent"]})
    assert server.viewer.get("configs/kept")["plans"] == ["keeping"]
    assert "'keeping' uses" in user.delete("configs/kept", 409)["error"]
    user.delete("plans/keeping")
    user.delete("configs/kept")
    assert "kept" not in [config["name"] for config in user.get("configs")]
    user.put("configs/kept", {}, 404)


def test_bad_configurations_and_plans_are_refused(server):
    for path, body, words in [
        ("configs", {"name": "a/b"}, "not a name"),
        ("configs", {"name": "a", "rate": 5}, "no field 'rate'"),
        ("configs", {"name": "a", "memory_limit_bytes": 2_000_000_001}, "to 2000000000"),
        ("configs", {"name": "a", "triggers": ["crash"]}, "'triggers'"),
        ("configs", {"name": "a", "entry_module": "train"}, "both or neither"),
        ("plans", {"name": "a", "config": "missing", "all_nodes": True}, "make it first"),
        ("plans", {"name": "a", "config": "a"}, "for no node"),
        ("plans", {"name": "a", "config": "a", "labels": {"pool": 1}}, "'labels'"),
    ]:
        assert words in server.operator.post(path, body, 400)["error"]
    server.operator.get("configs/a", 404)
    server.operator.get("plans/a", 404)


def test_the_closest_plan_wins_a_node_and_shows_its_effect(server, replica):
    user, pool = server.operator, {"pool": "rivals"}
    plain, named = (join(replica, name, labels=pool) for name in ("plain", "named"))
    other = join(replica, "other", labels={"pool": "elsewhere"})
    for config in ("usual", "close"):
        user.post("configs", {"name": config})
    with ThreadPoolExecutor(1) as pool_of_one:
        waiting = pool_of_one.submit(plain.take)
        user.post("plans", {"name": "by-label", "config": "usual", "labels": pool})
        task = waiting.result()
    assert (task["type"], task["spec"]["config"]["name"]) == ("watch", "usual")
    user.post("plans", {"name": "younger", "config": "close", "labels": pool})
    user.post("plans", {"name": "by-name", "config": "close", "nodes": ["named", "unborn"]})
    second = named.take()
    assert second["spec"]["plan"] == "by-name"
    assert plain.poll()["tasks"] == other.poll()["tasks"] == []

    assert effects(server, "by-label")["plain"]["status"] == "pending"
    plain.report(watch={"task": task["id"], "status": "running", "since_us": 7})
    named.report(watch={"task": second["id"], "status": "failed", "reason": "the disk is full"})
    by_label, by_name = effects(server, "by-label"), effects(server, "by-name")
    assert by_label.keys() == {"plain", "named"}
    assert (by_label["plain"]["status"], by_label["plain"]["since_us"]) == ("running", 7)
    assert by_label["named"]["reason"] == "the plan 'by-name' wins, as it names the node"
    assert effects(server, "younger")["plain"]["reason"].endswith("as it is older")
    assert (by_name["named"]["status"], by_name["named"]["reason"]) == (
        "failed",
        "the disk is full",
    )
    assert by_name["unborn"]["reason"] == "no node of this name has joined"

    user.put("configs/usual", {"rate_hz": 10})
    assert effects(server, "by-label")["plain"]["status"] == "pending"
    assert plain.take()["spec"]["config"]["rate_hz"] == 10
    for plan in ("by-label", "younger", "by-name"):
        user.delete(f"plans/{plan}")
    assert plain.take()["spec"]["plan"] is None


def packed(data):
    """A zstd frame of one raw block, for up to 255 bytes."""
    block = (len(data) << 3 | 1).to_bytes(3, "little")
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(data)]) + block + data


def test_history_is_relayed_between_replicas(server, replica):
    asked, meddler = join(replica, "asked"), join(replica, "meddler")
    for status, body, expected in [
        (200, b'{"rows": 50}', (200, {"rows": 50})),
        (404, b"no such process", (404, {"error": "no such process"})),
    ]:
        call = server.viewer.send("GET", "nodes/asked/trace/history/heat", process="1-2", columns=9)
        task = asked.take()
        assert task["spec"] == {"target": "history/heat?columns=9&process=1-2"}
        path = f"history/{task['id']}?status="
        meddler.ask("PUT", f"{path}200", packed(b"{}"), 404)
        asked.ask("PUT", f"{path}401", packed(body), 400)
        asked.ask("PUT", f"{path}{status}", packed(body), 204)
        asked.running.remove(task["id"])
        answer = answer_to(call)
        assert (answer.status, answer.value) == expected


def test_what_never_reaches_a_node(server):
    agent = join(server, "shared", **hosting("team/train-0", "rivals/train-0"))
    limited = server.client("operator", ["team"], "team")
    for path in ("nodes/shared/trace/history", "configs", "plans"):
        assert "whole nodes" in limited.get(path, 403)["error"]
    limited.post("plans", {"name": "a", "config": "a", "all_nodes": True}, 403)
    assert "no SQL" in server.viewer.post("nodes/shared/trace/query", b"SELECT 1", 400)["error"]
    server.viewer.get("nodes/shared/trace/history", 400, file="/etc/passwd")
    server.viewer.get("nodes/shared/trace/elsewhere", 404)
    server.viewer.get("nodes/unknown/trace/history", 404)
    assert agent.poll()["tasks"] == []


def stall(agent, job, evidence=b"", ago=30, status=200, pods=(), **place):
    """Reports a silence of 30 s that began so long ago."""
    began = int((time.time() - ago) * 1e6)
    report = {"incident": f"{ago}-hang-100", "time_us": began, "end_us": began + 30_000_000}
    report |= {"title": "No step for 30 s", "pids": [100], "pods": list(pods)}
    report["job"] = {"name": job, "reach": "name", **place}
    return agent.ask("POST", "stalls", json.dumps(report).encode() + b"\0" + evidence, status)


def names(record):
    return sorted(node["name"] for node in record["nodes"])


def test_nodes_that_report_at_once_get_one_diagnosis_and_one_call(
    server, replica, receiver, evidence
):
    job = "<!channel> & 'co'"
    agents = [
        join((server, replica)[rank % 2], f"rank{rank}", **hosting(f"team/job-{rank}", job=job))
        for rank in range(4)
    ]
    join(server, "namesake", **hosting("rivals/job-0", job=job))
    join(server, "longer", **hosting("team/other-0", job=f"{job}2"))

    def report(rank):
        return stall(agents[rank], job, pods=[f"team/job-{rank}"], namespace="team")["record"]

    with ThreadPoolExecutor(4) as pool:
        (record,) = set(pool.map(report, [0, 1, 2, 0]))
    receiver.refusals = 1
    for rank, agent in enumerate(agents):
        task = agent.take()
        assert (task["type"], task["spec"]["target"]["pods"]) == ("diagnose", [f"team/job-{rank}"])
        agent.fail(task, "it broke") if rank else agent.deliver(task, evidence)
    message = receiver.await_message(job)
    assert (message["record"], message["node_count"]) == (record, 4)
    assert message["link"].endswith(f"/records/{record}/")
    assert "&lt;!channel&gt; &amp;" in message["text"]

    headers, body = next(call for call in receiver.calls if record.encode() in call[1])
    moment, digest = (part.split("=")[1] for part in headers["X-Gputap-Signature"].split(","))
    signed = hmac.new(SECRET.encode(), f"{moment}.".encode() + body, hashlib.sha256)
    assert digest == signed.hexdigest()

    def webhook():
        return server.viewer.get(f"records/{record}")["webhook"] or {}

    wait_until(lambda: webhook().get("status") == "delivered")
    assert (webhook()["attempts"], len(receiver.messages(job))) == (2, 1)
    shown = server.client("viewer", ["team"], "team-viewer").get(f"records/{record}")
    assert (shown["status"], names(shown)) == ("completed", [f"rank{rank}" for rank in range(4)])
    assert sorted(row["node"] for row in shown["stall"]["reports"]) == ["rank0", "rank1", "rank2"]
    server.client("viewer", ["rivals"], "rival").get(f"records/{record}", 404)


def test_which_reports_are_one_stall(server):
    one, two = (join(server, name) for name in ("one", "two"))
    earlier = stall(one, "again", ago=100)
    assert stall(two, "again", ago=90) == earlier
    assert stall(one, "again", ago=30) != earlier
    local = [stall(agent, "localhost:29500", ago=31, reach="node") for agent in (one, two)]
    assert [names(server.viewer.get(f"records/{it['record']}")) for it in local] == [
        ["one"],
        ["two"],
    ]
    assert "reach" in stall(one, "odd", ago=5, reach="everywhere", status=400)["error"]
    one.ask("POST", "stalls", b"not JSON", 400)
    assert "100000 values" in one.ask("POST", "stalls", [{}] * 50_001, 400)["error"]


def test_a_hosts_stall_is_not_shown_to_a_pod_with_a_like_name(server):
    agent = join(server, "sublet", **hosting("rivals/secret-0"))
    path = f"records/{stall(agent, 'secret', ago=5)['record']}"
    assert server.viewer.get(path)["namespaces"] == []
    server.client("viewer", ["rivals"]).get(path, 404)


def test_a_job_without_a_shared_name_is_known_by_its_pods_owner(server):
    agents = []
    for name, owner in [("jax-0", "Job/jax"), ("jax-1", "Job/jax"), ("jax-2", "Job/other")]:
        report = hosting(f"team/{name}", job=f"process 1 on {name}")
        report["pods"][0]["owner"] = owner
        agents.append(join(server, name, **report))
    place = {"namespace": "team", "owner": "Job/jax", "reach": "owner"}
    first, second = (
        stall(agent, f"process 1 on {agent.name}", pods=[f"team/{agent.name}"], **place)
        for agent in agents[:2]
    )
    assert first == second
    assert names(server.viewer.get(f"records/{first['record']}")) == ["jax-0", "jax-1"]


def test_stacks_and_exit_reasons_outlive_the_pods(server, receiver, evidence, empty_evidence):
    def pod(name, reason=None, ago=0, owner="Job/doomed"):
        row = {"namespace": "team", "name": name, "uid": f"{name}-{ago}", "owner": owner}
        return row | {"exit_reason": reason, "exit_us": int((time.time() - ago) * 1e6)}

    waiting = join(server, "waiting", **hosting("team/doomed-0", job="doomed"))
    others = [pod("doomed-1", "Error", ago=1000), pod("stranger", "Error", owner="Job/other")]
    crashed = join(server, "crashed", pods=[pod("doomed-1", "OOMKilled", ago=31), *others])
    place = {"namespace": "team", "owner": "Job/doomed", "pods": ["team/doomed-0"]}
    path = f"records/{stall(waiting, 'doomed', evidence, **place)['record']}"
    crashed.fail(crashed.take(), "it broke")
    task = waiting.take()
    waiting.send_part(task, 0, empty_evidence)
    waiting.finish(task, {"status": "completed", "parts": 1, "job_has_ended": True})
    assert [row["reason"] for row in receiver.await_message("doomed")["ended"]] == ["OOMKilled"]

    waiting.report(processes=[], pods=[pod("doomed-0", "Evicted")])
    wait_until(lambda: len(server.viewer.get(path)["ended"]) == 2)
    for agent in (waiting, crashed):
        server.admin.delete(f"nodes/{agent.name}")
    assert [(row["pod"], row["reason"]) for row in server.viewer.get(path)["ended"]] == [
        ("doomed-1", "OOMKilled"),
        ("doomed-0", "Evicted"),
    ]
    assert "wait_for_storage" in json.dumps(server.viewer.get(f"{path}/report"))


def test_a_node_that_reports_late_still_adds_its_stacks(server, evidence):
    early, late = join(server, "early"), join(server, "late")
    path = f"records/{stall(early, 'straggling')['record']}"
    early.fail(early.take(), "it broke")
    assert server.viewer.get(path)["status"] == "collection_failed"
    stall(late, "straggling", evidence)
    wait_until(lambda: server.viewer.get(path)["status"] == "completed")
    assert names(server.viewer.get(path)) == ["early", "late"]
    assert "wait_for_storage" in json.dumps(server.viewer.get(f"{path}/report"))


def test_a_node_that_never_answers_does_not_hold_up_the_webhook(server, receiver):
    record = stall(join(server, "mute"), "unanswered")["record"]
    server.stores.sql(
        f"UPDATE stalls SET created_us = created_us - 20000000 WHERE record = '{record}'"
    )
    message = receiver.await_message("unanswered")
    assert (message["status"], message["verdict"]) == ("collecting", "unknown")
    assert message["conclusion"] == "No step for 30 s"


def test_one_node_begins_only_so_many_diagnoses(server):
    agent = join(server, "restless")
    for number in range(60):
        stall(agent, f"job{number}", ago=number, reach="node")
    assert "the limit" in stall(agent, "job60", ago=60, status=400)["error"]
    stall(agent, "job0", ago=0, reach="node")
