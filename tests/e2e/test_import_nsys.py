"""Reading Nsight Systems' SQLite exports, with databases that follow its schema."""

import contextlib
import os
import sqlite3
from pathlib import Path

import pytest
from harness import gputap, report, stats
from kineto import pick, repairs

PROCESS = 1 << 48 | 77 << 24
THREAD = PROCESS | 78
ON_GPU = {"globalPid": PROCESS, "deviceId": 0, "streamId": 7}
STRINGS = ["void gemm<float>(float*)", "cudaLaunchKernel_v7000", "cuLaunchKernel", "forward"]


def kernel(start, end, link):
    sizes = {f"{kind}{axis}": 1 for kind in ("grid", "block") for axis in "XYZ"}
    return ON_GPU | sizes | {"start": start, "end": end, "correlationId": link, "demangledName": 0}


def call(start, link, name, event_class):
    times = {"start": start, "end": start + 1000, "globalTid": THREAD}
    return times | {"correlationId": link, "nameId": name, "eventClass": event_class}


def nvtx(start, end, text, text_id=None, event_type=59):
    times = {"start": start, "end": end, "globalTid": THREAD}
    return times | {"eventType": event_type, "text": text, "textId": text_id}


def write(name="report.sqlite", **tables):
    strings = [{"id": number, "value": text} for number, text in enumerate(STRINGS)]
    with contextlib.closing(sqlite3.connect(name)) as database, database:
        for table, rows in {"StringIds": strings, **tables}.items():
            database.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
            places = ", ".join(f":{column}" for column in rows[0])
            database.executemany(f"INSERT INTO {table} VALUES ({places})", rows)
    return Path(name)


def test_a_report_with_every_table():
    copy = {
        "start": 60_000,
        "end": 64_000,
        "bytes": 4096,
        "copyKind": 1,
        "srcKind": 0,
        "dstKind": 2,
    }
    path = write(
        CUPTI_ACTIVITY_KIND_RUNTIME=[call(3000, 1, 1, 0), call(22_000, 2, 2, 1)],
        CUPTI_ACTIVITY_KIND_KERNEL=[kernel(5000, 15_000, 1), kernel(25_000, 45_000, 2)],
        CUPTI_ACTIVITY_KIND_GRAPH_TRACE=[ON_GPU | {"start": 50_000, "end": 55_000, "graphId": 3}],
        CUPTI_ACTIVITY_KIND_MEMCPY=[ON_GPU | copy],
        CUPTI_ACTIVITY_KIND_MEMSET=[ON_GPU | {"start": 70_000, "end": 71_000, "memKind": 2}],
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION=[ON_GPU | {"start": 1, "end": 80_000, "syncType": 3}],
        NVTX_EVENTS=[
            nvtx(0, None, "NCCL", event_type=75),
            nvtx(1000, 90_000, "ProfilerStep#4, op_id = 1"),
            nvtx(1500, 30_000, None, text_id=3),
            nvtx(2000, 6000, "aten::mm, seq = 5, op_id = 2, sizes = [[2, 3], [3, 4]], more = 1"),
            nvtx(21_000, 24_000, "aten::mm, op_id = 3"),
        ],
        PROCESSES=[{"globalPid": PROCESS, "name": "python"}, {"globalPid": 5 << 24, "name": "sh"}],
        MPI_RANKS=[{"globalTid": THREAD, "rank": 6}],
        TARGET_INFO_GPU=[{"id": 0, "name": "hidden"}, {"id": 1, "name": "H100"}],
        TARGET_INFO_CUDA_DEVICE=[{"gpuId": 1, "cudaId": 0, "pid": 77}],
    )
    summary = report(path)
    assert pick(summary["processes"], "pid", "rank", "command") == [(77, 6, "python")]
    assert pick(summary["devices"], "name", "compute_us", "memory_us") == [("H100", 35, 5)]
    assert (summary["events"], summary["repairs"]) == (12, [])
    assert pick(stats(path, "kernels"), "name", "total_us") == [
        (STRINGS[0], 30),
        ("CUDA graph 3", 5),
    ]
    assert set(pick(stats(path, "ops"), "name", "count", "gpu_us")) == {
        ("aten::mm", 2, 30),
        ("forward", 1, 30),
    }
    assert pick(stats(path, "steps"), "step", "duration_us") == [(4, 89)]
    gputap("export", path, "--format", "chrome", "-o", "out.json")
    for text in ('"cudaLaunchKernel"', "Memcpy HtoD (Pageable -> Device)", "[[2,3],[3,4]]"):
        assert text in Path("out.json").read_text()


