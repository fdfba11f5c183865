"""Trials of the limits on what Kubernetes, S3 and NCCL's RAS service answer, as played here."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from console import Server, serving
from console_nodes import Nodes
from console_stores import LocalStores
from harness import CACHE, ROOT, Job, python, wait_until
from limits_trial import MIB, Ask, Outcome, Trial, asking, capped

Answer = Callable[[str], tuple[int, Iterable[bytes]]]  # to a request's line


class Player(BaseHTTPRequestHandler):
    server: Any

    def respond(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, pieces = self.server.answer(self.requestline)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

    do_GET = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def playing(answer: Answer) -> Iterator[Any]:
    """Its `answer` can be changed."""
    service: Any = ThreadingHTTPServer(("127.0.0.1", 0), Player)
    service.answer, service.url = answer, f"http://127.0.0.1:{service.server_port}"
    threading.Thread(target=service.serve_forever, daemon=True).start()
    with service:
        try:
            yield service
        finally:
            service.shutdown()


def gibibyte(status: int, _: str) -> tuple[int, Iterable[bytes]]:
    return status, itertools.repeat(b" " * MIB, 1024)


def just(status: int, body: bytes, _: str) -> tuple[int, Iterable[bytes]]:
    return status, [body]


def kube_list(items: bytes = b"", token: object = "") -> bytes:
    metadata = json.dumps({"resourceVersion": "1", "continue": str(token)}).encode()
    return b'{"metadata":%s,"items":[%s]}' % (metadata, items)


def pod(number: int, phase: str, more: bytes = b"") -> bytes:
    metadata = {"uid": str(number), "name": f"{phase.lower()}-{number}", "namespace": "a"}
    whole = {"metadata": metadata | {"resourceVersion": "1"}, "status": {"phase": phase}}
    return json.dumps(whole).encode()[:-1] + more + b"}"


def listing(pages: Callable[[int], bytes], watch: Answer, line: str) -> tuple[int, Iterable[bytes]]:
    """The token for a page is its number."""
    token = line.split()[1].partition("continue=")[2]
    return watch(line) if "watch=1" in line else (200, [pages(int(token or 0))])


def pods(pages: Callable[[int], bytes]) -> Answer:
    return partial(listing, pages, partial(just, 200, b""))


def many_pods(phase: str, count: int, page: int) -> bytes:
    """And last, one that runs."""
    if page == count // 500:
        return kube_list(pod(count, "Running"))
    return kube_list(b",".join(pod(500 * page + number, phase) for number in range(500)), page + 1)


def one_pod_of(value: bytes, count: int, _: int) -> bytes:
    return kube_list(pod(0, "Running", b',"spec":[' + b",".join([value] * count) + b"]"))


@contextlib.contextmanager
def agent() -> Iterator[Any]:
    with (
        playing(partial(just, 503, b"")) as kube,
        serving("sqlite", Path.cwd()) as server,
        Nodes(Path.cwd(), server.url, server.join_token) as nodes,
    ):
        nodes.north.forward(kube.server_port)
        running = nodes.north.start_agent("--kube-api", kube.url)
        yield SimpleNamespace(pid=running.host_pid, kube=kube, server=server)
        assert running.process.poll() is None, nodes.north.log()


def telling_agent(answer: Answer, expected: str, north: Any) -> str:
    def shown() -> str:
        node = north.server.admin.get("nodes/north")
        return str([node["reasons"], node["pods"][:1]])

    of_node = pods(lambda _: kube_list(b"{}"))
    north.kube.answer = lambda line: (of_node if "/nodes?" in line else answer)(line)
    with contextlib.suppress(AssertionError):
        wait_until(lambda: expected in shown())
    return shown()


def kubernetes_trials() -> Iterator[Trial]:
    foreign, empty = "not Kubernetes's", lambda _: kube_list()
    cases: list[tuple[str, Answer, str]] = [
        ("a list of 1 GiB", partial(gibibyte, 200), "too large"),
        ("a refusal of 1 GiB", partial(gibibyte, 500), "too large"),
        ("an event of 1 GiB", partial(listing, empty, partial(gibibyte, 200)), foreign),
        ("500,000 levels", partial(just, 200, b"[" * 500_000), foreign),
        ("a pod of 780,000 values", pods(partial(one_pod_of, b'""', 780_000)), "running-0"),
        ("a pod of 399,000 objects", pods(partial(one_pod_of, b"{}", 399_000)), "running-0"),
        ("a pod of 1.3 million objects", pods(partial(one_pod_of, b"{}", 1_300_000)), "too large"),
        ("endless pages", pods(lambda page: kube_list(token=page + 1)), "over 20000 pages"),
        ("12,500 finished pods", pods(partial(many_pods, "Failed", 12_500)), "running-12500"),
        ("100,000 finished pods", pods(partial(many_pods, "Failed", 100_000)), "running-100000"),
        ("100,000 pending pods", pods(partial(many_pods, "Pending", 100_000)), "too many"),
    ]
    for name, answer, said in cases:
        yield asking(f"Kubernetes: {name}", agent, partial(telling_agent, answer, said), said, 300)


def empty_bucket(line: str) -> tuple[int, Iterable[bytes]]:
    if "list-type" in line or not line.startswith("GET"):
        return 200, [b"<ListBucketResult/>"]
    return 404, [b"<Code>NoSuchKey</Code>"]


@contextlib.contextmanager
def console_on_s3() -> Iterator[Any]:
    keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
    with (
        playing(empty_bucket) as s3,
        Server(LocalStores(Path.cwd()), "--s3", f"{s3.url}/bucket", env=keys) as server,
    ):
        server.pid, server.s3 = server.job.pid, s3
        yield server
        server.anonymous.get("/healthz")


def uploading(answer: Answer, server: Any) -> object:
    record = server.admin.post("uploads", {"name": "a", "bytes": 1})["id"]
    server.s3.answer = answer
    return server.admin.ask("PUT", f"uploads/{record}/parts/0", b"a").body


def deleting(keys: int, server: Any) -> str:
    """From a bucket whose every page has so many keys, and names a further page."""
    record = server.admin.post("uploads", {"name": "a", "bytes": 1})["id"]
    page, numbers = f"<Key>records/{record}/a</Key>".encode() * keys, itertools.count(1)

    def answer(line: str) -> tuple[int, Iterable[bytes]]:
        if record not in line:
            return empty_bucket(line)
        token = b"<NextContinuationToken>%d</NextContinuationToken>" % next(numbers)
        return 200, [b"<ListBucketResult>", page, token]

    server.s3.answer = answer
    server.admin.delete(f"records/{record}")
    return f"{next(numbers) - 1} pages"


def s3_trials() -> Iterator[Trial]:
    cases: list[tuple[str, Ask, str, int]] = [
        ("an answer of 1 GiB", partial(uploading, partial(gibibyte, 200)), "too large", 100),
        ("a refusal of 1 GiB", partial(uploading, partial(gibibyte, 403)), "too large", 100),
        ("a code of 4 MB", partial(uploading, partial(just, 403, b"<Code>" * 650_000)), "403", 100),
        ("endless empty pages", partial(deleting, 0), "4096 pages", 100),
        ("endless pages of 1,000 keys", partial(deleting, 1000), "4096 pages", 500),
        ("endless pages of 50,000 keys", partial(deleting, 50_000), "82 pages", 500),
    ]
    for name, ask, said, most_mb in cases:
        yield asking(f"S3: {name}", console_on_s3, ask, said, most_mb)


def ras(head: bytes, piece: bytes, size: int, tail: bytes) -> Outcome:
    Path("answer").write_bytes(head + piece * (size // len(piece)) + tail)
    library = next(
        (CACHE / "torch-newest").glob("lib/*/site-packages/nvidia/nccl/lib/libnccl.so.2")
    )
    service = python("3.12"), ROOT / "tests/doubles/ras_service.py", library, "json"
    own_network = "unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"
    # Without a rank that hangs, the answer would not be waited for.
    waiter = python("3.12"), "-c", "print('ready'); input()"
    job = {"TORCHELASTIC_RUN_ID": "a", "WORLD_SIZE": "2"}
    with contextlib.ExitStack() as stack:
        pids = []
        for number, command in enumerate([waiter, (*own_network, *service)]):
            rank = Job(command, env=job | {"RANK": str(number)})
            stack.callback(rank.kill)
            rank.expect("ready")
            pids.append(rank.pid)
        return capped(f"diagnose {pids[0]},{pids[1]} -d 5 --no-probe --json", 2048)


def ras_trials() -> Iterator[Trial]:
    ranks, end = b'{"communicators":[{"ranks":[', b"{}]}]}"
    dead = b'{"status":{"considered_dead":true}},'
    text = b"\nErrors\nDEAD\n", b"  Process 1 on node a\n", 31 * MIB, b"\nWarnings\n"
    for name, answer, said in [
        ("an answer of 32 MiB and more", (b"", b" ", 32 * MIB + 1, b""), "longer than 32 MiB"),
        ("an answer of 512 MiB", (b"", b" ", 512 * MIB, b""), "longer than 32 MiB"),
        ("a million levels", (ranks, b"[", MIB, b""), "unknown form"),
        ("10 million ranks", (ranks, b"{},", 30_000_000, end), "unknown form"),
        ("600,000 dead ranks", (ranks, dead, 600_000 * len(dead), end), "nccl-peer-dead"),
        ("1.4 million dead ranks, as text", text, "nccl-peer-dead"),
    ]:
        yield Trial(f"RAS: {name}", said, partial(ras, *answer))


def trials() -> Iterator[Trial]:
    yield from s3_trials()
    if os.geteuid() == 0:  # for their namespaces
        yield from kubernetes_trials()
        yield from ras_trials()
