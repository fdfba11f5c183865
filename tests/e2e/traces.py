"""Traces with known contents, written by the real writer. Times here are microseconds."""

import json
import struct
import subprocess
from pathlib import Path

from harness import BUILD

KINDS = [
    *("python", "c_call", "module", "gc", "operator", "range", "step", "runtime", "driver"),
    *("kernel", "copy", "set", "sync", "collective", "mark", "counter", "flow", "sample"),
    *("observed", "allocation", "gap", "snapshot", "frame", "os_call"),
]
STATUSES = ["recorded", "off", "unavailable"]
OPEN_START, OPEN_END, BACKWARD, REAL_VALUE, FLOW_END = 1, 2, 4, 8, 16


def nanoseconds(microseconds):
    return round(microseconds * 1000)


def encode_arg(value):
    if isinstance(value, float):
        return {"real": repr(value)}
    return {"json": json.dumps(value)} if isinstance(value, list) else value


class Trace:
    def __init__(self, host="node-a"):
        self.calls = []
        self.add("host", name=host)

    def add(self, what, args=None, **fields):
        encoded = {key: encode_arg(value) for key, value in (args or {}).items()}
        self.calls.append({"what": what, "args": encoded, **fields})

    def count(self, what):
        return sum(call["what"] == what for call in self.calls)

    def anchor(self, time, wall):
        self.add("anchor", time=nanoseconds(time), wall=nanoseconds(wall))

    def window(self, start, end, note=""):
        self.add("window", start=nanoseconds(start), end=nanoseconds(end), name=note)

    def process(self, pid=100, rank=-1, container_pid=-1, command="python train.py", **args):
        self.add("process", args, pid=pid, rank=rank, container_pid=container_pid, name=command)
        return Process(self, self.count("process") - 1)

    def write(self, path="test.tap"):
        with open(path, "wb") as file:
            calls = "\n".join(map(json.dumps, self.calls)).encode()
            program = BUILD / "tests" / "traces" / "make_trace"
            subprocess.run([program], input=calls, stdout=file, check=True)
        return Path(path)


class Process:
    def __init__(self, trace, index):
        self.trace, self.index = trace, index

    def source(self, name, status="recorded", reason="", dropped=0):
        fields = {"status": STATUSES.index(status), "reason": reason, "dropped": dropped}
        self.trace.add("source", process=self.index, name=name, **fields)

    def device(self, id, name, **args):
        self.trace.add("device", args, process=self.index, id=id, name=name)

    def _track(self, type, id, device=-1, name=""):
        self.trace.add("track", process=self.index, type=type, id=id, device=device, name=name)
        return Track(self.trace, self.trace.count("track") - 1)

    def thread(self, tid, name="python"):
        return self._track(0, tid, name=name)

    def stream(self, id=7, device=0):
        return self._track(1, id, device)

    def steps(self):
        return self._track(2, 0)

    def counters(self, source):
        return self._track(2, 0, name=source)


class Track:
    def __init__(self, trace, index):
        self.trace, self.index = trace, index

    def add(self, kind, symbol, start, end, args=None, **fields):
        """A symbol is a name, or (name, file, line)."""
        self.trace.add(
            "event",
            args,
            track=self.index,
            kind=KINDS.index(kind),
            symbol=[symbol] if isinstance(symbol, str) else symbol,
            start=nanoseconds(start),
            duration=nanoseconds(end) - nanoseconds(start),
            **fields,
        )

    def count(self, name, time, value, **args):
        [bits] = struct.unpack("q", struct.pack("d", value))
        self.add("counter", name, time, time, args, value=bits, flags=REAL_VALUE)