def test_os_runtime_calls():
    lock = {"start": 1000, "end": 8000, "globalTid": THREAD, "nameId": 0}
    path = write(StringIds=[{"id": 0, "value": "pthread_mutex_lock"}], OSRT_API=[lock])
    assert pick(stats(path, "osrt_sum"), "name", "total_us") == [("pthread_mutex_lock", 7)]
    assert pick(stats(path, "suspended"), "reason", "location") == [("lock", None)]


def test_bad_times_are_repaired():
    kernels = [kernel(0, 0, 1), kernel(5000, 4000, 2), kernel(6000, 9000, 3), kernel(8000, 9500, 4)]
    path = write(
        CUPTI_ACTIVITY_KIND_RUNTIME=[call(7000, 3, 1, 0)],
        CUPTI_ACTIVITY_KIND_KERNEL=kernels,
        NVTX_EVENTS=[nvtx(5500, None, "never popped")],
    )
    kinds = ("zero_timestamp", "bad_duration", "overlap", "clock_skew", "unmatched")
    assert repairs(path) == dict.fromkeys(kinds, (1, None))
    assert pick(report(path)["devices"], "busy_us", "span_us") == [(3.5, 4.5)]


def test_a_cut_database_keeps_its_first_rows():
    path = write(CUPTI_ACTIVITY_KIND_KERNEL=[kernel(n * 10, n * 10 + 5, 0) for n in range(1, 2001)])
    size = path.stat().st_size // 8192 * 4096
    os.truncate(path, size)
    summary = report(path)
    assert 700 < summary["events"] < 1100 and not summary["complete"]
    assert repairs(path) == {"truncated": (1, size)}


def test_a_table_whose_definition_is_damaged_is_reported():
    path = write(CUPTI_ACTIVITY_KIND_KERNEL=[kernel(10, 15, 0)])
    assert repairs(path) == {}
    table = b" CUPTI_ACTIVITY_KIND_KERNEL"
    path.write_bytes(path.read_bytes().replace(b"TABLE" + table, b"TXBLE" + table))
    assert repairs(path).keys() == {"damaged_table"}


def test_another_database_is_refused():
    with contextlib.closing(sqlite3.connect("shop.sqlite")) as database:
        database.execute("CREATE TABLE orders (id)")
    assert "'shop.sqlite' is not a trace" in gputap("report", "shop.sqlite", status=1).stderr


@pytest.mark.parametrize("column", ["AS (hex(zeroblob(1000)))", f"DEFAULT '{'x' * 1000}'"])
def test_values_that_sqlite_would_make_up_are_refused(column):
    path = write(NVTX_EVENTS=[nvtx(1, 2, "a")])
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute(f"ALTER TABLE NVTX_EVENTS ADD more {column}")
    assert "far more than it holds" in gputap("report", path, status=1).stderr


def test_rows_may_share_a_long_name_but_not_a_huge_one():
    def with_name_of(size):
        rows = [nvtx(start, start + 1, None, text_id=0) for start in range(10_000)]
        return write(f"{size}.sqlite", StringIds=[{"id": 0, "value": "x" * size}], NVTX_EVENTS=rows)

    assert report(with_name_of(4000))["events"] == 10_000
    assert "very long names" in gputap("report", with_name_of(100_000), status=1).stderr


def test_rows_that_are_still_in_the_write_ahead_log_are_read():
    path = write(NVTX_EVENTS=[nvtx(1, 2, "a")])
    with contextlib.closing(sqlite3.connect(path)) as database:
        doubling = "INSERT INTO NVTX_EVENTS SELECT * FROM NVTX_EVENTS;"
        database.executescript("PRAGMA journal_mode = WAL;" + doubling * 15)
        assert report(path)["events"] == 2**15


def test_too_many_threads_are_refused():
    path = write(NVTX_EVENTS=[nvtx(1, 2, "a") | {"globalTid": tid} for tid in range(100_001)])
    assert "over 100000 threads" in gputap("report", path, status=1).stderr


def test_cuda_memory_usage():
    changes = [(10, 64, 1000, 2, 0), (20, 128, 300, 2, 0), (30, 64, 1000, 2, 1), (40, 64, 50, 1, 0)]
    columns = ("start", "address", "bytes", "memKind", "memoryOperationType")
    owner = {"globalPid": PROCESS, "deviceId": 3}
    rows = [owner | dict(zip(columns, change, strict=True)) for change in changes]
    path = write(CUPTI_ACTIVITY_KIND_KERNEL=[kernel(5, 15, 1)], CUDA_GPU_MEMORY_USAGE_EVENTS=rows)
    assert {
        row["name"]: (row["other_cuda_bytes"], row["peak_driver_bytes"], row["allocated_bytes"])
        for row in stats(path, "memory")
    } == {"GPU 3": (300, 1300, None), "CPU": (50, 50, None)}
    assert report(path)["repairs"] == []
