"""The dcgm source, from the doubles of NVML, DCGM and AMD SMI."""

import os
from pathlib import Path

import pytest
from capturing import chrome_events, recording, source
from fake_gpus import BUSY_GPU, FakeGpus, real_gpus, uuid_of
from gpu_harness import ask, start_on_gpu
from harness import CACHE, GPUTAP, ROOT, gputap, public_data, python, report, stats, wait_until
from hosting import findings

MIB = 2**20


@pytest.fixture
def job(start):
    job = start(python("3.12"), "-c", "print('ready'); input()")
    job.expect("ready")
    return job


def record(job, gpus, *options, sources="dcgm", status=0):
    options = ("-t", sources, "-d", "250ms", "-o", "trace.tap", "-f", *options)
    gputap("attach", job.pid, *options, env=gpus.env, status=status)
    assert gpus.lines("breaches") == []
    return stats("trace.tap", "dcgm")


def counters(subject="GPU 0"):
    return {row["name"]: row for row in stats("trace.tap", "counters") if row["subject"] == subject}


def wait_for_reading(name, value):
    """Until the growing file has it."""
    wait_until(lambda: counters().get(name, {"last": "absent"})["last"] == value, name)


def test_real_h100_under_load_is_reported_as_nvidia_smi_has_it(job):
    gpus = FakeGpus(["nvml"], {**real_gpus("h100-load.txt")[0], "nvlink_kib_each_way": 10**6})
    [row] = record(job, gpus, "--dcgm-fields", "DCGM_FI_DEV_MEMORY_TEMP,253,sm_active,fan_speed")
    expected = {
        **{"gpu": 0, "name": "NVIDIA H100 80GB HBM3", "uuid": uuid_of(0), "pid": None},
        **{"utilization": 1, "peak_used_bytes": 19818 * MIB, "least_free_bytes": 61263 * MIB},
        **{"power_w": 629, "power_limit_w": 700, "clock_mhz": 1980, "max_clock_mhz": 1980},
        **{"peak_temperature_c": 59, "throttled": 0, "pcie_generation": 5, "pcie_width": 16},
        **{"pcie_sent_bytes_per_s": 3092 * 1024, "pcie_received_bytes_per_s": 6346 * 1024},
        "nvlink_bytes_per_s": 2 * 1024 * 10**6,
    }
    assert row.pop("nvlink_bytes_per_s") == pytest.approx(expected.pop("nvlink_bytes_per_s"), 0.2)
    assert {key: row[key] for key in expected} == pytest.approx(expected)
    assert counters()["memory temperature"]["max"] == 55
    assert counters()["memory reserved"]["max"] == 479 * MIB
    assert "SM_ACTIVE, DCGM_FI_DEV_FAN_SPEED; most fields need DCGM" in source("dcgm")["reason"]
    assert findings() == {}

    exported = [event for event in chrome_events() if event["name"] == "GPU 0: power"]
    assert [(event["ph"], *event["args"].values()) for event in exported] == [("C", 629.45)]


def test_real_mig_gpu_has_no_utilization(job):
    [row] = record(job, FakeGpus(["nvml"], *real_gpus("h200-mig-load.txt")))
    assert (row["utilization"], row["nvlink_bytes_per_s"]) == (None, None)
    assert row["power_w"] > 0 and "utilization" not in counters()


def test_real_power_brake_is_found(job):
    rows = record(job, FakeGpus(["nvml"], *real_gpus("h100x8-hw-slowdown.txt")))
    assert [(row["gpu"], row["throttled"]) for row in rows] == [(gpu, 1) for gpu in range(8)]
    clocks = [row for row in stats("trace.tap", "counters") if row["name"] == "SM clock"]
    assert len({row["points"][0]["start_us"] for row in clocks}) == 1
    found = findings()["throttled_clocks"]
    assert "GPU 0 was throttled 100% of the time (power brake, hardware slow" in found["evidence"]
    assert found["severity"] == "warning" and "GPU 6, GPU 7." in found["evidence"]


def test_real_idle_gpus_slow_their_links_and_that_is_no_fault(job):
    rows = record(job, FakeGpus(["nvml"], *real_gpus("rtx4090x8-unknown-error.txt")))
    assert {(row["pcie_generation"], row["pcie_max_generation"]) for row in rows} == {(1, 4)}
    assert findings() == {}


