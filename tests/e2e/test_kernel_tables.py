"""Kernels' names, classes and figures, and GPU time rolled up to what asked for it."""

import random
import statistics

import pytest
from harness import gputap, public_data, stats
from test_reports import pick
from traces import ALL_REDUCE, GEMM, GEMM_BACKWARD, RELU, TRAIN, Trace, training

# Those that the real traces below lack, and those whose short name takes some finding.
NAMES = [
    (RELU, "elementwise<Relu>", "elementwise", False),
    (
        "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl<at::native::"
        "BinaryFunctor<float, at::native::binary_internal::MulFunctor<float> > >(int)>(int)",
        *("elementwise<MulFunctor>", "elementwise", False),
    ),
    (
        "std::enable_if<(((8)>(0)))&&vllm::_t<c10::Half>::exists, void>::type "
        "vllm::fused_add_rms_norm_kernel<c10::Half, 8>(c10::Half*)",
        *("fused_add_rms_norm_kernel", "norm", False),
    ),
    (
        "void cutlass::Kernel2<cutlass_80_simt_sgemm_128x32>(cutlass_80_simt_sgemm_128x32::Params)",
        *("cutlass_80_simt_sgemm_128x32", "gemm", False),
    ),
    (
        "void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*)",
        *("cross_device_reduce_1stage", "comm", False),
    ),
    ("void deep_ep::intranode::dispatch<8>(int4*)", "dispatch", "comm", False),
    ("void (anonymous namespace)::mine(cublasGemvTensor<float>, ncclComm*)", "mine", "other", None),
    ("_ZN5aiter14rmsnorm_kernelIDF16bEEvPT_", "rmsnorm_kernel", "norm", False),
    ("_Z99cut", "_Z99cut", "other", None),
    ("triton_poi_fused_all_reduce_convolution_0", None, "elementwise", False),
    ("triton_tem_fused_mm_0", None, "gemm", None),
    ("volta_fp16_s884gemm_fp16_128x128_ldg8_f2f_nn", None, "gemm", True),
    ("volta_fp16_s884cudnn_fp16_256x128_ldg8_relu_f2f_exp_small_nhwc_tn_v1", None, "conv", True),
    ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x64x8_stage3_ffma", None, "gemm", False),
    ("Cijk_Ailk_Bljk_SB_MT64x64x16_SN_AMAS3", None, "gemm", False),
]

# Trace: the start of a short name, with its class and Tensor Core use.
REAL = {
    "v100-resnet50-2021-workers0": [
        ("volta_scudnn_", "conv", False),
        ("dgrad_engine", "conv", False),
        ("volta_sgemm_", "gemm", False),
        ("bn_bw_", "norm", False),
        ("nchwToNhwc", "layout", False),
    ],
    "a100-ddp-resnet-rank0": [
        ("sm80_xmma_", "conv", True),
        ("ImplicitGemmConvolution", "conv", True),
        ("ampere_sgemm_", "gemm", False),
        ("ncclKernel_", "comm", False),
    ],
    "a100-train-cudagraphs-rank0": [
        ("cutlass_80_tensorop_", "gemm", True),
        ("split_embedding_", "embedding", False),
        ("multi_tensor<Adam", "optimizer", False),
    ],
    "h100-qwen-0.5b": [("sm90_xmma_gemm_", "gemm", True), ("flash_fwd_", "attention", True)],
    "b200-eager-rank0": [
        ("bmm_", "gemm", True),
        ("nvjet_", "gemm", True),
        ("fmhaSm100", "attention", True),
        ("multimem_all_reduce", "comm", False),
    ],
    "mi300x-ddp-resnet-checkpointing-rank0": [
        ("Cijk_", "gemm", True),
        ("igemm_", "conv", True),
        ("kernel_grouped_conv_", "conv", True),
        ("ncclDevKernel_", "comm", False),
    ],
    "mi300x-torch-compile": [
        ("triton_poi_", "elementwise", False),
        ("triton_red_", "reduction", False),
        ("attn_fwd", "attention", True),
    ],
    "vllm-prefill-piecewise-graphs": [
        ("_matmul_ogs_", "gemm", True),
        ("kernel_unified_attention", "attention", True),
        ("Rmsnorm2dFwd", "norm", False),
        ("reshape_and_cache_flash", "layout", False),
    ],
}


def test_names():
    trace = Trace()
    stream = trace.process().stream()
    for index, (name, *_) in enumerate(NAMES):
        stream.add("kernel", name, 0, 100 - index)
    path = trace.write()
    assert pick(stats(path, "kernels"), "name short_name class tensor_core") == [
        (name, short or name, *rest) for name, short, *rest in NAMES
    ]
    assert RELU not in gputap("stats", path, "-r", "kernels").stdout
    assert RELU in gputap("stats", path, "-r", "kernels", "--full").stdout


@pytest.mark.parametrize("name", REAL)
def test_classes_of_real_kernels(name):
    rows = stats(public_data(f"kineto/{name}.json.gz"), "kernels")
    for start, *expected in REAL[name]:
        found = [row for row in rows if row["short_name"].startswith(start)]
        assert set(pick(found, "class tensor_core")) == {tuple(expected)}, start
    assert sum(row["share"] for row in rows if row["class"] == "other") < 0.1


