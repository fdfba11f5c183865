"""Native, kernel and Python stacks, read from outside."""

import os
import platform
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, GPUTAP, PYTHONS, WORKLOADS, needs_root, python, wait_until
from observing import Evidence, in_order, states, wait_in_kernel
from test_containers import container  # noqa: F401

PROGRAMS = BUILD / "tests" / "stacks"
CALLERS = PROGRAMS / "libcallers.so"
STANDING = WORKLOADS / "standing.py"
WITHOUT_PERF = (PROGRAMS / "without_perf",)
WITHOUT_MAP_FILES = ("setpriv", "--bounding-set=-sys_admin,-checkpoint_restore")
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 uses ptrace")
# docs/reference/stacks.md: on aarch64 the caller of a resting function that calls nothing is lost.
SEES_LEAFS_CALLER = platform.machine() != "aarch64"


def ready(job):
    job.expect("ready")
    return job


def stuck(start, *ways, program=PROGRAMS / "stuck"):
    job = ready(start(program, *ways))
    for task in Path(f"/proc/{job.pid}/task").iterdir():
        name = (task / "comm").read_text().strip()
        if name in ("polls", "allocates", "handles"):
            wait_in_kernel(job.pid, "poll", task.name)
    wait_until(lambda: states(job.pid).get("vforks", "D") == "D")
    wait_in_kernel(job.pid, "pipe_read", job.pid)
    return job


def counts(job):
    job.send("")
    return tuple(map(int, job.expect("counts").split()))


def own(thread):
    return [frame.name for frame in thread["frames"] if "stuck" in Path(frame.file).name]


def running(pid, thread, function, **options):
    """On a busy host a thread may not get a core in time, or not have come that far."""

    def look():
        found = Evidence(pid, **options).closing(thread)
        return any(function in name for name in found["names"]) and found

    return wait_until(look, function)


@pytest.mark.parametrize("program", ["stuck", "stuck_with_frame_pointers"])
def test_threads_at_rest(start, program):
    job = stuck(start, "polls", "allocates", "handles", "vforks", program=PROGRAMS / program)
    evidence = Evidence(job.pid)
    for way, frames in {
        "polls": ["wait_for_events"],
        "allocates": ["with_alloca", "wait_for_events"],
        "handles": ["handler", "wait_for_events"],
        "vforks": [],
    }.items():
        thread = evidence.closing(way)
        assert own(thread) == (["run", way, *frames] if frames or SEES_LEAFS_CALLER else ["run"])
        assert (thread["complete"], thread["is_main"]) == (1, 0)
        assert thread["state"] == ("D" if way == "vforks" else "S")
        assert all(frame.line == 0 for frame in thread["frames"])
    assert evidence.closing("polls")["system_call"] in ("epoll_wait", "epoll_pwait")
    main = evidence.closing(job.pid)
    assert (main["is_main"], main["system_call"], main["file"]) == (1, "read", "pipe")
    assert in_order(main["names"], "_start", "main", "fgets", "read")
    assert counts(job)[0] == 0


@needs_root
def test_kernel_frames_come_innermost(start):
    thread = Evidence(stuck(start, "polls").pid).closing("polls")
    kernel = [frame.file == "[kernel]" for frame in thread["frames"]]
    assert kernel == sorted(kernel) and kernel[-1] and not kernel[0]
    assert thread["wchan"].split(".")[0] in [frame.name for frame in thread["frames"]]


@pytest.mark.parametrize("prefix", [(), pytest.param(WITHOUT_PERF, marks=x86_only)])
def test_a_running_thread(start, prefix):
    thread = running(stuck(start, "spins").pid, "spins", "spins", prefix=prefix)
    assert (own(thread), thread["state"], thread["complete"]) == (["run", "spins"], "R", 1)


