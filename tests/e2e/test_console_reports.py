"""From the files that nodes send, or users upload, to reports, downloads and the viewer's API."""

import contextlib
import fcntl
import gzip
import json
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tap_spec
from console import Server, answer_to, server  # noqa: F401
from console_agents import SimulatedAgent, hosting, parts_of
from console_stores import LocalStores
from harness import ROOT, gputap, public_data, report, wait_until
from lockstep import MS, Job
from traces import Trace, training

NODES = [f"node-{number}" for number in range(4)]
FIXTURES = ROOT / "tests" / "fixtures"


class Fleet:
    def __init__(self, running):
        self.server, self.user = running, running.operator
        self.agents = [
            SimulatedAgent(running.url, running.join_token, name, **hosting(f"ml/train-{name}"))
            for name in NODES
        ]

    def await_end(self, record):
        def ended():
            now = self.user.get(f"records/{record['id']}")
            return now["finished_us"] and Record(now, self.user)

        return wait_until(ended, "the analysis")

    def collect(self, results, kind="profile"):
        """Each node sends a file, or fails for a reason."""
        agents = self.agents[: len(results)]
        for agent in agents:
            agent.report()
        target = {"nodes": [agent.name for agent in agents]}
        record = self.user.post("records", {"kind": kind, "target": target})
        for agent, result in zip(agents, results):
            if isinstance(result, str):
                agent.fail(agent.take(), result)
            else:
                agent.deliver(agent.take(), result.read_bytes())
        return self.await_end(record)

    def send(self, name, data):
        record = self.user.post("uploads", {"name": name, "bytes": len(data)})
        parts = parts_of(data)
        for number, part in enumerate(parts):
            self.user.put(f"uploads/{record['id']}/parts/{number}", part)
        return self.user.post(f"uploads/{record['id']}/finish", {"parts": len(parts)})

    def upload(self, name, data):
        return self.await_end(self.send(name, data))


class Record(dict):
    def __init__(self, members, user):
        super().__init__(members)
        self.user, self.path = user, f"records/{self['id']}"

    def get_at(self, path, status=None, **query):
        return self.user.get(f"{self.path}/{path}", status, **query)

    def query(self, sql, status=None):
        return self.user.post(f"{self.path}/trace/query", sql.encode(), status)

    def download(self, name, to):
        Path(to).write_bytes(self.get_at(f"files/{name}"))
        return to

    def failures(self):
        return {node["name"]: node["reason"] for node in self["nodes"] if node["reason"]}


@pytest.fixture(scope="module")
def fleet(server):  # noqa: F811
    return Fleet(server)


one_store = pytest.mark.parametrize("server", ["sqlite"], indirect=True)


def late_job(nodes=2, per_host=1, **options):
    """The last rank is late."""
    size = nodes * per_host
    job = Job(size, per_host, **options)
    return job.train(lambda rank: rank.number == size - 1 and rank.call("log", 40 * MS))


def digested(files):
    for path in files:
        gputap("digest", path)
    return files


def change_chunks(path, wanted, change):
    tap_spec.rewrite(path, lambda type, columns: change(columns) if type == wanted else columns)


def readers_of(running):
    found = set()
    # The main thread last, since it inherits the children of one that ends meanwhile.
    for thread in reversed([*Path(f"/proc/{running.job.pid}/task").iterdir()]):
        with contextlib.suppress(OSError):
            for pid in (thread / "children").read_text().split():
                # Stopped before its exec, a child would hold up the thread that starts it.
                if "\0reader\0" in Path(f"/proc/{pid}/cmdline").read_text():
                    found.add(int(pid))
    return found


@pytest.mark.parametrize(("gpu", "per_host"), [(False, 1), (True, 2)])
def test_memos_give_the_report_that_the_events_give(fleet, gpu, per_host):
    job = late_job(3, per_host, gpu=gpu)
    files = job.write()
    expected = report(*files)
    assert ("late_rank" if gpu else "blocked_host") in [it["rule"] for it in expected["findings"]]
    record = fleet.collect(digested(files))
    assert (record["status"], record["reason"]) == ("completed", None)
    assert record.get_at("report") == record.get_at("trace/summary") == expected


