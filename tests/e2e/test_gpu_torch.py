"""The gpu source beside real torch, whose real Kineto drives the double of CUPTI too."""

import shutil
from pathlib import Path

import pytest
from gpu_harness import (
    DOUBLES,
    DRIVER,
    ask,
    assert_cupti_left_alone,
    capture,
    cupti_double,
    gpu_source,
    names,
    spans,
    start_gpu_job,
    start_on_gpu,
    why_unavailable,
)
from harness import stats, torch_cuda, torch_minor, torches

UNSUBSCRIBES_FROM = 15  # the minor of torch from which Kineto leaves no subscriber behind
INTACT = {"kernels": ["theirs"], "on_this_thread": True}


def keeps_callbacks(interpreter):
    return torch_minor(interpreter) < UNSUBSCRIBES_FROM


def start_torch(start, interpreter):
    libraries = (DRIVER, cupti_double(torch_cuda(interpreter)), DOUBLES / "libkineto_sees_gpu.so")
    options = {"workload": "fake_gpu_torch.py", "env": {"KINETO_LOG_LEVEL": "5"}}
    job = start_gpu_job(start, *libraries, interpreter=interpreter, **options)
    ask(job, "use_devices(0)")
    return job


def check_kernels_are_tied_to_their_operators_and_python_stacks(job):
    with capture(job, sources=None):
        ask(job, "run_model()")
    gpu_time = {row["name"]: row["gpu_us"] for row in stats("gpu.tap", "ops")}
    assert gpu_time["fake::encode"] == pytest.approx(5, abs=0.1)
    assert gpu_time["fake::decode"] == pytest.approx(5, abs=0.1)
    assert not gpu_time["aten::ones"]

    launches = {call["args"]["correlation"]: call for call in spans("cuda_runtime")}
    host = spans("cpu_op", "python_function")
    stacks = {}
    for kernel in spans("kernel"):
        launch = launches[kernel["args"]["correlation"]]
        stacks[kernel["name"]] = " > ".join(
            span["name"]
            for span in host
            if span["tid"] == launch["tid"] and 0 <= launch["ts"] - span["ts"] <= span["dur"]
        )
    encode, decode = stacks["encode_kernel"], stacks["decode_kernel"]
    assert encode.index("run_model") < encode.index("run_encoder") < encode.index("fake::encode")
    assert "fake::decode" in decode and "run_model" not in decode


@pytest.mark.parametrize("interpreter", torches())
def test_profiler_that_starts_during_a_capture_takes_over(start, interpreter):
    job = start_torch(start, interpreter)
    for _ in range(1 if keeps_callbacks(interpreter) else 2):
        with capture(job):
            ask(job, "launch('ours') or time.sleep(0.001)")
            ask(job, "(profiler := Profiler())")
        ask(job, "launch('theirs')")
        assert ask(job, "profiler.stop()") == INTACT
        assert names("kernel") == ["ours"]
        assert gpu_source()["status"] == "recorded"
        assert "end early: the job's own profiler" in gpu_source()["reason"]
    assert_cupti_left_alone(job, subscribed=keeps_callbacks(interpreter))


@pytest.mark.parametrize("interpreter", torches())
def test_captures_before_during_and_after_a_profile(start, interpreter):
    job = start_torch(start, interpreter)
    check_kernels_are_tied_to_their_operators_and_python_stacks(job)

    ask(job, "(profiler := Profiler())")
    ask(job, "launch('theirs')")
    assert "the job's own torch.profiler is using CUPTI" in why_unavailable(job)
    assert "serve" in {row["name"] for row in stats("gpu.tap", "python")}
    assert ask(job, "profiler.stop()") == INTACT

    if keeps_callbacks(interpreter):
        assert "'gputap attach --engine torch' records kernels" in why_unavailable(job)
        assert "serve" in {row["name"] for row in stats("gpu.tap", "python")}
    else:
        check_kernels_are_tied_to_their_operators_and_python_stacks(job)
    assert_cupti_left_alone(job, subscribed=keeps_callbacks(interpreter))


def test_another_subscriber_is_left_alone(start):
    job = start_on_gpu(start)
    assert ask(job, "process.cuptiSubscribe(byref(c_void_p()), None, None)") == 0
    assert "has subscribed to CUPTI" in why_unavailable(job)
    assert_cupti_left_alone(job, subscribed=True)


def test_nsys_is_named(start):
    injected = shutil.copy(DOUBLES / "libkineto_sees_gpu.so", "libToolsInjection64.so")
    job = start_on_gpu(start)
    ask(job, f"load('{Path(injected).resolve()}')")
    assert "Nsight Systems (nsys) is using CUPTI" in why_unavailable(job)
    assert_cupti_left_alone(job)


def test_hardened_library_that_uses_cupti_takes_over(start):
    job = start_on_gpu(start, "12.0")
    ask(job, f"load('{DOUBLES / 'libcupti_client.so'}')")
    protections = Path(f"/proc/{job.pid}/maps").read_text()
    with capture(job):
        assert ask(job, "process.subscribe_to_cupti()") == 0
    assert "end early" in gpu_source()["reason"]
    assert_cupti_left_alone(job, subscribed=True)
    mappings = {line for line in protections.splitlines() if "libcupti_client" in line}
    assert mappings <= set(Path(f"/proc/{job.pid}/maps").read_text().splitlines())
