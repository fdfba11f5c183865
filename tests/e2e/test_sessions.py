"""launch, start, stop, sessions list and shutdown."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import CACHE, GPUTAP, WORKLOADS, gputap, needs_root, python, report, stats, wait_until
from launching import compiled

JOB = (python("3.12"), "-S", WORKLOADS / "obliging.py")
STEPS = ("--step-entry", "__main__:step")


@pytest.fixture(autouse=True)
def place(monkeypatch):
    """Where this test's sessions live, which any user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        monkeypatch.setenv("GPUTAP_TMPDIR", folder)
        yield Path(folder)


@pytest.fixture
def launch(start):
    def launch_job(*options, verb="launch", **keywords):
        job = start(GPUTAP, verb, *options, *JOB, **keywords)
        job.program = int(job.expect("ready"))
        return job

    return launch_job


def call(job, name):
    job.send(name)
    job.expect(f"called {name}")


def calls(trace):
    return {row["name"] for row in stats(trace, "python") if row["name"].startswith("in_")}


def recorded(trace):
    return {row["name"] for row in report(trace)["sources"] if row["status"] != "off"}


def sessions(**options):
    return json.loads(gputap("sessions", "list", "--json", **options).stdout)


def states(**options):
    return {row["name"]: row["state"] for row in sessions(**options)}


def refusal(*arguments, status=1, **options):
    return gputap(*arguments, status=status, **options).stderr


def wait_until_idle():
    wait_until(lambda: list(states().values()) == ["idle"], "the capture's end")


def test_each_start_and_stop_is_a_trace_of_what_lay_between(launch):
    job = launch()
    for number in (1, 2, 3):
        call(job, "in_between")
        gputap("start")
        call(job, f"in_capture_{number}")
        stopped = gputap("stop")
        assert (stopped.stdout, stopped.stderr) == ("", f"Saved {Path.cwd()}/report{number}.tap\n")
        assert calls(f"report{number}.tap") == {f"in_capture_{number}"}
        assert report(f"report{number}.tap")["complete"]
    job.send("exit 7")
    assert job.wait() == 7
    assert sessions() == []


def test_list_tells_of_each_session(launch):
    assert "no sessions" in gputap("sessions", "list").stderr
    named = launch("--session-new", "run %q{RANK}", env={"RANK": "3"})
    unnamed = launch()
    gputap("start", "--session", "run 3")
    rows = {row["pid"]: row for row in sessions()}
    assert [rows[named.program][key] for key in ("name", "state")] == ["run 3", "recording"]
    assert rows[unnamed.program]["name"] == f"python-{unnamed.pid}"
    assert rows[unnamed.program]["state"] == "idle"
    assert rows[named.program]["command"].endswith("obliging.py")
    assert "name one with --session: 'python-" in refusal("stop", status=2)
    assert "no session named 'run' on this host; choose from" in refusal("stop", "--session=run")
    gputap("stop", "--session", "run 3")
    heading, *lines = gputap("sessions", "list").stdout.splitlines()
    assert heading.split() == ["Session", "State", "PID", "Age", "Traces", "Command"]
    assert lines[-1].split()[:4] == ["run", "3", "idle", str(named.program)]
    assert [row["traces"] for row in sessions()] == [0, 1]


def test_launch_gives_the_defaults_of_each_start(launch):
    launch("-t", "pystack,osrt", "--osrt-threshold", "5us")
    for name, options in {
        "same": (),
        "other": ("-t", "nvtx"),
        "finer": ("--osrt-backtrace-threshold", "1ms"),
    }.items():
        gputap("start", "-o", name, *options)
        gputap("stop")
    assert recorded("same.tap") == recorded("finer.tap") >= {"pystack", "osrt"}
    assert recorded("other.tap") ^ recorded("same.tap") == {"pystack", "osrt", "nvtx"}
    assert "goes with -t osrt" in refusal("start", "-t", "nvtx", "--osrt-threshold=1", status=2)


def test_output_is_named_as_the_caller_of_start_sees_it(launch):
    job = launch(env={"WHO": "launch"})
    folder = Path("100%h").resolve()
    folder.mkdir()
    caller = {"cwd": folder, "env": {**os.environ, "WHO": "start"}}
    gputap("start", "-o", "%q{WHO}-%p", **caller)
    gputap("stop")
    assert os.listdir(folder) == [f"start-{job.program}.tap"]
    assert "exists" in refusal("start", "-o", "%q{WHO}-%p", **caller)
    assert "WHO, which is not set" in refusal("start", "-o", "%q{WHO}", status=2)
    assert "cannot create" in refusal("start", "-o", "missing/trace")
    gputap("start", "-o", "%q{WHO}-%p", "-f", "true", **caller)


