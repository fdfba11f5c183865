"""Runs in the job, on the probe's own thread: gathers what starting torch.profiler takes."""

import atexit
import sys


def devices_in_use() -> "set[object]":
    torch = sys.modules["torch"]
    # Profiling a device that the process has not touched would initialise it.
    return {
        activity
        for activity in torch._C._autograd._supported_activities()
        if getattr(getattr(torch, activity.name.lower(), None), "_initialized", False)
    }


def has_inherited_a_device() -> bool:
    """As a loader's worker has. Kineto calls the runtime even for the CPU's activity alone."""
    torch = sys.modules["torch"]
    modules = (vars(torch).get(name) for name in ("cuda", "xpu"))
    return any(getattr(module, "_is_in_bad_fork", bool)() for module in modules)


def plan(gpu: int, shapes: int, memory: int, all_threads: int) -> "dict[str, object] | bool | None":
    """None while torch is still being imported; True if the process must be left alone."""
    torch = sys.modules.get("torch")
    if torch is None or getattr(torch.__spec__, "_initializing", False):
        return None
    if has_inherited_a_device():
        return True
    options = torch._C._profiler
    devices = devices_in_use() if gpu else set()
    # CUPTI can crash if it is switched off during a launch, so the launching thread must stop it.
    all_threads = all_threads and not (devices and torch.version.cuda)
    config = options.ProfilerConfig(
        options.ProfilerState.KINETO,
        bool(shapes),
        bool(memory),
        False,  # stacks: its tracer would displace the probe's, which records them anyway
        False,
        False,
        options._ExperimentalConfig(**({"profile_all_threads": True} if all_threads else {})),
    )
    # The job's threads call these, so none is Python, which torch.compile would trace.
    return {
        **vars(torch._C._autograd),
        "graph_task": torch._C._current_graph_task_id,
        "config": config,
        "activities": {options.ProfilerActivity.CPU, *devices},
        "has_device": bool(devices),
        "all_threads": bool(all_threads),
        "at_exit": atexit.register,
        "not_at_exit": atexit.unregister,
    }
