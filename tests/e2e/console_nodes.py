"""Nodes made of namespaces, each with an agent that can see only its own jobs.

A node reaches the test's server at the same loopback address as the test, through a relay.

As a program: console_nodes.py URL FOLDER [AGENT'S FLAG...], with a join token in GPUTAP_TOKEN. It
starts the agents north and south, prints 'ready', and answers each line of input with 'done' and
the job's PIDs: 'train NAME' or 'plain NAME' starts a job; 'hang NAME RANK', 'slow ...' and
'well ...' change a rank; 'end NAME' ends it. All ends with the input.
"""

import contextlib
import ctypes
import os
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from cluster import ADDRESSES, Cluster
from harness import GPUTAP, WORKLOADS, Job, python, wait_until

CLONE_NEWNET = 0x40000000
STEP_ENTRY = {"entry_module": "console_rank", "entry_function": "step"}  # for a plain job


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def hang_up(*connections):
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


def resident_bytes(pid):
    """Of a process with its descendants."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    return own + sum(resident_bytes(child) for text in lists for child in text.split())


class Relay:
    """From a node's loopback to the first of `ports` on ours that answers, as a balancer would."""

    def __init__(self, pid, port):
        self.ports, self.is_cut, self._open = [port], False, set()
        self.loses_answer_to = None  # the next request with these bytes arrives; its answer doesn't
        self.cuts_at = None  # the next request with these bytes is the first not to arrive
        with ThreadPoolExecutor(1) as visitor:
            self._listener = visitor.submit(self._listen, pid, port).result()
        in_background(self._accept)

    @staticmethod
    def _listen(pid, port):
        with Path(f"/proc/{pid}/ns/net").open() as space:
            assert ctypes.CDLL(None).setns(space.fileno(), CLONE_NEWNET) == 0
        return socket.create_server(("127.0.0.1", port))

    def _accept(self):
        with contextlib.suppress(OSError), self._listener:
            while True:
                in_background(self._serve, self._listener.accept()[0])

    def _serve(self, near):
        with near:
            self._open.add(near)  # first, or a cut could pass it by
            for port in [] if self.is_cut else self.ports:
                with contextlib.suppress(OSError), socket.socket() as far:
                    far.connect(("127.0.0.1", port))
                    loses = threading.Event()
                    in_background(self._copy, far, near, lambda _, lost=loses: not lost.is_set())
                    self._copy(near, far, lambda data, lost=loses: self._inspect(data, lost))
                    break
            self._open.discard(near)

    def _inspect(self, data, loses):
        if self.cuts_at and self.cuts_at in data:
            self.cuts_at = None
            self.cut()
            return False
        if self.loses_answer_to and self.loses_answer_to in data:
            self.loses_answer_to = None
            loses.set()
        return True

    @staticmethod
    def _copy(source, sink, passes):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and passes(data):
                sink.sendall(data)
        hang_up(source, sink)

    def cut(self):
        self.is_cut = True
        hang_up(*self._open.copy())

    def mend(self):
        self.is_cut = False

    def close(self):
        self.cut()
        hang_up(self._listener)


class NodeJob(Job):
    """`pid` is what the node calls it, and `host_pid` what the test does."""

    def __init__(self, host, command, env, **options):
        announce = ("sh", "-c", 'echo "pid $$"; exec "$@"', "sh")
        super().__init__([*host.prefix(), *announce, *command], env=env, **options)
        self.pid = int(self.expect("pid"))
        entrant = self.process.pid
        children = Path(f"/proc/{entrant}/task/{entrant}/children").read_text()
        self.host_pid = int(children) if children else None

    def signal(self, number):
        """Waits for its end, too."""
        if self.process.poll() is None and self.host_pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.host_pid, number)
        return self.wait()

    def kill(self):
        self.signal(signal.SIGKILL)

    def plant(self, fault):
        """'hang', 'slow' or 'well', for a rank of console_rank.py."""
        self.send(fault)
        self.expect(f"now {fault}")


