"""Both kinds of stores, held to one contract, and what they do in trouble."""

import contextlib
import http.server
import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from console_stores import ACCESS_KEY, BUCKET, KINDS, PASSWORD, SECRET_KEY, LocalStores, open_stores
from harness import BUILD, needs_root, wait_until

CLIENT = BUILD / "tests/stores/store_client"
PART = 4 << 20


class Refusal(Exception):
    def __init__(self, answer):
        super().__init__(f"{answer['code']}: {answer['error']}")
        assert "hush" not in answer["error"]  # as every secret has


class Client(contextlib.AbstractContextManager):
    def __init__(self, stores, database=None, blobs=None, prefix=(), **environment):
        stores.data.mkdir(parents=True, exist_ok=True)
        self.process = subprocess.Popen(
            [*prefix, CLIENT, database or stores.database, blobs or stores.blobs],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **stores.environment, **environment},
        )

    def __enter__(self):
        try:
            self.answer()
        except Refusal:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def answer(self):
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise Refusal(answer)
        return answer["result"]

    def send(self, *order):
        print(json.dumps(order), file=self.process.stdin, flush=True)

    def __call__(self, *order):
        self.send(*order)
        return self.answer()


def refused(pattern):
    return pytest.raises(Refusal, match=pattern)


THINGS = """CREATE TABLE things (name TEXT PRIMARY KEY, number BIGINT, share DOUBLE PRECISION,
    body_json TEXT); -- it's $1 TEXT
    CREATE TABLE serials (serial BIGINT)"""


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        opened = {}
        for kind in KINDS:
            opened[kind] = stack.enter_context(open_stores(kind, tmp_path_factory.mktemp("stores")))
            with Client(opened[kind]) as client:
                client("migrate", THINGS)
        yield opened


@pytest.fixture(params=KINDS)
def either(request, both):
    return both[request.param]


@pytest.fixture
def shared(both):
    return both["postgres+s3"]


@pytest.fixture
def ask(either):
    with Client(either) as client:
        client("run", "DELETE FROM things")
        yield client


def add(name):
    return ["run", "INSERT INTO things (name) VALUES ($1)", name]


def names(ask):
    return [row["name"] for row in ask("rows", "SELECT name FROM things ORDER BY name")]


def test_values_come_back_as_they_went_in(ask):
    rows = [
        {"name": "'; DROP TABLE things; -- $2 \\ é😀", "number": 2**63 - 1, "share": 0.1 + 0.2},
        {"name": "007", "number": -(2**63), "share": 1e-300, "body": {"a": [1, None, "\0"]}},
        {"name": "x", "number": None, "share": None, "body": []},
    ]
    rows[0]["body"] = None
    for row in rows:
        assert ask(
            "rows", "INSERT INTO things VALUES ($1, $2, $3, $4) RETURNING *", *row.values()
        ) == [row]
    assert ask("rows", "SELECT * FROM things ORDER BY name") == rows
    sql = "SELECT $2 AS b, $1 AS a, '$3' AS c, $3 IS NULL AS d, sum(1) AS e FROM things"
    assert ask("rows", sql, 1, "2", None) == [{"b": "2", "a": 1, "c": "$3", "d": 1, "e": 3}]
    with refused("usage: .*NUL"):
        ask(*add("a\0b"))


def test_text_is_compared_bytewise(ask):
    for name in ["b", "B", "a-b", "ab", "a-c", "é", "z"]:
        ask(*add(name))
    assert names(ask) == ["B", "a-b", "a-c", "ab", "b", "z", "é"]
    assert ask("run", "DELETE FROM things WHERE name LIKE $1", "b%") == 1


def test_a_transaction_is_whole_or_nothing(ask):
    ask("transaction", add("a"), add("b"))
    with refused("unsupported: that conflicts"):
        ask("transaction", add("c"), ["transaction", add("d")], add("a"))
    with refused("failed: the database refused"):
        ask("transaction", add("e"), ["run", "SELECT nothing FROM things"])
    assert names(ask) == ["a", "b"]


def test_transactions_of_many_threads_and_replicas_are_serial(ask, either):
    count = ["transaction", ["run", "INSERT INTO serials SELECT count(*) FROM serials"]]
    with Client(either) as replica:
        replica.send("together", *[count] * 40)
        ask("together", *[count] * 40)
        replica.answer()
    assert [row["serial"] for row in ask("rows", "SELECT * FROM serials ORDER BY 1")] == [
        *range(80)
    ]


def test_a_replica_runs_on_when_another_adds_a_column(ask, either):
    either.sql("CREATE TABLE growing (a BIGINT); INSERT INTO growing VALUES (1)")
    read = ["rows", "SELECT * FROM growing WHERE a = $1", 1]
    assert ask(*read) == [{"a": 1}]
    either.sql("ALTER TABLE growing ADD COLUMN b BIGINT")
    assert ask(*read) == [{"a": 1, "b": None}]
    either.sql("ALTER TABLE growing ADD COLUMN c BIGINT")
    ask("transaction", read)


