"""The osrt source. The C workload asserts for itself that each call behaves as it does alone."""

import contextlib
import json
import os
import platform
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from capturing import recording, source
from harness import CACHE, PYTHONS, WORKLOADS, gputap, python, query_rows, report, stats, wait_until
from launching import compiled, profile, profiling, script
from loading import old_sysroot
from ranging import ending, series
from traces import Trace

JEMALLOC = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libjemalloc.so.2")
EVERY_CALL = ("--osrt-threshold=0", "--osrt-backtrace-threshold=0")
PLUGIN = """
    #include <unistd.h>
    int doze_in_plugin(void) { return usleep(1000) ? 1 : 0; }
"""


def calls(trace, where="1"):
    sql = f"SELECT * FROM os_calls WHERE {where} ORDER BY start_us"
    return query_rows(trace, sql)


def functions(call):
    """Innermost first."""
    return [frame.split(" (")[0] for frame in reversed((call["stack"] or "").split(";"))]


def run(*arguments, **options):
    return profile("-t", "osrt", *arguments, stdin=subprocess.DEVNULL, **options).trace


def ask(job, action):
    job.send(action)
    return int(job.expect(f"done {action}"))


@pytest.fixture(scope="module")
def blocking(tmp_path_factory):
    """Without -pthread or frame pointers, and bound lazily."""
    folder = tmp_path_factory.mktemp("blocking")
    compiled(PLUGIN, "-shared", "-fPIC", name=folder / "plugin.so")
    flags = ("-fomit-frame-pointer", "-D_FORTIFY_SOURCE=2", "-Wl,-z,lazy,-rpath,$ORIGIN")
    return compiled((WORKLOADS / "blocking.c").read_text(), *flags, name=folder / "blocking")


@pytest.fixture(scope="module")
def contended(blocking):
    actions = ("contend", "lock_alone", "doze", "load", "load")
    return run(blocking, *actions, cwd=blocking.parent)


def test_each_wait_has_its_function_reason_and_stack(contended):
    seen = {(call["name"], call["reason"], functions(call)[0]) for call in calls(contended)}
    assert seen >= {
        ("pthread_mutex_lock", "lock", "take_mutex"),
        ("pthread_rwlock_rdlock", "lock", "take_rwlock"),
        ("pthread_cond_wait", "condition", "await_condition"),
        ("futex", "futex", "await_futex"),
        ("read", "pipe", "read_byte"),
        ("read", "network", "read_byte"),
        ("usleep", "sleep", "doze"),
    }
    doze = calls(contended, "name = 'usleep'")[0]
    assert functions(doze)[:3] == ["doze", "perform", "main"]
    assert functions(doze)[-1] == "_start"
    assert doze["duration_us"] >= 2000
    assert source("osrt", contended)["status"] == "recorded"
    assert report(contended)["dropped"] == 0


def test_free_locks_are_not_recorded_even_with_no_threshold(blocking):
    trace = run(*EVERY_CALL, blocking, "lock_alone")
    assert [call["name"] for call in calls(trace)] == ["fflush"]


def test_a_library_is_hooked_before_its_first_use_and_named_after_it_has_gone(contended):
    stacks = [functions(call)[:2] for call in calls(contended, "name = 'usleep'")[1:]]
    assert stacks == [["doze_in_plugin", "load"]] * 2


def test_reports(contended):
    usleep = next(row for row in stats(contended, "osrt_sum") if row["name"] == "usleep")
    spans = calls(contended, "name = 'usleep'")
    assert usleep["count"] == 3
    assert usleep["total_us"] == pytest.approx(sum(span["duration_us"] for span in spans))
    assert stats(contended, "osrt") == stats(contended, "osrt_sum")

    rows = stats(contended, "suspended")
    (condition,) = [row for row in rows if row["reason"] == "condition"]
    assert condition["tid"] != condition["pid"]
    assert (condition["call"], condition["location"]) == ("pthread_cond_wait", "await_condition")
    assert condition["stack"][1].startswith("run")
    (sleep,) = [row for row in rows if row["reason"] == "sleep"]
    assert (sleep["tid"], sleep["total_us"]) == (sleep["pid"], usleep["total_us"])
    assert "main thread of PID" in " ".join(gputap("report", contended).stdout.split())


def test_the_summary_tells_apart_ranks_with_one_pid():
    for rank, host in enumerate(("north", "south")):
        trace = Trace(host)
        process = trace.process(pid=7, rank=rank)
        process.source("osrt")
        process.thread(7).add("os_call", "poll", 0, 1000 * (rank + 1), {"reason": "poll"})
        trace.write(f"{host}.tap")
    summary = gputap("report", "north.tap", "south.tap").stdout
    assert "PID 7 (rank 1) waited: poll 2.00 ms\n" in summary


