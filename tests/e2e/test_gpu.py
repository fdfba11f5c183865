"""The gpu source, from the doubles of CUPTI and the driver through the real probe."""

import json
import shutil
from pathlib import Path

import pytest
from gpu_harness import (
    DOUBLES,
    DRIVER,
    RELEASES,
    ask,
    assert_cupti_left_alone,
    capture,
    cupti_double,
    gpu_source,
    names,
    real_library,
    spans,
    start_gpu_job,
    start_on_gpu,
    why_unavailable,
)
from harness import ROOT, public_data, report, stats, wait_until

FIXTURE = ROOT / "tests" / "fixtures" / "gpu_activity.json"
CALLS = ("cuda_runtime", "cuda_driver")
WORK = ("kernel", "gpu_memcpy", "gpu_memset")


@pytest.mark.parametrize("release", RELEASES)
def test_every_field_of_every_record_arrives(start, release):
    job = start_on_gpu(start, release)
    with capture(job):
        ask(job, f"replay('{FIXTURE}')")
    assert_cupti_left_alone(job)

    played = sorted(json.loads(FIXTURE.read_text())["traceEvents"], key=lambda event: event["ts"])
    played = [event for event in played if event["name"] != "cudaGetDevice"]
    recorded = spans(*CALLS, *WORK, "cuda_sync")
    spelled = {"_Z5scaleIfEvPT_i": "void scale<float>(float*, int)"}
    for ours, theirs in zip(recorded, played, strict=True):
        assert ours["name"] == spelled.get(theirs["name"], theirs["name"])
        assert (ours["cat"], ours["dur"]) == (theirs["cat"], theirs["dur"])
        assert ours["ts"] - recorded[0]["ts"] == theirs["ts"]
        assert ours["args"].items() >= theirs["args"].items()
    assert len({event["tid"] for event in recorded if event["cat"] in CALLS}) == 2
    summary = report("gpu.tap")
    assert [device["name"] for device in summary["devices"]] == ["Fake GPU 0", "Fake GPU 1"]
    assert summary["dropped"] == 0


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("a100-ddp-resnet-rank0", "12.4"),
        ("a100-train-cudagraphs-rank0", "12.0"),
        ("b200-eager-rank0", "13.0"),
        ("h100-qwen-0.5b", "12.8"),
        ("a100-event-sync-multistream", RELEASES[-1]),
    ],
)
def test_real_trace_replayed_gives_its_figures(start, name, release):
    trace = public_data(f"kineto/{name}.json.gz")
    expected = json.loads(public_data("kineto/expected.json").read_text())["traces"][trace.name]
    job = start_on_gpu(start, release)
    with capture(job):
        ask(job, f"replay('{trace}')")

    def exactly(microseconds):
        return pytest.approx(microseconds, abs=1e-4)

    kernels = stats("gpu.tap", "kernels")
    assert sum(row["count"] for row in kernels) == expected["kernel_count"]
    assert sum(row["total_us"] for row in kernels) == exactly(expected["kernel_time_us"])
    for row, top in zip(kernels, expected["top_kernels"]):
        assert (row["name"], row["count"]) == (top["name"], top["count"])
        assert row["total_us"] == exactly(top["total_us"])
    devices = {str(device["id"]): device for device in report("gpu.tap")["devices"]}
    work = [event["cat"] for event in spans(*WORK)]
    for number, device in expected["devices"].items():
        assert devices[number]["busy_us"] == exactly(device["busy_us"])
        assert work.count("gpu_memcpy") == device["memcpy_count"]
        assert work.count("gpu_memset") == device["memset_count"]


def test_native_program_with_a_static_runtime(start):
    job = start(DOUBLES / "native_gpu_job", env={"LD_LIBRARY_PATH": str(DOUBLES / "12.6")})
    job.expect("ready")
    with capture(job, "gpu,torch,pystack"):
        job.send("launch")
        job.expect("launched")
    assert names("kernel") == ["saxpy(int, float, float*, float*)"]
    assert [call["tid"] for call in spans(*CALLS)] == [job.pid]


