"""Plain Python that does one thing per line of stdin, and prints 'done' with the result."""

import asyncio
import atexit
import contextlib
import cProfile
import ctypes
import dis
import functools
import gc
import os
import pstats
import signal
import sys
import threading
import time

import inspect_hooks


def leaf(number):
    return abs(number)  # call of abs


def raises():
    raise ValueError


def counts():
    yield from range(3)


class Shape:
    def __init__(self):
        self.sides = []

    def grow(self):
        self.sides.append(1)  # call of append


def naïve_名前():
    pass


def known_calls():
    for number in range(1000):
        leaf(number)
        Shape().grow()
    for _ in range(7):
        with contextlib.suppress(ValueError):
            raises()
    list(counts())
    naïve_名前()
    time.sleep(0.05)  # call of sleep
    gc.collect()


def is_leaf_hooked():
    leaf(1)
    return "INSTRUMENTED" in dis.opname[leaf.__code__._co_code_adaptive[0]]


def throw_into_generator():
    generator = counts()
    next(generator)
    try:
        generator.throw(KeyError)
    except KeyError:
        return True


def read_clock(count):
    readings = []
    for number in range(int(count)):
        readings.append(time.monotonic_ns())
        flood(number % 20)
        if number % 100 == 0:
            time.sleep(0.001)
    return [reading - readings[0] for reading in readings]


def in_new_thread():
    leaf(1)


def threads(count):
    barrier = threading.Barrier(int(count))
    started = [
        threading.Thread(target=lambda: (in_new_thread(), barrier.wait()))
        for _ in range(int(count))
    ]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def flood(count):
    for number in range(int(count)):
        leaf(number)


def after_flood():
    pass


seen_by_job = []


def job_profiler(frame, event, _):
    if event == "call" and frame.f_code is leaf.__code__:
        seen_by_job.append(frame.f_lineno)


def set_profile():
    sys.setprofile(job_profiler)


def check_profile():
    seen_by_job.clear()
    flood(100)
    return len(seen_by_job), sys.getprofile() is job_profiler


def unmatched_returns():
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    flood(3)
    sys.setprofile(None)
    return events.count("c_return") - events[:-1].count("c_call")


def use_cprofile():
    with cProfile.Profile() as profile:
        flood(100)
    return next(row[0] for key, row in pstats.Stats(profile).stats.items() if key[2] == "leaf")


def hooks():
    return inspect_hooks.python_hooks()


def hold_gil():
    """Until the next byte on stdin."""
    print("holding")
    ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)


def fork():
    child = os.fork()
    if not child:
        flood(50)
        print("child", hooks(), inspect_hooks.probe_descriptors())
        os._exit(0)
    return os.waitpid(child, 0)[1]


def execute():
    os.execv(sys.executable, [sys.executable, *sys.argv])


def leave(how):
    flood(10)
    {"exit": sys.exit, "_exit": os._exit, "crash": os.abort}[how](*[7][: how != "crash"])


def storm(seconds):
    """Signals, forks and threads, as fast as they go. Fails if a signal is lost."""
    received = []
    signal.signal(signal.SIGUSR1, lambda *_: received.append(1))
    sent, end = 0, time.monotonic() + float(seconds)
    while time.monotonic() < end:
        signal.raise_signal(signal.SIGUSR1)
        sent += 1
        threads(2)
        child = os.fork()
        if not child:
            os._exit(leaf(3))
        assert os.waitpid(child, 0)[1] == 3 << 8
    return sent == len(received)


def take_monitoring_ids():
    for tool in (3, 4):
        sys.monitoring.use_tool_id(tool, "another")


def forbid_profiling():
    def refuse(event, _):
        if event in ("sys.setprofile", "sys.monitoring.register_callback"):
            raise PermissionError

    sys.addaudithook(refuse)


def traced(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Server:
    @traced
    def handle(self):
        leaf(1)
        time.sleep(0.01)

    @traced
    def rest(self):
        time.sleep(0.1)

    async def handle_async(self):
        for _ in range(3):
            await asyncio.sleep(0.01)


def serve(method):
    def loop():
        server = Server()
        while True:
            asyncio.run(server.handle_async()) if method == "handle_async" else server.handle()
            server.rest()

    threading.Thread(target=loop, daemon=True).start()


def audit_slowly():
    sys.addaudithook(lambda event, _: event == "sys.setprofile" and time.sleep(0.001))


def start_native_threads():
    def loop():
        while os.stat("/"):
            flood(30)

    ctypes.CDLL("./native_threads.so").start_threads()
    threading.Thread(target=loop, daemon=True).start()


def use_cython():
    import fast

    atexit.register(fast.work)  # where no Python frame lies beneath it
    return fast.work()


def waits_for_commands():
    print("ready")
    # Unbuffered, so that hold_gil gets the next byte.
    for line in open(0, "rb", buffering=0):  # noqa: SIM115
        command, *arguments = line.decode().split()
        print("done", globals()[command](*arguments))


if __name__ == "__main__":
    waits_for_commands()
