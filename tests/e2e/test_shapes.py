"""The shapes and flops sources, against torch.profiler and FlopCounterMode on the same job."""

import collections
import json

import pytest
from capturing import ask, chrome_events, recording, source
from harness import WORKLOADS, Job, gputap, python, query_rows, report, stats, torch_minor, torches

CONVOLUTIONS = ("aten::convolution", "aten::convolution_backward")


@pytest.fixture(scope="module", params=torches())
def run(request, tmp_path_factory):
    """A folder with our traces of the workload, and torch's own figures."""
    folder = tmp_path_factory.mktemp(request.param, numbered=False)
    job = Job([python(request.param), WORKLOADS / "shaped.py"], cwd=folder)
    try:
        job.expect("ready")
        (folder / "counted.json").write_text(ask(job, "count"))
        ask(job, "profile peer.json")
        for name, command in [("models", "run"), ("unusual", "unusual")]:
            with recording(job.pid, "-t", "flops", output=folder / f"{name}.tap"):
                ask(job, command)
    finally:
        job.kill()
    return folder


def operators(events):
    return [event for event in events if event.get("cat") == "cpu_op"]


def signatures(events, *keys):
    return collections.Counter(
        (event["name"], *(json.dumps(event["args"].get(key) or None) for key in keys))
        for event in events
    )


def without_lists(events):
    return [event for event in events if "TensorList" not in event["args"].get("Input type", [])]


def test_shapes_and_types_equal_torch_profilers(run):
    ours = operators(chrome_events(run / "models.tap"))
    theirs = operators(json.loads((run / "peer.json").read_text())["traceEvents"])
    assert len(theirs) > 500
    if torch_minor(run.name) < 2:  # whose profiler leaves out the sizes within lists
        ours, theirs = map(without_lists, (ours, theirs))
    keys = ("Input Dims", "Input type")
    assert signatures(ours, *keys) == signatures(theirs, *keys)
    assert source("shapes", run / "models.tap")["status"] == "recorded"


def test_settings_are_kept_only_where_formulas_need_them(run):
    ours = [
        op for op in operators(chrome_events(run / "models.tap")) if "Concrete Inputs" in op["args"]
    ]
    assert all("conv" in op["name"] or "attention" in op["name"] for op in ours)
    theirs = operators(json.loads((run / "peer.json").read_text())["traceEvents"])
    ours, theirs = (
        signatures([op for op in ops if op["name"] in CONVOLUTIONS], "Concrete Inputs")
        for ops in (ours, theirs)
    )
    assert theirs and ours == theirs


def test_the_table_groups_calls_by_shape(run):
    rows = stats(run / "models.tap", "shapes")
    by_inputs = {(row["name"], row["inputs"]): row for row in rows}
    linear = by_inputs["aten::addmm", "fp32[10] fp32[10,7] fp32[7,10]"]
    assert (linear["count"], linear["flops"], linear["device"]) == (1, 2 * 10 * 7 * 10, "cpu")
    assert json.loads(linear["input_dims"]) == [[10], [10, 7], [7, 10], [], []]
    assert by_inputs["aten::cat", "([1,2,1,2,1,2,3][1,2,1,2,1,2,3])"]["flops"] is None
    for name in ("aten::mm", "aten::t", "aten::convolution"):
        (whole,) = [op for op in stats(run / "models.tap", "ops") if op["name"] == name]
        for field in ("count", "total_us", "self_us"):
            parts = sum(row[field] for row in rows if row["name"] == name)
            assert parts == pytest.approx(whole[field])


def total_flops(trace, *options):
    rows = json.loads(gputap("stats", trace, "-r", "ops", "--json", *options).stdout)
    return sum(row["flops"] or 0 for row in rows)


@pytest.mark.parametrize("trace", ["models.tap", "peer.json"])
def test_flops_equal_torchs_counter(run, trace):
    expected = json.loads((run / "counted.json").read_text())
    # The counter multiplies the weight's gradient by the number of groups.
    expected["grouped"] = 3 * 2 * (2 * 4 * 4) * (16 * 2 * 3 * 3)
    # Some releases do not count the CPU's fused attention: two products forward, five backward.
    expected["attention"] = expected["attention"] or 7 * 2 * (2 * 4) * (10 * 12 * 16)
    if torch_minor(run.name) < 3:  # whose counter gets a transposed convolution's gradient wrong
        del expected["transposed"]
    ranges = "SELECT name, start_us, start_us + duration_us AS end_us FROM operators"
    ours = {
        row["name"]: total_flops(
            run / trace, "--from", f"{row['start_us']}us", "--to", f"{row['end_us']}us"
        )
        for row in query_rows(run / trace, ranges)
        if row["name"] in expected
    }
    assert ours == expected and all(expected.values())


def test_flops_belong_to_the_innermost_operator(run):
    counted = {row["name"] for row in stats(run / "models.tap", "ops") if row["flops"]}
    assert {"aten::addmm", "aten::bmm", "aten::convolution_backward"} <= counted
    assert not counted & {"aten::linear", "aten::matmul", "aten::conv2d", "aten::convolution"}


def test_unusual_tensors_are_safe_and_only_real_work_counts(run):
    # Some releases multiply two real numbers in what they import on the way.
    work = [
        row for row in stats(run / "unusual.tap", "shapes") if row["inputs"] != "fp32[1] fp32[1]"
    ]
    assert sum(row["flops"] or 0 for row in work) == 2 * 3 * 5 * 7
    assert report(run / "unusual.tap")["dropped"] == 0
    rows = {
        (row["name"], row["inputs"], row["device"]) for row in stats(run / "unusual.tap", "shapes")
    }
    assert rows >= {
        ("aten::mm", "fp32[6,5] fp32[5,7]", "cpu"),
        ("aten::mm", "fp32[4,4] fp32[4,2]", "cpu"),
        ("aten::mm", "fp32[64,64] fp32[64,64]", "meta"),
        ("aten::mm", "fp32[] fp32[]", "meta"),  # symbolic
        ("aten::relu", "fp32[]", "cpu"),  # nested
        ("aten::dequantize", "qint8[3]", "cpu"),
        ("aten::_foreach_add_", "(...)", None),
    }


def test_shapes_can_be_left_out_and_survive_an_export(run):
    gputap("export", run / "models.tap", "--format", "chrome", "-o", "export.json")
    assert total_flops("export.json") == total_flops(run / "models.tap") > 0
    done = gputap("stats", run / "models.tap", "-r", "flops", "--without", "shapes", "--json")
    assert json.loads(done.stdout) == [] and "left out" in done.stderr
