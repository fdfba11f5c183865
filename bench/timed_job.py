"""Trains a transformer and times its steps: timed_job.py compute|dispatch cpu|cuda

Each command on stdin is run between steps, and counts towards the time of the next one:
  take N             once N steps have run since the last take, prints their seconds
  start NAME [WORD]  starts one of inner_profilers.py, with those arguments
  stop [FILE]        stops it, and writes its trace
  clock NAME         times the steps by that function of `time`
  threads N          starts that many threads, which wake ten times a second
  shares             prints the CPU seconds of forward, backward and update since the last time
"""

from __future__ import annotations

import itertools
import json
import select
import shlex
import sys
import threading
import time
from collections.abc import Callable

import torch
from inner_profilers import PROFILERS
from torch import nn

VOCABULARY, LAYERS = 256, 2
SIZES = {  # width, length, batch
    ("compute", "cpu"): (256, 64, 2),
    ("compute", "cuda"): (2048, 1024, 32),
    ("dispatch", "cpu"): (16, 4, 1),
    ("dispatch", "cuda"): (16, 4, 1),
}


def doze() -> None:
    while True:
        time.sleep(0.1)


def main() -> None:
    kind, device = sys.argv[1:]
    width, length, batch = SIZES[kind, device]
    on_gpu = device == "cuda"
    torch.set_num_threads(1)
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(VOCABULARY, width),
        nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False),
        nn.Linear(width, VOCABULARY),
    ).to(device, torch.bfloat16 if on_gpu else torch.float32)
    # With no learning, the weights stay put and every step does the same arithmetic.
    optimizer = torch.optim.AdamW(model.parameters(), lr=0)
    tokens = torch.randint(VOCABULARY, (batch, length), device=device)
    print(json.dumps(f"Python {sys.version.split()[0]}, torch {torch.__version__}"), flush=True)

    losses: list[torch.Tensor] = []

    def run_forward() -> None:
        optimizer.zero_grad()
        losses.append(nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()))

    def run_backward() -> None:
        losses.pop().backward()

    def run_update() -> None:
        optimizer.step()

    phases: list[Callable[[], None]] = [run_forward, run_backward, run_update]
    shares = {phase.__name__: 0.0 for phase in phases}
    durations: list[float] = []
    wanted = None
    clock = time.perf_counter
    previous = clock()
    for _ in itertools.count():
        for phase in phases:
            began = time.thread_time()
            phase()
            shares[phase.__name__] += time.thread_time() - began
        if on_gpu:
            torch.cuda.synchronize()
        now = clock()
        durations.append(now - previous)
        previous = now

        if wanted is not None and len(durations) >= wanted:
            print(json.dumps(durations), flush=True)
            durations, wanted = [], None
        if select.select([sys.stdin], [], [], 0)[0]:
            command, *arguments = shlex.split(sys.stdin.readline()) or ["quit"]
            if command == "take":
                wanted = int(arguments[0])
                continue
            if command == "shares":
                print(json.dumps(shares), flush=True)
                shares = dict.fromkeys(shares, 0.0)
                continue
            if command == "threads":
                for _ in range(int(arguments[0])):
                    threading.Thread(target=doze, daemon=True).start()
            elif command == "start":
                stop = PROFILERS[arguments[0]](*arguments[1:])
            elif command == "stop":
                stop("".join(arguments))
                del stop
            elif command == "clock":
                clock = getattr(time, arguments[0])
                previous = clock()
            else:
                return
            print("null", flush=True)


if __name__ == "__main__":
    main()
