"""What a capture range holds of Python, torch and the GPU's doubles, and what is on outside it."""

import pytest
from gpu_harness import DRIVER, ask, assert_cupti_left_alone, cupti_double, start_on_gpu
from harness import CACHE, WORKLOADS, python, report, stats, wait_until
from launching import profile, profiling, script
from ranging import STEP, awaiting, ending, names, series

PACKAGE = CACHE / "nvtx-0.2.16"
ON_DOUBLES = ("-e", f"LD_PRELOAD={DRIVER} {cupti_double('13.0')}")
STEP_CALLS = ["first", "launch", "last"]


def own_calls(trace):
    return [name for name in names(trace, ("function",)) if name in (*STEP_CALLS, "outside")]


def start_marked(start):
    options = (*STEP, *ending("repeat"), *ON_DOUBLES, "-e", f"PYTHONPATH={PACKAGE}")
    job = start(*profiling(*options, python("3.11"), WORKLOADS / "marked.py"))
    job.expect("ready")
    return job


def test_python_calls_and_kernels_from_the_first_to_the_last(start):
    job = start_marked(start)

    def all_is_off():
        return (
            "profile" not in ask(job, "python_hooks()") and not ask(job, "cupti_state()")["kinds"]
        )

    ask(job, "use_devices(0), outside()")
    for numbers in ("0, 1", "2"):
        wait_until(all_is_off, "the hooks to be out between ranges")
        ask(job, f"steps({numbers})")
    job.process.stdin.close()
    assert job.wait() == 0
    kernels = [names(path, ("kernel",)) for path in series()]
    assert kernels == [["kernel 0"], ["kernel 1"], ["kernel 2"]]
    for path in series():
        assert own_calls(path) == STEP_CALLS
        assert (report(path)["dropped"], report(path)["note"]) == (0, None)


def test_a_file_stays_open_for_a_kernel_that_runs_long_after_its_range(start):
    job = start_marked(start)
    ask(job, "use_devices(0), outlast_range('late', 700000)")
    job.process.stdin.close()
    assert job.wait() == 0
    assert [names(path, ("kernel",)) for path in series()] == [["late"]]


def test_attach_hears_the_nvtx_package(start):
    env = {"PYTHONPATH": str(PACKAGE)}
    job = start_on_gpu(start, interpreter="3.11", workload="marked.py", env=env)
    with awaiting(job.pid, *STEP):
        ask(job, "steps(0, 1)")
    assert names(kinds=("kernel",)) == ["kernel 0"] and own_calls("x.tap") == STEP_CALLS
    assert ask(job, "python_hooks()") == []
    assert_cupti_left_alone(job)


def test_a_caller_that_has_let_go_of_the_gil():
    job = """
        import ctypes, sys, time
        nvtx = ctypes.CDLL(sys.argv[1])
        def first(): pass
        def outside(): pass
        for _ in range(2):
            while sys.monitoring.get_tool(4):
                outside()
            nvtx.nvtxRangePushA(b"step")
            first()
            nvtx.nvtxRangePop()
    """
    library = CACHE / "nvtx-headers-12.1/nvidia/nvtx/lib/libnvToolsExt.so.1"
    profile(*STEP, *ending("repeat"), *script(job, python("3.13")), library)
    assert [own_calls(path) for path in series()] == [["first"], ["first"]]


TORCH_JOB = """
    import sys, torch
    from inspect_hooks import python_hooks, torch_hooks
    x = torch.ones(2)
    def first(): pass
    for _ in range(2):
        while torch_hooks() or set(python_hooks()) - {"gc"}:
            x.cos()
        %s
        first()
        x.sin()
        with torch.profiler.record_function("open at the end"):
            %s
            x.cos()
"""


@pytest.mark.parametrize(
    ("torch", "options", "begin", "end"),
    [
        ("torch-newest", STEP, "torch.cuda.nvtx.range_push('step')", "torch.cuda.nvtx.range_pop()"),
        # torch.cuda.cudart() returns this module, but only where there is a GPU.
        (
            "torch-oldest",
            ("-c", "cudaProfilerApi"),
            "torch._C._cudart.cudaProfilerStart()",
            "torch._C._cudart.cudaProfilerStop()",
        ),
    ],
    ids=["nvtx", "cudaProfilerApi"],
)
def test_torch(torch, options, begin, end):
    job = script(TORCH_JOB % (begin, end), python(torch))
    profile(*options, *ending("repeat"), "-e", f"PYTHONPATH={WORKLOADS}", *job)
    assert len(series()) == 2
    for path in series():
        counts = {row["name"]: row["count"] for row in stats(path, "ops")}
        assert counts["aten::sin"] == counts["open at the end"] == 1 and "aten::cos" not in counts
        assert own_calls(path) == ["first"] and report(path)["note"] is None
