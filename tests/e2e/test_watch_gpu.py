"""The watch's bursts, on the doubles of libcuda and libcupti.

A scene spends its time waiting for bursts, so all are played at once, and the tests judge them."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
from gpu_harness import (
    DOUBLES,
    DRIVER,
    ask,
    assert_cupti_left_alone,
    capture,
    cupti_double,
    start_gpu_job,
)
from harness import (
    BUILD,
    PYTHONS,
    ROOT,
    Job,
    gputap,
    needs_root,
    query_rows,
    report,
    stats,
    wait_until,
)
from loading import own_cgroup
from watching import folded, share, watching

ALONE = ("--no-ebpf", "--rate", 1, "--triggers", "none")
INTACT = {"kernels": ["theirs"], "on_this_thread": True}


def gpu_source(store):
    return next((row for row in report(store)["sources"] if row["name"] == "gpu_samples"), {})


class Stage:
    """A job and the store of its watch."""

    def __init__(self, folder, cleanup):
        self.folder, self.store, self.cleanup = folder, folder / "store", cleanup

    def start(self, release="13.0", interpreter="3.12", **env):
        def start_job(*command, **options):
            job = Job(command, cwd=self.folder, **options)
            self.cleanup.callback(job.kill)
            return job

        libraries, workload = [DRIVER, cupti_double(release)], "fake_gpu_loop.py"
        if interpreter.startswith("torch"):
            libraries.append(DOUBLES / "libkineto_sees_gpu.so")
            workload, env["KINETO_LOG_LEVEL"] = "fake_gpu_training.py", "5"
        options = {"interpreter": interpreter, "workload": workload, "env": env}
        self.job = start_gpu_job(start_job, *libraries, **options)

    def ask(self, expression):
        return ask(self.job, expression)

    def run(self, step):
        self.ask(f"use_devices(0), run({step})")

    def watch(self, percent=100):
        return watching(self.job.pid, "--overhead", percent, *ALONE, store=self.store)

    def await_bursts(self, count):
        """Until so many more have begun. Returns the job's totals at that moment."""
        return self.ask(f"await_sessions({count})")

    def query(self, sql):
        return query_rows(self.store, sql)

    def spans(self, names):
        """When such sources were observed, in seconds since 1970."""
        summary = report(self.store)
        zero = summary["from_us"] - summary["start_us"]
        sql = f"select * from events where kind = 'observed' and name glob '{names}'"
        rows = self.query(sql + " order by start_us")
        return [((zero + row["start_us"]) / 1e6, (zero + row["end_us"]) / 1e6) for row in rows]

    def observed(self):
        return sum(end - start for start, end in self.spans("gpu_samples"))

    def stretches(self):
        """A watch that is starved for over a second counts as off meanwhile."""
        found = []
        for start, end in self.spans("*"):
            if not found or start > found[-1][1] + 1:
                found.append([start, end])
            found[-1][1] = max(found[-1][1], end)
        return found

    def watched(self):
        """From first to last."""
        stretches = self.stretches()
        return stretches[-1][1] - stretches[0][0]

    def samples(self):
        streams = "select track from tracks where type = 'stream'"
        return self.query(f"select * from other_events where track in ({streams})")

    def stacks(self):
        return folded(self.store, "--measure", "gpu")

    def source(self):
        return gpu_source(self.store)

    def await_cupti_left_alone(self):
        """A watch does not wait long for the probe to end its last burst."""
        in_use = ("subscribed", "kinds", "buffers", "thread_ids")
        wait_until(lambda: not any(map(self.ask("cupti_state()").get, in_use)), "CUPTI's release")
        assert_cupti_left_alone(self.job)

    def refusal(self):
        """What a watch of its own says of the job as it is."""

        def attempt():
            store = self.folder / f"refusal-{time.time_ns()}"
            with watching(self.job.pid, *ALONE, store=store):
                time.sleep(1)
            reason = gpu_source(store).get("reason") or ""
            return ("CUDA" in reason or "CUPTI" in reason) and reason

        return wait_until(attempt, "the probe's answer")


def steady(stage, step, bursts):
    """Returns each burst's start, end and true kernel time, as a starved job leaves gaps."""
    stage.start()
    stage.ask("note_busy_times()")
    stage.run(step)
    with stage.watch():
        stage.await_bursts(1 + bursts)
    stage.await_cupti_left_alone()
    stage.ask("run(idle), await_whole_step()")
    busy = [(start / 1e9, end / 1e9) for start, end in stage.ask("state['busy']")]
    return [
        (start, end, sum(max(0, min(end, to) - max(start, since)) for since, to in busy))
        for start, end in stage.spans("gpu_samples")
    ]


def true_load(stage, bursts):
    """Each burst stands for the time half-way to its neighbours."""
    total = 0
    for first, last in stage.stretches():
        own = [burst for burst in bursts if first <= burst[0] < last]
        edges = [first, *((one[1] + other[0]) / 2 for one, other in pairwise(own)), last]
        for (start, end, busy), (since, to) in zip(own, pairwise(edges)):
            total += busy / (end - start) * (to - since)
    return total / stage.watched()


