"""diagnose's links: real trees of RDMA ports, and real TCP between network namespaces."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from fake_host import FakeHost, alarms, change_after_first_reading, gaps, links, write
from harness import needs_root, public_data, python, wait_until

pytestmark = needs_root

TREE = Path("host/class/infiniband")
WAIT = "print('ready'); input()"
HOLD_ADAPTER = (
    "mount -t tmpfs none /dev && mkdir /dev/infiniband && exec 3>/dev/infiniband/uverbs2"
    ' && exec "$@"'
)


@pytest.fixture
def job(start):
    command = ("unshare", "-m", "sh", "-c", HOLD_ADAPTER, "-", python("3.12"), "-c", WAIT)
    job = start(*command, env={"RANK": "5"})
    job.expect("ready")
    return job


def host_with(tree):
    host = FakeHost(libraries=())
    shutil.copytree(public_data(f"infiniband/{tree}"), TREE)
    return host


def file_of(device, name):
    return TREE / device / "ports/1" / name


def grow(device, name, amount):
    path = file_of(device, name)
    change_after_first_reading(path, int(path.read_text()) + amount)


def port_statuses(report):
    rows = links(report, "infiniband")
    return {name: row["status"] for name, row in rows.items() if row["status"] != "ok"}


def test_real_h100_host_has_only_an_old_counter_to_warn_of(job):
    host = host_with("h100-host")
    grow("mlx5_0", "counters/port_xmit_data", 1000)
    report = host.diagnose(job)
    assert port_statuses(report) == {"mlx5_1/1": "was often down"}
    assert alarms(report)["rdma_link"]["severity"] == "warning" and report["verdict"] != "gpu-fault"
    row = links(report, "infiniband")["mlx5_0/1"]
    assert (row["state"], row["speed"]) == ("ACTIVE", "400 Gb/sec (4X NDR)")
    assert (row["sent_bytes"], row["received_bytes"], row["new_errors"]) == (4000, 0, 0)
    assert list(links(report, "roce")) == ["mlx5_bond_0/1"]


def test_real_ports_without_counters_are_unknown_not_zero(job):
    report = host_with("mlx4-i40iw").diagnose(job)
    rows = {**links(report, "infiniband"), **links(report, "roce")}
    assert len(rows) == 3 and alarms(report) == {}
    assert (rows["i40iw0/1"]["errors"], rows["i40iw0/1"]["sent_bytes"]) == (None, None)


def test_ports_that_err_or_were_never_used_are_no_fault(job):
    host = host_with("h100-host")
    grow("mlx5_4", "counters/symbol_error", 12)
    grow("mlx5_5", "hw_counters/local_ack_timeout_err", 3)
    file_of("mlx5_6", "state").write_text("1: DOWN\n")
    file_of("mlx5_6", "counters/port_xmit_data").write_text(f"{2**40}\n")
    write("class/infiniband/mlx5_2/ports/1/state", "1: DOWN")
    report = host.diagnose(job)
    assert port_statuses(report) == {
        **{"mlx5_1/1": "was often down", "mlx5_2/1": "unused", "mlx5_4/1": "link errors"},
        **{"mlx5_5/1": "losing packets", "mlx5_6/1": "down"},
    }
    assert any("symbol_error +12" in row["evidence"] for row in report["findings"])
    assert report["verdict"] != "gpu-fault"


@pytest.mark.parametrize("how", ["goes down", "flaps", "is down and held by the job"])
def test_port_that_is_cut_is_a_fault(job, how):
    host = host_with("h100-host")
    write("class/infiniband_verbs/uverbs2/ibdev", "mlx5_4")
    if how == "goes down":
        change_after_first_reading(file_of("mlx5_4", "state"), "1: DOWN")
    elif how == "flaps":
        grow("mlx5_4", "counters/link_downed", 1)
    else:
        file_of("mlx5_4", "state").write_text("1: DOWN\n")
        file_of("mlx5_4", "counters/port_xmit_data").write_text(f"{2**40}\n")
    report = host.diagnose(job)
    assert report["verdict"] == "gpu-fault" and "port mlx5_4/1" in report["conclusion"]
    assert links(report, "infiniband")["mlx5_4/1"]["ranks"] == "5" and report["culprits"] == []


def test_firmware_that_never_answers_is_a_gap(job):
    host = host_with("h100-host")
    file_of("mlx5_4", "counters/symbol_error").unlink()
    os.mkfifo(file_of("mlx5_4", "counters/symbol_error"))
    report = host.diagnose(job)
    (gap,) = gaps(report, "RDMA ports")
    assert gap["matters"] and "mlx5_4/1" in gap["reason"] and len(links(report, "infiniband")) == 7


PEER = """
import ctypes, socket, struct
print("ready")
server = socket.create_server((input(), 7000), family=socket.{family})
print("listening")
connection = server.accept()[0]
if {loss}:  # a socket filter: load a random number, and drop the packet if it is small
    steps = [(0x20, 0, 0, 0xFFFFF038), (0x25, 1, 0, int({loss} * 2**32))]
    steps += [(6, 0, 0, 0), (6, 0, 0, 2**31)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    connection.setsockopt(socket.SOL_SOCKET, 26, struct.pack("HP", 4, ctypes.addressof(code)))
print("accepted")
while connection.recv(65536): pass
"""
SENDER = """
import socket, time
print("ready")
connection = socket.create_connection((input(), 7000))
print("connected")
input()
while True:
    connection.sendall(bytes(65536))
    time.sleep(0.001)
"""


def inside(job, command):
    subprocess.run(["nsenter", "-n", "-t", str(job.pid), "sh", "-ec", command], check=True)


def connect(start, family="AF_INET", loss=0):
    """Two processes, each in a network namespace of its own, and the first about to send."""
    sender = start("unshare", "-n", python("3.12"), "-c", SENDER, env={"RANK": "1"})
    peer = start("unshare", "-n", python("3.12"), "-c", PEER.format(family=family, loss=loss))
    sender.expect("ready")
    peer.expect("ready")
    net, mask = ("10.9.0.", "/24") if family == "AF_INET" else ("fd09::", "/64 nodad")
    inside(sender, f"ip link add wire type veth peer name wire netns {peer.pid}")
    for number, job in enumerate((sender, peer), 1):
        inside(job, f"ip address add {net}{number}{mask} dev wire; ip link set wire up")
    for job in sender, peer:
        inside(job, "until ip link show wire | grep -q 'state UP'; do sleep 0.05; done")
    for job, answer in (peer, "listening"), (sender, "connected"):
        job.send(f"{net}2")
        job.expect(answer)
    peer.expect("accepted")
    return sender, peer


def test_sound_link_shows_its_traffic(start):
    sender, _ = connect(start)
    sender.send("go")
    report = FakeHost(libraries=()).diagnose(sender, duration=0.5)
    wire = links(report, "interface")["wire"]
    assert (wire["ranks"], wire["state"], wire["speed"]) == ("1", "up", "10 Gb/s")
    assert wire["sent_bytes"] > wire["received_bytes"] and wire["status"] == "ok"
    assert links(report, "tcp")["connections"]["state"] == "1 open"
    assert links(report, "tcp")["connections"]["status"] != "no answer from peers"


def has_given_up_twice(job):
    lines = [
        Path(f"/proc/{job.pid}/net/{name}").read_text().splitlines() for name in ("tcp", "tcp6")
    ]
    rows = [line.split() for listing in lines for line in listing[1:]]
    return any(max(int(row[6], 16), int(row[8])) >= 2 for row in rows)


@pytest.mark.parametrize(
    ("family", "cut", "state", "peer_address"),
    [
        ("AF_INET", "ip link set wire down", "down", "10.9.0.2"),
        ("AF_INET6", "ip address flush dev wire", "up", "fd09::2"),
    ],
)
def test_cut_link_names_the_connection(start, family, cut, state, peer_address):
    sender, peer = connect(start, family)
    inside(peer, cut)
    sender.send("go")
    wait_until(lambda: has_given_up_twice(sender))
    report = FakeHost(libraries=()).diagnose(sender)
    assert links(report, "interface")["wire"]["state"] == state
    assert links(report, "tcp")["connections"]["status"] == "no answer from peers"
    assert links(report, "tcp")["connections"]["state"] == "1 open, 1 stuck"
    assert f"rank 1 to {peer_address} port 7000" in alarms(report)["network_link"]["evidence"]
    assert report["culprits"] == []


def test_lossy_link_shows_what_is_sent_again(start):
    sender, _ = connect(start, loss=0.06)
    sender.send("go")
    host = FakeHost(libraries=())

    def caught_between_timeouts():
        report = host.diagnose(sender, duration=0.5)
        return links(report, "tcp")["connections"]["status"] == "losing packets" and report

    report = wait_until(caught_between_timeouts)
    assert links(report, "tcp")["connections"]["new_errors"] >= 20
    assert "sent again" in alarms(report)["network_link"]["evidence"]
