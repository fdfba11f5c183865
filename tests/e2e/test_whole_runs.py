"""What only a whole run has: wrappers, many names, a start-up, a shared terminal."""

import os
import pty
import re
import subprocess
import sys

from harness import gputap, report, stats
from launching import compiled, profile, profiling, script
from traces import TRAIN, Trace

WRAPPER = 'sleep 0.01; exec env env "$0" "$@"'


def test_each_of_many_functions_has_its_name():
    source = r"""exec("".join(f"def f{i}(): pass\nf{i}()\n" for i in range(20_000)))"""
    names = {row["name"] for row in stats(profile(*script(source)).trace, "python")}
    assert not {f"f{i}" for i in range(20_000)} - names


def test_the_unfinished_last_line_of_a_job_stays_on_the_terminal():
    terminal, its_other_end = pty.openpty()
    command = profiling("printf", "100%%")
    subprocess.run(command, stdout=its_other_end, stderr=its_other_end, check=True)
    os.close(its_other_end)
    shown = b""
    while b"Saved" not in shown:
        shown += os.read(terminal, 4096)
    assert shown.startswith(b"100%Saved")


def test_a_program_behind_wrappers_is_sampled():
    program = compiled(
        """
        #include <time.h>
        int main(void) {
            while (clock() < CLOCKS_PER_SEC / 5)
                for (volatile int i = 0; i < 99999; i++);
        }
        """
    )
    done = profile("-s", "cpu", "-t", "osrt", "sh", "-c", WRAPPER, program)
    assert "sampled already" not in gputap("report", done.trace).stdout
    assert "main" in {row["name"] for row in stats(done.trace, "native")}


def test_the_program_is_listed_before_its_wrappers():
    done = profile("-t", "pystack,osrt", "sh", "-c", WRAPPER, sys.executable, "-c", "0")
    processes = report(done.trace)["processes"]
    assert len(processes) > 1
    assert processes[0]["python"]


def test_a_pid_that_ran_several_programs_is_named_once():
    trace = Trace()
    for pid in (7, 7, 8):
        trace.process(pid).source("pystack", "unavailable", "no Python")
    trace.process(7).source("pystack")
    assert "in PID 7, 8: no Python" in gputap("report", trace.write()).stdout


def test_the_summary_leaves_out_a_long_start_up():
    trace = Trace()
    trace.window(0, 5e6)
    process = trace.process()
    thread = process.thread(100)
    for function, operator, start, end in [("load", "copy_", 0, 3e6), ("train", "mm", 3e6, 5e6)]:
        thread.add("python", (function, TRAIN, 1), start, end)
        thread.add("operator", f"aten::{operator}", start + 1, end - 1)
    steps = process.steps()
    for number in range(2):
        steps.add("step", "step", (3 + number) * 1e6, (4 + number) * 1e6, value=number)
    path = trace.write()
    summary = gputap("report", path).stdout
    assert "3.00 s before the first step; 'report --to 3000ms'" in summary
    assert {"train", "aten::mm"} == {"load", "train", "aten::copy_", "aten::mm"} & {
        *summary.split()
    }
    assert {"load", "aten::copy_"} <= {*gputap("report", path, "--to", "3000ms").stdout.split()}
    assert "first step" not in gputap("report", path, "--from", "0.5s").stdout


def test_imports_and_shutdown_cause_no_findings():
    trace = Trace()
    trace.window(0, 1200)
    thread = trace.process().thread(100)
    thread.add("python", ("<module>", TRAIN, 1), 0, 1000)
    thread.add("python", ("_find_and_load", "<frozen importlib._bootstrap>", 1), 1, 900)
    thread.add("gc", "garbage collection (generation 2)", 100, 800)
    thread.add("python", ("train", TRAIN, 5), 900, 1000)
    thread.add("gc", "garbage collection (generation 2)", 1010, 1200)
    findings = gputap("analyze", trace.write()).stdout
    assert "time: train" in findings
    assert "garbage" not in findings


def test_a_summary_of_the_last_file_says_so():
    job = "import os, time\nwhile not os.path.exists('x.3.tap'): time.sleep(0.01)"
    done = gputap("profile", "-o", "x", "-d", "50ms", "--trace-rotation", "99", *script(job))
    last = re.findall(r"Saved (.*)", done.stderr)[-1]
    assert f"The summary is of {last} alone" in done.stderr
