"""--ssh, against real OpenSSH."""

import json
import os
import platform
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import CLOCK_LEAD, Cluster, files, order_of_turns
from harness import CACHE, GPUTAP, WORKLOADS, gputap, needs_root, report, stats, wait_until

pytestmark = needs_root

BOTH = ("--ssh", "north,south")
QUIET = ("--stats=false", "-t", "pystack")
TICKS = ("--steps", "3", "--step-entry", "__main__:tick")
TICKER = """import time
def tick(): time.sleep(0.01)
open(__file__ + ".runs", "w").close()
while True: tick()"""


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("ssh"))
    for host in cluster.hosts[1:]:
        (host.folder / "ticker.py").write_text(TICKER)
        host.serve(sys.executable, host.folder / "ticker.py")
        wait_until((host.folder / "ticker.py.runs").exists, "the ticker")
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(shared_cluster):
    """Whatever a test does, nothing of gputap stays on the hosts, and their jobs run on."""
    yield shared_cluster
    for host in shared_cluster.hosts[1:]:
        wait_until(lambda host=host: not copies_on(host), f"gputap to leave {host.name}")
        assert not list(host.temporary.iterdir())
        assert not list(Path(f"/proc/{host.pid}/root/dev/shm").glob("*gputap*"))
        assert any("ticker.py" in command for command in host.commands().values())


def copies_on(host):
    return [pid for pid, command in host.commands().items() if "node serve" in command]


def hosts_of(*traces):
    return sorted({process["host"] for process in report(*traces)["processes"]})


def at_desk(cluster, start, *arguments):
    """With its messages among its lines, in a process group with its ssh."""
    prefix = cluster.desk.prefix(own_pids=False)
    return start(*prefix, GPUTAP, *arguments, stderr=subprocess.STDOUT)


def test_attach_records_each_host_and_overwrites_only_when_forced(cluster):
    attach = ("attach", "ticker.py", "--ssh", "north,root@south:2222", *TICKS, "-o", "run.tap")
    done = cluster.gputap(*attach)
    assert files() == ["run-north.tap", "run-south.tap"]
    assert "tick" in done.stdout
    assert str(cluster.folder) not in done.stderr
    assert "its clock" not in done.stderr
    assert hosts_of(".") == ["north", "south"]

    Path("run-north.tap").unlink()
    old = Path("run-south.tap").read_bytes()
    assert "'run-south.tap' exists" in cluster.gputap(*attach, status=1).stderr
    assert (files(), Path("run-south.tap").read_bytes()) == (["run-south.tap"], old)
    cluster.gputap(*attach, "-f", "--export", "sqlite")
    assert Path("run-south.tap").read_bytes() != old
    assert len(files()) == 4


def test_the_users_configuration_and_any_login_shell_serve(cluster):
    # 'behind' is south by a jump and IPv6, under the same name. tcsh prints half a line first.
    hosts = "chatty@north,south,behind,[::ffff:10.77.0.2]:2222"
    Path("out").mkdir()
    cluster.gputap("profile", *QUIET, "--ssh", hosts, "-o", "out", sys.executable, "-c", "pass")
    assert files() == [f"out/{name}.tap" for name in ("north+4", "north", "south+3", "south")]


def test_a_host_that_fails_does_not_lose_the_others(cluster):
    hosts = "north:1,foreign@north,south"
    done = cluster.gputap("attach", "ticker.py", "--ssh", hosts, *TICKS, "-o", "%h", status=1)
    assert "north:1: ssh did not get to a shell" in done.stderr
    assert f"and this gputap is for Linux on {platform.machine()}" in done.stderr
    assert "2 of the 3 hosts failed" in done.stderr
    assert files() == ["south.tap"]
    assert "tick" in {row["name"] for row in stats("south.tap", "python")}

    done = cluster.gputap("attach", "absent.py", "--ssh", "north", status=1)
    assert "gputap: north: " in done.stderr
    assert files() == ["south.tap"]


def test_an_old_c_library_is_named(cluster):
    old = next((CACHE / "glibc-2.17").glob("*/sysroot"))
    # The real loader and libraries of 2.17, for the copy alone.
    loader = f"{old}/lib64/ld-2.17.so --library-path {old}/lib64"
    getconf = f"{loader} {old}/usr/bin/getconf"
    (cluster.folder / "ancient.sh").write_text(f"""
        script=$(echo "$SSH_ORIGINAL_COMMAND" |
            sed 's|exec /proc|exec {loader} /proc|; s|getconf|{getconf}|')
        eval "$script" """)
    done = cluster.gputap("attach", "ticker.py", "--ssh", "ancient@north", status=1)
    assert "does not run with glibc 2.17" in done.stderr


