"""Steps with known kernel times on the doubles of libcuda and libcupti; takes commands as
fake_gpu.py does. `run(step)` repeats one of the steps below on a thread, in place of the last."""

import mmap
import tempfile
import threading
import time
from ctypes import c_uint64

import fake_gpu
from fake_gpu import lasting, process

for function in ("fake_gpu_busy_until", "fake_cupti_cost", "fake_cupti_sessions"):
    if hasattr(process, function):
        getattr(process, function).restype = c_uint64

state = {"step": None, "steps": 0, "kernel_ms": 0, "busy": None}


def enqueue(kernel, milliseconds, count=1, thread=None):
    duration = c_uint64(int(milliseconds * 1e6))
    if thread:
        process.fake_gpu_enqueue_from(thread.encode(), lasting(kernel), duration)
    else:
        process.fake_gpu_enqueue(lasting(kernel), duration, count)
    state["kernel_ms"] += milliseconds * count
    if state["busy"] is not None:
        end = process.fake_gpu_busy_until()
        state["busy"].append((end - duration.value * count, end))


def note_busy_times():
    """From now on, state["busy"] lists when kernels run, in nanoseconds since 1970."""
    state["busy"] = []


def wait_for_gpu(ahead_ms=0):
    time.sleep(max(0, (process.fake_gpu_busy_until() - time.time_ns()) / 1e9 - ahead_ms / 1e3))


def attention():
    for _ in range(4):
        enqueue("_Z12flash_kernelPf", 3)


def feed_forward():
    for _ in range(6):
        enqueue("gemm_kernel", 1)


def replay_graph():
    enqueue("graph_node_kernel", 0.1, count=20)


def model():
    """20 ms of kernels: 60% attention, 30% feed_forward and 10% replay_graph."""
    attention()
    feed_forward()
    replay_graph()


def half_busy():
    """Launches a whole step at once, waits for it, and rests as long."""
    model()
    wait_for_gpu()
    time.sleep(0.02)


def gpu_bound():
    """Stays 300 ms ahead of a GPU that never rests."""
    model()
    wait_for_gpu(ahead_ms=300)


def long_kernels():
    enqueue("long_kernel", 70)
    wait_for_gpu()


def many_launches():
    for _ in range(20):
        enqueue("tiny_kernel", 0.002)
    time.sleep(0.002)


def 注意力_é_𐐷():
    enqueue("kernel_from_afar", 1)
    time.sleep(0.005)


def idle():
    time.sleep(0.01)


def train_step():
    state["step"]()
    state["steps"] += 1


def loop():
    while True:
        train_step()


def run(step):
    is_first = not state["step"]
    state["step"] = step
    if is_first:
        threading.Thread(target=loop, daemon=True).start()


def truth():
    """Totals so far, in seconds: of the clock, of kernels that have run, and of CUPTI's costs."""
    now = time.time_ns()
    queued = max(0, process.fake_gpu_busy_until() - now) / 1e9
    return {
        "time": now / 1e9,
        "kernels": state["kernel_ms"] / 1e3 - queued,
        "cost": process.fake_cupti_cost() / 1e9,
        "sessions": process.fake_cupti_sessions(),
        "steps": state["steps"],
    }


def await_sessions(count):
    """Returns the truth once kernels have been enabled that many more times."""
    wanted = process.fake_cupti_sessions() + count
    while process.fake_cupti_sessions() < wanted:
        time.sleep(0.005)
    return truth()


def await_whole_step():
    """Until one has both begun and ended."""
    wanted = state["steps"] + 2
    while state["steps"] < wanted:
        time.sleep(0.005)


def pass_for_an_ai_job():
    """A watch probes only a process with a GPU open, which no double can give it, or with torch."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/libc10.so", "w+b") as file:
        file.truncate(1)
        return mmap.mmap(file.fileno(), 1)


if __name__ == "__main__":
    mapping = pass_for_an_ai_job()
    fake_gpu.serve({**vars(fake_gpu), **globals()})
