"""The comm source on real gloo jobs of several ranks."""

import json
import statistics
import subprocess
from collections import Counter, defaultdict

import gpu_harness
import pytest
from capturing import ask, recording, source
from harness import WORKLOADS, gputap, needs_root, python, query_rows, report, stats, torches
from kineto import pick

DELAY = 0.3  # in 8 steps, more than a busy host holds up any other rank


def start_ranks(start, torch, world, prefixes=None, interface="lo"):
    jobs = [
        start(
            *(prefixes[rank] if prefixes else ()),
            *(python(torch), WORKLOADS / "collectives.py", rank, world),
            env={"GLOO_SOCKET_IFNAME": interface},
        )
        for rank in range(world)
    ]
    for job in jobs:
        job.expect("ready")
    return jobs


def ask_all(jobs, expression):
    for job in jobs:
        job.send(expression)
    return [json.loads(job.expect("=")) for job in jobs]


def record(jobs, output="trace.tap", sources="comm"):
    return recording(",".join(str(job.pid) for job in jobs), "-t", sources, output=output)


def rules(trace):
    return {row["rule"]: row for row in report(trace)["findings"]}


def check_one_of_each(jobs, sources):
    world, half = len(jobs), len(jobs) // 2
    with record(jobs, sources=sources):
        numbers = ask_all(jobs, "one_of_each()")
        ask_all(jobs, "in_a_new_group() or in_a_new_group()")
    assert source("comm")["status"] == "recorded"
    assert "process_groups" not in {row["name"] for row in stats("trace.tap", "python")}
    calls = stats("trace.tap", "collective_calls")
    for rank in range(world):
        own = [call for call in calls if call["rank"] == rank]
        assert Counter(pick(own[:-2], "name", "dtype", "bytes", "group_size")) == Counter(
            [
                ("all_reduce", "fp64", 8000, world),
                ("broadcast", "int64", 240, world),
                ("reduce", "fp32", 280, world),
                ("all_gather", "fp32", 200 * world, world),
                ("gather", "fp32", 44 * world, world),
                ("scatter", "fp32", 52 * world, world),
                ("all_to_all", "fp32", 32 * world, world),
                ("barrier", None, 0, world),
                ("all_reduce", "fp16", 1000, half),
                ("recv" if rank % 2 else "send", "fp32", 36, world),
                *(("all_reduce", "fp32", 4 * n, world) for n in (2001, 2003, 2004, 2006)),
                *(("all_reduce", "fp32", 4 * n, half) for n in (2002, 2005)),
            ]
        )
        assert pick(own[-2:], "bytes", "group_size") == [(308, world)] * 2
        assert own[-2]["group"] != own[-1]["group"]
        assert own[0]["sequence"] == numbers[rank]
        assert [call["peer"] for call in own if call["peer"] is not None] == [rank ^ 1]
        assert all(call["backend"] == "gloo" and call["duration_us"] for call in own)
    collectives = defaultdict(list)
    for call in calls:
        collectives[call["id"]].append(call)
    for parts in collectives.values():
        assert len(parts) == (2 if parts[0]["peer"] is not None else parts[0]["group_size"])
        assert len(set(pick(parts, "bytes", "dtype"))) == 1
    return calls


@pytest.mark.parametrize("torch", torches("torch-newest"))
def test_two_ranks_with_every_other_source_of_the_observer(start, torch):
    jobs = start_ranks(start, torch, 2)
    calls = check_one_of_each(jobs, "torch,pystack,shapes,comm")

    gputap("export", "trace.tap", "--format", "chrome", "-o", "exported.json")
    fields = ("rank", "name", "group", "sequence", "bytes", "duration_us", "wait_us")
    assert pick(stats("exported.json", "collective_calls"), *fields) == pick(calls, *fields)
    count = "select count(*) n from events where kind = 'collective'"
    assert query_rows("trace.tap", count) == [{"n": len(calls)}]
    without = gputap("query", "trace.tap", count, "--json", "--without", "comm")
    assert json.loads(without.stdout) == [{"n": 0}]


@pytest.fixture
def network(start):
    """Four network namespaces, whose `wire`s meet at a bridge in a fifth. Gives their prefixes."""

    def namespace():
        holder = start("unshare", "--net", "sh", "-c", "echo ready; exec cat")
        holder.expect("ready")
        return holder.pid, ["nsenter", "--net", "--target", str(holder.pid)]

    def configure(inside, *lines):
        subprocess.run(
            [*inside, "ip", "-batch", "-"], input="\n".join(lines), text=True, check=True
        )

    _, switch = namespace()
    configure(switch, "link add bridge0 up type bridge")
    prefixes = []
    for rank in range(4):
        pid, inside = namespace()
        configure(
            switch,
            f"link add port{rank} type veth peer name wire netns {pid}",
            f"link set port{rank} master bridge0 up",
        )
        configure(inside, f"address add 10.0.0.{rank + 1}/24 dev wire", "link set wire up")
        configure(inside, "link set lo up")
        prefixes.append(inside)
    return prefixes


