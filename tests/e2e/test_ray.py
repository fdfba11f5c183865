"""--multi-node-mode ray, on a real cluster that can reach nothing but its own nodes."""

import json
import secrets

import pytest
from cluster import ADDRESSES, Cluster, files
from harness import (
    CACHE,
    GPUTAP,
    PATIENCE,
    WORKLOADS,
    gputap,
    needs_root,
    query_rows,
    report,
    wait_until,
)

pytestmark = needs_root

RAY = CACHE / "ray/bin/ray"
ENV = {"PYTHONPATH": CACHE / "ray", "RAY_USAGE_STATS_ENABLED": 0, "RAY_TMPDIR": "/run"}
ENV["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
ENV["RAY_memory_monitor_refresh_ms"] = 0  # or it kills workers when other tests fill the memory
ENV["RAY_worker_niceness"] = 0  # with the usual 15, they starve on a busy machine
ENV["RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT"] = PATIENCE
ENV["RAY_DASHBOARD_STARTUP_TIMEOUT_S"] = PATIENCE
SMALL = ("--num-cpus=0", "--object-store-memory=80000000", "--plasma-directory=/run")
BY_NODE = ("profile", "--multi-node-mode", "ray")
JOB = ("/usr/bin/python3", WORKLOADS / "ray_job.py")
KEPT = {"FROM_INIT": "it's $(kept)", "FROM_ACTOR": "a", "preloads": True}
HEAD = ADDRESSES["north"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("ray"), has_ssh=False)
    yield cluster
    cluster.close()


@pytest.fixture(scope="module")
def running(cluster):
    """Ray, started without gputap."""
    cluster.north.run(RAY, "start", "--head", f"--node-ip-address={HEAD}", *SMALL, **ENV)
    address = (f"--address={HEAD}:6379", f"--node-ip-address={ADDRESSES['south']}")
    cluster.south.run(RAY, "start", *address, *SMALL, **ENV)
    return cluster


def results_of(output):
    return json.loads(output.split("results ")[1].splitlines()[0])


def calls_of_workers(trace):
    sql = "select pid from python_calls where name = 'work_of_a_worker'"
    return len(query_rows(trace, sql))


def test_a_driver_that_starts_ray_itself_is_traced(cluster):
    options = {"address": "local", "include_dashboard": False, "num_cpus": 0}
    options |= {"object_store_memory": 80_000_000, "_node_ip_address": ADDRESSES["desk"]}
    done = gputap(*BY_NODE, *JOB, json.dumps(options), prefix=cluster.desk.prefix(**ENV))
    assert results_of(done.stdout) == [{"host": "desk", **KEPT}]
    assert files() == ["report1-desk.tap"]
    assert calls_of_workers("report1-desk.tap") == 1


def test_a_driver_on_a_running_cluster_keeps_its_variables_and_is_traced(running):
    done = gputap(*BY_NODE, "-o", "t", *JOB, prefix=running.north.prefix(**ENV))
    assert results_of(done.stdout) == [{"host": host, **KEPT} for host in ("north", "south")]
    assert files() == ["t-north.tap", "t-south.tap"]
    assert [calls_of_workers(name) for name in files()] == [1, 1]
    assert not list(running.south.temporary.iterdir())
    wait_until(lambda: str(GPUTAP) + " node" not in str(running.south.commands()))


def test_a_submitted_job_does_too(running):
    startup = running.folder / "start up.sh"
    startup.write_text("export FROM_BASH_ENV=b")
    given = json.dumps({"env_vars": {"FROM_SUBMIT": "s", "BASH_ENV": str(startup)}})
    submit = (RAY, "job", "submit", "--address=http://127.0.0.1:8265", "--runtime-env-json", given)
    done = gputap(*BY_NODE, "-o", "t", *submit, "--", *JOB, prefix=running.north.prefix(**ENV))
    kept = {**KEPT, "FROM_SUBMIT": "s", "FROM_BASH_ENV": "b"}
    assert results_of(done.stdout) == [{"host": host, **kept} for host in ("north", "south")]
    assert [calls_of_workers(name) for name in files()] == [1, 1]


def test_ray_start_records_its_nodes_workers_and_not_its_services(running):
    desk = running.desk
    start = (RAY, "start", f"--address={HEAD}:6379", f"--node-ip-address={ADDRESSES['desk']}")
    done = gputap(*BY_NODE, "-o", "t", *start, *SMALL, prefix=desk.prefix(**ENV))
    assert "until Ray stops" in done.stderr
    assert {"host": "desk", **KEPT} in results_of(running.north.run(*JOB, **ENV))
    desk.run(RAY, "stop", "--force", **ENV)  # sees the desk's processes alone
    wait_until(lambda: str(GPUTAP) not in str(desk.commands()), "the recorder to end")
    assert files() == ["t-desk.tap"]
    assert calls_of_workers("t-desk.tap") == 1
    summary = report("t-desk.tap")
    assert summary["complete"]
    assert not [each for each in summary["processes"] if "agent.py" in each["command"]]
