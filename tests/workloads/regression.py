"""A training loop with a planted slowdown: regression.py FAULT EVERY [SLOW_RANK]

FAULT strikes in every EVERYth step. With SLOW_RANK, run it with torchrun. If FAULT is `told`,
each line of input gives a new FAULT and EVERY.
"""

import itertools
import os
import select
import sys
import time

import torch
from torch import distributed, nn

DELAY = float(os.environ.get("DELAY", "0.2"))


def wait_for_storage():
    time.sleep(DELAY)


def tokenize():
    end = time.perf_counter() + DELAY
    while time.perf_counter() < end:
        total = 0
        for number in range(100_000):
            total += number


def rank_candidates():
    end = time.perf_counter() + DELAY
    while time.perf_counter() < end:
        torch.sort(candidates)


def load_batch(fault):
    if fault:
        globals()[fault]()
    return torch.randn(4, 16)


def train_step(fault):
    optimizer.zero_grad()
    loss = model(load_batch(fault)).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()


if __name__ == "__main__":
    fault, every = sys.argv[1], int(sys.argv[2])
    candidates = torch.randn(100_000)
    model = nn.Linear(16, 1)
    if len(sys.argv) > 3:
        distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
        fault = fault if distributed.get_rank() == int(sys.argv[3]) else "none"
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    is_told = fault == "told"
    for step in itertools.count():
        if is_told and (not step or select.select([sys.stdin], [], [], 0)[0]):
            fault, number = input().split()
            every = int(number)
            print("told")
        loss = train_step(fault if fault != "none" and step % every == 0 else None)
        sys.stdout.write(f"loss {loss}\n")
        time.sleep(0.01)
