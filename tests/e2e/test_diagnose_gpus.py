"""diagnose's GPUs and their processes, with the doubles of NVML and AMD SMI."""

import json
import os
import pty
import re
import signal
import subprocess
import termios
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from fake_gpus import BUSY_GPU
from fake_host import (
    ON_FAKE_HOST,
    FakeHost,
    address,
    alarms,
    change_after_first_reading,
    gaps,
    healthy_gpu,
    links,
    statuses,
)
from harness import GPUTAP, ROOT, WORKLOADS, gputap, needs_root, public_data, python, wait_until
from loading import wait_until_blocked
from smi_files import gpus_in
from watching import watching

pytestmark = needs_root

MIB = 2**20
SWITCHED = {"nvlinks": 18, "nvswitch": 1}
COLUMNS = {
    **{"name": "name", "fan": "fan_percent", "celsius": "temperature_c", "watts": "power_w"},
    **{"max_watts": "power_limit_w", "utilization": "utilization_percent", "mhz": "sm_clock_mhz"},
    **{"mig": "mig", "uncorrected": "ecc_uncorrected", "remapped_rows": "remapped_rows"},
}


@pytest.fixture
def job(start):
    job = start(python("3.12"), "-c", "print('ready'); input()", env={"RANK": "5"})
    job.expect("ready")
    wait_until_blocked(job.pid)
    return job


def screen_of(evidence, columns):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    text = b""
    with subprocess.Popen([GPUTAP, "diagnose", evidence], stdout=theirs), suppress(OSError):
        os.close(theirs)
        while part := os.read(ours, 4096):
            text += part
    os.close(ours)
    return text.decode().replace("\r", "")


def gpu_culprits(report):
    return [(row["pid"], row["rank"]) for row in report["culprits"] if row["cause"] == "gpu"]


@pytest.mark.parametrize(
    "name",
    [
        *("a100.xml", "rtx4000-ada.xml", "t4.xml", "h100-load.csv", "h100-load.txt"),
        *("h200-mig-load.txt", "rtx4090x8-unknown-error.txt"),
    ],
)
def test_real_healthy_gpus_are_shown_and_raise_no_alarm(job, name):
    gpus = gpus_in(name)
    report = FakeHost(*gpus).diagnose(job)
    assert alarms(report) == {} and gaps(report, "GPUs") == []
    assert statuses(report) == ["ok"] * len(gpus)
    for gpu, row in zip(gpus, report["gpus"]):
        assert {key: row[column] for key, column in COLUMNS.items()} == {
            key: gpu[key] for key in COLUMNS
        }
        assert row["temperature_c"] > 0 and row["power_w"] > 0
        assert row["memory_used_bytes"] == gpu["used_mib"] * MIB
        assert row["performance_state"] == f"P{gpu['pstate']:.0f}"
        assert row["pci"] == gpu["pci"][4:].lower()


def test_real_hardware_slowdown_is_one_finding_and_names_the_job(job):
    gpus = gpus_in("h100x8-hw-slowdown.txt")
    gpus[3]["processes"] = f"{job.pid} 100"
    report = FakeHost(*gpus).diagnose(job, "-o", "evidence.tap")
    assert report["verdict"] == "gpu-fault" and report["conclusion"].startswith("GPUs 0-7 of ")
    assert statuses(report) == ["hardware slowdown by the power brake"] * 8
    assert list(alarms(report)) == ["gpu_throttle"]
    assert "Ranks hit: 5." in alarms(report)["gpu_throttle"]["evidence"]
    assert gpu_culprits(report) == [(job.pid, 5)]
    assert json.loads(gputap("diagnose", "evidence.tap", "--json", status=3).stdout) == report

    screen = screen_of("evidence.tap", columns=80)
    assert max(map(len, screen.splitlines())) <= 80
    assert "GPUs: NVIDIA H100 80GB HBM3\n" in screen
    assert re.search(r"Temp C +Power W .*Perf +Util % +Memory .*Status", screen)
    assert re.search(r"sleeping +python\S* -c ", screen)