def test_faults_are_found_on_the_jobs_gpu_alone(start):
    ours = {"width": 8, "used_mib": 79500, "free_mib": 500, "reasons": 0x4, "mhz": 900}
    gpus = FakeGpus(
        ["nvml"],
        {**BUSY_GPU, "lost": 1, "uuid": uuid_of(2)},
        {**BUSY_GPU, "uuid": uuid_of(1), "reasons": 0x40},
        {**BUSY_GPU, "uuid": uuid_of(0), **ours},
    )
    job = start_on_gpu(start)
    with recording(job.pid, "-t", "gpu,dcgm", env=gpus.env):
        ask(job, "launch('kernel')")
        wait_until(lambda: len(stats("trace.tap", "dcgm")) == 2)
    rows = stats("trace.tap", "dcgm")
    assert [(row["gpu"], row["pid"], row["device"]) for row in rows] == [
        (1, None, None),
        (2, job.pid, 0),
    ]
    found = findings()
    assert found["pcie_link"]["evidence"].endswith("never had more than 8 of 16 lanes.")
    assert found["gpu_memory_full"]["evidence"] == "GPU 2 had 0.49 of 78.1 GiB free at its fullest."
    throttled = found["throttled_clocks"]
    assert throttled["severity"] == "info" and "900 of 2000 MHz" in throttled["evidence"]
    assert "GPU 1" not in throttled["evidence"]


def test_power_cap_near_full_clock_is_no_finding(job):
    [row] = record(job, FakeGpus(["nvml"], {**BUSY_GPU, "reasons": 0x4}))
    assert row["throttle_reasons"] == "power cap" and findings() == {}


THROUGH_DCGM = {"dcgm.203": 77, "dcgm.252": 1000, "dcgm.155": 123.25, "dcgm.113": 1410}


def test_dcgm_comes_first_and_nvml_fills_its_blanks(job):
    more = {"dcgm.1002": 0.25, "dcgm.190": 2, "dcgm.206": 5, "dcgm.449": 3, "sent_kib": 8}
    gpus = FakeGpus(["dcgm", "nvml"], {**BUSY_GPU, **THROUGH_DCGM, **more}, BUSY_GPU)
    first, second = record(job, gpus, "--dcgm-fields", "SM_ACTIVE, pstate,206,54,9999,nonesuch")
    keys = ("utilization", "peak_used_bytes", "least_free_bytes", "power_w", "max_clock_mhz")
    assert [first[key] for key in keys] == pytest.approx([0.77, 1000 * MIB, 50000 * MIB, 123, 1410])
    assert (second["utilization"], second["max_clock_mhz"]) == pytest.approx((0.9, 2000))
    assert (first["nvlink_bytes_per_s"], first["pcie_sent_bytes_per_s"]) == (3072000, 8192)
    asked = [counters()[name]["last"] for name in ("SM active", "pstate", "enc_utilization")]
    assert asked == [25, 2, 5] and "SM active" not in counters("GPU 1")
    assert source("dcgm")["reason"].startswith("no value for uuid, 9999, nonesuch;")


@pytest.mark.parametrize(
    ("trouble", "utilization", "words"),
    [
        ("dcgm.no-profiling", 0.77, "DCGM refused to watch profiling fields"),
        ("dcgm.stale", 0.9, "no value for"),
        ("dcgm.address", 0.9, "start nv-hostengine"),
        ("dcgm.crash", 0.9, "DCGM crashed as it started"),
    ],
)
def test_trouble_with_dcgm_costs_only_its_own_fields(job, trouble, utilization, words):
    gpus = FakeGpus(["dcgm", "nvml"], {**BUSY_GPU, **THROUGH_DCGM, "dcgm.1002": 0.5})
    (gpus.folder / trouble).write_text("elsewhere")
    [row] = record(job, gpus, "--dcgm-fields", "1002")
    assert row["utilization"] == pytest.approx(utilization) and "SM active" not in counters()
    assert words in source("dcgm")["reason"]


