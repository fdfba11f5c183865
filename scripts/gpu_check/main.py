"""Checks gputap on a real GPU against torch.profiler and nvidia-smi, and measures its overhead."""

from __future__ import annotations

import argparse
import json
import os
import platform
import subprocess
import sys
import time
import traceback
from pathlib import Path
from typing import Any, Callable

from cases import CASES, Figures
from rig import HERE, Failure, Rig, Skip, require

TIME_LIMIT = 450
ROOT = HERE.parents[1]
SCRATCH_FILES = ("scratch.tap", "exported.json", "torch-profiler.json", "native", "watch.txt")
DESCRIBE_TORCH = """
import json, torch
gpus = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
print(json.dumps({"torch": torch.__version__, "cuda": torch.version.cuda, "gpus": gpus}))
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    names = [case.__name__ for case in CASES]
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(names)}")
    parser.add_argument(
        "-o", "--output", type=Path, default="gpu-check-results", help="folder for the results"
    )
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu only rehearses this script"
    )
    parser.add_argument("--preload", action="store_true", help="do not try ptrace")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(names):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    return arguments


def find_build() -> Path:
    for build in (ROOT / "build", ROOT / "dist" / "gpu-check" / "build"):
        if (build / "gputap").exists():
            return build
    raise Failure("gputap is not built; run scripts/build, or unpack the bundle in dist/")


def describe_host(rig: Rig) -> dict[str, Any]:
    try:
        host: dict[str, Any] = json.loads(rig.run(sys.executable, "-c", DESCRIBE_TORCH))
    except Failure as failure:
        last_words = str(failure).strip().splitlines()[-1]
        raise Failure(f"{last_words}; set PYTHON to a Python with a working PyTorch") from None
    require(
        host["gpus"] or not rig.on_gpu,
        f"torch {host['torch']} sees no GPU; run this on a host with an NVIDIA GPU and its driver",
    )
    return {**host, "python": platform.python_version(), "system": platform.platform()}


def choose_loading(rig: Rig) -> str:
    """Falls back on LD_PRELOAD where attaching is refused, as under gVisor."""
    if rig.preload:
        return "preloaded on request"
    job = rig.start(sys.executable, "-uc", "while True: print('=', input())")
    try:
        rig.gputap("attach", job.popen.pid, "-d", "50ms", "-o", "scratch.tap", "-f")
    except (Failure, subprocess.TimeoutExpired) as failure:
        rig.preload = True
        return f"preloaded, because: {str(failure).strip()}"
    finally:
        rig.kill_all()
    return "ptrace"


def run_case(rig: Rig, case: Callable[[Rig], Figures]) -> dict[str, Any]:
    began = time.monotonic()
    detail: object
    try:
        require(rig.patience(), f"not run: the limit of {TIME_LIMIT} s has passed")
        status, detail = "passed", case(rig)
        if not rig.on_gpu:
            rig.spare_torch_jobs()
    except Skip as skip:
        status, detail = "skipped", str(skip)
    except Failure as failure:
        status, detail = "failed", str(failure)
    except Exception:  # time on a GPU is scarce, so the other cases still run
        status, detail = "failed", traceback.format_exc()
    finally:
        rig.kill_all()
    seconds = round(time.monotonic() - began, 1)
    print(f"{status:8}{case.__name__} ({seconds} s): {str(detail)[:1500]}", flush=True)
    return {"name": case.__name__, "status": status, "seconds": seconds, "detail": detail}


def main() -> int:
    arguments = parse_arguments()
    # DCGM's host engine is somebody else's, unless whoever runs this names it.
    os.environ.setdefault("GPUTAP_DCGM", "off")
    output = arguments.output.resolve()
    rig = Rig(
        find_build(), output, arguments.device, time.monotonic() + TIME_LIMIT, arguments.preload
    )
    output.mkdir(parents=True, exist_ok=True)
    host = {**describe_host(rig), "device": rig.device, "loading": choose_loading(rig)}
    print(json.dumps(host), flush=True)
    results = []
    for case in CASES:
        if case.__name__ in arguments.cases or not arguments.cases:
            results.append(run_case(rig, case))
            report = json.dumps({"host": host, "cases": results}, indent=2)
            (output / "report.json").write_text(report + "\n")
    for job in rig.spare_jobs:
        job.finish()
    for name in SCRATCH_FILES:
        (output / name).unlink(missing_ok=True)
    print(f"The report and recordings are in {output}")
    return any(result["status"] == "failed" for result in results)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"gpu-check: {failure}")
