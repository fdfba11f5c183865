"""A launched job has the signals, terminal and files that it would have alone."""

import os
import pty
import re
import select
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, report, stats, wait_until
from launching import profile, profiling, script

# gputap passes signals on in order, so any duplicate comes before the SIGRTMAX that ends the job.
COUNTING = """
    import os, signal
    awaited = signal.valid_signals() - {signal.SIGTSTP, signal.SIGCONT, signal.SIGTTIN}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    def saving(): pass
    print("ready", os.getpid(), os.getppid(), flush=True)
    while (number := signal.sigwait(awaited)) != signal.SIGRTMAX:
        print("got", signal.Signals(number).name, flush=True)
    saving()
"""


def was_saved_to_the_end():
    return any(row["name"] == "saving" for row in stats("x.tap", "python"))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_reaches_the_job_once(start, send):
    job = start(*profiling(*script(COUNTING)))
    job.expect("ready")
    names = ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGQUIT", "SIGINT"]
    for name in names:
        send(job.pid, signal.Signals[name])
        job.expect("got")
    os.kill(job.pid, signal.SIGRTMAX)
    assert job.wait() == 0
    assert job.lines[1:] == [f"got {name}" for name in names]
    assert was_saved_to_the_end()


def test_a_job_that_leads_its_own_group_still_gets_the_groups_signals(start):
    job = start(*profiling(*script("\n    import os; os.setpgid(0, 0)" + COUNTING)))
    job.expect("ready")
    os.killpg(job.pid, signal.SIGINT)
    assert job.expect("got") == "SIGINT"
    os.kill(job.pid, signal.SIGRTMAX)
    assert job.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM])
def test_gputap_dies_as_the_job_did_after_saving(number):
    source = f"import os\ndef saving(): pass\nsaving()\nos.kill(os.getpid(), {number:d})"
    profile(*script(source), status=-number, prefix=["prlimit", "--core=0"])
    assert was_saved_to_the_end()


def test_the_job_inherits_what_it_would_alone():
    def prepare():
        for number in signal.SIGHUP, signal.SIGCHLD:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.close(0)

    # Unloaded, the probe adds no descriptor of its own.
    command = ["env", "-u", "LD_PRELOAD", "sh", "-c", "ulimit -n; exec ls /proc/self/fd"]
    masks = ["env", "-u", "LD_PRELOAD", "grep", "^Sig[BI]", "/proc/self/status"]
    with open("passed", "w") as passed:
        options = {"preexec_fn": prepare, "pass_fds": [passed.fileno()]}
        limit = ["prlimit", "--nofile=300:"]
        for words in command, masks:
            alone = subprocess.run([*limit, *words], capture_output=True, text=True, **options)
            assert profile("-f", *words, prefix=limit, **options).stdout == alone.stdout


def test_pipes_end_when_the_job_closes_them():
    reader, writer = os.pipe()
    command = profiling(*script(f"import os\nos.close(1)\nos.close({writer})\nos.read(0, 1)"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [writer]}
    with subprocess.Popen(command, **pipes) as job, open(reader, "rb") as passed:
        os.close(writer)
        for pipe in passed, job.stdout:
            assert select.select([pipe], [], [], PATIENCE)[0] and not pipe.read()
    assert job.returncode == 0


class Terminal:
    """An interactive bash."""

    def __init__(self):
        self.master, slave = pty.openpty()
        command = ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"]
        environment = {**os.environ, "HISTFILE": ""}
        self.shell = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)
        self.unread = self.shown = ""

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.master], [], [], PATIENCE)[0], self.shown
            text = os.read(self.master, 4096).decode()
            self.unread += text
            self.shown += text
        self.unread = self.unread[found.end() :]
        return found.groups()


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.master)
    terminal.shell.wait(PATIENCE)


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[1][0]


def test_control_c_and_control_z_at_a_terminal(terminal):
    Path("job.py").write_text("print('read', input())\n" + script(COUNTING)[2])
    terminal.type(shlex.join(map(str, profiling(script("")[0], "job.py"))) + "\nline\n")
    terminal.expect("read line")
    job, supervisor = map(int, terminal.expect(r"ready (\d+) (\d+)\s"))
    try:
        terminal.type("\x03")
        terminal.expect("got SIGINT")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        assert state(job) == state(supervisor) == "T"
        terminal.type("fg; echo status $?\n")
        wait_until(lambda: state(job) != "T")
    finally:
        os.kill(supervisor, signal.SIGRTMAX)
    assert terminal.expect(r"status (\d+)") == ("0",)
    assert terminal.shown.count("got SIGINT") == 1
    assert was_saved_to_the_end() and report("x.tap")["complete"]
