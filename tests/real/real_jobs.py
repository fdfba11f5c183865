"""Starting the jobs in jobs/, switching their faults, and asking gputap about them."""

import contextlib
import json
import threading
import urllib.error
import urllib.request
from pathlib import Path

from harness import CACHE, PATIENCE, Job, gputap, wait_until

JOBS = Path(__file__).resolve().parent / "jobs"
MODEL = CACHE / "distilgpt2"
OFFLINE = {"HF_HUB_OFFLINE": "1", "GLOO_SOCKET_IFNAME": "lo", "TOKENIZERS_PARALLELISM": "false"}


@contextlib.contextmanager
def running(*command, **env):
    set_fault("none")
    job = Job(command, env={**OFFLINE, **env})
    try:
        yield job
    finally:
        job.process.terminate()  # a launcher's workers are in sessions of their own
        job.wait()


def set_fault(fault):
    Path("next").write_text(fault)
    Path("next").replace("fault")


def plant(job, fault, name="job"):
    """Returns once the job has made a step with it."""
    set_fault(fault)
    job.expect_fresh(f"{name} has {fault}")


@contextlib.contextmanager
def requests_to(job, url, body):
    """Keeps a server busy with one request at a time."""

    def ask():
        assert job.process.poll() is None
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        try:
            with direct.open(request, timeout=PATIENCE) as answer:
                return answer.read()
        except urllib.error.URLError as error:
            if not isinstance(error.reason, ConnectionRefusedError):
                raise

    def keep_asking():
        while not done.is_set():
            assert ask()

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    wait_until(ask, "the server")
    done = threading.Event()
    client = threading.Thread(target=keep_asking)
    client.start()
    try:
        yield
    finally:
        done.set()
        client.join()


def shown(*arguments, **options):
    """What gputap says in JSON. The text goes to the test's output, for `-rP` or a failure."""
    print(f"$ gputap {' '.join(map(str, arguments))}\n{gputap(*arguments, **options).stdout}")
    return json.loads(gputap(*arguments, "--json", **options).stdout)


def capture(job, name, *options):
    trace = Path(f"{name}.tap").resolve()
    print(gputap("attach", job.pid, *options, "-f", "-o", trace).stdout)
    return trace


def warnings_of(trace):
    """Less those about a host that runs other things too."""
    findings = shown("analyze", trace)
    return [f for f in findings if f["severity"] != "info" and f["rule"] != "cpu_contention"]


def root_cause(before, after):
    cause = shown("diff", before, after)[0]
    assert cause["root_cause"]
    return cause


def diagnosis(job, *options):
    done = gputap("diagnose", job.pid, *options, "-f", "-o", "diagnosis.tap", status=None)
    print(done.stdout, done.stderr)
    return json.loads(gputap("diagnose", "diagnosis.tap", "--json", status=done.returncode).stdout)


def assert_in(row, function):
    """The finding, culprit or cause is at a line of that function, in one of the jobs."""
    file, _, name = row["location"].rpartition(" in ")
    assert file.startswith(str(JOBS)) and function in name.split("."), row
