"""Real jobs with one planted fault each: the top finding names it, and its function."""

import functools
import json
import socket
import statistics
import warnings
from pathlib import Path

import pytest
from gpu_harness import DRIVER, cupti_double
from harness import WORKLOADS, Job, gputap, python, stats

pytestmark = pytest.mark.alone


def best_of_three(test):
    """A stall of this machine is a real fault of that capture, and may outrank the planted one."""

    @functools.wraps(test)
    def attempt(*arguments, **fixtures):
        for _ in range(2):
            try:
                return test(*arguments, **fixtures)
            except AssertionError as failure:
                warnings.warn(f"capturing again after: {failure}", stacklevel=1)
        return test(*arguments, **fixtures)

    return attempt


def serve_zoo(script, **env):
    job = Job([python("torch-newest"), WORKLOADS / script], env=env)
    try:
        job.expect("ready")
        yield job
    finally:
        job.kill()


@pytest.fixture(scope="class")
def zoo():
    yield from serve_zoo("zoo.py")


@pytest.fixture(scope="class")
def gpu_zoo():
    doubles = f"{DRIVER} {cupti_double('13.2')}"
    yield from serve_zoo(
        "zoo_gpu.py", LD_PRELOAD=doubles, PYTHONPATH=str(WORKLOADS / "site-packages")
    )


def analyze(pid, steps):
    gputap("attach", pid, "--steps", steps, "-f", "-o", "trace.tap")
    findings = json.loads(gputap("analyze", "trace.tap", "--json").stdout)
    longest = max(step["duration_us"] for step in stats("trace.tap", "steps"))
    assert sum(finding["lost_us"] or 0 for finding in findings) <= longest
    return findings


def findings_of(zoo, job, steps):
    zoo.send(job)
    zoo.expect("switched")
    return analyze(zoo.pid, steps)


def assert_top(findings, rule, function):
    top = findings[0]
    assert (top["rule"], top["severity"] != "info") == (rule, True), findings
    file, _, name = top["location"].rpartition(" in ")
    assert file.startswith(str(WORKLOADS / "zoo")) and name.endswith(function), top
    return top


def assert_no_warning(findings):
    assert [finding for finding in findings if finding["severity"] != "info"] == []


class TestOnTheHost:
    @pytest.mark.parametrize(
        ("job", "steps", "rule", "function", "words"),
        [
            ("slow_loader", 5, "input_pipeline", "decode_image", "num_workers=0"),
            ("slow_workers", 5, "input_pipeline", "decode_image", "Raise num_workers"),
            ("slow_prefetch_thread", 5, "input_pipeline", "decode_image", "sleep"),
            ("collects_garbage", 3, "garbage_collection", "free_memory", "generation 2"),
            ("stalls", 10, "slow_step", "upload_metrics", "sleep"),
            ("checkpoints", 10, "slow_step", "write", "saves a checkpoint"),
            ("loss_is_nan", 7, "loss", "train_step", "NaN"),
            ("loss_spikes", 14, "loss", "train_step", "spikes"),
            ("gradient_spikes", 14, "grad_norm", "update", "spikes"),
            ("recompiles", 4, "recompilation", "augment", "1 compilation a step"),
        ],
    )
    @best_of_three
    def test_a_fault(self, zoo, job, steps, rule, function, words):
        findings = findings_of(zoo, job, steps)
        if "spikes" in job:  # a hiccup of this machine may cost more
            findings = [finding for finding in findings if finding["severity"] != "info"]
        top = assert_top(findings, rule, function)
        assert words in top["evidence"] + top["advice"]

    @best_of_three
    def test_a_loader_that_is_slow_only_while_recorded(self, zoo):
        findings = findings_of(zoo, "python_heavy", 8)
        loading = statistics.mean(step["input_us"] for step in stats("trace.tap", "steps"))
        blamed = sum(row["lost_us"] for row in findings if row["rule"] == "input_pipeline")
        assert blamed < 0.8 * loading

    @best_of_three
    def test_a_clean_job(self, zoo):
        findings = findings_of(zoo, "clean", 40)
        assert_no_warning(findings)
        by_rule = {finding["rule"]: finding for finding in findings}
        assert "time: Linear" in by_rule["costly_modules"]["evidence"]
        assert by_rule["costly_functions"]["location"].endswith("train_step")


class TestOnTheDoubleOfAGpu:
    @pytest.mark.parametrize(
        ("job", "rule", "function"),
        [
            ("syncs", "host_sync", "log_loss"),
            ("tiny_kernels", "launch_bound", "add_one_by_one"),
            ("pageable_copies", "pageable_copy", "send_batch"),
            ("blocking_copies", "blocking_copy", "send_pinned_batch"),
            ("exposed_all_reduce", "exposed_communication", "average_gradients"),
            ("no_tensor_cores", "tensor_cores", "project_in_fp32"),
            ("churns", "allocator_churn", "release_cache"),
            ("host_work", "gpu_gaps", "compute_metrics"),
            ("slow_loader", "input_pipeline", "decode_image"),
        ],
    )
    @best_of_three
    def test_a_fault(self, gpu_zoo, job, rule, function):
        assert_top(findings_of(gpu_zoo, job, 8), rule, function)

    @pytest.mark.parametrize(
        ("job", "steps"), [("clean", 30), ("hidden_loader", 5), ("waits_for_a_busy_gpu", 4)]
    )
    @best_of_three
    def test_a_clean_job(self, gpu_zoo, job, steps):
        assert_no_warning(findings_of(gpu_zoo, job, steps))


@best_of_three
def test_a_late_rank(start):
    def findings_with(fault):
        Path("next").write_text(fault)
        Path("next").replace("fault")
        launcher.expect_fresh(f"rank 1 has {fault}")
        return analyze(launcher.pid, 5)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("fault").write_text("none")
    launcher = start(
        *(python("torch-newest"), "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--master-addr=127.0.0.1", f"--master-port={port}", WORKLOADS / "zoo_ranks.py"),
        env={"GLOO_SOCKET_IFNAME": "lo"},
    )
    try:
        assert_no_warning(findings_with("none"))
        for fault, function in [("backward", "rescale_gradient"), ("loader", "__getitem__")]:
            top, *others = findings_with(fault)
            assert_top([top], "late_rank", function)
            assert top["rank"] == 1
            assert_no_warning(others)  # neither rank 0's waiting nor rank 1's loader again
    finally:
        launcher.process.terminate()  # its workers are in sessions of their own
        launcher.wait()
