"""Three ranges between cudaProfilerStart and cudaProfilerStop: range_job.py"""

import time

import torch

values = torch.ones(1024, device="cuda")
# The pause lets tracing go off; without it, it stays on.
for pause in (0.5, 0.5, 0):
    values.cos()
    time.sleep(pause)
    torch.cuda.profiler.start()
    values.sin()
    torch.cuda._sleep(100_000_000)
    values.exp()
    torch.cuda.profiler.stop()
    values.cos()
torch.cuda.synchronize()
