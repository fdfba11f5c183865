"""-s cpu and --python-sampling: planted shares come out, with and without privileges."""

import gzip
import json
import os
import re
import statistics
from pathlib import Path
from time import sleep

import pytest
from capturing import recording, source
from harness import BUILD, GPUTAP, gputap, needs_root, python, query_rows, stats, wait_until
from launching import compiled, profile, profiling

POWERLESS = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()
WITHOUT_PERF = (BUILD / "tests" / "stacks" / "without_perf",)
PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
needs_perf = pytest.mark.skipif(PARANOIA > 2, reason="needs kernel.perf_event_paranoid <= 2")

# 75% and 25% of 0.4 s of CPU time, half of it on a thread that begins late.
NATIVE = """
    #include <pthread.h>
    #include <time.h>
    static double now(void) {
        struct timespec t;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
        return t.tv_sec + t.tv_nsec * 1e-9;
    }
    #define SPIN(time) for (double end = now() + time; now() < end;) \\
        for (volatile int i = 0; i < 50000; i++)
    __attribute__((noinline)) void heavy(void) { SPIN(0.03); }
    __attribute__((noinline)) void light(void) { SPIN(0.01); }
    __attribute__((noinline)) void *work(void *unused) {
        for (int i = 0; i < 5; i++) { heavy(); light(); }
        return unused;
    }
    int main(void) {
        pthread_t thread;
        work(0);
        pthread_create(&thread, 0, work, 0);
        return pthread_join(thread, 0);
    }
"""

# Prints how long each function took by the clock. The loop is one line, since on a busy machine the
# time spent waiting for a core goes to the line that reads the clock.
PYTHON = """
import json, sys, threading, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: [0 for _ in range(2000)]
def heavy(): spin(0.075)
def light(): spin(0.025)
def nap(): time.sleep(0.04)
def helper(): threading.Event().wait()
threading.Thread(target=helper, daemon=True).start()
while "endless" in sys.argv: heavy(); print("turn")
took = {}
for function in (heavy, nap, light) * 5:
    began = time.monotonic()
    function()
    took[function.__name__] = took.get(function.__name__, 0) + time.monotonic() - began
print(json.dumps(took))
"""


def python_job(*arguments):
    Path("job.py").write_text(PYTHON)
    return (python("3.12"), "-I", "-S", "-u", "job.py", *arguments)


def totals(trace, name):
    return {row["name"]: row["total_us"] / 1e6 for row in stats(trace, name)}


def gaps_between_samples(trace):
    """Of the main thread, in seconds, from the start of the trace."""
    rows = query_rows(trace, "SELECT start_us FROM samples WHERE tid = pid ORDER BY start_us")
    times = [row["start_us"] / 1e6 for row in rows]
    return [later - earlier for earlier, later in zip([0, *times], times)]


def folded(trace):
    gputap("export", trace, "--format", "folded", "-o", "x.folded")
    lines = [line.rsplit(" ", 1) for line in Path("x.folded").read_text().splitlines()]
    return [([frame.split(" (")[0] for frame in stack.split(";")], int(us)) for stack, us in lines]


@pytest.mark.parametrize(
    ("prefix", "lacks"),
    [pytest.param((), None, marks=needs_root), pytest.param(POWERLESS, "kernel", marks=needs_perf)],
    ids=["ebpf", "perf"],
)
def test_a_short_native_child_has_its_planted_shares(prefix, lacks):
    command = ("sh", "-c", f"{compiled(NATIVE, '-pthread')}; true")
    trace = profile("-s", "cpu", *command, prefix=prefix).trace
    time = totals(trace, "native")
    assert time["heavy"] / (time["heavy"] + time["light"]) == pytest.approx(0.75, abs=0.08)
    status = source("cpu_samples", trace)
    assert status["status"] == "recorded"
    assert lacks in status["reason"] if lacks else not status["reason"]
    assert time["work"] + status["dropped"] / 500 == pytest.approx(0.4, rel=0.25)
    callers = {tuple(stack[-3:]) for stack, _ in folded(trace) if stack[-1] == "heavy"}
    assert ("main", "work", "heavy") in callers
    assert len(callers) == 2  # and the thread's
    assert "heavy" in gputap("report", trace).stdout


