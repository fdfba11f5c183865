"""The timeline's API, on traces with known contents and on real ones."""

import csv
import io
import shlex
import subprocess
from collections import Counter
from itertools import compress
from pathlib import Path
from urllib.parse import urlencode

import pytest
from harness import BUILD, gputap, public_data, query_rows, stats
from serving import Server
from test_saved_page import answers
from traces import FLOW_END, GEMM, GEMM_BACKWARD, LINEAR, TRAIN, Trace, training


class Timeline:
    def __init__(self, start, *arguments):
        self.server = Server(start, *arguments).ready()
        self.layout = self.ask("layout")
        self.lanes = self.layout["lanes"]

    def ask(self, route, status=200, **query):
        return self.server.get(f"timeline/{route}?{urlencode(query)}", status=status)

    def event(self, place):
        return self.ask("event", lane=place["lane"], row=place["row"], at_us=place["start_us"])

    def find(self, text, **position):
        return self.event(self.ask("search", text=text, **position)["next"])

    def ids(self, type):
        return ",".join(str(lane["id"]) for lane in self.lanes if lane["type"] == type)


def entries(tile, lane, part="slices"):
    """With starts from the tile's own, and names spelled out."""
    columns, last = lane[part], None
    for values in zip(*columns.values(), strict=True):
        entry = dict(zip(columns, values, strict=True))
        if last and last.get("row") == entry.get("row"):
            entry["start"] += last["start"]
        last = entry
        yield entry | ({"name": tile["names"][entry["name"]]} if "name" in entry else {})


def links(event):
    return [(link["relation"], link["name"]) for link in event["links"]]


def one_process(**process):
    trace = Trace()
    trace.window(0, 1000)
    job = trace.process(**process)
    return trace, job, job.thread(100), job.stream()


def test_layout_orders_ranks_and_lanes(start):
    timeline = Timeline(start, training(ranks=(1, 0)))
    assert [process["rank"] for process in timeline.layout["processes"]] == [0, 1]
    assert [(lane["process"], lane["name"], lane["events"]) for lane in timeline.lanes[:7]] == [
        (1, "Steps", 3),
        (1, "python 100", 38),
        (1, "pt_autograd_0 101", 15),
        (1, "GPU 0 stream 7", 12),
        (1, "GPU 0 stream 7: ranges", 3),
        (1, "GPU 0 stream 20", 3),
        (0, "Steps", 3),
    ]
    assert timeline.layout["steps"][1] == {"step": 1, "start_us": 1000, "end_us": 2000}
    assert timeline.layout["end_us"] == 3050


def test_helpers_gaps_markers_and_memory(start):
    trace, job, main, _ = one_process()
    for i in range(200):
        main.add("python", "work", i, i + 1)
    main.add("gap", None, 300, 400, value=77)
    main.add("mark", "epoch", 5, 5)
    helper = job.thread(101, "reader")
    helper.add("python", "wait", 0, 1000)
    for track, time, size in (main, 10, 512), (helper, 11, 100), (main, 12, -512):
        track.add("allocation", None, time, time, {"Device Type": 1, "Device Id": 2}, value=size)
    timeline = Timeline(start, trace.write())
    assert [(lane["type"], lane["idle"]) for lane in timeline.lanes] == [
        *(("gaps", False), ("thread", False), ("markers", False), ("counter", False)),
        ("thread", True),
    ]
    assert timeline.find("dropped")["args"] == {"dropped": 77}
    assert timeline.lanes[3]["name"] == "GPU 2 memory allocated"
    [memory] = timeline.ask("tiles", level=14, index=0, lanes=3)["lanes"]
    assert memory["points"] == {"start": [10_000], "min": [100], "max": [612], "last": [100]}