def test_a_stopped_job_stays_stopped(start):
    job = stuck(start, "spins")
    running(job.pid, "spins", "spins")
    os.kill(job.pid, signal.SIGSTOP)
    wait_until(lambda: set(states(job.pid).values()) == {"T"})
    evidence = Evidence(job.pid, duration=0.1, prefix=WITHOUT_PERF)
    assert own(evidence.closing("spins")) == (["run", "spins"] if SEES_LEAFS_CALLER else ["spins"])
    assert {fact["state"] for fact in evidence.facts("activity")} == {"T"}
    assert set(states(job.pid).values()) == {"T"}


def test_a_stripped_program_gets_offsets_and_no_neighbours_names(start):
    subprocess.run(["strip", "-o", "stuck", PROGRAMS / "stuck"], check=True)
    thread = Evidence(stuck(start, "allocates", program="./stuck").pid).closing("allocates")
    offsets = [re.fullmatch(r"stuck\+(0x\w+)", name)[1] for name in own(thread)]
    lines = subprocess.check_output(["addr2line", "-fe", PROGRAMS / "stuck", *offsets], text=True)
    names = [name.split(".")[0] for name in lines.splitlines()[::2]]
    assert names == ["run", "allocates", "with_alloca", "wait_for_events"]


@pytest.mark.parametrize("prefix", [(), pytest.param(WITHOUT_MAP_FILES, marks=needs_root)])
def test_a_program_that_was_replaced(start, prefix):
    shutil.copy(PROGRAMS / "stuck", "stuck")
    job = stuck(start, "polls", program="./stuck")
    os.unlink("stuck")
    shutil.copy(PROGRAMS / "without_perf", "stuck (deleted)")
    thread = Evidence(job.pid, prefix=prefix).closing("polls")
    assert own(thread) == ["run", "polls", "wait_for_events"]


@pytest.mark.parametrize("prefix", [(), pytest.param(WITHOUT_PERF, marks=x86_only)])
def test_no_call_is_interrupted(start, prefix):
    job = stuck(start, "polls", *["flickers"] * 8)
    for _ in range(15):
        Evidence(job.pid, prefix=prefix)
    assert counts(job)[0] == 0


def test_killing_gputap_leaves_the_job_running(start):
    job = stuck(start, "spins", "spins", "flickers")
    command = [*WITHOUT_PERF, GPUTAP, "diagnose", str(job.pid), "-d", "0", "--no-probe"]
    began = time.monotonic()
    subprocess.run(command, capture_output=True)
    length = time.monotonic() - began
    moments = random.Random(1)
    for _ in range(25):
        doomed = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(moments.uniform(0, min(length, 0.1)))
        doomed.kill()
        doomed.wait()
        assert not set(states(job.pid).values()) & {"t", "T"}
    turns = counts(job)[1]
    wait_until(lambda: counts(job)[1] > turns)


@pytest.mark.parametrize("version", [*PYTHONS, "torch-system"])
def test_python_and_native_frames_alternate(start, version):
    job = ready(start(python(version), STANDING, "between_native_frames", CALLERS))
    wait_in_kernel(job.pid, "pipe_read", job.pid)
    wait_in_kernel(job.pid, "futex")
    evidence = Evidence(job.pid)
    main = evidence.closing(job.pid)
    order = ["<module>", "between_native_frames", "ffi_call", "call_back", "called_back"]
    assert main["names"][0] == "<module>"
    assert in_order(main["names"], *order, "<lambda>", "innermost", "read"), main["names"]
    assert not any("PyEval" in name or "PyObject" in name for name in main["names"])
    assert (main["complete"], main["holds_gil"], main["file"]) == (1, 0, "pipe")
    (other,) = set(map(int, os.listdir(f"/proc/{job.pid}/task"))) - {job.pid}
    waiter = evidence.closing(other)["names"]
    assert in_order([name.lower() for name in waiter], "run", "<lambda>", "lock"), waiter


