"""What is checked. A case returns its figures, or raises Failure or Skip.

On the device "cpu" the cases rehearse with operators in place of kernels."""

from __future__ import annotations

import json
import shutil
import statistics
from collections import Counter
from typing import Any, Callable

from comm_case import collectives_equal_the_jobs_own
from engine_case import engines_record_the_same_work, nvtx_range_holds_its_kernels
from flops_case import flops_equal_torchs_counter
from hang_case import diagnosis_reads_nccl_and_finds_a_stuck_kernel
from health_case import health_tables_equal_nvidia_smis
from host_case import cpu_equals_the_jobs_clock, tcp_equals_a_known_transfer
from host_metrics import gpu_metrics_equal_nvidia_smis, rdma_lies_within_sysfs_counts
from launch_case import launched_job_is_recorded_from_its_start
from memory_case import memory_equals_torchs_totals
from range_case import capture_ranges_hold_their_own_kernels
from repeat_case import job_survives_repeated_captures
from residue_case import what_a_capture_leaves_behind
from rig import HERE, Event, Process, Rig, Skip, require
from snapshots import snapshot_equals_torchs_statistics
from watch_case import watch_estimates_kernel_time

Figures = dict[str, Any]
GPU_WORK = ("kernel", "gpu_memcpy", "gpu_memset")
CLOCK_SLACK_US = 100
RULE_OF_FAULT = {
    "clean": None,
    "log_loss": "host_sync",
    "add_one_by_one": "launch_bound",
    "send_batch": "pageable_copy",
    "send_pinned_batch": "blocking_copy",
    "project_in_fp32": "tensor_cores",
    "release_cache": "allocator_churn",
    "compute_metrics": "gpu_gaps",
    "slow_loader": "input_pipeline",
}


def of(events: list[Event], *categories: str) -> list[Event]:
    return [event for event in events if event.get("cat") in categories]


def work(rig: Rig, events: list[Event]) -> Counter[str]:
    chosen = of(events, *GPU_WORK) if rig.on_gpu else of(events, "cpu_op")
    return Counter(event["name"] for event in chosen)


def require_same(ours: Counter[str], theirs: Counter[str], what: str) -> None:
    require(theirs, f"{what}: there is nothing to compare with")
    require(ours == theirs, f"{what}: extra {dict(ours - theirs)}, missing {dict(theirs - ours)}")


def launch_delay(events: list[Event], whose: str) -> float:
    """Checks clocks and thread ids, and returns the median time from a launch to its kernel."""
    calls = {
        call["args"]["correlation"]: call for call in of(events, "cuda_runtime", "cuda_driver")
    }
    operators = of(events, "cpu_op")
    delays = []
    for kernel in of(events, "kernel"):
        call = calls.get(kernel["args"]["correlation"], {})
        require(call, f"{whose}: {kernel['name']} has no launch")
        delays.append(kernel["ts"] - call["ts"])
        require(-CLOCK_SLACK_US < delays[-1] < 5e6, f"{whose}: a kernel is {delays[-1]} us late")
        middle = call["ts"] + call["dur"] / 2
        require(
            any(
                op["tid"] == call["tid"] and 0 <= middle - op["ts"] <= op["dur"] for op in operators
            ),
            f"{whose}: the launch of {kernel['name']} is in no operator",
        )
    require(delays, f"{whose}: no kernels")
    return float(statistics.median(delays))


def profile(rig: Rig, job: Process, expression: str) -> list[Event]:
    job.ask(f"start_profiler(), {expression}, stop_profiler('torch-profiler.json')")
    return rig.spans("torch-profiler.json")


def kernels_equal_torch_profilers(rig: Rig) -> Figures:
    job = rig.start_torch()
    job.ask("train_and_copy()")
    with rig.capture(job, "kernels.tap"):
        job.ask("train_and_copy()")
    ours, theirs = rig.spans("kernels.tap"), profile(rig, job, "train_and_copy()")
    require_same(work(rig, ours), work(rig, theirs), "against torch.profiler")
    require(rig.report("kernels.tap")["dropped"] == 0, "events were dropped")
    figures: Figures = {"events": sum(work(rig, ours).values())}
    if rig.on_gpu:
        figures |= compare_kernels(ours, theirs)
        tied = sum(row["gpu_us"] or 0 for row in rig.stats("kernels.tap", "ops"))
        require(tied > 0, "no operator has GPU time")
    return figures


