"""DistributedDataParallel over gloo, with a loader worker for each rank. Run it with torchrun."""

import os
import sys

import torch
from torch import distributed, nn

if __name__ == "__main__":
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    torch.manual_seed(rank)
    model = nn.parallel.DistributedDataParallel(nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = torch.utils.data.DataLoader(
        torch.randn(1_000_000, 16), batch_size=4, num_workers=1, multiprocessing_context="fork"
    )
    for step, batch in enumerate(loader):
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        sys.stdout.write(f"rank {rank} {os.getpid()} {step} {loss.item().hex()}\n")
