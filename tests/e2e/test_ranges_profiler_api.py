"""--capture-range cudaProfilerApi: on the real runtime without a driver, and on the doubles."""

import subprocess

import pytest
from gpu_harness import (
    DRIVER,
    ask,
    assert_cupti_left_alone,
    cupti_double,
    real_library,
    start_on_gpu,
)
from harness import CACHE, PATIENCE, WORKLOADS, python
from launching import compiled, profile
from ranging import awaiting, ending, names, series

API = ("-c", "cudaProfilerApi")
NVTX_HEADERS = next(CACHE.glob("nvtx-headers-13.4/nvidia/*/include"))

CALLER = """
    #include <nvtx3/nvToolsExt.h>
    #include <stdio.h>
    int cudaProfilerStart(void), cudaProfilerStop(void);
    int main(void)
    {
        cudaProfilerStop();
        nvtxMarkA("before");
        printf("%d\\n", cudaProfilerStart());
        nvtxMarkA("1");
        cudaProfilerStart();
        nvtxMarkA("2");
        printf("%d\\n", cudaProfilerStop());
        nvtxMarkA("between");
        cudaProfilerStart();
        nvtxMarkA("3");
    }
"""


@pytest.mark.parametrize("release", ["12.1", "13.2"])
def test_a_program_on_the_real_runtime(release):
    runtime = real_library(release, "libcudart")
    program = compiled(CALLER, f"-I{NVTX_HEADERS}", runtime, f"-Wl,-rpath,{runtime.parent}", "-ldl")
    done = profile(*API, *ending("repeat"), "-t", "nvtx", program)
    assert [names(path) for path in series()] == [["1", "2"], ["3"]]
    alone = subprocess.run(program, capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout == alone.stdout


# ctypes passes no import, like a static runtime.
CALLS = (
    "launch('before'), process.cuProfilerStart(), launch('inside'), process.cuProfilerStop(), "
    "launch('after')"
)


@pytest.mark.parametrize(("sources", "kernels"), [("gpu,pystack", ["inside"]), ("pystack", [])])
def test_cupti_hears_the_other_callers(start, sources, kernels):
    def check():
        assert names(kinds=("kernel",)) == kernels
        assert names(kinds=("function",)).count("launch") == 1

    job = start_on_gpu(start)
    with awaiting(job.pid, *API, "-t", sources):
        ask(job, CALLS)
    check()
    assert_cupti_left_alone(job)

    doubles = ("-e", f"LD_PRELOAD={DRIVER} {cupti_double('13.0')}")
    command = (python("3.12"), WORKLOADS / "fake_gpu.py")
    profile(*API, "-t", sources, "-f", *doubles, *command, input=f"use_devices(0), {CALLS}\n")
    check()


def test_a_call_that_never_comes():
    done = profile(*API, "true")
    assert "before a call of cudaProfilerStart" in done.stderr and not done.trace.exists()
