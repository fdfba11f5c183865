"""Which processes diagnose examines, their roles and jobs, and the ranks that are missing.

Every test runs in PID and mount namespaces of its own, with an empty /var/log.
"""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from diagnosis_facts import facts_of, fields
from harness import WORKLOADS, gputap, needs_root, python, wait_until
from loading import PLAIN, children, ready

pytestmark = needs_root

LOOK = ("-d", "0", "--no-probe")
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


class Host:
    def __init__(self, start):
        self.start = start
        holder = ready(start("unshare", "--pid", "--fork", "--mount-proc", PLAIN))
        self.init = children(holder.pid)[0]
        self.enter = ("nsenter", "--target", str(self.init), "--pid", "--mount", "--wd=.")
        self.run("mount", "-t", "tmpfs", "none", "/var/log")

    def run(self, *command):
        subprocess.run([*self.enter, *map(str, command)], check=True)

    def family(self, name, members=(), prefix=(), env=None, **others):
        """Starts tests/workloads/family.py, and returns each member's PID."""
        tree = json.dumps({"name": name, "children": members, **others})
        command = (python("3.12"), "-S", WORKLOADS / "family.py", tree)
        job = ready(self.start(*self.enter, *prefix, *command, env=env))
        return {line.split()[1]: int(line.split()[2]) for line in job.lines[:-1]}

    def state(self, pid):
        stat = Path(f"/proc/{self.init}/root/proc/{pid}/stat").read_text()
        return stat.rpartition(")")[2].split()[0]

    def end(self, pid, how=signal.SIGKILL):
        self.run("sh", "-c", f"kill -{int(how)} {pid}")
        wait_until(lambda: self.state(pid) == "Z", "the zombie")

    def facts(self, *arguments, prefix=()):
        return facts_of(*arguments, *LOOK, prefix=(*self.enter, *prefix))


@pytest.fixture
def host(start):
    return Host(start)


def ranks(numbers, world, **env):
    """As torchrun starts them on one host."""
    shared = {"WORLD_SIZE": world, "LOCAL_WORLD_SIZE": len(numbers), "MASTER_ADDR": "10.0.0.1"}
    shared |= {"MASTER_PORT": 29500, "TORCHELASTIC_RUN_ID": "none", **env}
    return [
        {"name": f"r{rank}", "env": texts({**shared, "RANK": rank, "LOCAL_RANK": local})}
        for local, rank in enumerate(numbers)
    ]


def texts(env):
    return {name: str(value) for name, value in env.items()}


def cast(facts):
    return {fact["of"]: (fact["role"], fact["of_rank"]) for fact in facts["process"]}


def jobs(facts):
    found = {}
    for fact in facts["process"]:
        found.setdefault(fact["job"], set()).add(fact["of"])
    return found


def gaps(facts):
    return [gap for gap in facts["gap"] if gap["subject"] == "jobs"]


def test_launcher_workers_and_helpers(host):
    first, second = ranks([4, 5], 8)
    first["children"] = [{"name": "loader"}]
    second["shell"] = True
    pids = host.family("launcher", [first, second], title="agent", env={"SLURM_PROCID": "1"})
    facts = host.facts(pids["launcher"])
    assert cast(facts) == {
        pids["launcher"]: ("launcher", None),
        pids["r4"]: ("worker", 4),
        pids["r5"]: ("worker", 5),
        pids["loader"]: ("helper", None),
    }
    assert jobs(facts) == {"10.0.0.1:29500": set(pids.values())}
    assert {fact.get("world_size") for fact in facts["process"]} == {8, None}
    assert not facts["absent"]


def test_no_other_part_of_the_environment_is_kept(host):
    pids = host.family("rank", env={"RANK": "0", "API_KEY": "hunter2"})
    assert "hunter2" not in repr(host.facts(pids["rank"]))


def test_a_child_that_is_named_without_its_parent_is_the_worker(host):
    pid = host.family("sweep", [{"name": "trial"}])["trial"]
    assert cast(host.facts(pid)) == {pid: ("worker", None)}


def test_an_engine_works_beside_its_ranks(host):
    workers = [{"name": f"w{i}", "title": f"VLLM::Worker_TP{i}"} for i in (0, 1)]
    pids = host.family("engine", workers, title="VLLM::EngineCore_DP0")
    facts = host.facts(pids["engine"])
    expected = {"engine": None, "w0": 0, "w1": 1}
    assert cast(facts) == {pids[name]: ("worker", rank) for name, rank in expected.items()}
    assert len(jobs(facts)) == 1


def test_jobs_with_one_address_are_told_apart(host):
    both = [host.family("launcher", ranks([0, 1], 2, MASTER_ADDR="localhost")) for _ in range(2)]
    facts = host.facts(*(pids["launcher"] for pids in both))
    assert list(jobs(facts).values()) == [set(pids.values()) for pids in both]