def test_hosts_without_a_folder_for_programs_are_refused(cluster):
    # /dev/shm is noexec for all tests. This adds the rest, for one user's logins.
    (cluster.folder / "ancient.sh").write_text("""
        exec unshare -m sh -c 'cd /; for d in "$TMPDIR" "$HOME" /var/tmp /tmp; do
            mount -t tmpfs -o noexec none "$d"; done; eval "$SSH_ORIGINAL_COMMAND"' """)
    done = cluster.gputap("attach", "ticker.py", "--ssh", "ancient@north", status=1)
    assert "not mounted noexec" in done.stderr


def test_a_hosts_name_cannot_steer_its_trace(cluster):
    (cluster.folder / "ancient.sh").write_text("""
        exec unshare -u sh -c 'echo ../%p x >/proc/sys/kernel/hostname
            eval "$SSH_ORIGINAL_COMMAND"' """)
    cluster.gputap("profile", *QUIET, "--ssh", "ancient@north", "-o", "%h", "true")
    assert files() == ["_.__p_x.tap"]


def test_profile_passes_words_input_output_and_status(cluster):
    words = ["a b", "$(touch x)", "'\"\\", "line\nbreak", "", "*", "-o", "é!"]
    program = """import sys
def main():
    print(sys.argv[1:], len(sys.stdin.read()))
    print("x" * 2_000_000, file=sys.stderr)
main()
sys.exit(7)"""
    command = ("profile", "--ssh", "north", "-o", "p", sys.executable, "-c", program, *words)
    done = cluster.gputap(*command, input="y" * 3_000_000, status=7)
    assert done.stdout == f"{words} 3000000\n"
    assert "x" * 2_000_000 in done.stderr
    assert "main" in {row["name"] for row in stats("p.tap", "python")}


def test_a_reader_that_leaves_ends_the_job(cluster):
    line = (
        f"set -o pipefail; {GPUTAP} profile --stats=false --ssh north -o p yes | head -1; echo $?"
    )
    assert cluster.desk.run("bash", "-c", line) == f"y\n{128 + signal.SIGPIPE}\n"
    assert files() == ["p.tap"]


def test_profile_passes_signals_and_dies_as_the_job_does(cluster, start):
    program = """import signal, time
signal.signal(signal.SIGUSR1, lambda *_: print("got it", flush=True))
print("ready", flush=True)
while True: time.sleep(0.01)"""
    job = at_desk(cluster, start, "profile", *QUIET, *BOTH, sys.executable, "-c", program)
    job.expect("ready")
    job.expect("ready")
    os.kill(job.pid, signal.SIGUSR1)
    job.expect("got it")
    Path("report1-south.tap").write_text("taken meanwhile")
    os.killpg(job.pid, signal.SIGINT)
    assert job.wait() == -signal.SIGINT
    assert files() == ["report1-north.tap", "report1-south+1.tap", "report1-south.tap"]
    assert report(*files()[:2])["complete"]


def test_hosts_record_at_once_until_ctrl_c_also_over_a_shared_connection(cluster, start):
    start(*cluster.desk.prefix(own_pids=False), "ssh", "-MN", "shared")
    wait_until((cluster.folder / "master").exists)
    job = at_desk(cluster, start, "attach", "ticker.py", "--ssh", "shared,south", "-d", "10m")
    wait_until(lambda: len({line.split(":")[0] for line in job.lines if "Recording" in line}) == 2)
    os.killpg(job.pid, signal.SIGINT)
    assert job.wait() == 0, job.lines
    assert hosts_of(".") == ["north", "south"]
    assert report(".")["complete"]
    each = sum(report(name)["duration_us"] for name in files())
    assert report(*files())["duration_us"] < each, "the windows overlap"


@pytest.mark.parametrize("verb", ["attach", "profile"])
def test_a_dropped_connection_leaves_nothing_there(cluster, start, verb):
    target = ("-d", "10m", "ticker.py") if verb == "attach" else ("sh", "-c", "echo up; sleep 600")
    job = at_desk(cluster, start, verb, "--ssh", "north", *target)
    job.expect("north: Recording" if verb == "attach" else "up")
    (ssh,) = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    os.kill(int(ssh), signal.SIGKILL)
    assert job.wait() == 1
    assert "the connection was lost" in job.lines[-1]
    assert not files()