TRAIN = "/job/train.py"
LINEAR = "/venv/lib/python3.12/site-packages/torch/nn/modules/linear.py"
GEMM = "sm80_xmma_gemm_f16f16_f16f32_f32_tn_n"
GEMM_BACKWARD = "nvjet_tst_128x64_64x8_1x2_h_bz_NTT"
RELU = "void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)::Relu>"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def add_training(trace, pid=100, rank=0):
    """A process with three steps of 1,000 us from 10,000 us, in the shape of a capture."""
    job = trace.process(pid, rank, 7, step_boundary="optimizer.step", world_size=2, torch="2.9")
    for source in ("gpu", "torch", "pystack", "steps"):
        job.source(source)
    job.device(0, "NVIDIA H100", uuid="GPU-1")
    job.device(1, "NVIDIA H100", uuid="GPU-2")
    main, autograd = job.thread(pid), job.thread(pid + 1, "pt_autograd_0")
    compute, network, steps = job.stream(7), job.stream(20), job.steps()
    for step in range(3):
        t, link, sequence = 10_000 + 1000 * step, 10 * step + 1, 50 + step
        main.add("range", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", t, t + 90)
        main.add("runtime", "cudaMemcpyAsync", t + 92, t + 98, link=link)
        compute.add(
            "copy", "Memcpy HtoD (Pageable -> Device)", t + 95, t + 115, link=link, value=80
        )

        in_linear = ("Linear.forward", LINEAR, 125)
        main.add("python", ("forward", TRAIN, 10), t + 100, t + 400, site=("main", TRAIN, 31))
        main.add("module", "nn.Module: Linear (fc)", t + 110, t + 300, site=("forward", TRAIN, 12))
        main.add("python", ("Linear.forward", LINEAR, 124), t + 120, t + 290)
        main.add("c_call", ("torch._C._nn.linear", LINEAR, 125), t + 130, t + 280)
        main.add("operator", "aten::linear", t + 140, t + 270, site=in_linear, value=sequence)
        main.add("operator", "aten::addmm", t + 150, t + 250, site=in_linear, value=sequence)
        main.add("runtime", "cudaLaunchKernel", t + 160, t + 180, link=link + 1)
        compute.add("kernel", GEMM, t + 200, t + 400.5, {"grid": [8, 1, 1]}, link=link + 1)
        main.add("operator", "aten::relu", t + 310, t + 350, site=("forward", TRAIN, 13))
        main.add("driver", "cuLaunchKernel", t + 320, t + 330, link=link + 2)
        compute.add("kernel", RELU, t + 400.5, t + 450, link=link + 2)

        engine = "autograd::engine::evaluate_function: AddmmBackward0"
        autograd.add("operator", engine, t + 500, t + 700, value=sequence)
        autograd.add("operator", "AddmmBackward0", t + 510, t + 690, value=sequence, flags=BACKWARD)
        autograd.add("operator", "aten::mm", t + 520, t + 600)
        autograd.add("runtime", "cudaLaunchKernel", t + 530, t + 540, link=link + 3)
        compute.add("kernel", GEMM_BACKWARD, t + 600, t + 900, link=link + 3)
        autograd.add("runtime", "cudaLaunchKernelExC", t + 710, t + 720, link=link + 4)
        network.add("kernel", ALL_REDUCE, t + 800, t + 1050, link=link + 4)
        main.add("runtime", "cudaStreamSynchronize", t + 730, t + 900, link=link + 5)
        compute.add("sync", "Stream Sync", t + 730, t + 900, link=link + 5)
        args = {"loss": 2.5 / (step + 1), "micro_batches": 1, "updates": 1}
        steps.add("step", None, t, t + 1000, args, value=step)
    main.add("python", ("main", TRAIN, 20), 10_000, 13_000, flags=OPEN_START | OPEN_END)
    main.add("python", ("<module>", TRAIN, 1), 10_000, 13_000, flags=OPEN_START | OPEN_END)
    return job


def training(path="test.tap", ranks=(0,)):
    trace = Trace()
    trace.anchor(10_000, 1_700_000_000_000_000)
    for rank in ranks:
        add_training(trace, 100 + 10 * rank, rank)
    trace.window(10_000, 13_000)
    return trace.write(path)