class Node:
    def __init__(self, host, url, token):
        self.host, self.name, self.url, self.token = host, host.name, url, token
        self.data, self.agent, self.relays, self.jobs = host.folder / "agent", None, [], []
        self.env = {}  # of all that it starts
        self._log = host.folder / "agent.log"
        self.relay = self.forward(urlsplit(url).port)

    def forward(self, port):
        """Lets the node reach another port of our loopback."""
        self.relays.append(Relay(self.host.pid, port))
        return self.relays[-1]

    def start(self, *command, env=None, **options):
        self.jobs.append(NodeJob(self.host, command, self.env | (env or {}), **options))
        return self.jobs[-1]

    def agent_command(self):
        usual = ("--server", self.url, "--data", self.data, "--scan-interval", "200ms")
        return (GPUTAP, "agent", *usual)

    def start_agent(self, *flags, env=None, waits=True):
        """Again after its end, too. Waits until the server has the node's report."""
        own = {"GPUTAP_TOKEN": self.token, "no_proxy": "*", "KUBERNETES_SERVICE_HOST": ""}
        with self._log.open("w") as log:
            command = (*self.agent_command(), *flags)
            self.agent = self.start(*command, env={**own, **(env or {})}, stderr=log)
        if waits:
            self.await_log("reporting as")
        return self.agent

    def log(self):
        """That of the latest agent."""
        return self._log.read_text()

    def await_log(self, text):
        wait_until(lambda: text in self.log() or self.agent.process.poll() is not None, repr(text))
        assert text in self.log(), self.log()

    def close(self):
        for relay in self.relays:
            relay.close()
        for job in self.jobs:
            job.kill()


class Nodes:
    """North and south; `start_agents` starts theirs. Needs root, and a folder of its own."""

    def __init__(self, folder, url, join_token):
        folder.mkdir(parents=True, exist_ok=True)
        self._cluster = Cluster(folder, has_ssh=False)
        hosts = self._cluster.north, self._cluster.south
        self.all = self.north, self.south = [Node(host, url, join_token) for host in hosts]
        self.desk = Node(self._cluster.desk, url, join_token)  # a spare, without jobs
        self._port = 29500

    def start_agents(self, *flags, env=None):
        for node in self.all:
            node.start_agent(*flags, env=env, waits=False)
        for node in self.all:
            node.await_log("reporting as")
        return self

    def train(self, name, plain=False, env=None):
        """A job of that name, with rank 0 on north and 1 on south: gloo's, or one without torch."""
        self._port += 1
        shared = {"TORCHELASTIC_RUN_ID": name, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}
        shared |= {"MASTER_ADDR": ADDRESSES["north"], "MASTER_PORT": str(self._port)}
        shared |= {"LOCAL_RANK": "0", "GLOO_SOCKET_IFNAME": "eth0", **(env or {})}
        script = WORKLOADS / "console_rank.py"
        command = (python("3.12"), script, "--plain") if plain else (python("torch-system"), script)
        ranks = [
            node.start(*command, env={**shared, "RANK": str(rank)}, stderr=node.host.log)
            for rank, node in enumerate(self.all)
        ]
        for rank in ranks:
            rank.expect("ready")
        return ranks

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in (*self.all, self.desk):
            node.close()
        self._cluster.close()


def obey(nodes, jobs, order, name, rank=None):
    if order in ("train", "plain"):
        jobs[name] = nodes.train(name, plain=order == "plain")
    elif order == "end":
        for job in jobs[name]:
            job.kill()
    else:
        jobs[name][int(rank)].plant(order)
    print("done", *(job.pid for job in jobs[name]), flush=True)


def main(url, folder, *flags):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Nodes(Path(folder).resolve(), url, os.environ.pop("GPUTAP_TOKEN")) as nodes:
        nodes.start_agents(*flags)
        print("ready", flush=True)
        jobs = {}
        for line in sys.stdin:
            obey(nodes, jobs, *line.split())


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