def test_reserved_memory_has_a_lane_of_its_changes(start):
    trace, _, main, _ = one_process()
    gpu = {"Device Type": 1, "Device Id": 0}
    for time, allocated, reserved in (10, 1, 20), (500, 2, 20), (900, 3, 40):
        totals = {"Total Allocated": allocated, "Total Reserved": reserved}
        main.add("allocation", None, time, time, gpu | totals, value=1, link=time)
        main.add("allocation", None, time, time, gpu | totals | {"Allocator": "system"})
    timeline = Timeline(start, trace.write())
    assert [(lane["name"], lane["events"], lane["max"]) for lane in timeline.lanes] == [
        ("GPU 0 memory allocated", 3, 3),
        ("GPU 0 memory reserved", 2, 40),
        ("GPU 0 memory in use", 3, 3),
    ]
    [reserved] = timeline.ask("tiles", level=14, index=0, lanes=1)["lanes"]
    assert reserved["points"]["last"] == [20, 40]


def test_overlapping_kernels_are_both_drawn(start):
    trace, _, _, stream = one_process()
    for name, begin, end in ("a", 0, 10), ("b", 8, 20), ("c", 18, 30):
        stream.add("kernel", name, begin, end)
    tile = Timeline(start, trace.write()).ask("tiles", level=8, index=0)
    [lane] = tile["lanes"]
    assert lane["exact"]
    assert [(e["name"], e["row"]) for e in entries(tile, lane)] == [("a", 0), ("c", 0), ("b", 1)]


def test_zoomed_out_a_rare_kernel_shows_and_so_does_how_busy_the_stream_is(start):
    trace, _, _, stream = one_process()
    for i in range(4000):
        stream.add("kernel", "odd" if i == 1234 else "usual", i, i + (1 if i < 2000 else 0.25))
    stream.add("kernel", "lone", 30_000, 30_000.001)
    tile = Timeline(start, trace.write()).ask("tiles", level=17, index=0)
    [lane] = tile["lanes"]
    merged = list(entries(tile, lane, "merged"))
    assert not lane["exact"]
    assert [(e["name"], e["duration"]) for e in entries(tile, lane)] == [("lone", 1)]
    assert [e["name"] for e in merged if e["rare"]] == ["odd"]
    assert sum(e["count"] for e in merged) == 4000
    assert {e["busy"] for e in merged[:15]} == {100}
    assert {e["busy"] for e in merged[16:]} <= {25, 26}


def test_a_kernel_leads_to_its_launch_operator_and_python(start):
    timeline = Timeline(start, training())
    kernel = timeline.find(GEMM, at_us=1000)
    assert (kernel["start_us"], kernel["duration_us"], kernel["step"]) == (1200, 200.5, 1)
    assert kernel["args"] == {"grid": [8, 1, 1]}
    assert links(kernel) == [("launch", "cudaLaunchKernel"), ("operator", "aten::addmm")]
    assert [tuple(frame.values()) for frame in kernel["stack"]] == [
        ("torch._C._nn.linear", LINEAR, 125),
        ("Linear.forward", LINEAR, 125),
        ("nn.Module: Linear (fc)", None, None),
        ("forward", TRAIN, 12),
        ("main", TRAIN, 31),
        ("<module>", TRAIN, 1),
    ]
    assert kernel["ncu"]["command"] == (
        f"ncu --set full --kernel-name {GEMM} --launch-skip 1 --launch-count 1 --export kernel "
        "python train.py"
    )
    assert "before the recording began" in kernel["ncu"]["note"]

    forward = timeline.event(kernel["links"][1])
    assert (forward["self_us"], forward["ncu"]) == (80, None)
    assert links(forward) == [("backward", "AddmmBackward0"), ("work", GEMM)]
    backward = timeline.event(forward["links"][0])
    assert links(backward) == [("forward", "aten::addmm"), ("work", GEMM_BACKWARD)]
    assert timeline.event(backward["links"][1])["stack"] == kernel["stack"]


