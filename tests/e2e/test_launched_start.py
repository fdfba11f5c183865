"""A launched job is recorded from its first instruction to its last, and so are its children."""

import json
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import PYTHONS, WORKLOADS, gputap, python, query_rows, report, stats
from launching import compiled, profile, profiling, script
from loading import status_field


def calls(trace):
    return Counter({row["name"]: row["count"] for row in stats(trace, "python")})


@pytest.mark.parametrize("version", PYTHONS)
def test_python_is_recorded_from_its_first_line(version):
    source = "def first(): pass\nfirst()\nimport posix; posix._exit(0)"
    assert calls(profile(python(version), "-S", "-c", source).trace)["first"] == 1


def test_an_embedded_python_is_too():
    home = python("3.12").parents[1]
    program = compiled(
        r"""
        #include <Python.h>
        int main(void)
        {
            Py_InitializeEx(0);
            PyRun_SimpleString("def first(): pass\nfirst()");
            return Py_FinalizeEx();
        }
        """,
        f"-I{home}/include/python3.12",
        f"-L{home}/lib",
        f"-Wl,-rpath,{home}/lib",
        "-lpython3.12",
    )
    assert calls(profile(program).trace)["first"] == 1


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_a_step_entry_is_found_before_its_first_call(version):
    source = "class Engine:\n def step(self): pass\nfor _ in range(5): Engine().step()"
    done = profile("--step-entry", "__main__:Engine.step", *script(source, python(version)))
    assert len(stats(done.trace, "steps")) == 5


def test_a_step_entry_that_never_appears_is_named():
    done = profile("--step-entry", "__main__:stpe", *script("def step(): pass\nstep()"))
    steps = next(row for row in report(done.trace)["sources"] if row["name"] == "steps")
    assert "has no 'stpe'" in steps["reason"]


def test_gpu_alone_puts_no_hook_into_a_python_that_uses_no_gpu():
    job = script("import sys; print(sys.monitoring.get_tool(4))", python("3.12"))
    assert profile("-t", "gpu", *job, status=None).stdout == "None\n"
    assert profile("-t", "pystack", *job, output="y.tap").stdout == "gputap\n"


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    job = (python("torch-oldest"), WORKLOADS / "first_steps.py")
    return profile("--trace-fork-before-exec", *job, cwd=tmp_path_factory.mktemp("training")).trace


def test_torchs_first_operator_and_allocation_are_recorded(training):
    assert query_rows(
        training, "select count(*) n from operators where name = 'aten::hann_window'"
    ) == [{"n": 1}]
    assert query_rows(
        training, "select 1 from other_events where kind = 'allocation' and value = 49380"
    )


def test_every_step_is_recorded_with_what_is_learnt_after_the_start(training):
    assert [row["rank"] for row in stats(training, "steps") if row["loss"] is not None] == [0] * 3
    assert "2.1.0" in json.dumps(report(training))


def test_a_loaders_forked_workers_are_recorded(training):
    for calls_of in (
        "operators where name = 'aten::eye' and parent_id is null",
        "python_calls where name = 'load_sample'",
    ):
        counts = query_rows(training, f"select count(*) n from {calls_of} group by pid order by n")
        assert counts == [{"n": 1}, {"n": 2}]


def test_children_are_followed_however_they_start():
    ways = ("fork_exec", "posix_spawn", "vfork", "system", "spawn")
    counts = calls(profile(python("3.12"), WORKLOADS / "offspring.py", *ways).trace)
    assert {name for name in counts if name.startswith("by_")} == {f"by_{way}" for way in ways}


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.14"])
def test_forked_children_are_recorded_on_request(version):
    job = (python(version), WORKLOADS / "offspring.py", "fork", "forkserver", "thread_fork")
    trace = profile("--trace-fork-before-exec", *job).trace
    sql = "select name, count(*) n, count(distinct pid) pids from python_calls"
    assert query_rows(trace, sql + " where name glob 'by_*' group by name order by name") == [
        {"name": "by_fork", "n": 2, "pids": 2},
        {"name": "by_forkserver", "n": 1, "pids": 1},
        {"name": "by_thread_fork", "n": 1, "pids": 1},
    ]


def test_a_forked_child_has_no_hooks_or_thread_otherwise():
    source = """
        import os, sys
        def in_child(): pass
        if not os.fork():
            in_child()
            print(sys.getprofile(), sys.monitoring.get_tool(4), len(os.listdir("/proc/self/task")))
            sys.exit()
        os.wait()
    """
    done = profile(*script(source, python("3.12")))
    assert (done.stdout, calls(done.trace)["in_child"]) == ("None None 1\n", 0)


@pytest.mark.parametrize(
    "ending, status",
    [
        ("os.kill(os.getpid(), 11)", 139),
        ("os.abort()", 134),
        ("os._exit(3)", 3),
        ("os.execv('/bin/true', ['true'])", 0),
        ("os.kill(os.getpid(), 9)", 137),
        ("os.closerange(3, 2**16)", 0),
    ],
)
def test_every_event_outlives_the_job(ending, status):
    source = f"import os\ndef work(): pass\nfor _ in range(5003): work()\n{ending}"
    done = profile(*script(source), status=None)
    assert status in (done.returncode, 128 - done.returncode)
    assert (calls(done.trace)["work"], report(done.trace)["dropped"]) == (5003, 0)


def test_ctrl_c_keeps_the_events_of_the_jobs_own_shutdown(start):
    source = """
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & has it ignored
        def work(): pass
        try:
            for _ in range(5000): work()
            print("ready")
            while True: time.sleep(0.01)
        except KeyboardInterrupt:
            for _ in range(3): work()
    """
    job = start(*profiling(*script(source)))
    job.expect("ready")
    os.killpg(job.pid, signal.SIGINT)
    assert (job.wait(), calls("x.tap")["work"]) == (0, 5003)


def attach_to_work(pid):
    gputap("attach", pid, "--steps", 2, "--step-entry", "__main__:work", "-o", "attached.tap")
    assert calls("attached.tap")["work"]


def test_attach_finds_the_preloaded_probe_of_a_job_that_closed_its_descriptors(start):
    source = """
        import os, time
        def work(): time.sleep(0.001)
        os.closerange(3, 2**16)
        print("pid", os.getpid())
        while True: work()
    """
    pid = start(*profiling("-y", "1h", *script(source))).expect("pid")
    attach_to_work(pid)
    memories = {
        line.split()[4]
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
        if "gputap-control" in line
    }
    assert (len(memories), status_field(pid, "TracerPid")) == (1, "0")


@pytest.mark.parametrize("flags", [(), ("--trace-fork-before-exec",)])
def test_attach_reaches_a_child_that_forked_while_nothing_was_recorded(start, flags):
    source = """
        import os, time
        def work(): time.sleep(0.001)
        if os.fork():
            os.wait()
        print("pid", os.getpid())
        while True: work()
    """
    pid = start(*profiling("-y", "1h", *flags, *script(source))).expect("pid")
    assert status_field(pid, "Threads") == str(1 + len(flags))
    attach_to_work(pid)
