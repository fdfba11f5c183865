"""Real torch and its real Kineto on the doubles; takes commands as fake_gpu.py does."""

import json
import os
import re
import sys
import threading

import fake_gpu

sys.setdlopenflags(os.RTLD_LAZY)  # the double lacks the functions that Kineto never calls here

import torch  # noqa: E402
from torch.autograd import ProfilerActivity  # noqa: E402

library = torch.library.Library("fake", "DEF")
for operator in ("encode", "decode"):
    library.define(f"{operator}(Tensor x) -> Tensor")
    library.impl(operator, lambda x, name=operator: fake_gpu.launch(f"{name}_kernel") or x, "CPU")


def run_encoder():
    torch.ops.fake.encode(torch.ones(1))


def run_decoder():
    torch.ops.fake.decode(torch.ones(1))


def run_model():
    run_encoder()
    worker = threading.Thread(target=run_decoder)
    worker.start()
    worker.join()


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return torch.ops.fake.decode(gradient)


def forward(x):
    torch.ops.fake.encode(x.detach())  # the line of encode
    return Attention.apply(x)


graphs = []


def capture_graph():
    with fake_gpu.graph_capture() as replay:
        forward(torch.ones(1, requires_grad=True)).sum().backward()
    graphs.append(replay)


def replay_graph():
    with torch.profiler.record_function("replaying"):
        graphs[-1]()


class Profiler:
    """torch.profiler below its Python layer, which would leave CUDA out on this host."""

    initialized = False

    def __init__(self):
        if not Profiler.initialized:
            torch_cpu = fake_gpu.ctypes.CDLL(f"{torch.__path__[0]}/lib/libtorch_cpu.so")
            torch_cpu.libkineto_init(False, True)
            Profiler.initialized = True
        config = torch.autograd.profiler.profile(use_kineto=True).config()
        activities = {ProfilerActivity.CPU, ProfilerActivity.CUDA}
        torch.autograd._prepare_profiler(config, activities)
        torch.autograd._enable_profiler(config, activities)
        torch.ones(1)  # Kineto learns of a thread from its first operator

    def stop(self):
        """The names of its kernels, and whether its launches are on this thread."""
        fake_gpu.time.sleep(0.001)  # in place of cudaDeviceSynchronize
        torch.autograd._disable_profiler().save("kineto.json")
        with open("kineto.json") as file:
            # It divides by the number of SMs, which only a real runtime tells it.
            events = json.loads(re.sub(r": -?(nan|inf)\b", ": 0", file.read()))["traceEvents"]
        threads = {event["tid"] for event in events if event.get("name") == "cudaLaunchKernel"}
        return {
            "kernels": [event["name"] for event in events if event.get("cat") == "kernel"],
            "on_this_thread": threads == {threading.get_native_id()},
        }


if __name__ == "__main__":
    fake_gpu.serve({**vars(fake_gpu), **globals()})
