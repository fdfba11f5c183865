"""The probe's rings have no races, and nothing that a job puts there leads a recorder astray."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from capturing import ask, recording, source
from harness import (
    BUILD,
    GPUTAP,
    PATIENCE,
    ROOT,
    WORKLOADS,
    gputap,
    needs_root,
    python,
    query_rows,
    report,
    stats,
    wait_until,
)
from loading import CONFINE, PLAIN, ready
from watching import watching

RINGS = BUILD / "tests" / "harm" / "rings"
SCRIBBLER = BUILD / "tests" / "harm" / "scribbler"
FLOODER = BUILD / "tests" / "harm" / "flooder"
SANITIZED = ROOT / "build-sanitize" / "gputap"
RECORDER = SANITIZED if SANITIZED.exists() else GPUTAP
LAUNCHED = ("env", SCRIBBLER)  # gputap would not wait for a static program to report
RANGES = "-c nvtx -p a --capture-range-end repeat:3"
NOBODY = 65534
RANGE_SLOTS = 1024
EFFORT = int(os.environ.get("GPUTAP_TEST_EFFORT", "1"))  # multiplies the random tests


def test_the_rings_pass_thread_sanitizer():
    # It cannot lay out its memory where addresses are as random as newer kernels make them.
    command = ["setarch", "-R", RINGS, str(4000 * EFFORT)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")


def assert_withstands(*arguments):
    done = subprocess.run([RECORDER, *map(str, arguments)], capture_output=True, timeout=PATIENCE)
    assert done.returncode in (0, 1), done.stderr
    assert not re.search(b"Sanitizer|runtime error", done.stderr), done.stderr.decode()
    assert b"\x1b" not in done.stdout + done.stderr
    assert re.search(b"Recording|Waiting|Saved|nothing was recorded", done.stderr), done.stderr
    for path in Path().iterdir():
        assert re.fullmatch(r"noise.*\.tap", path.name)
        report(path)


@pytest.mark.parametrize("seed", range(EFFORT))
@pytest.mark.parametrize(
    "options",
    [
        "-d 100ms",
        "--steps 5 --timeout 200ms",
        "--slower-than 1ms -d 100ms",
        RANGES,
    ],
)
def test_noise_crashes_no_recorder(start, options, seed):
    job = ready(start(SCRIBBLER, "noise", seed))
    assert_withstands("attach", job.pid, "-o", "noise.tap", *options.split())


@pytest.mark.parametrize("seed", range(EFFORT))
@pytest.mark.parametrize(
    ("lie", "options"),
    [("noise", ""), ("noise", RANGES), ("slots", RANGES), ("noise", "-d 20ms --trace-rotation 2")],
)
def test_noise_crashes_no_launcher(lie, options, seed):
    assert_withstands("profile", "-o", "noise.tap", *options.split(), *LAUNCHED, lie, seed)
    assert os.listdir() or lie == "noise"  # which may leave nothing to save


@pytest.mark.parametrize("seed", range(EFFORT))
def test_noise_crashes_no_session(start, seed, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GPUTAP_TMPDIR", str(tmp_path_factory.mktemp("sessions")))
    job = ready(start(RECORDER, "launch", *LAUNCHED, "slots", seed))
    gputap("start", "-o", "noise.tap", "--stats=false", *RANGES.split(), status=None)  # may be over
    assert job.wait() == 0
    assert [report(path)["complete"] for path in os.listdir()] == [True] * 3


def test_a_launched_jobs_false_reports_touch_no_file_and_hold_no_descriptors():
    few_files = ("prlimit", "--nofile=100")
    gputap("profile", "-o", "trace.tap", *LAUNCHED, "offer", "victim", prefix=few_files)
    assert len(Path("victim").read_bytes().strip(b"\0")) == 1  # the version that the job put there
    assert any("memory that process" in str(row) for row in report("trace.tap")["sources"])


@pytest.mark.parametrize("seed", range(EFFORT))
def test_noise_crashes_no_watch(start, seed):
    job = ready(start(SCRIBBLER, "noise", seed))
    with watching(job.pid, "--step-entry", "job:step") as watch:
        wait_until(lambda: "gputap-control" in Path(f"/proc/{watch.pid}/maps").read_text())
        gputap("attach", job.pid, "-d", "100ms")
        watch.stop()


def test_a_rank_may_change_between_two_reads(start):
    job = ready(start(SCRIBBLER, "ranks"))
    gputap("attach", job.pid, "--steps", 100, "-o", "trace.tap")


def test_ranges_in_slots_that_were_never_freed_open_no_files(start):
    jobs = [ready(start(SCRIBBLER, "ranges", kind)).pid for kind in ("unended", "countless")]
    options = "-c nvtx -p a --capture-range-end repeat:3000 --stats=false -o r.tap"
    recorder = start(GPUTAP, "attach", *jobs, *options.split(), stderr=subprocess.DEVNULL)
    most = 2 * RANGE_SLOTS  # the slots are freed once, before the files pile up
    wait_until(lambda: len(os.listdir()) >= most)
    recorder.process.terminate()
    assert (recorder.wait(), len(os.listdir())) == (0, most)


def test_a_step_in_the_future_does_not_put_off_the_timeout(start):
    job = ready(start(SCRIBBLER, "future"))
    done = gputap("attach", job.pid, "--steps", 5, "--timeout", "100ms", status=1)
    assert "timed out" in done.stderr


def test_a_profiler_that_has_always_just_stopped_is_given_up(start):
    job = ready(start(SCRIBBLER, "saving"))
    gputap("attach", job.pid, "-d", "20ms", "-o", "trace.tap")
    assert "asleep or stuck" in source("torch")["reason"]


@pytest.mark.parametrize(("kind", "reason"), [("hollow", "not plain"), ("other.json", "deliver")])
def test_only_a_real_profile_is_read(start, kind, reason):
    shutil.copy(ROOT / "tests" / "fixtures" / "kineto.json", "other.json")
    job = ready(start(SCRIBBLER, "output", kind))
    gputap("attach", job.pid, "-d", "20ms", "-o", "trace.tap")
    assert reason in source("torch")["reason"]
    assert report("trace.tap")["events"] == 0


def is_read_for(job, prefix=()):
    """Whether the recorder finds PLAIN's symbols, for a job that claims to have had it loaded."""
    symbols = subprocess.check_output(["nm", PLAIN], text=True)
    offset = int(re.search(r"(\w+) T main", symbols)[1], 16)
    job.process.stdin.buffer.write(PLAIN.read_bytes()[:1024] + offset.to_bytes(4, "little"))
    job.process.stdin.flush()
    gputap("attach", ready(job).pid, "-t", "heap", "-d", "10ms", "-o", "trace.tap", prefix=prefix)
    [row] = stats("trace.tap", "heap")
    return row["stack"].startswith("main ")