def compare_kernels(ours: list[Event], theirs: list[Event]) -> Figures:
    def shapes(events: list[Event]) -> Counter[str]:
        keys = ("grid", "block", "registers per thread", "shared memory")
        return Counter(str([event["args"][key] for key in keys]) for event in of(events, "kernel"))

    def total(events: list[Event]) -> float:
        return float(sum(event["dur"] for event in of(events, "kernel")))

    require_same(shapes(ours), shapes(theirs), "launch shapes")
    ratio = total(ours) / total(theirs)
    require(0.7 < ratio < 1.4, f"kernel time is {ratio:.2f} of torch.profiler's")
    return {
        "kernel_time_ratio": ratio,
        "launch_delay_us": launch_delay(ours, "gputap"),
        "profiler_launch_delay_us": launch_delay(theirs, "torch.profiler after a capture"),
    }


def devices_equal_nvidia_smis(rig: Rig) -> Figures:
    if not rig.on_gpu or not shutil.which("nvidia-smi"):
        raise Skip("needs a GPU and nvidia-smi")
    job = rig.start_torch()
    with rig.capture(job, "devices.tap"):
        has_peer = job.ask("train(1), copy_to_peer()")[1]
    copies = work(rig, rig.spans("devices.tap"))
    require(not has_peer or any("PtoP" in name for name in copies), "the peer copy is missing")
    listing = rig.run("nvidia-smi", "-L")
    devices = rig.chrome("devices.tap")["deviceProperties"]
    require(devices, "the trace has no devices")
    for device in devices:
        lines = [line for line in listing.splitlines() if device["uuid"][len("GPU") :] in line]
        require(lines, f"nvidia-smi does not list {device}")
        require("MIG" in lines[0] or device["name"] in lines[0], f"{device} is not {lines[0]}")
    return {"devices": [device["name"] for device in devices], "peer_copy_checked": has_peer}


def graph_built_before_the_attach(rig: Rig) -> Figures:
    cycles = 20 if rig.on_gpu else 2
    job = rig.start_torch()
    job.ask("build_graph(), replay_graph(1)")
    seen = []
    for _ in range(cycles):
        with rig.capture(job, "graph.tap"):
            require(job.ask("replay_graph(4)") == 4, "the graph computed something else")
        events = rig.spans("graph.tap")
        require(all("graph id" in k["args"] for k in of(events, "kernel")), "graph ids are missing")
        seen.append(work(rig, events))
    with rig.capture(job, "graph-building.tap"):
        require(job.ask("build_graph(), replay_graph(4)")[1] == 4, "a new graph is wrong")
    theirs = work(rig, profile(rig, job, "replay_graph(4)"))
    for cycle, ours in enumerate(seen):
        require_same(ours, theirs, f"cycle {cycle}")
    return {"cycles": cycles, "events_per_cycle": sum(theirs.values())}


def compiled_model(rig: Rig) -> Figures:
    if not rig.on_gpu:
        raise Skip("needs a GPU")
    job = rig.start_torch()
    job.ask("compile_model()")
    with rig.capture(job, "compiled.tap"):
        job.ask("train(5)")
    ours = work(rig, rig.spans("compiled.tap"))
    require_same(ours, work(rig, profile(rig, job, "train(5)")), "against torch.profiler")
    require(any("triton" in name for name in ours), "there is no Triton kernel")
    return {"events": sum(ours.values())}


def planted_faults_are_the_top_finding(rig: Rig) -> Figures:
    if not rig.on_gpu:
        raise Skip("needs a GPU")
    job = rig.start_torch()
    shares, wrong = {}, []
    for fault, rule in RULE_OF_FAULT.items():
        job.ask(f"plant({fault!r}, 2)")
        with rig.capture(job, f"fault-{fault}.tap"):
            job.ask(f"plant({fault!r}, 10)")
        findings = json.loads(rig.gputap("analyze", f"fault-{fault}.tap", "--json"))
        top: Event = next((row for row in findings if row["severity"] != "info"), {})
        function = "__getitem__" if fault == "slow_loader" else fault
        if top.get("rule") != rule or (rule and not (top["location"] or "").endswith(function)):
            wrong.append(f"{fault} gives {top.get('rule')} at {top.get('location')}")
        shares[fault] = top.get("share")
    require(not wrong, "; ".join(wrong))
    return {"share_of_step": shares}