@one_store
def test_memos_of_real_traces_give_the_same_report(fleet):
    names = ["a100-alexnet-stream-sync", "h100-bert-small", "cpu-only-gloo-rank34"]
    ranks = sorted(public_data("kineto/v100-dlrm-8rank").glob("*.json*"))[:4]
    for sources in (ranks, [public_data(f"kineto/{name}.json.gz") for name in names]):
        files = [Path(f"{number}.tap") for number in range(len(sources))]
        for source, path in zip(sources, files):
            gputap("import", source, "-fo", path)
        from_events = fleet.collect(files).get_at("report")
        assert from_events["findings"]
        assert fleet.collect(digested(files)).get_at("report") == from_events


@one_store
@pytest.mark.parametrize("kind", ["profile", "diagnosis"])
def test_a_merge_decodes_no_kernel_of_a_node_that_has_memos(fleet, kind):
    files = Job(2, 1, gpu=True, name=kind == "diagnosis" and "job").train().write()
    expected = fleet.collect(files, kind).get_at("report")
    kernel = bytes([9])
    for path in digested(files):
        change_chunks(path, tap_spec.EVENTS, lambda it: {} if it[5].startswith(kernel) else it)
    assert "damaged" in gputap("report", *files, status=1).stderr
    assert fleet.collect(files, kind).get_at("report") == expected


def test_nodes_are_put_on_one_clock_and_under_their_own_names(fleet):
    files = []
    for rank, (boot, wall) in enumerate([(10_000, 5_000_000), (900_000, 5_000_250)]):
        trace = Trace("node-3")  # which is another's name
        trace.anchor(boot, wall)
        trace.process(100, rank).steps().add("step", None, boot, boot + 1000)
        files.append(trace.write(f"{rank}.tap"))
    record = fleet.collect(digested(files))
    summary = record.get_at("report")
    assert summary["duration_us"] == 1250
    assert [process["host"] for process in summary["processes"]] == NODES[:2]
    assert [step["start_us"] for step in record.get_at("trace/stats", report="steps")] == [0, 250]


def test_one_verdict_across_nodes_names_those_that_gave_nothing(fleet):
    files = late_job(3, name="job").write()
    expected = json.loads(gputap("diagnose", *files, "--json", status=3).stdout)
    assert fleet.collect(digested(files), "diagnosis").get_at("report") == expected

    record = fleet.collect([*files, "its disk is full"], "diagnosis")
    diagnosis = record.get_at("report")
    assert (record["verdict"], record["title"]) == ("slow", expected["conclusion"])
    assert [culprit["host"] for culprit in diagnosis["culprits"]] == ["node-2"]
    gaps = [(gap["host"], gap["reason"], gap["matters"]) for gap in diagnosis["unexamined"]]
    assert ("node-3", "its disk is full", True) in gaps
    assert diagnosis.items() < record.get_at("trace/diagnosis").items()
    saved = gputap("diagnose", record.download("all.tap", "all.tap"), "--json", status=3)
    assert json.loads(saved.stdout) == diagnosis


@one_store
def test_a_job_is_not_healthy_while_a_node_is_missing(fleet):
    files = digested(Job(2, 1).train().write())
    assert fleet.collect(files, "diagnosis")["verdict"] == "healthy"
    assert fleet.collect([*files, "it fell silent"], "diagnosis")["verdict"] == "unknown"


def flip_a_bit_of_events(path):
    offset = next(at for at, header, _ in tap_spec.chunks(path) if header[1] == tap_spec.EVENTS)
    data = bytearray(path.read_bytes())
    data[offset + tap_spec.CHUNK.size] ^= 1
    path.write_bytes(data)


def test_damaged_files_cost_only_their_nodes(fleet):
    files = digested(late_job(4).write())
    files[0].write_bytes(random.Random(1).randbytes(5000))
    flip_a_bit_of_events(files[1])
    change_chunks(files[3], tap_spec.DERIVED, lambda columns: columns | {1: b"\xff" * 20})
    record = fleet.collect(files)
    failures, summary = record.failures(), record.get_at("report")
    assert record["status"] == "completed" and "3 of 4 nodes failed" in record["reason"]
    assert "'node-0.tap' is not a .tap trace" in failures["node-0"]
    assert "'node-1.tap' is damaged" in failures["node-1"]
    assert "the analysis in 'node-3.tap' is damaged" in failures["node-3"]
    assert [process["rank"] for process in summary["processes"]] == [2]
    assert {repair["file"] for repair in summary["repairs"]} == set(failures)
    assert record.get_at("files/node-1.tap") == files[1].read_bytes()