def test_blobs_come_back_as_they_went_in(ask, either):
    for key, text in {
        "data/empty": "",
        "data/a/0": "old",
        "data/b/0": "a-b-" * (PART // 4),
    }.items():
        ask("put", key, text)
        assert ask("get", key) == text.replace("-", "\0")
    ask("put", "data/a/0", "new")
    assert ask("get", "data/a/0") == "new"
    assert either.blob_keys("data") == ["data/a/0", "data/b/0", "data/empty"]
    assert sorted(ask("list", "data")) == ["a", "b"]
    for key in ["data/c", "data/a/0/0", "none/at/all"]:
        with refused("not found"):
            ask("get", key)
    with refused("usage: .*over 4 MiB"):
        ask("put", "data/c", "x" * (PART + 1))


def test_keys_stay_inside_the_store(ask):
    for key in ["", "/a", "a/", "a//b", "../a", "a/../b", ".", "a?b", "a b", "é", "a" * 256]:
        for order in (["put", key, "x"], ["get", key], ["delete", key]):
            with refused("usage: nothing can be stored"):
                ask(*order)


def test_deleting_a_folder_spares_its_namesakes(ask, either):
    for key in ["gone/1/0", "gone/1/a/0", "gone/1/a/1", "gone/10/0", "gone/2/0"]:
        ask("put", key, "x")
    for folder in ["gone/1", "gone/1", "gone/2", "gone/3"]:
        ask("delete", folder)
    assert either.blob_keys("gone") == ["gone/10/0"]


def test_a_folder_of_more_than_a_page_is_deleted(shared):
    with Client(shared) as ask:
        for batch in range(21):
            ask("together", *(["put", f"many/{batch}/{part}", ""] for part in range(50)))
        assert len(shared.blob_keys("many")) == 1050
        ask("delete", "many")
    assert shared.blob_keys("many") == []


@pytest.mark.parametrize("kind", KINDS)
def test_migrations_apply_once_and_whole(kind, tmp_path):
    later = ["CREATE TABLE later (a BIGINT); INSERT INTO later VALUES (1)"]
    with open_stores(kind, tmp_path) as stores, contextlib.ExitStack() as stack:
        replicas = [stack.enter_context(Client(stores)) for _ in range(4)]
        for order in (["migrate"], ["migrate", *later]):
            for replica in replicas:
                replica.send(*order)
            for replica in replicas:
                replica.answer()
        ask, version = replicas[0], len(stores.sql("SELECT * FROM schema_versions"))
        with refused(f"version {version + 2}, so it is left as it was"):
            ask("migrate", *later, "INSERT INTO later VALUES (2)", "DROP TABLE nothing")
        assert stores.sql("SELECT * FROM later") == [{"a": 1}]
        with refused(f"has version {version} of the schema.*knows up to {version - 1}; run that"):
            ask("migrate")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"PGPASSWORD": "hush-wrong"}, "password authentication failed.*check the user"),
        ({"PGPASSWORD": ""}, "no password supplied.*PGPASSWORD"),
        ({"database": "{database}x"}, "does not exist; create it"),
        ({"database": "postgres://gputap:hush@hush@127.0.0.1:{port}/x"}, "URL is malformed"),
        ({"database": "postgres://gputap:hush/hush@127.0.0.1:{port}/x"}, "URL is malformed"),
        ({"database": "postgres://gputap:hush%zz@127.0.0.1:{port}/x"}, "URL is malformed"),
        ({"database": "mysql://gputap:hush@127.0.0.1:{port}/x"}, "no known kind"),
        ({"database": "{database}?sslmode=require"}, "does not support SSL"),
        ({"AWS_SECRET_ACCESS_KEY": "hush-wrong"}, "correct AWS_SECRET_ACCESS_KEY"),
        ({"AWS_SECRET_ACCESS_KEY": SECRET_KEY + "\n"}, "line break"),
        ({"AWS_ACCESS_KEY_ID": "nobody"}, "correct AWS_ACCESS_KEY_ID"),
        ({"AWS_ACCESS_KEY_ID": ""}, "no keys for S3; set"),
        ({"blobs": "{s3}/elsewhere"}, "NoSuchBucket; create the bucket"),
        ({"blobs": f"s3://{BUCKET}"}, "URL is malformed"),
        ({"blobs": f"http://{ACCESS_KEY}:hush@127.0.0.1:{{port}}/b"}, "write it without keys"),
        ({"GPUTAP_STORE_TIMEOUT": "soon"}, "give seconds"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is(shared, change, message):
    facts = {"database": shared.database, "port": shared.postgres.port, "s3": shared.seaweed.url}
    change = {name: value.format(**facts) for name, value in change.items()}
    with refused(message), Client(shared, **change) as ask:
        ask("rows", "SELECT 1")
        ask("get", "anything")


def test_the_password_may_be_in_the_url(shared):
    url = shared.database.replace("@", f":{PASSWORD}@")
    with Client(shared, url, PGPASSWORD="") as ask:
        assert ask("rows", "SELECT 1 AS one") == [{"one": 1}]


def test_only_postgres_needs_libpq(both, tmp_path):
    (tmp_path / "libpq.so.5").touch()
    with Client(both["sqlite"], LD_LIBRARY_PATH=str(tmp_path)) as ask:
        assert ask("rows", "SELECT 1 AS one") == [{"one": 1}]
    with refused("install libpq5"), Client(both["postgres+s3"], LD_LIBRARY_PATH=str(tmp_path)):
        pass


def test_a_file_that_is_no_database_is_left_alone(both, tmp_path):
    (tmp_path / "notes").write_text("someone's notes" * 100)
    with refused("not a database"), Client(both["sqlite"], tmp_path / "notes"):
        pass
    assert (tmp_path / "notes").read_text() == "someone's notes" * 100


def test_what_was_committed_outlives_the_database(shared):
    with Client(shared) as ask:
        ask("transaction", ["run", "DELETE FROM things"], add("before"))
        shared.kill_database()
        try:
            with refused("busy: cannot use PostgreSQL"):
                ask(*add("during"))
        finally:
            shared.start_database()
        ask(*add("after"))
        assert names(ask) == ["after", "before"]


def test_stores_that_hang_are_given_up_on_and_used_again(shared):
    def hang(order):
        with refused("busy: .*(does not answer|timeout expired)"):
            order[0](*order[1:])

    def recovers(ask, *order):
        with contextlib.suppress(Refusal):
            return ask(*order)

    with contextlib.ExitStack() as stack:
        new, connected, files = (
            stack.enter_context(Client(shared, GPUTAP_STORE_TIMEOUT="1")) for _ in range(3)
        )
        shared.put_blob("hang/0", b"x")
        orders = [
            (new, "rows", "SELECT 1"),
            (connected, "rows", "SELECT 1"),
            (files, "get", "hang/0"),
        ]
        wait_until(lambda: recovers(*orders[1]))
        with contextlib.ExitStack() as stopped, ThreadPoolExecutor() as threads:
            for service in (shared.postgres, shared.seaweed):
                stopped.callback(service.signal, signal.SIGCONT)
                service.signal(signal.SIGSTOP)
            list(threads.map(hang, orders))
        for order in orders:
            wait_until(lambda order=order: recovers(*order))


def test_a_replica_that_hangs_loses_its_locks(shared):
    lock = ["run", "LOCK things"]
    held = "SELECT 1 FROM pg_locks WHERE relation = 'things'::regclass AND granted"
    with Client(shared, GPUTAP_STORE_TIMEOUT="4") as hung, Client(shared) as ask:
        hung.send("transaction", lock, add("lost"), *[["rows", "SELECT pg_sleep(0.1)"]] * 1000)
        wait_until(lambda: ask("rows", held))
        hung.process.send_signal(signal.SIGSTOP)
        assert "lost" not in names(ask)
        hung.process.send_signal(signal.SIGCONT)
        with refused("busy"):
            hung.answer()


def test_a_passing_failure_of_s3_is_tried_again(shared):
    statuses = [503, 400, 500, 200, *[503] * 4]

    class Overloaded(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            assert self.headers["x-amz-security-token"] == "hush"
            code = b"RequestTimeout" if statuses[0] == 400 else b"SlowDown"
            self.send_response(statuses.pop(0))
            self.end_headers()
            self.wfile.write(b"<Code>%s</Code><Message>hush</Message>" % code)

    with http.server.HTTPServer(("127.0.0.1", 0), Overloaded) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/bucket"
        with Client(shared, blobs=url, AWS_SESSION_TOKEN="hush") as ask:
            assert ask("get", "a").count("SlowDown") == 1
            with refused("busy: .*503 SlowDown; try again"):
                ask("get", "a")
        server.shutdown()
    assert not statuses


@needs_root
def test_a_full_disk_loses_nothing_and_can_be_cleared(tmp_path):
    stores = LocalStores(tmp_path)
    mount = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=8m none "$0" && exec "$@"']
    with Client(stores, prefix=[*mount, stores.data]) as ask:
        ask("migrate", THINGS)
        ask("put", "full/0", "x" * PART)
        with refused("busy: the disk of .* is full; delete records"):
            ask("put", "full/1", "x" * (PART // 2))
        ask(*add("kept"))  # files leave room for the database
        with refused("busy: .*disk is full"):
            ask("transaction", add("lost"), add("x" * PART))
        assert ask("get", "full/0") == "x" * PART
        ask("delete", "full")
        ask(*add("later"))
        assert names(ask) == ["kept", "later"]
        assert ask("rows", "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
