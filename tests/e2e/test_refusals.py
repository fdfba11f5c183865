"""Each reason not to attach gets its cause and remedy, and leaves the job as it was."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import (
    GPUTAP,
    PATIENCE,
    ROOT,
    WORKLOADS,
    gputap,
    needs_root,
    python,
    report,
    wait_until,
)
from loading import (
    CONFINE,
    ECHO,
    PLAIN,
    PROGRAMS,
    assert_echoes,
    assert_recorded_echo,
    attach,
    children,
    doctor,
    in_cgroup,
    own_cgroup,
    probe_threads,
    ready,
    refusal,
    status_field,
)

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
NO_ADMIN = ("setpriv", "--bounding-set=-sys_admin")
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
without_yama = pytest.mark.skipif(YAMA.exists() and YAMA.read_text() != "0\n", reason="Yama is on")


def assert_refused(job, pattern, **options):
    """attach and doctor say the same."""
    assert re.search(pattern, refusal(job.pid, **options))
    failures = [row["detail"] for row in doctor(job.pid, **options) if row["status"] == "failed"]
    assert any(re.search(pattern, failure) for failure in failures), failures
    assert probe_threads(job.pid) == 0


def test_no_such_process():
    assert "there is no process 4194305; find" in refusal(4194305)  # above any pid_max


def test_zombie(start):
    job = start("true")
    wait_until(lambda: status_field(job.pid, "State")[0] == "Z")
    assert_refused(job, "has ended and is a zombie; find")


def test_stopped(start):
    job = ready(start(PLAIN))
    job.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_field(job.pid, "State")[0] == "T")
    assert_refused(job, f"is stopped; continue it with 'kill -CONT {job.pid}'")
    assert status_field(job.pid, "State")[0] == "T"


def test_debugger(start):
    debugger = ready(start("gdb", "-nx", "-batch", "-ex", "run", PLAIN))
    pid = children(debugger.pid)[-1]
    assert f"debugger or tracer (gdb, PID {debugger.pid}) is attached" in refusal(pid)
    assert_echoes(debugger)


BRIEF_TRACER = """
import ctypes, sys, time
PTRACE_SEIZE = 0x4206
with open("/proc/self/comm", "w") as name:
    name.write("gputap-probe")
assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, int(sys.argv[1]), None, None) == 0
print("ready", flush=True)
time.sleep(0.5)
"""


@needs_root
def test_a_watch_that_is_loading_the_probe_is_waited_for(start):
    job = ready(start(*ECHO))
    ready(start(python("3.12"), "-S", "-c", BRIEF_TRACER, str(job.pid)))
    attach(job.pid)
    assert_recorded_echo()


def test_static_program(start):
    job = ready(start(PROGRAMS / "plain_static"))
    assert_refused(job, "is statically linked.*; link it with")
    assert_echoes(job)


def test_musl(start):
    subprocess.run(["musl-gcc", ROOT / "tests" / "loader" / "plain.c", "-o", "musl"], check=True)
    job = ready(start("./musl"))
    assert_refused(job, "uses musl.*; run the job in an image based on glibc")
    assert_echoes(job)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program is for x86")
def test_32_bit_program(start):
    pause = ".globl _start\n_start: mov $29, %eax\n int $0x80\n"
    build = ["cc", "-m32", "-nostdlib", "-static", "-x", "assembler", "-", "-o", "narrow"]
    subprocess.run(build, input=pause, text=True, check=True)
    try:
        job = start("./narrow")
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert_refused(job, "is a 32-bit program; gputap needs")


@needs_root
def test_root_without_the_capability_is_not_told_to_use_sudo(start):
    job = ready(start(PLAIN))
    prefix = ("setpriv", "--bounding-set=-sys_ptrace")
    remedy = r"lacks CAP_SYS_PTRACE.*--cap-add SYS_PTRACE.*securityContext\.capabilities\.add"
    assert_refused(job, remedy, prefix=prefix)
    assert "sudo" not in refusal(job.pid, prefix=prefix)


@pytest.fixture
def attach_as_nobody():
    """Runs a copy of gputap in a folder that anyone can use, which becomes the current one."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        os.chdir(folder)
        for file in (GPUTAP, WORKLOADS / "echo.py"):
            shutil.copy(file, folder)

        def run(pid):
            command = ["./gputap", "attach", str(pid), "-d", "300ms", "-o", "job.tap"]
            return subprocess.run(
                command, capture_output=True, text=True, timeout=PATIENCE, **NOBODY
            )

        yield run


@needs_root
@without_yama
def test_a_user_attaches_to_their_own_job_and_no_other(start, attach_as_nobody):
    done = attach_as_nobody(ready(start(PLAIN)).pid)
    assert done.returncode == 1
    assert "belongs to user 0 and group 0; run gputap as that user, or with sudo" in done.stderr

    job = ready(start("/usr/bin/python3", "-S", "echo.py", **NOBODY))
    done = attach_as_nobody(job.pid)
    assert done.returncode == 0, done.stderr
    assert_recorded_echo()
    assert_echoes(job)