def test_stats_of_start_or_stop_prints_the_summary(launch):
    launch()
    for starting, stopping, prints in [
        (["--stats"], [], True),
        ([], ["--stats"], True),
        (["--stats=true"], ["--stats", "false"], False),
    ]:
        gputap("start", *starting)
        assert ("obliging.py" in gputap("stop", *stopping).stdout) == prints


def test_duration_and_steps_end_by_themselves(launch):
    job = launch(*STEPS)
    gputap("start", "-d", "100ms", "-o", "timed")
    wait_until_idle()
    assert report("timed.tap")["duration_us"] >= 100_000
    gputap("start", "--steps", 3, "--skip", 1, "-o", "stepped")
    wait_until_idle()
    assert len(stats("stepped.tap", "steps")) == 3
    said = gputap("stop").stderr
    assert "had ended by itself" in said and "stepped.tap" in said
    assert "is not recording; begin with 'gputap start'" in refusal("stop")
    gputap("start", "-d", "50ms", "--kill", "sigterm")
    job.wait()
    assert not Path(f"/proc/{job.program}").exists()


def test_delay_returns_at_once_and_can_be_called_off(launch):
    launch()
    gputap("start", "-y", "1h")
    assert list(states().values()) == ["waiting"]
    assert "nothing was recorded" in refusal("stop")
    assert os.listdir() == []
    gputap("start", "-y", "50ms", "-d", "50ms")
    wait_until_idle()
    assert report("report1.tap")["complete"]


def test_a_range_is_awaited_and_ends_the_capture(start):
    source = """
        #include <nvtx3/nvToolsExt.h>
        #include <stdio.h>
        int main(void) {
            for (char name[64]; puts("ready"), fflush(stdout), scanf("%63s", name) == 1;)
                nvtxRangePushA(name), nvtxRangePop();
        }
    """
    headers = next((CACHE / "nvtx-headers-13.4").glob("**/include"))
    job = start(GPUTAP, "launch", "-p", "wanted", compiled(source, f"-I{headers}"))
    job.expect("ready")
    assert "once the range begins" in gputap("start", "-c", "nvtx").stderr
    assert list(states().values()) == ["waiting"]
    job.send("before wanted after")
    wait_until_idle()
    assert [row["name"] for row in stats("report1.tap", "nvtx_sum")] == ["wanted"]
    gputap("start", "-c", "nvtx", "--capture-range-end", "repeat-shutdown:2", "-o", "twice")
    job.send("wanted wanted")
    job.wait()
    assert gputap("stop").stderr.count("/twice.") == 2


def test_start_and_attach_take_turns(start, launch):
    job = launch()
    attach = start(GPUTAP, "attach", job.program, "-d", "1h", stderr=subprocess.STDOUT)
    attach.expect("Recording")
    assert f"another gputap is recording process {job.program}" in refusal("start")
    attach.process.send_signal(signal.SIGINT)
    attach.wait()
    gputap("start")
    assert "gputap stop" in refusal("attach", job.program)


def test_the_pid_of_launch_stands_for_its_program(start):
    job = start(GPUTAP, "launch", "cat")
    job.send("ready")
    job.expect("ready")
    [program] = [row["pid"] for row in sessions()]
    gputap("attach", job.pid, "-d", "50ms", "-o", "cat.tap")
    assert [row["pid"] for row in report("cat.tap")["processes"]] == [program]
    watched = gputap("watch", job.pid, "-d", "50ms", "--store", "store", "--no-ebpf").stderr
    assert f"process {program}: cat" in watched and f"process {job.pid}:" not in watched


def test_rotation_goes_on_until_stop_which_names_the_files_kept(launch):
    launch()
    gputap("start", "-d", "100ms", "--trace-rotation", 2, "-o", "part")
    wait_until(lambda: sessions()[0]["traces"] > 2)
    saved = [line.split()[1] for line in gputap("stop").stderr.splitlines()]
    assert len(saved) == 2 and sorted(saved) == sorted(map(str, Path.cwd().iterdir()))


