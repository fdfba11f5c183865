"""Our tables of other programs' structures, against their real headers."""

import subprocess

import pytest
from harness import CACHE, PYTHONS, ROOT, home, python, torch_cuda, torch_minor, torches


@pytest.mark.parametrize("version", PYTHONS)
def test_python_layout(version):
    headers = home(version) / f"include/python{version}"
    source = ROOT / "tests/abi/python_layouts.c"
    subprocess.run(["cc", "-w", f"-I{headers}", f"-I{ROOT}/src", source, "-o", "check"], check=True)
    assert subprocess.check_output("./check", text=True) == f"checked {version}\n"


@pytest.mark.parametrize("torch", torches())
def test_torch_layout(torch):
    standard = 17 if torch_minor(torch) < 10 else 20
    headers = next(home(torch).glob("lib/python3*/site-packages/torch/include"))
    options = [f"-std=c++{standard}", "-w", "-fsyntax-only", "-fno-access-control"]
    options.append(f"-I{headers}/torch/csrc/api/include")
    if torch_minor(torch) in (6, 7):  # whose flight recorder is NCCL's alone
        options.append("-DUSE_C10D_NCCL")
        options.append(f"-I{CACHE}/cuda-{torch_cuda(torch)}/include")
        for name in (torch, "torch-newest"):  # only the second has <nv/target>
            options += [f"-I{path}" for path in home(name).glob("lib/*/*/nvidia/*/include")]
    if torch_minor(torch) >= 6:
        options += ["-include", ROOT / "tests/abi/recorder_layouts.hpp"]
    source = ROOT / "tests/abi/torch_layouts.cpp"
    subprocess.run(["c++", *options, f"-I{headers}", f"-I{ROOT}/src", source], check=True)


CHECK_LINES = """
import argparse, asyncio.tasks, ctypes, dis, sys
find = ctypes.CDLL("./line_table.so").line_table_find
pending = [module.__loader__.get_code(module.__name__) for module in (argparse, asyncio.tasks)]
checked = 0
while pending:
    code = pending.pop()
    pending += [constant for constant in code.co_consts if isinstance(constant, type(code))]
    table = code.co_lnotab if sys.version_info < (3, 10) else code.co_linetable
    for offset, line in dis.findlinestarts(code):
        size = ctypes.c_size_t(len(table))
        found = find(sys.version_info[1], table, size, code.co_firstlineno, offset)
        assert found == line or not line, (code, offset, found, line)
        checked += 1
assert checked > 1000
"""


@pytest.mark.parametrize("version", PYTHONS)
def test_lines_agree_with_pythons_own(version):
    source = ROOT / "src"
    build = ["cc", "-shared", "-fPIC", "-I", source, source / "process" / "line_table.c"]
    subprocess.run([*build, "-o", "line_table.so"], check=True)
    subprocess.run([python(version), "-c", CHECK_LINES], check=True)
