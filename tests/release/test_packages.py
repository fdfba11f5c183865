"""The packages in dist/, as a user installs them. scripts/test-release runs this."""

import ctypes
import json
import os
import platform
import pty
import re
import secrets
import select
import shutil
import ssl
import subprocess
import sys
import time
from pathlib import Path

import pytest
from console import Client
from harness import CACHE, PATIENCE, ROOT, Job, needs_root, python, wait_until

SYSROOT = CACHE / f"glibc-2.28/{platform.machine()}-conda-linux-gnu/sysroot"
DEMO_JOB = ROOT / "scripts/demo_job.py"


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command, **options):
    return subprocess.check_output([*map(str, command)], text=True, **options)


def package(suffix):
    [path] = (ROOT / "dist").glob(f"gputap*{suffix}")
    return path


def from_tarball(folder):
    folder.mkdir()
    run("tar", "-xf", package(".tar.gz"), "--strip-components=1", "-C", folder)
    return folder


def from_deb(folder):
    run("apt-get", "install", "--simulate", package(".deb"))  # the new root has no libc6
    (folder / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={folder}", "--force-depends,not-root", "--log=log", "-i", package(".deb"))
    return folder / "usr"


def with_pip(folder, requirement):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", requirement)
    return folder


def from_wheel(folder):
    return with_pip(folder, package(".whl"))


def from_git(folder):
    return with_pip(folder, f"git+file://{ROOT}")


def assert_profiles(gputap, job):
    try:
        job.expect("training with torch")
        run(*gputap, "attach", job.pid, "--steps", 3, "-o", "run.tap")
        assert job.process.poll() is None
    finally:
        job.kill()

    def rows(table):
        return json.loads(run(*gputap, "stats", "run.tap", "-r", table, "--json"))

    assert len(rows("steps")) == 3
    assert "aten::addmm" in {row["name"] for row in rows("ops")}
    assert any("cross_entropy" in row["name"] for row in rows("python"))
    assert "aten::" in run(*gputap, "report", "run.tap")
    assert json.loads(
        run(*gputap, "query", "run.tap", "SELECT count(*) n FROM steps", "--json")
    ) == [{"n": 3}]
    run(*gputap, "report", "run.tap", "--html", "run.html")


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("install", [from_tarball, from_deb, from_wheel, from_git])
def test_profiles_a_torch_job(install, tmp_path):
    prefix = install(tmp_path / "some where")
    assert_profiles([prefix / "bin/gputap"], Job([python("torch-system"), DEMO_JOB]))
    for pattern in ("man/man1/gputap.1.gz", "bash-*/*/gputap", "zsh/*/_gputap", "fish/*/gputap.*"):
        assert list((prefix / "share").glob(pattern)), pattern
    notices = (prefix / "share/doc/gputap/NOTICES").read_text()
    for name in [
        "libbpf",
        "OpenSSL",
        "libevent",
        "Jansson",
        "SQLite",
        "xxHash",
        "zlib",
        "Zstandard",
        "GCC",
        "preact",
    ]:
        assert re.search(rf"^{name}.*\n=+$", notices, re.M), name


def test_all_hold_one_program_that_needs_only_glibc_2_28(tmp_path):
    ways = (from_tarball, from_deb, from_wheel)
    programs = [install(tmp_path / install.__name__) / "bin/gputap" for install in ways]
    assert len({program.read_bytes() for program in programs}) == 1
    needs = run("readelf", "--wide", "--dynamic", "--version-info", programs[0])
    assert not re.search("RPATH|RUNPATH", needs)
    for library in re.findall(r"NEEDED.*\[(.*)\]", needs):
        assert re.match(r"(lib(c|m|dl|pthread)\.so|ld-linux)", library)
    assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs))) <= 28


@pytest.fixture
def on_glibc_2_28(tmp_path):
    """What to put before a command, to run it with only glibc 2.28, the cache and this folder."""
    root = tmp_path / "root"
    shutil.copytree(SYSROOT / "lib64", root / "lib64", symlinks=True)
    for library in ("libstdc++.so.6", "libgcc_s.so.1"):  # torch's wheel expects them
        shutil.copy(CACHE / "libstdcxx/lib" / library, root / "lib64")
    (root / "lib").symlink_to("lib64")
    (root / "tmp").mkdir()
    (root / "etc").mkdir()
    shutil.copy("/etc/passwd", root / "etc")
    enter = """
        for folder in /proc /dev /sys "$1" "$PWD"; do
            mkdir -p "root$folder" && mount --rbind "$folder" "root$folder" || exit
        done
        shift
        exec unshare --root=root --wd="$PWD" "$@"
    """
    return ["unshare", "--mount", "sh", "-c", enter, "sh", CACHE]


