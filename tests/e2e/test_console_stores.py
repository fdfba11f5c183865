"""The server and its stores: retention, backups, upgrades, and stores of another console."""

import contextlib
import re
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from console import Server
from console_agents import SimulatedAgent, hosting
from console_stores import KINDS, LocalStores, SharedStores, open_stores
from harness import ROOT, gputap, wait_until

FROZEN = ROOT / "tests/fixtures/console"
DAY = 86400 * 10**6


@pytest.fixture(params=KINDS)
def stores(request, tmp_path):
    with open_stores(request.param, tmp_path) as opened:
        yield opened


@pytest.fixture
def shared_stores(tmp_path):
    with open_stores("postgres+s3", tmp_path) as opened:
        yield opened


def days_ago(days):
    return int(time.time() * 1e6) - days * DAY


def column(stores, name, table):
    return sorted(row[name] for row in stores.sql(f"SELECT {name} FROM {table}"))


def start_record(server, agent):
    wanted = {"kind": "profile", "target": {"nodes": [agent.name]}}
    record = server.admin.post("records", wanted)["id"]
    task = agent.take()
    agent.send_part(task, 0, b"part")
    return record


def join(server, name):
    return SimulatedAgent(server.url, server.join_token, name, **hosting(f"team/{name}"))


def test_only_what_is_old_and_over_is_deleted(stores):
    old, recent = days_ago(31), days_ago(29)
    with Server(stores, "--lease", "10m", "--retention", "0") as server:
        agents = {name: join(server, name) for name in ("online", "gone", "away", "labelled")}
        server.admin.put("nodes/labelled/labels", {"rack": "7"})
        expired, kept, unfinished = (start_record(server, agents["online"]) for _ in range(3))
        for record in (expired, kept):
            server.admin.post(f"records/{record}/cancel")
        strays = [f"{time_us:013x}0000000" for time_us in (old, recent)]
        for folder in (*strays, "someones"):
            stores.put_blob(f"records/{folder}/0", b"x")
        audited = column(stores, "id", "audit")
        server.kill()
        stores.sql(f"""
            UPDATE records SET created_us = {old};
            UPDATE records SET finished_us = {old} WHERE id = '{expired}';
            UPDATE records SET finished_us = {recent} WHERE id = '{kept}';
            UPDATE nodes SET joined_us = {old};
            UPDATE nodes SET offline_us = {old} WHERE name IN ('gone', 'labelled');
            UPDATE nodes SET offline_us = {recent} WHERE name = 'away';
            UPDATE audit SET time_us = {days_ago(364)};
            UPDATE audit SET time_us = {days_ago(366)} WHERE id = '{audited[0]}';
            DELETE FROM sweeps;
        """)
        for record, time_us in ((expired, old), (kept, recent)):
            stores.sql(f"""
                INSERT INTO stalls (record, node, created_us, job, time_us, end_us, report_json,
                    members_json)
                    VALUES ('{record}', 'online', {time_us}, '', 0, 0, '{{}}', '{{}}');
                INSERT INTO stall_reports (node, incident, record, received_us, title)
                    VALUES ('online', '{record}', '{record}', {time_us}, '');
                INSERT INTO webhooks (record, created_us, body, status, due_us)
                    VALUES ('{record}', {time_us}, '', 'delivered', 0);
            """)

        server.start()
        wait_until(lambda: column(stores, "id", "audit") == audited[1:], "the audit log's sweep")
        assert len(server.admin.get("records")) == 3
        server.kill()

        server.flags = ("--lease", "10m")
        server.start()

        def folders():
            return {key.split("/")[1] for key in stores.blob_keys()}

        wait_until(lambda: strays[0] not in folders(), "the last sweep")
        assert folders() == {kept, unfinished, strays[1], "someones"}
        assert {record["id"] for record in server.admin.get("records")} == {kept, unfinished}
        assert column(stores, "record", "tasks") == [kept, unfinished]
        for table in ("stalls", "stall_reports", "webhooks"):
            assert column(stores, "record", table) == [kept]
        assert column(stores, "name", "nodes") == ["away", "labelled", "online"]
        agents["gone"].ask("POST", "report", {}, 401)
        join(server, "gone")
        assert "retention" not in server.log()