@pytest.mark.parametrize(("capability", "major"), [("61", 12), ("70", 12), ("75", 13)])
def test_static_runtime_gets_a_cupti_that_knows_its_gpu(start, capability, major):
    path = f"{DOUBLES / '12.9'}:{DOUBLES / '13.0'}"
    env = {"LD_LIBRARY_PATH": path, "FAKE_DRIVER_VERSION": "13000", "FAKE_CAPABILITY": capability}
    job = start(DOUBLES / "native_gpu_job", env=env)
    job.expect("ready")
    with capture(job):
        pass
    maps = Path(f"/proc/{job.pid}/maps").read_text()
    assert f"libcupti.so.{major}" in maps and f"libcupti.so.{25 - major}" not in maps


@pytest.mark.parametrize(
    ("runtime", "cupti", "release"),
    [
        ("nvidia/cuda_runtime/lib", "nvidia/cuda_cupti/lib", "12.8"),
        ("nvidia/cu13/lib", "nvidia/cu13/lib", "13.0"),
        ("cuda/lib64", "cuda/extras/CUPTI/lib64", "12.0"),
        ("cuda/targets/linux/lib", "cuda/extras/CUPTI/lib64", "12.4"),
    ],
)
def test_cupti_of_the_runtimes_major_is_found_beside_it(start, runtime, cupti, release):
    for folder in (runtime, cupti):
        Path(folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(cupti_double(release), cupti)
    shutil.copy(cupti_double("13.1" if release < "13" else "12.1"), cupti)
    copied = shutil.copy(real_library(release, "libcudart"), runtime)
    job = start_gpu_job(start, DRIVER, Path(copied).resolve())
    ask(job, "use_devices(0)")
    with capture(job):
        ask(job, "launch('found')")
    assert names("kernel") == ["found"]
    maps = Path(f"/proc/{job.pid}/maps").read_text()
    assert f"{cupti}/libcupti.so.{release[:2]}" in maps
    assert f"{cupti}/libcupti.so.{25 - int(release[:2])}" not in maps


def test_cuda_is_never_initialised_for_the_job_but_is_noticed_when_it_is(start):
    job = start_gpu_job(start, DRIVER, cupti_double("12.8"))
    assert "has not used CUDA" in why_unavailable(job)
    assert ask(job, "process.fake_gpu_initializations()") == 0
    with capture(job, "gpu,pystack"):
        ask(job, "use_devices(2)")
        # The first may be the probe's rehearsal.
        for _ in range(2):
            wait_until(lambda: ask(job, "launch('late') or cupti_state()")["buffers"])
            wait_until(lambda: ask(job, "cupti_state()")["buffers"] == 0)
        ask(job, "launch('late')")
    assert gpu_source()["status"] == "recorded"
    assert set(names("kernel")) == {"late"}
    assert ask(job, "process.fake_gpu_contexts_held()") == 2  # the job's own retain and push


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this host has a driver")
@pytest.mark.parametrize("release", ["12.0", "13.2", RELEASES[-1]])
def test_real_cupti_without_a_driver(start, release):
    job = start_gpu_job(start, real_library(release, "libcupti"))
    assert "no NVIDIA driver" in why_unavailable(job)


@pytest.mark.parametrize("release", ["12.0", "12.9", "13.0", RELEASES[-1]])
def test_real_cupti_that_cannot_reach_the_driver(start, release):
    job = start_gpu_job(start, DRIVER, real_library(release, "libcupti"))
    ask(job, "use_devices(0)")
    assert "NVIDIA driver works" in why_unavailable(job)
    assert ask(job, "1 + 1") == 2


@pytest.mark.parametrize(
    ("libraries", "env", "reason"),
    [
        ([real_library("13.2", "libcupti")], {"FAKE_DRIVER_VERSION": "12080"}, "upgrade the NVI"),
        ([], {"FAKE_DRIVER_VERSION": "11080"}, "driver belongs to CUDA 11"),
        ([cupti_double("12.4")], {"FAKE_CUPTI_OUT_OF_MEMORY": "1"}, "CUPTI_ERROR_OUT_OF_MEMORY"),
        ([cupti_double("13.2")], {"FAKE_CUPTI_CUSTOM_RECORDS": "1"}, "records of its own design"),
    ],
)
def test_unusable_cuda_is_explained(start, libraries, env, reason):
    job = start_gpu_job(start, DRIVER, *libraries, env=env)
    ask(job, "use_devices(0)")
    assert reason in why_unavailable(job)
    if "FAKE_DRIVER_VERSION" not in env:
        assert_cupti_left_alone(job)


@pytest.mark.parametrize("release", ["12.2", RELEASES[-1]])
def test_cupti_that_fails_for_good_is_named_and_never_called_again(start, release):
    job = start_on_gpu(start, release)
    with capture(job):
        ask(job, "launch('before')")
        wait_until(lambda: ask(job, "cupti_state()")["buffers"] == 0)
        ask(job, "launch('second flush')")
        wait_until(lambda: ask(job, "cupti_state()")["buffers"] == 0)
        ask(job, "process.fake_cupti_fail(b'no room'), launch('after')")
    assert names("kernel")[0] == "before"
    assert "end early: CUPTI failed for good (code 8: no room)" in gpu_source()["reason"]
    assert "restart the job" in why_unavailable(job)
    assert ask(job, "1 + 1") == 2


def test_cupti_that_keeps_silent_about_kernels_is_named(start):
    job = start_on_gpu(start, env={"FAKE_CUPTI_DEAF": "1"})
    with capture(job):
        ask(job, "launch('unseen')")
    assert "kernels were launched, but CUPTI reported none" in gpu_source()["reason"]


def test_incomplete_record_counts_as_a_drop(start):
    job = start_on_gpu(start, RELEASES[-1])
    with capture(job):
        ask(job, "launch('whole'), process.fake_cupti_spoil(), launch('spoiled')")
    assert names("kernel") == ["whole"]
    assert report("gpu.tap")["dropped"] == 1


@pytest.mark.skipif(any(Path("/usr/local").glob("cuda*")), reason="this host has a toolkit")
def test_missing_cupti_is_explained(start):
    job = start_gpu_job(start, DRIVER)
    ask(job, "use_devices(0)")
    assert "cannot load libcupti.so.13; install" in why_unavailable(job)


def test_rocm_is_named(start):
    job = start_gpu_job(
        start, Path(shutil.copy(DOUBLES / "libkineto_sees_gpu.so", "libamdhip64.so")).resolve()
    )
    assert "ROCm" in why_unavailable(job)


@pytest.mark.parametrize("release", ["12.4", "13.0"])
def test_work_that_the_gpu_has_yet_to_run_at_the_stop_is_recorded(start, release):
    job = start_on_gpu(start, release)
    with capture(job):
        ask(job, "keep_launching('steady', 100_000)")
        ask(job, "launch('last', 400_000)")
    kernels = spans("kernel")
    assert [kernel["dur"] for kernel in kernels if kernel["name"] == "last"] == [400_000]
    # The job launched on while the probe waited.
    launches = {call["args"]["correlation"] for call in spans(*CALLS)}
    assert launches == {kernel["args"]["correlation"] for kernel in kernels}
    assert report("gpu.tap")["dropped"] == 0
    assert_cupti_left_alone(job)


def test_kernel_that_never_ends_is_counted_and_holds_nothing_up(start):
    job = start_on_gpu(start)
    with capture(job):
        ask(job, "launch('hung', 10**9) or launch('quick')")
    assert names("kernel") == ["quick"]
    assert report("gpu.tap")["dropped"] == 1
    assert_cupti_left_alone(job)


def test_long_capture_reuses_its_buffers(start):
    job = start_on_gpu(start, "12.4")
    with capture(job):
        for _ in range(20):
            ask(job, "launch('many', count=10_000)")
            wait_until(lambda: ask(job, "cupti_state()")["buffers"] == 0, "a periodic flush")
    assert stats("gpu.tap", "kernels")[0]["count"] == 200_000  # 50 MB of CUPTI's records


def test_backlog_beyond_the_budget_is_dropped_and_counted(start):
    job = start_on_gpu(start, "12.9")
    with capture(job):
        ask(job, "[launch('hung', 10**9) or launch('many', count=499) for _ in range(240)] and 0")
    assert ask(job, "cupti_state()")["peak_bytes"] == 20 << 20
    summary = report("gpu.tap")
    assert summary["dropped"] > 240
    assert summary["dropped"] + len(spans("kernel", *CALLS)) == 2 * 120_000


def test_backlog_in_a_cupti_that_cannot_be_refused_ends_the_source(start):
    job = start_on_gpu(start, "12.8")
    with capture(job):
        ask(job, "[launch('hung', 10**9) or launch('many', count=499) for _ in range(240)] and 0")
        wait_until(lambda: ask(job, "cupti_state()")["kinds"] == 0)
    assert "more of them were pending than fit" in gpu_source()["reason"]
    assert_cupti_left_alone(job)


def test_attach_during_a_graph_capture_leaves_it_valid(start):
    job = start_on_gpu(start)
    ask(job, "begin_graph_capture(create_stream())")
    with capture(job):
        ask(job, "launch('seen')")
    assert names("kernel") == ["seen"]


def test_a_graph_built_before_the_attach_is_whole_in_each_of_20_captures(start):
    job = start_on_gpu(start)
    ask(job, "bool(replay_graph := graph_of('mm', 'relu'))")
    for _ in range(20):
        with capture(job):
            assert ask(job, "[replay_graph(), replay_graph()]") == [0, 0]
        assert names("kernel") == ["mm", "relu"] * 2
    assert_cupti_left_alone(job)


def test_each_capture_holds_its_own_work(start):
    job = start_on_gpu(start)
    for number in range(3):
        ask(job, "launch('between')")
        with capture(job):
            ask(job, f"launch('kernel {number}')")
        assert (names("kernel"), names(*CALLS)) == ([f"kernel {number}"], ["cudaLaunchKernel"])
        assert gpu_source()["reason"] is None
    assert ask(job, "process.fake_cupti_sessions()") <= 4  # one rehearsal at most


def test_fork_and_exit_during_a_capture(start):
    job = start_on_gpu(start)
    with capture(job) as recorder:
        ask(job, "launch('before fork')")
        assert ask(job, "fork_child_that_exits()") == 0
        job.send("launch('before exit') or time.sleep(0.001) or sys.exit(7)")
        assert job.wait() == 7
        recorder.wait()
    assert names("kernel") == ["before fork", "before exit"]


def test_exec_during_a_capture(start):
    job = start_on_gpu(start)
    with capture(job):
        ask(job, "launch('before exec')")
        wait_until(lambda: ask(job, "cupti_state()")["buffers"] == 0)
        ask(job, "launch('second flush')")
        wait_until(lambda: ask(job, "cupti_state()")["buffers"] == 0)
        job.send("os.execv(sys.executable, [sys.executable, *sys.argv])")
        job.expect("ready")
    assert names("kernel")[0] == "before exec"


def test_killed_recorder_leaves_cupti_alone(start):
    job = start_on_gpu(start)
    with capture(job) as recorder:
        ask(job, "keep_launching('steady', 5)")
        recorder.kill()
    wait_until(lambda: not ask(job, "cupti_state()")["subscribed"])
    assert_cupti_left_alone(job)
