"""Work whose stacks are known: sampled.py LIBRARY. Each line of input names a function to call.

Work is measured in CPU time, so that a busy machine gives as many samples.
"""

import ctypes
import itertools
import os
import sys
import threading
import time

RELAY, SPIN = "_ZN4demo5relayEPFivE", "_ZN4demo4spinEi"
READ_ZEROS, SPIN_IN_HANDLER = "_ZN4demo10read_zerosEi", "_ZN4demo15spin_in_handlerEi"
SPIN_BEFORE = "_ZN4demo11spin_beforeEPFvvE"
WORK = 60  # milliseconds
MODULE_FRAME = sys._getframe()


def native(name, argument):
    """Loads the library at the first call, and releases the GIL."""
    return ctypes.CDLL(sys.argv[1])[name](argument)


def burn(milliseconds):
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        sum(range(300))


def warm_up():
    burn(10)


def called_back():
    return native(READ_ZEROS, WORK)


def mixed():
    native(RELAY, ctypes.CFUNCTYPE(ctypes.c_int)(called_back))


def signalled():
    native(SPIN_IN_HANDLER, WORK)


def hidden(depth=40):
    """Hides what is outermost: the top of the C stack, and the module's frame and code."""
    if depth:
        return list(map(hidden, [depth - 1]))
    while len(os.listdir("/proc/self/task")) > 1:  # one that is ending might touch them
        time.sleep(0.001)
    top = ctypes.c_size_t.in_dll(ctypes.CDLL(None), "__libc_stack_end").value - 64
    places = (ctypes.c_size_t * 3)(top, id(MODULE_FRAME), id(MODULE_FRAME.f_code))
    return native("_ZN4demo11spin_hiddenEPKm", places)


def descend(depth):
    """Through C each time."""
    return list(map(descend, [depth - 1])) if depth else native(SPIN, 20)


def deep():
    descend(300)


def numbers():
    yield burn(WORK)


def generated():
    for _ in numbers():
        pass


def veteran(started, go):
    started.set()
    go.wait()
    native(SPIN, WORK)


def newcomer():
    native(SPIN, 5)


def crowded():
    """An old thread behind 200 idle ones, and many that come and go."""
    started, go, end = threading.Event(), threading.Event(), threading.Event()
    libc, oldest = ctypes.CDLL(None), ctypes.c_ulong()
    work = ctypes.CFUNCTYPE(None)(lambda: veteran(started, go))
    libc.pthread_create(ctypes.byref(oldest), None, ctypes.CDLL(sys.argv[1])[SPIN_BEFORE], work)
    started.wait()
    idle = [threading.Thread(target=end.wait) for _ in range(200)]
    for thread in idle:
        thread.start()
    go.set()
    libc.pthread_join(oldest, None)
    for _ in range(20):
        thread = threading.Thread(target=newcomer)
        thread.start()
        thread.join()
    end.set()
    for thread in idle:
        thread.join()


def recompiled():
    """Each function's code takes the place of the last, and calls one that tells them apart."""
    for name, callee in itertools.islice(itertools.cycle([("odd", SPIN), ("eve", READ_ZEROS)]), 8):
        scope = {"native": native, "callee": callee}
        exec(f"def {name}(): native(callee, 25)", scope)
        scope[name]()
        scope.clear()


def first_quarter(period):
    while time.monotonic() % period < period / 4:
        pass


def other_quarters(period):
    while time.monotonic() % period >= period / 4:
        pass


def periodic(period, seconds):
    """In step with the clock. Prints the first quarter's true share of the CPU time."""
    start, first = time.thread_time(), 0
    while (before := time.thread_time()) < start + float(seconds):
        first_quarter(float(period))
        first += time.thread_time() - before
        other_quarters(float(period))
    print("share", first / (before - start), flush=True)


def last_words():
    native(SPIN, WORK)
    os._exit(0)


def become(program):
    os.execv(program, [program, *sys.argv])


print("ready", flush=True)
for line in sys.stdin:
    function, *arguments = line.split()
    globals()[function](*arguments)
    print("done", flush=True)
