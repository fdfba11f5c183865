"""attach --slower-than: what it keeps, and what the other commands make of the time left out."""

import json

import pytest
from capturing import recording
from gpu_harness import DRIVER, cupti_double, start_gpu_job
from harness import WORKLOADS, gputap, python, report, stats

ENTRY = ("--step-entry", "__main__:generate")


def start_server(start):
    job = start(python("3.12"), WORKLOADS / "uneven_server.py")
    job.expect("answered")
    return job


def summary_of_a_few_steps(start, threshold):
    job = start_server(start)
    with recording(job.pid, "--slower-than", threshold, *ENTRY) as recorder:
        for _ in range(6):
            job.expect_fresh("answered")
    return recorder.summary


def counts(table):
    return {row["name"]: row["count"] for row in stats("trace.tap", table)}


def test_a_servers_slow_requests_are_kept_with_their_gpu_work(start):
    job = start_gpu_job(start, DRIVER, cupti_double("13.0"), workload="uneven_gpu_server.py")
    options = ("--slower-than", "280ms", "--steps", 3, "-t", "gpu,pystack,cpu")
    done = gputap("attach", job.pid, *options, *ENTRY, "-o", "trace.tap")
    assert "slow ones kept" in done.stderr
    assert "Kept the first 3 slower than 280 ms, and a normal one" in done.stdout
    assert "Root cause  function sort_cache" in done.stdout

    steps = stats("trace.tap", "steps")
    assert sorted(step["duration_us"] > 280_000 for step in steps) == [False, True, True, True]
    assert counts("python")["generate"] == 4
    assert counts("kernels") == {"decode_kernel": 12, "sort_kernel": counts("python")["sort_cache"]}

    summary = report("trace.tap")
    kept = sum(step["duration_us"] for step in steps)
    assert summary["duration_us"] == pytest.approx(kept)
    assert summary["dropped"] == 0
    # A sort is a step's last work, so only what follows a normal step can be idle time.
    (device,) = summary["devices"]
    assert device["busy_us"] + device["idle_us"] <= kept - 2 * 280_000
    assert sum(row["total_us"] for row in summary["idle"]) == pytest.approx(device["idle_us"])

    assert json.loads(gputap("diff", "trace.tap", "--json").stdout)[0]["name"] == "sort_cache"


def test_when_no_step_is_slow_it_says_so_and_keeps_one(start):
    summary = summary_of_a_few_steps(start, "1m")
    assert "None was slower than" in summary
    assert "the slowest" in summary
    assert len(stats("trace.tap", "steps")) == counts("python")["generate"] == 1


def test_when_every_step_is_slow_there_is_nothing_to_compare(start):
    assert "saw no normal one to compare" in summary_of_a_few_steps(start, "1ms")
    assert len(stats("trace.tap", "steps")) == counts("python")["generate"]


def test_a_job_without_steps_is_a_failure(start):
    options = ("--slower-than", "1ms", "-d", "200ms")
    assert "--step-entry" in gputap("attach", start_server(start).pid, *options, status=1).stderr


@pytest.mark.parametrize(
    "options", ["--skip 1", "--steps 1001", "--engine torch", "-t all", "--slower-than soon"]
)
def test_options_that_cannot_go_with_it_are_refused(start, options):
    gputap("attach", start("sleep", "600").pid, "--slower-than", "1", *options.split(), status=2)
