"""The console's stores: SQLite and a folder, or real PostgreSQL and SeaweedFS on loopback."""

import atexit
import contextlib
import functools
import itertools
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest
from harness import CACHE, PATIENCE, wait_until
from loading import children, status_field

KINDS = ["sqlite", "postgres+s3"]
PASSWORD, ACCESS_KEY, SECRET_KEY = "pg-hush-7f3a", "console", "s3/hush+91c4"
BUCKET = "traces"
NOBODY = 64917  # PostgreSQL refuses to run as root
names = (f"console{number}" for number in itertools.count())

# Nothing may lead a test to someone's own database or bucket.
for variable in [name for name in os.environ if name.startswith(("PG", "AWS_"))]:
    del os.environ[variable]


def reserve_port():
    """A port that only a listener with SO_REUSEADDR can take, also between its restarts."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return holder.getsockname()[1]


def await_state(pid, states):
    """A signal takes effect only when its process gets a core. One that is gone counts as Z."""

    def state():
        try:
            return status_field(pid, "State")[0]
        except OSError:
            return "Z"

    wait_until(lambda: state() in states, f"process {pid} to be in one of the states {states}")


class Service:
    """A server that lives as long as this process."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="gputap-store-"))
        self.process = None
        self.prefix = ["setpriv", "--pdeathsig=KILL"]
        atexit.register(shutil.rmtree, self.folder)
        atexit.register(self.kill)

    def spawn(self, *command):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *map(str, command)],
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"PATH": os.defpath, "HOME": str(self.folder)},
                start_new_session=True,
            )

    def await_ready(self, probe):
        def is_ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with contextlib.suppress(OSError, subprocess.CalledProcessError):
                probe()
                return True

        wait_until(is_ready, type(self).__name__)

    def signal(self, number):
        """To it and its children, which have sessions of their own."""
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)
        await_state(pid, "TZ")
        family = [*children(pid), pid]
        for process in family:
            os.kill(process, number)
        for process in family if number == signal.SIGKILL else ():
            await_state(process, "ZX")

    def kill(self):
        if self.process and self.process.poll() is None:
            self.signal(signal.SIGKILL)
            self.process.wait()


