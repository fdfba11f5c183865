"""Python's stacks read from outside, against what each interpreter says of itself."""

import itertools
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PYTHONS, WORKLOADS, home, needs_root, python, wait_until

READER = BUILD / "tests/python/python_stacks"
STATES = WORKLOADS / "python_states.py"
STRIPPED = "/usr/bin/python3"
THREADS = 9

every_python = pytest.mark.parametrize("version", PYTHONS)


def read(pid, count=1):
    lines = subprocess.check_output([READER, str(pid), str(count)], text=True).splitlines()
    return [json.loads(line) for line in lines]


def refusal(pid, *prefix):
    done = subprocess.run([*prefix, READER, str(pid), "1"], capture_output=True, text=True)
    assert done.returncode == 1
    return done.stdout


def parked(job, count=1):
    """Each thread's own word on its stack."""
    said = [json.loads(job.expect("parked")) for _ in range(count)]
    return {thread["id"]: thread["frames"] for thread in said}


def at_rest(pid):
    """The threads, once each has come back from saying where it is."""

    def sample():
        threads = read(pid)[0]
        tops = {frame[0] for thread in threads for frame in thread["frames"][:1]}
        return "say_stack" not in tops and {thread["tid"]: thread for thread in threads}

    return wait_until(sample, "the threads to rest")


def stacks(threads):
    return {tid: [frame[:3] for frame in thread["frames"]] for tid, thread in threads.items()}


def thread_in(threads, name):
    (found,) = (t for t in threads.values() if any(frame[0] == name for frame in t["frames"]))
    return found


@pytest.mark.parametrize("version", [*PYTHONS, "stripped"])
def test_stacks_and_exceptions_of_a_stopped_process(start, version):
    job = start(STRIPPED if version == "stripped" else python(version), STATES, "threads")
    expected = parked(job, THREADS)
    wait_until(lambda: not any(t["holds_gil"] for t in at_rest(job.pid).values()), "a free GIL")
    os.kill(job.pid, signal.SIGSTOP)
    threads = at_rest(job.pid)
    assert stacks(threads) == expected
    assert all(thread["complete"] for thread in threads.values())

    handled = {tid: thread["exception"] for tid, thread in threads.items() if "exception" in thread}
    assert handled == {
        thread_in(threads, name)["tid"]: text
        for name, text in [
            ("handles_outside", "ValueError: größer als 🐍"),
            (
                "handles_os_error",
                "FileNotFoundError: [Errno 2] No such file or directory: /no/such",
            ),
            ("handles_own", "Odd: -1099511627776, text, <list>"),
        ]
    }

    park, key, *_, root = thread_in(threads, "calls_back")["frames"]
    assert (park[3], key[3], root[3]) == (version in ("3.9", "3.10"), True, True)


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_python_as_a_library(start, version):
    prefix = home(version)
    library = prefix / f"lib/libpython{version}.so.1.0"
    program = BUILD / "tests/python/embedded_python"
    job = start(program, library, STATES, "generates", env={"PYTHONHOME": str(prefix)})
    assert parked(job) == stacks(at_rest(job.pid))


def test_renamed_and_deleted_program(start):
    shutil.copy(STRIPPED, "trainer")
    job = start("./trainer", STATES, "generates")
    expected = parked(job)
    os.unlink("trainer")
    assert stacks(at_rest(job.pid)) == expected


@every_python
def test_holder_of_the_gil(start, version):
    job = start(python(version), STATES, "keeps_gil")
    expected = parked(job)
    at_rest(job.pid)
    job.send("")
    expected |= parked(job)
    threads = at_rest(job.pid)
    assert stacks(threads) == expected
    assert [tid for tid, thread in threads.items() if thread["holds_gil"]] == [job.pid]


