"""Trains at a steady pace, alone or as a rank under torchrun, until a file in its folder says
otherwise. Each file holds the rank that it is for:

slow: `augment` takes long.   hang: `read_shard` never returns.   save: it writes a checkpoint.
spikes: `augment` takes long in every 25th step.   poll: `await_upload` sleeps in a loop.
"""

import ctypes
import itertools
import os
import signal
import sys
import threading
import time
from pathlib import Path

import torch
from torch import distributed, nn

PR_SET_PDEATHSIG = 1
RANK = os.environ.get("RANK", "0")
SLOWNESS = float(os.environ.get("SLOWNESS", "1"))


def is_asked(name):
    return Path(name).exists() and Path(name).read_text() == RANK


def fetch():
    time.sleep(0.02 * SLOWNESS)
    return torch.randn(4, 16)


def augment(batch, step):
    if is_asked("slow") or (step % 25 == 0 and is_asked("spikes")):
        time.sleep(0.25 * SLOWNESS)
    return batch


def read_shard():
    threading.Event().wait()


def await_upload():
    while is_asked("poll"):
        time.sleep(0.5)


def save_checkpoint():
    with open("checkpoint", "wb", buffering=0) as file:
        while is_asked("save"):
            file.write(bytes(20_000))
            time.sleep(0.01)


def main():
    model = nn.Linear(16, 1)
    if "RANK" in os.environ:
        # torchrun gives each rank a session of its own, and a hung one would outlive the test.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in itertools.count():
        if is_asked("hang"):
            read_shard()
        await_upload()
        if is_asked("save"):
            save_checkpoint()
        optimizer.zero_grad()
        loss = model(augment(fetch(), step)).square().mean()
        loss.backward()
        optimizer.step()
        sys.stdout.write(f"rank {RANK} {os.getpid()} {step} {loss.item().hex()}\n")


main()
