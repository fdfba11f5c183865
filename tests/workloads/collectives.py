"""One rank of a gloo job: collectives.py RANK WORLD_SIZE. Takes commands as fake_gpu.py does."""

import os
import sys
import time
import weakref

import fake_gpu
import torch
from torch import distributed

RANK, WORLD = map(int, sys.argv[1:3])
distributed.init_process_group(
    "gloo", f"file://{os.getcwd()}/rendezvous", rank=RANK, world_size=WORLD
)
weight = torch.zeros(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=1)


halves = [
    distributed.new_group(list(range(first, first + WORLD // 2))) for first in (0, WORLD // 2)
]
half = halves[RANK >= WORLD // 2]


def torchs_count():
    return distributed.group.WORLD._get_sequence_number_for_group()


def one_of_each():
    """Returns torch's own number for the first."""

    def pieces(count):
        return [torch.zeros(count) for _ in range(WORLD)]

    distributed.all_reduce(torch.ones(1000, dtype=torch.float64))
    number = torchs_count()
    distributed.broadcast(torch.ones(30, dtype=torch.int64), 1)
    distributed.reduce(torch.ones(70), 0)
    distributed.all_gather(pieces(50), torch.ones(50))
    distributed.gather(torch.ones(11), pieces(11) if RANK == 0 else None, 0)
    distributed.scatter(torch.ones(13), pieces(13) if RANK == 1 else None, 1)
    distributed.all_to_all_single(torch.ones(8 * WORLD), torch.ones(8 * WORLD))
    distributed.barrier()
    distributed.all_reduce(torch.ones(500, dtype=torch.float16), group=half)
    (distributed.recv if RANK % 2 else distributed.send)(torch.ones(9), RANK ^ 1)
    # More than gloo has workers for, on two groups at once.
    sizes = [(2001, None), (2002, half), (2003, None), (2004, None), (2005, half), (2006, None)]
    works = [distributed.all_reduce(torch.ones(n), group=g, async_op=True) for n, g in sizes]
    for work in works:
        work.wait()
    return number


def in_a_new_group():
    group = distributed.new_group(list(range(WORLD)))
    distributed.all_reduce(torch.ones(77), group=group)
    # Until the probe's thread has asked Python about it, and has its answer.
    while not weakref.getweakrefcount(group) or len(sys._current_frames()) > 1:
        time.sleep(0.01)
    time.sleep(0.3)  # torch 2.6 can deadlock by itself if gloo's worker still holds the tensor
    if not torch.__version__.startswith("2.1."):  # where that can deadlock
        distributed.destroy_process_group(group)


def train(steps, late_rank=None, delay=0.0, elements=1 << 17):
    """Returns when it came to each of the job's collectives, in microseconds."""
    arrivals = []
    gradient, metric = torch.ones(elements), torch.ones(3)
    for _ in range(steps):
        distributed.all_reduce(gradient.fill_(1), group=half)
        time.sleep(delay if late_rank == RANK else 0)
        arrivals.append(time.monotonic() * 1e6)
        distributed.all_reduce(metric.fill_(1))
        assert gradient[0] == WORLD // 2 and metric[0] == WORLD
        optimizer.step()
    return arrivals


if __name__ == "__main__":
    fake_gpu.serve(globals())
