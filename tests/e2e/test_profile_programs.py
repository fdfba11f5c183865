"""The probe's file, and programs into which it cannot be preloaded."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import GPUTAP, PATIENCE, gputap, needs_root, report, stats, wait_until
from launching import compiled, profile, profiling, script

SHELL_OUT = """
    #include <stdlib.h>
    int main(int count, char **words) { return count > 1 && system(words[count - 1]) ? 1 : 3; }
"""
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
SHOW_PRELOAD = ["sh", "-c", 'grep -q libgputap-probe /proc/$$/maps && echo "$LD_PRELOAD"']


@pytest.fixture
def public():
    """A folder that every user can reach, with gputap in it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o1777)
        shutil.copy(GPUTAP, name)
        yield Path(name)


def test_a_static_program_is_named_and_runs_and_its_children_are_recorded():
    program = compiled(SHELL_OUT, "-static")
    done = profile(program, f"{script('')[0]} -c 'len([])'", status=3)
    assert f"'{program}' is statically linked" in done.stderr
    assert stats(done.trace, "python")
    assert "is statically linked" in gputap("report", done.trace, "--json").stdout


def test_the_interpreter_of_a_script_counts():
    program = compiled("int main(void) {}", "-static-pie", "-fPIE")
    Path("direct").write_text(f"#!{program}\n")
    Path("outer").write_text("#! /usr/bin/env direct\n")
    for name in "direct", "outer":
        Path(name).chmod(0o755)
    done = profile("-e", f"PATH={Path.cwd()}", "outer")
    assert f"'{program}' is statically linked" in done.stderr


def test_a_musl_program_runs():
    program = compiled(SHELL_OUT, compiler="musl-gcc")
    assert "musl" in profile(program, status=3).stderr
    assert profile("-f", "sh", "-c", program, status=3).stderr == "Saved x.tap\n"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
def test_a_32_bit_program_is_named():
    program = compiled("void _start(void) { __builtin_trap(); }", "-m32", "-nostdlib")
    assert "is 32-bit" in profile(program, status=None, prefix=["prlimit", "--core=0"]).stderr


@needs_root
@pytest.mark.parametrize(("mode", "trait"), [(0o4755, "is setuid"), (0o2755, "is setgid")])
def test_a_privileged_program_is_named_and_runs(mode, trait, public):
    program = shutil.copy("/bin/echo", public)
    os.chown(program, 65534, 65534)
    os.chmod(program, mode)
    done = profile(program, "ran")
    assert done.stdout == "ran\n" and trait in done.stderr


@needs_root
def test_a_program_with_capabilities_is_named(public):
    program = shutil.copy("/bin/echo", public)
    nothing_permitted = (0x02000001).to_bytes(4, "little") + bytes(16)
    os.setxattr(program, "security.capability", nothing_permitted)
    done = as_nobody(public, program, "ran")
    assert done.stdout == "ran\n" and "has file capabilities" in done.stderr


def test_children_without_a_probe_are_named_in_the_trace(start):
    program = compiled("#include <unistd.h>\nint main(void) { pause(); }", "-static")
    job = start(*profiling("sh", "-c", '"$1" & env -i sleep 1000 & wait', "-", program))

    def reasons():
        text = gputap("report", "x.tap", "--json", status=None).stdout
        return "is statically linked" in text and "without gputap's LD_PRELOAD" in text

    wait_until(reasons, "both children")
    assert job.process.poll() is None


def test_the_users_own_preload_comes_first():
    library = compiled("int unused;", "-shared", "-fPIC", name="own.so")
    done = profile(*SHOW_PRELOAD, env={**os.environ, "LD_PRELOAD": str(library)})
    assert done.stdout.startswith(f"{library}:")


def test_launches_at_once_share_one_file_and_old_ones_go(public):
    folder = public / "probes"
    folder.mkdir()
    for name in "libgputap-probe-old.so", "libgputap-probe-recent.so", "other":
        (folder / name).touch()
        os.utime(folder / name, None if "recent" in name else (0, 0))
    environment = {**os.environ, "GPUTAP_PROBE_DIR": str(folder)}
    commands = [profiling(*SHOW_PRELOAD, output=f"{number}.tap") for number in range(6)]
    jobs = [subprocess.Popen(c, env=environment, stdout=subprocess.PIPE) for c in commands]
    [used] = {Path(job.communicate(timeout=PATIENCE)[0].decode().strip()) for job in jobs}
    assert set(os.listdir(folder)) == {used.name, "libgputap-probe-recent.so", "other"}

    used.chmod(0o755)
    used.write_bytes(bytes(used.stat().st_size))
    assert profile(*SHOW_PRELOAD, env=environment).stdout.strip() == str(used)


@pytest.mark.parametrize(
    ("name", "mode", "reason"),
    [("a b", 0o755, "blank"), ("a:b", 0o755, "':'"), ("open", 0o777, "other users")],
)
def test_an_unfit_folder_is_refused(name, mode, reason):
    Path(name).mkdir()
    Path(name).chmod(mode)
    environment = {**os.environ, "GPUTAP_PROBE_DIR": name}
    assert reason in profile("touch", "ran", env=environment, status=1).stderr
    assert os.listdir() == [name]


def as_nobody(public, *command, prefix=(), **variables):
    words = [*prefix, *NOBODY, public / "gputap", "profile", "--stats=false", *command]
    environment = {"PATH": os.defpath, "GPUTAP_DCGM": "off", "HOME": str(public), **variables}
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, "check": True}
    return subprocess.run(words, cwd=public, env=environment, **options)


@needs_root
def test_folders_that_are_noexec_or_that_others_could_swap_are_passed_over(public):
    for name in "noexec", "open", "open/home":
        (public / name).mkdir()
        os.chown(public / name, 65534, 65534)
    (public / "open").chmod(0o777)
    mount = 'mount -t tmpfs -o noexec none noexec && exec "$@"'
    done = as_nobody(
        public,
        *SHOW_PRELOAD,
        prefix=["unshare", "-m", "sh", "-c", mount, "-"],
        XDG_CACHE_HOME=f"{public}/noexec",
        HOME=f"{public}/open/home",
        TMPDIR=str(public),
    )
    assert done.stdout.startswith(f"{public}/gputap-probe-65534/")


@needs_root
def test_a_job_that_changes_its_user_is_recorded():
    done = profile(*NOBODY, "/usr/bin/python3", "-c", "def mark(): pass\nmark()", umask=0o077)
    assert done.stderr == "Saved x.tap\n"
    assert "mark" in [row["name"] for row in stats(done.trace, "python")]
    assert report(done.trace)["complete"]


@needs_root
def test_another_users_process_cannot_join_from_outside(start):
    job = start(*profiling("sh", "-c", 'echo "joins $LD_PRELOAD $GPUTAP_SESSION"; read line'))
    probe, session = job.expect("joins").split()
    outsider = ["env", f"LD_PRELOAD={probe}", f"GPUTAP_SESSION={session}", "/usr/bin/python3", "-c"]
    subprocess.run([*NOBODY, *outsider, "def foreign(): pass\nforeign()"], check=True)
    subprocess.run([*outsider, "def own(): pass\nown()"], check=True)
    job.send("")
    assert job.wait() == 0
    assert {"own", "foreign"} & {row["name"] for row in stats("x.tap", "python")} == {"own"}
