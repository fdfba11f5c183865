"""Many simulated agents in one event loop, each with the connections that a real one keeps."""

from __future__ import annotations

import asyncio
import json
import random
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

GPUS = 8
NODES_PER_JOB = 16
POLL_S = 25
COMMAND = (
    "/opt/conda/bin/python -u /workspace/pretrain.py --config /workspace/configs/70b.yaml"
    " --tensor-parallel 8 --pipeline-parallel 4 --data /mnt/corpus/v3 --save /mnt/checkpoints/70b"
)


def report_of(number: int) -> dict[str, Any]:
    """8 GPUs, a rank on each and their launcher, in one of 12 pods."""
    job, space = f"train-{number // NODES_PER_JOB:03}", f"team-{number // NODES_PER_JOB % 8}"
    pod = f"{job}-worker-{number % NODES_PER_JOB}"
    gpu = {"name": "NVIDIA H100 80GB HBM3", "memory_bytes": 85520809984, "temperature_c": 63}
    process = {"command": COMMAND, "job": job, "container": "main", "pod": pod, "namespace": space}
    places = [(space, pod), *(("kube-system", f"daemon{i}-{number:05x}") for i in range(11))]
    return {
        "version": "0.1.0",
        "health": "healthy",
        "labels": {"pool": "train"}
        | {f"example.org/label-{i}": f"value-{number % (i + 2)}" for i in range(12)},
        "gpus": [
            gpu
            | {"index": i, "uuid": f"GPU-{secrets.token_hex(18)}", "utilization": "BUSY"}
            | {"memory_used_bytes": random.randrange(1 << 36)}
            for i in range(GPUS)
        ],
        "processes": [process | {"pid": 4000}]
        + [process | {"pid": 4001 + i, "rank": i, "gpus": [i]} for i in range(GPUS)],
        "pods": [
            {"namespace": namespace, "name": name, "uid": secrets.token_hex(18), "phase": "Running"}
            | {"owner": f"DaemonSet/{name[:-6]}", "labels": {"app": name[:-6], "revision": "7f9c"}}
            for namespace, name in places
        ],
    }


class Connection:
    """As much HTTP as the server's answers need. A library's client would outweigh the server."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def ask(self, token: str, request: str, body: bytes = b"") -> Any:
        if not self.streams or self.streams[0].at_eof():
            self.streams = await asyncio.open_connection("127.0.0.1", self.port)
        reader, writer = self.streams
        method, path = request.split()
        kind = "octet-stream" if method == "PUT" else "json"
        writer.write(
            f"{method} /api/v1/agent/{path} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
            f"Authorization: Bearer {token}\r\nContent-Type: application/{kind}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n".encode()
            + body
        )
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        size = int(head.partition(b"content-length:")[2].partition(b"\r")[0] or 0)
        text = await reader.readexactly(size)
        if not head.startswith(b"http/1.1 2"):
            raise RuntimeError(f"{request}: {head[9:12].decode()} {text.decode()}")
        return json.loads(text) if text else None


@dataclass
class Observed:
    """Times by time.monotonic()."""

    report_seconds: list[float] = field(default_factory=list)
    arrivals: dict[str, list[float]] = field(default_factory=dict)  # by record


class Agent:
    def __init__(self, number: int, port: int, observed: Observed) -> None:
        self.name, self.token = f"gpu-{number:05}", secrets.token_hex(32)
        self.text = json.dumps(report_of(number), separators=(",", ":")).encode()
        self.reporter, self.poller, self.sender = (Connection(port) for _ in range(3))
        self.observed, self.interval = observed, 0.0
        self.held: dict[str, str] = {}  # the record of each task

    async def join(self, join_token: str) -> None:
        body = json.dumps({"node": self.name, "token": self.token}).encode()
        await self.reporter.ask(join_token, "POST join", body)
        await self.report()

    async def report(self) -> None:
        body = self.text.replace(b'"BUSY"', b"%d" % random.randrange(100))
        start = time.monotonic()
        answer = await self.reporter.ask(self.token, "POST report", body)
        self.observed.report_seconds.append(time.monotonic() - start)
        self.interval = answer["report_interval_s"]

    async def keep_reporting(self) -> None:
        await asyncio.sleep(random.uniform(0, self.interval))
        while True:
            await self.report()
            await asyncio.sleep(self.interval)

    async def keep_polling(self) -> None:
        wait = random.randint(1, POLL_S)  # agents do not all start at once
        while True:
            request = f"GET tasks?wait={wait}&running={','.join(self.held)}"
            answer, wait = await self.poller.ask(self.token, request), POLL_S
            for task in answer["tasks"]:
                owner = self.held[task["id"]] = task.get("record", "plan")
                self.observed.arrivals.setdefault(owner, []).append(time.monotonic())
            for task in answer["cancelled"]:
                self.held.pop(task, None)

    async def deliver(self, record: str, trace: bytes) -> None:
        (task,) = (task for task, owner in self.held.items() if owner == record)
        await self.sender.ask(self.token, f"PUT tasks/{task}/parts/0", trace)
        result = b'{"status":"completed","parts":1}'
        await self.sender.ask(self.token, f"POST tasks/{task}/result", result)
        del self.held[task]
