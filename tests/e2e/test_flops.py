"""Rates, peaks and MFU, on GPU traces of known contents and on real ones."""

import json

import pytest
from harness import gputap, public_data, stats
from kineto import kernel, launch, op, pick, step, write

HALF, FLOAT = "c10::BFloat16", "float"
FAST_GEMM = "cutlass_80_tensorop_bf16_s16816gemm_bf16_256x128_64x3_tn_align8"
A100 = "NVIDIA A100-SXM4-80GB"


def shaped(name, start, length, *dims, kind=HALF, values=()):
    args = {"Input Dims": dims, "Input type": [kind] * len(dims), "Concrete Inputs": values}
    return op(name, start, length, **args)


def one_step(operators, kernel_name=FAST_GEMM, gpu=A100, others=()):
    """A step of 2 ms, whose operators run from 10 to 30 us and launch a kernel of 1 ms."""
    events = [step(0, 0, 2000), *operators, launch(1, 15), kernel(kernel_name, 50, 1000, 1)]
    return write([*events, *others], deviceProperties=[{"id": 0, "name": gpu}])


def product(m=4096, k=4096, n=4096, kind=HALF):
    return [shaped("aten::mm", 10, 20, [m, k], [k, n], kind=kind)]


def test_rates_follow_from_shapes_and_kernel_time():
    trace = one_step([shaped("aten::linear", 5, 30, [4096, 4096], [4096, 4096]), *product()])
    flops, size = 2 * 4096**3, 3 * 2 * 4096**2
    (row,) = stats(trace, "flops")
    assert pick([row], "name", "flops", "bytes", "total_us", "bound") == [
        ("aten::mm", flops, size, 1000, "compute")
    ]
    assert [row[field] for field in ("tflops", "gbps", "peak_gbps", "roof_share")] == pytest.approx(
        [flops / 1e9, size / 1e6, 2039, flops / 1e-3 / 312e12]
    )
    (row,) = stats(trace, "steps")
    assert (row["flops"], row["mfu"]) == (flops, pytest.approx(flops / 2e-3 / 312e12))


@pytest.mark.parametrize(
    ("gpu", "kind", "kernel_name", "peak"),
    [
        (A100, FLOAT, "ampere_sgemm_128x64_tn", 19.5),
        (A100, FLOAT, "cutlass_80_tensorop_s1688gemm_256x64_16x4_nn_align4", 156),
        ("NVIDIA H100 PCIe", HALF, FAST_GEMM, 756),
        ("NVIDIA H200", "c10::Float8_e4m3fn", "nvjet_qqtst_128x256", 1979),
        ("NVIDIA B200", HALF, FAST_GEMM, 2250),
        ("NVIDIA H20", HALF, FAST_GEMM, 148),
        ("NVIDIA A10G", HALF, FAST_GEMM, None),
        ("NVIDIA A100-SXM4-80GB MIG 1g.10gb", HALF, FAST_GEMM, None),
    ],
)
def test_the_peak_follows_device_and_type(gpu, kind, kernel_name, peak):
    trace = one_step(product(kind=kind), kernel_name, gpu)
    assert stats(trace, "flops")[0]["peak_tflops"] == peak
    assert (stats(trace, "steps")[0]["mfu"] is None) == (peak is None)


def test_the_user_may_state_the_peak():
    trace = one_step(product(), gpu="Unheard Of")
    for part in ((), ("--without", "pystack")):
        done = gputap("stats", trace, "-r", "steps", "--json", "--peak-tflops", 100, *part)
        assert json.loads(done.stdout)[0]["mfu"] == pytest.approx(2 * 4096**3 / 2e-3 / 100e12)
    refused = gputap("stats", trace, "-r", "flops", "--peak-gbps", "0", status=2)
    assert "above 0" in refused.stderr