def test_spinning_in_c_with_the_gil(start):
    job = ready(start(python("3.12"), STANDING, "with_the_gil", CALLERS))
    main = running(job.pid, job.pid, "spin_for_ever")
    assert in_order(main["names"], "<module>", "with_the_gil", "ffi_call", "spin_for_ever")
    assert (main["holds_gil"], main["state"]) == (1, "R")


def test_torch_in_gloo_and_in_an_operator(start, tmp_path):
    command = (python("torch-system"), STANDING, "in_gloo")
    jobs = [
        start(*command, rank, tmp_path / "store", env={"GLOO_SOCKET_IFNAME": "lo"}) for rank in "01"
    ]
    waiter, worker = (ready(job).pid for job in jobs)
    names = running(waiter, waiter, "c10d::Work::wait")["names"]
    assert in_order(names, "in_gloo", "all_reduce", "c10d::Work::wait", "pthread_cond"), names
    main = running(worker, worker, "at::_ops::mm::call")
    assert in_order(main["names"], "in_gloo", "THPVariable_mm", "at::_ops::mm::call")
    assert main["complete"] == 1

    evidence = Evidence(waiter)
    threads = [evidence.closing(int(tid)) for tid in os.listdir(f"/proc/{waiter}/task")]
    assert all(thread["complete"] for thread in threads if thread["state"] == "S")
    assert any(in_order(thread["names"], "runLoop", "allreduce", "gloo::") for thread in threads)


@needs_root
@pytest.mark.parametrize("prefix", [(), WITHOUT_MAP_FILES])
def test_a_stripped_python_in_a_container(container, prefix):  # noqa: F811
    _, pid = container("own")
    main = running(pid, pid, "select", prefix=prefix)
    assert main["frames"][0][:2] == ("<module>", "/job/echo.py")
    assert in_order(main["names"], "<module>", "poll_input", "select") and main["complete"] == 1
    assert any("-2.17.so" in frame.file for frame in main["frames"])


@needs_root
def test_without_libdw_the_other_frames_remain(start):
    job = ready(start(python("3.12"), STANDING, "innermost"))
    wait_in_kernel(job.pid, "pipe_read")
    Path("libdw.so.1").write_text("not a library")
    evidence = Evidence(job.pid, env={**os.environ, "LD_LIBRARY_PATH": os.getcwd()})
    main = evidence.closing(job.pid)
    assert main["names"] == ["<module>", "innermost"] and main["frames"][-1].file == "[kernel]"
    (gap,) = evidence.gaps("native stacks")
    assert "install libdw1" in gap["reason"] and not gap["matters"]


@needs_root
def test_a_worker_that_may_not_be_read_is_a_gap(start):
    job = ready(start("setpriv", "--reuid=1000", PROGRAMS / "stuck"))
    (gap,) = Evidence(job.pid, prefix=("setpriv", "--bounding-set=-sys_ptrace")).gaps("stacks")
    assert "--cap-add SYS_PTRACE" in gap["reason"] and gap["matters"]


@needs_root
@pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="needs FUSE")
def test_a_locked_memory_map_does_not_hang_the_diagnosis(start, tmp_path):
    Path("mount").mkdir()
    server = ready(
        start("unshare", "--mount", python("3.12"), WORKLOADS / "silent_file_server.py", "mount")
    )
    file = f"/proc/{server.pid}/root{tmp_path}/mount/file"
    job = ready(start(python("3.12"), STANDING, "with_its_memory_locked", file))
    server.expect("silent")
    try:
        job.send("")
        wait_until(lambda: Path(f"/proc/{job.pid}/stat").read_text().split(") ")[1][0] == "D")
        evidence = Evidence(job.pid, duration=0.1)
    finally:
        server.kill()
    (gap,) = evidence.gaps("stacks")
    assert "its memory" in gap["reason"] and gap["matters"]
    main = evidence.closing(job.pid)
    assert (main["state"], main["system_call"]) == ("D", "mmap")
    assert main["frames"][-1].file == "[kernel]"