@one_store
def test_a_record_fails_with_the_reason_if_no_file_can_be_read(fleet):
    Path("text").write_text("this is no trace at all")
    record = fleet.collect([Path("text")])
    assert record["status"] == "collection_failed"
    assert record["reason"].startswith("node-0: its trace cannot be read: 'node-0.tap' is not a")
    for path in ("report", "trace/summary", "files/all.tap"):
        assert record["reason"] in record.get_at(path, 409)["error"]


@one_store
def test_a_cut_file_counts_as_far_as_it_goes(fleet):
    files = late_job().write()
    files[1].write_bytes(files[1].read_bytes()[:-10])
    summary = fleet.collect(files).get_at("report")
    assert len(summary["processes"]) == 2 and not summary["complete"]
    assert [repair["file"] for repair in summary["repairs"]] == ["node-1"]


@one_store
def test_events_that_only_the_viewer_decodes_cost_only_their_node(fleet):
    files = digested(Job(2, 1, gpu=True).train().write())
    change_chunks(files[0], tap_spec.EVENTS, lambda it: {} if it[5][0] == 9 else it)
    record = fleet.collect(files)
    assert len(record.get_at("report")["processes"]) == 2
    for summary in (record.get_at("trace/summary"), report(record.download("all.tap", "all.tap"))):
        assert [process["rank"] for process in summary["processes"]] == [1]
        assert [repair["file"] for repair in summary["repairs"]] == ["node-0"]


def test_files_come_back_as_sent_and_as_one(fleet):
    files = digested(late_job().write())
    with files[1].open("ab") as file:  # so that it has two parts
        file.write(random.Random(1).randbytes(5 << 20))
    record = fleet.collect(files)
    assert [record.get_at(f"files/{file['name']}") for file in record["files"]] == [
        path.read_bytes() for path in files
    ]
    assert report(record.download("all.tap", "all.tap"))["processes"] == report(*files)["processes"]
    for name in ("node-2.tap", "..%2F..%2Fconsole.db", ".report"):
        record.get_at(f"files/{name}", 404)


def test_any_replica_shows_a_record(fleet):
    files = digested(late_job(gpu=True).write())
    record = fleet.collect(files)
    kernels = gputap("stats", *files, "-r", "kernels", "--csv").stdout
    with fleet.server.replica() as other, ThreadPoolExecutor(6) as pool:
        there = Record(record, other.with_token(fleet.server.viewer.token))
        routes = ["summary", "findings", "flame", "timeline/layout", "diff", "status"]
        at_once = list(pool.map(lambda route: there.get_at(f"trace/{route}"), routes[:-1]))
        assert at_once == [record.get_at(f"trace/{route}") for route in routes[:-1]]
        assert there.get_at("trace/status")["state"] == "ready"
        assert there.get_at("trace/stats", report="kernels", format="csv") == kernels.encode()
        assert there.query("SELECT COUNT(*) AS n FROM steps")["rows"] == [{"n": 20}]
        (reader,) = readers_of(other)
    wait_until(lambda: not Path(f"/proc/{reader}/cwd").exists(), "the reader to end with it")


@one_store
def test_the_viewer_reaches_nothing_but_its_record(fleet):
    record = fleet.collect(late_job().write())
    database = fleet.server.stores.database
    for sql in (
        f"ATTACH '{database}' AS other",
        f"VACUUM INTO '{Path.cwd()}/copy'",
        "SELECT load_extension('libm.so.6')",
        "SELECT * FROM tokens",
    ):
        record.query(sql, 400)
    assert not Path("copy").exists()
    assert "shorten" in record.query("SELECT " + " " * 200_000 + "1", 400)["error"]
    record.get_at("trace/history", 404)
    record.get_at("trace/summary", 400, run=1)
    record.get_at("trace/summary", 400, file=database)
    record.get_at("trace/query", 405)
    stranger = Record(record, fleet.server.client("viewer", ["other"], name="stranger"))
    for path in ("report", "files/node-0.tap", "files/all.tap", "trace/status"):
        stranger.get_at(path, 404)
    stranger.query("SELECT 1", 404)
    for reader in readers_of(fleet.server):
        assert Path(f"/proc/{reader}/environ").read_bytes() == b"TMPDIR=.\0"
        assert "Seccomp:\t2" in Path(f"/proc/{reader}/status").read_text()


