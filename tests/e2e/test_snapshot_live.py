"""-t snapshot on real torch, whose CUDA allocator is a double."""

import json
import pickle
import subprocess
import time
from pathlib import Path

import pytest
from capturing import ask, recording, source
from harness import GPUTAP, WORKLOADS, Job, gputap, python, stats, torches, wait_until

MIB = 1 << 20
OURS = ["all", "alloc", "python", 20_000]


class Allocator(Job):
    def __call__(self, expression):
        return json.loads(ask(self, expression))

    def takes(self, function, parameter):
        return parameter in self(f"torch.cuda.memory.{function}.__code__.co_varnames")

    def recording(self, *options, **keywords):
        return recording(self.pid, "-t", "snapshot", *options, **keywords)


@pytest.fixture(scope="module", params=torches())
def started(request):
    command = [python(request.param), WORKLOADS / "fake_allocator.py"]
    job = Allocator(command, env={"CUDA_VISIBLE_DEVICES": ""})
    job.expect("ready")
    yield job
    job.kill()


@pytest.fixture
def job(started):
    started("reset(), use_cuda()")
    yield started
    wait_until(lambda: started("is_untouched()"), "torch's own functions to be back")
    assert started("breaches[:3]") == []


def exported():
    gputap("export", "trace.tap", "--format", "snapshot", "-fo", "out.pickle")
    return pickle.loads(Path("out.pickle").read_bytes())


def test_cuda_is_never_initialised_but_is_awaited(job):
    job("setattr(torch.cuda, '_initialized', False)")
    gputap("attach", job.pid, "-t", "snapshot", "-d", "50ms", "-o", "trace.tap", status=None)
    assert source("snapshot")["status"] == "unavailable"
    assert "has not initialised CUDA" in source("snapshot")["reason"]
    assert job("[switches, snapshots, breaches]") == [[], [], []]
    with job.recording():
        job("use_cuda()")
        wait_until(lambda: job("switches"), "the history")
    assert source("snapshot")["status"] == "recorded"


def test_late_attach_finds_fragmentation_and_restores_the_setting(job):
    job("fragment(2)")
    with job.recording():
        assert job("state['setting']") == OURS
        before = time.time_ns() // 1000
        job("fragment(8)")
        after = time.time_ns() // 1000
    assert job("[state['setting'], len(history), len(switches)]") == [None, 0, 2]

    (heap,) = stats("trace.tap", "fragmentation")
    assert (heap["pid"], heap["device"], heap["segments"]) == (job.pid, 1, 10)
    assert (heap["reserved_bytes"], heap["stranded_bytes"]) == (200 * MIB, 100 * MIB)
    (device,) = stats("trace.tap", "memory")
    assert (device["reserved_bytes"], device["allocated_bytes"]) == (200 * MIB, 100 * MIB)
    new, old = stats("trace.tap", "block_stacks")
    assert (new["blocks"], old["blocks"], old["location"]) == (8, 2, None)
    (finding,) = json.loads(gputap("analyze", "trace.tap", "--json").stdout)
    assert finding["rule"] == "fragmentation" and finding["location"].endswith("in fragment")

    snapshot = exported()
    assert snapshot["segments"] == [{**segment, "frames": []} for segment in job("segments")]
    history = snapshot["device_traces"][1]
    assert len(history) == 8 * 5
    if job("HAS_TIMES"):
        assert all(before - 1000 < entry["time_us"] < after + 1000 for entry in history)


def test_history_is_bounded(job):
    with job.recording():
        job("fragment(1), churn(7000)")
    assert len(exported()["device_traces"][1]) == 20_000
    assert "last 20,000" in source("snapshot")["reason"]


def test_snapshot_survives_trimming_to_steps(job):
    with job.recording("--steps", "2", "--step-entry", "fake_allocator:step") as recorder:
        wait_until(lambda: job("step()") or recorder.poll() is not None, "the steps")
    assert len(stats("trace.tap", "steps")) == 2
    snapshot = exported()
    assert len(snapshot["segments"]) >= 2 and snapshot["device_traces"][1]


def test_own_history_is_read_and_left_alone(job):
    job("own_history(max_entries=77), fragment(2)")
    with job.recording():
        job("fragment(1)")
    assert job("[switches, len(history)]") == [[["all", "all", "all", 77]], 15]
    assert len(exported()["device_traces"][1]) == 15


def test_own_history_that_may_be_long_is_not_read(job):
    job("own_history(), fragment(1), state.update(allocations=10**6)")
    with job.recording():
        pass
    assert job("[len(switches), len(history), any(snapshots)]") == [1, 5, False]
    status = source("snapshot")
    can_omit_it = job.takes("memory_snapshot", "include_traces")
    assert status["status"] == ("recorded" if can_omit_it else "unavailable")
    assert "might pause the job" in status["reason"]


def test_own_history_of_pinned_memory_is_left_alone(job):
    if not job.takes("_record_memory_history_impl", "record_pinned_host_memory"):
        pytest.skip("this torch has none")
    job("own_history(record_pinned_host_memory=True, record_cuda=False)")
    with job.recording():
        pass
    assert job("[len(switches), state['host']]") == [1, True]


def test_setting_made_during_the_capture_stays(job):
    with job.recording():
        job("fragment(3), own_history(max_entries=7), fragment(1)")
    assert job("[state['setting'], len(history)]") == [["all", "all", "all", 7], 5]


def test_other_allocator_is_named(job):
    job("state.update(backend='cudaMallocAsync')")
    with job.recording():
        pass
    assert source("snapshot")["status"] == "unavailable"
    assert "cudaMallocAsync" in source("snapshot")["reason"]


def test_setting_is_restored_when_gputap_dies_while_the_gil_is_held(job):
    command = [GPUTAP, "attach", str(job.pid), "-t", "snapshot", "-d", "1m", "-o", "trace.tap"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        assert recorder.stderr.readline().startswith("Recording")
        assert job("state['setting']") == OURS
        job.send("hold_gil(3)")
        job.expect("holding")
        recorder.kill()
    job.expect("done")
    wait_until(lambda: job("state['setting']") is None, "the history to be off")
    assert not job("any(snapshots)")


def test_job_may_exit_during_the_capture(start):
    job = start(python("torch-oldest"), WORKLOADS / "fake_allocator.py")
    ask(job, "use_cuda()")
    with recording(job.pid, "-t", "snapshot") as recorder:
        job.process.stdin.close()
        assert job.wait() == 0
        recorder.wait()
    assert "ended before the snapshot" in source("snapshot")["reason"]