@needs_root
@without_yama
def test_a_job_that_is_not_dumpable_needs_root(start, attach_as_nobody):
    script = "import ctypes; ctypes.CDLL(None).prctl(4, 0); import echo"  # PR_SET_DUMPABLE
    job = ready(start("/usr/bin/python3", "-c", script, **NOBODY))
    assert re.search("is not dumpable.*; run gputap with sudo", attach_as_nobody(job.pid).stderr)
    attach(job.pid)
    assert_recorded_echo()


@pytest.mark.skipif("GPUTAP_TEST_IN_VM" not in os.environ, reason="changes a setting of the host")
@pytest.mark.parametrize("scope", [1, 2])
def test_yama(start, attach_as_nobody, scope):
    job = ready(start("/usr/bin/python3", "-S", "echo.py", **NOBODY))
    YAMA.write_text(str(scope))
    try:
        message = attach_as_nobody(job.pid).stderr
        assert f"ptrace_scope is {scope}); run gputap with sudo" in message
        assert attach(job.pid)["complete"]
    finally:
        YAMA.write_text("0")


@pytest.mark.parametrize("action", ["errno", "kill"])
def test_our_own_seccomp_filter(start, action):
    job = ready(start(PLAIN))
    pattern = "filter that gputap runs under forbids ptrace; run"
    assert_refused(job, pattern, prefix=(CONFINE, action, "ptrace"))


@needs_root
@pytest.mark.parametrize(
    ("action", "call", "verb"),
    [
        ("kill", "memfd_create", "would kill it for"),
        ("trap", "prctl", "would kill it for"),
        ("kill", "madvise", "would kill it for"),
        ("errno", "rt_sigreturn", "forbids"),
    ],
)
def test_the_jobs_seccomp_filter(start, action, call, verb):
    job = ready(start(CONFINE, "errno", "ptrace", CONFINE, action, call, PLAIN))
    assert f"{verb} {call}, which the probe uses; allow" in refusal(job.pid)
    assert_echoes(job)


@needs_root
def test_a_filter_that_passes_the_check_lets_a_capture_run(start):
    job = ready(start(CONFINE, "kill", "others", PLAIN))
    assert attach(job.pid)["complete"]
    assert_echoes(job)


@needs_root
@pytest.mark.parametrize(
    ("call", "refused"), [("others", {"osrt", "heap"}), ("statx", {"osrt"}), ("unlisted", set())]
)
def test_a_source_that_the_filter_would_kill_is_unavailable(start, call, refused):
    job = ready(start(CONFINE, "kill", call, PLAIN))
    assert attach(job.pid)["complete"]
    sources = {row["name"]: row for row in attach(job.pid, "-t", "osrt,heap")["sources"]}
    for name in ("osrt", "heap"):
        assert sources[name]["status"] == ("unavailable" if name in refused else "recorded")
        assert ("would kill it for" in (sources[name]["reason"] or "")) == (name in refused)
    assert_echoes(job)


@needs_root
def test_a_filter_that_cannot_be_read_is_refused_unless_vouched_for(start):
    job = ready(start(CONFINE, "errno", "memfd_create", PLAIN))
    assert_refused(job, "may not read; run gputap as root on the host", prefix=NO_ADMIN)
    vouched = {**os.environ, "GPUTAP_IGNORE_SECCOMP": "1"}
    message = refusal(job.pid, prefix=NO_ADMIN, env=vouched)
    assert "memfd_create failed (Operation not permitted); allow that call" in message
    assert_echoes(job)


@needs_root
def test_frozen(start):
    with own_cgroup("freezer") as group:
        job = ready(start(*in_cgroup(group), PLAIN))
        old = (group / "freezer.state").exists()
        control = group / ("freezer.state" if old else "cgroup.freeze")
        control.write_text("FROZEN" if old else "1")
        try:
            state, word = (control, "FROZEN") if old else (group / "cgroup.events", "frozen 1")
            wait_until(lambda: word in state.read_text())
            assert_refused(job, "is frozen by its cgroup; resume it")
        finally:
            control.write_text("THAWED" if old else "0")
        assert_echoes(job)


@needs_root
def test_low_memory_ends_a_capture_and_refuses_the_next(start):
    with own_cgroup("memory") as group:
        limit = next(group.glob("memory.limit_in_bytes"), group / "memory.max")
        limit.write_text(str(700 << 20))
        (group / "below").mkdir()  # the limit is an ancestor's
        job = ready(start(*in_cgroup(group / "below"), *ECHO))
        command = (GPUTAP, "attach", job.pid, "-d", "1000s", "-o", "job.tap")
        capture = start(*command, stderr=subprocess.STDOUT)
        wait_until(lambda: Path("job.tap").exists() and has_python_calls("job.tap"))
        job.send("hold 300")
        capture.wait()
        shortage = rf"only \d+ MB of memory is available in the job's cgroup {group}, .*; raise"
        assert re.search(shortage, report("job.tap")["note"])
        assert report("job.tap")["complete"]
        assert_recorded_echo()
        job.expect("hold")
        assert re.search(shortage, refusal(job.pid))
        assert_echoes(job)


def has_python_calls(trace):
    return "poll_input" in gputap("stats", trace, "-r", "python", "--json", status=None).stdout
