"""A host for diagnose: folders that stand for /sys, /dev and /proc/driver in a mount namespace."""

import json
import os
import threading
from pathlib import Path

from fake_gpus import BUSY_GPU, FakeGpus
from harness import gputap

MOUNTS = (
    "mount --bind /dev/null host/dev/null && mount --rbind host/dev /dev"
    " && mount --bind host/bus /sys/bus && mount --bind host/class /sys/class"
    ' && mount --bind host/driver /proc/driver && exec "$@"'
)
ON_FAKE_HOST = ("unshare", "-m", "sh", "-c", MOUNTS, "-")
LIVE_CONFIG = bytes.fromhex("de10302306041000a1000203")


def address(index):
    return f"0000:{0x1A + index:02x}:00.0"


def healthy_gpu(index, **values):
    memory = {"uncorrected": 0, "remapped_rows": 0}
    return {**BUSY_GPU, **memory, "pci": address(index), "pstate": 0, **values}


def write(path, content):
    path = Path("host", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
    return path


def change_after_first_reading(path, later):
    first = path.read_bytes()
    path.unlink()
    os.mkfifo(path)

    def serve(pipe):
        with pipe.open("wb") as reader:
            pipe.with_name("draft").write_text(f"{later}\n")
            pipe.with_name("draft").replace(pipe)
            reader.write(first)

    threading.Thread(target=serve, args=[path.resolve()], daemon=True).start()


class FakeHost:
    def __init__(self, *gpus, libraries=("nvml",)):
        self.gpus = FakeGpus(libraries, *gpus)
        for folder in ("bus", "class", "driver"):
            Path("host", folder).mkdir(parents=True)
        write("dev/null", b"")

    def add_card(self, index, driver="nvidia", is_offered=True, **files):
        folder = f"bus/pci/devices/{address(index)}"
        usual = {"vendor": "0x10de", "device": "0x2330", "class": "0x030200", "config": LIVE_CONFIG}
        for name, content in {**usual, **files}.items():
            write(f"{folder}/{name}", content)
        if driver:
            Path("host", folder, "driver").symlink_to(f"../../drivers/{driver}")
        if driver == "nvidia":
            text = f"Model: \t\t Fake\nDevice Minor: \t {index}\nGPU Excluded:\t No"
            write(f"driver/nvidia/gpus/{address(index)}/information", text)
        if driver == "nvidia" and is_offered:
            write(f"dev/nvidia{index}", b"")
        return Path("host", folder)

    def diagnose(self, job, *options, duration=0, within=()):
        """The log is given, so that the real kernel's does not count."""
        Path("boot.log").write_text("[    0.000000] Linux version 6.8.0\n")
        done = gputap(
            *("diagnose", job.pid, "-d", duration, "--no-probe", "--json", *options),
            *("--kernel-log", "boot.log"),
            prefix=(*ON_FAKE_HOST, *within),
            env=self.gpus.env,
            status=None,
        )
        assert self.gpus.lines("breaches") == []
        report = json.loads(done.stdout)
        assert (done.returncode == 3) == (report["verdict"] in ("gpu-fault", "hang", "slow"))
        return report


def alarms(report):
    """The findings of GPUs and links, by rule."""
    ours = ("gpu_", "pcie", "nvlink", "rdma_link", "network_link", "xid")
    return {row["rule"]: row for row in report["findings"] if row["rule"].startswith(ours)}


def statuses(report):
    return [row["status"] for row in report["gpus"]]


def gaps(report, subject):
    return [row for row in report["unexamined"] if row["subject"] == subject]


def links(report, kind):
    return {row["name"]: row for row in report["links"] if row["kind"] == kind}