def test_spread_agrees_with_statistics():
    chance, trace = random.Random(3), Trace()
    stream = trace.process().stream()
    durations = {
        f"k{count}": [2 * chance.randrange(10 ** chance.randrange(1, 7)) for _ in range(count)]
        for count in (1, 2, 3, 10, 101, 500)
    }
    for name, values in durations.items():
        for value in values:
            args = {"grid": [value, 2, 1], "block": [128, 1, 1]}
            stream.add("kernel", name, 0, value, args)
    rows = stats(trace.write(), "kernels")
    assert len(rows) == len(durations)
    for row in rows:
        values = durations[row["name"]]
        assert row["mean_us"] == pytest.approx(statistics.mean(values), abs=0.001)
        assert pick([row], "median_us min_us max_us grid block") == [
            (statistics.median(values), min(values), max(values), f"{max(values)}x2x1", "128x1x1")
        ]


def test_classes_launches_copies_and_calls():
    path = training()
    assert pick(stats(path, "classes"), "class count total_us tensor_core_share") == [
        ("gemm", 6, 1501.5, 1),
        ("comm", 3, 750, 0),
        ("elementwise", 3, 148.5, 0),
    ]
    assert pick(stats(path, "launches"), "name call_median_us delay_median_us") == [
        *((GEMM_BACKWARD, 10, 60), (ALL_REDUCE, 10, 80), (GEMM, 20, 20), (RELU, 10, 70.5))
    ]
    assert pick(stats(path, "copies"), "name count total_us bytes gb_per_s") == [
        ("Memcpy HtoD (Pageable -> Device)", 3, 60, 240, 0.004)
    ]
    assert pick(stats(path, "api"), "name count total_us min_us max_us")[:2] == [
        ("cudaStreamSynchronize", 3, 510, 170, 170),
        ("cudaLaunchKernel", 6, 90, 10, 20),
    ]


def test_backward_work_rolls_up_to_the_module_and_line_of_its_forward():
    path = training()
    assert pick(stats(path, "modules"), "name count gpu_us") == [
        ("nn.Module: Linear (fc)", 3, 601.5 + 900)
    ]
    assert pick(stats(path, "lines"), "location count gpu_us") == [
        (f"{TRAIN}:12 in forward", 6, 601.5 + 900),
        (None, 3, 750),
        (f"{TRAIN}:13 in forward", 3, 148.5),
        (f"{TRAIN}:20 in main", 3, 60),
    ]


def test_nested_modules_and_ranges():
    trace = Trace()
    job = trace.process()
    main, stream = job.thread(1), job.stream()
    for name, start, end in [("outer", 0, 100), ("inner", 10, 50)]:
        main.add("module", name, start, end)
        main.add("range", name, start + 1, end - 1)
    main.add("operator", "aten::mm", 15, 30)
    for link, (at, cost) in enumerate([(20, 7), (60, 3)], 1):
        main.add("runtime", "cudaLaunchKernel", at, at + 1, link=link)
        stream.add("kernel", "k", at + 5, at + 5 + cost, link=link)
    stream.add("range", "inner", 25, 32)  # Kineto's copy of it, which is no second call
    path = trace.write()
    for name in ("modules", "nvtx_sum"):
        rows = stats(path, name)
        assert pick(rows, "name count gpu_us self_gpu_us") == [
            ("outer", 1, 10, 3),
            ("inner", 1, 7, 7),
        ]
    assert pick(stats(path, "nvtx_kern_sum"), "range total_us") == [("inner", 7), ("outer", 3)]


@pytest.mark.parametrize(
    ("file", "is_users"),
    [
        *((file, True) for file in ("model.py", "models/torch.py", "torchy/net.py", "/a/vllm.py")),
        *((file, False) for file in ("torch/nn/modules/module.py", "transformers/trainer.py")),
        *((file, False) for file in ("threading.py", "logging/__init__.py", "<frozen os>")),
        ("/env/lib/python3.12/site-packages/x/y.py", False),
        ("/tmp/torchinductor_me/ab/cd.py", False),
    ],
)
def test_the_users_code_is_told_from_libraries_by_its_path(file, is_users):
    trace = Trace()
    job = trace.process()
    main = job.thread(1)
    main.add("python", ("outer", "train.py", 1), 0, 100)
    main.add("python", ("inner", file, 2), 10, 90)
    main.add("c_call", "linear", 20, 80)
    main.add("runtime", "cudaLaunchKernel", 30, 40, link=1)
    job.stream().add("kernel", "k", 50, 60, link=1)
    expected = f"{file}:2 in inner" if is_users else "train.py:1 in outer"
    assert pick(stats(trace.write(), "kernels"), "location") == [(expected,)]


def test_nsys_names():
    path = training()
    for alias, name in {
        "cuda_gpu_kern_sum": "kernels",
        "cuda_gpu_kern_gb_sum": "kernels",
        "cuda_api_sum": "api",
        "cuda_gpu_mem_time_sum": "copies",
        "cuda_gpu_mem_size_sum": "copies",
        "cuda_kern_exec_sum": "launches",
        "nvtx_gpu_proj_sum": "ranges",
    }.items():
        assert stats(path, alias) == stats(path, name) != []
    assert pick(stats(path, "cuda_gpu_sum"), "class total_us")[-1] == ("memory", 60)
    assert pick(stats(path, "cuda_gpu_trace"), "start_us stream correlation grid bytes")[:2] == [
        (95, 7, 1, None, 80),
        (200, 7, 2, "8x1x1", None),
    ]
    assert pick(stats(path, "cuda_api_trace"), "start_us thread name")[0] == (
        *(92, 100, "cudaMemcpyAsync"),
    )
