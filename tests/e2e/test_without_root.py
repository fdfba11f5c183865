"""A user without privileges, on this kernel and on one whose Yama is at 1."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import GPUTAP, PATIENCE, WORKLOADS, needs_root, report, stats
from vm import KERNEL, run_in_vm
from watching import folded, share

pytestmark = [needs_root, pytest.mark.alone]

PYTHON = Path("/usr/bin/python3")
YAMA = "/proc/sys/kernel/yama/ptrace_scope"
AS_USER = "/usr/bin/setpriv --reuid 54321 --regid 54321 --clear-groups"
SCENARIO = f"{AS_USER} /bin/sh without_root.sh"


class Outcome:
    """What without_root.sh has left in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.pids = json.loads(self.read("pids.json"))

    def read(self, name):
        return (self.folder / name).read_text()

    def said(self, attempt, status=0):
        text = self.read(f"{attempt}.err")
        assert int(self.read(f"{attempt}.status")) == status, text + self.read(f"{attempt}.out")
        return text

    def answer(self, attempt, status=0):
        self.said(attempt, status)
        return json.loads(self.read(f"{attempt}.out"))


def prepared_folder():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o1777)
        subprocess.run(["strip", "-g", GPUTAP, "-o", f"{name}/gputap"], check=True)
        for file in ("without_root.sh", "hanging_pair.py"):
            shutil.copy(WORKLOADS / file, name)
        yield Path(name)


host_folder = pytest.fixture(prepared_folder, scope="module", name="host_folder")
vm_folder = pytest.fixture(prepared_folder, scope="module", name="vm_folder")


@pytest.fixture(scope="module")
def on_host(host_folder):
    # The namespace ends whatever a failure leaves behind.
    command = ["unshare", "-pf", "--mount-proc", "--kill-child", *SCENARIO.split()]
    environment = {"PATH": "/usr/bin:/bin", "GPUTAP_DCGM": "off", "GPUTAP_TMPDIR": host_folder}
    subprocess.run(command, cwd=host_folder, env=environment, timeout=PATIENCE, check=True)
    return Outcome(host_folder)


@pytest.fixture(scope="module")
def under_yama(vm_folder, tmp_path_factory):
    if not KERNEL.exists():
        pytest.skip("needs Debian's x86-64 kernel, which scripts/setup fetches on Debian")
    library = Path("/usr/lib") / PYTHON.resolve().name
    modules = ["os", "abc", "stat", "posixpath", "genericpath", "_collections_abc"]
    run_in_vm(
        f"echo 1 >{YAMA} && {SCENARIO} && echo 3 >{YAMA} && {SCENARIO} start-only",
        vm_folder,
        programs=[PYTHON, AS_USER.split()[0], "/lib/x86_64-linux-gnu/libdw.so.1"],
        data=[library / "encodings", *(library / f"{name}.py" for name in modules)],
        scratch=tmp_path_factory.mktemp("vm"),
    )
    return Outcome(vm_folder)


@pytest.fixture(params=["on_host", "under_yama"])
def outcome(request):
    return request.getfixturevalue(request.param)


def test_yama_refuses_a_plain_job_and_each_verb_suggests_launch(under_yama):
    remedy = "start the job with 'gputap launch'"
    assert remedy in under_yama.said("plain-attach", 1)
    checks = under_yama.answer("plain-doctor", 3)
    assert any(row["status"] == "failed" and remedy in row["detail"] for row in checks)
    diagnosis = under_yama.answer("plain-diagnose")
    assert diagnosis["verdict"] == "unknown"
    assert any(remedy in row["reason"] for row in diagnosis["unexamined"])
    assert remedy in under_yama.said("plain-watch")


def test_doctor_passes_a_launched_job(outcome):
    checks = outcome.answer("doctor")
    reached = [row["pid"] for row in checks if (row["check"], row["status"]) == ("access", "ok")]
    assert reached == outcome.pids
    assert [row["status"] for row in checks if row["check"] == "yama"] == ["ok"]


def test_attach_records_it_and_its_forked_child(outcome):
    outcome.said("attach")
    steps = stats(outcome.folder / "attach.tap", "steps")
    assert sorted(row["pid"] for row in steps) == sorted(3 * outcome.pids)


def test_start_and_stop_record_it(outcome):
    outcome.said("start")
    assert "start.tap" in outcome.said("stop")
    assert report(outcome.folder / "start.tap")["complete"]


def test_start_and_stop_need_no_tracing_at_all(under_yama):
    under_yama.said("strict-start")
    under_yama.said("strict-stop")
    assert "deadlock" in {row["name"] for row in stats(under_yama.folder / "strict.tap", "python")}


def test_watch_samples_it_and_sees_its_steps(outcome):
    outcome.said("watch")
    store = outcome.folder / "store"
    assert share(folded(store), "step") > 0
    assert {row["pid"] for row in stats(store, "steps")} == {outcome.pids[0]}


def test_diagnose_finds_its_hang_with_python_and_native_stacks(outcome):
    diagnosis = outcome.answer("diagnose", 3)
    [culprit] = diagnosis["culprits"]
    assert (culprit["pid"], culprit["cause"]) == (outcome.pids[0], "lock")
    functions = [frame.split()[0] for frame in culprit["stack"]]
    assert functions[-3:] == ["PyThread_acquire_lock_timed", "deadlock", "<module>"]
    assert any(row["location"].endswith(" in spin") for row in diagnosis["stacks"])
    assert {row["subject"] for row in diagnosis["unexamined"]} <= {"GPUs", "kernel log"}
