"""The source `cpu`, against the job's own account of itself, and planted shortages."""

import json
import os
import re
import statistics

import pytest
from capturing import chrome_events, recording, source
from harness import GPUTAP, Job, gputap, needs_root, python, query_rows, report, stats
from hosting import call, findings, start_load
from loading import PLAIN, own_cgroup, ready, status_field
from traces import Trace

CORE = min(os.sched_getaffinity(0))
ON_ONE_CORE = ("taskset", "-c", CORE)
SIZE = 64 << 20


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    trace = tmp_path_factory.mktemp("cpu") / "trace.tap"
    job = start_load(lambda *command: Job(command), *ON_ONE_CORE)
    try:
        call(job, "idle(200), in_thread('earlier', lambda: spin(0.1))")
        with recording(job.pid, "-t", "cpu", output=trace):
            spinner = call(job, "in_thread('spin (a) 1', lambda: spin(0.3))")
            call(job, f"allocate({SIZE})")
            napper = call(job, "in_thread('napper', lambda: nap(50))")
            brief = call(job, "brief_thread(0.6)")
            resident = int(status_field(job.pid, "VmRSS").split()[0]) << 10
        napper["slept in all"] = int(status_field(napper["id"], "voluntary_ctxt_switches"))
    finally:
        job.kill()
    return trace, spinner, napper, brief, resident


def test_threads_agree_with_their_own_clocks(known):
    trace, spinner, napper, brief, _ = known
    threads = {row["thread"]: row for row in stats(trace, "threads")}
    row = threads[spinner["id"]]
    assert (row["name"], row["core"]) == ("spin (a) 1", CORE)
    assert row["running_us"] == pytest.approx(spinner["cpu"] * 1e6, abs=3000)
    assert threads[napper["id"]]["voluntary_switches"] == napper["slept in all"] >= napper["slept"]

    # A thread's life is known to within the time between readings.
    sql = "select start_us from other_events where name = 'resident memory' order by start_us"
    readings = [row["start_us"] for row in query_rows(trace, sql)]
    gaps = [later - earlier for earlier, later in zip(readings, readings[1:])]
    assert statistics.median(gaps) < 200_000
    blocked = threads[brief["id"]]["blocked_us"]
    assert brief["sleep"] * 1e6 - 2 * max(gaps) < blocked < brief["lifetime"] * 1e6 + 2 * max(gaps)

    asleep = [row for row in threads.values() if row["running_us"] == 0]
    assert len(asleep) == 201
    duration = report(trace)["duration_us"] - readings[0]
    assert all(row["blocked_us"] == pytest.approx(duration, rel=0.1) for row in asleep)


def test_process_totals(known):
    trace, *_, resident = known
    [row] = stats(trace, "scheduling")
    in_threads = sum(thread["running_us"] for thread in stats(trace, "threads"))
    assert row["running_us"] == pytest.approx(in_threads, abs=10_000)
    assert row["cores_allowed"] == 1
    assert row["resident_bytes"] == pytest.approx(resident, abs=4 << 20)
    [memory] = [row for row in stats(trace, "counters") if row["name"] == "resident memory"]
    assert memory["max"] - memory["min"] == pytest.approx(SIZE, abs=6 << 20)
    assert memory["points"][0]["mean"] < SIZE < memory["points"][-1]["mean"]


def test_parts_queries_and_exports(known):
    trace, spinner, *_ = known

    def running(*part):
        rows = json.loads(gputap("stats", trace, "-r", "threads", "--json", *part).stdout)
        return sum(row["running_us"] for row in rows if row["thread"] == spinner["id"]), len(rows)

    (early, _), (late, threads) = running("--to", "120ms"), running("--from", "120ms")
    assert early + late == pytest.approx(running()[0], abs=1)
    assert threads > 200
    assert "has no events" in gputap("report", trace, "--without", "cpu", status=1).stderr
    sql = "select max(value) as most from other_events where name = 'resident memory'"
    assert query_rows(trace, sql)[0]["most"] > SIZE
    names = {event["name"] for event in chrome_events(trace) if event["ph"] == "C"}
    assert {"CPU running", f"spin (a) 1 {spinner['id']}: CPU running"} <= names


def test_sources_that_are_off_take_one_line(known):
    [line] = re.findall(r".*\boff\b.*", gputap("report", known[0]).stdout)
    assert "flops, gpu" in line
    assert source("flops", known[0])["status"] == "off"