def test_a_graph_an_early_kernel_and_a_flow(start):
    trace, job, main, stream = one_process()
    main.add("runtime", "cudaGraphLaunch", 10, 20, link=1)
    main.add("driver", "cuGraphLaunch", 11, 19, link=1)
    for i in range(2100):
        stream.add("kernel", "node", 30 + i / 10, 30.05 + i / 10, link=1)
    main.add("runtime", "cudaLaunchKernel", 502, 505, link=2)
    stream.add("kernel", "early", 500, 501, link=2)
    other = job.thread(101)
    for track, name, time, flags in (main, "send", 600, 0), (other, "receive", 700, FLOW_END):
        track.add("range", name, time, time + 10)
        track.add("flow", "queue", time + 1, time + 1, link=2, flags=flags)
    timeline = Timeline(start, trace.write())

    graph = timeline.find("cudaGraphLaunch")
    assert links(graph) == [("work", "node")] * 100 and graph["more_links"]
    early = timeline.find("early")
    assert links(early) == [("launch", "cudaLaunchKernel")]
    assert "before its launch" in early["note"]
    assert links(timeline.find("send")) == [("flow_out", "receive")]
    assert links(timeline.find("receive")) == [("flow_in", "send")]

    for begin, end in (499, 501), (501, 503), (499, 503):
        arrows = timeline.ask("arrows", from_us=begin, to_us=end)
        assert (arrows["from_us"], arrows["to_us"], arrows["too_many"]) == ([502], [500], False)
    assert timeline.ask("arrows", from_us=30, to_us=30.25)["from_row"] == [0, 0, 0]
    crowded = timeline.ask("arrows", from_us=0, to_us=400)
    assert crowded["too_many"] and not crowded["to_us"]


def test_the_ncu_command_is_only_words_to_a_shell(start):
    command = "python it's.py $(touch x) a;b --lr=1e-3 *"
    trace, job, _, stream = one_process(command=command)
    job.stream(8).add("kernel", "void a::add<float>(int)", 1, 2)
    stream.add("kernel", "void a::add<int, (b)2>(int)", 3, 4)
    stream.add("kernel", "-k'$x.[1]`y`", 5, 6)
    timeline = Timeline(start, trace.write())
    assert "-name add --launch-skip 1 " in timeline.find("add<int")["ncu"]["command"]
    line = timeline.find("-k")["ncu"]["command"]
    script = f'ncu() {{ printf "%s\\n" ncu "$@"; }}; {line}'
    words = subprocess.check_output(["sh", "-c", script], text=True).splitlines()
    assert words == shlex.split(line)
    assert words[4] == r"regex:^-k'\$x\.\[1\]`y`$"
    assert words[11:] == command.split()


def test_area_as_csv_and_of_a_part(start):
    timeline = Timeline(start, training(), "--from", "1150us", "--to", "2500us")
    area = {"from_us": 1200, "to_us": 1320, "lanes": 1}
    rows = {row["name"]: row for row in timeline.ask("area", **area)}
    assert list(rows["forward"].values()) == ["forward", "function", 1, 120, 10, 120, False]
    assert sum(row["self_us"] for row in rows.values()) == 120
    table = csv.DictReader(io.StringIO(timeline.ask("area", format="csv", **area)))
    assert [row["name"] for row in table] == list(rows)


def test_a_run_of_tiles_is_those_tiles(start):
    timeline = Timeline(start, training())
    singly = [timeline.ask("tiles", level=7, index=index) for index in (-1, 0, 1)]
    assert timeline.ask("tiles", level=7, index=-1, count=3) == singly


def test_bad_requests_are_told_why(start):
    timeline = Timeline(start, training())
    for route, query, status, says in [
        ("tiles", {}, 400, "level=20"),
        ("tiles", {"level": 53, "index": 0}, 400, "0 to 52"),
        ("tiles", {"level": 52, "index": 9}, 400, "out of all range"),
        ("tiles", {"level": 1, "index": 0, "lanes": "1,,2"}, 400, "parted by commas"),
        ("tiles", {"level": 1, "index": 0, "count": 33}, 400, "1 to 32"),
        ("area", {"lanes": 99}, 400, "no lane 99"),
        ("area", {"from_us": 2, "to_us": 1}, 400, "swap"),
        ("arrows", {"from_us": "nan"}, 400, "microseconds"),
        ("event", {"lane": 3, "row": 0, "at_us": 90, "within_us": 4.9}, 404, "no event"),
    ]:
        assert says in timeline.ask(route, status, **query)["error"]
    assert timeline.ask("event", lane=3, row=0, at_us=90, within_us=5)["kind"] == "copy"
    assert [v for v in timeline.ask("search", text="absent").values() if v is not None] == [0]


