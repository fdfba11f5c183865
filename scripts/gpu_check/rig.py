"""Starting jobs, capturing them, and reading the traces."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TORCH_JOB = HERE / "job.py"
PATIENCE = 90  # seconds for any one answer

Event = dict[str, Any]


class Failure(Exception):
    pass


class Skip(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


class Process:
    """Talks in lines; its errors go with its output."""

    def __init__(self, rig: Rig, command: Sequence[object], env: dict[str, str]) -> None:
        self.rig = rig
        self.command = [str(word) for word in command]
        self.popen = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env={**os.environ, **env},
            cwd=rig.output,
        )
        self.said: list[str] = []
        self.unread: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        for line in self.popen.stdout or ():
            self.said.append(line)
            self.unread.put(line)
        self.unread.put(None)

    def expect(self, prefix: str) -> str:
        with contextlib.suppress(queue.Empty):
            while (line := self.unread.get(timeout=self.rig.patience())) is not None:
                if line.startswith(prefix):
                    return line[len(prefix) :]
        words = "".join(self.said[-15:])
        raise Failure(f"no {prefix!r} from {self.popen.args!r} (exit {self.popen.poll()}): {words}")

    def ask(self, expression: str) -> Any:
        print(expression, file=self.popen.stdin, flush=True)
        return json.loads(self.expect("="))

    def finish(self) -> int:
        if self.popen.stdin:
            self.popen.stdin.close()
        return self.popen.wait(self.rig.patience())


@dataclass
class Rig:
    build: Path
    output: Path
    device: str
    deadline: float
    preload: bool = False
    processes: list[Process] = field(default_factory=list)
    spare_jobs: list[Process] = field(default_factory=list)

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    def patience(self) -> float:
        return max(0, min(PATIENCE, self.deadline - time.monotonic()))

    def run(self, *command: object) -> str:
        words = [str(word) for word in command]
        done = subprocess.run(
            words, capture_output=True, text=True, timeout=self.patience(), cwd=self.output
        )
        require(done.returncode == 0, f"{' '.join(words)}: exit {done.returncode}: {done.stderr}")
        return done.stdout

    def gputap(self, *arguments: object) -> str:
        return self.run(self.build / "gputap", *arguments)

    def start(self, *command: object) -> Process:
        """Starts a job, and waits for its first answer."""
        env = {"LD_PRELOAD": str(self.build / "gputap-probe.so")} if self.preload else {}
        self.processes.append(Process(self, command, env))
        self.processes[-1].ask("0")
        return self.processes[-1]

    def start_torch(self) -> Process:
        if not self.spare_jobs:
            return self.start(sys.executable, TORCH_JOB, self.device)
        self.processes.append(self.spare_jobs.pop())
        return self.processes[-1]

    def spare_torch_jobs(self) -> None:
        """For later cases: a rehearsal would spend most of its time importing torch."""
        for job in list(self.processes):
            if str(TORCH_JOB) in job.command and job.popen.poll() is None:
                job.ask("stop_training(), reset(), train(3)")
                self.processes.remove(job)
                self.spare_jobs.append(job)

    def kill_all(self) -> None:
        while self.processes:
            popen = self.processes.pop().popen
            popen.kill()
            popen.wait()

    @contextlib.contextmanager
    def capture(
        self, job: Process, trace: str, sources: str = "gpu,torch,pystack"
    ) -> Iterator[Process]:
        command = [self.build / "gputap", "attach", job.popen.pid, "-t", sources, "-d", "5m"]
        recorder = Process(self, [*command, "-o", trace, "-f"], {})
        self.processes.append(recorder)
        recorder.expect("Recording")
        yield recorder
        recorder.popen.send_signal(signal.SIGINT)
        recorder.finish()

    def report(self, trace: str) -> Any:
        return json.loads(self.gputap("report", trace, "--json"))

    def stats(self, trace: str, name: str) -> Any:
        return json.loads(self.gputap("stats", trace, "-r", name, "--json"))

    def gpu_source(self, trace: str) -> Any:
        return next(source for source in self.report(trace)["sources"] if source["name"] == "gpu")

    def chrome(self, trace: str) -> Any:
        """One of our traces or of torch.profiler's, in Kineto's dialect."""
        if trace.endswith(".json"):
            return json.loads((self.output / trace).read_text(), strict=False)
        self.gputap("export", trace, "--format", "chrome", "-o", "exported.json", "-f")
        return self.chrome("exported.json")

    def spans(self, trace: str) -> list[Event]:
        if self.on_gpu and trace.endswith(".tap"):
            source = self.gpu_source(trace)
            require(source["status"] == "recorded", f"gpu is not recorded: {source['reason']}")
        return [event for event in self.chrome(trace)["traceEvents"] if event.get("ph") == "X"]