def losses_are_bit_identical(rig: Rig) -> Figures:
    job = rig.start_torch()
    plain = job.ask("reset(), train(40), read_losses()")[2]
    if plain != job.ask("reset(), train(40), read_losses()")[2]:
        raise Skip("two runs without gputap already differ")
    job.ask("reset()")
    for _ in range(2):
        with rig.capture(job, "identical.tap"):
            job.ask("train(10)")
        job.ask("train(10)")
    require(job.ask("read_losses()") == plain, "the losses differ")
    return {"steps": len(plain)}


def steps_carry_their_loss(rig: Rig) -> Figures:
    job = rig.start_torch()
    for scaled in (True, False):
        trace = "loss-scaled.tap" if scaled else "loss.tap"
        job.ask(f"reset(scaled={scaled}), train(2)")
        with rig.capture(job, trace):
            job.ask("train(8)")
        ours, actual = [row["loss"] for row in rig.stats(trace, "steps")], job.ask("read_losses()")
        require(len(ours) >= 6 and None not in ours, f"{trace} has the losses {ours}")
        runs = (actual[first : first + len(ours)] for first in range(len(actual) - len(ours) + 1))
        require(
            any(all(abs(a - b) <= 1e-5 * b for a, b in zip(ours, run)) for run in runs),
            f"{trace} has the losses {ours}, and the job {actual}",
        )
    # A new job, whose first read has yet to pin its page.
    job = rig.start_torch()
    job.ask("time_steps_behind_busy_gpu()")
    with rig.capture(job, "loss-behind.tap"):
        queued, done = job.ask("time_steps_behind_busy_gpu()")
    require(not rig.on_gpu or queued < done / 2, f"the job waited {queued:.2f} s for the GPU")
    return {"queued_s": queued, "done_s": done}


def work_queued_at_the_stop_is_recorded(rig: Rig) -> Figures:
    job = rig.start_torch()
    expression = "occupy(0.5), bump()"
    job.ask(f"{expression}, synchronize()")
    with rig.capture(job, "tail.tap"):
        job.ask(expression)
    ours = work(rig, rig.spans("tail.tap"))
    require_same(ours, work(rig, profile(rig, job, f"{expression}, synchronize()")), "the tail")
    return {"events": sum(ours.values())}


def torch_profiler_keeps_working(rig: Rig) -> Figures:
    job = rig.start_torch()

    def stop_profiler(when: str) -> Counter[str]:
        job.ask("train(3), stop_profiler('torch-profiler.json')")
        events = rig.spans("torch-profiler.json")
        if rig.on_gpu:
            launch_delay(events, f"torch.profiler {when}")
        return work(rig, events)

    def require_conflict(trace: str, words: str) -> None:
        source = rig.gpu_source(trace)
        require(not rig.on_gpu or words in (source["reason"] or ""), f"{trace} says {source}")

    with rig.capture(job, "profiler-starts.tap"):
        job.ask("train(3), start_profiler()")
    first = stop_profiler("first started during a capture")
    require_conflict("profiler-starts.tap", "end early")

    job.ask("start_profiler()")
    with rig.capture(job, "profiler-running.tap"):
        pass
    second = stop_profiler("running at the attach")
    require_conflict("profiler-running.tap", "torch.profiler is using CUPTI")

    with rig.capture(job, "profiler-ran.tap"):
        job.ask("train(3)")
    was_refused = "kept CUPTI's callbacks" in (rig.gpu_source("profiler-ran.tap")["reason"] or "")
    ours = [] if was_refused else rig.spans("profiler-ran.tap")
    if rig.on_gpu and not was_refused:
        launch_delay(ours, "gputap after torch.profiler")

    untouched = work(rig, profile(rig, rig.start_torch(), "train(3)"))
    require_same(first, untouched, "torch.profiler started during a capture")
    require_same(second, untouched, "torch.profiler running at the attach")
    if not was_refused:
        require_same(work(rig, ours), untouched, "gputap after torch.profiler")
    return {"events": sum(untouched.values()), "refused_afterwards": was_refused}


