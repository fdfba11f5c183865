"""--capture-range nvtx, on a C program with the real headers. Its words are in tests/nvtx."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import gputap, report, wait_until
from launching import profile, profiling
from ranging import COMMANDED, STEP, awaiting, ending, names, series

THREE_STEPS = ".a +step .1 - .b +step .2 - +step .3 - .c"


def run(words, *options, **more):
    return profile(*options, COMMANDED, *words.split(), "exit", **more)


def test_the_first_range_is_recorded_and_nothing_else():
    run(THREE_STEPS, *STEP)
    assert names(kinds=("range", "mark")) == ["step", "1"]
    assert report("x.tap")["note"] is None and not series()


@pytest.mark.parametrize(
    ("how", "files", "ends_job"),
    [
        ("stop", [["1"]], False),
        ("stop-shutdown", [["1"]], True),
        ("repeat:2", [["1"], ["2"]], False),
        ("repeat-shutdown:2", [["1"], ["2"]], True),
    ],
)
def test_what_follows_the_last_range(start, how, files, ends_job):
    command = profiling(*STEP, *ending(how), COMMANDED, *THREE_STEPS.split())
    job = start(*command, stderr=subprocess.STDOUT)
    saved = [job.expect("Saved") for _ in files]
    assert [names(path) for path in saved] == files
    if not ends_job:
        job.send("say:alive exit")
        job.expect("alive")
    assert job.wait() == 0 or ends_job
    assert len(list(Path().glob("*.tap"))) == len(files)


def test_ranges_back_to_back_get_a_file_each():
    count = 300
    run(" ".join(f"+step .{i} -" for i in range(count)), *STEP, *ending("repeat"))
    files = series()
    assert len(files) == count
    for i in (0, 1, count // 2, count - 1):
        assert names(files[i], ("range", "mark")) == ["step", str(i)]


def test_a_file_is_saved_while_the_job_runs_on(start):
    job = start(*profiling(*STEP, *ending("repeat"), COMMANDED), stderr=subprocess.STDOUT)
    job.send("+step [crossing .1 - ]")
    assert names(job.expect("Saved"), ("range", "mark")) == ["step", "crossing", "1"]
    job.send("+step .2 - exit")
    assert names(job.expect("Saved"), ("range", "mark")) == ["step", "2"]


@pytest.mark.parametrize(
    ("name", "marks"),
    [("step", ["plain"]), ("step@solver", ["named"]), ("step@*", ["named", "other", "plain"])],
)
def test_domains(name, marks):
    words = "@solver +step .named - @other +step .other - @ +step .plain - +steps .longer -"
    run(words, "-c", "nvtx", "-p", name, *ending("repeat"))
    assert [mark for path in series() for mark in names(path)] == marks


@pytest.mark.parametrize(
    "words",
    [
        "+outer .no +step .1 +step +inner - - .2 - .no - .no",
        "+step .1 @other +crossing - - @ .2 - .no",
        ".no [step .1 +step - .2 ] .no",
    ],
    ids=["nested", "pop in another domain", "ended on another thread"],
)
def test_only_its_own_end_ends_a_range(words):
    run(words, *STEP, *ending("repeat"))
    assert [names(path) for path in series()] == [["1", "2"]]


@pytest.mark.parametrize("end", ["exit", "crash"])
def test_a_job_that_ends_inside_the_range(end):
    profile(*STEP, COMMANDED, ".no", "+step", ".1", ".2", end, status=None)
    assert names(kinds=("range", "mark")) == ["step", "1", "2"]
    assert "inside its range when it ended" in report("x.tap")["note"]


def test_a_range_that_never_comes_leaves_no_file():
    done = run("+train - @solver +step -", *STEP)
    assert "range 'step' began" in done.stderr and "'train', 'step@solver'" in done.stderr
    assert not list(Path().iterdir())


def test_attach_waits_for_the_range(start):
    job = start(COMMANDED, "+step", "say:ready")
    job.expect("ready")
    with awaiting(job.pid, "-t", "nvtx", *STEP) as recorder:
        job.send(f"- {THREE_STEPS}")
    assert recorder.wait() == 0 and names() == ["1"]

    os.remove("x.tap")
    with awaiting(job.pid, "-t", "nvtx", *STEP) as recorder:
        recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() != 0 and "nothing was recorded" in "".join(recorder.lines)
    assert not list(Path().iterdir())


def test_a_recorder_that_stands_still_or_dies_holds_nothing_up(start):
    job = start(COMMANDED, "+first", "-", "say:ready")
    job.expect("ready")
    with awaiting(job.pid, "-t", "nvtx", *STEP, *ending("repeat")) as recorder:
        recorder.process.send_signal(signal.SIGSTOP)
        job.send("+step - " * 3000 + "+step say:stopped")
        job.expect("stopped")
        recorder.kill()
    job.send("- +step - exit")
    assert job.wait() == 0


def test_ranges_that_outrun_the_files_are_counted(start):
    job = start(COMMANDED, "+first", "-", "say:ready")
    job.expect("ready")
    with awaiting(job.pid, "-t", "nvtx", *STEP, *ending("repeat"), "--stats=false") as recorder:
        recorder.process.send_signal(signal.SIGSTOP)
        os.waitpid(recorder.pid, os.WUNTRACED)
        job.send("+step - " * 1030 + "exit")
        assert job.wait() == 0
        recorder.process.send_signal(signal.SIGCONT)
    assert len(series()) == 1024 and report("x.1024.tap")["note"].startswith("6 ranges")


def test_each_ranks_own_range_is_whole(start):
    """Rank 0 is a whole range ahead. The helper has no range, and no rank."""
    os.mkfifo("later")
    ranks = f"""
        RANK=1 {COMMANDED} say:waiting <later &
        RANK=0 {COMMANDED}
        wait
    """
    job = start(*profiling(*STEP, *ending("repeat:2"), "sh", "-c", ranks))
    with open("later", "w") as later:
        job.expect("waiting")
        job.send("+step .a1 - .no +step .a2 - say:ahead")
        job.expect("ahead")
        later.write(".no +step .b1 - .no +step .b2 - exit")
    job.send("exit")
    assert job.wait() == 0
    assert [names(path) for path in series()] == [["a1", "b1"], ["a2", "b2"]]


def test_a_process_without_ranges_is_recorded_during_anothers(start):
    marks = "while echo .helper; do sleep 0.01; done"
    both = f"({marks}) | {COMMANDED} & {COMMANDED}; kill $!"
    job = start(*profiling(*STEP, "sh", "-c", both), stderr=subprocess.STDOUT)
    job.send("+step")

    def helper_is_in():
        sql = "SELECT count(*) AS count FROM events WHERE name = 'helper'"
        done = gputap("query", "x.tap", sql, "--json", status=None)
        return not done.returncode and json.loads(done.stdout)[0]["count"]

    wait_until(helper_is_in, "the helper's marks")
    job.send("- exit")
    assert job.wait() == 0