def test_rotated_files_come_as_they_are_finished(cluster, start):
    rotation = ("-d", "0.1", "--trace-rotation", "2", "-o", "r.tap")
    job = at_desk(cluster, start, "attach", "ticker.py", "--ssh", "north", *rotation)
    job.expect("Saved r.")
    job.expect("Saved r.")
    job.expect("Saved r.")
    os.kill(job.pid, signal.SIGTERM)
    assert job.wait() == 0
    assert len(files()) == 2
    assert "r.1.tap" not in files()


def test_ssh_asks_the_user_about_one_host_at_a_time(cluster):
    hosts = ("--ssh", "stranger1,stranger2", "-o", "t")
    command = [*map(str, (*cluster.desk.prefix(), GPUTAP, "profile", *QUIET, *hosts, "true"))]
    child, terminal = pty.fork()
    if not child:
        os.execvp(command[0], command)
    screen = b""
    for answered in range(2):
        while screen.count(b"continue connecting") == answered:
            screen += os.read(terminal, 4096)
        assert screen.count(b"continue connecting") == answered + 1
        os.write(terminal, b"yes\n")
    assert os.waitpid(child, 0)[1] == 0
    os.close(terminal)
    assert files() == ["t-north+2.tap", "t-north.tap"]


def test_events_keep_their_order_across_hosts_with_wrong_clocks(cluster):
    relay = (sys.executable, WORKLOADS / "relay.py")
    done = cluster.gputap("profile", *QUIET, "--ssh", "north,ahead@south", "-o", "t", *relay)
    assert f"its clock is {CLOCK_LEAD} s ahead of that of north" in done.stderr
    assert order_of_turns(".") == ["serve", "reply"] * 5
    assert order_of_turns("t-south.tap", "t-north.tap") == ["serve", "reply"] * 5
    assert report(".")["complete"]
    gputap("import", "t-north.tap", "t-south.tap", "-o", "joined")
    assert order_of_turns("joined") == ["serve", "reply"] * 5


def test_diagnose_gives_one_verdict_across_hosts(cluster, start):
    program = """import torch, torch.distributed as dist, threading
dist.init_process_group("gloo")
print("ready", flush=True)
lock = threading.Lock()
if dist.get_rank() == 1:
    lock.acquire(); lock.acquire()
dist.all_reduce(torch.ones(4))"""
    Path("rank.py").write_text(program)
    env = {"MASTER_ADDR": "north", "MASTER_PORT": 7001, "WORLD_SIZE": 2}
    python = CACHE / "torch-system/bin/python"
    ranks = [
        start(*host.prefix(RANK=rank, TMPDIR=Path.cwd(), **env), python, "rank.py")
        for rank, host in enumerate(cluster.hosts[1:])
    ]
    for rank in ranks:
        rank.expect("ready")
    done = cluster.gputap(
        "diagnose", "rank.py", *BOTH, "-d", "1", "--json", "-o", "e.tap", status=3
    )
    for text in (
        done.stdout,
        gputap("diagnose", "e-north.tap", "e-south.tap", "--json", status=3).stdout,
    ):
        diagnosis = json.loads(text)
        assert diagnosis["verdict"] == "hang"
        assert [(c["host"], c["rank"], c["cause"]) for c in diagnosis["culprits"]] == [
            ("south", 1, "lock")
        ]


def test_diagnose_is_not_healthy_without_a_host(cluster):
    hosts = ("--ssh", "north,south:1")
    done = cluster.gputap("diagnose", "ticker.py", *hosts, "-d", "0", "--json", status=1)
    diagnosis = json.loads(done.stdout)
    assert diagnosis["verdict"] == "unknown"
    assert [row["host"] for row in diagnosis["examinations"]] == ["north"]
    assert ("south:1", True) in {(row["host"], row["matters"]) for row in diagnosis["unexamined"]}


@pytest.mark.parametrize(
    "hosts",
    ["-oProxyCommand=x", "-l@a", "a,", "a:0", "a:65536", "::1", "[::1", "a;b", "$(a)@b", "a,a"],
)
def test_bad_hosts_are_refused_before_ssh_runs(hosts):
    for verb in ("attach", "profile", "diagnose"):
        assert "--ssh" in gputap(verb, f"--ssh={hosts}", "x", status=2, env={"PATH": ""}).stderr


def test_a_missing_ssh_is_named():
    done = gputap("attach", "--ssh", "north", "x", status=1, env={"PATH": "/absent"})
    assert "no ssh in PATH" in done.stderr