def test_a_chrome_export_reads_back(contended):
    gputap("export", contended, "--format", "chrome", "-o", "x.json")
    assert [(call["name"], call["reason"]) for call in calls("x.json")] == [
        (call["name"], call["reason"]) for call in calls(contended)
    ]
    assert stats("x.json", "ranges") == []


def test_an_sqlite_export_has_the_calls(contended):
    gputap("export", contended, "--format", "sqlite", "-o", "x.db")
    with contextlib.closing(sqlite3.connect("x.db")) as database:
        rows = database.execute("SELECT name, stack FROM os_calls ORDER BY start_us").fetchall()
    assert rows == [(call["name"], call["stack"]) for call in calls(contended)]


def test_thresholds(blocking):
    long = run("--osrt-threshold=1000000000000", blocking, "doze")
    assert calls(long) == []
    bare = run("--osrt-backtrace-threshold=1000000000000", blocking, "doze", output="bare.tap")
    assert [call["stack"] for call in calls(bare, "name = 'usleep'")] == [None]


def test_calls_behave_as_they_do_alone(blocking):
    trace = run(*EVERY_CALL, blocking, "keep_contracts", "cancel", "jump", "spawn", "storm")
    seen = calls(trace, "name != 'write'")
    assert {"open", "fcntl", "pwrite", "mmap", "poll", "waitpid"} <= {row["name"] for row in seen}
    assert [call["whole"] for call in seen if call["name"] in ("read", "pause")] == [0, 0]
    in_handler = next(call for call in seen if call["name"] == "usleep")
    assert functions(in_handler)[:2] == ["doze", "doze_and_jump"]
    # On aarch64 the kernel's return from a handler has no unwind table.
    assert ("pause_until_jump" in functions(in_handler)) == (platform.machine() == "x86_64")
    after_jump = next(call for call in seen if call["name"] == "nanosleep")
    assert (after_jump["whole"], functions(after_jump)[0]) == (1, "pause_until_jump")


def test_cpp_unwinds_through_a_wrapper():
    program = compiled(
        """
        #include <thread>
        #include <unistd.h>
        struct Guard { ~Guard() { write(1, "unwound", 7); } };
        int main() {
            volatile bool is_guarded = false;
            std::thread thread([&] { Guard guard; is_guarded = true; for (;;) sleep(1000); });
            while (!is_guarded) sched_yield();
            pthread_cancel(thread.native_handle());
            thread.join();
        }
        """,
        "-pthread",
        "-w",
        compiler="c++",
    )
    done = profile("-t", "osrt", *EVERY_CALL, program)
    assert done.stdout == "unwound"
    (join,) = calls(done.trace, "name = 'pthread_join'")
    assert functions(join)[:2] == ["std::thread::join", "main"]


