"""A job on the doubles of libcuda and libcupti. It evaluates each line that it reads, and prints
"= " and the result as JSON. The libraries are found by LD_PRELOAD or loaded by `load`."""

import contextlib
import ctypes
import gzip
import json
import os
import re
import subprocess
import sys
import threading
import time
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from decimal import Decimal

CALL, KERNEL, COPY, SET, SYNC, MEMORY, POOL = range(7)
DIRECTIONS = ["", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"]
MEMORIES = ["Unknown", "Pageable", "Pinned", "Device", "Array", "Managed"]
SYNCS = ["Unknown", "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"]

process = ctypes.CDLL(None)
names = {}  # CUPTI's records point at these


class Activity(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        *((field, c_uint64) for field in ("start", "end", "bytes", "graph_node")),
        *((field, c_uint32) for field in ("kind", "correlation", "device", "stream", "graph")),
        *((field, c_uint32) for field in ("type", "source_kind", "target_kind", "target_device")),
        ("grid", c_int32 * 3),
        ("block", c_int32 * 3),
        ("registers", c_int32),
        ("shared_memory", c_int32),
        *((field, c_uint64) for field in ("address", "pool", "pool_size", "pool_used")),
    )


def lasting(name):
    return names.setdefault(name, name.encode())


def load(path):
    ctypes.CDLL(path, ctypes.RTLD_GLOBAL)


def use_devices(*devices):
    """Initialises CUDA; the first device becomes current."""
    assert process.cuInit(0) == 0
    context = c_void_p()
    for device in reversed(devices):
        assert process.cuDevicePrimaryCtxRetain(byref(context), device) == 0
    assert process.cuCtxPushCurrent_v2(context) == 0


def launch(name, duration_us=5, count=1):
    for _ in range(count):
        process.fake_gpu_launch(lasting(name), c_uint64(duration_us * 1000))


@contextlib.contextmanager
def graph_capture():
    """Gives a function that replays what the block launches."""
    stream, graph, runnable = c_void_p(), c_void_p(), c_void_p()
    assert process.cuStreamCreate(byref(stream), 1) == 0
    assert process.cuStreamBeginCapture_v2(stream, 0) == 0
    c_void_p.in_dll(process, "fake_gpu_stream").value = stream.value
    yield lambda: process.cuGraphLaunch(runnable, stream) or process.cuCtxSynchronize()
    assert process.cuStreamEndCapture(stream, byref(graph)) == 0
    assert process.cuGraphInstantiateWithFlags(byref(runnable), graph, c_uint64(0)) == 0


def graph_of(*kernels):
    with graph_capture() as replay:
        for name in kernels:
            launch(name)
    return replay


def keep_launching(name, duration_us):
    def run():
        while True:
            launch(name, duration_us)
            time.sleep(0.001)

    threading.Thread(target=run, daemon=True).start()


def cupti_state():
    process.fake_cupti_state.restype = c_char_p
    return json.loads(process.fake_cupti_state())


def activity_of(event):
    """What CUPTI told Kineto, for an event of its trace; None for other events."""
    category, name, args = event.get("cat"), event.get("name"), event.get("args", {})
    common = {
        "correlation": args.get("correlation", 0),
        "device": args.get("device", 0),
        "stream": args.get("stream", 0),
        "bytes": args.get("bytes", 0),
        "graph": args.get("graph id", 0),
        "graph_node": args.get("graph node id", 0),
    }
    if category in ("cuda_runtime", "cuda_driver"):
        return Activity(kind=CALL, name=lasting(name), correlation=args["correlation"])
    if category == "kernel":
        return Activity(
            kind=KERNEL,
            name=lasting(name),
            grid=tuple(args["grid"]),
            block=tuple(args["block"]),
            registers=args["registers per thread"],
            shared_memory=args["shared memory"],
            **common,
        )
    if category == "gpu_memcpy":
        direction, source, target = re.fullmatch(r"Memcpy (\w+) \((\w+) -> (\w+)\)", name).groups()
        return Activity(
            kind=COPY,
            type=DIRECTIONS.index(direction),
            source_kind=MEMORIES.index(source),
            target_kind=MEMORIES.index(target),
            target_device=args.get("toDevice", 0),
            **common,
        )
    if category == "gpu_memset":
        return Activity(kind=SET, target_kind=MEMORIES.index(name[len("Memset (") : -1]), **common)
    if category == "cuda_sync":
        return Activity(kind=SYNC, type=SYNCS.index(name), **common)
    return None


def replay(path):
    """Does what a Kineto trace shows, at its pace, with a thread for each of its threads."""
    with (gzip.open if path.endswith(".gz") else open)(path) as file:
        events = json.load(file, parse_float=Decimal)["traceEvents"]
    pairs = [(event, activity) for event in events if (activity := activity_of(event))]
    calls = {a.correlation: event for event, a in pairs if a.kind == CALL}
    first = min(event["ts"] for event, _ in pairs)
    threads = {}
    for event, activity in pairs:
        # Work is recorded when it is launched, just before the record of its call.
        cause = event if activity.kind == CALL else calls.get(activity.correlation, event)
        due = int((cause["ts"] + cause["dur"] - first) * 1000)
        activity.start = int((event["ts"] - first) * 1000)
        activity.end = activity.start + int(event["dur"] * 1000)
        thread = cause["tid"] if cause["cat"] in ("cuda_runtime", "cuda_driver") else None
        threads.setdefault(thread, []).append((due, activity.kind == CALL, activity))
    origin = time.time_ns()

    def run(schedule):
        for due, _, activity in sorted(schedule, key=lambda item: item[:2]):
            if (early := origin + due - time.time_ns()) > 0:
                time.sleep(early / 1e9)
            activity.start += origin
            activity.end += origin
            process.fake_gpu_do(byref(activity))

    workers = [threading.Thread(target=run, args=[schedule]) for schedule in threads.values()]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def fork_child_that_exits():
    if not (child := os.fork()):
        process.exit(0)
    return os.waitpid(child, 0)[1]


class Reader:
    """The probe's cuda_read functions, which it does not export."""

    def __init__(self, probe):
        load(probe)
        with open("/proc/self/maps") as maps:
            base = int(next(line for line in maps if probe in line).split("-")[0], 16)
        table = subprocess.check_output(["nm", "--defined-only", probe], text=True)
        offsets = {name: int(at, 16) for at, _, name in map(str.split, table.splitlines())}

        def function(name, *types):
            return ctypes.CFUNCTYPE(*types)(base + offsets[name])

        self._begin = function("cuda_read_begin", c_int32, c_uint64, c_size_t, c_void_p, c_void_p)
        self._poll = function("cuda_read_poll", ctypes.c_bool, c_int32, c_void_p)
        self.cancel = function("cuda_read_cancel", None, c_int32)

    def begin(self, address, size=4, stream=None):
        """A ticket, or the reason why there is none."""
        reason = c_char_p()
        ticket = self._begin(address, size, stream, byref(reason))
        return ticket if ticket >= 0 else reason.value.decode()

    def poll(self, ticket):
        value = c_uint64()
        return value.value if self._poll(ticket, byref(value)) else None


def allocate(device, contents):
    process.fake_gpu_allocate.restype = c_uint64
    return process.fake_gpu_allocate(device, c_uint64(contents))


def create_stream(blocking=False):
    stream = c_void_p()
    assert process.cuStreamCreate(byref(stream), 0 if blocking else 1) == 0
    return stream.value


def begin_graph_capture(stream):
    assert process.cuStreamBeginCapture_v2(c_void_p(stream), 0) == 0


def serve(scope):
    print("ready")
    for line in sys.stdin:
        print("=", json.dumps(eval(line, scope), default=repr))


if __name__ == "__main__":
    serve(globals())
