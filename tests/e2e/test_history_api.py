"""The History API, on stores whose every figure is known. Times are microseconds."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import tap_spec
from harness import BUILD, gputap, wait_until
from serving import Server
from test_history_reading import FAULT, FORWARD, HOUR, KERNEL, SECOND, START, TOKENIZE, add_incident
from test_saved_page import answers
from traces import GEMM, Trace, training
from watching import watching

CELL = 20_000
MINUTE = 60 * SECOND
BEGAN = START - 5 * SECOND
WORKER = f"100-{BEGAN // 1000}"


@pytest.fixture(autouse=True)
def store(in_scratch_folder, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("GPUTAP_DCGM", "off")
    Path("store/segments").mkdir(parents=True)
    Path("store/gputap-store").write_text("1\n")


class Segment:
    """Its clock starts at 0. The process is WORKER unless told otherwise."""

    def __init__(self, start=START, length=10 * SECOND, pid=100, began=BEGAN):
        self.trace, self.start = Trace(), start
        self.trace.anchor(0, start)
        self.trace.window(0, length)
        self.process = self.trace.process(pid, 3, began=began * 1000, role="worker", job="gpt")
        self.own = self.process.steps()

    def observe(self, source, start, end):
        self.own.add("observed", source, start, end)

    def run(self, start, end, stack=FORWARD, thread=100, period=CELL):
        track = self.process.thread(thread)
        for time in range(start + period, end + 1, period):
            track.add("sample", "", time, time, value=period * 1000, stack=stack)

    def write(self):
        return self.trace.write(f"store/segments/{self.start // 1000:013}.tap")


def write_busy(start=START, seconds=10, stack=FORWARD, period=100_000, **process):
    segment = Segment(start, seconds * SECOND, **process)
    segment.observe("cpu_samples", 0, seconds * SECOND)
    segment.run(-period // 2, seconds * SECOND, stack, period=period)
    return segment.write()


def ask(server, route, status=200, **parameters):
    query = "&".join(
        f"{name}={value}" for name, value in ({"process": WORKER} | parameters).items()
    )
    return server.get(f"history/{route}?{query}", status=status)


def totals(flame, field="total_us"):
    return {row["name"]: row[field] for row in flame["rows"]}


def test_an_empty_store_fills_and_empties(start):
    server = Server(start, "store")
    status = server.get("status")
    assert (status["state"], status["history"]) == ("ready", True)
    empty = server.get("history")
    assert empty == {"host": None, "from_us": None, "to_us": None, "is_live": False} | {
        name: [] for name in ("processes", "incidents", "unreadable")
    }
    assert "no process yet" in server.get("summary", status=404)["error"]

    first = write_busy()
    assert ask(server, "flame")["samples"] == 100
    assert server.get("summary")["events"] == 101
    second = write_busy(START + HOUR)
    assert ask(server, "flame")["samples"] == 200
    assert server.get("history")["processes"][0]["to_us"] == START + HOUR + 10 * SECOND
    assert sum(map(bool, ask(server, "heat", columns=20)["cpu"]["cells"])) == 2

    first.unlink()
    assert ask(server, "heat", from_us=START, columns=20)["cpu"]["cells"][0] is None
    assert server.get("history")["from_us"] == START + HOUR
    second.unlink()
    assert server.get("history") == empty
    assert "no longer" in ask(server, "heat", 404)["error"]


def test_lists_each_process_once(start):
    write_busy()
    write_busy(START + MINUTE, began=START + MINUTE)  # another with that PID
    restarted = Segment(START + HOUR, began=BEGAN + 10_000)
    restarted.observe("steps", 0, SECOND)
    restarted.process.source("gpu_samples", "unavailable", 'no "GPU"')
    restarted.write()
    history = Server(start, "store").get("history")
    assert (history["host"], history["is_live"]) == ("node-a", False)
    worker, other = history["processes"]
    assert worker == {
        **{"id": WORKER, "pid": 100, "rank": 3, "role": "worker", "job": "gpt", "pod": None},
        **{"command": "python train.py", "from_us": START, "to_us": START + HOUR + SECOND},
        "is_live": False,
        "sources": [{"name": "gpu_samples", "status": "unavailable", "reason": 'no "GPU"'}],
    }
    assert other["id"] == f"100-{(START + MINUTE) // 1000}"


def test_heat_tells_busy_from_idle_from_unobserved(start):
    segment = Segment(length=5 * SECOND)
    segment.observe("cpu_samples", 510_000, 3 * SECOND)
    segment.run(497_000, 2 * SECOND + CELL)  # out of step with the cells, and with the observing
    segment.run(1_503_000, 1_703_000, thread=101)
    segment.observe("gpu_samples", SECOND, SECOND + 70_000)
    stream = segment.process.stream()
    for middle, weight in ((SECOND + 30_000, 30_000_000), (SECOND + 65_000, 5_000_000)):
        stream.add("sample", "", middle, middle, value=weight, stack=KERNEL)
    segment.observe("steps", 0, 5 * SECOND)
    for begin, end in ((0, 500_000), (500_000, SECOND), (SECOND, 4 * SECOND)):
        segment.own.add("step", "step", begin, end)
    levels = segment.process.counters("dcgm")
    for time, percent in ((SECOND, 40), (2_500_000, 80), (4 * SECOND, float("nan"))):
        levels.count("utilization", time, percent)
        levels.count("power", time, 99)
    segment.write()

    heat = ask(Server(start, "store"), "heat", from_us=START + 300_000)
    assert (heat["from_us"], heat["column_us"], heat["cell_us"]) == (START, SECOND, CELL)
    assert heat["cpu"]["cells"] == [
        [None] * 25 + [1] * 25,
        [1] * 25 + [1.85] + [2] * 9 + [1.15] + [1] * 14,
        [0.85] + [0] * 49,
        None,
        None,
    ]
    assert heat["gpu"]["cells"] == [None, [0, 1.5, 0, 0.5] + [None] * 46, None, None, None]
    assert (heat["cpu"]["peak"], heat["gpu"]["peak"]) == (2, 1.5)
    assert heat["step_us"] == [500_000, 3 * SECOND, 3 * SECOND, 3 * SECOND, None]
    assert heat["gpu_utilisation"] == [None, 40, 60, 80, None]


def test_a_busy_thread_is_even_across_segments(start):
    for begin in (START, START + 2 * SECOND):
        segment = Segment(begin, 2 * SECOND)
        segment.observe("cpu_samples", 0, 2 * SECOND)
        segment.run(-13_000, 2 * SECOND)
        segment.write()
    heat = ask(Server(start, "store"), "heat", to_us=START + 3 * SECOND)
    assert heat["cpu"]["cells"] == [[1] * 50] * 3


@pytest.mark.parametrize(
    ("length", "columns", "column"),
    [
        (600, 600, 1),
        (601, 600, 2),
        (3600, 600, 10),
        (7 * 86400, 600, 1200),
        (30 * 86400, 7, 432000),
    ],
)
def test_columns_widen_to_fit(start, length, columns, column):
    write_busy()
    end = START + length * SECOND
    heat = ask(Server(start, "store"), "heat", from_us=START, to_us=end, columns=columns)
    assert heat["column_us"] == column * SECOND == 50 * heat["cell_us"]
    assert 0 <= START - heat["from_us"] < heat["column_us"]
    assert len(heat["cpu"]["cells"]) == len(heat["step_us"]) <= columns
    assert heat["from_us"] + len(heat["step_us"]) * heat["column_us"] >= end


def test_summaries_agree_with_samples_and_are_kept(start):
    shutil.rmtree("store")
    made = ("--seconds=4200", "--rate=10", f"--end={START // SECOND + 4217}")
    maker = start(BUILD / "bench" / "store_bench", "store", *made)
    assert maker.process.wait() == 0
    server = Server(start, "store")
    process = server.get("history")["processes"][0]["id"]
    first = min(Path("store/segments").iterdir())
    fine, size = ask(server, "heat", process=process, columns=200), first.stat().st_size
    coarse = ask(server, "heat", process=process, columns=100)
    assert (fine["column_us"], coarse["column_us"]) == (30 * SECOND, MINUTE)
    assert first.stat().st_size > size
    saved = first.read_bytes()

    def loads(heat, measure):
        cells = (load for column in heat[measure]["cells"] for load in column or [None] * 50)
        return {heat["from_us"] + at * heat["cell_us"]: load for at, load in enumerate(cells)}

    halves = loads(fine, "cpu")
    assert {None, 0, 2} <= set(halves.values())
    for time, load in loads(coarse, "cpu").items():
        pair = halves.get(time), halves.get(time + fine["cell_us"])
        if pair == (None, None) or load is None:
            assert (load, *pair) == (None, None, None)
        elif pair in ((0, 0), (2, 2)):
            assert load == pytest.approx(pair[0], abs=0.001)
    assert all(95_000 < step < 151_000 for step in coarse["step_us"][1:-1] if step)
    assert 0.7 < sorted(filter(None, loads(coarse, "gpu").values()))[1000] < 0.9

    # Another server needs neither the dictionary nor the events.
    damaged = bytearray(saved)
    for offset, (_, chunk_type, *_), _ in tap_spec.chunks(first):
        if chunk_type in (1, 3):
            damaged[offset + tap_spec.CHUNK.size] ^= 1
    first.write_bytes(damaged)
    assert ask(Server(start, "store"), "heat", process=process, columns=100) == coarse
    assert first.read_bytes() == damaged


def test_flames_of_ranges_and_their_difference(start):
    for hour in range(6):  # more than are read at once
        write_busy(START + hour * HOUR, stack=FAULT if hour == 5 else FORWARD)
    write_busy(START + 6 * HOUR, 5, TOKENIZE)
    write_busy(START + 7 * HOUR, stack=TOKENIZE, pid=200)
    server = Server(start, "store")
    whole = ask(server, "flame")
    assert totals(whole).items() >= {"main": 65 * SECOND, "forward": 60 * SECOND}.items()
    assert totals(whole, "kind")["page_fault"] == "kernel_frame"
    assert {name: value for name, value in whole.items() if name != "rows"} == {
        **{"is_estimate": False, "observed_us": 65 * SECOND, "watched_us": 65 * SECOND},
        **{"samples": 650, "baseline": None},
    }
    part = ask(server, "flame", from_us=START + 2 * SECOND, to_us=START + 5 * SECOND)
    assert (totals(part)["gemm"], part["observed_us"]) == (3 * SECOND, 3 * SECOND)
    gap = ask(server, "flame", from_us=START + MINUTE, to_us=START + 2 * MINUTE)
    assert (gap["rows"], gap["observed_us"]) == ([], 0)

    baseline = {"baseline_from_us": START, "baseline_to_us": START + 2 * HOUR}
    difference = ask(server, "flame", from_us=START + 6 * HOUR, **baseline)
    growth = totals(difference, "delta_us")
    assert (growth["main"], growth["tokenize"], growth["gemm"]) == (0, 5 * SECOND, -5 * SECOND)
    assert difference["baseline"]["observed_us"] == 20 * SECOND
    assert ask(server, "flame", format="csv").startswith("depth,name,kind,")


def test_the_gpu_flame_is_an_estimate(start):
    segment = Segment()
    segment.observe("steps", 0, 10 * SECOND)
    segment.observe("gpu_samples", 4 * SECOND, 5 * SECOND)
    work = 4_200_000
    segment.process.stream().add("sample", "", work, work, value=300_000_000, stack=KERNEL)
    segment.write()
    flame = ask(Server(start, "store"), "flame", measure="gpu")
    assert flame["is_estimate"] and flame["watched_us"] == 10 * flame["observed_us"]
    assert (totals(flame)[GEMM], totals(flame, "kind")[GEMM]) == (3 * SECOND, "kernel")


def test_other_pages_show_the_last_minutes_or_a_chosen_range(start):
    write_busy()
    write_busy(START + HOUR, 5, TOKENIZE)
    server = Server(start, "store")
    assert server.get("status")["part"] == "the last 10 minutes"
    names = {row["name"] for row in server.get("flame")}
    assert "tokenize" in names and "forward" not in names
    assert "04:00:05" in server.get("status")["part"]

    # More than stay open.
    runs = [ask(server, "run", to_us=START + end * SECOND) for end in range(1, 8)]
    assert server.get("status")["runs"][1:] == runs
    assert ask(server, "run", to_us=START + SECOND) == runs[0]
    for route in ("timeline/layout?", "flame?", "flame?measure=cpu&"):
        asked = [server.get(f"{route}run={run['id']}") for run in runs]
    assert [rows[0]["total_us"] // SECOND for rows in asked] == [*range(1, 8)]
    assert server.get("flame?measure=cpu")[0]["total_us"] == 5 * SECOND

    early = Server(start, "store", "--to", "2026-01-01T03:00:04Z")
    assert early.get("flame")[0]["total_us"] == 4 * SECOND
    assert early.get("history")["to_us"] == START + HOUR + 5 * SECOND


def test_an_incident_and_its_captures(start):
    write_busy()
    server = Server(start, "store/")
    assert server.get("history")["incidents"] == []
    files = ["slow.tap", "normal.tap"]
    folder = add_incident(
        START, "slow", 100, files, began_us=BEGAN + 9000, title="<b>", step_us=1.5
    )
    Path(f"store/incidents/{START // 1000}-hang-1").mkdir()  # still being written
    assert server.get("history")["incidents"] == [
        {"id": folder.name, "kind": "slow", "process": WORKER, "pids": [100], "title": "<b>"}
        | {"time_us": START, "end_us": START + SECOND, "location": None}
    ]
    incident = server.get(f"history/incident?id={folder.name}")
    assert (incident["folder"], incident["step_us"]) == (str(folder), 1.5)
    ids = {run.pop("file"): run["id"] for run in incident["runs"]}
    assert server.get("status")["runs"][1:] == incident["runs"]
    slow = f"run={ids['slow.tap']}"
    alone = Server(start, folder / "slow.tap").ready()
    for route in ("stats?report=kernels&", "timeline/layout?"):
        assert server.get(route + slow) == alone.get(route)
    both = Server(start, folder).ready().get("status")["runs"]
    assert [Path(run["name"]).name for run in both] == ["normal.tap", "slow.tap"]
    assert "only a store" in alone.get("history", status=404)["error"]

    shutil.rmtree(folder)
    assert server.get("history")["incidents"] == []
    assert server.get(f"stats?report=ops&{slow}")  # it is open
    refusal = server.get(f"diff?{slow}&baseline_run={ids['normal.tap']}", status=404)
    assert "has been deleted" in refusal["error"]


def test_serves_nothing_from_outside_the_store(start):
    write_busy()
    linked = write_busy(START + MINUTE, stack=TOKENIZE)
    linked.symlink_to(linked.rename("outside.tap").resolve())
    outside = add_incident(START, "slow", 1, []).rename("outside").resolve()
    Path("store/incidents/1767236400000-slow-1").symlink_to(outside)
    (add_incident(START, "slow", 2, []) / "incident.json").unlink()
    Path("store/incidents/1767236400000-slow-2/incident.json").symlink_to(outside / "incident.json")
    honest = add_incident(START, "slow", 3, [], id="x", folder="x", runs=[1])
    (honest / "slow.tap").symlink_to(training().resolve())
    write_busy(START + 2 * MINUTE)

    server = Server(start, "store")
    history = server.get("history")
    assert [incident["id"] for incident in history["incidents"]] == [honest.name]
    assert "a link" in history["unreadable"][0]
    incident = server.get(f"history/incident?id={honest.name}")
    assert (incident["id"], incident["folder"], incident["runs"]) == (honest.name, str(honest), [])
    for pid in (1, 2):
        server.get(f"history/incident?id=1767236400000-slow-{pid}", status=404)
    for name in ("", "../../outside", f"{honest.name}/../../../outside"):
        server.get(f"history/incident?id={name}", status=400)
    assert "tokenize" not in json.dumps([ask(server, "flame"), server.get("flame")])


def test_damage_is_named_and_the_rest_is_served(start):
    write_busy()
    Path(f"store/segments/{(START + MINUTE) // 1000}.tap").write_text("not a trace at all")
    Path(f"store/segments/{(START + HOUR) // 1000}.tap").touch()
    descriptions = [add_incident(START, "slow", pid, []) / "incident.json" for pid in range(4)]
    descriptions[0].write_text("[" * 100_000)
    descriptions[1].write_text(" " * 5_000_000)
    descriptions[2].write_text('{"kind": "slow", "pid": 1, "time_us": 1, "diff": [7]}')
    descriptions[3].unlink()
    os.mkfifo(descriptions[3])
    server = Server(start, "store")
    history = server.get("history")
    causes = ["not a .tap trace", "not JSON", "at most 4 MB", 'no valid "diff"', "not a file"]
    assert len(history["unreadable"]) == len(causes) and history["incidents"] == []
    for cause, message in zip(causes, history["unreadable"]):
        assert cause in message and message.startswith("'store/")
    assert ask(server, "flame", to_us=START + 2 * HOUR)["samples"] == 100


def test_bad_parameters(start):
    write_busy()
    write_busy(START + 7 * HOUR)
    server = Server(start, "store")
    for route, parameters, cause in [
        ("heat", {"process": ""}, "name a process"),
        ("heat", {"process": "100"}, "name a process"),
        ("heat", {"process": "100-9999999999999"}, "name a process"),
        ("heat", {"columns": 0}, "columns takes a whole number from 1 to 2000"),
        ("heat", {"from_us": "03:00"}, "from_us takes a whole number"),
        ("heat", {"to_us": 2**62}, "to_us takes a whole number"),
        ("heat", {"from_us": 5, "to_us": 5}, "from_us is not before to_us"),
        ("heat", {"measure": "cpu"}, "no parameter 'measure'"),
        ("flame", {"measure": "tpu"}, "measure takes cpu or gpu"),
        ("flame", {"baseline_to_us": 5}, "give both"),
        ("flame", {"baseline_from_us": 6, "baseline_to_us": 5}, "baseline_from_us is not before"),
        ("run", {}, "at most 6 hours"),
    ]:
        assert cause in ask(server, route, 400, **parameters)["error"]
    for route in ("heat", "flame", "run"):
        ask(server, route, 404, process="7-5", from_us=START, to_us=START + 1)
    widest = ask(server, "heat", from_us=0, to_us=3 * 10**15, columns=1)
    assert [load for load in widest["cpu"]["cells"][0] if load] == [pytest.approx(1, abs=0.01)]


def test_follows_a_real_watch(start):
    shutil.rmtree("store")
    code = "import time\ndef spin():\n    while True: sum(range(9999)); time.sleep(0.001)\n"
    job = start(sys.executable, "-c", code + "print('ready'); spin()")
    job.expect("ready")
    with watching(job.pid):
        server = Server(start, "store")
        [process] = wait_until(lambda: server.get("history")["processes"], "the process")

        def samples():
            flame = ask(server, "flame", process=process["id"])
            return flame["samples"] if "spin" in totals(flame) else 0

        seen = wait_until(samples, "samples")
        wait_until(lambda: samples() > seen, "more samples")
        assert process["pid"] == job.pid and server.get("history")["is_live"]
        assert any(
            map(any, filter(None, ask(server, "heat", process=process["id"])["cpu"]["cells"]))
        )
    assert not server.get("history")["is_live"]


def test_a_saved_page_holds_the_history(start):
    write_busy()
    write_busy(START + HOUR)
    folder = add_incident(START, "slow", 100, ["slow.tap"])
    told = gputap("report", "store", "--html", "page.html").stderr
    assert "1 of 1 processes" in told and "need 'gputap view'" in told
    saved, server = answers(), Server(start, "store")
    assert saved["status"]["history"] and len(saved["status"]["runs"]) == 1
    flames = [f"history/flame?measure={measure}&process={WORKER}" for measure in ("cpu", "gpu")]
    for key in ("history", f"history/heat?process={WORKER}", *flames, "summary"):
        assert saved[key] == server.get(key)
    key = f"history/incident?id={folder.name}"
    assert saved[key] == server.get(key) | {"runs": []}

    gputap("report", "store", "--to", "2026-01-01T03:00:04Z", "--html", "part.html")
    assert not any(key.startswith("history") for key in answers("part.html"))
