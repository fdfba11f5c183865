"""Real torch, busy between commands: a Python expression a line, as fake_gpu.py."""

import concurrent.futures
import contextlib
import json
import os
import resource
import select
import sys
import threading
import time

import fake_gpu
import fake_gpu_torch
import torch

model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def step():
    model(torch.ones(4)).sum().backward()
    if torch.cuda._initialized:
        fake_gpu_torch.run_encoder()
    optimizer.step()
    time.sleep(0.005)


def join_many():
    """One operator, whose shapes take as much memory as a hundred others."""
    for _ in range(20):
        torch.cat([model.weight.data] * 1000)


def add_many():
    tensor = torch.ones(4)
    for _ in range(2000):
        tensor + tensor


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def pretend_gpu():
    """What torch would have done on a host with a driver."""
    fake_gpu.use_devices(0)
    fake_gpu.ctypes.CDLL(f"{torch.__path__[0]}/lib/libtorch_cpu.so").libkineto_init(False, True)
    supported = {*torch.autograd._supported_activities(), torch.autograd.ProfilerActivity.CUDA}
    torch._C._autograd._supported_activities = lambda: supported
    torch.cuda._initialized = True


def profiler_is_on():
    """Kineto's own word, which holds for every thread."""
    ctypes = fake_gpu.ctypes
    library = ctypes.CDLL(f"{torch.__path__[0]}/lib/libtorch_cpu.so")
    library._ZN9libkineto3apiEv.restype = ctypes.POINTER(ctypes.c_void_p)
    is_active = library._ZN9libkineto21ActivityProfilerProxy8isActiveEv
    is_active.restype = ctypes.c_bool
    profiler = library._ZN9libkineto3apiEv()[1]
    return bool(profiler) and is_active(ctypes.c_void_p(profiler))


def own_profile():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        torch.eye(2)
    return sorted({event.name for event in profiler.events()} & {"aten::eye", "aten::linear"})


def child_is_profiled():
    child = os.fork()
    if not child:
        os._exit(torch.autograd._profiler_enabled())
    return os.waitpid(child, 0)[1] != 0


helper = concurrent.futures.ThreadPoolExecutor(1)


def on_a_thread(function):
    call = helper.submit(function)
    while not call.done():
        step()
    return call.result()


def launch_beside_a_logger():
    logging = helper.submit(lambda: [json.dumps(time.sleep(0.001)) for _ in range(100)])
    fake_gpu.launch("kernel")
    logging.result()


def while_asleep(function):
    """Runs it on another thread, while this one runs no Python."""
    return helper.submit(lambda: time.sleep(0.2) or function()).result()


def end_thread_once_profiled():
    def run():
        print("running")
        while not torch.autograd._profiler_enabled():
            model(torch.ones(4))

    worker = threading.Thread(target=run)
    worker.start()
    worker.join()


def memfds():
    links = []
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            links.append(os.readlink(f"/proc/self/fd/{number}"))
    return [link for link in links if "gputap-profile" in link]


if __name__ == "__main__":
    print("ready")
    work = step
    while True:
        work()
        if select.select([sys.stdin], [], [], 0)[0]:
            print("=", json.dumps(eval(sys.stdin.readline()), default=str))
