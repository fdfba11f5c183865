"""Allocates, captures a graph, replays it, and is killed: launch_job.py DEVICE"""

import os
import signal
import sys

import torch

device = sys.argv[1]
first = torch.ones(512, 512, device=device)


def layer() -> None:
    torch.relu(first @ first)


layer()
replay = layer
if device != "cpu":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        layer()
    replay = graph.replay
with torch.profiler.record_function("replays"):
    for _ in range(5):
        replay()
if device != "cpu":
    torch.cuda.synchronize()
os.kill(os.getpid(), signal.SIGKILL)
