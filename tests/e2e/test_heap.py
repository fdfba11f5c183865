"""--heap-memory-usage and --host-memory-sampling, on programs whose blocks are known."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import GPUTAP, WORKLOADS, gputap, needs_root, python, report, stats, wait_until
from launching import compiled, profile, profiling
from traces import Trace

JEMALLOC = next(Path("/usr/lib").glob("*/libjemalloc.so.2"), None)
MIB = 1 << 20

# Bytes and blocks at the end, then in all.
KNOWN = {
    "by_malloc": (100_000, 1000, 100_000, 1000),
    "by_calloc": (7 * 11, 1, 7 * 11, 1),
    "by_realloc": (3000, 1, 6000, 3),
    "by_reallocarray": (40, 1, 50, 2),
    "by_alignment": (128 + 256 + 512 + 4096, 4, 128 + 256 + 512 + 4096, 4),
    "by_strdup": (6, 1, 6, 1),
    "by_new": (8 + 400 + 8 + 256, 4, 8 + 400 + 8 + 256, 4),
    "deleted": (0, 0, 8 + 400 + 256, 3),
    "after_failures": (50, 1, 50, 1),
    "for_another_thread": (0, 0, 7000, 100),
    "at_the_peak": (0, 0, 64 * MIB, 1),
}
FIGURES = ("at_end_bytes", "at_end_blocks", "total_bytes", "allocations")


@pytest.fixture(scope="module")
def allocating(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heap")
    source = (WORKLOADS / "allocating.cpp").read_text()
    flags = ("-O0", "-std=c++17", "-fno-builtin", "-c")
    part = compiled(source, *flags, name=folder / "part.o", compiler="c++")
    for name, libraries in {"plain": [], "with_jemalloc": [JEMALLOC] if JEMALLOC else []}.items():
        command = ["c++", part, "-o", folder / name, *libraries, "-pthread", "-ldl"]
        subprocess.run(command, check=True)
    return folder / "plain"


def rows_of(rows, function):
    return [row for row in rows if f"\n{function} (" in "\n" + (row["stack"] or "")]


def figures(rows, function):
    return tuple(sum(row[field] for row in rows_of(rows, function)) for field in FIGURES)


def heap_source(trace):
    return next(row for row in report(trace)["sources"] if row["name"] == "heap")


def assert_known(trace):
    rows = stats(trace, "heap")
    assert {function: figures(rows, function) for function in KNOWN} == KNOWN
    assert (rows[0]["function"], rows[0]["at_peak_bytes"]) == ("at_the_peak", 64 * MIB)
    assert not any(row["is_estimate"] for row in rows)
    assert not any("gputap" in frame for row in rows for frame in row["stack"].splitlines())
    assert (heap_source(trace)["reason"], heap_source(trace)["dropped"]) == (None, 0)


@pytest.mark.parametrize("allocator", ["glibc", "preloaded", "linked"])
def test_every_form_is_counted_once_by_whatever_allocator(allocating, allocator):
    program, env = allocating, dict(os.environ)
    if allocator != "glibc" and not JEMALLOC:
        pytest.skip("needs libjemalloc2")
    if allocator == "preloaded":
        env["LD_PRELOAD"] = str(JEMALLOC)
    if allocator == "linked":
        program = allocating.with_name("with_jemalloc")
    done = profile("--heap-memory-usage", program, "known", env=env)
    assert done.stdout == f"allocator {'glibc' if allocator == 'glibc' else 'jemalloc'}\n"
    assert_known(done.trace)
    assert stats(done.trace, "memory") == []
    sql = "SELECT sum(bytes) AS live FROM heap WHERE function = 'by_realloc'"
    assert "3000" in gputap("query", done.trace, sql, "--csv").stdout.split()


def test_attach_passes_over_older_blocks_and_leaves_the_job_sound(allocating, start):
    job = start(allocating, "wait", "known", "free_older", "fork", "wait", "churn")
    job.expect("waiting")
    both = ("--heap-memory-usage=true", "--host-memory-sampling=true")
    command = ("attach", job.pid, "-t", "none", *both, "-d", "100", "-o", "x.tap")
    recorder = start(GPUTAP, *command, stderr=subprocess.STDOUT)
    recorder.expect("Recording")
    job.send("")
    job.expect("waiting")
    recorder.process.send_signal(signal.SIGINT)
    recorder.wait()
    job.send("")
    assert job.wait() == 0
    assert_known("x.tap")
    assert figures(stats("x.tap", "heap"), "in_the_child") == (0, 0, 0, 0)
    (process,) = stats("x.tap", "host_memory")
    assert 100_000 < process["heap_bytes"] < 200_000


def test_resident_memory_is_shown_with_the_heap(allocating, start):
    both = ("--heap-memory-usage", "--host-memory-sampling")
    job, trace = start(*profiling(*both, allocating, "resident", "wait")), "x.tap"
    job.expect("waiting")

    def is_sampled():
        time.sleep(0.1)  # the file grows once a second
        done = gputap("stats", trace, "-r", "host_memory", "--json", status=None)
        rows = json.loads(done.stdout or "[]")
        return any((row["peak_resident_bytes"] or 0) > 32 * MIB for row in rows)

    wait_until(is_sampled, "a reading")
    job.send("")
    assert job.wait() == 0
    (process,) = stats(trace, "host_memory")
    assert process["peak_heap_bytes"] == pytest.approx(288 * MIB, abs=MIB)
    assert 32 * MIB < process["peak_resident_bytes"] < 100 * MIB  # the rest was never touched
    series = stats(trace, "host_memory_series")
    assert max(row["heap_bytes"] or 0 for row in series) == process["peak_heap_bytes"]
    assert max(row["resident_bytes"] or 0 for row in series) == process["peak_resident_bytes"]
    text = " ".join(gputap("report", trace).stdout.split())
    assert "heap peaks at 288 MiB" in text
    assert "resident memory peaks at" in text
    assert "untouched" in text


@needs_root
def test_the_summary_tells_the_heaps_of_two_hosts_apart(allocating):
    for host in ("north", "south"):
        named = ("unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$@"', "-")
        profile("--heap-memory-usage", allocating, "resident", output=f"{host}.tap", prefix=named)
    heaps = gputap("report", ".").stdout.split("Heap by stack")[1].split("\n\n")[0]
    assert "north" in heaps and "south" in heaps


def test_resident_memory_alone_leaves_the_heap_unknown(allocating, start):
    job, trace = start(allocating, "resident", "wait"), "x.tap"
    job.expect("waiting")
    gputap("attach", job.pid, "--host-memory-sampling", "-d", "50ms", "-o", trace)
    (process,) = stats(trace, "host_memory")
    assert (process["peak_heap_bytes"], heap_source(trace)["status"]) == (None, "off")
    assert process["peak_resident_bytes"] > 32 * MIB


def test_busy_callers_are_estimated_and_the_others_stay_exact(allocating):
    # Few come after the busy ones, since one caller in 5,000 shares its count with one of those.
    trace = profile("--heap-memory-usage", allocating, "known", "churn", "hold").trace
    rows = stats(trace, "heap")
    assert {function: figures(rows, function) for function in KNOWN} == KNOWN
    assert figures(rows, "held") == (100 * 999, 100) * 2
    assert figures(rows, "churned") == pytest.approx((0, 0, 2e6 * 48, 2e6), rel=0.1)
    assert figures(rows, "leaked_often") == pytest.approx((2e5 * 24, 2e5) * 2, rel=0.1)
    assert all(row["is_estimate"] for row in rows_of(rows, "churned"))
    assert not any(row["is_estimate"] for row in rows_of(rows, "by_malloc") + rows_of(rows, "held"))
    assert "were sampled" in heap_source(trace)["reason"]
    assert report(trace)["events"] < 500_000


def test_frees_that_found_the_pool_full_are_no_leaks(allocating, start):
    steps = ("hold", "wait", "flood", "release", "wait", "rest")
    job = start(*profiling("--heap-memory-usage", allocating, *steps))
    job.expect("waiting")
    job.process.send_signal(signal.SIGSTOP)
    job.send("")
    job.expect("waiting")
    job.process.send_signal(signal.SIGCONT)
    job.send("")
    assert job.wait() == 0
    source, held = heap_source("x.tap"), figures(stats("x.tap", "heap"), "held")
    assert source["dropped"] > 0
    assert held[2:] == (100 * 999, 100)
    assert held[:2] == (0, 0) or "look live" in (source["reason"] or "")


def test_a_killed_job_keeps_its_blocks(allocating):
    done = profile("--heap-memory-usage", allocating, "known", "die", status=None)
    assert figures(stats(done.trace, "heap"), "by_malloc") == KNOWN["by_malloc"]


def test_importing_torch_leaves_room_for_later_stacks_and_names():
    Path("job.py").write_text(
        "import os, torch\nkept = torch.ones(1 << 22, dtype=torch.uint8)\nkept.neg()\nos._exit(0)\n"
    )
    trace = profile("-t", "torch", "--heap-memory-usage", python("torch-newest"), "job.py").trace
    rows = stats(trace, "heap")
    (tensor,) = [
        row
        for row in rows
        if (row["location"] or "").endswith("job.py:2 in <module>") and row["at_end_bytes"] >= MIB
    ]
    assert (tensor["at_end_bytes"], tensor["is_estimate"]) == (4 * MIB, False)
    assert "aten::neg" in [row["name"] for row in stats(trace, "ops")]
    assert "stacks are missing" not in heap_source(trace)["reason"]
    (process,) = stats(trace, "host_memory")
    assert any("smaller stacks" in row["where"] for row in rows)
    assert sum(row["at_peak_bytes"] for row in rows) == process["peak_heap_bytes"]


def test_python_allocations_name_their_line_also_in_a_late_library():
    Path("job.py").write_text(
        "def cache():\n"
        "    return [bytearray(1 << 20) for _ in range(5)]\n"
        "kept = cache()\n"
        "import ctypes, os\n"
        "libc = ctypes.CDLL(None)\n"
        "libc.calloc(3, 1 << 10); libc.strdup(b'x' * 70000)\n"
        "os._exit(0)\n"
    )
    command = ("-t", "none", "--heap-memory-usage", python("3.12"), "-I", "-S", "job.py")
    rows = stats(profile(*command).trace, "heap")
    assert rows[0]["location"].endswith("job.py:2 in cache")
    assert (rows[0]["at_end_bytes"], rows[0]["at_end_blocks"]) == (5 * (MIB + 1), 5)
    (copy,) = [row for row in rows if "strdup" in row["function"] and row["total_bytes"] == 70001]
    assert copy["location"].endswith("job.py:6 in <module>")


def test_each_process_has_its_own_command():
    trace = Trace()
    for pid in (1, 2):
        counters = trace.process(pid, command=f"/bin/job {pid}").counters("host_memory")
        counters.count("resident memory", 0, pid * MIB)
    trace.window(0, 100)
    assert [row["command"] for row in stats(trace.write(), "host_memory")] == ["job 2", "job 1"]


@pytest.mark.parametrize("loader", [(), ("/usr/bin/ld.so",)], ids=["plain", "through ld.so"])
def test_an_allocator_that_the_job_closes_stays_loaded_for_its_callers(loader):
    """The loader notes who needs it as it binds a call, so the probe must not bind that call."""
    define = "void *_Znwm(unsigned long size) { static char block[8]; return block; }"
    call = "void *_Znwm(unsigned long); int work(void) { return !_Znwm(8); }"
    compiled(define, "-shared", "-fPIC", name="allocator.so")
    compiled(call, "-shared", "-fPIC", "-Wl,-z,lazy", name="caller.so")
    program = compiled(
        """
        #include <dlfcn.h>
        int main(void) {
            void *allocator = dlopen("./allocator.so", RTLD_LAZY | RTLD_GLOBAL);
            int (*work)(void) = dlsym(dlopen("./caller.so", RTLD_LAZY), "work");
            return work() || dlclose(allocator) || work();
        }
        """
    )
    profile("-t", "heap", *loader, program)


def test_a_lazily_bound_allocator_is_seen_from_its_first_call():
    define = """
        static char pool[20][4096], used;
        void *_Znwm(unsigned long size) { return pool[used++]; }
        void _ZdlPv(void *block) {}
    """
    call = """
        void *_Znwm(unsigned long), _ZdlPv(void *);
        void work(void) { for (int i = 0; i < 20; i++) _ZdlPv(_Znwm(4096)); }
    """
    allocator = compiled(define, "-shared", "-fPIC", "-Wl,-soname,pool.so", name="pool.so")
    flags = ("-shared", "-fPIC", "-O0", "-Wl,-z,lazy,-rpath,$ORIGIN")
    compiled(call, *flags, allocator, name="caller.so")
    program = compiled(
        """
        #include <dlfcn.h>
        int main(void) { ((void (*)(void))dlsym(dlopen("./caller.so", RTLD_LAZY), "work"))(); }
        """
    )
    rows = stats(profile("-t", "heap", program).trace, "heap")
    assert figures(rows, "work") == (0, 0, 20 * 4096, 20)
