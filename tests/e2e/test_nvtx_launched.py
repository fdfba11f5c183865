"""NVTX in a job that starts under gputap, whose probe is then NVTX's tool."""

import pytest
from capturing import recording, source
from gpu_harness import ask
from harness import BUILD, CACHE, WORKLOADS, python
from launching import profile, profiling, script
from ranging import annotations

LIBRARIES = BUILD / "tests" / "nvtx"
IN_A_LIBRARY = [
    ("range", "outer"),
    ("range", "wide \u00e9\u4e2d\U0001f600"),
    ("mark", "mark"),
    ("range", "started"),
    ("range", "registered", "solver"),
    ("mark", "domain mark", "solver"),
]


def calling(library):
    path = str(LIBRARIES / library)
    return script(f"import ctypes; user = ctypes.CDLL({path!r}); user.set_up(); user.annotate()")


@pytest.mark.parametrize("library", ["nvtx-headers-12.1", "nvtx-headers-13.4", "nvtx2_client"])
def test_a_library_is_heard_from_its_first_call(library):
    profile("-t", "nvtx", *calling(f"lib{library}.so"))
    assert annotations("x.tap") == IN_A_LIBRARY
    assert (source("nvtx", "x.tap")["status"], source("nvtx", "x.tap")["reason"]) == (
        "recorded",
        None,
    )


@pytest.mark.parametrize("release", ["0.2.10", "0.2.16"])
def test_the_nvtx_packages_decorators_and_started_ranges(release):
    job = """
        import nvtx

        @nvtx.annotate(domain="mine")
        def decorated():
            with nvtx.annotate("block"):
                nvtx.mark("mark")

        started = nvtx.start_range("started")
        decorated()
        nvtx.end_range(started)
    """
    package = f"PYTHONPATH={CACHE / f'nvtx-{release}'}"
    profile("-t", "nvtx,pystack", "-e", package, *script(job, python("3.11")))
    assert annotations("x.tap") == [
        ("range", "started"),
        ("range", "decorated", "mine"),
        ("range", "block"),
        ("mark", "mark"),
    ]
    assert source("nvtx", "x.tap")["reason"] is None


def test_names_from_before_the_capture_are_known(start):
    job = start(*profiling("-y", "1h", python("3.12"), WORKLOADS / "fake_gpu.py"))
    job.expect("ready")
    ask(job, f"(user := ctypes.CDLL({str(LIBRARIES / 'libnvtx-headers-13.4.so')!r})).set_up()")
    with recording(ask(job, "os.getpid()"), "-t", "nvtx", output="later.tap"):
        ask(job, "user.annotate()")
    assert annotations("later.tap") == IN_A_LIBRARY


def test_the_users_own_tool_keeps_its_calls():
    tool = f"NVTX_INJECTION64_PATH={LIBRARIES / 'libnvtx_tool.so'}"
    profile("-t", "nvtx", "-e", tool, *calling("libnvtx-headers-13.4.so"))
    assert annotations("x.tap") == []
