"""Continuous profiling with real agents and jobs, and nobody clicking."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest
from console import serving
from console_history import await_steps, history
from console_nodes import STEP_ENTRY, Nodes
from harness import needs_root, python, wait_until
from webhooks import Receiver

pytestmark = needs_root

CONFIG = {"name": "quick", "job": "watched", "silence_s": 1, "triggers": ["hang"], **STEP_ENTRY}


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, receiver):
    with serving("sqlite", tmp_path_factory.mktemp("server"), "--webhook", receiver.url) as running:
        yield running


def effect(server, node, status):
    rows = server.viewer.get("plans/everywhere")["effect"]
    return next((row for row in rows if (row["node"], row["status"]) == (node.name, status)), None)


def await_effect(server, node, status):
    return wait_until(lambda: effect(server, node, status), f"{status} on {node.name}")


@pytest.fixture(scope="module")
def nodes(server, tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("nodes"), server.url, server.join_token) as both:
        both.start_agents("--label", "pool=training")
        assert "apply a plan" in server.viewer.get("nodes/north/trace/history", 404)["error"]
        server.operator.post("configs", CONFIG)
        plan = {"name": "everywhere", "config": "quick", "labels": {"pool": "training"}}
        server.operator.post("plans", plan)
        for node in both.all:
            await_effect(server, node, "running")
        yield both


def start_watched(server, nodes, name):
    ranks = nodes.train(name, plain=True)
    return ranks, [await_steps(server, *pair) for pair in zip(nodes.all, ranks, strict=True)]


def watches_of(node):
    children = Path(f"/proc/{node.agent.host_pid}/task").glob("*/children")
    found = []
    for path in children:
        try:
            pids = path.read_text().split()
            found += [
                int(p) for p in pids if b"\0watch\0" in Path(f"/proc/{p}/cmdline").read_bytes()
            ]
        except OSError:
            continue
    return found


def test_a_stall_on_one_node_is_diagnosed_on_all(server, nodes, receiver):
    ranks, _ = start_watched(server, nodes, "watched-first")
    ranks[1].plant("deadlock")
    message = receiver.await_message("watched-first")
    assert [row["node"] for row in message["reports"]] == ["south"]
    path = f"records/{message['record']}"
    record = wait_until(lambda: (found := server.viewer.get(path))["finished_us"] and found)
    assert [(node["name"], node["status"]) for node in record["nodes"]] == [
        ("north", "completed"),
        ("south", "completed"),
    ]
    for rank in ranks:
        rank.kill()
    report = server.viewer.get(f"{path}/report")
    assert (report["verdict"], report["culprits"][0]["host"]) == ("hang", "south")
    assert "wait_for_storage" in report["culprits"][0]["location"]

    assert [row["kind"] for row in history(server, nodes.south)["incidents"]] == ["hang"]


def test_the_flame_graph_shows_where_a_process_is_busy(server, nodes):
    ranks, processes = start_watched(server, nodes, "watched-busy")
    ranks[0].plant("slow")

    def functions():
        flame = history(server, nodes.north, "/flame", process=processes[0])
        return {row["name"] for row in flame["rows"]}

    wait_until(lambda: "decode_images" in functions(), "samples")
    for rank in ranks:
        rank.kill()
    assert "1-1" in history(server, nodes.south, "/heat", process="1-1", status=404)["error"]


def test_stacks_outlive_a_job_that_is_killed_while_the_server_is_away(server, nodes, receiver):
    ranks, _ = start_watched(server, nodes, "watched-killed")
    before = len(server.viewer.get("records"))
    for node in nodes.all:
        node.relay.cut()
    for rank in ranks:  # at once, since only silences that overlap are one stall
        rank.send("deadlock")
    for node, rank in zip(nodes.all, ranks, strict=True):
        wait_until(lambda n=node, r=rank: list(n.data.glob(f"stalls/*-hang-{r.pid}")))
        rank.kill()
    nodes.south.agent.kill()
    nodes.south.start_agent("--label", "pool=training", waits=False)
    wait_until(lambda: watches_of(nodes.south), "a watch without the server")
    for node in nodes.all:
        node.relay.mend()

    path = f"records/{receiver.await_message('watched-killed')['record']}"

    def hosts_with_stacks():
        answer = server.viewer.ask("GET", f"{path}/report")
        culprits = answer.value["culprits"] if answer.status == 200 else []
        return {row["host"] for row in culprits if "wait_for_storage" in json.dumps(row["stack"])}

    wait_until(lambda: hosts_with_stacks() == {"north", "south"}, "both nodes' stacks")
    assert len(server.viewer.get("records")) == before + 1
    assert len(receiver.messages("watched-killed")) == 1


def test_a_watch_that_fails_says_why_and_starts_again(server, nodes):
    node = nodes.north

    def failure():  # the first shows for only a second, and each further one twice as long
        if row := effect(server, node, "failed"):
            return row
        for watch in watches_of(node):
            with contextlib.suppress(ProcessLookupError):
                os.kill(watch, signal.SIGKILL)

    assert "signal 9" in wait_until(failure, "the failure")["reason"]
    await_effect(server, node, "running")


def test_a_watch_keeps_to_the_limit_of_its_configuration(server, nodes):
    node = nodes.north
    server.operator.put("configs/quick", CONFIG | {"memory_limit_bytes": 64_000_000})
    node.agent.signal(signal.SIGTERM)
    node.start_agent("--label", "pool=training", "--memory-limit", "64MB")
    # The tables of torch's libraries are what makes a watch large.
    busy = "import torch\nwhile True: torch.ones(64, 64).square().sum()"
    job = node.start(
        python("torch-newest"), "-c", busy, env={"TORCHELASTIC_RUN_ID": "watched-large"}
    )
    assert "raise memory_limit_bytes" in await_effect(server, node, "failed")["reason"]
    server.operator.put("configs/quick", CONFIG)
    await_effect(server, node, "running")
    job.kill()


def test_deleting_the_plan_ends_the_watch_and_keeps_the_history(server, nodes):
    before = history(server, nodes.north)["processes"]
    server.operator.delete("plans/everywhere")
    for node in nodes.all:
        wait_until(lambda n=node: not watches_of(n), "the watch's end")
        wait_until(lambda n=node: not server.viewer.get(f"nodes/{n.name}")["watch"])
        assert not (node.data / "watch.json").exists()
    after = history(server, nodes.north)["processes"]
    assert set() < {process["id"] for process in before} <= {process["id"] for process in after}
