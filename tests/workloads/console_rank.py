"""A rank that trains until it is ended: console_rank.py [--plain]. A line of input, 'hang', 'slow',
'deadlock' or 'well', sets how its batches load. With --plain it needs no torch, and has no peers.
"""

import os
import select
import sys
import threading
import time

fault = b"well"


def take_orders(patience):
    global fault
    if select.select([0], [], [], patience)[0]:
        fault = (os.read(0, 64).split() or sys.exit())[-1]
        print("now", fault.decode(), flush=True)


def wait_for_storage():
    if fault == b"deadlock":  # even with no peer waiting, this cannot pass for idleness
        with (lock := threading.Lock()), lock:
            pass
    while fault == b"hang":
        select.select([0], [], [])
        take_orders(0)


def decode_images():
    end = time.monotonic() + 0.15
    while time.monotonic() < end:
        sum(range(20_000))


def load_batch():
    take_orders(0.02)
    if fault in (b"hang", b"deadlock"):
        wait_for_storage()
    if fault == b"slow":
        decode_images()


def plain_training():
    return lambda: sum(range(20_000))


def gloo_training():
    import torch

    torch.distributed.init_process_group("gloo")
    layers = torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 8)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def learn():
        optimizer.zero_grad()
        model(torch.randn(32, 64)).square().mean().backward()
        optimizer.step()

    return learn


def step(learn):
    load_batch()
    learn()


def main():
    learn = plain_training() if "--plain" in sys.argv else gloo_training()
    for _ in range(3):
        step(learn)
    print("ready", flush=True)
    while True:
        step(*(learn,))  # on Python 3.11, watch sees only such calls


main()
