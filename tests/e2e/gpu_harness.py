"""Jobs on the doubles of libcuda and libcupti, and captures of them."""

import contextlib
import json
import signal
import subprocess
from decimal import Decimal
from pathlib import Path

from harness import BUILD, CACHE, GPUTAP, WORKLOADS, Job, gputap, python, report

DOUBLES = BUILD / "tests" / "doubles"
DRIVER = DOUBLES / "libcuda.so.1"
RELEASES = sorted(folder.name[len("cuda-") :] for folder in CACHE.glob("cuda-1?.?"))
assert RELEASES, "scripts/setup installs the CUDA headers"


def cupti_double(release):
    return DOUBLES / release / f"libcupti.so.{release[:2]}"


def real_library(release, name):
    return CACHE / f"cuda-{release}" / "lib" / f"{name}.so.{release[:2]}"


def start_gpu_job(start, *libraries, env=None, interpreter="3.12", workload="fake_gpu.py"):
    """A job that has these libraries loaded."""
    env = {"LD_PRELOAD": " ".join(map(str, libraries)), **(env or {})}
    job = start(python(interpreter), WORKLOADS / workload, env=env)
    job.expect("ready")
    return job


def start_on_gpu(start, release="13.0", **options):
    job = start_gpu_job(start, DRIVER, cupti_double(release), **options)
    ask(job, "use_devices(0)")
    return job


def ask(job, expression):
    job.send(expression)
    return json.loads(job.expect("="))


@contextlib.contextmanager
def capture(job, sources="gpu", trace="gpu.tap"):
    """Records for as long as the block runs; with no sources, the default ones."""
    chosen = ("-t", sources) if sources else ()
    command = [GPUTAP, "attach", job.pid, *chosen, "-d", "5m", "-o", trace, "-f"]
    recorder = Job(command, stderr=subprocess.STDOUT)
    try:
        recorder.expect("Recording")
        yield recorder
        recorder.process.send_signal(signal.SIGINT)
        recorder.wait()
    finally:
        recorder.kill()


def gpu_source(trace="gpu.tap"):
    return next(source for source in report(trace)["sources"] if source["name"] == "gpu")


def why_unavailable(job):
    gputap("attach", job.pid, "-t", "gpu,pystack", "-d", "50ms", "-o", "gpu.tap", "-f")
    assert gpu_source()["status"] == "unavailable"
    return gpu_source()["reason"]


def spans(*categories, trace="gpu.tap"):
    gputap("export", trace, "--format", "chrome", "-o", "exported.json", "-f")
    events = json.loads(Path("exported.json").read_text(), parse_float=Decimal)["traceEvents"]
    chosen = [event for event in events if event["ph"] == "X" and event.get("cat") in categories]
    return sorted(chosen, key=lambda event: event["ts"])


def names(*categories):
    return [event["name"] for event in spans(*categories)]


def assert_cupti_left_alone(job, subscribed=False):
    state = ask(job, "cupti_state()")
    del state["peak_bytes"]
    untouched = {"kinds": 0, "buffers": 0, "thread_ids": 0, "clock_jumped": 0}
    assert state == {"subscribed": subscribed, **untouched}