def test_a_step_whose_products_are_mostly_unseen_has_no_mfu():
    replayed = [launch(2, 40), kernel(FAST_GEMM, 1050, 3000, 2)]
    (row,) = stats(one_step(product(), others=replayed), "steps")
    assert pick([row], "flops", "mfu", "flops_coverage") == [(None, None, 0.25)]


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("_scaled_dot_product_flash_attention", "_flash_attention"),
        ("_scaled_dot_product_efficient_attention", "_efficient_attention"),
        ("_scaled_dot_product_cudnn_attention", "_cudnn_attention"),
    ],
)
@pytest.mark.parametrize("backward", [False, True])
def test_attention_counts_once_on_every_back_end(outer, inner, backward):
    tensors = [[2, 8, 100, 32]] * backward + [[2, 8, 100, 64], [2, 2, 300, 64], [2, 2, 300, 32]]
    inside = tensors if "cudnn" in inner else [[b, s, h, d] for b, h, s, d in tensors]
    outer = f"aten::{outer}{'_backward' * backward}"
    inner = f"aten::{inner}_{'backward' if backward else 'forward'}"
    flops = 2 * 2 * 8 * 100 * 300 * (3 * 64 + 2 * 32 if backward else 64 + 32)
    operators = [shaped(outer, 10, 20, *tensors), shaped(inner, 12, 10, *inside)]
    assert pick(stats(one_step(operators), "flops"), "name", "flops") == [(inner, flops)]
    assert pick(stats(one_step(operators[:1]), "flops"), "name", "flops") == [(outer, flops)]


@pytest.mark.parametrize("name", ["shapes", "flops"])
def test_a_file_without_shapes_says_how_to_get_them(name):
    done = gputap("stats", one_step([op("aten::mm", 10, 20)]), "-r", name)
    assert "record_shapes=True" in done.stderr


def test_nonsense_has_no_flops():
    image, weight = [1, 3, 8, 8], [4, 3, 3, 3]
    operators = [
        shaped("aten::mm", 100, 5, [2**62, 2**62], [2**62, 2]),
        shaped("aten::mm", 110, 5, [-1, 2], "text"),
        shaped("aten::cudnn_convolution", 120, 5, image, weight),
        shaped("aten::cudnn_convolution", 130, 5, image, weight, values=["", "", "0", "0", "1"]),
        shaped("aten::cudnn_convolution", 140, 5, image, weight, values=["", "", "0", "1.5", "1"]),
        shaped("aten::_flash_attention_forward", 150, 5, *[[100, 8, 64]] * 3),
    ]
    trace = one_step(operators)
    assert stats(trace, "flops") == [] and len(stats(trace, "shapes")) == len(operators)


@pytest.mark.parametrize(
    ("columns", "alignment", "lost"), [(50257, 1, [500]), (50257, 8, []), (50304, 1, [])]
)
def test_unaligned_products_need_both_size_and_kernel(columns, alignment, lost):
    trace = one_step(product(n=columns), FAST_GEMM.replace("align8", f"align{alignment}"))
    found = json.loads(gputap("analyze", trace, "-r", "unaligned_products", "--json").stdout)
    assert [finding["lost_us"] for finding in found] == lost
    assert all("50257 is no multiple of 8" in finding["evidence"] for finding in found)


@pytest.mark.parametrize("gpu", ["h100", "mi300x"])
def test_a_real_model_does_what_its_architecture_says(gpu):
    """Qwen1.5-0.5B without its head, on 16 sequences of 559 tokens."""
    tokens, width, hidden, layers = 16 * 559, 1024, 2816, 24
    per_token = 2 * (4 * width**2 + 3 * width * hidden) + 4 * 559 * width
    rotary = 2 * 32 * 559
    rows = stats(public_data(f"kineto/{gpu}-qwen-0.5b.json.gz"), "flops")
    assert sum(row["flops"] for row in rows) == layers * tokens * per_token + rotary
    assert all(0 < row["roof_share"] < 1 for row in rows)
    assert {row["peak_gbps"] for row in rows} == {{"h100": 3350, "mi300x": 5300}[gpu]}


def test_the_gpu_time_of_an_operator_within_itself_counts_once():
    path = one_step([shaped("aten::sum", 10 + depth, 20 - 2 * depth, [8]) for depth in range(2)])
    for report in ("shapes", "ops"):
        assert pick(stats(path, report), "count", "gpu_us") == [(2, 1000)]