def test_ranks_started_by_hand_in_their_own_networks_are_one_job(host):
    envs = [{"RANK": str(rank), "WORLD_SIZE": "4"} for rank in (0, 1)]
    pids = [host.family("rank", prefix=("unshare", "--net"), env=env)["rank"] for env in envs]
    other = host.family("other")["other"]
    facts = host.facts(*pids, other)
    assert list(jobs(facts).values()) == [set(pids), {other}]
    assert not facts["absent"], "the other two may be on another host"


def test_a_killed_rank_is_absent_though_its_loader_lives(host):
    members = ranks([4, 5, 6], 8)
    members[1]["children"] = [{"name": "loader", "title": "pt_data_worker"}]
    pids = host.family("launcher", members)
    assert not host.facts(pids["r4"])["absent"], "ranks that were not chosen still run"
    host.end(pids["r5"])
    expected = [(5, "10.0.0.1:29500", pids["r5"], "was killed by SIGKILL")]
    for targets in ([pids["launcher"], pids["loader"]], [pids["r4"], pids["r5"]]):
        facts = host.facts(*targets)
        assert fields(facts["absent"], "rank", "job", "pid", "ending") == expected
        assert not gaps(facts)
    host.end(pids["r6"], signal.SIGTERM)
    facts = host.facts(pids["launcher"])
    assert fields(facts["absent"], "rank", "pid", "ending") == [(5, None, None), (6, None, None)]
    [gap] = gaps(host.facts(pids["r6"]))
    assert "was killed by SIGTERM" in gap["reason"]


def test_a_forked_orphan_is_not_its_rank(host):
    [stays, leaves] = ranks([0, 1], 2)
    pid = host.family("rank", env=stays["env"])["rank"]
    script = "import os, signal\nif not os.fork(): print(os.getpid()); signal.pause()"
    parent = host.start(*host.enter, python("3.12"), "-Sc", script, env=leaves["env"])
    orphan = int(parent.expect(""))
    wait_until(lambda: not children(parent.pid), "the parent's end")
    facts = host.facts(pid, orphan)
    assert cast(facts) == {pid: ("worker", 0), orphan: ("helper", None)}
    assert fields(facts["absent"], "rank") == [(1,)]


MPI = {"OMPI_COMM_WORLD_RANK": 2, "OMPI_COMM_WORLD_LOCAL_RANK": 1, "OMPI_COMM_WORLD_LOCAL_SIZE": 2}


