"""gputap view: its command line, its answers and its guards."""

import contextlib
import csv
import io
import json
import os
import signal
import socket
import threading
from pathlib import Path

import kineto
import pytest
from harness import PATIENCE, gputap, report, stats, wait_until
from serving import Server, answer_of
from traces import training

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture
def server(start):
    return Server(start, training(ranks=(0, 1))).ready()


def printed(*arguments):
    return json.loads(gputap(*arguments, "--json").stdout)


def threads(server):
    return len(os.listdir(f"/proc/{server.job.pid}/task"))


def test_answers_are_those_of_the_command_line(server):
    for _ in ("worked out", "kept"):
        assert server.get("summary") == report("test.tap")
        assert server.get("findings") == printed("analyze", "test.tap")
        for name in ("kernels", "ops", "python", "steps", "cuda_api_sum"):
            assert server.get(f"stats?report={name}") == stats("test.tap", name) != []
        table = gputap("stats", "test.tap", "-r", "ops", "--csv").stdout
        assert server.get("stats?report=ops&format=csv") == table
    assert server.get("stats?&format=&report=%6Fps&") == stats("test.tap", "ops")


@pytest.mark.parametrize(
    ("query", "options", "label"),
    [
        ("", "", "test.tap, step 2"),
        ("baseline=2&comparison=ProfilerStep%230", "--baseline 2 --comparison 0", "step 0"),
        ("baseline_rank=0&comparison_rank=1", "--baseline-rank 0 --comparison-rank 1", "rank 1"),
    ],
)
def test_diff_of_steps_and_ranks(server, query, options, label):
    diff = server.get(f"diff?{query}")
    assert diff["rows"] == printed("diff", "test.tap", *options.split()) != []
    assert diff["comparison"]["label"].endswith(label)
    assert diff["baseline"]["duration_us"] == 1000
    table = gputap("diff", "test.tap", *options.split(), "--csv").stdout
    assert server.get(f"diff?{query}&format=csv") == table


def write_job(name, start, rank=None, gemm=30):
    events = [e | {"dur": gemm} if e["name"] == "sgemm" else e for e in kineto.training()]
    header = {} if rank is None else {"distributedInfo": {"rank": rank}}
    return kineto.write([e | {"ts": e["ts"] + start} for e in events], name, **header)


@pytest.mark.parametrize("part", [[], ["--percent", "50"]])
def test_each_run_is_answered_as_if_it_were_alone(start, part):
    names = write_job("old.json", 0).name, write_job("new.json", 10**9, gemm=70).name
    server = Server(start, *names, *part).ready()
    for run, name in enumerate(names):
        summary, alone = printed("report", name, *part), Server(start, name, *part).ready()
        assert server.get("status")["runs"][run] == {
            "id": run,
            "name": name,
            "part": summary["part"],
            "evidence": False,
            "only_evidence": False,
        }
        assert server.get(f"summary?run={run}") == summary
        for path in ("stats?report=steps", "flame?measure=gpu", "timeline/layout?"):
            assert server.get(f"{path}&run={run}") == alone.get(path)
        sql = "SELECT * FROM kernels"
        assert server.get(f"query?run={run}", sql) == alone.get("query", sql)
    assert server.get("summary") == server.get("summary?run=1")
    diff = server.get("diff?baseline_run=0")
    assert diff == server.get("diff?baseline_run=0&comparison_run=1&run=0")
    assert diff["rows"] == printed("diff", *names, *part)
    assert (diff["baseline"]["label"], diff["comparison"]["label"]) == names
    assert (diff["cause"]["name"], diff["cause"]["growth_us"]) == ("sgemm", 40)


LATER = 10**9


@pytest.mark.parametrize(
    ("jobs", "runs"),
    [
        ({"a": (0, 0), "b": (LATER, 1)}, ["a and b"]),
        ({"a": (0, 0), "b": (0, 0)}, ["a", "b"]),
        ({"a": (0, None), "b": (100, None), "c": (LATER, None)}, ["a and b", "c"]),
        ({"a": (0, 0), "b": (100, None), "c": (LATER, None)}, ["a and b", "c"]),
        ({"a": (0, 0), "b": (LATER, 0), "c": (LATER, 1), "d": (0, 1)}, ["a and d", "b and c"]),
    ],
)
def test_operands_are_grouped_into_runs(start, jobs, runs):
    files = [write_job(name, *job) for name, job in jobs.items()]
    server = Server(start, *files, files[0]).ready()  # a file named twice counts once
    names = [run["name"] for run in server.get("status")["runs"]]
    assert names == runs if len(runs) > 1 else len(names) == 1
    assert ("2 separate runs" in gputap("report", *files).stderr) == (len(runs) == 2)
    assert len(report(*files)["processes"]) == len(files)


