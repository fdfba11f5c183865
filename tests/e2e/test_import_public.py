"""Real traces give the figures that an independent script computed from them."""

import json

import pytest
from harness import gputap, public_data, query_rows, report, stats
from kineto import pick

WORK_COUNTS = """
    SELECT device, sum(kind = 'kernel') AS kernel_count, sum(kind = 'copy') AS memcpy_count,
           sum(kind = 'set') AS memset_count
    FROM (SELECT device, kind FROM kernels UNION ALL SELECT device, kind FROM copies) GROUP BY 1
"""
NCCL_UNION = """
    SELECT round(total(max(end_us - max(start_us, coalesce(covered, start_us)), 0)), 3) AS union_us
    FROM (SELECT start_us, end_us, max(end_us) OVER earlier AS covered FROM kernels
          WHERE name LIKE '%nccl%' OR name LIKE '%rccl%'
          WINDOW earlier AS (PARTITION BY device ORDER BY start_us
                             ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))
"""
KERNEL_TOTALS = """
    SELECT device, count(*) AS count, round(sum(duration_us) * 1000) AS total_ns
    FROM kernels GROUP BY 1 ORDER BY 1
"""


def is_nccl(name):
    return "nccl" in name.lower() or "rccl" in name.lower()


def total(rows, field):
    return round(sum(row[field] for row in rows), 3)


def kernel_figures(path):
    kernels = sorted(stats(path, "kernels"), key=lambda row: (-row["total_us"], row["name"]))
    nccl = [row for row in kernels if is_nccl(row["name"])]
    return {
        "kernel_count": total(kernels, "count"),
        "kernel_time_us": total(kernels, "total_us"),
        "top_kernels": [{k: row[k] for k in ("name", "count", "total_us")} for row in kernels[:5]],
        "nccl": {
            "kernel_count": total(nccl, "count"),
            "time_us": total(nccl, "total_us"),
            "union_us": query_rows(path, NCCL_UNION)[0]["union_us"],
        },
    }


def device_figures(path):
    counts = {row.pop("device"): row for row in query_rows(path, WORK_COUNTS)}
    return {
        str(row["id"]): {"busy_us": row["busy_us"], "span_us": row["span_us"], **counts[row["id"]]}
        for row in report(path)["devices"]
        if row["id"] in counts
    }


def figures(path):
    categories = stats(path, "categories")
    return {
        "event_count": total(categories, "count"),
        "events_by_category": dict(pick(categories, "name", "count")),
        **kernel_figures(path),
        "devices": device_figures(path),
        "profiler_steps": [
            {"name": f"ProfilerStep#{row['step']}", "dur_us": row["duration_us"]}
            for row in stats(path, "steps")
        ],
        "gpu_profiler_steps": [
            {"name": row["name"], "dur_us": row["duration_us"]}
            for row in stats(path, "gpu_ranges")
            if row["name"].startswith("ProfilerStep#")
        ],
    }


def expectations():
    return json.loads(public_data("kineto/expected.json").read_text())["traces"]


def test_every_expected_figure_is_reproduced():
    for name, expected in expectations().items():
        del expected["json_bytes"], expected["json_sha256"]  # these identify the file
        gputap("import", public_data(f"kineto/{name}"), "-o", "trace.tap", "-f")
        assert figures("trace.tap") == expected, name
        assert {row["kind"] for row in stats("trace.tap", "repairs")} <= {"overlap", "cut_step"}


def test_a_folder_of_eight_ranks():
    expected = [expectations()[f"v100-dlrm-8rank/rank{rank}.json.gz"] for rank in range(8)]
    assert pick(report(public_data("kineto/v100-dlrm-8rank"))["devices"], "rank", "busy_us") == [
        (rank, device["busy_us"])
        for rank in range(8)
        for device in expected[rank]["devices"].values()
    ]


@pytest.mark.parametrize(
    "name",
    [
        "kineto/h100-bert-small.json.gz",
        "kineto/mi300x-ddp-resnet-checkpointing-rank0.json.gz",
        "kineto/v100-dlrm-8rank",
        "nsys/h100-2gpu-nccl.sqlite",
    ],
)
def test_our_export_of_a_real_trace_reads_back(name):
    path = public_data(name)
    gputap("export", path, "--format", "chrome", "-o", "out.json.gz")
    for table in ("kernels", "ops", "python", "modules", "steps", "gpu_ranges"):
        assert stats("out.json.gz", table) == stats(path, table)
    assert report("out.json.gz")["devices"] == report(path)["devices"]


@pytest.mark.parametrize(
    ("name", "devices", "nccl", "nvtx", "gpu"),
    [
        ("h100-2gpu-nccl", [(0, 1793, 237473368), (1, 1794, 251362038)], 62, 17113, None),
        ("rtx3080-tiny", [(0, 2, 4129)], 0, None, "NVIDIA GeForce RTX 3080"),
    ],
)
def test_nsight_totals(name, devices, nccl, nvtx, gpu):
    path = public_data(f"nsys/{name}.sqlite")
    assert pick(query_rows(path, KERNEL_TOTALS), "device", "count", "total_ns") == devices
    assert total([row for row in stats(path, "kernels") if is_nccl(row["name"])], "count") == nccl
    assert dict(pick(stats(path, "categories"), "name", "kept")).get("NVTX_EVENTS") == nvtx
    assert {row["name"] for row in report(path)["devices"]} == {gpu}