def costly(stage, variable, cost, bursts):
    stage.start(**{variable: str(cost)})
    stage.run("many_launches")
    with stage.watch(8):
        first = stage.await_bursts(3)  # CUPTI's first session only sets it up
        last = stage.await_bursts(bursts)
    return (last["cost"] - first["cost"]) / (last["time"] - first["time"])


def one_python(stage, interpreter):
    stage.start("12.0", interpreter)
    stage.run("注意力_é_𐐷")
    with stage.watch():
        stage.await_bursts(4)


def late_and_attached(stage):
    stage.start()
    before = stage.refusal()
    with stage.watch():
        time.sleep(1)  # for a first attempt, though none is needed
        untouched = stage.ask("truth()")["sessions"]
        stage.run("half_busy")
        stage.await_bursts(3)
        trace = stage.folder / "attached.tap"
        with capture(stage.job, trace=trace):
            stage.ask("await_whole_step()")
        stage.ask("run(long_kernels)")
        stage.await_bursts(4)
    return before, untouched, trace


def with_torch(stage, interpreter, release):
    stage.start(release, interpreter)
    stage.run("two_losses")
    with stage.watch() as watch:
        stage.await_bursts(4)
        stage.ask("run(given_gradient)")
        stage.await_bursts(3)
        stage.ask("run(idle), await_whole_step()")
        stage.await_bursts(1)
        stage.ask("(profiler := Profiler())")
        stage.ask("launch('theirs')")
        theirs = stage.ask("profiler.stop()")
        afterwards = None
        if interpreter == "torch-oldest":
            afterwards = watch.expect("kept CUPTI's callbacks")
        else:
            stage.await_bursts(2)
    stage.ask("(profiler := Profiler())")
    refusal = stage.refusal()
    stage.ask("profiler.stop()")
    assert_cupti_left_alone(stage.job, subscribed=interpreter == "torch-oldest")
    return refusal, theirs, afterwards


def killed(stage):
    stage.start()
    stage.run("half_busy")
    with stage.watch() as watch:
        stage.await_bursts(3)
        watch.process.kill()
        watch.process.wait()
    stage.await_cupti_left_alone()


def short_of_memory(stage):
    stage.start()
    stage.run("half_busy")
    with own_cgroup("memory") as group, stage.watch():
        stage.await_bursts(2)
        (group / "cgroup.procs").write_text(str(stage.job.pid))
        limit = next(group.glob("memory.limit_in_bytes"), group / "memory.max")
        limit.write_text(str(400 << 20))
        command = ("report", stage.store, "--json")
        wait_until(lambda: "memory is available" in gputap(*command, status=None).stdout)
        assert not stage.ask("cupti_state()")["subscribed"]
        limit.write_text(str(4000 << 20))
        stage.await_bursts(1)


def without_budget(stage):
    stage.start()
    stage.run("half_busy")
    with stage.watch(0):
        time.sleep(3)
    return stage.ask("truth()")["sessions"]


def on_fragile_cupti(stage):
    stage.start(FAKE_CUPTI_VERSION="130000")
    stage.run("half_busy")
    return stage.refusal(), stage.ask("truth()")["sessions"]


