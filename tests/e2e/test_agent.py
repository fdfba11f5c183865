"""Real agents with a real server, on nodes made of namespaces. South's wall clock is wrong."""

import json
import re
import signal
import ssl
import stat
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from cluster import CLOCK_LEAD, LIBRARIES, run
from console import serving
from console_nodes import STEP_ENTRY, Nodes
from harness import CACHE, GPUTAP, ROOT, gputap, needs_root, python, report, stats, wait_until

pytestmark = needs_root

AHEAD = {
    "LD_PRELOAD": CACHE / "faketime" / LIBRARIES / "faketime/libfaketimeMT.so.1",
    "FAKETIME": f"+{CLOCK_LEAD}",
    "DONT_FAKE_MONOTONIC": "1",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving("sqlite", tmp_path_factory.mktemp("console")) as running:
        yield running


@pytest.fixture(scope="module")
def nodes(server, tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("nodes"), server.url, server.join_token) as both:
        both.north.start_agent("--label", "pool=a,rack=7", env={"GPUTAP_LABEL": "pool=b,row=1"})
        both.south.env = AHEAD
        both.south.start_agent()
        yield both


@pytest.fixture(scope="module")
def ranks(server, nodes):
    started = nodes.train("llama-7b", plain=True)
    for node in nodes.all:
        wait_until(lambda node=node: processes(server, node), "the job's process")
    return started


def processes(server, node):
    return server.viewer.get(f"nodes/{node.name}")["processes"]


def begin(server, kind="profile", **parameters):
    target = parameters.pop("target", {"nodes": ["north"]})
    length = {} if "duration_s" in parameters else {"steps": 2}
    usual = {"sources": ["pystack"], **length} if kind == "profile" else {}
    body = {"kind": kind, "target": target, **usual, **STEP_ENTRY, **parameters}
    return server.operator.post("records", body)["id"]


def outcome(server, record):
    def find():
        found = server.viewer.get(f"records/{record}")
        return found["status"] not in ("collecting", "analyzing") and found

    return wait_until(find, "the record's end")


def download(server, record, name):
    Path(name).write_bytes(server.viewer.get(f"records/{record}/files/{name}"))
    return name


def spooled(node):
    return sorted(path.suffix for path in (node.data / "results").iterdir())


def children(node):
    return [line for line in node.host.commands().values() if line.startswith("gputap ")]


def await_events(node, record):
    node.await_log(f"for record {record}")
    task = re.search(rf"task (\S+): capture, for record {record}", node.log())[1]
    trace = node.data / "results" / f"{task}.tap"
    wait_until(lambda: trace.exists() and trace.stat().st_size > 1000, "the capture")


def begin_long_capture(server, node):
    record = begin(server, duration_s=30)
    await_events(node, record)
    return record


def assert_runs_on(rank):
    rank.plant("well")


def test_node_reports_its_labels_and_ai_processes_alone(server, nodes, ranks):
    bystander = nodes.south.start(python("3.12"), "-c", "input()")
    latecomer = nodes.south.start(python("3.12"), "-c", "input()", "\udcff\n", env={"RANK": "3"})
    rows = wait_until(lambda: len(found := processes(server, nodes.south)) > 1 and found)
    assert [(row["pid"], row["rank"]) for row in rows] == [(ranks[1].pid, 1), (latecomer.pid, 3)]
    assert rows[0]["job"] == "llama-7b" and rows[0]["command"].endswith("console_rank.py --plain")
    bystander.kill()
    latecomer.kill()
    wait_until(lambda: len(processes(server, nodes.south)) == 1, "the ended process to go")

    north = server.viewer.get("nodes/north")
    assert north["labels"] == {"pool": "a", "rack": "7", "row": "1"}
    assert "gputap" not in nodes.north.host.run("ss", "-Hlpatux", "state", "listening")
    assert stat.S_IMODE((nodes.north.data / "token.json").stat().st_mode) == 0o600


def test_nodes_record_one_window_on_the_servers_clock(server, nodes, ranks):
    record = outcome(server, begin(server, target={"job": "llama"}, duration_s=2))
    assert [(node["status"], node["reason"]) for node in record["nodes"]] == [
        ("completed", None)
    ] * 2
    files = [download(server, record["id"], f"{node.name}.tap") for node in nodes.all]
    for name in files:
        exported = json.loads(gputap("export", name, "--format", "chrome", "-o", "-").stdout)
        first = min(event["ts"] for event in exported["traceEvents"] if event["ph"] == "X")
        began_us = exported["baseTimeNanoseconds"] / 1000 + first
        # The server's lead is 1.5 s. Slow answers can mislead a node's clock by 0.5 s at most.
        assert 1e6 < began_us - record["created_us"] < CLOCK_LEAD / 10 * 1e6
    assert [row["rank"] for row in report(*files)["processes"]] == [0, 1]


def test_steps_of_a_named_process(server, nodes, ranks):
    target = {"nodes": ["south"], "names": ["console_rank.py", "absent"]}
    record = begin(server, target=target, steps=3, skip=1)
    assert outcome(server, record)["status"] == "completed"
    assert len(stats(download(server, record, "south.tap"), "steps")) == 3
    wait_until(lambda: not spooled(nodes.south), "the delivered result to go")
    assert "left to the server" not in nodes.south.log()


def test_the_first_of_two_profiles_gets_the_whole_job(server, nodes, ranks):
    first = begin(server, target={"job": "llama"}, duration_s=30)
    second = outcome(server, begin(server, target={"job": "llama"}, sources=["pystack", "cpu"]))
    assert [f"profile of record {first}" in node["reason"] for node in second["nodes"]] == [
        True
    ] * 2

    await_events(nodes.north, first)
    server.operator.post(f"records/{first}/cancel")
    again = outcome(server, begin(server, target={"job": "llama"}))
    assert (again["status"], again["reason"]) == ("completed", None)


def test_diagnosis_has_the_stacks_of_all_nodes(server, nodes, ranks):
    ranks[1].plant("hang")
    record = outcome(server, begin(server, "diagnosis", target={"job": "llama"}, duration_s=0))
    assert_runs_on(ranks[1])
    files = [download(server, record["id"], f"{node.name}.tap") for node in nodes.all]
    found = json.loads(gputap("diagnose", *files, "--json", status=None).stdout)
    assert [row["rank"] for row in found["processes"]] == [0, 1]
    assert "wait_for_storage" in json.dumps(found["stacks"])
    assert [row["item"] for row in found["examinations"]] == ["job llama"] * 2
    north, south = (datetime.fromisoformat(row["started"]) for row in found["examinations"])
    assert abs((north - south).total_seconds()) < CLOCK_LEAD / 10


def test_start_at_refuses_what_is_no_time_near_now():
    for text in ("soon", "nan", "12"):
        assert "seconds since 1970" in gputap("attach", "x", "--start-at", text, status=2).stderr


def test_pid_with_another_start_time_is_not_attached_to(ranks):
    done = gputap("attach", f"{ranks[0].host_pid}@1", status=1)
    assert "the processes have ended" in done.stderr


def test_failure_of_the_capture_is_the_records_reason(server, ranks):
    record = outcome(server, begin(server, steps=1, entry_function="absent"))
    assert record["status"] == "collection_failed"
    assert "absent" in record["nodes"][0]["reason"]


def test_a_capture_lacks_the_join_token_and_ends_when_cancelled(server, nodes, ranks):
    record = begin_long_capture(server, nodes.north)
    (pid,) = [pid for pid, line in nodes.north.host.commands().items() if " attach " in line]
    environment = Path(f"/proc/{nodes.north.host.pid}/root/proc/{pid}/environ").read_text()
    assert "PATH=" in environment and server.join_token not in environment
    server.operator.post(f"records/{record}/cancel")
    nodes.north.await_log("it was cancelled")
    wait_until(lambda: not spooled(nodes.north), "the trace to go")
    assert not [line for line in children(nodes.north) if " attach " in line]
    assert_runs_on(ranks[0])


@pytest.mark.parametrize(
    ("number", "word"), [(signal.SIGKILL, "killed"), (signal.SIGTERM, "stopped")]
)
def test_job_outlives_an_agent_that_ends_during_its_capture(server, nodes, ranks, number, word):
    north = nodes.north
    record = begin_long_capture(server, north)
    status = north.agent.signal(number)
    wait_until(lambda: not children(north), "the end of its children")
    assert_runs_on(ranks[0])
    if number == signal.SIGTERM:  # which says so before it goes
        assert status == 0 and outcome(server, record)
    north.start_agent(env={"GPUTAP_TOKEN": ""})
    assert f"the agent was {word} during" in outcome(server, record)["nodes"][0]["reason"]


def test_result_waits_on_disk_through_an_outage_and_a_restart(server, nodes, ranks):
    north = nodes.north
    wait_until(lambda: not spooled(north), "earlier results to go")
    north.relay.cuts_at = b"/parts/0 "
    record = begin(server)
    north.await_log("cannot send a result yet")
    north.agent.kill()
    assert spooled(north) == [".json", ".tap"]
    north.relay.loses_answer_to = b"/result "
    north.relay.mend()
    north.start_agent()
    assert outcome(server, record)["status"] == "completed"
    assert stats(download(server, record, "north.tap"), "steps")
    north.await_log("the server has its result")
    assert north.relay.loses_answer_to is None and "for record" not in north.log()


def test_joining(server, nodes):
    desk = nodes.desk
    desk.start_agent(env={"GPUTAP_TOKEN": "no-such-token-here"}, waits=False)
    assert desk.agent.wait() == 1 and "refuses the join token" in desk.log()

    desk.start_agent("--node", "north", waits=False)
    desk.await_log("cannot join yet")
    desk.agent.kill()
    assert "reporting as" not in desk.log()

    desk.relay.loses_answer_to = b"/join "
    desk.start_agent(env={"no_proxy": "", "NO_PROXY": "", "http_proxy": "http://127.0.0.1:1"})
    first = (desk.data / "token.json").read_text()
    second = desk.start(*desk.agent_command(), stderr=subprocess.STDOUT)
    assert second.expect("gputap: another agent uses") and second.wait() == 1

    server.admin.delete("nodes/desk")
    wait_until(lambda: server.viewer.ask("GET", "nodes/desk").status == 200, "a second join")
    wait_until(lambda: (desk.data / "token.json").read_text() != first, "a new token")
    assert json.loads(first)["token"] not in desk.log() and server.join_token not in desk.log()
    desk.agent.kill()

    server.admin.delete("nodes/desk")
    assert desk.start_agent(env={"GPUTAP_TOKEN": ""}, waits=False).wait() == 1
    assert "must join again" in desk.log()


def test_only_a_verified_server_is_joined(nodes, tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=t"
    run(*f"{make} -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt".split())
    flags = "--tls-cert", tmp_path / "crt", "--tls-key", tmp_path / "key"
    desk, trusting = nodes.desk, ssl.create_default_context(cafile="crt")
    with serving("sqlite", tmp_path, *flags, tls=trusting) as secure:
        desk.forward(secure.port)
        Path("join").write_text(secure.join_token)
        own = "--data", "data", "--token-file", "join", "--server"
        misnamed = f"https://localhost:{secure.port}", "--ca-file", "crt"
        for doubtful in [secure.url], misnamed:
            desk.start_agent(*own, *doubtful, waits=False)
            desk.await_log("certificate")
            desk.agent.kill()
        assert secure.admin.get("nodes") == []
        desk.start_agent(*own, secure.url, "--ca-file", "crt").kill()
        assert [node["name"] for node in secure.admin.get("nodes")] == ["desk"]


def test_service_file_is_valid_and_its_command_runs(server, nodes):
    text = (ROOT / "deploy/gputap-agent.service").read_text()
    text = text.replace("/usr/local/bin/gputap", str(GPUTAP))
    Path("agent.service").write_text(text)
    run("systemd-analyze", "verify", Path("agent.service").resolve())
    # systemd enforces these by seccomp, under which gputap cannot read the filters of jobs.
    assert not re.search("^(SystemCall|Restrict|LockPers|Protect(Clock|Host|Kernel))", text, re.M)
    env = {"GPUTAP_SERVER": server.url, "GPUTAP_TOKEN": server.join_token, "no_proxy": "*"}
    env |= {"GPUTAP_DATA": "data", "GPUTAP_NODE": "served"}
    command = re.search("ExecStart=(.*)", text)[1].split()
    agent = nodes.desk.start(*command, env=env, stderr=subprocess.STDOUT)
    assert agent.expect("reporting as") == "served"
    assert agent.signal(signal.SIGTERM) == 0


@pytest.mark.parametrize(
    ("flags", "env", "complaint"),
    [
        (["--server", "http://10.77.0.2"], {}, "unencrypted"),
        (["--server", "http://127.0.0.1:1@10.77.0.2"], {}, "unencrypted"),
        (["--memory-limit", "3GB"], {}, "--memory-limit"),
        ([], {"GPUTAP_MEMORY_LIMIT": "1MB"}, "GPUTAP_MEMORY_LIMIT 1MB is too little"),
        (["--label", "pool"], {}, "KEY=VALUE"),
        (["--node", "../x"], {}, "'--node' is not a name"),
        (["--ca-file", "absent.pem"], {}, "cannot read 'absent.pem'"),
        (["--node", "new"], {"GPUTAP_TOKEN": ""}, "there is no token"),
    ],
)
def test_bad_options(nodes, flags, env, complaint):
    assert nodes.desk.start_agent(*flags, env=env, waits=False).wait() == 2
    assert complaint in nodes.desk.log()
