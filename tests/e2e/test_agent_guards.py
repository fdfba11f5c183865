"""What an agent refuses, and the limits that it keeps, whatever its server asks."""

import json
import os
import time
from pathlib import Path

import pytest
from console_nodes import Nodes, resident_bytes
from fake_gpus import FakeGpus
from fake_host import healthy_gpu
from harness import WORKLOADS, gputap, needs_root, python, report, wait_until
from scripted_console import ScriptedConsole

pytestmark = needs_root

MEMORY_MB = 64
MEMORY_LIMIT = ("--memory-limit", f"{MEMORY_MB}MB")
HERE = {"nodes": ["north"]}
BRIEF_DIAGNOSIS = {"kind": "diagnosis", "target": HERE, "duration_s": 0}
# From its first input on, each name costs its recorder 2 kB. Near the limit that makes 5 MB a
# second, so that an agent that loses its core for two seconds still has time to act.
NEW_NAMES = """
import itertools, os, select, time
def has_input():
    return select.select([0], [], [], 0.01)[0]
print("ready")
while not has_input():
    pass
for count in itertools.count():
    name = "f" + os.urandom(200).hex()
    exec(compile(f"def {name}(): pass\\n{name}()", name, "exec"), {})
    if count > 8_000 and count % 50 == 0:
        time.sleep(0.02)
"""


@pytest.fixture(scope="module")
def console():
    scripted = ScriptedConsole()
    yield scripted
    scripted.close()


@pytest.fixture(scope="module")
def nodes(console, tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("nodes"), console.url, "any-join-token") as both:
        yield both


@pytest.fixture(scope="module")
def north(nodes):
    nodes.north.start_agent(*MEMORY_LIMIT)
    return nodes.north


@pytest.fixture(scope="module")
def rank(north):
    script = WORKLOADS / "console_rank.py"
    job = north.start(python("3.12"), script, "--plain", env={"TORCHELASTIC_RUN_ID": "llama"})
    job.expect("ready")
    return job


def profile(**members):
    return {"kind": "profile", "target": HERE, "duration_s": 1, "sources": ["pystack"], **members}


def trace_of(console, name):
    assert console.result(name)["status"] == "completed", console.result(name)
    Path(f"{name}.tap").write_bytes(b"".join(console.parts[name]))
    return f"{name}.tap"


def diagnosis_of(console, name):
    return json.loads(gputap("diagnose", trace_of(console, name), "--json", status=None).stdout)


