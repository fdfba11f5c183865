"""Two gloo ranks whose steps only sleep, on a thread beside the main one and a heartbeat's.

Rank 1 loops for as long as there is a file `loop` or `hash`, and waits for ever at a file `event`.
"""

import hashlib
import os
import threading
import time

import torch
import torch.distributed as dist


def beat() -> None:
    while True:
        time.sleep(0.1)


def multiply() -> None:
    matrix = torch.ones(192, 192)
    while os.path.exists("loop"):
        matrix = matrix @ matrix
        matrix = matrix @ matrix * 0
        matrix = matrix @ matrix
        matrix = matrix @ matrix + 1


def digest() -> None:
    """Like operators, but no sample finds it in torch."""
    data = bytes(1 << 20)
    while os.path.exists("hash"):
        hashlib.sha512(data)
        hashlib.sha384(data)
        hashlib.sha3_256(data)
        hashlib.blake2b(data)
        hashlib.blake2s(data)


def train(rank: int) -> None:
    while True:
        dist.all_reduce(torch.ones(1))
        if rank == 0:
            os.write(1, b"step\n")
        elif os.path.exists("loop"):
            os.write(1, b"loop\n")
            multiply()
        elif os.path.exists("hash"):
            os.write(1, b"hash\n")
            digest()
        elif os.path.exists("event"):
            os.write(1, b"event\n")
            threading.Event().wait()
        time.sleep(0.25)


rank = int(os.fork() == 0)
dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
threading.Thread(target=beat).start()
threading.Thread(target=train, args=[rank]).start()