def test_check_on_hardware_accepts_a_real_query_and_rejects_a_wrong_figure(job, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts" / "gpu_check")
    import health_case
    import rig

    lines = public_data("nvidia-smi/h100-load.csv").read_text().splitlines()
    smi = {
        field.split(" [")[0]: re.sub(r" (W|%|MiB|MHz)$", "", value)
        for field, value in zip(*(line.split(", ") for line in lines))
    }
    (row,) = FakeHost(*gpus_in("h100-load.csv")).diagnose(job)["gpus"]
    health_case.compare_gpu(row, smi)
    with pytest.raises(rig.Failure, match="power_limit_w"):
        health_case.compare_gpu({**row, "power_limit_w": 700_000}, smi)


def test_real_nvlinks_with_one_taken_down(job):
    gpus = gpus_in("a100-nvlink-status.txt")
    gpus[6]["nvlink_4_up"] = 0
    report = FakeHost(*gpus).diagnose(job)
    assert statuses(report) == ["ok"] * 6 + ["NVLink down", "ok"]
    rows = links(report, "nvlink")
    assert (rows["GPU 0"]["state"], rows["GPU 0"]["speed"]) == ("12 of 12 up", "25 GB/s each")
    assert (rows["GPU 6"]["state"], rows["GPU 6"]["status"]) == ("11 of 12 up", "NVLink down")


FATAL = {
    "uncorrected ECC errors": {"uncorrected.next": 2},
    "row remapping pending": {"remapped_rows": 1, "remap_pending": 1},
    "row remapping failed": {"remap_failed": 1, "remap_pending": 1},
    "page retirement pending": {"remapped_rows": None, "retirement_pending": 1},
    "hardware slowdown": {"reasons": 0x8},
    "hardware slowdown for heat": {"reasons": 0x68},
    "lost": {"celsius.error": 15},
    "needs a reset": {"celsius.error": 16},
    "NVLink down": {**SWITCHED, "nvlinks_up": 0},
}
WARNINGS = {
    "throttled for heat": {"reasons": 0x20},
    "hardware slowdown at times": {"reasons": 0x48, "reasons.next": 0},
    "many retired pages": {"remapped_rows": None, "retired_pages": 61},
    "narrow PCIe link": {"width": 4},
    "slow PCIe link": {"generation": 1},
    "PCIe errors": {"replays": 3, "replays.next": 500},
    "NVLink errors": {**SWITCHED, "nvlink_errors": 1, "nvlink_errors.next": 9},
    "answers with errors": {"celsius.error": 999},
}


@pytest.mark.parametrize("status", [*FATAL, *WARNINGS])
def test_fault(job, status):
    sick = healthy_gpu(1, processes=f"{job.pid} 100", **{**FATAL, **WARNINGS}[status])
    report = FakeHost(healthy_gpu(0, **SWITCHED), sick).diagnose(job)
    assert statuses(report) == ["ok", status]
    (finding,) = (row for row in report["findings"] if row["title"].endswith(f": {status}"))
    assert finding["title"].startswith(f"GPU 1 ({address(1)})") and finding["advice"]
    assert finding["severity"] == ("critical" if status in FATAL else "warning")
    assert (report["verdict"] == "gpu-fault") == (status in FATAL)
    assert gpu_culprits(report) == ([(job.pid, 5)] if status in FATAL else [])


def test_what_only_looks_like_a_fault(job):
    harmless = [
        {"reasons": 0x1 | 0x2 | 0x4, "celsius.error": 26},  # a deprecated call
        {"reasons": 0x8, "reasons.next": 0},
        {"utilization": 0, "pstate": 8, "generation": 1},
        {"corrected": 900, "lifetime_uncorrected": 3, "remapped_rows": 2, "replays": 80},
        {"name": "Card", "nvlinks": 12, "nvlink_errors": 7},
        {"name": "Card", "nvlinks": 12, "nvlinks_up": 0},
        {"name": "Module", **SWITCHED},
        {"name": "Module", **SWITCHED, "nvlinks_up": 0, "mig": 1, "utilization": None},
    ]
    report = FakeHost(*(healthy_gpu(i, **gpu) for i, gpu in enumerate(harmless))).diagnose(job)
    assert alarms(report) == {} and statuses(report) == ["ok"] * len(harmless)


def test_nvlinks_of_each_generation_are_watched(job):
    keys = ("nvlink2_errors", "nvlink_errors", "nvlink5_errors")
    changes = [{key: 5, f"{key}.next": 12, "nvlink_kib_each_way": 1e9} for key in keys]
    changes.append({"name": "Other", "nvlink_2_up": 1, "nvlink_2_up.next": 0})
    gpus = (healthy_gpu(i, nvlinks=6, **change) for i, change in enumerate(changes))
    *erring, cut = links(FakeHost(*gpus).diagnose(job), "nvlink").values()
    assert [(row["errors"], row["new_errors"]) for row in erring] == [(12, 7)] * 3
    assert all(row["sent_bytes"] > 0 for row in erring)
    assert cut["status"] == "NVLink down"


def test_cards_against_the_drivers_list(job):
    host = FakeHost(healthy_gpu(0), healthy_gpu(1, lost=1))
    host.add_card(0)
    host.add_card(1, config=b"\xff" * 64)
    assert statuses(host.diagnose(job)) == ["ok", "fallen off the bus"]

    host.gpus.set(1, {"uuid": None})
    host.add_card(2)
    host.add_card(3, driver=None)
    report = host.diagnose(job)
    assert statuses(report) == ["ok", "fallen off the bus", *["dropped by the driver"] * 2]
    assert report["verdict"] == "gpu-fault" and address(1) in report["conclusion"]


def test_cards_that_are_not_ours_are_not_dropped(job):
    host = FakeHost(healthy_gpu(0), healthy_gpu(1, forbidden=1))
    host.add_card(0)
    host.add_card(1, is_offered=False)
    host.add_card(3, driver="vfio-pci", config=b"\xff" * 64)
    host.add_card(4, **{"class": "0x068000"})  # an NVSwitch
    for second_uuid in ("GPU-1", None):  # NVML refuses it, or does not list it
        host.gpus.set(1, {"uuid": second_uuid})
        report = host.diagnose(job)
        assert statuses(report) == ["ok", "hidden", "passed through"]
        assert alarms(report) == {} and gaps(report, "GPUs") == []


def test_pcie_errors_that_the_kernel_counts(job):
    host = FakeHost(healthy_gpu(0), healthy_gpu(1), healthy_gpu(2))
    counts = {
        "aer_dev_correctable": "RxErr 4\nTOTAL_ERR_COR 4",
        "aer_dev_fatal": "TOTAL_ERR_FATAL 0",
    }
    cards = [host.add_card(index, **counts) for index in range(3)]
    change_after_first_reading(cards[1] / "aer_dev_correctable", "RxErr 9\nTOTAL_ERR_COR 9")
    change_after_first_reading(cards[2] / "aer_dev_fatal", "TOTAL_ERR_FATAL 1")
    report = host.diagnose(job)
    assert statuses(report) == ["ok", "PCIe errors", "fatal PCIe error"]
    assert [row["new_errors"] for row in links(report, "pcie").values()] == [0, 5, 1]


@pytest.mark.parametrize("card", [None, {}, {"vendor": "0x1002", "class": "0x120000"}])
def test_gpus_without_a_library_are_a_gap_that_matters(job, card):
    host = FakeHost(libraries=())
    if card is not None:
        host.add_card(0, driver=None, **card)
    report = host.diagnose(job)
    assert any(gap["matters"] for gap in gaps(report, "GPUs")) == (card is not None)
    assert gaps(report, "GPUs") and statuses(report) == ["unreadable"] * (card is not None)
    (row,) = report["processes"]
    assert (row["pid"], row["rank"], row["gpu"], row["status"]) == (job.pid, 5, None, "sleeping")


def test_amd_gpus_are_shown(job):
    host = FakeHost(BUSY_GPU, libraries=["amdsmi"])
    host.add_card(0, driver="amdgpu", vendor="0x1002", **{"class": "0x120000"})
    report = host.diagnose(job)
    (row,) = report["gpus"]
    assert (row["utilization_percent"], row["memory_used_bytes"]) == (90, 30000 * MIB)
    assert "memory errors" in gaps(report, "AMD GPUs")[0]["reason"]


def test_call_that_never_returns_is_named_and_the_rest_is_kept(job):
    host = FakeHost(healthy_gpu(0), healthy_gpu(1, **{"celsius.stall": ""}), healthy_gpu(2))
    report = host.diagnose(job, duration=2)  # a call that began late has time to stand out
    assert [row["temperature_c"] for row in report["gpus"]] == [60, None, 60]
    assert report["gpus"][1]["memory_used_bytes"] == 30000 * MIB
    finding = alarms(report)["gpu_unresponsive"]
    assert "GPU 1" in finding["title"] and "nvmlDeviceGetTemperature" in finding["evidence"]
    assert report["verdict"] == "gpu-fault"
    wait_until(lambda: not Path("/proc", host.gpus.lines("stalled")[0]).exists())


def test_driver_and_bus_that_never_answer(job):
    host = FakeHost(healthy_gpu(0))
    (host.gpus.folder / "nvml.stall").touch()
    config = host.add_card(0) / "config"
    config.unlink()
    os.mkfifo(config)
    report = host.diagnose(job)
    evidence = " ".join(row["evidence"] for row in report["findings"])
    assert "nvmlInit_v2 had not returned" in evidence and "PCI configuration had not" in evidence
    assert report["verdict"] == "unknown"


def test_library_that_crashes_spares_the_bus(job):
    host = FakeHost(healthy_gpu(0))
    (host.gpus.folder / "nvml.crash").touch()
    host.add_card(0, config=b"\xff" * 64)
    report = host.diagnose(job)
    assert "NVML crashed" in gaps(report, "GPUs")[0]["reason"]
    assert statuses(report) == ["fallen off the bus"]


def test_xid_event_reaches_the_gpus_status(job):
    report = FakeHost(healthy_gpu(0), healthy_gpu(1, xid=48)).diagnose(job)
    assert [row["code"] for row in report["xids"]] == [48]
    assert statuses(report) == ["ok", "XID 48"] and report["verdict"] == "gpu-fault"


@pytest.fixture
def other(start):
    """A process of another pod, with a GPU open."""
    hold = "mount -t tmpfs none /dev && touch /dev/nvidia0 && exec 3</dev/nvidia0 && echo ready"
    pod = {"KUBERNETES_SERVICE_HOST": "kubernetes.invalid", "HOSTNAME": "neighbour-0"}
    other = start("unshare", "-m", "sh", "-c", f"{hold} && read line", env=pod)
    other.expect("ready")
    return other


@pytest.mark.parametrize("entry_size", [24, 32])
def test_processes(job, other, entry_size):
    host = FakeHost(healthy_gpu(0, process_size=entry_size), healthy_gpu(1))
    os.kill(other.pid, signal.SIGSTOP)
    wait_until(lambda: "(stopped)" in Path(f"/proc/{other.pid}/status").read_text())
    host.gpus.set(0, {"processes": f"{job.pid} 100 {other.pid} -1"})
    host.gpus.set(1, {"graphics_processes": f"{job.pid} 7"})
    rows = host.diagnose(job)["processes"]
    keys = ("pid", "rank", "gpu", "gpu_memory_bytes", "status")
    assert [tuple(row[key] for key in keys) for row in rows] == [
        (other.pid, None, 0, None, "stopped"),
        (job.pid, 5, 0, 100 * MIB, "sleeping"),
        (job.pid, 5, 1, 7 * MIB, "sleeping"),
    ]
    assert rows[0]["command"].endswith("read line") and rows[0]["pod"] == "neighbour-0"
    assert rows[1]["resident_bytes"] > MIB


def assert_hidden(evidence, other):
    rows = json.loads(gputap("diagnose", evidence, "--json", status=None).stdout)["processes"]
    (row,) = (row for row in rows if row["pid"] == other.pid)
    assert (row["gpu_memory_bytes"], row["command"], row["pod"]) == (5 * MIB, None, None)
    assert all(row["command"] for row in rows if row["pid"] != other.pid)


def test_diagnose_hides_bystanders(job, other):
    host = FakeHost(healthy_gpu(0, processes=f"{job.pid} 100 {other.pid} 5"))
    assert "neighbour-0" in str(host.diagnose(job))
    assert "neighbour-0" not in str(host.diagnose(job, "--hide-bystanders", "-o", "evidence.tap"))
    assert_hidden("evidence.tap", other)


def test_watch_hides_bystanders_in_a_hangs_evidence(start, other):
    job = start(python("3.12"), WORKLOADS / "console_rank.py", "--plain")
    job.expect("ready")
    host = FakeHost(healthy_gpu(0, processes=f"{job.pid} 100 {other.pid} 5"))
    options = ("--triggers", "hang", "--silence", "1s", "--step-entry", "console_rank:step")
    place = {"prefix": ON_FAKE_HOST, "env": os.environ | host.gpus.env}
    with watching(job.pid, *options, "--hide-bystanders", **place) as watch:
        steps = ("stats", "store", "-r", "steps", "--json")
        wait_until(lambda: gputap(*steps, status=None).stdout.count("duration_us") > 1)
        job.send("deadlock")
        watch.expect("No step for")
    (incident,) = Path("store/incidents").iterdir()
    assert "neighbour-0" not in (incident / "incident.json").read_text()
    assert_hidden(incident / "evidence.tap", other)


def test_pids_of_the_host_mean_nothing_in_a_container():
    """The driver's PID 2 is not the container's, and the one GPU is the worker's."""
    host = FakeHost(healthy_gpu(0, processes="2 100"))
    host.add_card(0)
    script = 'sleep 1000 & sleep 1000 3</dev/nvidia0 & until [ -e /proc/3/fd/3 ]; do :; done; "$@"'
    container = ("unshare", "-pf", "--kill-child", "--mount-proc", "sh", "-c", script, "-")
    rows = host.diagnose(SimpleNamespace(pid=3), within=container)["processes"]
    assert [(row["pid"], row["gpu"], row["command"] is None) for row in rows] == [
        (2, 0, True),
        (3, 0, False),
    ]
    assert rows[0]["status"] == "in another PID namespace"


def test_cpu_use_and_the_gpus_load_are_measured(start):
    job = start(python("3.12"), "-c", "print('ready')\nwhile True: pass")
    job.expect("ready")
    host = FakeHost(healthy_gpu(0, processes=f"{job.pid} 1", memory_utilization=11))
    (row,) = host.diagnose(job, "-o", "evidence.tap", duration=0.5)["processes"]
    assert 0 < row["cpu_percent"] < 120
    gputap("export", "evidence.tap", "--format", "chrome", "-o", "evidence.json")
    events = json.loads(Path("evidence.json").read_text())["traceEvents"]
    (use,) = (event["args"] for event in events if event["name"] == "gpu_use")
    assert (use["utilization"], use["memory_utilization"], use["power_w"]) == (90, 11, 400.5)


def test_diagnose_hides_bystanders_on_other_hosts(job, other):
    host = FakeHost(healthy_gpu(0, processes=f"{job.pid} 100 {other.pid} 5"))
    # The other host is this one, as only here are there GPUs.
    Path("ssh").write_text('#!/bin/sh\nfor script; do :; done\nexec sh -c "$script"\n')
    Path("ssh").chmod(0o755)
    Path("host/dev/zero").touch()
    os.truncate("host/dev/zero", 2**30)  # with which the login tries whether gputap fits
    done = gputap(
        *("diagnose", job.pid, "-d", "0s", "--no-probe", "--hide-bystanders"),
        *("--ssh", "node", "-o", "evidence.tap"),
        prefix=ON_FAKE_HOST,
        env={**host.gpus.env, "PATH": f"{Path.cwd()}:{os.environ['PATH']}"},
        status=None,
    )
    assert "Saved evidence.tap" in done.stderr
    assert_hidden("evidence.tap", other)