@one_store
def test_endless_queries_hold_up_nothing_else_and_end_with_their_clients(fleet):
    record = fleet.collect(late_job().write())
    endless = b"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT MAX(i) FROM n"
    path = f"{record.path}/trace/query"
    clients = [fleet.user.send("POST", path, endless) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        sockets = [client.sock for client in clients]
        answers = [pool.submit(answer_to, client) for client in clients]
        refused = wait_until(lambda: next(filter(lambda it: it.done(), answers), None))
        assert refused.result().status == 503
        assert record.get_at("trace/findings")
        for answer, connection in zip(answers, sockets):
            if answer is not refused:
                connection.shutdown(2)
    wait_until(lambda: fleet.user.ask("POST", path, b"SELECT 1").status == 200)


@one_store
def test_viewers_are_few_come_back_and_go_with_their_records(fleet):
    data = training().read_bytes()
    records = [fleet.upload("a.tap", data) for _ in range(5)]
    for record in records:
        assert record.get_at("trace/findings") is not None
    readers, cache = readers_of(fleet.server), fleet.server.stores.data / "cache"
    for folder in cache.iterdir():  # what a killed replica left goes once it is old
        with contextlib.suppress(FileNotFoundError):
            os.utime(folder, (0, 0))
    wait_until(lambda: len(os.listdir(cache)) == 4)
    assert len(readers) == fleet.server.metrics()["gputap_viewers"] == 4
    for reader in readers:
        os.kill(reader, signal.SIGKILL)
    wait_until(lambda: fleet.user.ask("GET", f"{record.path}/trace/findings").status == 200)
    for record in records:
        fleet.user.delete(record.path)
    wait_until(lambda: not os.listdir(cache) and not readers_of(fleet.server))
    assert fleet.server.metrics()["gputap_cache_bytes"] == 0


@one_store
def test_what_a_killed_server_left_in_the_cache_is_deleted(fleet):
    cache = fleet.server.stores.data / "cache"
    left, in_use = cache / "record-killed", cache / "record-in-use"
    in_use.mkdir(parents=True)
    holder = os.open(in_use, os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_SH)
    left.mkdir()
    (left / "node-0.tap").touch()
    for folder in (in_use, left):
        os.utime(folder, (0, 0))
    wait_until(lambda: not left.exists())
    assert in_use.exists()
    os.close(holder)
    wait_until(lambda: not in_use.exists())


def test_an_upload_is_reported_as_the_command_line_reports_it(fleet):
    Path("rank0.json.gz").write_bytes(gzip.compress((FIXTURES / "kineto.json").read_bytes()))
    Path("memory.pickle").write_bytes((FIXTURES / "snapshot.pickle").read_bytes())
    for path in (Path("rank0.json.gz"), Path("memory.pickle"), training()):
        record, expected = fleet.upload(path.name, path.read_bytes()), report(path)
        assert record.get_at("report") == record.get_at("trace/summary") == expected
        assert record.user.ask("GET", f"{record.path}/files/{path}").body == path.read_bytes()
        assert report(record.download("all.tap", "all.tap")) == expected


@one_store
def test_a_database_of_nsight_systems_and_evidence_can_be_uploaded(fleet):
    (evidence,) = late_job(1, 3, name="job").write()
    assert fleet.upload("evidence.tap", evidence.read_bytes())["verdict"] == "slow"
    database = min(public_data("nsys").glob("*.sqlite*"), key=lambda path: path.stat().st_size)
    data = database.read_bytes()
    Path("run.sqlite").write_bytes(gzip.decompress(data) if database.suffix == ".gz" else data)
    record = fleet.upload("file:run.sqlite?mode=memory", Path("run.sqlite").read_bytes())
    assert record.get_at("report")["events"] == report("run.sqlite")["events"]


@one_store
@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("notes.txt", b"not a trace", "'notes.txt'"),
        ("run.nsys-rep", b"NVIDIA Tegra Profiler Report", "nsys export"),
        (".order", b"{}", "'.order'"),
        ("_dump_1", (FIXTURES / "flight_dump.pickle").read_bytes(), "'_dump_1' is a dump"),
        ("-o", tap_spec.HEADER[:8] + b"\x09" * 8, "use a newer gputap"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_an_upload_that_is_no_trace_fails_with_the_reason(fleet, name, data, reason):
    record = fleet.upload(name, data)
    assert record["status"] == "collection_failed" and reason in record["reason"]
    assert record.user.ask("GET", f"{record.path}/files/{name}").body == data


def test_limits_on_memory_and_cache_fail_only_what_exceeds_them(tmp_path):
    files = late_job().write()
    ordinary = files[1].read_bytes()
    _, header, _ = next(it for it in tap_spec.chunks(files[1]) if it[1][1] == tap_spec.DICTIONARY)
    empty_frame = bytes([3, 2, 0, 0])
    greedy = tap_spec.encode_chunk(header, {0: empty_frame * 4_000_000})
    files[1].write_bytes(ordinary + greedy)
    limits = "--reader-memory", "50MB", "--cache-size", "20MB"
    with Server(LocalStores(tmp_path), *limits) as running:
        small = Fleet(running)
        record = small.collect(files)
        assert "over 50 MB of memory" in record.failures()["node-1"]
        assert [process["rank"] for process in record.get_at("report")["processes"]] == [0]
        assert "--cache-size" in small.upload("big.tap", ordinary + 2 * greedy)["reason"]


def test_a_record_that_the_store_cannot_give_holds_up_no_other_and_fails_in_the_end(tmp_path):
    data = late_job().write()[0].read_bytes()
    with Server(LocalStores(tmp_path)) as running:
        troubled = Fleet(running)
        first = troubled.user.post("uploads", {"name": "first.tap", "bytes": len(data)})
        troubled.user.put(f"uploads/{first['id']}/parts/0", data)
        (part,) = [Path(running.stores.blobs, key) for key in running.stores.blob_keys()]
        part.unlink()
        part.symlink_to(part)
        troubled.user.post(f"uploads/{first['id']}/finish", {"parts": 1})
        assert troubled.upload("second.tap", data)["status"] == "completed"
        assert troubled.user.get(f"records/{first['id']}")["status"] == "analyzing"

        def has_failed_at_its_last_try():  # a try that is under way may undo this
            last_try = "UPDATE records SET setbacks = 59, claimed_us = 0"
            running.stores.sql(f"{last_try} WHERE setbacks BETWEEN 1 AND 58")
            return troubled.user.get(f"records/{first['id']}")["finished_us"]

        wait_until(has_failed_at_its_last_try)
        failed = troubled.await_end(first)
        assert failed["status"] == "collection_failed"
        assert "gave up after 60 tries" in failed["reason"]
        assert str(running.stores.blobs) not in failed["reason"]


def test_only_admins_are_told_where_a_failing_store_is(tmp_path):
    with Server(LocalStores(tmp_path)) as running:
        record = Fleet(running).upload("a.tap", training().read_bytes())
        for key in running.stores.blob_keys():
            part = Path(running.stores.blobs, key)
            part.unlink()
            part.symlink_to(part)
        folder = str(running.stores.blobs)
        for route in ("files/a.tap", "report", "trace/summary"):
            assert folder not in running.operator.get(f"{record.path}/{route}", 503)["error"]
            assert folder in running.admin.get(f"{record.path}/{route}", 503)["error"]
        assert folder in running.log()


def test_a_long_analysis_delays_no_verdict_and_never_stays_pending(tmp_path):
    endless = gzip.compress(b'{"traceEvents": [') + gzip.compress(b" " * (16 << 20)) * 500
    with Server(LocalStores(tmp_path), "--lease", "600s") as running:
        busy = Fleet(running)
        record = busy.send("endless.json.gz", endless)
        (first,) = wait_until(lambda: readers_of(running))
        os.kill(first, signal.SIGSTOP)  # to spare the CPU
        assert busy.collect(late_job(name="job").write(), "diagnosis")["verdict"] == "slow"
        busy.user.post(f"records/{record['id']}/cancel")
        wait_until(lambda: first not in readers_of(running), "the cancelled reader's end")

        record = busy.send("endless.json.gz", endless)
        wait_until(lambda: readers_of(running))
        running.kill()
        running.stores.sql("UPDATE records SET claimed_us = claimed_us - 600000000")
        running.start()
        (second,) = wait_until(lambda: readers_of(running), "the analysis to begin again")
        os.kill(second, signal.SIGSEGV)
        assert "reading it ended with Segmentation fault" in busy.await_end(record)["reason"]