@pytest.mark.parametrize("naming", [(), ("--session", "brief")])
def test_a_job_that_ends_saves_the_capture_and_a_late_stop_says_so(launch, naming):
    job = launch("--session-new", "brief")
    gputap("start", "-o", "last")
    call(job, "in_the_end")
    job.send("exit 3")
    assert job.wait() == 3
    assert calls("last.tap") == {"in_the_end"}
    said = gputap("stop", *naming).stderr
    assert "exited with status 3" in said and f"Saved {Path.cwd()}/last.tap" in said
    assert "you have no session" in refusal("stop", *naming)


def test_a_late_stop_says_that_gputap_ended_the_job(launch):
    options = ("--session-new", "brief", *STEPS, "--steps", 1, "--kill", "sigterm")
    job = launch(*options, verb="profile")
    assert job.wait() == 0
    assert "gputap ended the program with signal 15" in gputap("stop").stderr


def test_start_waits_for_a_launch_that_is_on_its_way(start, launch):
    hopeless = start(GPUTAP, "start", "--session", "never", stderr=subprocess.STDOUT)
    early = start(GPUTAP, "start", "--session", "soon")
    job = launch("--session-new", "soon")
    assert early.wait() == 0
    call(job, "in_time")
    gputap("stop")
    assert calls("report1.tap") == {"in_time"}
    assert hopeless.wait() == 1
    assert "no session named 'never'" in hopeless.lines[0]
    assert "gputap profile --session-new" in hopeless.lines[0]


def test_one_of_many_starts_at_once_wins(start, launch):
    launch()
    rivals = [start(GPUTAP, "start", stderr=subprocess.STDOUT) for _ in range(4)]
    assert sorted(rival.wait() for rival in rivals) == [0, 1, 1, 1]
    assert sum("is recording already; end that" in rival.lines[0] for rival in rivals) == 3
    gputap("stop")
    assert os.listdir() == ["report1.tap"]


def test_shutdown_saves_and_then_signals(start):
    script = "trap 'echo terminated; exit 5' TERM; echo ready; while :; do sleep 0.01; done"
    job = start(GPUTAP, "launch", "--session-new", "doomed", "sh", "-c", script)
    job.expect("ready")
    gputap("start")
    assert "report1.tap" in gputap("shutdown", "--session", "doomed").stderr
    assert sessions() == []
    job.expect("terminated")
    assert job.wait() == 5
    assert report("report1.tap")["complete"]


def test_shutdown_with_another_signal_or_none(launch):
    job = launch("--session-new", "reused")
    gputap("shutdown", "--kill", "none")
    assert sessions() == []
    other = launch("--session", "reused")
    gputap("attach", job.program, "-d", "50ms")
    job.send("exit 4")
    assert job.wait() == 4
    assert states() == {"reused": "idle"}
    gputap("shutdown", "--kill=sigkill")
    other.wait()
    assert not Path(f"/proc/{other.program}").exists()


def test_a_named_profile_obeys_stop_and_start(launch):
    job = launch("--session-new", "first", "-o", "whole", verb="profile")
    wait_until(lambda: states() == {"first": "recording"}, "the capture's start")
    call(job, "in_profile")
    assert "whole.tap" in gputap("stop").stderr
    gputap("start", "-o", "again")
    call(job, "in_start")
    gputap("shutdown")
    job.wait()
    assert (calls("whole.tap"), calls("again.tap")) == ({"in_profile"}, {"in_start"})


def kill_launcher(job):
    os.kill(job.pid, signal.SIGKILL)
    os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)


def test_a_killed_session_is_forgotten_and_its_job_runs_on(launch, place):
    job = launch("--session-new", "killed")
    gputap("start")
    kill_launcher(job)
    assert sessions() == []
    assert list(place.glob("*/killed")) == []
    call(job, "in_freedom")
    kill_launcher(launch("--session-new", "killed"))
    launch("--session-new", "killed")


def test_a_stopped_session_is_refused_at_once(launch):
    job = launch("--session-new", "paused")
    os.kill(job.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WNOWAIT)
    assert states() == {"paused": "stopped"}
    assert "is stopped; continue it" in refusal("start")
    os.kill(job.pid, signal.SIGCONT)
    assert states() == {"paused": "idle"}


