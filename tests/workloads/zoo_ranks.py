"""The zoo's late rank: DistributedDataParallel over gloo. Run it with torchrun.

Rank 1 has the fault that the file named `fault` in the working directory names.
"""

import ctypes
import os
import time
from pathlib import Path

import torch
from torch import distributed, nn


def rescale_gradient(gradient):
    if rank == 1 and fault == "backward":
        time.sleep(0.2)
    return gradient


class Shard(torch.utils.data.Dataset):
    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        if rank == 1 and fault == "loader":
            time.sleep(0.2)
        return torch.ones(4, 16)


def compute(batch):
    # In place of arithmetic, for which the ranks would compete. Unlike time.sleep, it is opaque.
    ctypes.CDLL(None).usleep(100_000)
    return model(batch)


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    rank, fault = distributed.get_rank(), ""
    model = nn.parallel.DistributedDataParallel(nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for batch in torch.utils.data.DataLoader(Shard(), batch_size=None):
        output = compute(batch)
        output.register_hook(rescale_gradient)
        output.square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        os.write(1, f"rank {rank} has {fault}\n".encode())
        fault = Path("fault").read_text()
