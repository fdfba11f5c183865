"""query, and the SQLite export, on which plain SQLite shows what a query must give."""

import csv
import os
import random
import re
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import GPUTAP, PATIENCE, ROOT, gputap, public_data, query_rows, report, stats
from traces import GEMM, GEMM_BACKWARD, TRAIN, Trace, training

MANUAL = (ROOT / "docs/reference/query.md").read_text()


def values(path, sql):
    return [tuple(row.values()) for row in query_rows(path, sql)]


def exported(path, *options):
    gputap("export", path, "--format", "sqlite", "-f", "-o", "it's.db", *options)
    return sqlite3.connect("it's.db")


def test_a_kernel_and_what_it_is_tied_to():
    path = training(ranks=(0, 1))
    (row,) = query_rows(
        path, f"SELECT * FROM kernels WHERE name = '{GEMM}' AND rank = 1 AND step = 1"
    )
    assert row.items() >= {
        **{"kind": "kernel", "start_us": 1200, "duration_us": 200.5, "end_us": 1400.5, "pid": 110},
        **{"device": 0, "stream": 7, "correlation": 12, "class": "gemm"},
        **{"operator": "aten::addmm", "location": f"{TRAIN}:12 in forward"},
        "args": '{"grid":[8,1,1]}',
    }.items()  # fmt: skip
    assert values(
        path, f"SELECT name, start_us, rank FROM events WHERE id = {row['launch_id']}"
    ) == [("cudaLaunchKernel", 1160, 1)]
    assert values(
        path,
        "SELECT a.name, b.name, b.parent_id FROM operators a JOIN operators b ON b.id = a.parent_id"
        f" WHERE a.id = {row['operator_id']}",
    ) == [("aten::addmm", "aten::linear", None)]
    backward = f"SELECT DISTINCT operator, location FROM kernels WHERE name = '{GEMM_BACKWARD}'"
    assert values(path, backward) == [("aten::mm", f"{TRAIN}:12 in forward")]


def test_other_tables():
    path = training()
    assert values(path, "SELECT step, loss, whole FROM steps LIMIT 2") == [
        (0, 2.5, 1),
        (1, 1.25, 1),
    ]
    assert values(path, "SELECT sum(bytes) FROM copies") == [(240,)]
    assert values(path, "SELECT count(*) FROM events") == [(report(path)["events"],)]
    assert values(path, "SELECT pid, host, args ->> 'torch' FROM processes") == [
        (100, "node-a", "2.9")
    ]
    assert values(path, "SELECT max(j.value) FROM kernels, json_each(args, '$.grid') j") == [(8,)]


def test_the_manual_has_every_column_and_its_examples_run():
    path = training()
    for (table,) in values(path, "SELECT name FROM sqlite_master"):
        assert f"`{table}`" in MANUAL
        for column in query_rows(path, f"PRAGMA table_info({table})"):
            assert f"`{column['name']}`" in MANUAL
    examples = re.findall(r"```sql\n(.*?)```", MANUAL, re.S)
    assert examples and all(query_rows(path, sql) for sql in examples)


def random_trace(chance):
    trace = Trace()
    for rank in range(2):
        job = trace.process(100 + rank, rank)
        threads, stream, steps = [job.thread(1), job.thread(2)], job.stream(), job.steps()
        for link in range(1, 150):
            thread, t = chance.choice(threads), chance.randrange(100_000) / 100
            kind, name = chance.choice(["operator", "range"]), chance.choice(["a", "A", "7"])
            thread.add(kind, name, t, t + chance.choice([0, 0.001, 5, 300]))
            thread.add("runtime", "launch", t + 1, t + 2, link=link)
            stream.add("kernel", name, t + 3, t + 9.999, link=link)
        for step in range(4):
            steps.add("step", None, 250 * step, 250 * step + 250, value=step)
    trace.window(-0.007, 1000)
    return trace.write()


def test_filters_and_joins_give_what_plain_sqlite_gives():
    chance = random.Random(1)
    path = random_trace(chance)
    plain = exported(path)
    times = [
        time for row in plain.execute("SELECT start_us, end_us FROM operators") for time in row
    ]

    def condition():
        time = chance.choice([*chance.sample(times, 8), "1e300", "-1e300", "'500'", "'x'", "NULL"])
        column = chance.choice(["start_us", "end_us"])
        timed = f"{column} {chance.choice(['<', '<=', '=', '>=', '>'])} {time}"
        named = ["kind = 'range'", "kind = 'none'", "name = 7", "step = 2"]
        placed = ["rank = '1'", "track IN (0, 1, 5)", "pid = 100.0", "process = 0.5"]
        return "o." + chance.choice(4 * [timed] + named + placed)

    joins = [
        "k.operator_id = o.id",
        "k.operator_id = o.parent_id",
        "k.operator_id = o.id OR k.operator_id = o.parent_id",
        "k.name = o.name AND k.step = o.step AND k.rank = o.rank",
        "k.process = o.process AND o.start_us <= k.start_us AND o.end_us >= k.end_us",
        "o.start_us BETWEEN k.start_us AND k.end_us",
    ]
    found = 0
    for _ in range(120):
        join = f"{chance.choice(['', 'CROSS', 'LEFT'])} JOIN operators o ON {chance.choice(joins)}"
        tables = chance.choice(["operators o", f"kernels k {join}"])
        where = chance.choice([" AND ", " OR "]).join(
            condition() for _ in range(chance.randint(1, 3))
        )
        sql = f"SELECT count(*), sum(o.id), sum(o.parent_id) FROM {tables} WHERE {where}"
        expected = plain.execute(sql).fetchall()
        assert values(path, sql) == expected, sql
        found += expected[0][0] > 0
    assert found > 60
    assert values(path, "SELECT DISTINCT kind FROM events WHERE kind = 'STEP' COLLATE NOCASE") == [
        ("step",)
    ]


