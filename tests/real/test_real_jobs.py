"""A fault is planted in a job of each popular kind, and gputap names its line."""

import ast
import os

import pytest
from harness import gputap, python, report, stats
from real_jobs import (
    JOBS,
    MODEL,
    assert_in,
    capture,
    diagnosis,
    plant,
    requests_to,
    root_cause,
    running,
    set_fault,
    shown,
    warnings_of,
)
from test_steps import free_port

PYTHON = python("transformers")


class TestTrainer:
    @pytest.fixture(scope="class")
    @classmethod
    def job(cls):
        with running(PYTHON, JOBS / "finetune.py", MODEL) as job:
            job.expect("job has")
            yield job

    @pytest.fixture(scope="class")
    @classmethod
    def healthy(cls, job):
        plant(job, "none")
        return capture(job, "healthy", "--steps", 3)

    def test_the_steps_are_those_that_it_logs(self, job, healthy):
        assert not warnings_of(healthy)
        plant(job, "none")
        logs = [ast.literal_eval(line) for line in job.lines if line.startswith("{")]
        logged = [(float(log["loss"]), float(log["grad_norm"])) for log in logs]
        steps = stats(healthy, "steps")
        assert len(steps) == 3
        for step in steps:
            assert pytest.approx((step["loss"], step["grad_norm"]), rel=1e-3) in logged

    def test_a_tokenizer_loaded_for_each_sample(self, job):
        plant(job, "tokenizer")
        top = warnings_of(capture(job, "slow", "--steps", 3))[0]
        assert top["rule"] == "input_pipeline"
        assert_in(top, "__getitem__")

    def test_a_callback_that_makes_histograms(self, job, healthy):
        plant(job, "histograms")
        assert_in(root_cause(healthy, capture(job, "slow", "--steps", 3)), "log_histograms")

    def test_a_checkpoint_in_each_step(self, job):
        plant(job, "checkpoints")
        top = warnings_of(capture(job, "slow", "--steps", 3))[0]
        # A disk can take ten times as long for one save as for the next.
        assert top["rule"] in ("checkpoint", "slow_step") and "async_save" in top["advice"]


class TestGenerate:
    ENTRY = ("--step-entry", "serve:complete")

    @pytest.fixture(scope="class")
    @classmethod
    def serve(cls):
        def record(fault, *options):
            body = {"prompt": "The profiler found that " * 12, "fault": fault}
            with requests_to(job, f"http://127.0.0.1:{port}/complete", body):
                return capture(job, fault, *options)

        port = free_port()
        with running(PYTHON, JOBS / "serve.py", MODEL, port) as job:
            yield record

    @pytest.fixture(scope="class")
    @classmethod
    def healthy(cls, serve):
        return serve("none", "--steps", 4, *cls.ENTRY)

    def test_a_request_is_a_step(self, healthy):
        assert not warnings_of(healthy)
        calls = {row["name"]: row["count"] for row in stats(healthy, "python")}
        assert calls["GenerationMixin.generate"] == len(stats(healthy, "steps")) == 4

    def test_a_tokenizer_loaded_for_each_request(self, serve, healthy):
        slow = serve("tokenizer", "--steps", 4, *self.ENTRY)
        assert_in(root_cause(healthy, slow), "load_tokenizer")

    def test_no_cache_of_keys_and_values(self, serve, healthy):
        cause = root_cause(healthy, serve("no_cache", "--steps", 4, *self.ENTRY))
        assert cause["name"] == "aten::addmm"
        assert_in(cause, "complete")


