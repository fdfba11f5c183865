"""What the tests of loading, targets and containers share."""

import json
import re
import signal
import subprocess
from pathlib import Path

from harness import BUILD, PATIENCE, gputap, wait_until

PROGRAMS = BUILD / "tests" / "loader"
JOB = PROGRAMS / "job"
PLAIN = PROGRAMS / "plain"
CONFINE = PROGRAMS / "confine"
PROBE = BUILD / "gputap-probe.so"


def ready(job):
    job.expect("ready")
    return job


def load(pid, *arguments, library=PROBE, status=0):
    """Runs the loader alone; see tests/loader/load.c."""
    command = [*map(str, (PROGRAMS / "load", pid, library, *arguments))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert status in (None, done.returncode), done.stderr
    return done


def status_field(pid, key):
    return re.search(rf"^{key}:\s*(.*)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def wait_until_blocked(pid):
    wait_until(lambda: status_field(pid, "State")[0] == "S", "the job to block")


def probe_threads(pid):
    return sum(name.read_text() == "gputap\n" for name in Path(f"/proc/{pid}/task").glob("*/comm"))


def assert_unharmed(job):
    """Ends one of the modes of tests/loader/job.c, which then checks itself."""

    def has_ended():
        job.process.send_signal(signal.SIGTERM)
        return job.process.poll() is not None

    wait_until(has_ended, "the job to end")
    assert (job.wait(), job.lines[-1]) == (0, "unharmed")


def assert_echoes(job):
    """For tests/loader/plain.c and the like."""
    job.send("still here")
    job.expect("still here")


def doctor(*targets, **options):
    """The rows of `gputap doctor`."""
    return json.loads(gputap("doctor", *targets, "--json", status=None, **options).stdout)
