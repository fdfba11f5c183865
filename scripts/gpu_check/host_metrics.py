"""The sources dcgm and rdma, against nvidia-smi and sysfs."""

from __future__ import annotations

import shutil
import time
from pathlib import Path
from typing import Any

from rig import Rig, require

MIB = 2**20
# nvidia-smi's field: our column, its unit there, and by how much the two may differ.
SMI_FIELDS = {
    "memory.used": ("peak_used_bytes", MIB, 256),
    "memory.free": ("least_free_bytes", MIB, 256),
    "utilization.gpu": ("utilization", 0.01, 35),
    "power.draw": ("power_w", 1, 100),
    "enforced.power.limit": ("power_limit_w", 1, 1),
    "clocks.sm": ("clock_mhz", 1, 400),
    "clocks.max.sm": ("max_clock_mhz", 1, 0),
    "temperature.gpu": ("peak_temperature_c", 1, 8),
    "pcie.link.gen.max": ("pcie_max_generation", 1, 0),
    "pcie.link.width.current": ("pcie_width", 1, 0),
}


def why_unavailable(rig: Rig, trace: str, name: str) -> dict[str, Any]:
    source = next(row for row in rig.report(trace)["sources"] if row["name"] == name)
    require(source["status"] == "unavailable" and source["reason"], f"expected none: {source}")
    return {"unavailable": source["reason"]}


def compare_gpu(row: dict[str, Any], smi: dict[str, str]) -> None:
    for field, (column, unit, slack) in SMI_FIELDS.items():
        ours, theirs = row[column], smi[field].strip()
        if theirs.startswith("["):  # [N/A]
            require(ours is None, f"{column} is {ours}, and nvidia-smi has {theirs}")
        else:
            agrees = ours is not None and abs(ours / unit - float(theirs)) <= slack
            require(agrees, f"{column} is {ours}, and nvidia-smi has {theirs}")


def gpu_metrics_equal_nvidia_smis(rig: Rig) -> dict[str, Any]:
    job = rig.start_torch()
    job.ask("start_training()")
    has_smi = shutil.which("nvidia-smi")
    time.sleep(2 if has_smi else 0)
    with rig.capture(job, "metrics.tap", "gpu,torch,dcgm"):
        time.sleep(1 if has_smi else 0)
        query = f"--query-gpu=uuid,{','.join(SMI_FIELDS)}"
        listing = rig.run("nvidia-smi", query, "--format=csv,noheader,nounits") if has_smi else ""
    job.ask("stop_training()")
    if not has_smi:
        return why_unavailable(rig, "metrics.tap", "dcgm")
    lines = (line.split(",") for line in listing.splitlines())
    smi = {uuid: dict(zip(SMI_FIELDS, values)) for uuid, *values in lines}
    rows = rig.stats("metrics.tap", "dcgm")
    require({row["uuid"] for row in rows} == set(smi), f"{rows} are not the GPUs of {listing}")
    ours = [row for row in rows if row["pid"]]
    is_mig = "MIG" in rig.run("nvidia-smi", "-L")
    require(ours or is_mig or not rig.on_gpu, "no GPU is joined to the job")
    for row in ours:
        compare_gpu(row, smi[row["uuid"]])
    return {"gpus": ours}


def sent_words() -> dict[str, int]:
    words = {}
    for port in Path("/sys/class/infiniband").glob("*/ports/*"):
        counter = port / "counters" / "port_xmit_data"
        if (port / "state").read_text().startswith("4"):
            text = counter.read_text().strip() if counter.exists() else ""
            words[f"{port.parents[1].name}/{port.name}"] = int(text) if text.isdigit() else -1
    return words


def rdma_lies_within_sysfs_counts(rig: Rig) -> dict[str, Any]:
    job = rig.start_torch()
    before = sent_words()
    with rig.capture(job, "rdma.tap", "torch,rdma"):
        time.sleep(1 if before else 0)
    after = sent_words()
    if not before:
        return why_unavailable(rig, "rdma.tap", "rdma")
    rows = rig.stats("rdma.tap", "rdma")
    require({row["port"] for row in rows} == set(before), f"{rows} are not the ports {before}")
    for row in rows:
        most = 4 * (after[row["port"]] - before[row["port"]])
        if before[row["port"]] >= 0:
            require(row["sent_bytes"] <= most, f"{row}: sysfs counted {most} bytes")
    return {"ports": rows}
