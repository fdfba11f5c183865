"""What would spoil the packages, seen without making them; tests/release tries the real ones."""

import re
import subprocess
import sys

import pytest
from harness import GPUTAP, ROOT, gputap

PACKAGE = ROOT / "package"


def glibc_symbols(path):
    table = subprocess.check_output(["objdump", "-T", path], text=True)
    return [(name, int(minor)) for minor, name in re.findall(r"GLIBC_2\.(\d+)\S* +(\w+)", table)]


def test_calls_nothing_that_glibc_2_28_lacks():
    loaded = subprocess.check_output(["ldd", GPUTAP], text=True)
    libraries = re.findall(r"/\S+", loaded)
    have = {name for path in libraries for name, minor in glibc_symbols(path) if minor <= 28}
    have |= {"stat", "fstat", "lstat", "fstatat", "mknod", "mknodat"}  # were in libc_nonshared.a
    have |= set(re.findall(r"^\w.*?(\w+)\(", (PACKAGE / "glibc_2_28.c").read_text(), re.M))
    called = {name for name, _ in glibc_symbols(GPUTAP)}
    if any(name.startswith("__isoc23_") for name in called):
        pytest.skip("packages are not made on a glibc as new as this")
    assert "fork" in called
    assert {name for name in called - have if name.removesuffix("64") not in have} == set()


def test_completions_offer_only_options_that_exist():
    subprocess.run([sys.executable, "-B", PACKAGE / "completions.py", GPUTAP, "."], check=True)
    with open("bash-completion/completions/gputap") as script:
        offers = dict(re.findall(r'"(\w+) "\*" -"\*\) offers="(.*)"', script.read()))
    assert {"--steps", "-o"} <= set(offers["attach"].split())
    unknown = []
    for command, options in offers.items():
        for option in set(options.split()) - {"--help"}:
            # Whether or not the option takes a value, the command gets no further than these.
            said = gputap(command, option, "--wrong", "--wrong", status=2).stderr
            if re.search(rf"unknown option {option}\b|does not go with", said):
                unknown.append(said)
    assert not unknown, "".join(unknown)


@pytest.mark.parametrize("member", ["libiberty.a(cplus-dem.o)", "libelf.a(elf_begin.o)"])
def test_notices_refuse_code_under_other_terms(member):
    command = [sys.executable, PACKAGE / "notices.py", "/dev/stdin", "NOTICES"]
    done = subprocess.run(command, input=f"/usr/lib/{member}\n", capture_output=True, text=True)
    assert done.returncode == 1
    assert f"{member} is linked in" in done.stderr