def check_late_rank(jobs):
    with record(jobs, "late.tap", "torch,comm"):
        arrivals = ask_all(jobs, f"train(8, late_rank=1, delay={DELAY})")
    calls = [call for call in stats("late.tap", "collective_calls") if call["bytes"] == 12]
    for rank in (0, 2, 3):
        waits = [call["wait_us"] for call in calls if call["rank"] == rank]
        truth = [late - own for late, own in zip(arrivals[1], arrivals[rank], strict=True)]
        errors = [abs(wait - true) for wait, true in zip(waits, truth, strict=True)]
        assert statistics.median(errors) < 12_000
    ranks = stats("late.tap", "collective_ranks")
    assert ranks[0]["rank"] == 1 and ranks[0]["kept_waiting_us"] > 0.7 * 8 * DELAY * 1e6
    summary = stats("late.tap", "collectives")
    assert pick(summary[:1], "ranks", "bytes", "count", "last_rank") == [("0-3", 12, 8, 1)]
    for field in ("total_us", "wait_us", "transfer_us"):
        by_kind = sum(row[field] * row["group_size"] for row in summary)
        assert by_kind == pytest.approx(sum(row[field] for row in ranks), abs=1)
    found = rules("late.tap")
    assert found["late_rank"]["rank"] == 1 and "came last" in found["late_rank"]["evidence"]
    assert "slow_transfer" not in found


def check_slow_link(jobs, inside):
    megabytes_a_second = 2
    shape = f"tc qdisc add dev wire root tbf rate {megabytes_a_second}mbps burst 16k limit 4m"
    subprocess.run([*inside, *shape.split()], check=True)
    with record(jobs, "slow.tap", "torch,comm"):
        ask_all(jobs, "train(7)")
    slow = next(row for row in stats("slow.tap", "collectives") if row["ranks"] == "2-3")
    assert 0.6 < slow["busbw_gb_per_s"] * 1000 / megabytes_a_second < 1.05
    found = rules("slow.tap")
    assert found["slow_transfer"]["ranks"] == "2-3"
    assert found["slow_transfer"]["severity"] != "info"
    assert next(iter(found)) == "slow_transfer" and "late_rank" not in found
    alone = json.loads(gputap("analyze", "slow.tap", "--without", "torch", "--json").stdout)
    assert ("slow_transfer", "warning", None) in pick(alone, "rule", "severity", "lost_us")


@needs_root
def test_four_ranks_with_a_late_one_and_then_a_slow_link(start, network):
    jobs = start_ranks(start, "torch-oldest", 4, network, "wire")
    check_one_of_each(jobs, "comm,pystack")
    check_late_rank(jobs)
    check_slow_link(jobs, network[3])


def test_kernels_are_the_work_of_the_calls_that_launch_them(start):
    job = gpu_harness.start_on_gpu(
        start,
        "12.1",
        interpreter="torch-oldest",
        workload="fake_gpu_collectives.py",
        env={"GLOO_SOCKET_IFNAME": "lo"},
    )
    with gpu_harness.capture(job, "gpu,comm"):
        gpu_harness.ask(job, "communicate()")
    fields = ("name", "group", "group_size", "sequence", "dtype", "bytes", "duration_us")
    assert pick(stats("gpu.tap", "collective_calls"), *fields) == [
        ("all_to_all", "0", 1, 41, "fp32", 400, 700),
        ("all_to_all", "0", 1, 42, "fp32", 400, 700),
        ("all_reduce", "tp:0", 4, None, "fp16", 128, 30),
        ("broadcast", None, None, None, None, None, 10),
    ]


@pytest.mark.parametrize("has_stand_in", [False, True])
def test_a_program_that_calls_nccl_itself(start, has_stand_in):
    libraries = [gpu_harness.DRIVER, gpu_harness.cupti_double("13.0")]
    if has_stand_in:  # whose calls must not be taken to the real one
        stand_in = 'int ncclReduce(void) { return puts("stood in") < 0; }'
        build = ["cc", "-shared", "-fPIC", "-include", "stdio.h", "-xc", "-", "-o", "other.so"]
        subprocess.run(build, input=stand_in, text=True, check=True)
        libraries.append("./other.so")
    job = start(gpu_harness.DOUBLES / "nccl_job", env={"LD_PRELOAD": " ".join(map(str, libraries))})
    job.expect("ready")
    expected = [
        ("all_reduce", "fp32", 400, 100),
        ("reduce_scatter", "bf16", 800, 100),
        ("broadcast", "int64", 800, 100),
        ("broadcast", "int32", 400, 100),
        *([] if has_stand_in else [("reduce", "fp64", 800, 100)]),
        ("all_to_all", "fp8_e4m3", 400, 100),
        ("all_gather", "fp16", 800, 200),
        ("recv", "int32", 400, 200),
        ("send", "uint8", 100, 200),
    ]
    for _ in range(2):  # before the loader has bound its imports, and after
        with gpu_harness.capture(job, "gpu,comm"):
            ask(job, "go")
        calls = stats("gpu.tap", "collective_calls")
        assert sorted(pick(calls, "name", "dtype", "bytes", "duration_us")) == sorted(expected)
        assert source("comm", "gpu.tap")["status"] == "recorded"
        ask(job, "go")
    assert job.lines.count("stood in") == 4 * has_stand_in