@pytest.mark.parametrize(
    ("env", "absent"),
    [
        ({"RANK": 1, "WORLD_SIZE": 3, "MASTER_ADDR": "127.0.0.1"}, [0, 2]),
        ({"RANK": 1, "WORLD_SIZE": 3, "MASTER_ADDR": "node1"}, []),
        ({"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 8, "SLURM_GTIDS": "1,5"}, [5]),
        ({**MPI, "OMPI_COMM_WORLD_SIZE": 4}, []),  # its neighbour is 0 or 1
    ],
)
def test_only_ranks_that_must_be_here_are_absent(host, env, absent):
    facts = host.facts(host.family("rank", env=texts(env))["rank"])
    assert [fact["rank"] for fact in facts["absent"]] == absent


def test_a_launcher_without_workers_is_not_called_healthy(host):
    pid = host.family("launcher", title="torchrun")["launcher"]
    found = json.loads(gputap("diagnose", pid, *LOOK, "--json", prefix=host.enter).stdout)
    assert found["verdict"] == "unknown"
    assert [(gap["subject"], gap["pid"]) for gap in found["unexamined"] if gap["matters"]] == [
        ("workers", pid)
    ]
    assert "<module>" in str(found["stacks"])


def test_job_by_run_id_slurm_or_pod(host):
    run = host.family(
        "launcher", ranks([0, 1], 2, TORCHELASTIC_RUN_ID="llama-7b"), title="torchrun"
    )
    slurm = host.family("task", env={"SLURM_JOB_ID": "8812", "SLURM_JOB_NAME": "mistral"})
    pod = host.family("main", env={"KUBERNETES_SERVICE_HOST": "10.0.0.9", "HOSTNAME": "qwen-0"})
    host.family("plain", env={"HOSTNAME": "qwen-1"})
    for prefix, pids in [("llama", run), ("88", slurm), ("mist", slurm), ("qwen", pod)]:
        facts = host.facts("--job", prefix)
        assert set(cast(facts)) == set(pids.values())
    assert fields(facts["process"], "pod") == [("qwen-0",)]
    message = gputap("diagnose", "--job", "7b", prefix=host.enter, status=1).stderr
    for name in ("run id 'llama-7b'", "Slurm job '8812'", "Slurm job 'mistral'", "pod 'qwen-0'"):
        assert name in message
    # As an agent runs it: where the API server names the pods, their own word counts for nothing.
    told = (*host.enter, "env", "GPUTAP_POD_FOLDER=.")
    assert "pod 'qwen" not in gputap("diagnose", "--job", "qwen", prefix=told, status=1).stderr


def test_the_kubelets_folders_name_a_pod_on_the_hosts_network(host):
    uid = "0b8e7c52-6f1d-4a39-9d55-3c2f8a7e41b6"
    pid = host.family("main", env={"HOSTNAME": "node3"})["main"]
    host.run("mkdir", "-p", f"/var/log/pods/ml_llama-0_{uid}", f"/var/log/pods/ml_b_{uid[::-1]}")
    Path("cgroup").write_text(f"0::/kubepods.slice/kubepods-pod{uid.replace('-', '_')}.slice/c\n")
    host.run("mount", "--bind", "cgroup", f"/proc/{pid}/cgroup")
    assert fields(host.facts("--job", "llama")["process"], "of", "pod") == [(pid, "llama-0")]


def test_the_hosts_gpu_jobs_are_those_with_a_device_open(host):
    # Plain files in a /dev of our own stand for the devices.
    host.run("sh", "-c", "mount -t tmpfs none /dev && mknod /dev/null c 1 3")
    host.family("bystander")
    assert fields(gaps(host.facts()), "matters") == [(1,)]
    host.run("touch", "/dev/nvidia0", "/dev/nvidiactl")
    assert fields(gaps(host.facts()), "matters") == [(0,)]

    def holding(device):
        return ("sh", "-c", f'exec "$@" 7</dev/{device}', "sh")

    host.family("monitor", prefix=holding("nvidiactl"))
    host.family("daemon", prefix=holding("nvidia0"), title="nvidia-persistenced")
    pids = host.family("main", [{"name": "loader"}], prefix=holding("nvidia0"))
    facts = host.facts()
    assert cast(facts) == {pids["main"]: ("worker", None), pids["loader"]: ("helper", None)}
    assert not gaps(facts)


def test_processes_that_may_not_be_read_are_a_gap(host):
    ready(host.start(*host.enter, *NOBODY, "/usr/bin/python3", "-c", "print('ready'); input()"))
    facts = host.facts(prefix=("setpriv", "--bounding-set=-all"))
    [gap] = [gap for gap in gaps(facts) if "1 of them Python" in gap["reason"]]
    assert gap["matters"]
    assert "SYS_PTRACE" in gap["reason"]


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs FUSE")
def test_a_rank_whose_memory_map_is_locked_is_examined_all_the_same(host, tmp_path):
    script = 'RANK=0 "$@" family.py \'{"name": "r0"}\' & RANK=1 "$@" locked_map.py "$0" & wait'
    (tmp_path / "stuck").mkdir()
    buffered = {"PYTHONUNBUFFERED": ""}  # or the words of their lines could mingle
    job = host.start(
        *host.enter,
        *("sh", "-c", f"cd '{WORKLOADS}'; {script}", tmp_path / "stuck", python("3.12"), "-S"),
        env={"WORLD_SIZE": "2", "MASTER_ADDR": "localhost", "MASTER_PORT": "1", **buffered},
    )
    wait_until(lambda: len(job.lines) == 3, "both ranks")
    pids = {line.split()[0]: int(line.split()[-1]) for line in job.lines if line != "ready"}
    wait_until(lambda: host.state(pids["locking"]) == "D", "the lock")
    facts = host.facts("sh")
    workers = {pid: rank for pid, (role, rank) in cast(facts).items() if role == "worker"}
    assert workers == {pids["member"]: 0, pids["locking"]: 1}
    assert not facts["absent"]
    assert (pids["locking"], "command and environment") in fields(facts["gap"], "of", "subject")


def test_spawned_ranks_are_found_by_their_torch_and_so_are_their_dumps(host, tmp_path):
    script = WORKLOADS / "spawned_ranks.py"
    job = host.start(*host.enter, python("torch-system"), script, tmp_path)
    pids = dict(map(int, job.expect("rank").split()) for _ in range(2))
    host.family("bystander")
    facts = host.facts()
    roles = cast(facts)
    assert [roles.pop(pids[rank]) for rank in (0, 1)] == [("worker", 0), ("worker", 1)]
    assert sorted(roles.values()) == [("helper", None), ("helper", None), ("launcher", None)]
    assert len(jobs(facts)) == 1

    line = 1 + next(i for i, text in enumerate(script.read_text().splitlines()) if "joined" in text)
    for prefix, location in [("pickle_", f"{script}:{line} in work"), ("json_", None)]:
        entries = facts_of("--flight-recorder", tmp_path / prefix)["collective"]
        assert fields(entries, "of_rank", "op", "sequence", "state", "sizes") == [
            (0, "all_reduce", 1, "completed", "4x2"),
            (1, "all_reduce", 1, "completed", "4x2"),
            (1, "broadcast", 2, "scheduled", "4x2"),
        ]
        assert entries[-1].get("location") == location