def test_counters_survive_trimming_to_steps(start):
    script = """if True:
        from time import thread_time
        def step():
            end = thread_time() + 0.003
            while thread_time() < end: pass
        print("ready")
        while True: step()
    """
    job = ready(start(python("3.12"), "-c", script))
    entry = ("--step-entry", "__main__:step")
    gputap("attach", job.pid, "-t", "cpu", "--steps", 100, "--skip", 3, *entry, "-o", "trace.tap")
    main = stats("trace.tap", "threads")[0]
    assert main["running_us"] == pytest.approx(100 * 3000, rel=0.5)
    assert stats("trace.tap", "scheduling")[0]["cores_allowed"] == len(os.sched_getaffinity(0))


@needs_root
def test_records_without_the_probe_until_the_job_ends(start):
    job = start(
        PLAIN, user=65534, executable=f"/proc/self/fd/{(fd := os.open(PLAIN, 0))}", pass_fds=[fd]
    )
    os.close(fd)
    ready(job)
    no_ptrace = ("setpriv", "--bounding-set=-sys_ptrace")
    attach = ("attach", job.pid, "-d", "5m", "-f", "-o", "trace.tap")
    failed = gputap(*attach, "-t", "net", prefix=no_ptrace, status=1)
    assert "no source could be recorded" in failed.stderr

    recorder = start("sh", "-c", 'exec "$@" 2>&1', "-", *no_ptrace, GPUTAP, *attach, "-t", "cpu")
    recorder.expect("Recording")
    job.kill()
    assert recorder.wait() == 0
    assert report("trace.tap")["note"] == f"process {job.pid} ended"
    assert (source("cpu")["status"], source("steps")["status"]) == ("recorded", "unavailable")


@needs_root
def test_a_quota_above_the_jobs_group_is_found(start):
    with own_cgroup("cpu") as group:
        if (group / "cpu.cfs_quota_us").exists():
            (group / "cpu.cfs_period_us").write_text("50000")
            (group / "cpu.cfs_quota_us").write_text("2500")
        elif (group / "cpu.max").exists():
            (group / "cpu.max").write_text("2500 50000")
        else:
            pytest.skip("the cpu controller is not enabled")
        (group / "inner").mkdir()
        job = start_load(start, "unshare", "--cgroup")
        with recording(job.pid, "-t", "pystack"):
            pass  # loads the probe at full speed
        (group / "inner" / "cgroup.procs").write_text(str(job.pid))

        def throttled():
            return int(re.search(r"nr_throttled (\d+)", (group / "cpu.stat").read_text())[1])

        earlier = throttled()
        with recording(job.pid, "-t", "cpu"):
            before = throttled()
            call(job, "spin(0.05)")
            periods = throttled() - before
        at_most = throttled() - earlier
    [row] = stats("trace.tap", "scheduling")
    assert row["quota_cores"] == 0.05
    assert periods - 3 <= row["throttled_periods"] <= at_most + 1
    assert periods > 5
    found = findings()
    assert "quota of 0.05 cores" in found["cpu_throttling"]["evidence"]
    assert "cpu_contention" not in found


def test_rivals_on_the_jobs_core_are_found(start):
    job = start_load(start, *ON_ONE_CORE)
    for _ in range(2):
        start(*ON_ONE_CORE, "sh", "-c", "while :; do :; done")
    with recording(job.pid, "-t", "cpu"):
        call(job, "spin(0.25)")
    main = stats("trace.tap", "threads")[0]
    assert main["runnable_us"] > main["running_us"]
    assert main["involuntary_switches"] > 5
    assert "competes with other processes" in findings()["cpu_contention"]["title"]


@pytest.mark.parametrize(
    ("runnable", "used", "throttled", "title"),
    [
        (0.05, 1.0, 0, None),
        (0.05, 1.0, 1, None),
        (0.4, 3.9, 0, "more busy threads than cores"),
        (0.4, 3.9, 5, "CPU limit"),
    ],
)
def test_verdicts_on_known_counters(runnable, used, throttled, title):
    trace = Trace()
    track = trace.process().counters("cpu")
    for name, value in {
        "CPU running": used,
        "cores allowed": 4,
        "CPU quota": 4,
        "quota periods": 10,
        "throttled periods": throttled,
    }.items():
        track.count(name, 0, value)
    for name, value in {"alive": 1, "CPU running": 1 - runnable, "CPU runnable": runnable}.items():
        track.count(f"python 100: {name}", 0, value, subject="python 100", subject_id=100)
    trace.window(0, 2_000_000)
    titles = [row["title"] for row in findings(trace.write()).values()]
    assert [title in found for found in titles] == ([True] if title else [])