class TestCompiled:
    def test_a_counter_that_recompiles(self):
        settings = {"TORCHINDUCTOR_CACHE_DIR": "inductor", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        with running(PYTHON, JOBS / "compiled.py", TORCHINDUCTOR_VEC_ISA_OK="1", **settings) as job:
            job.expect("job has")
            healthy = capture(job, "healthy", "--steps", 20)
            assert not warnings_of(healthy)
            assert_in(shown("analyze", healthy, "-r", "costly_functions")[0], "train_step")
            plant(job, "counter")
            (top,) = warnings_of(capture(job, "slow", "--steps", 2))
        assert top["rule"] == "recompilation"
        assert_in(top, "train_step")


class Ranks:
    @pytest.fixture(scope="class")
    @classmethod
    def job(cls):
        with running(
            *(PYTHON.with_name("torchrun"), "--nproc-per-node=2", "--master-addr=127.0.0.1"),
            *(f"--master-port={free_port()}", JOBS / "ranks.py", cls.KIND),
        ) as job:
            job.expect("rank 1 has")
            yield job

    def assert_late(self, job, rank, function):
        top = warnings_of(capture(job, "slow", "--steps", 8))[0]
        assert (top["rule"], top["rank"]) == ("late_rank", rank)
        assert_in(top, function)
        found = diagnosis(job, "-d", "10s")
        assert (found["verdict"], [row["rank"] for row in found["culprits"]]) == ("slow", [rank])
        return found["culprits"][0]

    def test_ranks_step_and_their_workers_do_not(self, job):
        plant(job, "none", "rank 1")
        processes = report(capture(job, "healthy", "--steps", 8))["processes"]
        assert sorted((p["rank"], p["steps"]) for p in processes if p["rank"] is not None) == [
            (rank, steps) for rank in (0, 1) for steps in (0, 0, 8)
        ]

    def test_one_rank_unpacks_its_shard_for_each_sample(self, job):
        plant(job, "packed_shard", "rank 1")
        for _ in range(4):  # the batches that were loaded ahead
            job.expect("rank 1 has")
        self.assert_late(job, 1, "unpack")

    def test_one_rank_logs_its_samples(self, job):
        plant(job, "logging", "rank 0")
        assert_in(self.assert_late(job, 0, "log_samples"), "log_samples")

    def test_a_worker_waits_for_its_source_for_ever(self, job):
        os.mkfifo("source")
        set_fault("silent_source")
        waited = gputap("attach", job.pid, "--steps", 1000, "--timeout", "11s", status=1)
        assert "If the job hangs" in waited.stderr
        assert "'gputap diagnose' finds a hang" in waited.stderr
        found = diagnosis(job)
        (culprit,) = found["culprits"]
        assert (found["verdict"], culprit["rank"], culprit["cause"]) == ("hang", 1, "loader")
        assert_in(culprit, "download")


class TestDdp(Ranks):
    KIND = "ddp"


class TestFsdp(Ranks):
    KIND = "fsdp"


class TestVllm:
    @pytest.fixture(scope="class")
    @classmethod
    def serve(cls):
        def record(fault):
            body = {"prompt": "The profiler found that", "max_tokens": 8, "ignore_eos": True}
            body["vllm_xargs"] = {"fault": fault}
            with requests_to(job, f"http://127.0.0.1:{port}/v1/completions", body):
                return capture(job, fault, "--steps", 20)

        port = free_port()
        with running(
            *(python("vllm"), "-m", "vllm.entrypoints.openai.api_server", f"--model={MODEL}"),
            *("--host=127.0.0.1", f"--port={port}"),
            *("--enforce-eager", "--max-model-len=128", "--dtype=float32"),
            "--logits-processors=word_filter:WordFilter",
            PYTHONPATH=str(JOBS),
            VLLM_CPU_KVCACHE_SPACE="1",
            VLLM_CPU_OMP_THREADS_BIND="nobind",
            VLLM_HOST_IP="127.0.0.1",
            VLLM_NO_USAGE_STATS="1",
            TORCHDYNAMO_DISABLE="1",
        ) as job:
            yield record

    @pytest.fixture(scope="class")
    @classmethod
    def healthy(cls, serve):
        return serve("none")

    def test_steps_have_their_batches(self, healthy):
        assert not warnings_of(healthy)
        batches = {
            (step["requests"], step["tokens"]) for step in shown("stats", healthy, "-r", "steps")
        }
        assert {(1, 1), (1, 5)} <= batches

    def test_a_slow_logits_processor(self, serve, healthy):
        assert_in(root_cause(healthy, serve("word_filter")), "ban_words")
