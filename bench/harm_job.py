"""A job that repeats a few rounds of work for ever: harm_job.py KIND

To each byte on stdin it answers, after a further round, with every result that each round has had.
"""

from __future__ import annotations

import ctypes
import gc
import json
import os
import random
import select
import signal
import sys
import threading
import zlib
from collections.abc import Callable, Iterator

ROUNDS = 4
THREADS = 200

Work = Callable[[int], object]


def fibonacci(number: int) -> int:
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def roots(seed: int) -> Iterator[float]:
    numbers = random.Random(seed)
    for _ in range(100):
        yield numbers.random() ** 0.5


def compute(seed: int) -> object:
    try:
        raise KeyError(fibonacci(8 + seed % ROUNDS))
    except KeyError as error:
        return error.args, sum(sorted(roots(seed)), 0.0).hex()


def busy() -> Work:
    return compute


def forking() -> Work:
    """Never has more than one child, which cannot fork, and dies if it hangs."""

    def work(seed: int) -> object:
        reading, writing = os.pipe()
        child = os.fork()
        if not child:
            try:
                signal.alarm(60)
                os.write(writing, repr(compute(seed)).encode())
                if seed % 2:
                    os.execv("/bin/true", ["true"])
            finally:
                os._exit(seed)
        os.close(writing)
        with open(reading, "rb") as pipe:
            return pipe.read(), os.waitpid(child, 0)[1]

    return work


def signals() -> Work:
    """Interrupted 2,000 times a second, and loses none of the signals that it sends itself."""
    received: list[int] = []
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.signal(signal.SIGUSR1, lambda number, _: received.append(number))
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)

    def work(seed: int) -> object:
        received.clear()
        for _ in range(20):
            signal.raise_signal(signal.SIGUSR1)
            os.kill(os.getpid(), signal.SIGRTMIN)  # fatal, if any thread has it unblocked
        queued = [signal.sigwaitinfo([signal.SIGRTMIN]).si_signo for _ in range(20)]
        return compute(seed), received, queued, signal.pthread_sigmask(signal.SIG_BLOCK, [])

    return work


def allocating() -> Work:
    def work(seed: int) -> object:
        sizes = random.Random(seed)
        blocks = [bytes([seed]) * (1 << sizes.randrange(4, 20)) for _ in range(40)]
        cycles: list[list[object]] = [[block] for block in blocks * 10]
        for cycle in cycles:
            cycle.append(cycle)
        del cycles, cycle
        gc.collect(1)
        return [zlib.adler32(block) for block in blocks]

    gc.disable()  # so that no cycle gets old, and its memory is the same after each round
    return work


def threads() -> Work:
    """All of them wake in each round, and one more comes and goes."""
    turns = [threading.Semaphore(0) for _ in range(THREADS)]
    done = threading.Semaphore(0)
    values = [0] * THREADS

    def wake_all() -> None:
        for turn in turns:
            turn.release()

    def serve(index: int) -> None:
        while turns[index].acquire():
            values[index] = zlib.crc32(b"%d" % index, values[index])
            done.release()

    def work(seed: int) -> object:
        values[:] = [seed] * THREADS
        passing = threading.Thread(target=wake_all)
        passing.start()
        for _ in turns:
            done.acquire()
        passing.join()
        return values

    for index in range(THREADS):
        threading.Thread(target=serve, args=[index], daemon=True).start()
    return work


def loading() -> Work:
    """Two threads load, use and unload libraries, which keep taking each other's addresses."""
    libc = ctypes.CDLL(None)  # its calls let go of the GIL
    libc.dlopen.restype = libc.dlsym.restype = ctypes.c_void_p

    def use(library: str, function: str, *arguments: object) -> int:
        handle = libc.dlopen(library.encode(), os.RTLD_LAZY)
        address = libc.dlsym(ctypes.c_void_p(handle), function.encode())
        result: int = ctypes.CFUNCTYPE(ctypes.c_int)(address)(*arguments)
        libc.dlclose(ctypes.c_void_p(handle))
        return result

    def churn() -> None:
        while True:
            use("libBrokenLocale.so.1", "__ctype_get_mb_cur_max")

    def work(seed: int) -> object:
        return use("libresolv.so.2", "ns_samename", b"a.", b"ab"[: 1 + seed % 2]), compute(seed)

    threading.Thread(target=churn, daemon=True).start()
    return work


def training() -> Work:
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Dropout(), torch.nn.Linear(64, 4))
    optimizer = torch.optim.AdamW(model.parameters())

    def work(seed: int) -> object:
        if not seed:
            torch.manual_seed(0)
            optimizer.state.clear()
            for parameter in model.parameters():
                torch.nn.init.normal_(parameter)
        optimizer.zero_grad()
        loss = model(torch.rand(16, 32)).square().mean()
        loss.backward()
        optimizer.step()
        return loss.item().hex()

    return work


def main() -> None:
    work = globals()[sys.argv[1]]()
    results: list[set[int]] = [set() for _ in range(ROUNDS)]
    is_asked = False
    while True:
        for seed, seen in enumerate(results):
            seen.add(zlib.crc32(repr(work(seed)).encode()))
            if is_asked and all(results):
                print(json.dumps([sorted(seen) for seen in results]), flush=True)
                is_asked = False
            if not is_asked and select.select([0], [], [], 0)[0]:
                is_asked = bool(os.read(0, 1))
                if not is_asked:
                    signal.setitimer(signal.ITIMER_REAL, 0)
                    return


if __name__ == "__main__":
    main()
