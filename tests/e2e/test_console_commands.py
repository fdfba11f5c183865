"""`gputap console`: every action of the console from the command line."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from console import serving
from console_agents import SimulatedAgent, hosting
from harness import ROOT, gputap, report
from traces import Trace, training


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving("sqlite", tmp_path_factory.mktemp("console"), "--lease", "600s") as running:
        yield running


@pytest.fixture(scope="module")
def run(server):
    def running(*words, token=server.admin_token, verb=("console",), **options):
        env = os.environ | {"GPUTAP_SERVER": server.url, "GPUTAP_TOKEN": token, "no_proxy": "*"}
        return gputap(*verb, *words, env=env, **options)

    return running


@pytest.fixture(scope="module")
def agent(server):
    state = hosting("lab/train-0") | {"labels": {"pool": "a"}, "reasons": ["\x1b[2Jhot"]}
    return SimulatedAgent(server.url, server.join_token, "gpu-1", **state)


def value(run, *words, **options):
    return json.loads(run(*words, "--json", **options).stdout)


def answering(agent, result, command):
    """Runs the command while the node answers its task. Returns that task too."""
    agent.report()
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(command)
        task = agent.take()
        (agent.fail if isinstance(result, str) else agent.deliver)(task, result)
        return task["spec"], done.result()


def test_nodes_and_their_labels(run, agent):
    listed = run("nodes").stdout
    assert re.search(r"gpu-1 +healthy .* 1 +1 +pool=a .*hot", listed) and "\x1b" not in listed
    assert re.search(r"100 .*lab +train-0 .*python train.py", run("nodes", "gpu-1").stdout)
    assert re.search(r"train-0 +pod +lab +gpu-1", run("jobs").stdout)
    run("nodes", "label", "gpu-1", "rack=7", "row=a=b")
    run("nodes", "label", "gpu-1", "rack=")
    node = value(run, "nodes", "gpu-1")
    assert (node["admin_labels"], node["labels"]) == ({"row": "a=b"}, {"pool": "a", "row": "a=b"})


def test_a_profile_is_awaited_shown_and_saved(run, agent):
    trace = Path(training()).read_bytes()
    words = ("100,python", "--job", "train", "-t", "torch", "--steps", "3", "--skip", "1")
    words += ("--step-entry", "train:Loop.step", "-o", "run.tap", "--namespace", "lab")
    spec, done = answering(agent, trace, lambda: run("profile", *words))
    target = spec.pop("target")
    assert (target["job"], target["pids"], target["names"]) == ("train", [100], ["python"])
    assert target["namespaces"] == ["lab"]
    assert spec == {"kind": "profile", "sources": ["torch"], "steps": 3, "skip": 1} | {
        "entry_module": "train",
        "entry_function": "Loop.step",
    }
    assert report("run.tap")["events"] == report("test.tap")["events"]
    finding = report("run.tap")["findings"][0]
    assert f"{finding['title']} (rank 0)\n    {finding['evidence']}" in done.stdout
    (record,) = re.findall(r"^The whole report: http://.*/records/(\w+)/$", done.stderr, re.M)
    assert "-f" in run("profile", *words, status=1).stderr and not agent.poll()["tasks"]

    assert "job=train, namespaces=lab, pids=100" in run("records").stdout
    assert re.search(r"torch +3 +1 +train +Loop.step", run("records", record).stdout)
    assert value(run, "records", "report", record)["processes"][0]["host"] == "gpu-1"
    name = value(run, "records", record)["files"][0]["name"]
    run("records", "download", record, name)
    assert Path(f"{record}-{name}").read_bytes() == trace
    again = value(run, "records", "rerun", record, "--no-wait")["id"]
    run("records", "cancel", again)
    assert re.search(rf"{again} .* cancelled", run("records", "--limit", "1").stdout)
    run("records", "delete", record)
    assert "no record" in run("records", "download", record, status=1).stderr
    assert not Path(f"{record}.tap").exists()


@pytest.mark.parametrize(("verb", "kind"), [("attach", "profile"), ("diagnose", "diagnosis")])
def test_the_local_verbs_take_a_server(run, server, agent, verb, kind):
    words = ("--pod", "lab/train-0", "-d", "1500ms", f"--server={server.url}")
    spec, done = answering(agent, "it is on fire", lambda: run(*words, verb=(verb,), status=1))
    assert (spec["kind"], spec["duration_s"]) == (kind, 1.5)
    assert re.search(r"gpu-1 +failed .*it is on fire", done.stdout)


def test_an_uploaded_fault_sets_the_exit_status(run):
    log = Path("kern.log")
    log.write_text("[ 12.0] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n")
    gputap("diagnose", "--kernel-log", log, "-o", "evidence.tap", status=3)
    assert value(run, "upload", "evidence.tap", status=3)["verdict"] == "gpu-fault"
    assert "has no report" in run("upload", ROOT / "README.md", status=1).stderr
    assert "gputap import" in run("upload", ".", status=2).stderr


def test_a_report_says_what_is_missing(run):
    trace = Trace()
    process = trace.process()
    process.source("gpu", "unavailable", "no driver")
    process.source("torch")
    process.thread(100).add("operator", "aten::mm", 0, 10)
    trace.window(0, 10, "process 100 exited")
    shown = run("upload", trace.write()).stdout
    assert re.search(
        r"Missing\n.*\n +gpu +unavailable +no driver\n\nNote: process 100 exited", shown
    )


def test_configurations_and_plans(run, agent):
    run("configs", "set", "light", "rate_hz=20", "triggers=hang", "job=7")
    config = value(run, "configs", "set", "light", "silence_s=2.5")
    assert [config[key] for key in ("rate_hz", "triggers", "job", "silence_s")] == [
        *(20, ["hang"], "7", 2.5)
    ]
    config = value(run, "configs", "set", "light", "max_age_s=2d", "max_size_bytes=5GB")
    assert (config["max_age_s"], config["max_size_bytes"]) == (172_800, 5 * 10**9)
    assert "whole number" in run("configs", "set", "light", "rate_hz=fast", status=2).stderr
    shown = run("plans", "set", "all", "config=light", "labels.pool=a").stdout
    assert re.search(r"gpu-1 +pending", shown)
    plan = value(run, "plans", "set", "all", "labels.pool=", "all_nodes=true")
    assert (plan["labels"], plan["all_nodes"]) == ({}, True)
    assert "delete that plan first" in run("configs", "delete", "light", status=1).stderr
    run("plans", "delete", "all")
    run("configs", "delete", "light")
    assert value(run, "plans") == value(run, "configs") == []


def test_tokens_and_the_audit_log(run):
    made = run("tokens", "create", "ada", "--role=viewer", "--namespace=lab,ops", "--expires=1h")
    token = made.stdout.strip()
    (row,) = [it for it in value(run, "tokens") if it["name"] == "ada"]
    assert row["namespaces"] == ["lab", "ops"]
    assert row["expires_us"] - row["created_us"] == pytest.approx(3600e6, rel=0.05)
    Path("token").write_bytes(f"\ufeff{token}\r\n".encode())
    run("nodes", "--token-file", "token", token="")
    assert "needs the role" in run("audit", token=token, status=1).stderr
    run("tokens", "revoke", row["id"])
    assert token not in run("nodes", token=token, status=1).stderr
    assert re.search(r"admin +token.revoke +ada", run("audit").stdout)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((), "name a command"),
        (("frobnicate",), "unknown command"),
        (("profile",), "--node, --pod or --job"),
        (("upload", "rank0.json", "rank1.json"), "gputap import"),
        (("profile", "--node", "gpu-1", "-d", "31"), "1 to 30 seconds"),
        (("nodes", "--steps", "3"), "does not go with"),
        (("records", "cancel"), "too few"),
        (("tokens", "create", "ada"), "--role"),
    ],
)
def test_bad_usage_is_explained(run, words, cause):
    assert cause in run(*words, status=2).stderr


def test_a_report_that_is_not_waited_for_is_not_silently_unsaved(run):
    done = run("records", "report", "any", "--no-wait", "-o", "run.tap", status=2)
    assert "leave out --no-wait" in done.stderr
