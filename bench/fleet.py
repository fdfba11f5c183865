"""One `gputap server` under 1,000 simulated agents and people who use its API.

docs/measurements.md has the method. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import multiprocessing
import random
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from fleet_agents import NODES_PER_JOB, Agent, Observed
from measuring import cpu_seconds, kilobytes, raise_file_limit

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from console import Client, serving
from console_records import profile, small_trace
from console_stores import KINDS

REACH_TARGET_S, API_TARGET_S = 2, 0.1
PEOPLE, PAUSE_S = 4, 0.1
ROUNDS = 3
PATIENCE_S = 120


def use_api(client: Client, nodes: int, pipe: Connection) -> None:
    """In a process of its own, from one message to the next. Answers with [(route, seconds)]."""
    pipe.recv()
    timings = []

    def timed(route: str, path: str, body: Any = None, **query: Any) -> Any:
        start = time.monotonic()
        answer = client.ask(route.split()[0], path, body, **query)
        timings.append((route, time.monotonic() - start))
        assert answer.status // 100 == 2, answer
        time.sleep(random.uniform(0, 2 * PAUSE_S))
        return answer

    def browse(_: int) -> None:
        time.sleep(random.uniform(0, 8 * PAUSE_S))
        while not pipe.poll():
            number = random.randrange(nodes)
            job = f"train-{number // NODES_PER_JOB:03}"
            timed("GET nodes", "nodes")
            timed("GET nodes/{name}", f"nodes/gpu-{number:05}")
            timed("GET jobs", "jobs", prefix=job)
            own = timed("POST records", "records", profile(job=job)).value
            records = timed("GET records", "records").value
            largest = max(records, key=lambda record: record["node_count"])
            timed("GET records/{id}", f"records/{largest['id']}")
            timed("POST records/{id}/cancel", f"records/{own['id']}/cancel")

    with ThreadPoolExecutor(PEOPLE) as pool:
        list(pool.map(browse, range(PEOPLE)))
    pipe.send(timings)


def family(pid: int) -> list[int]:
    children = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += listed.read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def family_cpu_seconds(pid: int) -> float:
    seconds = 0.0
    for member in family(pid):
        with contextlib.suppress(OSError):
            seconds += cpu_seconds(member)
    return seconds


def show(name: str, figure: str) -> None:
    print(f"  {name:<44}{figure}", flush=True)


def show_latency(name: str, seconds: list[float]) -> float:
    ordered = sorted(seconds)
    p50, p99 = (ordered[int(len(ordered) * share)] for share in (0.5, 0.99))
    show(name, f"p50 {p50 * 1e3:5.1f} ms   p99 {p99 * 1e3:6.1f} ms   of {len(ordered)}")
    return p99


class Run:
    def __init__(self, server: Any, count: int) -> None:
        self.server, self.observed = server, Observed()
        self.agents = [Agent(number, server.port, self.observed) for number in range(count)]
        self.loops: list[asyncio.Task[None]] = []
        self.programs = {"server": server.job.pid}
        if server.stores.kind != "sqlite":
            self.programs["PostgreSQL"] = server.stores.postgres.process.pid

    def cpu(self) -> dict[str, float]:
        return {name: family_cpu_seconds(pid) for name, pid in self.programs.items()}

    def cpu_since(self, before: dict[str, float], unit: str, scale: float = 1) -> str:
        spent = {name: (now - before[name]) * scale for name, now in self.cpu().items()}
        return ", ".join(f"{name} {value:.2f} {unit}" for name, value in spent.items())

    async def until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            for loop in self.loops:
                if loop.done():
                    loop.result()
            assert time.monotonic() < deadline, "the server did not get there in time"
            await asyncio.sleep(0.05)

    async def ask(self, method: str, path: str, body: Any = None) -> Any:
        return await asyncio.to_thread(self.server.admin.call, method, path, body)

    async def join(self) -> None:
        start = time.monotonic()
        await asyncio.gather(*(agent.join(self.server.join_token) for agent in self.agents))
        show("all join and report at once", f"{time.monotonic() - start:.2f} s")
        for agent in self.agents:
            self.loops += map(asyncio.create_task, (agent.keep_reporting(), agent.keep_polling()))
        await self.ask("POST", "configs", {"name": "usual"})
        plan = {"name": "all", "config": "usual", "labels": {"pool": "train"}}
        await self.ask("POST", "plans", plan)
        await self.until(lambda: len(self.observed.arrivals.get("plan", [])) == len(self.agents))
        await asyncio.sleep(1)
        self.observed.report_seconds.clear()

    async def rest(self, seconds: float) -> None:
        before = self.cpu()
        await asyncio.sleep(seconds)
        show("CPU with the agents alone", self.cpu_since(before, "cores", 1 / seconds))

    async def reach_all(self) -> tuple[str, float]:
        """A new record, and the time from asking for it until the last agent has its task."""
        start = time.monotonic()
        record = (await self.ask("POST", "records", profile(job="train-")))["id"]
        arrivals = self.observed.arrivals.setdefault(record, [])
        await self.until(lambda: len(arrivals) == len(self.agents))
        return record, max(arrivals) - start

    async def collect(self, record: str) -> None:
        trace, before, start = small_trace(0), self.cpu(), time.monotonic()
        await asyncio.gather(*(agent.deliver(record, trace) for agent in self.agents))
        stored = time.monotonic()
        show("all send a result at once", f"{stored - start:.2f} s; {self.cpu_since(before, 's')}")
        while (found := await self.ask("GET", f"records/{record}"))["status"] == "analyzing":
            await asyncio.sleep(0.25)
        assert (found["status"], found["reason"]) == ("completed", None), found["reason"]
        show("they are merged", f"{time.monotonic() - stored:.2f} s")

    async def measure(self, people: Connection, seconds: float) -> bool:
        await self.join()
        await self.rest(seconds)
        people.send("begin")
        reaches = []
        for round_ in range(ROUNDS):
            await asyncio.sleep(seconds / 2)
            record, reach = await self.reach_all()
            reaches.append(reach)
            await asyncio.sleep(seconds / 2)
            if round_ + 1 < ROUNDS:
                await self.ask("POST", f"records/{record}/cancel")
        show("a task reaches all", ", ".join(f"{reach:.2f} s" for reach in reaches))
        await self.collect(record)
        people.send("end")
        await self.until(people.poll)

        timings = people.recv()
        for route in sorted({route for route, _ in timings}):
            show_latency(route, [seconds for name, seconds in timings if name == route])
        p99 = show_latency("all of these", [seconds for _, seconds in timings])
        show_latency("POST agent/report", self.observed.report_seconds)
        show("the server's peak memory", f"{kilobytes(self.server.job.pid, 'VmHWM') // 1000} MB")
        return max(reaches) <= REACH_TARGET_S and p99 <= API_TARGET_S


def measure(kind: str, agents: int, seconds: float) -> bool:
    print(f"{agents} agents, {kind}")
    with tempfile.TemporaryDirectory() as folder, serving(kind, Path(folder)) as server:
        ours, theirs = multiprocessing.Pipe()
        people = multiprocessing.Process(target=use_api, args=(server.operator, agents, theirs))
        people.start()
        theirs.close()
        try:
            return asyncio.run(Run(server, agents).measure(ours, seconds))
        finally:
            people.kill()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", choices=KINDS, nargs="+", default=KINDS)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=8, help="of the rest, and of each round")
    options = parser.parse_args()
    raise_file_limit()
    met = [measure(kind, options.agents, options.seconds) for kind in options.stores]
    print("the targets are met" if all(met) else "a target is missed")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
