"""The job under test: job.py DEVICE. Evaluates each line read, and prints "= " and the JSON."""

from __future__ import annotations

import json
import os
import statistics
import sys
import threading
import time
from typing import Any, Callable

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # for repeatable sums

import torch
from faults import Faults


class Job:
    def __init__(self, device: str) -> None:
        self.device = device
        self.on_gpu = device == "cuda"
        self.profiler: Any = None
        self.faults: Faults | None = None
        self.replay: Callable[[], Any] = self.bump
        self.counter = torch.zeros(256, device=device)
        self.running = False
        self.longest_step = 0.0
        self.step_count = 0
        self.counted = (0, time.perf_counter())
        self.reset()
        self.train(3)

    def reset(self, scaled: bool = False) -> None:
        torch.manual_seed(0)
        layers = [torch.nn.Linear(128, 128) if i % 2 else torch.nn.GELU() for i in range(8)]
        self.model = torch.nn.Sequential(*layers, torch.nn.LayerNorm(128)).to(self.device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-3)
        self.batch = torch.randn(256, 128)
        self.losses: list[Any] = []
        self.inputs = self.batch.to(self.device)
        if hasattr(torch.amp, "GradScaler"):
            self.scaler = torch.amp.GradScaler(self.device, enabled=scaled)
        else:
            self.scaler = torch.cuda.amp.GradScaler(enabled=scaled)

    def synchronize(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def step(self) -> Any:
        self.optimizer.zero_grad()
        loss = (self.model(self.inputs) - self.inputs).square().mean()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    def train(self, steps: int) -> None:
        self.losses += [self.step() for _ in range(steps)]
        self.synchronize()

    def read_losses(self) -> list[float]:
        return [loss.item() for loss in self.losses]

    def train_and_copy(self) -> None:
        self.train(5)
        self.batch.to(self.device).clone().cpu()
        if self.on_gpu:
            self.batch.pin_memory().to(self.device, non_blocking=True)
        self.synchronize()

    def copy_to_peer(self) -> bool:
        if torch.cuda.device_count() < 2 or not torch.cuda.can_device_access_peer(0, 1):
            return False
        self.inputs.to("cuda:1")
        self.synchronize()
        return True

    def occupy(self, seconds: float) -> None:
        """Queues a kernel that spins for about that long."""
        if self.on_gpu:
            torch.cuda._sleep(int(seconds * 1.7e9))

    def time_steps_behind_busy_gpu(self) -> list[float]:
        """Seconds until the CPU has queued two steps, and until the GPU has run them."""
        began = time.perf_counter()
        self.occupy(1)
        self.losses += [self.step(), self.step()]
        queued = time.perf_counter()
        self.synchronize()
        return [queued - began, time.perf_counter() - began]

    def bump(self) -> None:
        self.counter.add_(2).mul_(1).sub_(1)

    def build_graph(self) -> None:
        self.bump()
        self.synchronize()
        if self.on_gpu:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                self.bump()
            self.replay = graph.replay

    def replay_graph(self, times: int) -> float:
        """By how much the graph's counter went up."""
        before = float(self.counter.cpu()[0])
        for _ in range(times):
            self.replay()
        return float(self.counter.cpu()[0]) - before

    def compile_model(self) -> None:
        """Into Triton kernels within CUDA graphs; a later recompilation raises."""
        self.model = torch.compile(self.model, mode="reduce-overhead", fullgraph=True)
        self.train(5)
        torch._dynamo.config.error_on_recompile = True

    def plant(self, fault: str, steps: int) -> None:
        self.faults = self.faults or Faults()
        self.faults.train(fault, steps)

    def start_profiler(self, stacks: bool = False) -> None:
        self.profiler = torch.profiler.profile(with_stack=stacks)
        self.profiler.start()

    def stop_profiler(self, path: str | None = None) -> None:
        self.profiler.stop()
        if path:
            self.profiler.export_chrome_trace(path)

    def median_time(self, action: Callable[[], Any], repeats: int) -> float:
        durations = []
        for _ in range(repeats):
            began = time.perf_counter()
            action()
            durations.append(time.perf_counter() - began)
        self.synchronize()
        return statistics.median(durations)

    def median_step(self, steps: int) -> float:
        return self.median_time(self.step, steps)

    def median_launch(self, batches: int) -> float:
        """Of about the smallest operator that there is."""
        return self.median_time(lambda: [self.counter.zero_() for _ in range(100)], batches) / 100

    def start_training(self) -> None:
        def run() -> None:
            while self.running:
                began = time.perf_counter()
                self.step()
                self.longest_step = max(self.longest_step, time.perf_counter() - began)
                self.step_count += 1

        self.running = True
        self.trainer = threading.Thread(target=run, daemon=True)
        self.trainer.start()

    def take_longest_step(self) -> float:
        time.sleep(0.3)
        longest, self.longest_step = self.longest_step, 0.0
        return longest

    def take_step_rate(self, seconds: float = 0) -> float:
        """Steps per second over the next `seconds`, or else since the last call."""
        if seconds:
            self.take_step_rate()
            time.sleep(seconds)
        (steps, began), self.counted = self.counted, (self.step_count, time.perf_counter())
        return max(self.counted[0] - steps, 1) / (self.counted[1] - began)

    def stop_training(self) -> None:
        if self.running:
            self.running = False
            self.trainer.join()
        self.synchronize()

    def memory(self) -> list[int]:
        """Bytes in use on the host and on the device."""
        with open("/proc/self/statm") as statm:
            resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        free, total = torch.cuda.mem_get_info() if self.on_gpu else (0, 0)
        return [resident, total - free]


def main() -> None:
    job = Job(sys.argv[1])
    scope = {name: getattr(job, name) for name in dir(job)}
    for line in sys.stdin:
        print("=", json.dumps(eval(line, scope)), flush=True)


if __name__ == "__main__":
    main()
