"""Running gputap, and the jobs that the tests point it at."""

import codecs
import contextlib
import io
import json
import os
import queue
import re
import select
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
GPUTAP = BUILD / "gputap"
WORKLOADS = ROOT / "tests" / "workloads"
CACHE = Path(
    os.environ.get("GPUTAP_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gputap"
)
PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
PATIENCE = int(os.environ.get("GPUTAP_TEST_PATIENCE", "120"))  # seconds; only broken tests need it
PIPE_SIZE = 16 * os.sysconf("SC_PAGE_SIZE")

# scripts/test-versions tries one folder of the cache at a time, on the tests with TRIED among their
# parameters: python-3.12.0 as '3.12', or torch-2.8-python-3.9 in place of the usual torches.
TRIED_FOLDER = os.environ.get("GPUTAP_TEST_VERSION", "")
TRIED = re.sub(r"^python-(3\.\d+)\.\d+$", r"\1", TRIED_FOLDER)

# No test may reach a DCGM that runs on this host.
os.environ["GPUTAP_DCGM"] = "off"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def home(name):
    """A folder from scripts/setup: '3.12', 'torch-oldest', 'torch-newest', 'torch-system'."""
    if name == TRIED:
        return CACHE / TRIED_FOLDER
    return CACHE / (f"python-{name}" if name in PYTHONS else name)


def python(name):
    return home(name) / "bin" / "python"


def torches(*usual):
    """The parameters of a test that depends on torch's version."""
    if TRIED and TRIED not in PYTHONS:
        return [TRIED]
    return usual or ("torch-oldest", "torch-newest")


def version_of(name, package):
    [folder] = home(name).glob(f"lib/python3.*/site-packages/{package}-*.dist-info")
    return folder.stem.split("-")[1].split(".")


def torch_minor(name):
    return int(version_of(name, "torch")[1])


def torch_cuda(name):
    """The release that this torch was built for, such as '12.1'."""
    return ".".join(version_of(name, "nvidia_cuda_cupti*")[:2])


def public_data(relative):
    path = Path(os.environ.get("GPUTAP_TEST_DATA", ROOT.parent / "shared" / "data")) / relative
    if not path.exists():
        pytest.skip(f"public test data {relative} is absent; set GPUTAP_TEST_DATA")
    return path


def gputap(*arguments, status=0, prefix=(), **options):
    """Runs gputap and checks its exit status, unless that is None."""
    command = [*map(str, (*prefix, GPUTAP, *arguments))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
    return done


def report(*traces):
    return json.loads(gputap("report", *traces, "--json").stdout)


def stats(trace, name):
    return json.loads(gputap("stats", trace, "-r", name, "--json").stdout)


def query_rows(*arguments):
    """Of traces, a query and options."""
    return json.loads(gputap("query", *arguments, "--json").stdout)


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


class Job:
    """A process that a test started, in a process group of its own. It talks in lines."""

    def __init__(self, command, env=None, **options):
        self.process = subprocess.Popen(
            [*map(str, command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env={**os.environ, "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1", **(env or {})},
            **options,
        )
        self.pid = self.process.pid
        self.lines = []  # all that it has printed
        self._unread = queue.Queue()
        self._unfinished, self._has_ended, self._taking = "", False, threading.Lock()
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")(), True)
        os.set_blocking(self.process.stdout.fileno(), False)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        output = select.poll()
        output.register(self.process.stdout, select.POLLIN)
        while not self._has_ended and output.poll():
            self._take_output()

    def _take_output(self):
        """All that is in the pipe by now."""
        with self._taking, contextlib.suppress(BlockingIOError):
            if self._has_ended:
                return
            chunk = os.read(self.process.stdout.fileno(), PIPE_SIZE)
            text = self._unfinished + self._decoder.decode(chunk, final=not chunk)
            *lines, self._unfinished = text.split("\n")
            if self._unfinished and not chunk:
                lines.append(self._unfinished)
            self.lines.extend(lines)
            for line in lines if chunk else (*lines, None):
                self._unread.put(line)
            self._has_ended = not chunk

    def expect(self, prefix):
        """Waits for the next line that starts with the prefix, and returns the rest of it."""
        deadline = time.monotonic() + PATIENCE
        while True:
            line = self._unread.get(timeout=max(deadline - time.monotonic(), 0))
            assert line is not None, f"exit {self.process.wait()} before {prefix!r}"
            if line.startswith(prefix):
                return line[len(prefix) :].strip()

    def expect_fresh(self, prefix):
        """Like expect, for a line printed from now on."""
        self._take_output()  # on a busy host, the reader may be behind
        while not self._unread.empty():
            assert self._unread.get() is not None, f"exit {self.process.wait()} before {prefix!r}"
        return self.expect(prefix)

    def send(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def wait(self):
        status = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return status

    def kill(self):
        if self.process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()
