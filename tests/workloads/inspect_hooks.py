"""What a job can find out about hooks in itself."""

import contextlib
import ctypes
import gc
import os
import sys


def python_hooks():
    """The names of the hooks that are in on this thread."""
    found = ["gc"] if gc.callbacks else []
    if sys.version_info >= (3, 12):
        return found + ["monitoring"] * any(map(sys.monitoring.get_tool, range(6)))
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    profiler = ctypes.pythonapi.PyThreadState_Get() + (64 if sys.version_info >= (3, 11) else 56)
    return found + ["profile"] * bool(ctypes.c_void_p.from_address(profiler).value)


def torch_hooks():
    library = ctypes.CDLL(os.path.join(sys.modules["torch"].__path__[0], "lib", "libtorch_cpu.so"))
    has_global_callbacks = library._ZN2at18hasGlobalCallbacksEv
    has_global_callbacks.restype = ctypes.c_bool
    return ["torch"] * has_global_callbacks()


def probe_descriptors():
    count = 0
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):
            count += "gputap-control" in os.readlink(f"/proc/self/fd/{number}")
    return count
