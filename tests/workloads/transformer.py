"""Trains a small transformer on the CPU, printing each step's exact loss.

Commands on stdin are run between steps: 'quit', and 'profile FILE', which writes the operator
counts that torch.profiler sees in one step.
"""

import argparse
import collections
import json
import select
import sys

import torch
from torch import nn

VOCABULARY, WIDTH, LENGTH = 128, 64, 32


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens):
        return self.head(self.encoder(self.embedding(tokens)))


def train_step(model, optimizer, tokens):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flip(1).flatten())
    loss.backward()
    optimizer.step()
    return loss.item()


def save_profile(step, path):
    with torch.profiler.profile(with_stack=True) as profiler:
        step()
    # The raw events: the profiler's tables merge an operator with a child of the same name.
    profiler.export_chrome_trace(path)
    with open(path) as file:
        events = json.load(file)["traceEvents"]
    names = [e["name"] for e in events if e.get("cat") in ("cpu_op", "user_annotation")]
    with open(path, "w") as file:
        json.dump(collections.Counter(names), file)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=sys.maxsize)
    steps = parser.parse_args().steps
    torch.manual_seed(0)
    model = LanguageModel()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    loader = torch.utils.data.DataLoader(torch.randint(VOCABULARY, (4096, LENGTH)), batch_size=8)
    batches = (batch for _ in range(sys.maxsize) for batch in loader)

    def step():
        print("loss", train_step(model, optimizer, next(batches)).hex())

    for _ in range(steps):
        step()
        if select.select([sys.stdin], [], [], 0)[0]:
            command, *arguments = sys.stdin.readline().split() or ["go on"]
            if command == "quit":
                break
            if command == "profile":
                save_profile(step, *arguments)
                print("profiled")


if __name__ == "__main__":
    main()