def test_bad_names_start_nothing(launch):
    longest = "é" * 32
    launch("--session-new", longest)
    for name, status, cause in [
        (longest, 1, "you already have a session named"),
        (longest + "e", 2, "at most 64 bytes"),
        ("../up", 2, "cannot name a session"),
        ("a/b", 2, "cannot name a session"),
        ("two\nlines", 2, "cannot name a session"),
        ("", 2, "cannot name a session"),
        ("%q{UNSET}", 2, "a variable that is set"),
    ]:
        assert cause in refusal("launch", "--session-new", name, "touch", "ran", status=status)
    assert not Path("ran").exists()
    assert "cannot name a session" in refusal("stop", "--session", "a/b", status=2)
    assert "write 'gputap sessions list'" in refusal("sessions", status=2)
    assert "--kill takes none" in refusal("shutdown", "--kill", "gently", status=2)
    assert gputap("launch", "./missing", status=127) and list(states()) == [longest]


def test_another_shell_with_other_folders_finds_it(launch):
    launch("--session-new", "batch", env={"TMPDIR": os.getcwd(), "XDG_RUNTIME_DIR": "/missing"})
    assert states(env={"GPUTAP_TMPDIR": os.environ["GPUTAP_TMPDIR"]}) == {"batch": "idle"}


def test_callers_that_are_silent_or_garbled_hold_up_nobody(launch, place):
    launch("--session-new", "s")
    [path] = place.glob("*/s")
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(path))
        for message, answer in [(b"\x01\x09", b"damaged"), (b"\x7f", b"another version")]:
            with socket.socket(socket.AF_UNIX) as garbled:
                garbled.connect(str(path))
                garbled.sendall(message)
                garbled.shutdown(socket.SHUT_WR)
                assert answer in garbled.recv(4096)
        assert states() == {"s": "idle"}


class User:
    """One without an account, who runs a copy of gputap."""

    def __init__(self, uid, place):
        self.uid = uid
        self.prefix = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
        self.command = [*self.prefix, place / "gputap"]

    def run(self, *arguments):
        return subprocess.run([*self.command, *arguments], capture_output=True, text=True)

    def names(self):
        return [row["name"] for row in json.loads(self.run("sessions", "list", "--json").stdout)]

    def launch(self, start, name):
        job = start(*self.command, "launch", "--session-new", name, "cat")
        job.send("ready")
        job.expect("ready")
        return job


@pytest.fixture
def users(place):
    shutil.copy(GPUTAP, place)
    os.chdir(place)
    return User(54321, place), User(54322, place)


@needs_root
def test_users_neither_see_nor_control_each_others(start, users):
    owner, other = users
    owner.launch(start, "train")
    assert (owner.names(), other.names(), sessions()) == (["train"], [], [])
    assert "you have no session named" in other.run("shutdown", "--session", "train").stderr
    other.launch(start, "train")
    assert other.run("shutdown").returncode == 0
    assert (owner.names(), other.names()) == (["train"], [])
    assert owner.run("start").returncode == owner.run("stop").returncode == 0
    assert Path("report1.tap").stat().st_uid == owner.uid


@needs_root
def test_folders_and_links_that_another_user_planted_are_passed_over(start, users, place):
    owner, other = users
    other.launch(start, "theirs")
    [theirs] = place.glob("gputap-*")
    stem = theirs.name.replace(str(other.uid), str(owner.uid)).removesuffix("0")
    Path("private").mkdir(0o700)
    os.chown("private", owner.uid, owner.uid)
    subprocess.run([*other.prefix, "mkdir", "-m", "777", f"{stem}0"], check=True)
    subprocess.run([*other.prefix, "ln", "-s", "private", f"{stem}1"], check=True)
    owner.launch(start, "train")
    assert os.listdir(f"{stem}0") == os.listdir("private") == []
    os.rmdir(f"{stem}0")
    assert owner.names() == ["train"]


@needs_root
def test_both_ends_check_the_user_where_the_folder_does_not(start, users, launch, place):
    owner, _ = users
    owner.launch(start, "theirs")
    launch("--session-new", "ours")
    [theirs], [ours] = place.glob("*/theirs"), place.glob("*/ours")
    with socket.socket(socket.AF_UNIX) as caller:  # root may enter any folder
        caller.connect(str(theirs))
        assert caller.recv(1) == b""
    os.link(theirs, ours.with_name("theirs"))
    assert list(states()) == ["ours"]
    assert "no session named 'theirs'" in refusal("shutdown", "--session", "theirs")
    assert owner.names() == ["theirs"]
