"""The probe as a file: what it needs, and what it adds to a job."""

import os
import re
import subprocess

import pytest
from harness import GPUTAP, ROOT, wait_until
from loading import PROBE, assert_echoes, load, old_sysroot, probe_threads, ready

ENTRY_POINTS = {
    "InitializeInjection",
    "InitializeInjectionNvtx",
    "InitializeInjectionNvtx2",
    "__asan_default_options",
    "unshare",
    "setns",
    "setgroups",
    "initgroups",
    *(f"set{which}{kind}id" for which in ("", "e", "re", "res") for kind in "ug"),
}


def readelf(option):
    return subprocess.check_output(["readelf", "--wide", option, PROBE], text=True)


def test_needs_only_glibc_2_17():
    assert set(re.findall(r"NEEDED.*\[(.*)\]", readelf("--dynamic"))) <= {
        "libc.so.6",
        "libpthread.so.0",
        "libdl.so.2",
    }
    assert not re.search("RPATH|RUNPATH|RELR|TEXTREL", readelf("--dynamic"))
    versions = re.findall(r"Name: GLIBC_(\S+)", readelf("--version-info"))
    assert max(tuple(map(int, version.split("."))) for version in versions) <= (2, 17)


def test_exports_only_entry_points_and_has_no_thread_local_storage_or_executable_stack():
    exports = subprocess.check_output(["nm", "-D", "--defined-only", "-j", PROBE], text=True)
    assert set(exports.split()) <= ENTRY_POINTS
    segments = readelf("--segments")
    assert not re.search(r"^\s*TLS", segments, re.M)
    assert re.search(r"GNU_STACK.* RW  ", segments)


def test_is_embedded_without_debug_information():
    assert ".debug_" not in readelf("--sections")
    assert PROBE.read_bytes() in GPUTAP.read_bytes()


@pytest.mark.parametrize("libraries", [[], ["-lpthread", "-ldl"]])
def test_loads_on_glibc_2_17(start, libraries):
    system = old_sysroot()
    loader = next((system / "lib64").glob("ld-linux-*"))
    flags = [f"--sysroot={system}", f"-B{system}/usr/lib64", f"-L{system}/usr/lib64"]
    source = ROOT / "tests" / "loader" / "plain.c"
    subprocess.run(
        ["cc", *flags, source, "-o", "old", "-Wl,--no-as-needed", *libraries], check=True
    )
    job = ready(start(loader, "--library-path", system / "lib64", os.path.abspath("old")))
    load(job.pid)  # which binds every symbol
    wait_until(lambda: probe_threads(job.pid) == 1)
    with open(f"/proc/{job.pid}/maps") as maps:
        assert {"libc-2.17.so", "libpthread-2.17.so"} <= set(
            re.findall(r"lib\w+-2.17.so", maps.read())
        )
    assert_echoes(job)