def job_outlives_gputap_and_may_exit_first(rig: Rig) -> Figures:
    job = rig.start_torch()
    job.ask("start_training()")
    with rig.capture(job, "killed.tap") as recorder:
        recorder.popen.kill()
    job.ask("stop_training()")
    with rig.capture(job, "exit.tap") as recorder:
        job.ask("train(3)")
        require(job.finish() == 0, f"the job's exit failed: {job.said[-5:]}")
        recorder.finish()
    events = sum(work(rig, rig.spans("exit.tap")).values())
    require(events, "the last steps before the exit are missing")
    return {"events": events}


def native_program(rig: Rig) -> Figures:
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not rig.on_gpu or not nvcc:
        raise Skip("needs a GPU and nvcc")
    rig.run(nvcc, "-arch=native", "-cudart=static", "-o", "native", HERE / "native.cu")
    job = rig.start(rig.output / "native")
    with rig.capture(job, "native.tap"):
        require(job.ask("0") == 10240, "the program computed something else")
    expected = {
        "add_one(float*)": 10,
        "Memset (Device)": 1,
        "Memcpy HtoD (Pageable -> Device)": 1,
        "Memcpy DtoH (Device -> Pageable)": 1,
    }
    require_same(work(rig, rig.spans("native.tap")), Counter(expected), "the native program")
    require(job.finish() == 0, "the program's exit failed")
    return {"events": sum(expected.values())}


def overhead(rig: Rig) -> Figures:
    """Measured, not judged. The job is bound by its launches, the worst case for a profiler."""
    job = rig.start_torch()
    timing = f"median_step({300 if rig.on_gpu else 20})"
    plain = job.ask(f"{timing}, {timing}")[1]
    usual = job.ask("start_training(), take_longest_step(), take_longest_step()")[2]
    host, device = job.ask("memory()")
    with rig.capture(job, "scratch.tap"):
        at_attach = job.ask("take_longest_step()")
        host_during, device_during = job.ask("memory()")
    at_stop = job.ask("take_longest_step(), stop_training()")[0]
    steps = {}
    for sources in ("gpu", "gpu,torch,pystack") if rig.on_gpu else ("torch,pystack",):
        with rig.capture(job, "scratch.tap", sources):
            steps[sources] = job.ask(timing)
    dropped = rig.report("scratch.tap")["dropped"]
    steps["torch_profiler_with_stacks"] = job.ask(
        f"start_profiler(True), {timing}, stop_profiler()"
    )[1]
    return {
        "plain_step_ms": plain * 1e3,
        "step_ratio": {name: step / plain for name, step in steps.items()},
        "longest_step_ms": {"usual": usual * 1e3, "attach": at_attach * 1e3, "stop": at_stop * 1e3},
        "host_mb_added": (host_during - host) / 1e6,
        "device_mb_added": (device_during - device) / 1e6,
        "dropped": dropped,
    }


CASES: list[Callable[[Rig], Figures]] = [
    kernels_equal_torch_profilers,
    job_survives_repeated_captures,
    overhead,
    what_a_capture_leaves_behind,
    torch_profiler_keeps_working,
    watch_estimates_kernel_time,
    steps_carry_their_loss,
    graph_built_before_the_attach,
    launched_job_is_recorded_from_its_start,
    losses_are_bit_identical,
    work_queued_at_the_stop_is_recorded,
    job_outlives_gputap_and_may_exit_first,
    snapshot_equals_torchs_statistics,
    devices_equal_nvidia_smis,
    native_program,
    capture_ranges_hold_their_own_kernels,
    collectives_equal_the_jobs_own,
    diagnosis_reads_nccl_and_finds_a_stuck_kernel,
    memory_equals_torchs_totals,
    flops_equal_torchs_counter,
    gpu_metrics_equal_nvidia_smis,
    rdma_lies_within_sysfs_counts,
    health_tables_equal_nvidia_smis,
    engines_record_the_same_work,
    nvtx_range_holds_its_kernels,
    planted_faults_are_the_top_finding,
    compiled_model,
    cpu_equals_the_jobs_clock,
    tcp_equals_a_known_transfer,
]