def refusal(stores, *flags):
    done = gputap(
        *("server", "--listen", "127.0.0.1:0", *stores.flags, *flags),
        env=stores.environment,
        status=2,
    )
    return done.stderr


def test_stores_that_do_not_belong_together_are_refused(shared_stores, tmp_path):
    Server(shared_stores).start().kill()
    assert "give every replica the same --s3" in refusal(
        shared_stores, "--s3", shared_stores.blobs + "-other"
    )
    stranger = SharedStores(tmp_path / "stranger")
    assert "belong to another database" in refusal(stranger, "--s3", shared_stores.blobs)

    shared_stores.sql("UPDATE console SET is_paired = 0")  # the first one's remedy
    with Server(shared_stores, "--s3", shared_stores.blobs + "-other") as server:
        assert server.admin.get("records") == []


def test_health_and_metrics_follow_the_database(shared_stores):
    failures = 'gputap_store_failures_total{store="database"}'
    with Server(shared_stores) as server:
        before = server.metrics()
        assert before[failures] == 0 < before['gputap_store_operations_total{store="files"}']
        assert before["gputap_database_bytes"] > 1e5
        assert before["gputap_schema_version"] == len(
            column(shared_stores, "version", "schema_versions")
        )
        shared_stores.kill_database()
        server.anonymous.get("/healthz", 503)
        server.admin.get("records", 503)
        shared_stores.start_database()
        server.anonymous.get("/healthz", 200)
        assert server.metrics()[failures] >= 2
        assert "hush" not in server.log()


def test_a_backup_of_a_running_server_serves(tmp_path):
    stores, backup = LocalStores(tmp_path / "live"), LocalStores(tmp_path / "backup")
    with Server(stores) as server:
        record = start_record(server, join(server, "north"))
        backup.data.mkdir(parents=True)
        with contextlib.closing(sqlite3.connect(stores.database)) as live:
            live.backup(sqlite3.connect(backup.database))
        shutil.copytree(stores.blobs, backup.blobs)
    with Server(backup, like=server) as restored:
        assert restored.admin.get(f"records/{record}")["status"] == "collecting"


def layout(stores):
    rows = stores.sql("SELECT sql FROM sqlite_master WHERE sql NOT LIKE '%schema_versions%'")
    return sorted(re.sub(r"--.*|\s", "", row["sql"]) for row in rows)


def test_a_database_of_the_first_release_opens(stores, tmp_path):
    schema = (FROZEN / "schema-1.sql").read_text()
    if stores.kind != "sqlite":
        schema = schema.replace(" TEXT", ' TEXT COLLATE "C"')
    stores.sql(schema + (FROZEN / "rows-1.sql").read_text())
    (task,) = stores.sql("SELECT * FROM tasks")
    files = FROZEN / "files-1"
    for path in filter(Path.is_file, files.rglob("*")):
        stores.put_blob(str(path.relative_to(files)), path.read_bytes())

    with Server(stores, "--retention", "0", "--audit-retention", "0") as server:
        user = server.with_token("the-first-releases-admin")
        assert [node["name"] for node in user.get("nodes")] == ["north"]
        assert [plan["name"] for plan in user.get("plans")] == ["everywhere"]
        assert "record.start" in [entry["action"] for entry in user.get("audit")]
        record = user.get(f"records/{task['record']}")
        assert record["status"] == "completed"
        assert user.get(f"records/{record['id']}/report")["events"] > 0
        trace = user.get(f"records/{record['id']}/files/{task['file']}")
        assert trace == (files / "records" / record["id"] / task["id"] / "0").read_bytes()
        server.with_token("the-first-releases-agent").post("agent/report", {})

    if stores.kind == "sqlite":
        fresh = LocalStores(tmp_path / "fresh")
        Server(fresh).start().kill()
        assert layout(fresh) == layout(stores), "a schema.sql has changed; add a migration instead"
