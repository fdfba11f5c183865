"""gputap profile: what it records, for how long, and of which processes."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import PATIENCE, gputap, python, report, stats, wait_until
from launching import profile, profiling, script

MARKED = """
    import os
    def mark(): pass
    mark()
    os.write(1, b"%d %s\\n" % (os.getpid(), os.environ.get("RANK", "-").encode()))
"""
BUSY = """
    import os, select, sys
    sys.stdout.reconfigure(write_through=False, line_buffering=True)  # gputap may share the pipe
    def turn(): return select.select([0], [], [], 0.005)[0]
    print("pid", os.getpid())
    while not turn(): pass
    print("ending")
    sys.exit(int(input()))
"""


def calls(trace, name):
    return sum(row["count"] for row in stats(trace, "python") if row["name"] == name)


def ranks(trace):
    return sorted(row["rank"] for row in report(trace)["processes"] if row["rank"] is not None)


def wait_for_the_end_of_all(trace):
    def is_gone(pid):
        try:
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    processes = report(trace)["processes"]
    wait_until(lambda: all(is_gone(process["pid"]) for process in processes))


def test_records_from_the_first_call_and_leaves_standard_output_to_the_job():
    source = "import sys\ndef first(): pass\nfirst()\nprint(input().upper())\nsys.exit(7)"
    done = gputap("profile", *script(source), "-h", input="text\n", status=7)
    assert done.stdout == "TEXT\n"
    assert "Saved report1.tap" in done.stderr and "Recorded" in done.stderr
    assert calls("report1.tap", "first") == 1
    assert report("report1.tap")["complete"]


def test_stats_puts_the_summary_on_standard_output():
    done = gputap("profile", "--stats", "true", *script("print('own')"))
    assert done.stdout.startswith("own\nRecorded")


def test_follows_children_and_orphans():
    late = script("import os, select\nselect.select([0], [], [])" + "\ndef mark(): pass\nmark()")
    parent = f"""
        import subprocess
        subprocess.run({script(MARKED)!r})
        subprocess.Popen({late!r}, stdin=subprocess.PIPE, start_new_session=True)
    """
    assert calls(profile(*script(parent)).trace, "mark") == 2


def test_waits_for_a_daemon_until_interrupted_and_leaves_it_running(start):
    shell = "exec 3<&0; setsid cat <&3 & exit 4"
    job = start(*profiling("sh", "-c", shell), stderr=subprocess.STDOUT)
    assert "--wait primary" in job.expect("gputap: the command has ended; waiting for process")
    os.killpg(job.pid, signal.SIGINT)
    assert job.process.wait(PATIENCE) == 4
    assert report("x.tap")["complete"]
    job.send("still here")
    job.expect("still here")
    job.process.stdin.close()


def test_wait_primary_ends_with_the_command(start):
    job = start(*profiling("--wait", "primary", "sh", "-c", "exec 3<&0; cat <&3 &"))
    assert job.process.wait(PATIENCE) == 0
    job.send("still here")
    job.expect("still here")
    job.process.stdin.close()


def test_does_not_wait_for_children_that_it_had_before():
    shell = ["bash", "-c", 'exec "$@" 2> >(cat >&2)', "-"]
    assert "waiting" not in profile("echo", prefix=shell).stderr


def test_nothing_starts_if_the_trace_cannot_be_made():
    Path("x.tap").write_text("precious")
    for output, flags in [("x.tap", []), ("x.tap", ["-y", "1"]), ("absent/x.tap", [])]:
        assert output in profile(*flags, "touch", "ran", output=output, status=1).stderr
    profile("-f", "touch", "ran", output="/dev/stdout", status=2)
    assert os.listdir() == ["x.tap"] and Path("x.tap").read_text() == "precious"


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("./plain", 126)])
def test_a_command_that_cannot_run_leaves_no_trace(command, status):
    Path("plain").touch()
    assert command in profile(command, status=status).stderr
    assert os.listdir() == ["plain"]


def test_variables_reach_the_job_and_the_name_of_its_trace():
    arguments = ["-e", "A=1,L=0,1,B=", "--env-var=C=$x y", "sh", "-c", 'echo "$A $L $B.$C $$"']
    text, pid = profile(*arguments, output="%q{A}-%p").stdout.rsplit(maxsplit=1)
    assert text == "1 0,1 .$x y"
    assert os.listdir() == [f"1-{pid}.tap"]


def test_the_end_of_the_window_ends_the_job_but_not_its_neighbours(start):
    wrapped = ["sh", "-c", '"$@"; echo after', "-", *script(BUSY)]
    job = start("sh", "-c", '"$@"; echo status $?', "-", *profiling("-d", "300ms", *wrapped))
    assert job.expect("status") == "0"
    assert "after" not in job.lines
    wait_for_the_end_of_all("x.tap")
    assert report("x.tap")["complete"]


def test_kill_chooses_the_signal_and_the_jobs_own_status_stands(start):
    source = """
        import signal, sys
        def step(): pass
        signal.signal(signal.SIGUSR2, lambda *_: sys.exit(5))
        while True:
            signal.sigtimedwait([], 0.005)
            step()
    """
    flags = ["--steps", "3", "--step-entry", "__main__:step", "--kill", "sigusr2"]
    assert start(*profiling(*flags, *script(source))).wait() == 5
    assert len(stats("x.tap", "steps")) == 3


def test_a_late_window_with_kill_none_is_saved_while_the_job_goes_on(start):
    flags = ["-y", "400ms", "-d", "200ms", "--kill", "none"]
    began = time.monotonic()
    job = start(*profiling(*flags, *script(BUSY)), stderr=subprocess.STDOUT)
    job.expect("Saved x.tap")
    assert report("x.tap")["complete"] and time.monotonic() - began >= 0.6
    job.send("6")
    assert job.wait() == 6


def test_a_job_that_ends_during_the_delay():
    assert "before the delay was over" in profile("-y", "100", "false", status=1).stderr
    assert not os.listdir()


def test_a_full_disk_does_not_end_the_job(start):
    profile("echo")  # the probe's own file would not fit
    # The job lifts the limit, which its probe's memory would exceed too.
    lifted = ["sh", "-c", 'ulimit -f unlimited; exec "$@"', "-", *script(BUSY)]
    command = profiling("-d", "100", *lifted, output="full.tap")
    job = start("prlimit", "--fsize=2000:", *command, stderr=subprocess.STDOUT)
    assert "full.tap" in job.expect("gputap: ")
    job.send("0")
    job.expect("ending")
    assert job.wait() == 1


def test_the_job_and_its_later_children_survive_gputap(start):
    shell = 'echo ready; read line; "$@" 2>&1; echo done $?'
    job = start(*profiling("sh", "-c", shell, "-", *script("print('child')")))
    job.expect("ready")
    os.kill(job.pid, signal.SIGKILL)
    job.process.wait()
    job.send("")
    job.expect("done")
    assert job.lines == ["ready", "child", "done 0"]


def test_the_innermost_profile_records():
    inner = profiling(*script(MARKED + "    print(os.environ['LD_PRELOAD'])"), output="inner.tap")
    done = profile(*inner)
    assert done.stdout.count("libgputap-probe") == 1
    assert (calls("inner.tap", "mark"), calls("x.tap", "mark")) == (1, 0)


def test_many_short_commands_do_not_fill_the_trace_or_our_descriptors():
    loop = 'for i in $(seq 300); do /bin/true; done; "$@"'
    done = profile("sh", "-c", loop, "-", *script(MARKED), prefix=["prlimit", "--nofile=256"])
    assert calls(done.trace, "mark") == 1
    assert len(report(done.trace)["processes"]) < 30


def launcher(*environments):
    return script(f"""
        import os, subprocess
        for more in {environments!r}:
            subprocess.run({script(MARKED)!r}, env={{**os.environ, **more}})
    """)


def test_process_rank_include():
    job = launcher(*({"RANK": str(rank)} for rank in range(4)))
    done = profile("--process-rank-include", "0,2-3", *job)
    assert ranks(done.trace) == [0, 2, 3] and len(report(done.trace)["processes"]) == 3
    done = profile("--process-rank-include", "9", *job, output="none.tap")
    assert "no process matches --process-rank-include 9; the ranks here are 0-3" in done.stderr
    assert len(done.stdout.splitlines()) == 4 and not done.trace.exists()


def test_process_gpu_include():
    job = launcher(
        {"RANK": "0", "LOCAL_RANK": "5"},
        {"RANK": "1", "LOCAL_RANK": "1", "CUDA_VISIBLE_DEVICES": "4,5"},
        {"RANK": "2", "LOCAL_RANK": "0", "CUDA_VISIBLE_DEVICES": "4,5"},
        {"RANK": "3", "LOCAL_RANK": "1", "CUDA_VISIBLE_DEVICES": "5"},
        {"RANK": "4", "CUDA_VISIBLE_DEVICES": "-1,5"},
    )
    assert ranks(profile("--process-gpu-include", "5", *job).trace) == [0, 1, 3]


def test_attach_takes_the_same_filters(start):
    jobs = [start(*script(BUSY), env={"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    pids = ",".join(job.expect("pid") for job in jobs)
    gputap("attach", pids, "-d", "50ms", "-o", "x.tap", "--process-rank-include", "1")
    assert ranks("x.tap") == [1]
    done = gputap("attach", pids, "--process-gpu-include", "2", status=1)
    assert "the GPUs in use are 0-1" in done.stderr


def test_under_mpirun_the_other_ranks_run_unrecorded_and_quietly(tmp_path_factory):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
    mpirun += ["--mca", "oob_tcp_if_include", "lo"]
    # Any other mpirun that ends removes the usual one.
    mpirun += ["--mca", "orte_tmpdir_base", tmp_path_factory.mktemp("mpi")]
    done = profile("--process-rank-include", "0", *script(MARKED), prefix=mpirun)
    assert len(done.stdout.splitlines()) == 3 and done.stderr == "Saved x.tap\n"
    assert os.listdir() == ["x.tap"] and ranks("x.tap") == [0]


def test_torchrun_gives_one_trace_with_ranks_and_steps(start):
    Path("train.py").write_text("""if True:
        import torch
        torch.distributed.init_process_group("gloo")
        weight = torch.ones(4, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0.1)
        while True:
            weight.square().sum().backward()
            torch.distributed.all_reduce(weight.grad)
            optimizer.step()
    """)
    torchrun = [python("torch-newest"), "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = profiling("-t", "torch", "--steps", 3, "--timeout", PATIENCE, *torchrun, "train.py")
    job = start(*command, env={"GLOO_SOCKET_IFNAME": "lo"})
    try:
        job.wait()
    finally:
        job.process.terminate()  # the workers are in process groups of their own
        job.wait()
    assert ranks("x.tap") == [0, 1]
    assert sorted(step["rank"] for step in stats("x.tap", "steps")) == [0, 0, 0, 1, 1, 1]
    wait_for_the_end_of_all("x.tap")