def test_a_part_that_one_run_lacks_names_the_run():
    runs = training("old.tap"), training("new.tap", ranks=(0, 1))
    done = gputap("view", *runs, "--ranks", "1", status=1)
    assert "old.tap: the trace has no rank 1" in done.stderr


@pytest.mark.parametrize(
    ("path", "status", "says"),
    [
        ("stats", 400, "name a report"),
        ("stats?report=nothing", 400, "name a report"),
        ("stats?report=ops&report=steps", 400, "twice"),
        ("stats?report=ops%00x", 400, "NUL"),
        ("stats?report=ops&format=xml", 400, "json or csv"),
        ("summary?path=other.tap", 400, "no parameter 'path'"),
        ("diff?baseline=first", 400, "number of a step"),
        ("diff?baseline_rank=-1", 400, "whole number from 0"),
        ("diff?baseline_run=1", 400, "from 0 to 0"),
        ("summary?run=1", 400, "from 0 to 0"),
        ("timeline/layout?run=last", 400, "whole number"),
        ("diff?baseline=7&comparison=1", 404, "step 7"),
        ("kernels", 404, "choose one of status"),
        ("query", 405, "POST"),
        ("/test.tap", 404, "no such path"),
        ("../../../test.tap", 404, "no route"),
    ],
)
def test_a_bad_request_is_told_why(server, path, status, says):
    assert says in server.get(path, status=status)["error"]


def test_names_stay_text_for_a_spreadsheet(start):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", 'a,"b";=1\n=2']
    path = kineto.write([kineto.op(name, 10 * i, 5) for i, name in enumerate(names)])
    server = Server(start, path).ready()
    assert {row["name"] for row in server.get("stats?report=ops")} == set(names)
    for table in (
        server.get("stats?report=ops&format=csv"),
        server.get("query?format=csv", "SELECT name FROM operators"),
    ):
        cells = [row["name"] for row in csv.DictReader(io.StringIO(table))]
        assert len(cells) == len(table.splitlines()) - 1 == len(names)
        assert not [cell for cell in cells if cell.lstrip(" ")[0] in "=+-@\t\r"]


def test_query(server):
    sql = "SELECT name, count(*) AS n FROM kernels GROUP BY 1"
    rows = printed("query", "test.tap", sql)
    assert server.get("query", sql) == {"columns": ["name", "n"], "rows": rows, "truncated": False}
    assert server.get("query?format=csv", sql) == gputap("query", "test.tap", sql, "--csv").stdout
    assert server.get("query", "SELECT 1 AS a WHERE 0")["columns"] == ["a"]
    for sql, says in [
        ("", "empty"),
        ("SELECT colour FROM kernels", "no such column"),
        ("SELECT json('{')", "malformed JSON"),
        ("ATTACH 'other.db' AS other", "only read"),
        ("SELECT 1".encode("utf-16"), "UTF-8"),
    ]:
        assert says in server.get("query", sql, 400)["error"]
    assert not Path("other.db").exists()


def test_results_and_requests_are_limited(server):
    for count, truncated in [(10_000, False), (10_001, True), (-1, True)]:
        result = server.get("query", f"{ENDLESS} SELECT i FROM n LIMIT {count}")
        assert (len(result["rows"]), result["truncated"]) == (10_000, truncated)
    wide = server.get("query", f"{ENDLESS} SELECT hex(zeroblob(1 << 20)) FROM n")
    assert (len(wide["rows"]), wide["truncated"]) == (7, True)
    assert server.get("query", "SELECT printf('%.*c', 3000000, char(1))")["truncated"]
    assert "too big" in server.get("query", "SELECT zeroblob(1e8)", 400)["error"]
    assert "LIMIT" in server.get("query?format=csv", f"{ENDLESS} SELECT i FROM n", 400)["error"]
    assert server.ask("query", "SELECT 1" + " " * 2**20).status == 413
    assert server.ask("status", Padding="x" * 2**16).status == 400


def test_clients_without_a_token_take_few_descriptors_and_little_memory(server):
    def connect():
        return socket.create_connection(("127.0.0.1", server.url.port), PATIENCE)

    with connect() as wordy, pytest.raises(ConnectionError):
        wordy.sendall(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + b"0" * 2**26)
    with contextlib.ExitStack() as connections:
        oldest, *_ = [connections.enter_context(connect()) for _ in range(512)]
        assert server.get("status")["state"] == "ready"
        with contextlib.suppress(ConnectionResetError):
            assert oldest.recv(1) == b""


