"""Between the lines "count" and "enough" it calls number_0, number_1, ... each once, inside one
call of `counting` and each inside a call of `step`. Any other line is evaluated."""

import sys
import threading
import time

enough = threading.Event()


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
    print("counted", number)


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
