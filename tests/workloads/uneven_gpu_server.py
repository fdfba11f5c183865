"""An engine on the GPU doubles. Every sixth request sorts, which takes long, on the GPU too."""

import itertools
import time

from fake_gpu import launch, use_devices


def sort_cache():
    launch("sort_kernel", 2000)
    time.sleep(0.3)


def generate(number):
    launch("decode_kernel", 1000, count=3)
    time.sleep(0.005)
    if number % 6 == 5:
        sort_cache()


use_devices(0)
print("ready")
for number in itertools.count():
    generate(number)
