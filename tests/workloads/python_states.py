"""Python in states whose stacks are known: python_states.py STATE. Runs on 3.9 and later."""

import atexit
import ctypes
import json
import os
import sys
import threading


def park():
    """Prints this thread's stack as Python itself sees it, and stays on that line."""
    wait = ctypes.PyDLL(None).pause if holds_gil.is_set() else forever.acquire
    return say_stack(), wait()


def say_stack():
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    said = {"id": threading.get_native_id(), "frames": frames}
    with saying:  # a pipe lets other writers into a long line
        os.write(1, f"parked {json.dumps(said)}\n".encode())


saying = threading.Lock()
forever = threading.Lock()
forever.acquire()
holds_gil = threading.Event()


class Größe:
    def __init__(self, parks):
        if parks:
            self.训练()

    def 训练(self):
        exec(compile("\n\npark()", "🐍.py", "exec"))


def constructs():
    for turn in range(100):  # often enough for the call to be specialised
        Größe(turn == 99)


def generates():
    def inner():
        yield park()

    def outer():
        yield from inner()

    for _ in outer():
        pass


def awaits():
    async def inner():
        park()

    async def outer():
        await inner()

    outer().send(None)


def recurses(depth=900):
    return recurses(depth - 1) if depth else park()


def calls_back():
    sorted([0], key=lambda _: park())


def handles_outside():
    def inner():
        yield park()

    try:
        raise ValueError("größer als 🐍")
    except ValueError:
        next(inner())


def handles_os_error():
    try:
        os.stat("/no/such")
    finally:
        park()


def handles_own():
    class Odd(Exception):
        pass

    try:
        raise Odd(-(2**40), "text", [])
    except Odd:
        park()


def has_handled():
    try:
        raise KeyError("over")
    except KeyError as error:
        sys.last_value = error  # as a notebook does
    park()


def threads():
    for target in (constructs, generates, awaits, recurses, calls_back):
        threading.Thread(target=target).start()
    for target in (handles_outside, handles_os_error, handles_own):
        threading.Thread(target=target).start()
    has_handled()


def keeps_gil():
    threading.Thread(target=generates).start()
    input()
    holds_gil.set()
    park()


def too_deep():
    sys.setrecursionlimit(10_000)
    recurses(5000)


def crashes():
    atexit.register(park)
    raise RuntimeError("out of luck")


def forks():
    if child := os.fork():
        os.waitpid(child, 0)
    park()


def sleeps_uninterruptibly():
    """The parent waits so until its child has started a program, which this one never does."""
    os.mkfifo("fifo")
    actions = [(os.POSIX_SPAWN_OPEN, 0, "fifo", os.O_RDONLY, 0)]
    return say_stack(), os.posix_spawn("/bin/true", ["true"], {}, file_actions=actions)


def left_leaf():
    return sum(range(20))


def right_leaf():
    return sum(range(20))


def left():
    return left_leaf()


def right():
    return right_leaf()


def busy():
    """Each made function is freed at once, so the next takes its memory."""
    print("busy")
    while True:
        for number in range(1000):
            for _ in range(20):
                left()
                right()
            made = {}
            source = "\n" * number + f"def made_{number:03}(): return sum(range(5000))"
            exec(compile(source, "made.py", "exec"), made)
            made.pop(f"made_{number:03}")()
            thread = threading.Thread(target=left)
            thread.start()
            thread.join()


globals()[sys.argv[1]]()
