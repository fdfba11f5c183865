"""Clients that go past what any of gputap's HTTP servers takes. Each server has a `port`."""

from __future__ import annotations

import contextlib
import resource
import select
import socket
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from limits_trial import GIB, KIB, MIB, Trial, asking
from measuring import cpu_seconds, raise_file_limit

STALL = 2.0  # seconds for which a server may take no byte, before it counts as not reading
GET = b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n"
CUT_OFF = "cut off"


def connect(server: Any) -> socket.socket:
    return socket.create_connection(("127.0.0.1", server.port), 60)


def pour(connection: socket.socket, head: bytes, piece: bytes, size: int) -> bool:
    """Whether the server took it all."""
    block = piece * (MIB // len(piece))
    connection.settimeout(STALL)
    try:
        connection.sendall(head)
        for sent in range(0, size, len(block)):
            connection.sendall(block[: size - sent])
    except OSError:
        return False
    return True


def answer(connection: socket.socket) -> str:
    try:
        return connection.recv(64 * KIB).decode(errors="replace") or CUT_OFF
    except ConnectionError:
        return CUT_OFF


def assert_rests(server: Any) -> None:
    for _ in range(5):
        before = cpu_seconds(server.pid)
        time.sleep(1)
        if cpu_seconds(server.pid) - before < 0.03:
            return
    raise AssertionError("it spins")


def long_header(size: int, server: Any) -> str:
    with connect(server) as connection:
        connection.sendall(GET + b"A: " + b"a" * size + b"\r\n\r\n")
        return answer(connection)


def announcing(size: int) -> bytes:
    return GET + b"Content-Length: %d\r\n\r\n" % size


def announced_body(size: int, server: Any) -> str:
    with connect(server) as connection:
        connection.sendall(announcing(size))
        if not select.select([connection], [], [], STALL)[0]:
            pour(connection, b"", b"a", size)
        return answer(connection)


def flood(head: bytes, piece: bytes, server: Any) -> str:
    """A gigabyte, without reading an answer."""
    with connect(server) as connection:
        is_taken = pour(connection, head, piece, GIB)
        assert_rests(server)
        return "taken" if is_taken else CUT_OFF


def crowd(count: int, body: int, server: Any) -> str:
    """Connections that each stop just before the end of their request."""
    raise_file_limit()
    request = (announcing(body) + bytes(body))[:-1]
    with contextlib.ExitStack() as stack:
        closed = select.poll()
        for _ in range(count):
            connection = stack.enter_context(connect(server))
            closed.register(connection, select.POLLRDHUP)
            connection.setblocking(False)
            with contextlib.suppress(OSError):
                connection.send(request)
        time.sleep(STALL)
        assert_rests(server)
        return f"{count - len(closed.poll(0))} stay"


def without_descriptors(server: Any) -> str:
    usual = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    with connect(server) as connection:
        assert_rests(server)
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, usual)
        connection.sendall(GET + b"\r\n")
        return answer(connection)


def trials(
    area: str, start: Callable[[], Any], headers: int, body: int, connections: int, crowd_mb: int
) -> Iterator[Trial]:
    """For a server with these limits, which may take `crowd_mb` when all connections are full."""
    size = headers + 1
    yield asking(f"{area}: headers of {size:,} bytes", start, partial(long_header, size), " 400 ")
    for size in (body + 1, GIB):
        ask = partial(announced_body, size)
        yield asking(f"{area}: a body of {size:,} bytes", start, ask, " 413 ")
    chunked = GET + b"Transfer-Encoding: chunked\r\n\r\n"
    for name, head, piece in [
        ("an endless URL", b"GET /", b"a"),
        ("endless headers", GET, b"A: a\r\n"),
        ("endless chunks", chunked, b"1\r\na\r\n"),
        ("an endless size of a chunk", chunked, b"0"),
        ("requests, and no answer taken", b"", GET + b"\r\n"),
    ]:
        yield asking(f"{area}: {name}", start, partial(flood, head, piece), CUT_OFF)
    for count, size in (connections + 1, 0), (4 * connections, min(body, MIB)):
        name, ask = f"{area}: {count:,} connections of {size:,} bytes", partial(crowd, count, size)
        yield asking(name, start, ask, f"{connections} stay", crowd_mb)
    yield asking(f"{area}: no descriptor left", start, without_descriptors, "HTTP/1.1")
