"""Writes a Kineto trace of any size: a transformer's training steps, laid out as torch does.

    synthetic_trace.py FILE STEPS

Like torch, it writes the operators of all steps, then the Python calls, then the GPU's activity.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Iterator
from pathlib import Path

PID = 41873
LAYERS = 24
START_NS = 1419247333400919
LAUNCH_NS = 60_000
HEADER = """{
  "schemaVersion": 1,
  "deviceProperties": [
    {"id": 0, "name": "NVIDIA H100 80GB HBM3", "totalGlobalMem": 84929347584,
     "computeMajor": 9, "computeMinor": 0, "numSms": 132}
  ],
  "distributedInfo": {"backend": "nccl", "rank": 0, "world_size": 1},
  "baseTimeNanoseconds": 1751410836000000000,
  "traceEvents": [
"""
ELEMENTWISE = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::%s<c10::BFloat16>, "
    "std::array<char*, 3ul> >(int, at::native::%s<c10::BFloat16>, std::array<char*, 3ul>)"
)
GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x%dx64_warpgroupsize2x1x1_cublas"
# A layer's calls: the module, its outer and inner operator, and the kernel.
CALLS = [
    ("LayerNorm", "layer_norm", "native_layer_norm", ELEMENTWISE % (("LayerNormKernel",) * 2)),
    ("Linear", "linear", "addmm", GEMM % 256),
    ("Attention", "scaled_dot_product_attention", "_flash_attention_forward", "flash_fwd_kernel"),
    ("Linear", "linear", "addmm", GEMM % 128),
    ("GELU", "gelu", "gelu_", ELEMENTWISE % (("GeluCUDAKernelImpl",) * 2)),
    ("Dropout", "dropout", "native_dropout", ELEMENTWISE % (("CUDAFunctor_mul",) * 2)),
    ("Residual", "add", "add_", ELEMENTWISE % (("CUDAFunctor_add",) * 2)),
    ("Reduce", "all_reduce", "allreduce_", "ncclDevKernel_AllReduce_Sum_bf16_RING_LL"),
]
LAUNCHES_PER_STEP = LAYERS * len(CALLS)
STEP_NS = (LAUNCHES_PER_STEP + 1) * LAUNCH_NS
ENTRIES_PER_STEP = 1 + 10 * LAUNCHES_PER_STEP


def span(category: str, name: str, row: str, start: int, length: int, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {row},\n'
        f'    "ts": {start // 1000}.{start % 1000:03}, "dur": {length / 1000:.3f},\n'
        f'    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def arrow(phase: str, link: int, row: str, time: int) -> str:
    binding = ', "bp": "e"' if phase == "f" else ""
    return (
        f'  {{\n    "ph": "{phase}", "id": {link}, {row}, "ts": {time // 1000}.{time % 1000:03},\n'
        f'    "cat": "ac2g", "name": "ac2g"{binding}\n  }},\n'
    )


HOST = f'"pid": {PID}, "tid": {PID}'


def launches(steps: int) -> Iterator[tuple[int, int, int]]:
    """Each launch's number, start and jitter, the same on every pass."""
    generator = random.Random(1)
    for number in range(steps * LAUNCHES_PER_STEP):
        step, index = divmod(number, LAUNCHES_PER_STEP)
        noise = generator.getrandbits(22)
        yield number, START_NS + step * STEP_NS + index * LAUNCH_NS + noise % 2048 + 1, noise >> 11


def operators(steps: int) -> Iterator[str]:
    for number, start, jitter in launches(steps):
        step, index = divmod(number, LAUNCHES_PER_STEP)
        if index == 0:
            ids = f'"External id": {4 * number + 1},"Record function id": 0, "Ev Idx": {4 * number}'
            begin = START_NS + step * STEP_NS
            yield span("user_annotation", f"ProfilerStep#{step}", HOST, begin, STEP_NS - 99, ids)
        _, outer, inner, _ = CALLS[index % len(CALLS)]
        width = 1024 * (1 + index % 5)
        for depth, name in enumerate((outer, inner, "empty")):
            args = (
                f'"External id": {4 * number + depth + 2},"Record function id": 0, '
                f'"Sequence number": {number}, "Fwd thread id": 0, '
                '"Concrete Inputs": ["", "", ""], '
                '"Input type": ["c10::BFloat16", "c10::BFloat16", "c10::BFloat16"], '
                f'"Input Strides": [[{512 * width}, {width}, 1], [{width}, 1], [1]], '
                f'"Input Dims": [[8, 512, {width}], [4096, {width}], [4096]], '
                f'"Ev Idx": {4 * number + depth + 1}'
            )
            length = (36_000, 28_000, 2_000)[depth] + jitter
            begin = start + 9_000 + depth * 3_000 + jitter
            yield span("cpu_op", f"aten::{name}", HOST, begin, length, args)


def python_calls(steps: int) -> Iterator[str]:
    for number, start, jitter in launches(steps):
        layer, index = divmod(number % LAUNCHES_PER_STEP, len(CALLS))
        module, outer, _, _ = CALLS[index]
        names = (
            f"nn.Module: {module}_{layer}",
            f"model.py({40 + 7 * index}): forward",
            f"<built-in method {outer} of type object at 0x7f3a5c2d1e40>",
        )
        for depth, name in enumerate(names):
            own = 3 * number + depth + 1
            parent = own - 1 if depth else "null"
            args = f'"Python parent id": {parent}, "Python id": {own}, "Ev Idx": {own}'
            length = 55_000 - depth * 3_000 + jitter // 2
            yield span("python_function", name, HOST, start + depth * 1_500 + jitter, length, args)


def gpu_activity(steps: int) -> Iterator[str]:
    for number, start, jitter in launches(steps):
        index = number % len(CALLS)
        link, stream = 11 * number + 5, 20 if index == len(CALLS) - 1 else 7
        row, ids = f'"pid": 0, "tid": {stream}', f'"External id": {4 * number + 3}'
        args = (
            f'{ids}, "queued": 0, "device": 0, "context": 1, "stream": {stream}, '
            f'"correlation": {link}, "registers per thread": {32 + 8 * index}, "shared memory": 0, '
            '"blocks per SM": 7.757576, "warps per SM": 31.030304, '
            f'"grid": [{128 << index}, 1, 1], '
            '"block": [128, 1, 1], "est. achieved occupancy %": 48'
        )
        begin, call = start + 36_000 + jitter, start + 24_000 + jitter
        yield span("kernel", CALLS[index][3], row, begin, 20_000 + 4_000 * index + jitter, args)
        yield arrow("f", link, row, begin)
        args = f'{ids}, "cbid": 211, "correlation": {link}'
        yield span("cuda_runtime", "cudaLaunchKernel", HOST, call, 6_000 + jitter, args)
        yield arrow("s", link, HOST, call)


def write(path: Path, steps: int) -> None:
    with path.open("w") as out:
        out.write(HEADER)
        for part in (operators, python_calls, gpu_activity):
            out.writelines(part(steps))
        out.write(
            f'  {{\n    "name": "process_name", "ph": "M", "ts": {START_NS // 1000}, "pid": {PID},'
            ' "tid": 0,\n    "args": {\n      "name": "python3"\n    }\n  }\n'
            '  ],\n  "traceName": "synthetic.json"\n}\n'
        )


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]))
