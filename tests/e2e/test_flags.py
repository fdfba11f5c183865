"""The flags of the verbs that record: nsys's spellings, and what is refused."""

import json
import re
import socket
import sqlite3
from pathlib import Path

import pytest
from harness import gputap, report
from launching import profile, script

MARK = ("touch", "started")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--sleeps", "unknown option --sleeps"),
        ("-t cuda,nvxt", "unknown source 'nvxt'"),
        ("-d 1 --steps 2", "not both"),
        ("-y soon", "such as 500ms"),
        ("--kill sigmaybe", "such as sigterm"),
        ("--kill 999", "such as sigterm"),
        ("--trace-rotation 2", "add -d"),
        ("--trace-rotation 0 -d 1", "from 1"),
        ("--trace-rotation 2 --steps 3", "give one of them"),
        ("--trace-rotation 2 -d 1 --kill 9", "leave out --kill"),
        ("--trace-rotation 2 -d 1 --engine torch", "cannot rotate"),
        ("-c nvtx", "add -p NAME"),
        ("-c hotkey", "none|nvtx|cudaProfilerApi"),
        ("-p step", "goes with -c nvtx"),
        ("-c cudaProfilerApi -p step", "goes with -c nvtx"),
        ("-c cudaProfilerApi --steps 2", "give one of them"),
        ("--capture-range-end stop", "goes with -c"),
        ("-c cudaProfilerApi --capture-range-end repeat-shutdown", "repeat-shutdown:N"),
        ("-c cudaProfilerApi --capture-range-end repeat:0", "from 1"),
        ("-c cudaProfilerApi --capture-range-end stop --kill sigterm", "leave out --kill"),
        ("--osrt-threshold 5us", "goes with -t osrt"),
        ("-t osrt --osrt-backtrace-threshold long", "nanoseconds"),
        ("-s gpu", "none|cpu"),
        ("-s none --sampling-frequency 100", "goes with -s cpu"),
        ("--python-sampling=maybe", "true|false"),
        ("--python-sampling --python-sampling-frequency 0", "samples a second"),
        ("-t torch --flush-on-context-synchronize", "goes with -t cuda"),
        ("--process-rank-include first", "0-3,7"),
        ("--process-gpu-include -1", "0-3,7"),
        ("-e NAME", "A=B,C=D"),
        ("-w false", "always passed through"),
        ("--multi-node-mode slurm", "none|mpirun|ray"),
        ("--multi-node-mode ray --ssh node", "give one"),
        ("-o r%q{UNSET_VARIABLE}", "UNSET_VARIABLE, which is not set"),
        ("-o r%qRANK", "in braces"),
    ],
)
def test_bad_usage_is_refused_before_anything_starts(arguments, message):
    assert message in gputap("profile", *arguments.split(), *MARK, status=2).stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("attach 999999999 --kill sigterm", "never signals"),
        ("attach 999999999 -c cudaProfilerApi --capture-range-end stop-shutdown", "never signals"),
        ("attach 999999999 --trace-fork-before-exec", "it is for 'profile' 'launch'"),
        ("attach -p 999999999", "a PID needs no option"),
        ("launch -o a.tap touch started", "-o does not go with launch"),
        ("start name", "--session"),
        ("profile -t cuda", "name the command"),
    ],
)
def test_each_verb_takes_only_its_own(arguments, message):
    assert message in gputap(*arguments.split(), status=2).stderr
    assert not list(Path().iterdir())


def recorded(trace):
    return {source["name"] for source in report(trace)["sources"] if source["status"] != "off"}


def test_a_line_from_a_script_for_nsys_runs_as_it_is():
    line = (
        "profile -w true -t cuda,nvtx,osrt,cudnn,cublas -s none -y 0 -d 0 -x true --stats false "
        "--force-overwrite true --cuda-graph-trace=node --cuda-memory-usage=false "
        "--pytorch=autograd-shapes-nvtx --export sqlite -o run"
    )
    assert gputap(*line.split(), *script("print('mine')")).stdout == "mine\n"
    assert recorded("run.tap") == {"gpu", "nvtx", "osrt", "torch", "shapes", "steps"}
    assert sqlite3.connect("run.sqlite").execute("select count(*) from processes").fetchone()[0]


@pytest.mark.parametrize(
    ("words", "is_on"),
    [("", True), ("=true", True), (" true", True), ("=false", False), (" FALSE", False)],
)
def test_a_switch_takes_true_or_false(words, is_on):
    done = profile(*f"--heap-memory-usage{words}".split(), "true")
    assert ("heap" in recorded(done.trace)) == is_on


def test_a_commands_own_options_stay_its_own():
    shows = script("import json, sys; print(json.dumps(sys.argv[1:]))")
    words = ["-h", "-o", "--", "--help", "true"]
    assert json.loads(profile(*shows, *words).stdout) == words
    assert gputap("profile", "--help").stdout.startswith("usage: gputap profile")


def test_every_field_of_an_output_name(monkeypatch):
    monkeypatch.setenv("JOB", "a%pb")
    pattern = "%h_%p_%t_%q{JOB}_100%%_%i"
    pid = gputap("profile", "-o", pattern, "sh", "-c", "echo $$").stdout.strip()
    [trace] = Path().glob("*.tap")
    host = re.escape(socket.gethostname())
    assert re.fullmatch(rf"{host}_{pid}_\d{{8}}-\d{{6}}_a%pb_100%_1\.tap", trace.name)


def test_an_export_that_would_overwrite_is_refused_at_the_start():
    Path("run.sqlite").write_text("precious")
    done = gputap("profile", "-o", "run", "--export", "sqlite", *MARK, status=1)
    assert "'run.sqlite' exists" in done.stderr
    assert [path.name for path in Path().iterdir()] == ["run.sqlite"]


def test_nothing_is_overwritten_or_started_without_force():
    Path("old.tap").write_text("precious")
    for force in ([], ["-f", "false"]):
        assert "pass -f" in gputap("profile", *force, "-o", "old", *MARK, status=1).stderr
    assert (Path("old.tap").read_text(), Path("started").exists()) == ("precious", False)
    gputap("profile", "-f", "true", "-o", "old", *MARK)
    assert report("old.tap")["complete"]


def test_no_time_may_have_a_unit():
    gputap("profile", "-t", "none", "-y", "0s", "-d", "0.0ms", "--stats=false", *MARK)
    assert Path("started").exists()
