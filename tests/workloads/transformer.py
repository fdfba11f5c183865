"""Trains a small transformer on the CPU, printing each step's exact loss: transformer.py [STEPS]

Commands on stdin are run between steps: 'quit'; 'hooks'; 'fork', whose child lists its hooks;
'start_profiler' and 'stop_profiler'; 'profile FILE', which writes torch.profiler's trace of one
step; and 'block', which starts a thread that waits in a built-in until that profile is under way.
"""

import os
import select
import sys
import threading
import time

import inspect_hooks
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


profiling = threading.Event()


def save_profile(step, path):
    with torch.profiler.profile(with_stack=True) as profiler:
        profiling.set()
        step()
    profiler.export_chrome_trace(path)


def hooks():
    return inspect_hooks.python_hooks() + inspect_hooks.torch_hooks()


def report_from_child():
    child = os.fork()
    if not child:
        deadline = time.monotonic() + 60
        while torch.ones(1) and hooks() and time.monotonic() < deadline:
            time.sleep(0.01)
        print("child", hooks())
        os._exit(0)
    os.waitpid(child, 0)


def main():
    steps = int(sys.argv[1]) if sys.argv[1:] else sys.maxsize
    torch.manual_seed(0)
    model = LanguageModel()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    loader = torch.utils.data.DataLoader(torch.randint(VOCABULARY, (4096, LENGTH)), batch_size=8)
    batches = (batch for _ in range(sys.maxsize) for batch in loader)

    def step():
        print(f"loss {train_step(model, optimizer, next(batches)).hex()}")

    for _ in range(steps):
        step()
        if select.select([sys.stdin], [], [], 0)[0]:
            command, *arguments = sys.stdin.readline().split() or ["go on"]
            if command == "quit":
                break
            if command == "hooks":
                print("hooks", hooks())
            if command == "fork":
                report_from_child()
            if command == "block":
                threading.Thread(target=profiling.wait).start()
                step()
                print("blocked")
            if command == "start_profiler":
                profiler = torch.profiler.profile(with_stack=True)
                profiler.start()
                print("started")
            if command == "stop_profiler":
                profiler.stop()
                print("stopped")
            if command == "profile":
                save_profile(step, *arguments)
                print("profiled")


if __name__ == "__main__":
    main()
