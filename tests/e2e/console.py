"""A real `gputap server`, and clients of it.

As a program: console.py FOLDER [FLAG...]. It starts a server with those flags, and prints a line of
JSON with its `url` and a token for each role. All ends with the input.
"""

import contextlib
import http.client
import itertools
import json
import secrets
import signal
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from console_stores import KINDS, LocalStores, open_stores, reserve_port
from harness import GPUTAP, PATIENCE, Job

numbers = itertools.count()


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def value(self):
        """Its JSON, or else its bytes; None if it has neither."""
        is_json = "json" in self.headers.get("Content-Type", "")
        return json.loads(self.body) if is_json else self.body or None


class Client:
    """Paths lie under /api/v1/ unless they begin with a slash. Threads may share it.

    get, post, put and delete return the answer's value. They insist on `status`, or on success.
    """

    def __init__(self, url, token=None, headers=None, tls=None):
        self.url, self.token, self.tls = url, token, tls
        self.headers = {
            **({"Authorization": f"Bearer {token}"} if token else {}),
            **(headers or {}),
        }

    def connect(self):
        host = urlsplit(self.url).netloc
        if self.url.startswith("https:"):
            return http.client.HTTPSConnection(host, timeout=PATIENCE, context=self.tls)
        return http.client.HTTPConnection(host, timeout=PATIENCE)

    def send(self, method, path, body=None, headers=None, **query):
        """Returns the connection, without waiting for the answer. Bytes go as they are."""
        target = path if path.startswith("/") else f"/api/v1/{path}"
        target += f"?{urlencode(query)}" if query else ""
        headers = {**self.headers, **(headers or {})}
        if not isinstance(body, bytes | None):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        connection = self.connect()
        connection.request(method, target, body, headers)
        return connection

    def ask(self, method, path, body=None, headers=None, **query):
        """An Answer of any status."""
        return answer_to(self.send(method, path, body, headers, **query))

    def call(self, method, path, body=None, status=None, **query):
        answer = self.ask(method, path, body, **query)
        is_expected = answer.status == status if status else answer.status // 100 == 2
        assert is_expected, f"{method} {path}: {answer.status} {answer.body[:1000]}"
        return answer.value

    def get(self, path, status=None, **query):
        return self.call("GET", path, None, status, **query)

    def post(self, path, body=None, status=None, **query):
        return self.call("POST", path, body, status, **query)

    def put(self, path, body=None, status=None, **query):
        return self.call("PUT", path, body, status, **query)

    def delete(self, path, status=None, **query):
        return self.call("DELETE", path, None, status, **query)


def answer_to(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


class Server:
    """`with Server(stores, "--lease", "2s") as server`. It keeps its port when started again.

    `admin`, `operator` and `viewer` are clients, and `join_token` is for agents.
    """

    def __init__(self, stores, *flags, env=None, tls=None, like=None):
        self.stores, self.flags, self.env, self.tls = stores, flags, env or {}, tls
        self.folder = stores.data.parent / f"server{next(numbers)}"
        self.folder.mkdir(parents=True)
        self.port, self.job = reserve_port(), None
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.admin_token = like.admin_token if like else secrets.token_hex(16)
        self.join_token = like.join_token if like else secrets.token_hex(16)
        self.admin, self.anonymous = self.with_token(self.admin_token), self.with_token(None)
        self._clients, self._lock = {}, threading.Lock()

    def start(self):
        flags = ["--listen", f"127.0.0.1:{self.port}", "--rate-limit", "100000", *self.stores.flags]
        for role, token in (("admin", self.admin_token), ("join", self.join_token)):
            (self.folder / role).write_text(f"{token}\n")
            flags += [f"--{role}-token-file", self.folder / role]
        if self.stores.kind != "sqlite":  # replicas share nothing but their stores
            flags += ["--data", self.folder / "data"]
        # That signal comes when the starting thread ends.
        is_main = threading.current_thread() is threading.main_thread()
        command = ["setpriv", "--pdeathsig=KILL"] if is_main else []
        env = {"GPUTAP_DATABASE": "", "GPUTAP_WEBHOOK": "", "no_proxy": "*"}
        with (self.folder / "log").open("a") as log:
            self.job = Job(
                [*command, GPUTAP, "server", *flags, *self.flags],
                env=env | self.stores.environment | self.env,
                stderr=log,
            )
        try:
            self.job.expect("listening at")
        except AssertionError as failure:
            raise AssertionError(self.log()) from failure
        return self

    def replica(self, *flags):
        """Another server of the same stores, not yet started."""
        return Server(self.stores, *self.flags, *flags, env=self.env, tls=self.tls, like=self)

    def stop(self):
        self.job.process.send_signal(signal.SIGTERM)
        assert self.job.wait() == 0, self.log()

    def kill(self):
        self.job.kill()

    def log(self):
        return (self.folder / "log").read_text()

    def with_token(self, token, headers=None):
        return Client(self.url, token, headers, self.tls)

    def client(self, role, namespaces=None, name=None):
        """With a token of that role, which is made once."""
        wanted = {"name": name or role, "role": role, "namespaces": namespaces}
        with self._lock:
            if str(wanted) not in self._clients:
                token = self.admin.post("tokens", wanted)["token"]
                self._clients[str(wanted)] = self.with_token(token)
            return self._clients[str(wanted)]

    @property
    def operator(self):
        return self.client("operator")

    @property
    def viewer(self):
        return self.client("viewer")

    def metrics(self):
        """Values by their names, with any labels."""
        lines = self.admin.get("/metrics").decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def __enter__(self):
        return self.start()

    def __exit__(self, failure, *_):
        # Only kill() and stop() set returncode.
        crashed = self.job.process.returncode is None and self.job.process.poll() is not None
        self.kill()
        if failure:
            print(self.log(), file=sys.stderr)
        assert not crashed, f"the server ended with {self.job.process.returncode}: {self.log()}"


@contextlib.contextmanager
def serving(kind, folder, *flags, **options):
    """A running server with empty stores of one of KINDS."""
    with open_stores(kind, folder) as stores, Server(stores, *flags, **options) as server:
        yield server


@pytest.fixture(scope="module", params=KINDS)
def server(request, tmp_path_factory):
    """One for the module, with its SERVER_FLAGS. Its tests run once for each kind of stores."""
    flags = getattr(request.module, "SERVER_FLAGS", ())
    with serving(request.param, tmp_path_factory.mktemp("console"), *flags) as running:
        yield running


def main(folder, *flags):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Server(LocalStores(Path(folder).resolve()), *flags) as running:
        tokens = {role: getattr(running, role).token for role in ("admin", "operator", "viewer")}
        print(json.dumps({"url": running.url, "join": running.join_token, **tokens}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
