"""Steps on the GPU doubles, each in a range of the nvtx package. Takes commands as fake_gpu.py
does."""

import time

import fake_gpu
import inspect_hooks
import nvtx
from fake_gpu import launch


def first():
    pass


def last():
    pass


def outside():
    launch("outside")


def step(number):
    with nvtx.annotate("step"):
        first()
        launch(f"kernel {number}")
        last()


def steps(*numbers):
    for number in numbers:
        outside()
        step(number)
    outside()


def outlast_range(kernel, duration_us):
    with nvtx.annotate("step"):
        launch(kernel, duration_us)
    outside()
    time.sleep(duration_us / 1e6)


if __name__ == "__main__":
    fake_gpu.serve({**vars(fake_gpu), **vars(inspect_hooks), **globals()})