@every_python
def test_uncaught_exception_while_exiting(start, version):
    job = start(python(version), STATES, "crashes", stderr=subprocess.DEVNULL)
    parked(job)
    assert at_rest(job.pid)[job.pid]["exception"] == "RuntimeError: out of luck"


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_too_deep_a_stack_keeps_its_inner_frames(start, version):
    job = start(python(version), STATES, "too_deep")
    expected = parked(job)[job.pid]
    threads = at_rest(job.pid)
    assert stacks(threads)[job.pid] == expected[:4096]
    assert not threads[job.pid]["complete"]


@pytest.mark.parametrize("program", [python("3.9"), STRIPPED, python("3.14")])
def test_forked_child(start, program):
    expected = parked(start(program, STATES, "forks"))
    assert stacks(at_rest(*expected)) == expected


def test_uninterruptible_sleep(start):
    job = start(STRIPPED, STATES, "sleeps_uninterruptibly")
    expected = parked(job)
    status = Path(f"/proc/{job.pid}/status")
    wait_until(lambda: "State:\tD" in status.read_text(), "the sleep")
    assert stacks(at_rest(job.pid)) == expected


@needs_root
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_container(start, version):
    """The interpreter's path exists only inside, and the threads have other ids there."""
    os.mkdir("inside")
    script = 'mount --bind "$0" inside && exec inside/bin/python "$@"'
    prefix = home(version)
    job = start(
        "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, prefix, STATES, "threads"
    )
    expected = parked(job, THREADS)
    pid = int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text())
    ours = {}
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        ids = status.read_text().split("NSpid:")[1].split("\n")[0].split()
        ours[int(ids[-1])] = int(ids[0])
    assert stacks(at_rest(pid)) == {ours[inner]: frames for inner, frames in expected.items()}


@every_python
def test_busy_process(start, version):
    """Calls last under a microsecond, threads come and go, and code takes freed code's place."""
    job = start(python(version), STATES, "busy")
    job.expect("busy")
    source = STATES.read_text().splitlines()
    seen, samples, lost, torn = set(), 0, 0, 0

    def check_more():
        nonlocal samples, lost, torn
        # While the job has no CPU, one moment is read over and over.
        for threads, _ in itertools.groupby(read(job.pid, 5000)):
            samples += 1
            main = [t["frames"] for t in threads if t["tid"] == job.pid and t["complete"]]
            frames = main[0] if main else []
            names = [frame[0] for frame in frames]
            assert "Thread._bootstrap" not in names, "a new thread was taken for its parent"
            lost += names[-2:] != ["busy", "<module>"]
            for (name, file, line, _), caller in zip(frames, names[1:]):
                if name.startswith("made_"):
                    torn += (file, line, caller) != ("made.py", int(name[5:]) + 1, "busy")
                    seen.add(name)
                elif file == str(STATES):
                    definition = [text for text in source[:line] if text.startswith("def ")][-1]
                    assert definition.startswith(f"def {name}(")
                    torn += name.endswith("_leaf") and name != f"{caller}_leaf"
        return len(seen) >= 3

    wait_until(check_more, "some made functions")
    assert torn <= 1 + samples / 1000
    assert lost <= 2 + samples / 200


def test_process_that_ends(start):
    job = start(STRIPPED, STATES, "generates")
    parked(job)
    reader = start(READER, job.pid)
    reader.send("")
    reader.expect("[")
    job.kill()
    reader.send("")
    assert reader.expect("error:") == f"process {job.pid} has ended or started another program"


@pytest.mark.parametrize(
    ("name", "reason"),
    [("python-3.8", "older than 3.9"), ("python-free-threaded", "use the build with the GIL")],
)
def test_unsupported_python(start, name, reason):
    job = start(python(name), "-c", "print('ready'); input()")
    job.expect("ready")
    assert reason in refusal(job.pid)


def test_other_program(start):
    job = start("sh", "-c", "echo ready; read line")
    job.expect("ready")
    assert "does not run Python" in refusal(job.pid)


@needs_root
def test_without_permission(start):
    job = start(STRIPPED, STATES, "generates")
    parked(job)
    without = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")
    assert "CAP_SYS_PTRACE" in refusal(job.pid, *without)
