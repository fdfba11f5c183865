"""The zoo's GPU faults: real torch, with operators that do their work on the double of a GPU."""

import contextlib
import ctypes
import os
import sys
import time

import fake_gpu
from fake_gpu import CALL, COPY, DIRECTIONS, KERNEL, MEMORIES, Activity, lasting, process

sys.setdlopenflags(os.RTLD_LAZY)  # the double lacks functions that torch never calls here

import torch  # noqa: E402
import zoo  # noqa: E402

TENSOR_CORE_GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n"
PLAIN_GEMM = "ampere_sgemm_128x64_tn"
ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::AddFunctor<float>>"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
QUEUE_DEPTH = 0.15  # seconds of work, past which a launch blocks


class Stream:
    """Runs what it is given in order, each when the last has ended."""

    def __init__(self):
        self.free_at = 0

    @contextlib.contextmanager
    def call(self, name):
        correlation = process.fake_gpu_next_correlation()
        call = Activity(kind=CALL, name=lasting(name), correlation=correlation)
        call.start = time.time_ns()
        yield correlation
        call.end = time.time_ns()
        process.fake_gpu_do(ctypes.byref(call))

    def wait(self, leaving=0):
        if (left := (self.free_at - time.time_ns()) / 1e9 - leaving) > 0:
            time.sleep(left)

    def run(self, milliseconds, **fields):
        start = max(time.time_ns(), self.free_at)
        self.free_at = start + int(milliseconds * 1e6)
        work = Activity(start=start, end=self.free_at, stream=7, **fields)
        process.fake_gpu_do(ctypes.byref(work))

    def launch(self, name, milliseconds):
        with self.call("cudaLaunchKernel") as link:
            self.wait(leaving=QUEUE_DEPTH)
            self.run(milliseconds, kind=KERNEL, name=lasting(name), correlation=link)

    def copy(self, direction, source, target, milliseconds):
        """A blocking one, as torch makes it."""
        kinds = {"source_kind": MEMORIES.index(source), "target_kind": MEMORIES.index(target)}
        with self.call("cudaMemcpyAsync") as link:
            self.run(milliseconds, kind=COPY, type=DIRECTIONS.index(direction), correlation=link, **kinds)
        with self.call("cudaStreamSynchronize"):
            self.wait()

    def reallocate(self):
        with self.call("cudaFree"):
            self.wait()
            time.sleep(0.01)
        with self.call("cudaMalloc"):
            time.sleep(0.01)


stream = Stream()
library = torch.library.Library("gpu", "DEF")
WORK = {
    "matmul": lambda: stream.launch(TENSOR_CORE_GEMM, 10),
    "matmul_fp32": lambda: stream.launch(PLAIN_GEMM, 20),
    "add": lambda: stream.launch(ADD, 0.002),
    "all_reduce": lambda: stream.launch(ALL_REDUCE, 20),
    "item": lambda: stream.copy("DtoH", "Device", "Pinned", 0.002),
    "to_from_pageable": lambda: stream.copy("HtoD", "Pageable", "Device", 15),
    "to_from_pinned": lambda: stream.copy("HtoD", "Pinned", "Device", 15),
    "empty_cache": stream.reallocate,
}
for name, work in WORK.items():
    library.define(f"{name}(Tensor x) -> ()")
    library.impl(name, lambda x, work=work: work(), "CPU")
gpu = torch.ops.gpu
weight = torch.nn.Parameter(torch.ones(4))
optimizer = torch.optim.SGD([weight], lr=0.001)
x = torch.ones(1)


def prepare_layer():
    time.sleep(0.004)


def train(fault=lambda: None, batches=None):
    for _ in batches or iter(int, 1):
        for _ in range(2):
            prepare_layer()
            gpu.matmul(x)
            fault()
        weight.square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        yield


def clean():
    return train()


def log_loss():
    gpu.item(x)


def syncs():
    return train(log_loss)


def waits_for_a_busy_gpu():
    """Nine tenths of the host's time pass in a sync, and hardly any is lost."""

    def read_late():
        for _ in range(8):
            gpu.matmul(x)
        gpu.item(x)

    return train(read_late)


def add_one_by_one():
    stream.wait()
    for _ in range(1000):
        gpu.add(x)


def tiny_kernels():
    return train(add_one_by_one)


def send_batch():
    gpu.to_from_pageable(x)


def pageable_copies():
    return train(send_batch)


def send_pinned_batch():
    gpu.to_from_pinned(x)


def blocking_copies():
    return train(send_pinned_batch)


def average_gradients():
    gpu.all_reduce(x)


def exposed_all_reduce():
    return train(average_gradients)


def project_in_fp32():
    gpu.matmul_fp32(x)


def no_tensor_cores():
    return train(project_in_fp32)


def release_cache():
    gpu.empty_cache(x)


def churns():
    return train(release_cache)


def compute_metrics():
    time.sleep(0.04)


def host_work():
    return train(compute_metrics)


def slow_loader():
    return train(batches=torch.utils.data.DataLoader(zoo.SlowBatches(), batch_size=None))


def hidden_loader():
    """The same loader, behind a GPU that has enough to do meanwhile."""

    def more_work():
        for _ in range(6):
            gpu.matmul(x)

    return train(more_work, torch.utils.data.DataLoader(zoo.SlowBatches(), batch_size=None))


if __name__ == "__main__":
    fake_gpu.use_devices(0)
    zoo.serve(globals())