SCENES = {
    "fragile": (on_fragile_cupti,),
    "no budget": (without_budget,),
    "torch-oldest": (with_torch, "torch-oldest", "12.1"),
    "torch-newest": (with_torch, "torch-newest", "13.2"),
    "half_busy": (steady, "half_busy", 7),
    "gpu_bound": (steady, "gpu_bound", 6),
    "launch cost": (costly, "FAKE_CUPTI_LAUNCH_COST", 80_000, 6),
    "switch cost": (costly, "FAKE_CUPTI_SWITCH_COST", 50_000_000, 6),
    "late": (late_and_attached,),
    "killed": (killed,),
    "short of memory": (short_of_memory,),
    **{version: (one_python, version) for version in PYTHONS},
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    def play(folder, scene, *arguments):
        with contextlib.ExitStack() as cleanup:
            stage = Stage(folder, cleanup)
            return stage, scene(stage, *arguments)

    with ThreadPoolExecutor(len(SCENES)) as threads:
        plays = {
            name: threads.submit(play, tmp_path_factory.mktemp("scene"), *scene)
            for name, scene in SCENES.items()
        }
        yield lambda name: plays[name].result()


def functions(stack):
    return [frame.split(" (")[0] for frame in stack]


@pytest.mark.parametrize("step", ["half_busy", "gpu_bound"])
def test_shares_and_scaled_totals_equal_the_truth(played, step):
    stage, bursts = played(step)
    stacks = stage.stacks()
    for function, true_share in [("attention", 0.6), ("feed_forward", 0.3), ("replay_graph", 0.1)]:
        assert share(stacks, function) == pytest.approx(true_share, abs=0.08)
    assert {tuple(functions(stack)[-4:]) for stack in stacks} == {
        ("model", "attention", "enqueue", "flash_kernel(float*)"),
        ("model", "feed_forward", "enqueue", "gemm_kernel"),
        ("model", "replay_graph", "enqueue", "graph_node_kernel"),
    }
    seconds = stage.watched()
    assert stage.observed() < 0.7 * seconds
    load = sum(stacks.values()) / 1e6 / seconds
    assert load == pytest.approx(true_load(stage, bursts), rel=0.05)


def test_gpu_check_accepts_the_estimate_and_rejects_spoiled_ones(played, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts" / "gpu_check")
    from rig import Failure, Rig
    from watch_case import compare_loads, loads

    stage, bursts = played("gpu_bound")
    load = true_load(stage, bursts)
    ours = loads(Rig(BUILD, stage.folder, "cuda", time.monotonic() + 600), "store")
    shares = {"flash_kernel(float*)": 0.6, "gemm_kernel": 0.3, "graph_node_kernel": 0.1}
    theirs = {name: load * part for name, part in shares.items()}
    compare_loads(ours, theirs, "train_step")
    for spoiled, function, complaint in [
        ({**theirs, "gemm_kernel": 3}, "train_step", "total is off"),
        ({"gemm_kernel": load}, "train_step", "shares are off"),
        (theirs, "attention", "stacks are missing"),
    ]:
        with pytest.raises(Failure, match=complaint):
            compare_loads(ours, spoiled, function)


def test_no_kernel_is_missed_behind_a_long_queue(played):
    stage, bursts = played("gpu_bound")
    samples = stage.samples()
    kernel_time = sum(sample["value"] for sample in samples) / 1e9
    assert kernel_time == pytest.approx(sum(busy for *_, busy in bursts), rel=0.01)
    cells = {}
    for sample in samples:
        cells[sample["start_us"]] = cells.get(sample["start_us"], 0) + sample["value"]
    assert max(cells.values()) <= 20.1e6
    assert len(samples) < 40 * stage.watched()
    assert stage.source()["status"] == "recorded" and not report(stage.store)["dropped"]


@pytest.mark.parametrize("scene", ["launch cost", "switch cost"])
def test_budget_is_held(played, scene):
    stage, spent = played(scene)
    assert 0 < spent < 0.08 * 1.6  # six random pauses; without a budget it is 0.2
    assert share(stage.stacks(), "tiny_kernel") == 1


@pytest.mark.parametrize("version", PYTHONS)
def test_frames_have_their_names_and_lines(played, version):
    [stack] = played(version)[0].stacks()
    assert functions(stack)[-4:] == ["train_step", "注意力_é_𐐷", "enqueue", "kernel_from_afar"]
    file, line = stack[-3].split(" (")[1].rstrip(")").split(":")
    assert "kernel_from_afar" in Path(file).read_text().splitlines()[int(line) - 1]


def test_cuda_is_awaited_and_an_attach_takes_over_a_burst(played):
    stage, (before, untouched, trace) = played("late")
    assert "has not used CUDA" in before
    assert untouched == 0
    assert "gemm_kernel" in [row["name"] for row in stats(trace, "kernels")]
    assert share(stage.stacks(), "long_kernel") > 0
    assert max(sample["value"] for sample in stage.samples()) <= 20.1e6


def test_probe_gives_cupti_up_when_the_watch_is_killed(played):
    played("killed")


@pytest.mark.parametrize("interpreter", ["torch-oldest", "torch-newest"])
def test_backward_kernels_stand_under_the_line_that_called_backward(played, interpreter):
    stacks = played(interpreter)[0].stacks()
    for kernel, caller in [
        ("generator_backward_kernel", "train_generator"),
        ("critic_backward_kernel", "train_critic"),
        ("stage_backward_kernel", "given_gradient"),
    ]:
        own = {stack: weight for stack, weight in stacks.items() if stack[-1] == kernel}
        assert all(stack[-2] == "[backward pass]" for stack in own)
        assert share(own, caller) > (0.8 if caller != "given_gradient" else 0)
    forward = [stack for stack in stacks if stack[-1] == "stage_forward_kernel"]
    assert forward and all("given_gradient" in functions(stack) for stack in forward)


@pytest.mark.parametrize("interpreter", ["torch-oldest", "torch-newest"])
def test_profiler_takes_over_a_burst(played, interpreter):
    _, (refusal, theirs, _) = played(interpreter)
    assert "is using CUPTI" in refusal and "once it has finished" in refusal
    assert theirs == INTACT


def test_bursts_resume_after_a_profiler_unless_it_has_kept_the_callbacks(played):
    assert played("torch-newest")[0].source()["status"] == "recorded"
    _, (_, _, afterwards) = played("torch-oldest")
    assert "no kernels of process" in afterwards and "--engine torch" in afterwards


def test_cupti_that_can_deadlock_at_a_switch_is_never_switched(played):
    _, (refusal, sessions) = played("fragile")
    assert "upgrade CUPTI to 13.0 Update 1" in refusal and sessions == 0


def test_no_budget_leaves_cupti_untouched(played):
    stage, sessions = played("no budget")
    assert (sessions, stage.source()["status"]) == (0, "off")


@needs_root
def test_bursts_wait_while_the_job_is_short_of_memory(played):
    played("short of memory")
