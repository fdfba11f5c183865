"""Trains a model that Inductor has compiled."""

import planted
import torch
from torch import nn


class Annealed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512))
        self.steps = 0  # torch.compile takes a module's integer for a constant

    def forward(self, batch):
        return self.layers(batch) * (1 + 1 / (1 + self.steps))


def train_step(batch):
    loss = (compiled(batch) - batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


if __name__ == "__main__":
    model = Annealed()
    compiled = torch.compile(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    while True:
        model.steps += planted.fault == "counter"
        train_step(torch.randn(256, 512))
        planted.next_step()