class Postgres(Service):
    def __init__(self):
        super().__init__()
        self.port = reserve_port()
        # A copy, since the cache may be closed to other users.
        for part in ("lib", "share"):
            shutil.copytree(
                CACHE / "postgres" / "usr" / part / "postgresql",
                self.folder / part / "postgresql",
                ignore=shutil.ignore_patterns("bitcode", "man", "*_*--*.sql", "llvmjit*"),
            )
        (self.programs,) = self.folder.glob("lib/postgresql/*/bin")
        (self.folder / "password").write_text(PASSWORD)
        named = []
        if os.geteuid() == 0:
            os.chown(self.folder, NOBODY, NOBODY)
            self.prefix += [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            # initdb wants the user to have a name, which a user namespace gives it.
            named = ["unshare", "--map-user=65534", "--map-group=65534"]
        # A collation that is unlike SQLite's, as most databases have.
        self.spawn(
            *named,
            *(self.programs / "initdb", "data", "--no-sync", "--username=gputap", "-E", "UTF8"),
            *("--pwfile=password", "--auth=scram-sha-256", "--locale=C"),
            *("--locale-provider=icu", "--icu-locale=en"),
        )
        assert self.process.wait(PATIENCE) == 0, (self.folder / "log").read_text()
        self.start()

    def start(self):
        if self.process.poll() is None:
            return
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
        settings += ["fsync=off", "jit=off", "shared_buffers=32MB"]
        settings += ["dynamic_shared_memory_type=mmap"]

        def has_started():  # It refuses to while processes of its last life are ending.
            self.spawn(self.programs / "postgres", "-Ddata", *(f"--{it}" for it in settings))
            try:
                self.await_ready(lambda: self.psql("postgres", "SELECT 1"))
                return True
            except AssertionError as failure:
                if "still in use" not in str(failure)[-500:]:
                    raise

        wait_until(has_started, "PostgreSQL")

    def kill(self):
        super().kill()
        # A killed server leaves its System V segment behind, until it starts again.
        with contextlib.suppress(OSError, IndexError):
            segment = (self.folder / "data/postmaster.pid").read_text().split("\n")[6].split()[1]
            subprocess.run(["ipcrm", "-m", segment], capture_output=True)
            (self.folder / "data/postmaster.pid").unlink()

    def url(self, database):
        return f"postgres://gputap@127.0.0.1:{self.port}/{database}"

    def psql(self, database, text):
        return subprocess.run(
            [self.programs / "psql", "-XqAt", "-vON_ERROR_STOP=1", self.url(database)],
            input=text,
            env={"PGPASSWORD": PASSWORD, "PGCLIENTENCODING": "UTF8"},
            capture_output=True,
            text=True,
            check=True,
            timeout=PATIENCE,
        ).stdout


class Seaweed(Service):
    def __init__(self):
        super().__init__()
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "gputap", "credentials": [keys], "actions": ["Read", "Write", "List"]}
        (self.folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        parts = ["master", "volume", "filer", "s3"]
        ports = {f"{part}.port{end}": reserve_port() for part in parts for end in ("", ".grpc")}
        self.url = f"http://127.0.0.1:{ports['s3.port']}"
        self.filer = f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}"
        for part in parts:
            leftover = Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock")
            atexit.register(leftover.unlink, missing_ok=True)
        # An empty volume 0: for its first 15 s, a master that knows any other takes no writes.
        (self.folder / f"{BUCKET}_0.dat").write_bytes(bytes([3, 0, 0, 0, 0, 0, 0, 0]))
        (self.folder / f"{BUCKET}_0.idx").touch()
        self.spawn(
            *(CACHE / "seaweedfs/bin/weed", "server", "-s3", "-dir=.", "-s3.config=keys.json"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *("-master.raftHashicorp", "-master.electionTimeout=200ms"),
            *("-master.heartbeatInterval=100ms", "-master.volumeSizeLimitMB=1024"),
            *("-volume.max=32", "-volume.minFreeSpace=0"),
            *(f"-{name}={port}" for name, port in ports.items()),
        )
        self.s3_port = ports["s3.port"]

    def await_bucket(self):
        self.await_ready(lambda: self.ask("PUT", "ready", b"yes"))
        self.await_ready(lambda: socket.create_connection(("127.0.0.1", self.s3_port)).close())

    def ask(self, method, path, body=None):
        """Through its filer, which shares no code with the S3 client under test."""
        headers = {"Accept": "application/json"}
        request = urllib.request.Request(f"{self.filer}/{path}", body, headers, method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE) as answer:
            return answer.read()

    def keys(self, folder):
        try:
            entries = json.loads(self.ask("GET", f"{folder}/?limit=100000"))["Entries"] or []
        except urllib.error.HTTPError as error:
            assert error.code == 404
            return
        for entry in entries:
            path = entry["FullPath"].removeprefix(f"/buckets/{BUCKET}/")
            yield from self.keys(path) if entry["Mode"] >> 31 else [path]


@functools.cache
def services():
    seaweed, postgres = Seaweed(), Postgres()
    seaweed.await_bucket()
    return postgres, seaweed


class LocalStores:
    kind = "sqlite"

    def __init__(self, folder):
        self.data = Path(folder) / "console"
        self.database, self.blobs = str(self.data / "console.db"), str(self.data / "blobs")
        self.flags, self.environment = ["--data", str(self.data)], {}

    def sql(self, text):
        """The rows of a SELECT, as dictionaries; anything else may be several statements."""
        self.data.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(self.database, PATIENCE)) as connection:
            connection.row_factory = sqlite3.Row
            run = connection.execute if text.startswith("SELECT") else connection.executescript
            return [dict(row) for row in run(text)]

    def blob_keys(self, folder="records"):
        walk = os.walk(Path(self.blobs) / folder)
        paths = [Path(parent, name) for parent, _, files in walk for name in files]
        return sorted(str(path.relative_to(self.blobs)) for path in paths)

    def put_blob(self, key, data):
        path = Path(self.blobs) / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def kill_database(self):
        pytest.skip("SQLite dies only with the server")

    def close(self):
        pass


class SharedStores:
    kind = "postgres+s3"

    def __init__(self, folder):
        self.postgres, self.seaweed = services()
        self.name = next(names)
        self.postgres.psql("postgres", f"CREATE DATABASE {self.name}")
        self.data = Path(folder) / "console"
        self.database = self.postgres.url(self.name)
        self.blobs = f"{self.seaweed.url}/{BUCKET}/{self.name}"
        self.flags = ["--data", str(self.data), "--database", self.database, "--s3", self.blobs]
        self.environment = {
            "PGPASSWORD": PASSWORD,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }
        self.kill_database, self.start_database = self.postgres.kill, self.postgres.start

    def sql(self, text):
        if text.startswith("SELECT"):
            text = f"SELECT json_agg(found) FROM ({text}) AS found"
        return json.loads(self.postgres.psql(self.name, text).strip() or "[]")

    def blob_keys(self, folder="records"):
        return sorted(key.split("/", 1)[1] for key in self.seaweed.keys(f"{self.name}/{folder}"))

    def put_blob(self, key, data):
        self.seaweed.ask("PUT", f"{self.name}/{key}", data)

    def close(self):
        self.postgres.start()


def open_stores(kind, folder):
    """Empty stores, for `with`."""
    return contextlib.closing((LocalStores if kind == "sqlite" else SharedStores)(folder))
