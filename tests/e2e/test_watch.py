"""gputap watch: what it follows, sampling without eBPF, its metrics and its service."""

import contextlib
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from fake_gpus import BUSY_GPU, FakeGpus, uuid_of
from harness import (
    CACHE,
    GPUTAP,
    ROOT,
    WORKLOADS,
    gputap,
    needs_root,
    python,
    report,
    stats,
    wait_until,
)
from watching import Watch, folded, metric, scrape, share, source_of, watching

SHARES = (python("3.12"), WORKLOADS / "shares.py")


@pytest.fixture
def job(start):
    job = start(*SHARES)
    job.expect("ready")
    return job


def wait_for_samples(watch, pid, count):
    series = f'gputap_cpu_samples_total{{pid="{pid}"'
    wait_until(lambda: (metric(watch, series) or 0) >= count, "samples")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name a folder for the history"),
        (("--store", "s", "--rate", "5000"), "over the limit of 1000"),
        (("--store", "s", "--overhead", "-1"), "percentage from 0 to 100"),
        (("--store", "s", "--overhead", "nan"), "percentage from 0 to 100"),
        (("--store", "s", "--triggers", "slow,none"), "slow, hang, both or none"),
        (("--store", "s", "--max-age", "week"), "--max-age takes a time"),
        (("--store", "s", "--metrics", "a b"), "--metrics takes HOST:PORT"),
        (("--store", "s", "--no-probe", "--step-entry", "a:b"), "needs the probe"),
        (("--store", "s", "--push-tenant", "a"), "goes with --push"),
        (("--store", "s", "--job", ""), "not empty"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_made(job, arguments, message):
    assert message in gputap("watch", job.pid, *arguments, status=2).stderr
    assert os.listdir() == []


def test_absent_pid_is_an_error(job):
    job.kill()
    assert str(job.pid) in gputap("watch", job.pid, "--store", "s", status=1).stderr
    assert os.listdir() == []


def test_without_ebpf_it_samples_running_python_from_outside_and_says_so(job):
    with watching(job.pid, "--no-ebpf", "--no-probe", "--rate", 200, "--metrics", 0) as watch:
        wait_for_samples(watch, job.pid, 150)
    assert "sampling from outside" in watch.lines[0]
    assert "sampled from outside" in source_of(job.pid, "cpu_samples")["reason"]
    stacks = folded()
    assert share(stacks, "major") > share(stacks, "minor") > 0
    assert share(stacks, "spin") > 0.5
    assert "memfd:" not in Path(f"/proc/{job.pid}/maps").read_text()


@needs_root
def test_where_ebpf_is_refused_the_reason_is_told(start):
    dropped = "-bpf,-perfmon,-sys_admin"
    job = start(*SHARES)
    job.expect("ready")
    without = ("setpriv", "--bounding-set", dropped, "--inh-caps", dropped)
    with watching(job.pid, "--no-probe", "--metrics", 0, prefix=without) as watch:
        wait_for_samples(watch, job.pid, 10)
    assert "CAP_" in watch.expect("sampling from outside")
    assert share(folded(), "spin") > 0


def test_children_are_followed_and_the_watch_ends_with_the_last(job):
    with watching(job.pid, "--no-probe", "--metrics", 0) as watch:
        job.send("")
        child = int(job.expect("child"))
        wait_until(lambda: metric(watch, "gputap_processes") == 2, "the child")
        job.process.kill()
        watch.expect(f"process {job.pid} has ended")
        assert watch.process.poll() is None
        os.kill(child, signal.SIGKILL)
        watch.wait()
    assert {row["pid"] for row in report("store")["processes"]} == {job.pid, child}


def test_a_program_is_known_by_what_it_became(start):
    job = start("sh", "-c", 'echo waiting; read line; exec "$@"', "sh", *SHARES)
    job.expect("waiting")
    with watching(job.pid, "--no-probe", "--metrics", 0) as watch:
        job.send("")
        job.expect("ready")
        wait_for_samples(watch, job.pid, 80)
    [process] = report("store")["processes"]
    assert process["command"].startswith(str(SHARES[0]))
    assert share(folded(), "major") > 0


@needs_root
@pytest.mark.parametrize("targets", [(), ("late.py",)], ids=["all", "by name"])
def test_jobs_that_start_later_are_found(start, targets):
    """In a PID namespace of its own, beside a Python that computes nothing."""
    libc10 = next((CACHE / "torch-system").glob("lib/*/site-packages/torch/lib/libc10.so"))
    Path("late.py").write_text(f"import ctypes, time; ctypes.CDLL('{libc10}'); time.sleep(600)")
    script = """$0 -c 'import time; time.sleep(600)' &
        "$@" --no-probe --store store 2>&1 & watch=$!
        for round in 1 2; do read line; $0 late.py & job=$!; read line; kill $job; done
        read line; kill $watch; wait $watch; echo status $?"""
    inside = ("unshare", "-pf", "--mount-proc", "sh", "-c", script, SHARES[0])
    host = start(*inside, GPUTAP, "watch", *targets)
    host.expect("no such process runs yet")
    for _ in range(2):
        host.send("")
        pid, command = host.expect("watching process").split(":", 1)
        assert command.endswith("late.py")
        host.send("")
        host.expect(f"process {pid} has ended")
    host.send("")
    assert host.expect("status") == "0"
    assert sum(line.startswith("watching") for line in host.lines) == 2


def test_gpu_metrics_have_dcgm_exporters_names_and_are_stored_for_their_process(start):
    job = start(*SHARES, env={"RANK": "3", "WORLD_SIZE": "4", "TORCHELASTIC_RUN_ID": 'a"b\\c'})
    job.expect("ready")
    used = {**BUSY_GPU, "name": 'Fake "GPU"', "processes": f"{job.pid} 100"}
    gpus = FakeGpus(["nvml"], {**BUSY_GPU, "utilization": 7}, used)
    with watching(job.pid, "--no-probe", "--metrics", 0, env=gpus.env) as watch:
        for utilization in 80, 90, 35:
            gpus.set(1, {"utilization": utilization})
            wait_until(lambda u=utilization: metric(watch, 'DCGM_FI_DEV_GPU_UTIL{gpu="1"') == u)
        # A reading that comes late leaves the GPU's figures out for a second.
        text = wait_until(lambda: 'FB_USED{gpu="1"' in (page := scrape(watch)) and page)
        with pytest.raises(urllib.error.HTTPError, match="404"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                watch.expect("metrics are at").split()[-1] + "/../store"
            )
    assert gpus.lines("breaches") == []
    labels = (
        f'gpu="1",UUID="{uuid_of(1)}",modelName="Fake \\"GPU\\"",Hostname="{os.uname().nodename}"'
    )
    assert f"DCGM_FI_DEV_FB_USED{{{labels}}} 30000\n" in text
    assert f"DCGM_FI_DEV_POWER_USAGE{{{labels}}} 400.5\n" in text
    assert f'gputap_cpu_seconds_total{{pid="{job.pid}",rank="3",job_name="a\\"b\\\\c"}}' in text
    assert "gputap_steps_total" not in text

    promtool = (CACHE / "prometheus/usr/bin/promtool", "check", "metrics")
    checked = subprocess.run(promtool, input=text, capture_output=True, text=True)
    # It would have NVIDIA's names spelled otherwise.
    assert [line for line in checked.stderr.splitlines() if not line.startswith("DCGM_")] == []

    [stored] = [row for row in stats("store", "counters") if row["name"] == "utilization"]
    assert (stored["min"], stored["max"]) == (35, 90)


def test_a_stalled_driver_stalls_neither_samples_nor_the_end(job):
    gpus = FakeGpus(["nvml"], BUSY_GPU)
    with watching(job.pid, "--no-probe", "--metrics", 0, env=gpus.env) as watch:
        wait_until(lambda: metric(watch, "DCGM_FI_DEV_GPU_UTIL"), "a reading")
        (gpus.folder / "nvml.stall").touch()
        wait_until(lambda: metric(watch, "DCGM_FI_DEV_GPU_UTIL") is None, "the reading to lapse")
        wait_for_samples(watch, job.pid, metric(watch, "gputap_cpu_samples_total") + 5)


def test_a_port_in_use_names_the_option(job):
    with watching(job.pid, "--no-probe", "--metrics", 0) as watch:
        port = re.search(r":(\d+)/", watch.expect("metrics are at"))[1]
        second = Watch(job.pid, "--no-probe", "--metrics", port, store="other")
        second.wait(status=1)
    assert "choose another with --metrics" in second.lines[-1]
    assert not Path("other").exists()


def connect(watch):
    port = re.search(r":(\d+)/", watch.expect("metrics are at"))[1]
    return socket.create_connection(("127.0.0.1", int(port)))


def descriptors(watch):
    return len(os.listdir(f"/proc/{watch.pid}/fd"))


def test_scrapers_that_stall_take_few_descriptors_and_little_memory(job):
    options = ("--no-probe", "--no-ebpf", "--metrics", 0)
    with watching(job.pid, *options) as watch, contextlib.ExitStack() as connections:
        deaf = connections.enter_context(connect(watch))
        with pytest.raises(ConnectionError):
            for _ in range(500):
                deaf.sendall(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 4000)
        for _ in range(300):
            connections.enter_context(connect(watch))
        wait_until(lambda: metric(watch, "gputap_processes") == 1)
        wait_until(lambda: descriptors(watch) < 120, "the oldest connections to be closed")


def test_a_watch_outlasts_a_lack_of_descriptors(job):
    with watching(job.pid, "--no-probe", "--no-ebpf", "--metrics", 0) as watch:
        usual = resource.prlimit(watch.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(watch.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
        with connect(watch):
            time.sleep(1.2)  # the watch looks at its processes once a second
        resource.prlimit(watch.pid, resource.RLIMIT_NOFILE, usual)
        wait_until(lambda: metric(watch, "gputap_processes") == 1)
    assert not [line for line in watch.lines if "has ended" in line or "accept" in line]


def test_the_service_file_is_valid_and_its_command_runs(job):
    text = (ROOT / "deploy/gputap-watch.service").read_text()
    Path("watch.service").write_text(text.replace("/usr/local/bin/gputap", str(GPUTAP)))
    verify = (shutil.which("systemd-analyze"), "verify", Path("watch.service").resolve())
    checked = subprocess.run(verify, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    # systemd enforces these by seccomp, under which gputap cannot read the filters of jobs.
    filters = "SystemCall|Restrict|LockPersonality|MemoryDeny|PrivateDev|Protect(Clock|Host|Kernel)"
    assert not re.search(f"^({filters})", text, re.M)
    command = re.search("ExecStart=(.*)", text)[1].replace("/var/lib/gputap", "store").split()[1:]
    command[command.index("$GPUTAP_WATCH_OPTIONS")] = job.pid
    assert f"watching process {job.pid}" in gputap(*command, "-d", "100ms").stderr


@needs_root
def test_a_process_that_leaves_its_gpu_does_not_get_all_of_the_hosts(start):
    hold = 'mount -t tmpfs none /dev && echo >/dev/nvidia1 && exec "$@" 3<>/dev/nvidia1'
    script = "import mmap; device = mmap.mmap(3, 0); input('ready\\n')"
    job = start("unshare", "-m", "sh", "-c", hold, "-", python("3.12"), "-c", script)
    job.expect("ready")
    gpus = FakeGpus(["nvml"], BUSY_GPU, {**BUSY_GPU, "processes": f"{job.pid} 100"})
    with watching(job.pid, "--no-probe", "--no-ebpf", "--metrics", 0, env=gpus.env) as watch:
        wait_until(lambda: metric(watch, "gputap_processes"), "the process")
        for values in {"utilization": 80}, {"processes": None, "utilization": 35}:
            gpus.set(1, values)
            series = 'DCGM_FI_DEV_GPU_UTIL{gpu="1"'
            wait_until(lambda s=series, v=values: metric(watch, s) == v["utilization"], "a reading")
    devices = [row["device"] for row in stats("store", "counters") if row["name"] == "utilization"]
    assert devices == [1]
