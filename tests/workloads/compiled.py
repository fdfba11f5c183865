"""Trains a torch.compile(fullgraph=True) model once told to, and reports what was compiled."""

import select
import sys

import torch
import torch._dynamo
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 1))
compiled = torch.compile(model, fullgraph=True, backend=sys.argv[1])
optimizer = torch.optim.Adam(model.parameters())
update = optimizer.step
if "compiled-update" in sys.argv:
    update = torch.compile(lambda: optimizer.step(), backend=sys.argv[1])

print("ready")
sys.stdin.readline()
while True:
    optimizer.zero_grad()
    loss = compiled(torch.randn(4, 16)).square().mean()
    loss.backward()
    update()
    print(f"loss {loss.item().hex()}")
    if select.select([sys.stdin], [], [], 0.002)[0]:
        sys.stdin.readline()
        counters = torch._dynamo.utils.counters
        graphs, breaks = counters["stats"]["unique_graphs"], sum(counters["graph_break"].values())
        print("compiled", graphs, breaks, counters["frames"]["total"])
