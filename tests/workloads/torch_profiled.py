"""Three steps under torch.profiler, written to the file that is named."""

import sys
import time

import torch
from torch import profiler

model = torch.nn.Linear(128, 128)
batch = torch.ones(128, 128)


def train_step():
    with profiler.record_function('a "quoted" name'):
        model(batch).sum().backward()


with profiler.profile(
    schedule=lambda step: profiler.ProfilerAction.RECORD,
    with_stack=True,
    record_shapes=True,
    profile_memory=True,
) as profile:
    for _ in range(3):
        train_step()
        time.sleep(0.2)  # far longer than the stub of a step that stopping leaves
        profile.step()
profile.export_chrome_trace(sys.argv[1])
