"""Our tables of other programs' structures, against their real headers."""

import subprocess

import pytest
from harness import CACHE, PYTHONS, ROOT


@pytest.mark.parametrize("version", PYTHONS)
def test_python_layout(version):
    headers = CACHE / f"python-{version}/include/python{version}"
    source = ROOT / "tests/abi/python_layouts.c"
    subprocess.run(["cc", "-w", f"-I{headers}", f"-I{ROOT}/src", source, "-o", "check"], check=True)
    assert subprocess.check_output("./check", text=True) == f"checked {version}\n"


@pytest.mark.parametrize(("torch", "standard"), [("torch-oldest", 17), ("torch-newest", 20)])
def test_torch_layout(torch, standard):
    headers = next((CACHE / torch).glob("lib/python3*/site-packages/torch/include"))
    options = [f"-std=c++{standard}", "-w", "-fsyntax-only", "-fno-access-control"]
    source = ROOT / "tests/abi/torch_layouts.cpp"
    subprocess.run(["c++", *options, f"-I{headers}", f"-I{ROOT}/src", source], check=True)