def test_endless_queries_block_nothing_else_and_end_with_their_clients(server):
    wait_until(lambda: threads(server) == 1)
    clients = [server.send("query", f"{ENDLESS} SELECT count(*) FROM n") for _ in range(5)]
    wait_until(lambda: threads(server) == 3, "two queries to run")
    assert server.get("status")["state"] == "ready"
    assert server.get("summary")["events"]
    waiting = server.send("query", "SELECT 1 AS a")
    for client in clients:
        client.close()
    assert json.loads(answer_of(waiting).text)["rows"] == [{"a": 1}]
    wait_until(lambda: threads(server) == 1, "the queries to end")


def test_many_at_once_get_the_same_answer(server):
    clients = [server.send("summary") for _ in range(20)]
    for client in clients[::2]:
        client.close()
    [text] = {answer_of(client).text for client in clients[1::2]}
    assert json.loads(text) == report("test.tap")


def test_status_tells_of_an_import_while_the_rest_waits(start):
    # The import cannot end before its complaints about these files are read.
    Path("run").mkdir()
    kineto.write(kineto.training(), "run/trace.json")
    for number in range(400):
        Path(f"run/{number:0200}.json").write_text("{}")
    server = Server(start, "run", pipesize=4096)
    wait_until(lambda: server.get("status")["progress"], "some progress")
    status = server.get("status")
    assert status["state"] == "loading" and status["progress"] < 1
    assert "being read" in server.get("summary", status=503)["error"]
    threading.Thread(target=server.job.process.stderr.read, daemon=True).start()
    assert server.ready().get("status")["progress"] == 1
    assert server.get("stats?report=kernels")[0]["name"] == "sgemm"


def test_all_but_healthz_need_the_token(start, server):
    other = Server(start, "test.tap").token
    assert other != server.token
    for path in ("/", "status", "summary", "query", "/nothing"):
        for token in (None, "Bearer ", f"Bearer {other}", f"Bearer {server.token[:-1]}"):
            response = server.ask(path, Authorization=token)
            assert response.status == 401
            assert "test.tap" not in response.text
    assert server.ask("/healthz", Authorization=None).text == "ok\n"
    assert "<html" in server.ask(f"/?token={server.token}", Authorization=None).text
    assert server.ask(f"summary?token={server.token}", Authorization=None).status == 200


def test_host_and_origin(server):
    for host in ("localhost:9", "LOCALHOST", "127.0.0.1:9", "[::1]:9"):  # as through a tunnel
        assert server.ask("status", Host=host, Origin=f"http://{host}").status == 200
    for host in ("site.example", "localhost.site.example", "127.0.0.1.example", "192.0.2.1", ""):
        assert server.ask("status", Host=host).status == 403
    for origin in ("http://site.example", "null", "http://127.0.0.1:9", ""):
        assert server.ask("query", "SELECT 1", Origin=origin).status == 403


def test_headers(server):
    for path in ("/", "status", "nothing"):
        headers = server.ask(path).headers
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Referrer-Policy"] == "no-referrer"
        assert headers["Cache-Control"] == "no-store"
        assert "Access-Control-Allow-Origin" not in headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_listens_on_loopback_unless_told_and_then_warns(start, server):
    assert server.url.hostname == "127.0.0.1"
    wide = Server(start, "test.tap", "--listen", "0.0.0.0:0")
    assert wide.url.hostname == socket.gethostname().lower()
    assert "other machines can reach" in wide.job.process.stderr.readline()
    assert "other machines" not in server.job.process.stderr.readline()
    for host, status in [(wide.url.netloc, 200), ("192.0.2.1:80", 200), ("site.example", 403)]:
        assert wide.ask("status", Host=host).status == status


def test_a_busy_port(server):
    for address in (server.url.port, f":{server.url.port}", f"localhost:{server.url.port}"):
        done = gputap("view", "test.tap", "--listen", address, status=1)
        assert f"port {server.url.port} is in use" in done.stderr
        assert not done.stdout


@pytest.mark.parametrize("address", ["", "65536", "a:b", "::1:80", "[::1", "http://localhost:80"])
def test_a_bad_address(address):
    assert "HOST:PORT" in gputap("view", training(), "--listen", address, status=2).stderr


def test_what_is_no_trace_fails_on_the_command_line():
    gputap("view", status=2)
    missing = gputap("view", "missing.tap", status=1)
    assert "missing.tap" in missing.stderr and not missing.stdout
    for name, text in (("notes.txt", "some notes"), ("empty.json", ""), ("object.json", "{}")):
        Path(name).write_text(text)
        done = gputap("view", name, status=1)
        assert name in done.stderr and not done.stdout


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_it_even_in_a_query(server, ending):
    before = Path("test.tap").read_bytes()
    wait_until(lambda: threads(server) == 1)
    client = server.send("query", f"{ENDLESS} SELECT count(*) FROM n")
    wait_until(lambda: threads(server) == 2)
    server.job.process.send_signal(ending)
    assert server.job.process.wait(PATIENCE) == 0
    client.close()
    assert Path("test.tap").read_bytes() == before
