"""Time breakdown and overlap against HolisticTraceAnalysis's, on real traces.

gputap reads each file as it is. Where docs/reference/reports.md explains a difference, HTA gets
a copy with that one cause taken out, and must then agree.
"""

import gzip
import json
import math
import subprocess
from pathlib import Path

import pytest
from harness import public_data, python, report


def without_waits(event):
    return None if event.get("cat") == "cuda_sync" else event


def without_operators_streams(event):
    if event.get("cat") == "cpu_op":
        event.get("args", {}).pop("stream", None)
    return event


def without_steps(event):
    return None if event.get("name", "").startswith("ProfilerStep#") else event


def as_nccl(event):
    is_custom = event.get("cat") == "kernel" and "multimem_all_reduce" in event["name"]
    return {**event, "name": "ncclKernel"} if is_custom else event


TRACES = {
    "a100-alexnet-stream-sync": [without_waits],
    "a100-ddp-resnet-rank0": [],
    "a100-event-sync": [without_waits],
    "a100-event-sync-multistream": [without_waits],
    "a100-train-cudagraphs-rank0": [without_steps],
    "a100-triton": [without_operators_streams],
    "b200-eager-rank0": [as_nccl, without_operators_streams],
    "h100-bert-small": [],
    "h100-qwen-0.5b": [],
    "mi210-gpu-only": [],
    "mi250-toy-train": [],
    "mi300x-ddp-resnet-checkpointing-rank0": [without_steps],
    "mi300x-qwen-0.5b": [],
    "mi300x-sglang-decode": [],
    "mi300x-torch-compile": [without_operators_streams],
    "resnet50-2021-autograd-api": [],
    "v100-ddp-ns-resolution": [],
    **{f"v100-dlrm-8rank/rank{rank}": [] for rank in range(8)},
    "v100-resnet50-2021-workers0": [],
    "v100-train-cudagraphs-rank1": [without_steps],
    "vllm-decode-full-graph": [],
    "vllm-prefill-piecewise-graphs": [],
}


def original(name):
    return public_data(f"kineto/{name}.json.gz")


def edited(name, folder):
    if not TRACES[name]:
        return original(name)
    trace = json.loads(gzip.decompress(original(name).read_bytes()))
    for edit in TRACES[name]:
        trace["traceEvents"] = list(filter(None, map(edit, trace["traceEvents"])))
    path = folder / f"{name}.json"
    path.write_text(json.dumps(trace))
    return path


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hta")
    script = Path(__file__).with_name("hta_breakdown.py")
    command = [python("hta"), script, *(edited(name, folder) for name in TRACES)]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return dict(zip(TRACES, map(json.loads, lines)))


@pytest.mark.parametrize("name", TRACES)
def test_breakdown_and_overlap(reference, name):
    (ours,), theirs = report(original(name))["devices"], reference[name]
    # HTA holds microseconds since 1970 in doubles, which are a quarter of one apart.
    for field in ("span_us", "idle_us", "compute_us"):
        assert ours[field] == pytest.approx(theirs[field], abs=0.25), field
    if ours["communication_us"]:
        assert ours["overlap"] == pytest.approx(theirs["overlap"], abs=0.0001)
    else:
        assert ours["overlap"] is None and math.isnan(theirs["overlap"])