def test_bad_tasks_fail_with_their_reasons_and_touch_nothing(console, north, rank):
    bad = {
        "no task of the type 'shell'": (profile(), {"type": "shell"}),
        "differ": (profile(), {"type": "diagnose"}),
        "takes no 'command'": (profile(command="touch made"), {}),
        "is not a source": (profile(sources=["--output=made"]), {}),
        "not Python names": (profile(entry_module="--ssh", entry_function="x"), {}),
        "1 to 30": (profile(duration_s=31), {}),
        "is no time": (profile(), {"start_us": -1}),
        "is to start in": (profile(), {"start_us": time.time_ns() // 1000 + 10**10}),
        "no process of the target": (profile(target={**HERE, "names": ["-omade", "1"]}), {}),
        "no AI process of the target": (profile(target={"job": "--help"}), {}),
        "no process 4000": (profile(target={**HERE, "pids": [rank.pid, 4000]}), {}),
        f"no process {north.agent.pid};": (profile(target={**HERE, "pids": [north.agent.pid]}), {}),
        f"no process {rank.pid};": (
            profile(target={**HERE, "pids": [rank.pid], "namespaces": ["research"]}),
            {},
        ),
    }
    console.offer("../made", profile())
    for number, (reason, (spec, members)) in enumerate(bad.items()):
        console.offer(f"bad-{number}", spec, **members)
        assert reason in console.result(f"bad-{number}")["reason"]
    console.withdraw("../made")
    assert not list(north.host.folder.rglob("made*"))
    assert "memfd:" not in Path(f"/proc/{rank.host_pid}/maps").read_text()  # the probe's


def test_a_namespaces_diagnosis_has_nothing_of_other_processes(console, rank):
    console.offer("theirs", {**BRIEF_DIAGNOSIS, "target": {"job": "llama", "namespaces": ["a"]}})
    console.offer("anyones", {**BRIEF_DIAGNOSIS, "target": {"job": "llama"}})
    assert "console_rank" in json.dumps(diagnosis_of(console, "anyones"))
    assert not console.result("anyones")["job_has_ended"]
    theirs = diagnosis_of(console, "theirs")
    assert "console_rank" not in json.dumps(theirs) and theirs["verdict"] == "unknown"
    assert console.result("theirs")["job_has_ended"]


def test_profiles_cannot_crowd_out_a_diagnosis(console, north):
    later = time.time_ns() // 1000 + 100 * 10**6
    for number in range(5):
        console.offer(f"many-{number}", profile(target={**HERE, "names": ["x"]}), start_us=later)
    assert "runs 4 profiles" in console.result("many-4")["reason"]
    console.offer("urgent", BRIEF_DIAGNOSIS)
    assert console.result("urgent")["status"] == "completed"
    for number in range(4):
        console.withdraw(f"many-{number}")
    wait_until(lambda: not list((north.data / "results").iterdir()), "the cancelled tasks to go")
    assert "many-0" not in console.results


@pytest.mark.parametrize(
    ("name", "refusals", "fate"),
    [
        ("proxy-lost", [(404, b"<html>"), (503, b"")], "completed"),
        ("proxy-page", [(200, b"<html>"), (200, b"<html>"), (200, b"")], "completed"),
        ("proxy-confused", [(400, b"<html>")] * 2, "completed"),
        ("part-lost", [(204, b""), (409, {"error": "part 0 has not come"})], "completed"),
        ("too-large", [(413, {"error": "over its limit"})], "over its limit"),
        ("wordy", [(413, {"error": "unread", "more": [0] * 250_000})], "a proxy refuses"),
        ("proxy-limit", [(413, b"<html>")], "a proxy refuses"),
        ("deleted", [(404, {"error": "no such task"})], None),
    ],
)
def test_answers_to_a_result(console, north, name, refusals, fate):
    console.refusals[name] = list(refusals)
    console.offer(name, BRIEF_DIAGNOSIS)
    if fate == "completed":
        assert diagnosis_of(console, name)["examinations"]
    elif fate:
        assert fate in console.result(name)["reason"]
    else:
        north.await_log(f"task {name}: its result is dropped")
        console.withdraw(name)
    wait_until(lambda: not list((north.data / "results").glob(f"{name}.*")), "the result to go")


def flood_a_capture(console, north, name, **members):
    """Returns the job, once the trace has its first events."""
    job = north.start(python("3.12"), "-c", NEW_NAMES)
    job.expect("ready")
    console.offer(name, profile(target={**HERE, "pids": [job.pid]}, duration_s=30), **members)
    trace = north.data / "results" / f"{name}.tap"
    wait_until(lambda: trace.exists() and trace.stat().st_size > 1000, "the capture")
    job.send("go")
    return job


def test_capture_is_cut_short_within_the_limit_of_memory(console, north):
    north.agent.kill()  # a new one's second check of health, a process too, is half a minute away
    north.start_agent(*MEMORY_LIMIT)
    job = flood_a_capture(console, north, "greedy")
    sizes = []
    wait_until(
        lambda: sizes.append(resident_bytes(north.agent.host_pid)) or "greedy" in console.results
    )
    assert job.process.poll() is None
    job.kill()
    assert MEMORY_MB / 2 < max(sizes) / 1e6 <= MEMORY_MB
    assert "raise the agent's --memory-limit" in console.result("greedy")["reason"]
    assert report(trace_of(console, "greedy"))["events"]


def test_capture_that_fills_its_file_is_kept(console, north):
    job = flood_a_capture(console, north, "full", most_bytes=1_000_000)
    assert "File too large" in console.result("full")["reason"]
    job.kill()
    assert report(trace_of(console, "full"))["events"]
    assert Path("full.tap").stat().st_size <= 1_000_000


def test_full_spool_refuses_new_tasks_and_keeps_old_results(console, north):
    north.agent.kill()
    folder, data = north.data / "results", os.urandom((4 << 20) + 1000)
    (folder / "old.tap").write_bytes(data)
    (folder / "old.json").write_text('{"status": "completed"}')
    for litter in ("lone.tap", "torn.json", "old.json~"):
        (folder / litter).write_text("{")
    console.refusals["old"] = [(503, b"")] * 1000
    north.start_agent("--spool-limit", "5MB")
    console.offer("new", BRIEF_DIAGNOSIS)
    assert "raise the agent's --spool-limit" in console.result("new")["reason"]
    console.refusals["old"] = []
    assert console.result("old") == {"status": "completed", "parts": 2}
    assert b"".join(console.parts["old"]) == data
    wait_until(lambda: not list(folder.iterdir()), "an empty spool")


def test_gpus_their_users_and_their_faults(console, north):
    north.agent.kill()
    # Outside the host's PID namespace, the driver's PIDs count only for holders of its devices.
    hold = 'mount -t tmpfs none /dev && exec 3>/dev/nvidia1 && exec "$@"'
    script = python("3.12"), WORKLOADS / "console_rank.py", "--plain"
    rank = north.start("unshare", "-m", "sh", "-c", hold, "-", *script)
    rank.expect("ready")
    used = healthy_gpu(1, processes=f"{rank.pid} 100", uncorrected=3)
    gpus = FakeGpus(["nvml"], healthy_gpu(0), used)
    north.start_agent(env=gpus.env)
    reported = console.reports[-1]
    assert reported["health"] == "fault" and "GPU 1" in reported["reasons"][0]
    assert [(gpu["index"], gpu["name"], gpu["utilization"]) for gpu in reported["gpus"]] == [
        (0, "Fake GPU", 90),
        (1, "Fake GPU", 90),
    ]
    assert reported["gpus"][0]["memory_used_bytes"] == 30000 << 20
    assert {row["pid"]: row["gpus"] for row in reported["processes"]}[rank.pid] == [1]

    for name, limit in ("open", {}), ("closed", {"namespaces": ["a"]}):
        console.offer(name, {**BRIEF_DIAGNOSIS, "target": {"job": "another", **limit}})
    assert "console_rank" in json.dumps(diagnosis_of(console, "open"))
    assert "console_rank" not in json.dumps(diagnosis_of(console, "closed"))
