"""--trace-rotation: one unbroken capture in a file per duration."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from gpu_harness import ask, start_on_gpu
from harness import (
    GPUTAP,
    WORKLOADS,
    Job,
    gputap,
    needs_root,
    python,
    query_rows,
    report,
    wait_until,
)
from launching import profile, profiling, script

NUMBERED = (sys.executable, WORKLOADS / "numbered.py")
ROTATING = ("-d", "150ms", "--trace-rotation")


def rows(sql, *traces):
    return query_rows(*traces, sql)


def series(stem="x", folder="."):
    return sorted(Path(folder).glob(f"{stem}.*.tap"), key=lambda path: int(path.name.split(".")[1]))


def attach(start, job, *options, output="x.tap"):
    command = (GPUTAP, "attach", job.pid, "--stats=false", "-o", output, *options)
    recorder = start(*command, stderr=subprocess.STDOUT)
    recorder.expect("Recording")
    return recorder


def let_rotate(recorder, files):
    """Until that many more files were begun after this call: up to four were open already."""
    for _ in range(files + 4):
        recorder.expect_fresh("Saved")


def await_new_file(folder="."):
    """Until one has begun after this call. The next to appear may date from before it."""
    count = max(len(series(folder=folder)), 1) + 2
    wait_until(lambda: len(series(folder=folder)) >= count, "a new file")


def interrupt(recorder):
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 0, recorder.lines


@pytest.fixture(scope="module", params=["attach", "profile"])
def counted(request, tmp_path_factory):
    """The files since a job was ready, across several of which it counted, and how far it came."""
    folder, jobs = tmp_path_factory.mktemp("rotation"), []

    def start(*command, **options):
        jobs.append(Job(command, cwd=folder, env={"GPUTAP_TMPDIR": str(folder)}, **options))
        return jobs[-1]

    options = (*ROTATING, 10000, "-t", "pystack,cpu", "--step-entry", "__main__:step")
    try:
        if request.param == "attach":
            job = start(*NUMBERED)
            job.expect("ready")
            recorder = attach(start, job, *options)
        else:
            job = recorder = start(*profiling(*options, *NUMBERED), stderr=subprocess.STDOUT)
            job.expect("ready")
        ready = len(wait_until(lambda: series(folder=folder)))
        job.send("count")
        job.send("await_whole_step()")
        job.expect("=")
        for _ in range(2):
            await_new_file(folder)
            job.send("await_whole_step()")
            job.expect("=")
        saved = f"Saved x.{ready + 3}.tap"
        wait_until(lambda: saved in recorder.lines, "files that end while it counts")
        job.send("enough")
        count = int(job.expect("counted"))
        job.process.stdin.close()
        assert recorder.wait() == 0
        yield series(folder=folder)[ready - 1 :], count
    finally:
        for job in jobs:
            job.kill()


def test_each_event_is_in_one_file_unless_it_lasts_across_the_boundary(counted):
    files, count = counted
    sql = """SELECT name, start_us, end_us FROM python_calls WHERE name LIKE 'number~_%' ESCAPE '~'
             ORDER BY start_us"""
    names, files_with_some = [], 0
    for file in files:
        calls = rows(sql, file)
        files_with_some += bool(calls)
        if calls and names and calls[0]["name"] == names[-1]:
            assert calls.pop(0)["start_us"] == 0
        names += [call["name"] for call in calls]
    assert names == [f"number_{number}" for number in range(count)]
    assert files_with_some >= 3


def test_each_file_is_whole_and_no_early_ending(counted):
    files, _ = counted
    names = [file.name for file in series(folder=files[0].parent)]
    assert names == [f"x.{n + 1}.tap" for n in range(len(names))]
    for file in files[1:]:
        summary = report(file)
        assert (summary["complete"], summary["dropped"], summary["note"]) == (True, 0, None)
        assert len(summary["processes"]) == 1
        recorded = {row["name"] for row in summary["sources"] if row["status"] == "recorded"}
        assert recorded >= {"pystack", "cpu"}
        assert file == files[-1] or summary["duration_us"] % 150000 == 0


def test_a_running_call_and_the_counters_begin_each_file(counted):
    files, _ = counted
    sql = "SELECT start_us, end_us FROM python_calls WHERE name = 'counting'"
    middle = [file for file in files if rows(sql, file)][1:-1]
    assert middle
    for file in middle:
        assert rows(sql, file) == [{"start_us": 0, "end_us": report(file)["duration_us"]}]
    resident = "SELECT min(start_us) AS first FROM other_events WHERE name = 'resident memory'"
    assert rows(resident, middle[-1]) == [{"first": 0}]


def test_steps_are_numbered_on_and_those_that_are_cut_say_so(counted):
    files, count = counted
    steps = [row for file in files for row in rows("SELECT step, whole FROM steps", file)]
    pieces = Counter(row["step"] for row in steps)
    assert set(pieces) == set(range(count))
    assert all(pieces[row["step"]] == 1 for row in steps if row["whole"])
    assert not all(row["whole"] for row in steps)


def test_adjacent_files_read_as_one_run_in_any_order(counted):
    files, _ = counted
    alone = [report(file) for file in files]
    for order in (files, files[::-1]):
        together = report(*order)
        assert len(together["processes"]) == 1
        assert together["events"] == sum(summary["events"] for summary in alone)
        assert together["duration_us"] == pytest.approx(sum(s["duration_us"] for s in alone))
    threads = "SELECT count(DISTINCT track) AS n FROM python_calls WHERE name = 'counting'"
    assert rows(threads, *files) == [{"n": 1}]
    assert len(report(files[0], files[2])["processes"]) == 2


def test_only_the_newest_stay_and_only_its_own_are_deleted(start):
    job = start(*NUMBERED)
    job.expect("ready")
    Path("run-3").write_text("older")
    recorder = attach(start, job, *ROTATING, 2, output="run-%i")
    assert recorder.expect("Saved") == "run-4"
    Path("other").write_text("another's")
    Path("other").replace("run-4")
    let_rotate(recorder, 0)
    interrupt(recorder)
    saved = [line.split()[1] for line in recorder.lines if line.startswith("Saved")]
    assert saved == [f"run-{4 + n}" for n in range(len(saved))]
    assert {path.name for path in Path().glob("run-*")} == {"run-3", "run-4", *saved[-2:]}
    assert Path("run-4").read_text() == "another's"


def test_an_earlier_series_is_overwritten_only_with_force(start):
    job = start(*NUMBERED)
    job.expect("ready")
    Path("x.2.tap").write_text("older")
    refused = gputap("attach", job.pid, *ROTATING, 1, "-o", "x.tap", status=1)
    assert "'x.2.tap' exists; pass -f" in refused.stderr
    assert series() == [Path("x.2.tap")]
    recorder = attach(start, job, *ROTATING, 1000, "-f")
    recorder.expect("Saved x.2.tap")
    interrupt(recorder)
    assert report("x.2.tap")["complete"]


def test_a_killed_recorder_leaves_files_that_open_together(start):
    job = start(*NUMBERED)
    job.expect("ready")
    recorder = attach(start, job, "-d", "1500ms", "--trace-rotation", 9)
    job.send("count")
    recorder.expect("Saved")
    recorder.kill()
    assert report("x.1.tap")["complete"]
    together = report(*series())
    assert (together["complete"], len(together["processes"])) == (False, 1)


def test_a_file_lists_the_processes_of_its_own_time(start):
    job = start(*profiling(*ROTATING, 1000, *NUMBERED), stderr=subprocess.STDOUT)
    job.expect("ready")
    job.send("__import__('subprocess').call([sys.executable, '-Sc', 'child = 1'])")
    job.expect("=")
    let_rotate(job, 1)
    job.process.stdin.close()
    assert job.wait() == 0
    commands = [[row["command"] for row in report(file)["processes"]] for file in series()]
    assert any("child = 1" in " ".join(some) for some in commands)
    assert len(commands[-1]) == 1


def test_kernels_stay_with_their_launches(start):
    job = start_on_gpu(start, workload="fake_gpu_loop.py")
    recorder = attach(start, job, *ROTATING, 1000, "-t", "gpu")
    # Each queues 300 ms of work: past the ends of two files.
    ask(job, "[model() for _ in range(15)]")
    await_new_file()
    ask(job, "wait_for_gpu(), [model() for _ in range(15)], wait_for_gpu()")
    interrupt(recorder)
    sql = "SELECT count(*) AS kernels, count(launch_id) AS tied FROM kernels"
    counts = [rows(sql, file)[0] for file in series()]
    assert sum(row["kernels"] for row in counts) == sum(row["tied"] for row in counts) == 30 * 30
    assert sum(row["kernels"] > 0 for row in counts) > 1


def test_drops_are_counted_in_one_file(start):
    job = start(*NUMBERED)
    job.expect("ready")
    recorder = attach(start, job, *ROTATING, 1000, "-t", "pystack")
    recorder.process.send_signal(signal.SIGSTOP)
    os.waitpid(recorder.pid, os.WUNTRACED)
    job.send("sum(map(lambda x: x, range(1000000)))")
    job.expect("=")
    recorder.process.send_signal(signal.SIGCONT)
    job.send("time.sleep(0.5)")
    job.process.stdin.close()
    recorder.wait()
    assert sum(report(file)["dropped"] > 0 for file in series()) == 1


def test_rotation_ends_once_the_hooks_are_off_and_the_job_goes_on(start):
    job = start(*profiling(*ROTATING, 1000, *NUMBERED), stderr=subprocess.STDOUT)
    job.expect("ready")

    def has_ended_after_a_silence():
        job.process.send_signal(signal.SIGSTOP)
        notes = [gputap("report", file, status=None).stdout for file in series()[-1:]]
        has_ended = any("switched its hooks off" in note for note in notes)
        time.sleep(0 if has_ended else 2.3)
        job.process.send_signal(signal.SIGCONT)
        time.sleep(0 if has_ended else 0.3)
        return has_ended

    wait_until(has_ended_after_a_silence)
    job.send("'alive'")
    assert job.expect("=") == "alive"


def test_losses_allocations_and_collectives_are_each_in_the_file_of_their_time():
    training = """
        import time, torch, torch.distributed as dist
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        weight = torch.zeros(1, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0)
        for number in range(24):
            (weight + number).sum().backward()
            dist.all_reduce(weight.grad)
            optimizer.step()
            torch.empty(100000 + number, dtype=torch.uint8)
            time.sleep(0.9 if number == 12 else 0.02)
    """
    command = script(training, python("torch-oldest"))
    profile("-d", "300ms", "--trace-rotation", 1000, "-t", "torch,memory,comm", *command)
    steps = rows("SELECT DISTINCT step, loss FROM steps ORDER BY step", *series())
    assert [row["loss"] for row in steps] == list(range(24))
    sql = """SELECT kind, value, start_us, json_extract(args, '$."Total Allocated"') AS total
             FROM other_events WHERE kind = 'collective' OR value BETWEEN 100000 AND 100023"""
    events = [row for file in series() for row in rows(sql, file)]
    blocks = [row for row in events if row["kind"] == "allocation"]
    assert {row["value"] for row in blocks} == set(range(100000, 100024))
    assert all(row["total"] >= row["value"] for row in blocks)
    assert all(row["start_us"] >= 0 for row in events)
    calls = "SELECT DISTINCT correlation FROM other_events WHERE kind = 'collective'"
    assert len(rows(calls, *series())) == 24


@needs_root
def test_a_full_disk_ends_it_and_spares_the_job(start):
    job = start(*NUMBERED)
    job.expect("ready")
    job.send("count")
    Path("small").mkdir()
    run = 'mount -t tmpfs -o size=64k none small && "$@"; status=$?; cp small/* .; exit $status'
    options = ("-d", "50ms", "--trace-rotation", 1000, "-o", "small/x.tap")
    prefix = ("unshare", "-m", "sh", "-c", run, "-")
    said = gputap("attach", job.pid, *options, prefix=prefix, status=1).stderr
    assert "No space" in said
    # The first may be over before the hooks are on.
    assert report("x.1.tap", "x.2.tap")["events"]
    job.send("enough")
    job.expect("counted")


def test_an_empty_last_file_takes_no_others_place():
    waits = "until set -- run.*.tap; [ $# -gt 1 ]; do sleep 0.01; done"
    gputap(
        "profile", "-t", "none", "-d", "50ms", "--trace-rotation", 1, "-o", "run", "sh", "-c", waits
    )
    assert len(list(Path().glob("run.*.tap"))) == 2
