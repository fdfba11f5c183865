"""The eBPF sampler of `gputap watch`: what is in a sample, and in what order."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PYTHONS, WORKLOADS, needs_root, python, report, wait_until
from watching import Watch, folded, metric, share, watching

pytestmark = needs_root

SAMPLED = WORKLOADS / "sampled.py"
LIBRARY = BUILD / "tests" / "stacks" / "libsampled.so"
OFTEN = ("--no-probe", "--metrics", 0, "--rate", 500)
INCOMPLETE = "[incomplete stack]"


def start_sampled(start, *prefix, version="3.12", library=LIBRARY):
    job = start(*prefix, python(version), SAMPLED, library)
    job.expect("ready")
    return job


def run(job, *lines):
    for line in lines:
        job.send(line)
        job.expect("done")


def sample_count(watch, pid):
    return metric(watch, f'gputap_cpu_samples_total{{pid="{pid}"') or 0


def wait_for_sampling(watch, job, pid=None, count=1):
    enough = sample_count(watch, pid or job.pid) + count
    wait_until(lambda: run(job, "warm_up") or sample_count(watch, pid or job.pid) >= enough)


def names(stack):
    return [frame.split(" (")[0] for frame in stack]


def having(stacks, *wanted):
    """Those stacks in which all of the functions are."""
    found = {stack: weight for stack, weight in stacks.items() if set(wanted) <= set(names(stack))}
    assert found, f"no stack has {wanted}"
    return found


def assert_order(stacks, *order):
    """Each stack with the first and last of these has all, in this order, and is complete."""
    for stack in having(stacks, order[0], order[-1]):
        assert [name for name in names(stack) if name in order] == list(order), stack
        assert INCOMPLETE not in stack


def assert_mixed(stacks):
    order = ("mixed", "demo::relay", "called_back", "demo::read_zeros", "read", "vfs_read")
    assert_order(having(stacks, "called_back"), *order)


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def limitation():
    (source,) = (source for source in report("store")["sources"] if source["name"] == "cpu_samples")
    assert source["status"] == "recorded"
    return source["reason"]


@pytest.mark.parametrize("version", [*PYTHONS, "torch-system"])
def test_frames_are_in_true_order(start, version):
    job = start_sampled(start, version=version)
    with watching(job.pid, *OFTEN) as watch:
        wait_for_sampling(watch, job)
        run(job, "recompiled", "mixed", "signalled", "deep", "generated", "crowded", "hidden")
    stacks = folded()

    assert_mixed(stacks)
    line = SAMPLED.read_text().splitlines().index("    return native(READ_ZEROS, WORK)") + 1
    for stack in having(stacks, "demo::read_zeros", "called_back", "vfs_read"):
        assert names(stack)[0] == "<module>" and stack[-1].endswith("([kernel])")
        assert f"called_back ({SAMPLED}:{line})" in stack

    assert_order(stacks, "signalled", "demo::spin_in_handler", "raise", "on_signal", "demo::spin")
    assert share(having(stacks, "signalled"), "[vdso]") > 0
    for stack in having(stacks, "demo::spin_hidden", "demo::spin"):
        assert names(stack)[:42] == ["<module>", *["hidden"] * 41]
    assert_order(stacks, "generated", "numbers", "burn")
    for stack in having(stacks, "descend", "demo::spin"):
        assert names(stack)[:303] == ["<module>", "deep", *["descend"] * 301]

    assert_order(stacks, "veteran", "demo::spin")
    assert_order(stacks, "newcomer", "demo::spin")
    for stack in having(stacks, "demo::spin"):
        assert "crowded" not in names(stack)

    assert not share(stacks, "[freed code]")
    for stack in having(stacks, "recompiled"):
        assert not {"odd", "demo::read_zeros"} <= set(names(stack))
        assert not {"eve", "demo::spin"} <= set(names(stack))
    assert share(stacks, "odd (") and share(stacks, "eve (")


@pytest.mark.parametrize("version", ["torch-oldest", "torch-newest"])
def test_stacks_through_torch_are_complete(start, version):
    job = start(python(version), WORKLOADS / "sampled_training.py")
    job.expect("ready")
    with watching(job.pid, *OFTEN) as watch:
        wait_until(lambda: sample_count(watch, job.pid) > 800)
    stacks = folded()
    assert share(stacks, INCOMPLETE) < 0.01
    assert share(stacks, "libgomp") > 0
    for stack in having(stacks, "backward", "torch::autograd::Engine::execute"):
        order = names(stack)
        assert order.index("step") < order.index("torch::autograd::Engine::execute")


def test_a_job_with_the_samplers_period_is_seen_all_round(start):
    job = start_sampled(start)
    with watching(job.pid, *OFTEN) as watch:
        wait_for_sampling(watch, job)
        job.send("periodic 0.002 1")
        true_share = float(job.expect("share"))
    stacks = having(folded(), "periodic")
    assert share(stacks, "first_quarter") == pytest.approx(true_share, abs=0.1)
    assert sum(stacks.values()) == pytest.approx(1e6, rel=0.3)


def test_names_outlive_the_process_and_its_root(start, tmp_path):
    Path("root").mkdir()
    enter = f'mount -t tmpfs none root && cp {LIBRARY} root/libgone.so && exec "$@"'
    container = ("unshare", "--mount", "--pid", "--fork", "sh", "-c", enter, "-")
    job = start_sampled(start, *container, library=tmp_path / "root" / "libgone.so")
    pid = only_child(job.pid)
    run(job, "signalled")
    os.unlink(f"/proc/{pid}/root{tmp_path}/root/libgone.so")
    with watching(pid, *OFTEN) as watch:
        wait_for_sampling(watch, job, pid)
        run(job, "mixed")
        watch.process.send_signal(signal.SIGSTOP)  # it reads nothing until all is gone
        job.send("last_words")
        job.wait()
        watch.process.send_signal(signal.SIGCONT)
        watch.wait()
    stacks = folded()
    assert_mixed(stacks)
    assert_order(stacks, "<module>", "last_words", "native", "demo::spin")
    assert share(having(stacks, "demo::spin"), "libgone.so)") == 1


def test_from_inside_a_pid_namespace(start):
    outer = start("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", "echo ready; read x")
    outer.expect("ready")
    enter = ("nsenter", "--pid", "--mount", f"--wd={Path.cwd()}", "-t", only_child(outer.pid))
    job = start_sampled(start, *enter, "unshare", "--pid", "--fork")
    status = Path(f"/proc/{only_child(only_child(job.pid))}/status").read_text()
    *_, pid, innermost = status.split("NSpid:")[1].splitlines()[0].split()
    assert innermost == "1"
    watch = Watch(pid, *OFTEN, prefix=enter)
    try:
        watch.expect("watching process")
        wait_for_sampling(watch, job, pid)
        run(job, "mixed")
    finally:
        job.kill()
    watch.wait()
    assert_mixed(folded())


def test_it_follows_exec_into_python_and_on_to_another(start):
    shell = (
        'while read x && [ $x ]; do for i in $(seq 5000); do :; done; echo done; done; exec "$@"'
    )
    job = start("sh", "-c", shell, "-", python("3.9"), SAMPLED, LIBRARY)
    with watching(job.pid, *OFTEN) as watch:
        wait_for_sampling(watch, job)
        job.send("")
        job.expect("ready")
        wait_for_sampling(watch, job, count=120)  # more than its start took
        run(job, "signalled")
        job.send(f"become {python('3.14')}")
        job.expect("ready")
        wait_for_sampling(watch, job, count=120)  # more than its start took
        run(job, "mixed")
    stacks = folded()
    assert_order(stacks, "signalled", "native", "demo::spin_in_handler", "demo::spin")
    assert_mixed(stacks)


def test_files_are_let_go_with_the_last_process_that_had_them(start):
    shutil.copy(LIBRARY, "libown.so")
    staying, leaving = start_sampled(start), start_sampled(start, library="./libown.so")

    def holds_library():
        listing = subprocess.run(["ls", "-l", f"/proc/{watch.pid}/fd"], capture_output=True)
        return b"libown.so" in listing.stdout

    with watching(staying.pid, leaving.pid, *OFTEN) as watch:
        wait_until(lambda: run(leaving, "mixed") or holds_library())
        leaving.kill()
        wait_until(lambda: not holds_library())


@pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="needs FUSE")
def test_a_locked_memory_map_holds_up_no_other_process(start):
    Path("mount").mkdir()
    locked = start("unshare", "--mount", python("3.12"), WORKLOADS / "locked_map.py", "mount")
    locked.expect("locking")
    wait_until(lambda: Path(f"/proc/{locked.pid}/stat").read_text().split(") ")[1][0] == "D")
    job = start_sampled(start)
    with watching(job.pid, locked.pid, *OFTEN) as watch:
        wait_for_sampling(watch, job)
        run(job, "deep", "generated", "mixed", "mixed")
    assert_mixed(folded())


def test_without_libdw_or_kernel_symbols_the_rest_remains(start):
    Path("libdw.so.1").write_text("not a library")
    Path("kallsyms").write_text("0000000000000000 T vfs_read\n")
    hide = f'mount --bind kallsyms /proc/kallsyms && LD_LIBRARY_PATH={Path.cwd()} exec "$@"'
    job = start_sampled(start)
    with watching(job.pid, *OFTEN, prefix=("unshare", "--mount", "sh", "-c", hide, "-")) as watch:
        wait_for_sampling(watch, job)
        run(job, "mixed", "mixed")
    (stack, *_) = having(folded(), "called_back", "read", "[unknown]")
    assert names(stack)[:2] == [INCOMPLETE, "<module>"]
    assert names(stack)[-2:] == ["read", "[unknown]"]
    assert "install libdw1" in limitation() and "CAP_SYSLOG" in limitation()
