"""Hosts made of namespaces, on a network of their own, with real OpenSSH between them."""

import os
import platform
import subprocess
from pathlib import Path

from harness import CACHE, PATIENCE, Job, gputap, query_rows, wait_until

LIBRARIES = f"usr/lib/{platform.machine()}-linux-gnu"
ADDRESSES = {"desk": "10.77.0.1", "north": "10.77.0.2", "south": "10.77.0.3"}
UPTIMES = {"desk": 0, "north": 50_000, "south": 900_000}  # added to the monotonic clock
CLOCK_LEAD = 1000  # of the user 'ahead', in seconds


def run(*command, **options):
    words = [*map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files():
    """Below the working folder, in which nothing hidden is left."""
    assert not list(Path().rglob(".*"))
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


class Host:
    """All that runs in it ends with it. Its /etc/hosts and /etc/passwd are the cluster's."""

    def __init__(self, folder, name):
        self.name, self.folder = name, folder / name
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir(parents=True)
        self.log = (self.folder / "log").open("w")
        setup = """
            hostname "$1"; ip link set lo up
            mount --bind "$2/hosts" /etc/hosts; mount --bind "$2/passwd" /etc/passwd
            mount -t tmpfs none /run; mkdir /run/sshd; mount -t tmpfs -o noexec none /dev/shm
            echo ready; read -r"""
        spaces = ["-numpf", "--mount-proc", "--kill-child"]
        if Path("/proc/self/ns/time").exists():  # Linux 5.6
            spaces += ["--time", "--monotonic", UPTIMES[name]]
        self._init = Job(["unshare", *spaces, "bash", "-ec", setup, "init", name, folder])
        self._init.expect("ready")
        self.pid = int(Path(f"/proc/{self._init.pid}/task/{self._init.pid}/children").read_text())
        self.env = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "TMPDIR": self.temporary}
        self.env["HOME"] = self.folder

    def prefix(self, own_pids=True, **env):
        """Without its PIDs, the command has the PID that its starter knows."""
        spaces = ["-a", f"--wdns={Path.cwd()}"] if own_pids else ["-n"]
        settings = (f"{name}={value}" for name, value in {**self.env, **env}.items())
        return ("nsenter", "-t", self.pid, *spaces, "env", *settings)

    def run(self, *command, **env):
        return run(*self.prefix(**env), *command)

    def serve(self, *command, **env):
        """Starts a daemon, which stays in the foreground."""
        words = [*self.prefix(**env), "sh", "-c", '"$@" </dev/null &', "sh", *command]
        subprocess.run([*map(str, words)], stdout=self.log, stderr=self.log, check=True)

    def await_port(self, port):
        wait_until(lambda: self.run("ss", "-Hltn", f"sport = {port}"), f"port {port}")

    def commands(self):
        """Those of its processes, by their PIDs in it."""
        found = {}
        for path in Path(f"/proc/{self.pid}/root/proc").glob("[0-9]*/cmdline"):
            try:
                found[int(path.parent.name)] = path.read_text().replace("\0", " ")
            except OSError:
                continue
        return found

    def close(self):
        self._init.kill()
        self.log.close()


class Cluster:
    """The user sits at the desk. North and south run sshd, and have no ~/.ssh but its own."""

    def __init__(self, folder, has_ssh=True):
        self.folder = folder
        (folder / "bin").mkdir()
        lines = [f"{address} {name}\n" for name, address in ADDRESSES.items()]
        (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(lines))
        self._write_users()
        self.hosts = self.desk, self.north, self.south = [Host(folder, name) for name in ADDRESSES]
        self._connect()
        if has_ssh:
            self._start_ssh()

    def _write_users(self):
        shells = dict.fromkeys(["root", "ahead", "foreign", "ancient"], "/bin/sh")
        shells["chatty"] = CACHE / "tcsh/bin/tcsh"
        lines = [f"{name}:*:0:0::{self.folder}/home:{shell}\n" for name, shell in shells.items()]
        (self.folder / "passwd").write_text("".join(lines) + "sshd:*:99:99::/run/sshd:/bin/false\n")
        (self.folder / "home").mkdir()
        (self.folder / "home/.cshrc").write_text("echo Welcome; echo -n no line end\n")

    def _connect(self):
        steps = ["link add hub type bridge", "link set hub up"]
        steps.append(f"addr add {ADDRESSES['desk']}/24 dev hub")
        for host in self.hosts[1:]:
            steps.append(f"link add {host.name} type veth peer name eth0 netns {host.pid}")
            steps.append(f"link set {host.name} master hub up")
        run(*self.desk.prefix(own_pids=False), "ip", "-batch", "-", input="\n".join(steps))
        for host in self.hosts[1:]:
            steps = f"addr add {ADDRESSES[host.name]}/24 dev eth0\nlink set eth0 up"
            run(*host.prefix(), "ip", "-batch", "-", input=steps)

    def _start_ssh(self):
        folder = self.folder
        for key in ("host_key", "user_key"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        (folder / "known_hosts").write_text("* " + (folder / "host_key.pub").read_text())
        aliases = "".join(f"Host {name}\nHostName {at}\n" for name, at in ADDRESSES.items())
        (folder / "ssh_config").write_text(f"""{aliases}
            Host behind
            HostName ::1
            ProxyJump south
            RequestTTY force
            RemoteCommand tmux
            Host shared
            HostName {ADDRESSES["north"]}
            ControlPath {folder}/master
            Host stranger*
            HostName {ADDRESSES["north"]}
            HostKeyAlias stranger
            UserKnownHostsFile /dev/null
            Host *
            IdentityFile {folder}/user_key
            IdentityAgent none
            UserKnownHostsFile {folder}/known_hosts
            GlobalKnownHostsFile /dev/null
            KexAlgorithms curve25519-sha256
            """)
        (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {folder}/ssh_config "$@"')
        (folder / "bin/ssh").chmod(0o755)
        for host in self.hosts[1:]:
            self._start_sshd(host)
        for host in self.hosts[1:]:
            host.await_port(22)

    def _start_sshd(self, host):
        env = f"SetEnv GPUTAP_DCGM=off TMPDIR={host.temporary}"
        faketime = CACHE / "faketime" / LIBRARIES / "faketime/libfaketimeMT.so.1"
        (host.folder / "sshd_config").write_text(f"""
            Port 22
            Port 2222
            HostKey {self.folder}/host_key
            AuthorizedKeysFile {self.folder}/user_key.pub
            StrictModes no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            PidFile none
            {env}
            Match User ahead
            {env} LD_PRELOAD={faketime} FAKETIME=+{CLOCK_LEAD} DONT_FAKE_MONOTONIC=1
            Match User foreign
            ForceCommand linux32 sh -c "$SSH_ORIGINAL_COMMAND"
            Match User ancient
            ForceCommand sh {self.folder}/ancient.sh
            """)
        sshd = (CACHE / "sshd/usr/sbin/sshd", "-De", "-f", host.folder / "sshd_config")
        host.serve(*sshd, LD_LIBRARY_PATH=CACHE / "sshd" / LIBRARIES)

    def gputap(self, *arguments, **options):
        return gputap(*arguments, prefix=self.desk.prefix(), **options)

    def close(self):
        for host in self.hosts:
            host.close()


def order_of_turns(*traces):
    """Of relay.py, by the clock that the traces are read on."""
    sql = "select name from events where name in ('serve', 'reply') order by start_us"
    return [row["name"] for row in query_rows(*traces, sql)]
