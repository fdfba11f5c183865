"""The profilers that timed_job.py runs inside itself. Each starts, and returns what stops it."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

Stop = Callable[[str], None]  # takes the file to export to, or "" for none

MONITORING_ID = 4
EVENTS = "PY_START PY_RESUME PY_THROW PY_RETURN PY_YIELD PY_UNWIND CALL C_RETURN C_RAISE"


def start_torch(*options: str) -> Stop:
    switches: Any = dict.fromkeys(options or ["with_stack"], True)
    profiler = torch.profiler.profile(**switches)
    profiler.start()

    def stop(file: str) -> None:
        profiler.stop()
        if file:
            profiler.export_chrome_trace(file)

    return stop


def start_viztracer(folder: str) -> Stop:
    if folder not in sys.path:
        sys.path.append(folder)
    from viztracer import VizTracer

    tracer = VizTracer(verbose=0, register_global=False)
    tracer.start()

    def stop(file: str) -> None:
        tracer.stop()
        if file:
            tracer.save(file)

    return stop


def set_python_hook(hooks: ctypes.CDLL | None) -> None:
    monitoring = getattr(sys, "monitoring", None)
    if not monitoring:
        ctypes.pythonapi.PyEval_SetProfile(hooks and hooks.empty_profile_function, None)
    elif hooks:
        new_function = ctypes.pythonapi.PyCFunction_NewEx
        new_function.restype = ctypes.py_object
        callback = new_function(hooks.empty_method, ctypes.py_object(None), None)
        events = [getattr(monitoring.events, name) for name in EVENTS.split()]
        monitoring.use_tool_id(MONITORING_ID, "empty hooks")
        for event in events:
            monitoring.register_callback(MONITORING_ID, event, callback)
        monitoring.set_events(MONITORING_ID, sum(events))
    else:
        monitoring.set_events(MONITORING_ID, 0)
        monitoring.free_tool_id(MONITORING_ID)


def start_empty_hooks(library: str) -> Stop:
    hooks = ctypes.CDLL(library)
    libtorch = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libtorch_cpu.so"))
    hooks.add_empty_observer.restype = ctypes.c_uint64
    handle = hooks.add_empty_observer(
        libtorch._ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE
    )
    set_python_hook(hooks)

    def stop(_: str) -> None:
        set_python_hook(None)
        libtorch._ZN2at14removeCallbackEm(ctypes.c_uint64(handle))

    return stop


PROFILERS: dict[str, Callable[..., Stop]] = {
    "torch": start_torch,
    "viztracer": start_viztracer,
    "empty": start_empty_hooks,
}