@pytest.mark.parametrize(
    "prefix",
    [pytest.param((), marks=needs_root), pytest.param(POWERLESS, marks=needs_perf), WITHOUT_PERF],
    ids=["ebpf", "perf", "polling"],
)
def test_cpu_samples_name_python_and_leave_sleep_out(prefix):
    trace = profile("-t", "none", "--sample=cpu", *python_job(), prefix=prefix).trace
    is_polled = "perf_event_open is refused" in (source("cpu_samples", trace)["reason"] or "")
    assert is_polled == (prefix == WITHOUT_PERF)
    time = totals(trace, "python")
    # A poller that had no core gives all that time to what it sees next.
    sql = "SELECT total(weight_us) / 1e6 AS s FROM samples WHERE weight_us > 30000"
    lumps, busy = query_rows(trace, sql)[0]["s"] * is_polled, time["heavy"] + time["light"]
    assert time["heavy"] == pytest.approx(0.75 * busy, abs=0.15 * busy + lumps)
    assert time.get("nap", 0) < 0.08 + lumps


def test_python_samples_follow_the_clock_and_show_everywhere():
    done = profile("--python-sampling", *python_job(), prefix=POWERLESS)
    trace, took = done.trace, json.loads(done.stdout)
    time = totals(trace, "python")
    gaps = gaps_between_samples(trace)
    assert statistics.median(gaps) < 0.02
    # Time in which the sampler had no core goes to what it sees next, or to nothing.
    unseen = sum(gap for gap in gaps if gap > 0.03)
    for name, seconds in took.items():
        assert time[name] == pytest.approx(seconds, abs=0.12 * sum(took.values()) + unseen)
    assert time.get("helper", 0) < 0.3 * sum(took.values()) + unseen
    assert source("pystack", trace)["status"] == "off"
    assert re.search(r"spin +job.py:5 ", gputap("report", trace).stdout)
    assert sum(us for stack, us in folded(trace) if "nap" in stack) / 1e6 == pytest.approx(
        time["nap"], abs=0.001
    )
    gputap("export", trace, "--format", "pprof", "-o", "x.pb.gz")
    assert b"heavy" in gzip.decompress(Path("x.pb.gz").read_bytes())
    gputap("export", trace, "--format", "chrome", "-o", "x.json")
    events = json.loads(Path("x.json").read_text())["traceEvents"]
    spans = [e["dur"] for e in events if e.get("cat") == "sampled_frame" and "nap" in e["name"]]
    assert sum(spans) / 1e6 == pytest.approx(time["nap"], abs=0.001)


def test_attach_samples_at_the_rates_asked_for_beside_recorded_calls(start):
    job = start(*python_job("endless"))
    job.expect("turn")
    rates = ("--sampling-frequency", 100, "--python-sampling-frequency", 20)
    both = ("-s", "cpu", "--python-sampling=true", *rates)
    with recording(job.pid, "-t", "pystack", *both, output="x.tap"):
        for _ in range(6):
            job.expect_fresh("turn")
    (spin,) = [row for row in stats("x.tap", "python_samples") if row["name"] == "spin"]
    assert spin["total_us"] / spin["samples"] > 25_000
    native = max(stats("x.tap", "native"), key=lambda row: row["samples"])
    assert native["total_us"] / native["samples"] > 2_500
    assert any(row["count"] for row in stats("x.tap", "python"))


def test_a_session_samples_between_start_and_stop(start, tmp_path):
    env = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)}
    name = f"--session=sampled{os.getpid()}"
    job = start(GPUTAP, "launch", name, *python_job("endless"), env=env)
    job.expect("turn")
    gputap("start", name, "--python-sampling", "-o", "x.tap", env=env)
    gputap("stop", name, env=env)
    assert source("python_samples", "x.tap")["status"] == "recorded"


def test_what_has_no_samples_says_why(start):
    job, trace = start(*profiling("--python-sampling", "-s", "none", "cat")), "x.tap"
    wait_until(lambda: sleep(0.1) or "no Python" in gputap("report", trace, status=None).stdout)
    job.process.stdin.close()
    assert job.wait() == 0
    assert "runs no Python; '-s cpu'" in source("python_samples", trace)["reason"]
    assert source("cpu_samples", trace)["status"] == "off"
    assert "-s cpu" in gputap("stats", trace, "-r", "native").stderr