def test_files_of_hosts_with_other_clocks_line_up(start):
    for rank, clock, wall in (0, 5000, 1_000_100), (1, 90_000, 1_000_000):
        trace = Trace(f"node-{rank}")
        trace.anchor(clock, wall)
        trace.window(clock, clock + 1000)
        trace.process(rank=rank).stream().add("kernel", f"of{rank}", clock + 7, clock + 9)
        trace.write(f"{rank}.tap")
    timeline = Timeline(start, "0.tap", "1.tap")
    assert [timeline.find(name)["start_us"] for name in ("of0", "of1")] == [107, 7]
    tile = timeline.ask("tiles", level=10, index=0)
    assert [lane["slices"]["start"] for lane in tile["lanes"]] == [[107_000], [7000]]


@pytest.mark.parametrize(
    "name", ["v100-dlrm-8rank", "h100-qwen-0.5b.json.gz", "vllm-decode-full-graph.json.gz"]
)
def test_a_real_trace_is_whole_in_the_server_and_in_a_saved_page(start, name):
    path = public_data(f"kineto/{name}")
    timeline = Timeline(start, path)
    area = timeline.ask("area", lanes=timeline.ids("stream"))
    assert {(r["name"], r["count"], r["total_us"]) for r in area if r["kind"] == "kernel"} == {
        (r["name"], r["count"], r["total_us"]) for r in stats(path, "kernels")
    }
    query = "SELECT count(*) AS n FROM events WHERE kind != 'flow'"
    [events] = query_rows(path, query)
    own = [lane for lane in timeline.lanes if not lane["name"].endswith("memory reserved")]
    assert sum(lane["events"] for lane in own) == events["n"]

    gputap("report", path, "--html", "page.html")
    saved = answers()
    assert saved["timeline/packed"]["details"]
    whole, launched = saved["timeline/whole"], 0
    for lane in (lane for lane in whole["lanes"] if "slices" in lane):
        slices = list(entries(whole, lane))
        assert len(slices) == timeline.lanes[lane["lane"]]["events"]
        details = saved[f"timeline/details?lane={lane['lane']}"]
        packed = details["links"]
        if timeline.lanes[lane["lane"]]["type"] == "stream":
            launched += sum(bool(packed["values"][i]) for i in packed["index"])
        for at in range(0, len(slices), 211):
            place = slices[at] | {"lane": lane["lane"], "start_us": slices[at]["start"] / 1000}
            event = timeline.event(place)
            assert (event["name"], event["self_us"]) == (place["name"], place["self"] / 1000)
            assert {key: event[key] for key in details} == {
                key: column["values"][column["index"][at]] for key, column in details.items()
            }
    assert len(saved["timeline/arrows"]["to_us"]) == launched > 0


def test_a_large_trace_is_saved_as_finely_as_fits():
    subprocess.run([BUILD / "bench" / "format_bench", "big.tap", "0.3"], check=True)
    finest = []
    for size in 600_000, 1_200_000:
        gputap("report", "big.tap", "--html", f"{size}.html", "--max-size", size)
        saved = answers(f"{size}.html")
        packed = saved["timeline/packed"]
        assert Path(f"{size}.html").stat().st_size <= size and not packed["whole"]
        levels = Counter(tile["level"] for key, tile in saved.items() if "/tiles?" in key)
        assert sorted(levels) == list(range(packed["finest_level"], packed["top_level"] + 1))
        counts = [lane["merged"]["count"] for lane in saved["timeline/occurrences"]["lanes"]]
        lanes = [lane for lane in saved["timeline/layout"]["lanes"] if lane["type"] != "counter"]
        assert list(map(sum, counts)) == [lane["events"] for lane in lanes]
        finest.append(packed["finest_level"])
    assert finest[1] < finest[0]