@needs_root
@pytest.mark.parametrize("user", [0, NOBODY])
def test_a_library_is_opened_as_the_jobs_user(start, user):
    library = Path(shutil.copy(PLAIN, "library")).absolute()
    library.chmod(0o640)
    with SCRIBBLER.open() as file:  # its folder may be closed to that user
        program = f"/proc/self/fd/{file.fileno()}"
        job = start(program, "library", library, user=user, group=user, pass_fds=[file.fileno()])
    assert is_read_for(job) == (user == 0)


@needs_root
@pytest.mark.parametrize("prefix", [(), (CONFINE, "errno", "openat2")], ids=["openat2", "walk"])
@pytest.mark.parametrize(
    ("user", "path"),
    [
        *((NOBODY, path) for path in ("/open", "/lib/to_open", "/closed")),
        *((0, path) for path in ("/link", "/loop", "/../outside", PLAIN)),
    ],
)
def test_a_library_is_opened_within_the_jobs_root(start, user, path, prefix):
    Path("root/usr/lib").mkdir(parents=True)
    for name, mode in ("root/open", 0o644), ("root/closed", 0o640), ("outside", 0o644):
        Path(shutil.copy(PLAIN, name)).chmod(mode)
    links = {"link": PLAIN, "loop": "loop", "lib": "/usr/lib", "usr/lib/to_open": "../../../open"}
    for name, target in links.items():
        Path("root", name).symlink_to(target)
    shutil.copy(SCRIBBLER, "root")
    job = start("chroot", f"--userspec={user}:{user}", "root", "/scribbler", "library", path)
    assert is_read_for(job, prefix) == str(path).endswith("open")


def test_the_real_probes_memory_cannot_be_cut_or_swapped_for_a_file(start):
    job = ready(start(python("3.12"), WORKLOADS / "tampering.py", "victim"))
    with recording(job.pid):
        assert ask(job, "truncate") == "refused"
        ask(job, "punch")
        ask(job, "swap")
    gputap("attach", job.pid, "-d", "10ms", status=None)
    with open("victim", "rb") as victim:
        assert os.fstat(victim.fileno()).st_blocks == 0


def test_what_streams_beyond_the_limit_write_is_counted_as_dropped(start):
    job = ready(start(FLOODER, "streams", 1_000_006))  # and one with an unsealed block
    gputap("attach", job.pid, "-d", "1h", "-o", "trace.tap", "--stats=false")
    assert (report("trace.tap")["events"], report("trace.tap")["dropped"]) == (1_000_000, 7)


@pytest.mark.parametrize(("kind", "lost"), [("operators_in_turn", 0), ("ranges_in_turn", 5904)])
def test_of_10000_spans_that_end_oldest_first_any_that_stays_open_is_counted(start, kind, lost):
    job = ready(start(FLOODER, kind, 20_000))
    gputap("attach", job.pid, "-d", "1h", "-o", "trace.tap", "--stats=false")
    ended = query_rows("trace.tap", "SELECT count(*) AS n FROM events WHERE duration_us <= 10")
    assert (ended, report("trace.tap")["dropped"]) == ([{"n": 10_000 - lost}], lost)
