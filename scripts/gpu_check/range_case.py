"""-c cudaProfilerApi on a GPU, from torch and from a static runtime, which only CUPTI hears."""

from __future__ import annotations

import shutil
import sys
from typing import Any

from rig import HERE, Rig, Skip, require

RANGES = 3


def kernels_of_each_range(rig: Rig, *command: object) -> list[list[str]]:
    options = ["-c", "cudaProfilerApi", "--capture-range-end", f"repeat:{RANGES}"]
    rig.gputap("profile", *options, "-f", "-o", "range", *command)
    kernels = []
    for number in range(1, RANGES + 1):
        trace = f"range.{number}.tap"
        note = rig.report(trace)["note"]
        require(not note, f"{trace}: {note}")
        spans = sorted(rig.spans(trace), key=lambda span: span["ts"])
        kernels.append([span["name"] for span in spans if span.get("cat") == "kernel"])
    return kernels


def capture_ranges_hold_their_own_kernels(rig: Rig) -> dict[str, Any]:
    if not rig.on_gpu:
        raise Skip("needs a GPU")
    for names in kernels_of_each_range(rig, sys.executable, HERE / "range_job.py"):
        require(
            len(names) == 3 and "sin" in names[0] and "exp" in names[2],
            f"a range of torch's has other kernels than it launched: {names}",
        )
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc:
        rig.run(nvcc, "-arch=native", "-cudart=static", "-o", "ranged", HERE / "range.cu")
        kernels = kernels_of_each_range(rig, rig.output / "ranged")
        require(kernels == [["inside()"]] * RANGES, f"the native program's ranges have {kernels}")
    return {"static_runtime_checked": bool(nvcc)}