def test_spans_that_a_part_cuts_keep_their_rows_to_the_end(start):
    trace, _, main, _ = one_process()
    main.add("range", "first", 0, 900)
    main.add("python", "outlasts it", 1, 950)
    for i in range(9000):
        main.add("operator", "op", i / 10, i / 10 + 0.05)
    timeline = Timeline(start, trace.write(), "--from", "10us")
    for time in 20, 850:
        stack = [timeline.ask("event", lane=0, row=row, at_us=time) for row in range(3)]
        assert [event["name"] for event in stack] == ["first", "outlasts it", "op"]


@pytest.mark.parametrize("has_calls", [True, False])
def test_a_kernel_without_a_launch_has_the_same_step_everywhere(start, has_calls):
    trace, job, main, stream = one_process()
    job.steps().add("step", None, 0, 1000, value=6)
    stream.add("kernel", "orphan", 10, 40, link=1)
    stream.add("kernel", "launched", 100, 200, link=2)
    if has_calls:
        main.add("runtime", "cudaLaunchKernel", 50, 60, link=2)
    path = trace.write()
    query = "SELECT sum(duration_us) AS us FROM kernels WHERE step = 6"
    [summed] = query_rows(path, query)
    assert summed["us"] == stats(path, "steps")[0]["compute_us"] == (100 if has_calls else 130)
    assert Timeline(start, path).find("orphan")["step"] == (None if has_calls else 6)


def test_search_finds_the_short_names_of_the_tables(start):
    path = training()
    timeline = Timeline(start, path)
    for kernel in stats(path, "kernels"):
        found = timeline.ask("search", text=kernel["short_name"])
        assert (found["count"], found["next"]["name"]) == (kernel["count"], kernel["name"])
    assert "elementwise<Relu>" in timeline.ask("tiles", level=14, index=0)["short_names"]


@pytest.mark.parametrize("begin", ["0", "1100us", "1300us", "2100us"])
def test_ncu_counts_the_launches_before_a_part(start, begin):
    timeline = Timeline(start, training(ranks=(0, 1)), "--from", begin, "--ranks", "1")
    assert " --launch-skip 2 " in timeline.find(GEMM, at_us=2000)["ncu"]["command"]


def test_ncu_has_a_placeholder_for_an_imported_job(start):
    trace, _, _, stream = one_process(command="python3", file="trace.json")
    stream.add("kernel", "gemm", 1, 2)
    ncu = Timeline(start, trace.write()).find("gemm")["ncu"]
    assert ncu["command"].endswith(" kernel YOUR_COMMAND") and "YOUR_COMMAND" in ncu["note"]


def test_communication_is_classified_and_has_one_operator(start):
    trace, _, main, stream = one_process()
    main.add("operator", "record_param_comms", 0, 50)
    main.add("range", "nccl:all_to_all", 10, 40)
    main.add("runtime", "cudaLaunchKernel", 20, 30, link=1)
    main.add("range", "gloo:all_reduce", 100, 200)
    stream.add("kernel", "cross_device_reduce_1stage", 60, 70, link=1)
    stream.add("kernel", "gemm", 80, 90)
    path = trace.write()
    timeline = Timeline(start, path)
    wanted = {"nccl:all_to_all", "gloo:all_reduce", "cross_device_reduce_1stage"}
    tile = timeline.ask("tiles", level=10, index=0)
    assert set(compress(tile["names"], tile["communicates"])) == wanted
    assert {row["name"] for row in timeline.ask("area") if row["communicates"]} == wanted
    kernel = timeline.find("cross_device")
    [row] = [row for row in stats(path, "kernels") if row["name"] == kernel["name"]]
    assert kernel["communicates"]
    assert dict(links(kernel))["operator"] == row["operator"] == "nccl:all_to_all"


def test_ids_that_are_none_are_not_shown_as_numbers(start):
    trace, job, _, _ = one_process()
    for tid, name in (-549452224, ""), (0, "python3"), (5, "worker-5"):
        job.thread(tid, name).add("operator", "op", 0, 1)
    job.stream(-1).add("sync", "Context Sync", 0, 1)
    assert [lane["name"] for lane in Timeline(start, trace.write()).lanes] == [
        *("Thread 0xdf400640", "python3 (no id)", "worker-5", "GPU 0 (no stream): ranges")
    ]
