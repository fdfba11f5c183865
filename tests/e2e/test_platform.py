"""Whole captures, small enough for the emulated machines of scripts/test-vm."""

import pytest
from harness import gputap, python, report, stats
from launching import profile

JOB = """
import torch

def train_step():
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()

model, batch = torch.nn.Linear(4, 4), torch.ones(2, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0)
train_step()
print("ready", model(batch).square().mean().item())
while True:
    train_step()
"""


def test_records_operators_calls_and_steps(start):
    job = start(python("torch-system"), "-c", JOB)
    loss = float(job.expect("ready"))
    gputap("attach", job.pid, "--steps", 3, "-o", "job.tap")
    counts = {row["name"]: row["count"] for row in stats("job.tap", "ops")}
    assert counts["aten::addmm"] == counts["AddmmBackward0"] == 3
    assert "train_step" in {row["name"] for row in stats("job.tap", "python")}
    assert [row["loss"] for row in stats("job.tap", "steps")] == [pytest.approx(loss)] * 3

    gputap("attach", job.pid, "--steps", 3, "-t", "all", "-o", "all.tap")
    flops = {row["name"]: row["flops"] for row in stats("all.tap", "ops")}
    assert flops["aten::addmm"] == 3 * 2 * (2 * 4 * 4)
    recorded = {row["name"] for row in report("all.tap")["sources"] if row["status"] == "recorded"}
    assert recorded >= {"memory", "comm", "cpu"}
    assert stats("all.tap", "memory_holders")
    assert job.process.poll() is None


def test_a_launch_records_blocks_and_waits():
    job = "import time\ndef hold(): return bytearray(5_000_000)\nkept = hold(); time.sleep(0.01)"
    trace = profile("-t", "osrt", "--heap-memory-usage", python("3.12"), "-S", "-c", job).trace
    largest = stats(trace, "heap")[0]
    assert largest["at_peak_bytes"] == 5_000_001
    assert "<string>:2 in hold" in largest["stack"]
    assert "sleep" in {row["reason"] for row in stats(trace, "suspended")}
