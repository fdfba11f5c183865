"""The source `net`, on transfers of known sizes in network namespaces of the tests' own."""

import subprocess
from pathlib import Path

import pytest
from capturing import recording, source
from harness import gputap, needs_root, stats
from hosting import call, findings, start_load
from loading import children

pytestmark = [
    needs_root,
    pytest.mark.skipif(not Path("/sys/kernel/btf/vmlinux").exists(), reason="needs BTF"),
]


def in_network_of(pid):
    return ("nsenter", f"--net=/proc/{pid}/ns/net")


@pytest.fixture
def pair(start):
    """A job in PID and network namespaces, and a stranger that shares that network."""
    job = start_load(start, "unshare", "--net", "--pid", "--fork", "--mount-proc")
    [job.inner] = children(job.pid)
    subprocess.run([*in_network_of(job.inner), "ip", "link", "set", "lo", "up"], check=True)
    return job, start_load(start, *in_network_of(job.inner))


def link(client, server, name, host="127.0.0.1"):
    """Returns the client's port and the server's."""
    port = call(server, f"listen('listener', {host!r})")
    own = call(client, f"connect({name!r}, {host!r}, {port})")
    call(server, f"accept({name!r}, 'listener')")
    return own, port


def transfer(sender, receiver, name, size):
    sender.send(f"send({name!r}, {size})")
    call(receiver, f"receive({name!r}, {size})")
    sender.expect("done")


def test_bytes_equal_those_of_known_transfers(pair):
    job, peer = pair
    expected = {}

    def exchange(name, ports, sent, received, host="127.0.0.1"):
        transfer(job, peer, name, sent)
        transfer(peer, job, name, received)
        expected[tuple(f"{host}:{port}" for port in ports)] = (sent, received)

    old, old6 = link(job, peer, "old"), link(peer, job, "old6", "::1")
    link(job, peer, "silent")
    transfer(job, peer, "old", 777)
    with recording(job.inner, "-t", "net"):
        exchange("old", old, 30_000_001, 5)
        exchange("old6", old6[::-1], 12, 7_000_003, "[::1]")
        exchange("new", link(job, peer, "new", "::1"), 1_000_000, 2_000_000, "[::1]")
        exchange("served", link(peer, job, "served")[::-1], 123_456, 0)
        for index, (first, second) in enumerate([(job, peer), (peer, job)] * 2):
            ports = link(job, peer, "brief") if index < 2 else link(peer, job, "brief")[::-1]
            exchange("brief", ports, 1000 + index, 0 if index == 2 else 50)
            call(first, "close('brief')")
            call(second, "close('brief')")
        port = call(peer, "listen('own', '127.0.0.1')")
        call(peer, f"connect('a', '127.0.0.1', {port}), accept('b', 'own')")
        call(peer, "send('a', 999), receive('b', 999), send('b', 9), receive('a', 9)")
        # A delayed acknowledgement is what shows the last bytes sent.
        call(job, "time.sleep(0.25)")

    rows = stats("trace.tap", "net")
    assert {
        (row["local"], row["remote"]): (row["sent_bytes"], row["received_bytes"]) for row in rows
    } == expected
    assert {row["pid"] for row in rows} == {job.inner}
    assert source("net")["dropped"] == 0
    assert {row["name"] for row in stats("trace.tap", "counters")} == {
        *("TCP sent", "TCP received", "TCP retransmits")
    }
    # On a busy host even the loopback may send segments twice.
    resent = max(call(job, f"retransmits({name!r})") for name in ("old", "old6", "new", "served"))
    assert "tcp_retransmits" not in findings() or resent >= 20


def test_retransmits_equal_the_kernels_count_and_are_found(pair):
    job, peer = pair
    # Small packets, so that there are too many for luck to spare them all.
    small = ["ip", "link", "set", "lo", "mtu", "1500", "gso_max_segs", "4"]
    subprocess.run([*in_network_of(job.inner), *small], check=True)
    _, port = link(job, peer, "lossy")
    call(peer, "lose_packets('lossy', 0.05)")
    with recording(job.inner, "-t", "net"):
        transfer(job, peer, "lossy", 8_000_000)
        transfer(peer, job, "lossy", 1)
        count = call(job, "retransmits('lossy')")
    [row] = stats("trace.tap", "net")
    assert (row["sent_bytes"], row["retransmits"]) == (8_000_000, count)
    assert f"to 127.0.0.1:{port}, {count} of " in findings()["tcp_retransmits"]["evidence"]


def test_without_privileges_it_says_why_and_the_others_record(pair):
    job, _ = pair
    no_bpf = ("setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin")
    gputap("attach", job.inner, "-t", "net,cpu", "-d", "100ms", "-o", "trace.tap", prefix=no_bpf)
    assert source("net")["status"] == "unavailable"
    assert "not permitted; run gputap as root" in source("net")["reason"]
    assert source("cpu")["status"] == "recorded"