def test_joins_of_many_rows_finish():
    """Row against row, each of these would take billions of steps, and far more than PATIENCE."""
    count, trace = 60_000, Trace()
    job = trace.process()
    thread, stream = job.thread(1), job.stream()
    thread.add("range", "epoch", 0, 10 * count)
    for i in range(count):
        thread.add("operator", "aten::mm", 10 * i + 1, 10 * i + 8)
        thread.add("runtime", "cudaLaunchKernel", 10 * i + 2, 10 * i + 4, link=i + 1)
        stream.add("kernel", GEMM, 10 * i + 5, 10 * i + 9, link=i + 1)
    path = trace.write()
    for sql in (
        "kernels k JOIN api_calls a ON a.id = k.launch_id JOIN operators o ON o.id = k.operator_id",
        "kernels JOIN api_calls USING (process, correlation)",
        "kernels k WHERE EXISTS (SELECT 1 FROM api_calls a WHERE a.correlation = k.correlation)",
        "api_calls a JOIN operators o ON o.track = a.track AND o.kind = 'operator'"
        " AND o.start_us <= a.start_us AND o.end_us >= a.end_us",
    ):
        assert values(path, f"SELECT count(*) FROM {sql}") == [(count,)]


def test_filters_leave_other_chunks_unread():
    trace = Trace()
    job = trace.process()
    thread, stream = job.thread(1), job.stream()
    thread.add("operator", "aten::mm", 0, 1)
    chance = random.Random(1)
    for i in range(5000):
        stream.add("kernel", GEMM, 100 + i, 100 + i + chance.random(), link=chance.getrandbits(60))
    trace.window(0, 6000)
    path = trace.write()
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1  # among the kernels, which are nearly all of the file
    path.write_bytes(data)
    assert "damaged" in gputap("query", path, "SELECT count(*) FROM events", status=1).stderr
    for where in ("kind = 'operator'", "track = 0", "start_us < 50"):
        assert values(path, f"SELECT name FROM events WHERE {where}") == [("aten::mm",)]


@pytest.mark.parametrize("count", [0, 1, 10_000, 20_001])
def test_any_number_of_rows(count):
    sql = f"WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n LIMIT {count}"
    assert values(training(), sql) == [(i,) for i in range(count)]
    assert gputap("query", "test.tap", sql, "--csv").stdout.split() == [
        "i",
        *map(str, range(count)),
    ]


def test_values_stay_what_they_are():
    sql = "SELECT -5 a, '' a, NULL b, 0.1 + 0.2 c, 12345678.901 d, '=cmd' || char(27) e; -- note"
    assert query_rows(training(), sql) == [
        {"a": -5, "a_2": "", "b": None, "c": 0.3, "d": 12345678.901, "e": "=cmd\x1b"}
    ]
    text, table = (gputap("query", "test.tap", sql, *form).stdout for form in ((), ("--csv",)))
    assert "12345678.901" in text and "\x1b" not in text + table
    assert next(csv.DictReader(table.splitlines()))["e"].startswith("'=cmd")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DELETE FROM kernels", "can only read"),
        ("UPDATE processes SET rank = 1", "can only read"),
        ("DROP TABLE kernels", "can only read"),
        ("CREATE TEMP TABLE t AS SELECT 1", "can only read"),
        ("ATTACH 'other.db' AS other", "can only read"),
        ("VACUUM INTO 'copy.db'", "can only read"),
        ("PRAGMA writable_schema = 1", "can only read"),
        ("SELECT load_extension('./absent.so')", "can only read"),
        ("SELECT 1; DELETE FROM tracks", "one at a time"),
        ("SELECT * FROM kernel", "no such table: kernel; the tables are events, kernels"),
        ("SELECT dur FROM kernels", "no such column: dur; kernels has id, kind, name, start_us"),
        ("SELEC 1", 'near "SELEC": syntax error'),
        (" ", "the query is empty"),
        ("test.tap", "name a trace and then a query"),
    ],
)
def test_refusals(sql, message):
    before = training().read_bytes()
    assert message in gputap("query", "test.tap", sql, status=2).stderr
    assert (os.listdir(), Path("test.tap").read_bytes()) == (["test.tap"], before)


def test_ctrl_c_cancels():
    endless = (
        "WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i < 15000"
    )
    command = [GPUTAP, "query", training(), endless, "--csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        try:
            assert running.stdout.readline() == b"i\n"
            running.send_signal(signal.SIGINT)
            assert b"cancelled" in running.communicate(timeout=PATIENCE)[1]
            assert running.returncode == 1
        finally:
            running.kill()


def test_the_export_has_the_same_tables():
    path = training(ranks=(0, 1))
    plain = exported(path, "--rank", 1)
    assert plain.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    for (table,) in values(path, "SELECT name FROM sqlite_master"):
        expected = query_rows(path, f"SELECT * FROM {table} WHERE rank = 1 ORDER BY 1, 2, 3")
        rows = plain.execute(f"SELECT * FROM {table} ORDER BY 1, 2, 3")
        names = [column[0] for column in rows.description]
        assert expected or table == "os_calls"
        for row, wanted in zip(rows, expected, strict=True):
            assert dict(zip(names, row, strict=True)) == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize("name", ["kineto/h100-qwen-0.5b.json.gz", "nsys/h100-2gpu-nccl.sqlite"])
def test_real_traces_agree_with_stats(name):
    path = public_data(name)
    rows = values(path, "SELECT name, count(*), round(sum(duration_us), 3) FROM kernels GROUP BY 1")
    assert set(rows) == {
        (row["name"], row["count"], row["total_us"]) for row in stats(path, "kernels")
    }