def test_jemalloc(blocking):
    environment = {**os.environ, "LD_PRELOAD": str(JEMALLOC)}
    trace = run(*EVERY_CALL, blocking, "churn", "spawn", env=environment)
    assert any("allocate" in functions(call) for call in calls(trace, "name = 'mmap'"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has two versions")
def test_old_symbol_versions_and_the_jobs_interposers_stay_in_place():
    interposer = compiled(
        """
        #include <stdio.h>
        int usleep(unsigned time) { return printf("interposed") < 0; }
        """,
        *("-shared", "-fPIC"),
        name="interposer.so",
    )
    # The old condition is one pointer. The new function would write beyond it.
    program = compiled(
        """
        #include <errno.h>
        #include <pthread.h>
        #include <string.h>
        #include <unistd.h>
        __asm__(".symver pthread_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
        int main(void) {
            static pthread_mutex_t mutex;
            static char room[64], zeros[56];
            int (*volatile taken)(useconds_t) = usleep;
            pthread_mutex_lock(&mutex);
            int result = pthread_cond_timedwait((void *)room, &mutex, &(struct timespec){1});
            return result != ETIMEDOUT || memcmp(room + 8, zeros, 56) || taken(1);
        }
        """,
        *("-fno-pie", "-no-pie", "-Wl,-z,lazy"),
    )
    environment = {**os.environ, "LD_PRELOAD": str(interposer)}
    done = profile("-t", "osrt", *EVERY_CALL, program, env=environment)
    assert done.stdout == "interposed"
    assert [call["name"] for call in calls(done.trace)] == ["usleep"]


def old_glibc(folder="."):
    """The flags to build for glibc 2.17, and the command to run on it."""
    system = old_sysroot()
    flags = (f"--sysroot={system}", f"-B{system}/usr/lib64", f"-L{system}/usr/lib64", "-no-pie")
    loader = next((system / "lib64").glob("ld-linux-*"))
    return flags, (loader, "--library-path", f"{system}/lib64:{folder}")


def test_on_glibc_2_17(blocking):
    flags, loader = old_glibc(blocking.parent)
    program = compiled((WORKLOADS / "blocking.c").read_text(), *flags, "-pthread", "-ldl")
    trace = run(*loader, program, "contend", "load", "jump")
    seen = {(call["name"], functions(call)[0]) for call in calls(trace)}
    assert seen >= {("pthread_cond_wait", "await_condition"), ("usleep", "doze_in_plugin")}


def test_a_library_in_the_gap_between_anothers_segments():
    """The kernel leaves such gaps in the program and in ld.so, and later maps libraries there."""
    in_gap = PLUGIN.replace("? 1 : 0", "|| (unsigned long)doze_in_plugin >> 28 != 2")
    compiled(in_gap, "-shared", "-fPIC", "-Wl,-Ttext-segment=0x20000000", name="plugin.so")
    flags = ("-no-pie", "-Wl,-Tbss=0x30000000,-rpath,$ORIGIN")
    program = compiled((WORKLOADS / "blocking.c").read_text(), *flags)
    trace = run(program, "load", *["doze"] * 50)
    assert functions(calls(trace, "name = 'usleep'")[0])[:2] == ["doze_in_plugin", "load"]


@pytest.mark.parametrize("has_find_object", [True, False], ids=["this glibc", "glibc 2.17"])
def test_a_library_that_takes_anothers_addresses_is_not_read_as_that_one(has_find_object):
    """The second one's constructor runs before the probe has heard that the first is gone."""
    constructor = "void host(void); __attribute__((constructor)) void NAME(void) { host(); n++; }"
    for name, padding, address in [("first", 1 << 20, 0x20000000), ("second", 1, 0x20010000)]:
        text = f'asm(".text; .fill {padding}"); static volatile int n; {constructor}'
        flags = (f"-DNAME={name}", f"-Wl,-Ttext-segment={address:#x}")
        compiled(text, "-shared", "-fPIC", "-nostdlib", *flags, name=f"{name}.so")
    flags, loader = ((), ()) if has_find_object else old_glibc()
    program = compiled(
        """
        #include <dlfcn.h>
        #include <poll.h>
        void host(void) { poll(0, 0, 0); }
        int main(void) {
            for (int i = 0; i < 20; i++) {
                void *first = dlopen("./first.so", RTLD_NOW);
                dlsym(first, "first");
                dlclose(first);
                dlclose(dlopen("./second.so", RTLD_NOW));
            }
        }
        """,
        *(*flags, "-rdynamic", "-ldl"),
    )
    polls = calls(run(*EVERY_CALL, *loader, program), "name = 'poll'")
    # Before glibc 2.35 a library is unknown until the next dlsym or tick.
    expected = {"second"} if has_find_object else {"second", "[generated]+0x0"}
    assert len(polls) == 40 and {functions(call)[1] for call in polls[1::2]} <= expected


def test_exit_does_not_wait_for_a_thread_that_holds_the_loaders_lock():
    program = compiled(
        """
        #include <pthread.h>
        #include <unistd.h>
        int dl_iterate_phdr(int (*)(void), void *);
        static volatile int is_inside;
        static int stay(void) { is_inside = 1; return pause(); }
        static void *walk(void *unused) { return dl_iterate_phdr(stay, 0), unused; }
        int main(void) {
            pthread_create(&(pthread_t){0}, 0, walk, 0);
            while (!is_inside);
            for (volatile int i = 0; i < 100000; i++);
        }
        """,
        "-pthread",
    )
    for attempt in range(3):
        run(*EVERY_CALL, program, output=f"{attempt}.tap")


def test_a_signal_handler_may_fork_while_the_probe_follows_a_library(blocking):
    program = compiled(
        """
        #include <dlfcn.h>
        #include <signal.h>
        #include <sys/time.h>
        #include <unistd.h>
        static volatile sig_atomic_t forks;
        static void respawn(int number) { if (!fork()) _exit(0); forks++; }
        int main(int count, char **arguments) {
            signal(SIGCHLD, SIG_IGN);
            signal(SIGALRM, respawn);
            sigset_t alarms = {{1 << (SIGALRM - 1)}};
            while (forks < 100) {
                sigprocmask(SIG_BLOCK, &alarms, 0);
                void *plugin = dlopen(arguments[1], RTLD_NOW);
                setitimer(ITIMER_REAL, &(struct itimerval){{0}, {0, 5 + forks % 30}}, 0);
                sigprocmask(SIG_UNBLOCK, &alarms, 0);
                dlsym(plugin, "doze_in_plugin");
                sigprocmask(SIG_BLOCK, &alarms, 0);
                dlclose(plugin);
            }
        }
        """
    )
    run(program, blocking.parent / "plugin.so")


def is_hooked(job):
    job.send("tell_hooked")
    return job.expect("hooked") == "1"


def test_attach_shows_calls_that_outlast_it_and_leaves_no_hook(start, blocking):
    job = start(blocking, "stick")
    job.expect("done stick")
    with recording(job.pid, "-t", "osrt"):
        assert is_hooked(job)
        ask(job, "stick")
    earlier, later = calls("trace.tap", "name = 'read' AND tid != pid")
    for call in (earlier, later):
        assert (call["whole"], call["reason"], functions(call)[0]) == (0, "pipe", "read_byte")
    assert earlier["end_us"] == later["end_us"]
    assert not is_hooked(job)

    with recording(job.pid, "-t", "osrt", output="second.tap"):
        ask(job, "release")
    assert later["tid"] in [call["tid"] for call in calls("second.tap", "name = 'read'")]
    with recording(job.pid, "-t", "pystack", output="third.tap"):
        assert not is_hooked(job)
    job.process.stdin.close()
    assert job.wait() == 0


def test_a_blocked_call_is_in_each_rotated_file_and_survives_sigkill(start, blocking):
    options = ("-t", "osrt", "-d", "100ms", "--trace-rotation", "1000")
    job = start(*profiling(*options, blocking, "stick"), stderr=subprocess.STDOUT)
    pid = int(job.expect("done stick"))

    def described():
        path = job.expect("Saved")
        return calls(path, "name = 'read' AND stack IS NOT NULL") and Path(path)

    wait_until(described, "a file with the blocked call")
    saved = wait_until(described, "another")
    os.kill(pid, signal.SIGKILL)
    job.wait()
    # The very last may have begun after the job was last heard of.
    *_, last = filter(None, map(calls, series()[series().index(saved) + 1 :]))
    assert [(call["whole"], functions(call)[0]) for call in last] == [(0, "read_byte")]


RANGES = """
    #include <nvtx3/nvToolsExt.h>
    #include <poll.h>
    #include <unistd.h>
    int main(void) {
        for (int i = 0; i < 2; i++) {
            poll(0, 0, 1);
            nvtxRangePushA("step");
            usleep(1000);
            nvtxRangePop();
        }
    }
"""


def test_each_capture_range_has_its_own_calls():
    headers = next(CACHE.glob("nvtx-headers-13.4/nvidia/*/include"))
    run("-c", "nvtx", "-p", "step", *ending("repeat"), compiled(RANGES, f"-I{headers}", "-ldl"))
    found = [[(call["name"], functions(call)[0]) for call in calls(path)] for path in series()]
    assert found == [[("usleep", "main")]] * 2


WAITING = """
    import ctypes, os, threading, time
    def dözé():
        while (spins, time.sleep(0.002))[0] == spins: pass  # until the GIL was taken meanwhile
    def idle():
        is_idle.append(threading.Event())
        is_idle[0].wait()
    def spin():
        global spins
        while running:
            spins += 1
    spins, is_idle = 0, []
    idler = threading.Thread(target=idle, daemon=True)
    idler.start()
    running = True
    spinner = threading.Thread(target=spin)
    spinner.start()
    list(map(lambda _: dözé(), range(5)))
    running = False
    spinner.join()
    status = f"/proc/self/task/{idler.native_id}/status"
    while not is_idle or "sleeping" not in open(status).read():
        os.sched_yield()
    ctypes.PyDLL(None).exit(0)  # with the interpreter still there
"""


@pytest.mark.parametrize("version", PYTHONS)
def test_python_lines_and_the_gil(version):
    trace = run(*script(WAITING, python(version)))
    rows = {(row["reason"], row["location"]) for row in stats(trace, "suspended")}
    assert ("sleep", "<string>:4 in dözé") in rows
    # Each row names one line, and the waits for the GIL as threads start can be the longest.
    assert "GIL" in dict(rows)
    assert "<string>:4 in dözé" in [call["location"] for call in calls(trace, "reason = 'GIL'")]
    doze = calls(trace, "reason = 'sleep' AND location LIKE '%dözé'")[0]
    frames = [name for name in functions(doze) if name in ("dözé", "<lambda>", "<module>")]
    assert frames == ["dözé", "<lambda>", "<module>"]
    assert any("idle" in functions(call) for call in calls(trace, "NOT whole"))
    assert not [row for row in stats(trace, "suspended") if "gputap" in (row["thread"] or "")]


def test_waits_take_nothing_from_pythons_self_time():
    code = "import time\nfor _ in range(3): time.sleep(0.002)"
    trace = run("-t", "pystack", *script(code, python("3.12")))
    (sleep,) = [row for row in stats(trace, "python") if row["name"] == "time.sleep"]
    assert sleep["self_us"] == sleep["total_us"] >= 6000
    assert len(calls(trace, "reason = 'sleep'")) == 3
    left = gputap("stats", trace, "-r", "osrt", "--without", "osrt", "--json")
    assert json.loads(left.stdout) == []
