"""Between the lines "count" and "enough" it calls number_0, number_1, ... each once, inside one
call of `counting` and each inside a call of `step`. Any other line is evaluated."""

import sys
import threading
import time

enough, stepped = threading.Event(), threading.Event()
# A line is one write, or gputap's messages could land in the middle of it.
sys.stdout.reconfigure(write_through=False, line_buffering=True)


def step(number):
    scope = {}
    exec(f"def number_{number}(): pass", scope)
    scope[f"number_{number}"]()
    time.sleep(0.002)


def counting():
    number = 0
    while not enough.is_set():
        step(number)
        number += 1
        stepped.set()
    print("counted", number)


def await_whole_step():
    for _ in range(2):
        stepped.clear()
        stepped.wait()


print("ready")
for line in sys.stdin:
    if line == "count\n":
        counter = threading.Thread(target=counting)
        counter.start()
    elif line == "enough\n":
        enough.set()
        counter.join()
    else:
        print("=", eval(line))
