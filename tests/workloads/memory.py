"""Allocates known amounts; takes commands as fake_gpu.py does. Tests find lines by their marks."""

import collections
import ctypes
import os
import random
import sys
import threading
import time

import fake_gpu
from fake_gpu import cupti_state  # noqa: F401

sys.setdlopenflags(os.RTLD_LAZY)  # the double lacks the functions that Kineto never calls here

import torch  # noqa: E402

MIB = 1 << 20
LIBRARIES = os.path.join(torch.__path__[0], "lib")
model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
kept, losses = [], []
earlier = [torch.ones(64 * MIB, dtype=torch.uint8), torch.ones(MIB, dtype=torch.uint8)]
queue = collections.deque((torch.ones(MIB // 16) for _ in range(40)), maxlen=40)


def mebibytes(count):
    return torch.ones(count * MIB, dtype=torch.uint8)  # made


def on_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def build_peak():
    """Peaks at 3 + 5 + 8 MiB, and keeps 5. Threads free each other's tensors."""
    earlier.pop()
    handed = [mebibytes(3)]
    on_thread(lambda: kept.append(torch.zeros(5 * MIB, dtype=torch.uint8)))  # on a thread
    handed.append(torch.cat([handed[0], kept[0]]))  # joined
    on_thread(handed.clear)
    mebibytes(7)


def pile_up(count):
    kept.extend(map(torch.UntypedStorage, [8] * count))


def leak(step):
    kept.append(torch.zeros(MIB // 4))  # leaked


def leak_rarely(step):
    if step % 3 == 0:
        leak(step)


def lengthen(step):
    kept[:] = [torch.cat([*kept, torch.zeros(MIB // 16)])]  # lengthened


def warm_up(step):
    if step < 14:
        leak(step)


def fill_and_empty(step):
    leak(step)
    if step % 8 == 1:
        kept.clear()


def replace_in_queue(step):
    queue.append(torch.ones(MIB // 16))


def vary(step):
    kept[:] = [torch.ones(random.Random(step).randrange(MIB))]


def train(steps, habit=None):
    kept.clear()
    for step in range(steps):
        optimizer.zero_grad()
        loss = model(torch.ones(16, 32)).square().mean()
        loss.backward()
        losses.append(loss.detach())
        if habit:
            habit(step)
        optimizer.step()


def profile(path):
    with torch.profiler.profile(profile_memory=True, with_stack=False) as profiler:
        train(3)
    profiler.export_chrome_trace(path)


def fail_to_allocate():
    try:
        torch.empty(1 << 60, dtype=torch.uint8)
    except RuntimeError:
        return "refused"


def hooked(slots):
    """Which of these imports, as (library, offset), lead into gputap's probe."""
    with open("/proc/self/maps") as file:
        maps = [(*(int(end, 16) for end in line.split()[0].split("-")), line) for line in file]
    found = []
    for library, offset in slots:
        base = next(start for start, _, line in maps if line.endswith(f"/{library}\n"))
        target = ctypes.c_uint64.from_address(base + offset).value
        found.append(any(start <= target < end and "memfd:" in line for start, end, line in maps))
    return found


def hooked_in_child(slots):
    if (pid := os.fork()) == 0:
        mebibytes(1)
        os._exit(any(hooked(slots)))
    return os.waitpid(pid, 0)[1] != 0


class Gpu:
    """Device 1 has 100 MiB in tensors and 128 reserved; device 0 has 7 and 20, and stays so."""

    def __init__(self, double):
        ctypes.CDLL(os.path.join(LIBRARIES, "libc10.so"), ctypes.RTLD_GLOBAL)
        self.allocator = ctypes.CDLL(double)
        self.allocated, self.reserved = 100 * MIB, 128 * MIB
        fake_gpu.use_devices(0, 1)
        torch.cuda.is_initialized = lambda: True
        torch.cuda.get_allocator_backend = lambda: "native"
        torch._C._cuda_getDeviceCount = lambda: 3
        torch.cuda.memory_stats_as_nested_dict = self.stats

    def stats(self, device):
        totals = [(7 * MIB, 20 * MIB), (self.allocated, self.reserved), (0, 0)][device]
        names = ("allocated_bytes", "reserved_bytes")
        return {name: {"all": {"current": total}} for name, total in zip(names, totals)}

    def tensor(self, address, size):
        self.allocated += size * MIB
        numbers = map(ctypes.c_int64, (address, size * MIB, self.allocated, self.reserved))
        self.allocator.fake_allocator_report(*numbers, 1)

    def driver(self, kind, operation, **fields):
        process = fake_gpu.process
        # CUPTI's clock and the probe's differ by nanoseconds, so keep the time well clear of any
        # call that would lend it a line. Those through ctypes are not recorded.
        clock = (ctypes.c_int64 * 2)()
        process.usleep(100)
        process.clock_gettime(time.CLOCK_REALTIME, clock)
        process.usleep(100)
        now, correlation = clock[0] * 10**9 + clock[1], process.fake_gpu_next_correlation()
        shared = {"start": now, "end": now + 1, "correlation": correlation, "device": 1}
        fields = {"kind": kind, "type": operation, "target_kind": 3, **fields}
        for activity in (fields, {"name": fake_gpu.lasting("cudaMalloc")}):
            process.fake_gpu_do(ctypes.byref(fake_gpu.Activity(**shared, **activity)))

    def allocate(self):
        memory, pool = fake_gpu.MEMORY, fake_gpu.POOL
        self.tensor(0x1000, -10)
        self.driver(memory, 2, address=0x2000, bytes=50 * MIB)
        self.driver(memory, 1, address=0x3000, bytes=64 * MIB)
        self.reserved += 64 * MIB
        self.tensor(0x3000, 60)
        self.tensor(0x4000, 2)
        self.tensor(0x3000, -60)
        self.driver(memory, 1, address=0x5000, bytes=9 * MIB)
        self.driver(memory, 1, address=0x6000, bytes=6 * MIB, target_kind=2)
        in_pool = {"pool": 0xA000, "pool_size": 32 * MIB, "pool_used": 20 * MIB}
        self.driver(memory, 1, address=0xA100, bytes=4 * MIB, **in_pool)
        self.driver(pool, 3, pool=0xB000, pool_size=8 * MIB, pool_used=MIB)
        self.driver(pool, 1, pool=0xC000, pool_size=16 * MIB)
        self.driver(pool, 2, pool=0xC000, pool_size=16 * MIB)
        time.sleep(0.1)  # for a reading of the totals

    def leak(self, step):
        self.tensor(0x100000 + step, 256)


def use_gpu(double):
    global gpu
    gpu = Gpu(double)


if __name__ == "__main__":
    train(2)
    fake_gpu.serve(globals())
