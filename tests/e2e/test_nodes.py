"""Jobs on several nodes, under real Open MPI, Slurm and DeepSpeed."""

import sys
from pathlib import Path

import pytest
from cluster import ADDRESSES, LIBRARIES, Cluster, files
from harness import (
    CACHE,
    GPUTAP,
    WORKLOADS,
    gputap,
    needs_root,
    python,
    query_rows,
    report,
    wait_until,
)

MPIRUN = (
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "odls_base_sigkill_timeout", "0"),
    *("-n", "4", "-H", "north:2,south:2"),
)
BY_NODE = ("profile", "--multi-node-mode", "mpirun")
RANKS = (sys.executable, WORKLOADS / "mpi_ranks.py")


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("nodes"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    for host in shared_cluster.hosts:
        wait_until(lambda host=host: str(GPUTAP) not in str(host.commands()), "recorders to end")


def places(*traces):
    return sorted((each["host"], each["rank"]) for each in report(*traces)["processes"])


@needs_root
def test_mpirun_gives_a_trace_for_each_node_on_one_clock(cluster):
    done = cluster.gputap(*BY_NODE, *MPIRUN, *RANKS, input="my input")
    assert done.stdout == "read my input\n"
    assert files() == ["report1-north.tap", "report1-south.tap"]
    assert places("report1-north.tap") == [("north", 0), ("north", 1)]
    assert places("report1-south.tap") == [("south", 2), ("south", 3)]
    assert "separate runs" not in done.stderr
    sql = "select rank from python_calls where name = 'turn' order by start_us"
    for traces in (files(), ["."]):
        rows = query_rows(*traces, sql)
        assert [row["rank"] for row in rows] == [0, 1, 2, 3] * 2


@needs_root
def test_a_failing_rank_ends_the_job_and_loses_no_trace(cluster):
    chosen = ("--process-rank-include", "1-2", "-o", "%h")
    cluster.gputap(*BY_NODE, *chosen, *MPIRUN, *RANKS, "fail", input="", status=5)
    assert files() == ["north.tap", "south.tap"]
    assert places(".") == [("north", 1), ("south", 2)]
    assert report(".")["complete"]


@needs_root
def test_nodes_overwrite_only_when_forced_and_end_with_their_window(cluster):
    for name in ("north", "south"):
        Path(f"t-{name}.tap").write_text("old")
    done = cluster.gputap(*BY_NODE, "-o", "t", *MPIRUN, "touch", "ran", status=1)
    assert "exists; pass -f" in done.stderr
    assert [Path(name).read_text() for name in files()] == ["old", "old"]

    done = cluster.gputap(*BY_NODE, "-o", "t", "-f", "-d", "1", *MPIRUN, "sleep", "600")
    assert "Ending the job" in done.stderr
    assert {host for host, _ in places(".")} == {"north", "south"}


@needs_root
def test_nodes_of_one_name_keep_their_traces_apart(cluster):
    cluster.south.run("hostname", "north")
    try:
        cluster.gputap(*BY_NODE, "-f", "-o", "t", *MPIRUN, sys.executable, "-c", "len('')")
    finally:
        cluster.south.run("hostname", "south")
    assert files() == ["t-north+1.tap", "t-north.tap"]
    assert [rank for _, rank in places(".")] == [0, 1, 2, 3]


@needs_root
@pytest.mark.parametrize("output", [("-o", "r%q{OMPI_COMM_WORLD_RANK}"), ()])
def test_each_rank_under_mpirun_gets_a_file_of_its_own(cluster, output):
    cluster.desk.run(*MPIRUN, GPUTAP, "profile", *output, sys.executable, "-c", "len('')")
    assert len(files()) == 4
    assert places(".") == [("north", 0), ("north", 1), ("south", 2), ("south", 3)]
    if output:
        assert [places(f"r{rank}.tap")[0][1] for rank in range(4)] == [0, 1, 2, 3]


def start_slurm(cluster):
    """Returns the variables that its commands need."""
    root, folder = CACHE / "slurm", cluster.folder / "slurm"
    folder.mkdir()
    nodes = [f"NodeName={name} NodeAddr={ADDRESSES[name]} CPUs=2\n" for name in ("north", "south")]
    (folder / "slurm.conf").write_text(f"""
        ClusterName=test
        SlurmctldHost=desk({ADDRESSES["desk"]})
        SlurmUser=root
        AuthType=auth/none
        CredType=cred/none
        PluginDir={root / LIBRARIES}/slurm-wlm
        PlugStackConfig={folder}/none
        ProctrackType=proctrack/linuxproc
        StateSaveLocation={folder}
        SlurmdSpoolDir={folder}/%n
        SlurmdParameters=config_overrides
        MailProg=/bin/true
        ReturnToService=2
        {"".join(nodes)}
        PartitionName=all Nodes=ALL Default=YES
        """)
    env = {"SLURM_CONF": folder / "slurm.conf", "LD_LIBRARY_PATH": root / LIBRARIES / "slurm-wlm"}
    cluster.desk.serve(root / "usr/sbin/slurmctld-wlm", "-D", **env)
    cluster.desk.await_port(6817)
    for host in cluster.hosts[1:]:
        host.serve(
            root / "usr/sbin/slurmd-wlm", "-D", "-d", root / "usr/sbin/slurmstepd-wlm", **env
        )
    states = (root / "usr/bin/sinfo", "-h", "-o", "%t")
    wait_until(lambda: cluster.desk.run(*states, **env) == "idle\n", "Slurm's nodes")
    return env


@needs_root
def test_each_task_under_srun_gets_a_file_of_its_own(cluster):
    srun = (CACHE / "slurm/usr/bin/srun", "-N2", "-n4")
    task = (GPUTAP, "profile", "-o", "r%q{SLURM_PROCID}", sys.executable, "-c", "len('')")
    cluster.desk.run(*srun, *task, **start_slurm(cluster))
    assert [places(name) for name in files()] == [
        [place] for place in (("north", 0), ("north", 1), ("south", 2), ("south", 3))
    ]


@needs_root
def test_deepspeeds_ranks_are_recorded(cluster):
    Path("train.py").write_text("def train(): pass\ntrain()")
    launcher = (CACHE / "deepspeed/bin/deepspeed", "--num_accelerators", "2", "train.py")
    prefix = cluster.desk.prefix(PYTHONPATH=CACHE / "deepspeed", DS_ACCELERATOR="cpu")
    only_ranks = ("--process-rank-include", "0-1")
    gputap("profile", "-o", "t", *only_ranks, python("torch-system"), *launcher, prefix=prefix)
    sql = "select rank from python_calls where name = 'train' order by rank"
    assert query_rows("t.tap", sql) == [{"rank": 0}, {"rank": 1}]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (("mpirun", "touch", "ran"), "starts with mpirun"),
        (("mpirun", "./mpiexec", "touch", "ran"), "not Open MPI's"),
        (("ray", "mpirun", "touch", "ran"), "'ray job submit'"),
        (("ray", "touch", "ran"), "'ray job submit'"),
        (("ray", "ray", "status"), "'ray job submit'"),
        (("ray", "--kill", "9", "-d", "1", "ray", "job", "submit"), "ray job stop"),
        (("ray", "--session-new", "s", sys.executable), "one node"),
    ],
)
def test_a_mode_that_does_not_match_the_command_is_refused(words, complaint):
    Path("mpiexec").write_text("#!/bin/sh\necho HYDRA build details:")
    Path("mpiexec").chmod(0o755)
    assert complaint in gputap("profile", "--multi-node-mode", *words, status=2).stderr
    assert files() == ["mpiexec"]