@pytest.mark.parametrize(("series", "watts"), [(24, 400), (25, None), (26, 400)])
def test_amd(job, series, watts):
    gpu = {**BUSY_GPU, "series": series, "megatransfers": 16000}
    rows = record(job, FakeGpus(["amdsmi"], gpu, gpu, {"name": "Bare"}))
    keys = ("utilization", "power_w", "clock_mhz", "peak_temperature_c", "pcie_generation")
    assert [rows[1][key] for key in keys] == pytest.approx([0.9, watts, 1900, 60, 4])
    assert (rows[1]["peak_used_bytes"], rows[1]["least_free_bytes"]) == (30000 * MIB, 50000 * MIB)
    assert rows[2]["name"] == "Bare" and {rows[2][key] for key in (*keys, "throttled")} == {None}
    assert "generation 4 of 5" in findings()["pcie_link"]["evidence"]


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_stalled_call_leaves_a_gap_and_does_not_hold_up_the_end(job):
    gpus = FakeGpus(["nvml"], BUSY_GPU)
    stall = gpus.folder / "nvml.stall"
    with recording(job.pid, "-t", "dcgm", env=gpus.env):
        wait_for_reading("temperature", 60)
        stall.touch()
        wait_for_reading("temperature", None)
        gpus.set(0, {"celsius": 70})
        stall.unlink()
        wait_for_reading("temperature", 70)
        stall.touch()
        wait_until(lambda: len(gpus.lines("stalled")) == 2)
    wait_until(lambda: is_gone(gpus.lines("stalled")[0]))
    assert report("trace.tap")["complete"]
    assert "NVML stalled on GPU 0" in source("dcgm")["reason"]
    temperature = counters()["temperature"]
    assert 60 == temperature["min"] < temperature["mean"] < temperature["max"] == 70
    assert chrome_events()


def test_stalled_child_dies_with_gputap(job, start):
    gpus = FakeGpus(["nvml"], BUSY_GPU)
    (gpus.folder / "nvml.stall").touch()
    recorder = start(GPUTAP, "attach", job.pid, "-t", "dcgm", "-o", "trace.tap", env=gpus.env)
    [child] = wait_until(lambda: gpus.lines("stalled"))
    files = [os.readlink(path) for path in Path(f"/proc/{child}/fd").iterdir()]
    assert not [name for name in files if name.startswith("pipe") or name.endswith(".tap")]
    recorder.process.kill()
    wait_until(lambda: is_gone(child))


def why_unavailable(job, gpus):
    assert record(job, gpus, sources="dcgm,pystack") == []
    assert (source("dcgm")["status"], source("pystack")["status"]) == ("unavailable", "recorded")
    return source("dcgm")["reason"]


def test_library_that_never_starts_is_given_up(job):
    gpus = FakeGpus(["nvml"], BUSY_GPU)
    (gpus.folder / "nvml.stall").touch()
    assert "NVML stalled as it started" in why_unavailable(job, gpus)


def test_nvidias_own_library_without_a_driver(job):
    gpus = FakeGpus(["amdsmi"])
    Path("libnvidia-ml.so.1").symlink_to(CACHE / "nvml-newest/lib/stubs/libnvidia-ml.so")
    gpus.env["LD_LIBRARY_PATH"] += f":{Path.cwd()}"
    reason = why_unavailable(job, gpus)
    assert (
        "NVML does not start (the driver is not loaded)" in reason
        and "check that nvidia-smi works" in reason
    )
    assert "AMD SMI does not start (Driver not loaded)" in reason


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("DCGM_FI_DEV_NONESUCH", "dcgmi dmon -l"),
        ("203,", "field ''"),
        ("65536", "field '65536'"),
        (",".join(map(str, range(500, 560))), "the most is 64"),
    ],
    ids=["name", "empty", "number", "many"],
)
def test_bad_fields_are_refused(fields, words):
    assert words in gputap("attach", "nothing-runs", "--dcgm-fields", fields, status=2).stderr


def test_gpu_checks_comparison_accepts_real_figures_and_rejects_wrong_units(job, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts" / "gpu_check")
    import host_metrics
    import rig

    names, values = public_data("nvidia-smi/h100-load.csv").read_text().splitlines()[:2]
    pairs = zip(names.split(", "), values.split(", "), strict=True)
    smi = {name.split()[0]: value.split(" ")[0] for name, value in pairs}
    smi |= {"clocks.sm": smi["clocks.current.sm"]}
    [row] = record(job, FakeGpus(["nvml"], *real_gpus("h100-load.txt")))
    host_metrics.compare_gpu(row, smi)
    with pytest.raises(rig.Failure, match="power_w"):
        host_metrics.compare_gpu({**row, "power_w": row["power_w"] * 1000}, smi)


def test_stalls_that_pass_do_not_add_up_to_losing_the_gpu(job):
    gpus = FakeGpus(["nvml"], BUSY_GPU)
    stall = gpus.folder / "nvml.stall"
    with recording(job.pid, "-t", "dcgm", env=gpus.env):
        wait_for_reading("temperature", 60)
        for celsius in 61, 62, 63:
            stall.touch()
            wait_for_reading("temperature", None)
            gpus.set(0, {"celsius": celsius})
            stall.unlink()
            wait_for_reading("temperature", celsius)
    assert counters()["temperature"]["last"] == 63
