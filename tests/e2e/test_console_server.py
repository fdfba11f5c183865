"""`gputap server` as a program and as an HTTP server: start, TLS, limits, long polls and end."""

import contextlib
import http.client
import os
import resource
import secrets
import select
import shutil
import signal
import socket
import sqlite3
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from console import Client, answer_to, serving
from console_agents import PART_SIZE, SimulatedAgent, parts_of
from console_nodes import Nodes
from harness import GPUTAP, PATIENCE, gputap, needs_root, wait_until

ANY_PORT = ("--listen", "127.0.0.1:0")


@pytest.fixture(autouse=True)
def own_stores(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.delenv("GPUTAP_DATABASE", raising=False)
    monkeypatch.delenv("GPUTAP_WEBHOOK", raising=False)


@pytest.fixture
def server(tmp_path):
    with serving("sqlite", tmp_path) as running:
        yield running


def certify(name):
    """Returns a client's context that trusts only the new certificate."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test "
        f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
    )
    subprocess.run(command.split(), check=True, capture_output=True)
    return ssl.create_default_context(cafile=f"{name}.crt")


def connect(server, data=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    connection.sendall(data)
    return connection


def rest_of(connection):
    """All that comes until the server closes it."""
    received = b""
    with connection, contextlib.suppress(ConnectionResetError):
        while data := connection.recv(1 << 20):
            received += data
    return received


def head(method, path, token, size=0):
    lines = f"{method} /api/v1/{path} HTTP/1.1", f"Authorization: Bearer {token}"
    return "\r\n".join([*lines, f"Content-Length: {size}", "", ""]).encode()


def await_metric(server, name, value):
    wait_until(lambda: server.metrics()[f"gputap_http_{name}"] == value, f"{name} = {value}")


def stored_file(server, data):
    """Returns its path in the API."""
    record = server.admin.post("uploads", {"name": "noise.tap", "bytes": len(data)})["id"]
    for number, part in enumerate(parts_of(data)):
        server.admin.put(f"uploads/{record}/parts/{number}", part)
    server.admin.post(f"uploads/{record}/finish", {"parts": number + 1})
    return f"records/{record}/files/noise.tap"


def test_the_first_token_is_printed_once(start, tmp_path):
    first = start(GPUTAP, "server", *ANY_PORT)
    token, url = first.expect("admin token:"), first.expect("listening at")
    assert Client(url, token).get("session")["role"] == "admin"
    first.kill()
    data = tmp_path / "share/gputap/console"
    assert data.stat().st_mode & 0o077 == 0
    assert not any(token.encode() in it.read_bytes() for it in data.rglob("*") if it.is_file())

    second = start(GPUTAP, "server", *ANY_PORT)
    url = second.expect("listening at")
    assert len(second.lines) == 1
    assert Client(url, token).get("session")["role"] == "admin"


def test_a_token_file_replaces_its_former_token_and_revives_none(tmp_path):
    with serving("sqlite", tmp_path) as server:
        assert len(server.job.lines) == 1
        old, other = server.admin_token, server.client("admin")
        server.stop()
        server.admin_token = secrets.token_hex(16)
        server.start().with_token(server.admin_token).get("session")
        server.with_token(old).get("session", 401)
        other.get("session")
        server.stop()
        new, server.admin_token = server.admin_token, old
        server.start().with_token(old).get("session", 401)
        server.with_token(new).get("session")
        assert "has been revoked" in server.log()


def test_bad_options_are_refused_before_anything_is_stored(tmp_path):
    certify("one"), certify("two")
    Path("weak").write_text("hunter2\n")
    for flags, status, cause in [
        (("--listen", "0.0.0.0:0"), 2, "--tls-cert"),
        (("--tls-cert", "one.crt"), 2, "give both"),
        (("--tls-cert", "absent", "--tls-key", "one.key"), 1, "'absent': No such file"),
        (("--tls-cert", "weak", "--tls-key", "one.key"), 1, "as PEM"),
        (("--tls-cert", "one.crt", "--tls-key", "two.key"), 1, "the certificate's key"),
        (("--behind-proxy", "gputap.example"), 2, "public URL"),
        (("--behind-proxy", "https://gputap.example/console"), 2, "without a path"),
        (("--admin-token-file", "weak"), 2, "openssl rand"),
        (("--join-token-file", "absent"), 1, "No such file"),
        (("--s3", "s3://bucket"), 2, "https://HOST/BUCKET"),
        (("--rate-limit", "0"), 2, "--rate-limit"),
        (("--data", "weak/data"), 1, "Not a directory"),
        (("now",), 2, "only options"),
    ]:
        done = gputap("server", *ANY_PORT, *flags, status=status)
        assert cause in done.stderr and not done.stdout
    assert not (tmp_path / "share").exists()


def test_tls_and_a_renewed_certificate(tmp_path):
    first, second = certify("used"), certify("next")
    flags = "--tls-cert", tmp_path / "used.crt", "--tls-key", tmp_path / "used.key"
    with serving("sqlite", tmp_path, *flags, tls=first) as server:
        assert server.job.lines == [f"listening at {server.url}"]
        form = f"token={server.admin_token}".encode()
        cookie = server.anonymous.ask("POST", "/", form, {"Origin": server.url}).headers
        assert cookie["Set-Cookie"].startswith("__Host-") and "; Secure" in cookie["Set-Cookie"]
        assert b"HTTP" not in rest_of(connect(server, head("GET", "nodes", server.admin_token)))
        data = os.urandom(PART_SIZE + 5)
        assert server.admin.get(stored_file(server, data)) == data

        # More than have turns, so that reading stops and goes on within a TLS stream.
        held = [server.admin.connect() for _ in range(20)]
        for connection in held:
            connection.request("PUT", "/api/v1/tokens", bytes(70000), {"Content-Length": 70001})
        for connection in reversed(held):
            connection.send(b"x")
        assert {answer_to(connection).status for connection in held} == {401}

        joining = {"node": "gpu-1", "token": secrets.token_hex(16)}
        server.with_token(server.join_token).post("agent/join", joining)
        poll = server.with_token(joining["token"]).send("GET", "agent/tasks", wait=60)
        await_metric(server, "parked", 1)
        poll.close()
        await_metric(server, "parked", 0)

        shutil.copy("next.crt", "used.crt")  # without its key, as yet
        server.admin.get("session")
        assert "the former certificate stays" in server.log()
        shutil.copy("next.key", "used.key")
        Client(server.url, server.admin_token, tls=second).get("session")
        with pytest.raises(ssl.SSLCertVerificationError):
            server.admin.get("session")


@needs_root
def test_agents_and_the_command_line_verify_the_certificate(tmp_path):
    flags = "--tls-cert", tmp_path / "own.crt", "--tls-key", tmp_path / "own.key"
    with (
        serving("sqlite", tmp_path, *flags, tls=certify("own")) as server,
        Nodes(tmp_path / "nodes", server.url, server.join_token) as nodes,
    ):
        nodes.south.start_agent(waits=False)
        nodes.south.await_log("certificate")
        nodes.north.start_agent("--ca-file", tmp_path / "own.crt")
        env = {**os.environ, "GPUTAP_TOKEN": server.admin_token, "no_proxy": "*"}
        ask = "console", "nodes", "--server", server.url
        assert "certificate" in gputap(*ask, env=env, status=1).stderr
        listed = gputap(*ask, "--ca-file", "own.crt", env=env).stdout
        assert "north" in listed and "south" not in listed


def test_behind_a_proxy(tmp_path):
    with serving("sqlite", tmp_path, "--behind-proxy", "https://gputap.example:443/") as server:

        def sign_in(token, client, origin="https://gputap.example"):
            headers = {"Origin": origin, "X-Forwarded-For": f"198.51.100.1, {client}"}
            return server.anonymous.ask("POST", "/", f"token={token}".encode(), headers)

        assert "; Secure" in sign_in(server.admin_token, "192.0.2.7").headers["Set-Cookie"]
        assert server.admin.get("audit")[0]["address"] == "192.0.2.7 via 127.0.0.1"
        sign_in(server.admin_token, "<b>")
        assert server.admin.get("audit")[0]["address"] == "127.0.0.1"
        assert sign_in(server.admin_token, "192.0.2.7", "http://gputap.example").status == 403

        guesser = server.with_token("wrong", {"X-Forwarded-For": "192.0.2.7"})
        wait_until(lambda: 429 in [guesser.ask("GET", "session").status for _ in range(50)])
        assert server.metrics()['gputap_http_requests_total{status="401"}'] >= 100
        # Others go on: those at other addresses, and those whose tokens are known to be good.
        assert sign_in("wrong", "192.0.2.8").status == 401
        assert sign_in(server.admin_token, "192.0.2.7").status == 303


def test_each_token_has_its_own_rate(tmp_path):
    with serving("sqlite", tmp_path, "--rate-limit", "1") as server:
        for _ in range(20):
            server.viewer.get("nodes")
        answers = (server.viewer.ask("GET", "nodes") for _ in range(100))
        refusal = next(answer for answer in answers if answer.status != 200)
        assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
        server.operator.get("nodes")
        wait_until(lambda: server.viewer.ask("GET", "nodes").status == 200)


def test_bad_requests_are_told_why(server):
    for method, path, body, status, cause in [
        ("GET", "nothing", None, 404, "openapi.json"),
        ("GET", "nodes/", None, 404, "no such path"),
        ("GET", "nodes/a%00b", None, 404, "no such path"),
        ("GET", "nodes/%ff", None, 404, "no such path"),
        ("GET", "nodes?limit=1&limit=2", None, 400, "twice"),
        ("GET", "tokens?before=%ff", None, 400, "UTF-8"),
        ("PUT", "tokens", None, 405, "use GET, POST"),
        ("OPTIONS", "tokens", None, 405, "use GET, POST"),
        ("POST", "tokens", b"{", 400, "not JSON"),
        ("POST", "tokens", b'{"role": "viewer", "role": "admin"}', 400, "duplicate"),
        ("POST", "tokens", b'{"name": "\xff"}', 400, "not JSON"),
        ("POST", "tokens", b"[" * 100000, 400, "not JSON"),
        ("POST", "tokens", b"[]", 400, "object"),
        ("POST", "tokens", b" " * (1 << 20) + b"{}", 413, "at most 1 MiB"),
        ("PUT", "uploads/0/parts/0", bytes(PART_SIZE + 1), 413, "at most 4 MiB"),
    ]:
        assert cause in server.admin.call(method, path, body, status)["error"], (method, path)
    # These are refused before they have come.
    assert b" 413 " in rest_of(connect(server, head("POST", "tokens", server.admin_token, 10**12)))
    assert b" 400 " in rest_of(connect(server, b"GET / HTTP/1.1\r\nLong: " + b"x" * (33 << 10)))


def test_requests_may_follow_each_other_unanswered(server):
    session = head("GET", "session", server.admin_token)
    last = b"HEAD /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"
    answers = rest_of(connect(server, session + head("GET", "session", "wrong") + session + last))
    assert [it[:3] for it in answers.split(b"HTTP/1.1 ")[1:]] == [b"200", b"401", b"200", b"200"]
    assert answers.endswith(b"\r\n\r\n")


def test_a_download_comes_whole_or_visibly_cut(server):
    data = os.urandom(3 * PART_SIZE + 1)
    path = stored_file(server, data)
    with contextlib.closing(server.viewer.connect()) as connection:
        for method, expected in [("GET", data), ("HEAD", b""), ("GET", data)]:
            connection.request(method, f"/api/v1/{path}", headers=server.viewer.headers)
            answer = connection.getresponse()
            assert answer.read() == expected and answer.headers["Content-Length"] == str(len(data))
    assert answer.headers["Content-Disposition"].startswith('attachment; filename="noise.tap"')

    with connect(server, head("GET", path, server.admin_token)) as leaver:
        leaver.recv(1)
    await_metric(server, "connections", 1)

    parts = sorted(Path(server.stores.blobs).glob(f"records/{path.split('/')[1]}/*/[0-9]"))
    parts[2].unlink()
    with pytest.raises(http.client.IncompleteRead):
        server.viewer.get(path)
    parts[0].unlink()
    assert server.viewer.ask("GET", path).status >= 400


def test_slow_clients_are_dropped_but_long_polls_are_not(tmp_path):
    with serving("sqlite", tmp_path) as server:
        path = stored_file(server, bytes(4 * PART_SIZE))
        agent = SimulatedAgent(server.url, server.join_token, "gpu-1")
        server.stop()
        server.flags = "--request-timeout", "1s"
        server.start()
        poll = server.with_token(agent.token).send("GET", "agent/tasks", wait=60)
        await_metric(server, "parked", 1)
        unread = connect(server, head("GET", path, server.admin_token))
        silent, halfway = connect(server), connect(server, head("POST", "tokens", "any", 10))
        with connect(server, b"GET /") as dripping, contextlib.suppress(ConnectionError):
            while not select.select([dripping], [], [], 0.05)[0]:
                dripping.send(b"a")
        assert rest_of(silent) == rest_of(halfway) == b""
        await_metric(server, "dropped_total", 4)
        assert len(rest_of(unread)) < 4 * PART_SIZE
        assert server.metrics()["gputap_http_parked"] == 1
        poll.close()


def test_at_the_limit_strangers_give_way_to_those_with_tokens(tmp_path):
    with serving("sqlite", tmp_path, "--max-connections", "4") as server:

        def is_served(connection):
            with contextlib.suppress(ConnectionError):
                connection.request("GET", "/api/v1/session", headers=server.admin.headers)
                return b"admin" in connection.getresponse().read()

        known = [server.admin.connect() for _ in range(5)]
        assert is_served(known[0])
        strangers = [connect(server) for _ in range(10)]
        assert all(map(is_served, known[:4]))
        assert not any(map(rest_of, strangers))
        assert not is_served(known[4]) and all(map(is_served, known[:4]))
        for connection in known:
            connection.close()
        wait_until(lambda: is_served(known[4]) or known[4].close())
        known[4].close()


def test_bodies_take_turns_so_that_memory_is_bounded(server):
    def resident_mib():
        pages = Path(f"/proc/{server.job.pid}/statm").read_text().split()[1]
        return int(pages) * resource.getpagesize() >> 20

    def send(connection):
        connection.sendall(body)
        return connection

    known, before = server.admin.connect(), resident_mib()
    known.request("GET", "/api/v1/session", headers=server.admin.headers)
    known.getresponse().read()
    body = bytes(PART_SIZE - 1)
    waiting = [connect(server, head("POST", "tokens", "any", PART_SIZE)) for _ in range(40)]
    with ThreadPoolExecutor(len(waiting)) as senders:
        sent = [senders.submit(send, connection) for connection in waiting]
        wait_until(lambda: resident_mib() - before >= 56)
        # Strangers hold all of their turns, but none of those for connections with tokens.
        known.request("POST", "/api/v1/agent/join", body, server.admin.headers)
        assert answer_to(known).status == 403
        grown = resident_mib() - before
        for future in sent:
            future.add_done_callback(lambda done: done.result().sendall(b"x"))
        for connection in waiting:
            assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 401"
            connection.close()
    assert grown < 100


def test_requests_that_outlive_their_connections_wait_within_a_bound(tmp_path):
    with serving("sqlite", tmp_path, "--max-connections", "8") as server:
        node = server.with_token(SimulatedAgent(server.url, server.join_token, "north").token)
        stall = "POST", "agent/stalls", bytes(PART_SIZE)
        waiting = 'gputap_http_waiting{lane="agents"}'
        with contextlib.ExitStack() as stack:
            database = sqlite3.connect(server.stores.database, PATIENCE)
            stack.enter_context(contextlib.closing(database)).execute("BEGIN IMMEDIATE")
            for request in [("POST", "agent/report", {})] * 16 + [stall] * 100:
                stack.callback(node.send(*request).close)
                seen = server.metrics()
            assert seen['gputap_http_requests_total{status="503"}'] > 0
            assert seen[waiting] <= 16 + (256 << 20) // PART_SIZE
        wait_until(lambda: not server.metrics()[waiting])
        assert node.ask(*stall).status == 400


def test_a_thousand_polls_wait_without_threads_and_are_answered_at_the_end(start, tmp_path):
    count, (soft, hard) = 1100, resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * count), hard))
    usual_limit = "prlimit", "--nofile=1024:"
    job = start(*usual_limit, GPUTAP, "server", *ANY_PORT)
    token, url = job.expect("admin token:"), job.expect("listening at")
    admin = Client(url, token)
    joining = admin.post("tokens", {"name": "nodes", "role": "join"})["token"]
    agent = Client(url, SimulatedAgent(url, joining, "gpu-1").token)
    threads = len(os.listdir(f"/proc/{job.pid}/task"))
    polls = [agent.send("GET", "agent/tasks", wait=60) for _ in range(count)]
    wait_until(lambda: b"\ngputap_http_parked %d\n" % count in admin.get("/metrics"))
    assert len(os.listdir(f"/proc/{job.pid}/task")) == threads
    for _ in range(100):
        polls.pop().close()
    wait_until(lambda: b"\ngputap_http_parked %d\n" % len(polls) in admin.get("/metrics"))

    job.process.send_signal(signal.SIGTERM)
    assert all(answer_to(poll).value["tasks"] == [] for poll in polls)
    assert job.wait() == 0


def test_the_end_lets_a_request_that_is_arriving_finish(tmp_path):
    def refuses_connections():
        try:
            connect(server).close()
        except ConnectionError:
            return True

    with serving("sqlite", tmp_path) as server:
        body = b'{"name": "late", "role": "viewer"}'
        late = connect(server, head("GET", "session", server.admin_token))
        assert b" 200 " in late.recv(4096)
        late.sendall(head("POST", "tokens", server.admin_token, len(body)))
        server.admin.get("session")  # by which time the server has read that
        server.job.process.send_signal(signal.SIGTERM)
        wait_until(refuses_connections)
        late.sendall(body)
        assert b"HTTP/1.1 201" in rest_of(late)
        assert server.job.wait() == 0
        assert server.start().admin.get("tokens")[0]["name"] == "late"


def test_health_follows_the_database(tmp_path):
    with serving("postgres+s3", tmp_path) as server:
        server.stores.kill_database()
        # A valid token must not be taken for a wrong one, and a stranger learns no address.
        for client, path in [(server.anonymous, "/healthz"), (server.admin, "nodes")]:
            assert "127.0.0.1" not in client.get(path, 503)["error"]
        server.stores.start_database()
        wait_until(lambda: server.anonymous.ask("GET", "/healthz").status == 200)


def test_metrics_count_requests(server):
    before = server.metrics()
    server.admin.get("nothing", 404)
    after = server.metrics()
    missed = 'gputap_http_requests_total{status="404"}'
    assert after[missed] == before.get(missed, 0) + 1
    timed = 'gputap_http_request_seconds_count{lane="people"}'
    buckets = [value for name, value in after.items() if '_bucket{lane="people",' in name]
    assert buckets == sorted(buckets) and buckets[-1] == after[timed] == before[timed] + 2
    lines = server.viewer.get("/metrics").decode().splitlines()
    typed = [line.split()[2] for line in lines if line.startswith("# TYPE")]
    assert len(typed) == len(set(typed)) and all(name.startswith(tuple(typed)) for name in after)