@needs_root
def test_on_a_real_glibc_2_28(on_glibc_2_28, tmp_path):
    interpreter = [*on_glibc_2_28, python("torch-newest")]
    asked = run(*interpreter, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
    assert asked == "glibc 2.28\n"
    gputap = [*on_glibc_2_28, from_tarball(tmp_path / "prefix") / "bin/gputap"]
    assert_profiles(gputap, Job([*interpreter, shutil.copy(DEMO_JOB, ".")]))

    run(*gputap, "profile", "-o", "launched.tap", python("3.14"), "-c", "sorted([])")
    assert "sorted" in run(*gputap, "stats", "launched.tap", "-r", "python", "--json")
    assert_serves_a_console(gputap, Path("run.tap").read_bytes())


def assert_serves_a_console(gputap, trace):
    """Over TLS, with SQLite and a confined reader: between them, all that is linked in."""
    certificate = "req -x509 -newkey ed25519 -nodes -subj /CN=gputap -keyout key -out certificate"
    run("openssl", *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1")
    Path("token").write_text(token := secrets.token_hex(16))
    flags = "--listen 127.0.0.1:0 --tls-cert certificate --tls-key key --admin-token-file token"
    server = Job([*gputap, "server", "--data", "console", *flags.split()])
    try:
        tls = ssl.create_default_context(cafile="certificate")
        admin = Client(server.expect("listening at"), token, tls=tls)
        record = admin.post("uploads", {"name": "run.tap", "bytes": len(trace)})["id"]
        admin.put(f"uploads/{record}/parts/0", trace)
        admin.post(f"uploads/{record}/finish", {"parts": 1})
        wait_until(lambda: admin.get(f"records/{record}")["finished_us"])
        assert admin.get(f"records/{record}/report")["events"] > 0
        assert len(admin.get(f"records/{record}/trace/stats", report="steps")) == 3
        server.process.terminate()
        assert server.wait() == 0
    finally:
        server.kill()


def test_the_stand_ins_for_later_glibcs():
    run("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", ROOT / "package/glibc_2_28.c", "-o", "ours.so")
    ours, glibc = ctypes.CDLL("./ours.so"), ctypes.CDLL("libc.so.6")
    ours.sigabbrev_np.restype = glibc.sigabbrev_np.restype = ctypes.c_char_p
    for number in range(1, 70):
        assert ours.sigabbrev_np(number) == glibc.sigabbrev_np(number)
    assert ours.gettid() == glibc.gettid()
    assert len({ours.arc4random() for _ in range(10)}) > 8

    condition, mutex = ctypes.create_string_buffer(64), ctypes.create_string_buffer(64)
    glibc.pthread_mutex_lock(mutex)
    end = time.monotonic_ns() + 50_000_000
    deadline = (ctypes.c_long * 2)(*divmod(end, 10**9))
    failure = ours.pthread_cond_clockwait(condition, mutex, time.CLOCK_MONOTONIC, deadline)
    assert os.strerror(failure) == "Connection timed out"
    assert time.monotonic_ns() >= end

    script = """import ctypes, os
os.dup2(0, 7), os.dup2(0, 8), os.dup2(0, 900)
ctypes.CDLL("./ours.so").closefrom(8)
print(max(map(int, os.listdir("/proc/self/fd"))))"""
    assert run(sys.executable, "-c", script) == "7\n"


def test_the_man_page_renders_cleanly(tmp_path):
    prefix = from_tarball(tmp_path / "prefix")
    variables = {"PATH": f"{prefix}/bin:{os.defpath}", "MANWIDTH": "120"}
    page = subprocess.run(["man", "--warnings", "gputap"], env=variables, capture_output=True)
    assert (page.returncode, page.stderr) == (0, b"")
    for command in ("attach", "query", "console"):
        help_text = run(prefix / "bin/gputap", "help", command).removeprefix("usage:")
        assert " ".join(help_text.split()) in " ".join(page.stdout.decode().split())


SHELLS = {
    "bash": ("--norc", "source prefix/share/bash-completion/completions/gputap"),
    "zsh": ("-f", "fpath+=($PWD/prefix/share/zsh/site-functions); autoload compinit; compinit -uD"),
    "fish": ("-N", "source prefix/share/fish/vendor_completions.d/gputap.fish"),
}
COMPLETIONS = {
    "diagn": "diagnose",
    "attach --slower": "attach --slower-than",
    "export --measure g": "export --measure gpu",
    "report some": "report something.tap",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, tmp_path):
    from_tarball(tmp_path / "prefix")
    Path("something.tap").touch()
    Path("gputap").write_text('#!/bin/sh\necho "ran: $*."\n')
    Path("gputap").chmod(0o755)
    option, load = SHELLS[shell]
    terminal, its_end = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", shell, option, "-i"],
        stdin=its_end,
        stdout=its_end,
        stderr=its_end,
        env={"PATH": f"{tmp_path}:{os.defpath}", "HOME": str(tmp_path), "TERM": "vt100"},
    )

    def enter(line):
        os.write(terminal, line.encode() + b"\n")
        seen = ""
        while not (ran := re.search(r"ran: (.*)\.\r", seen)):
            assert select.select([terminal], [], [], PATIENCE)[0], seen
            seen += os.read(terminal, 4096).decode(errors="replace")
        return ran[1]

    try:
        enter(f"{load}; gputap")
        assert {typed: enter(f"gputap {typed}\t") for typed in COMPLETIONS} == COMPLETIONS
    finally:
        process.kill()
        process.wait()
