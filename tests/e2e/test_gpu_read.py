"""Reading a loss from device memory. The double of the driver kills a job that is made to wait,
or whose graph is spoiled."""

import itertools

import pytest
from gpu_harness import DRIVER, ask, capture, cupti_double, names, start_gpu_job
from harness import BUILD

READER = f"(reader := Reader('{BUILD / 'gputap-probe.so'}'))"


@pytest.fixture
def job(start):
    job = start_gpu_job(start, DRIVER, cupti_double("13.0"))
    ask(job, f"use_devices(0, 1), {READER}")
    return job


def test_value_arrives_only_once_the_gpu_gets_to_it(job):
    for size, value in itertools.product([2, 4, 8], [0, 0x3FF0_0001_3F80_3C00, 2**64 - 1]):
        ask(job, "process.fake_gpu_hold(True)")
        ticket = ask(job, f"reader.begin(allocate(0, {value}), {size})")
        assert ask(job, f"reader.poll({ticket})") is None
        ask(job, "process.fake_gpu_hold(False)")
        assert ask(job, f"reader.poll({ticket})") == value % 256**size


def test_memory_of_a_device_that_is_not_current(job):
    held = ask(job, "process.fake_gpu_contexts_held()")
    assert ask(job, "reader.poll(reader.begin(allocate(1, 42)))") == 42
    assert ask(job, "reader.poll(reader.begin(allocate(0, 43), 4, create_stream()))") == 43
    assert "context" in ask(job, "reader.begin(allocate(5, 1))")  # one that has none gets none
    assert "context" in ask(job, "reader.begin(4096)")
    assert ask(job, "process.fake_gpu_contexts_held()") == held


def test_graph_captures_are_left_alone(job):
    ask(job, "begin_graph_capture(stream := create_stream(blocking=True))")
    assert "graph" in ask(job, "reader.begin(allocate(0, 1), 4, stream)")
    assert "graph" in ask(job, "reader.begin(allocate(0, 1))")
    assert ask(job, "reader.poll(reader.begin(allocate(0, 7), 4, create_stream()))") == 7
    mode = (
        "(mode := c_int32(0), process.cuThreadExchangeStreamCaptureMode(byref(mode)), mode.value)"
    )
    assert ask(job, mode)[2] == 0


def test_cancelled_slot_is_reused_only_after_its_copy_has_landed(job):
    ask(job, "process.fake_gpu_hold(True), (old := allocate(0, 1))")
    ask(job, "[reader.cancel(reader.begin(old)) for _ in range(512)]")
    assert "too many" in ask(job, "reader.begin(old)")
    ask(job, "process.fake_gpu_hold(False), (new := allocate(0, 2))")
    assert ask(job, "list({reader.poll(reader.begin(new)) for _ in range(1000)})") == [2]


def test_page_is_pinned_again_after_a_device_reset(job):
    assert ask(job, "reader.poll(reader.begin(allocate(0, 1)))") == 1
    ask(job, "process.cuDevicePrimaryCtxReset_v2(0)")
    assert ask(job, "reader.poll(reader.begin(allocate(0, 2)))") == 2


@pytest.mark.parametrize("libraries", [[], [DRIVER]])
def test_job_without_cuda_gets_a_reason(start, libraries):
    job = start_gpu_job(start, *libraries)
    assert "not a working NVIDIA GPU" in ask(job, f"{READER}.begin(4096)")


def test_reads_stay_out_of_the_trace(job):
    with capture(job):
        ask(job, "launch('forward'), reader.begin(allocate(0, 1)), launch('backward')")
    assert names("kernel") == ["forward", "backward"]
    assert names("gpu_memcpy", "cuda_driver") == []
