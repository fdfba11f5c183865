"""The rdma source, on trees that stand for sysfs in a mount namespace of gputap's own."""

import contextlib
import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from capturing import source
from fake_gpus import BUSY_GPU, FakeGpus
from harness import GPUTAP, gputap, needs_root, public_data, python, stats, wait_until
from hosting import findings

pytestmark = needs_root

TREE = Path("class/infiniband")
WITH_TREE = ("unshare", "-m", "sh", "-c", 'mount --bind class /sys/class && exec "$@"', "-")
GIB = 2**30


@pytest.fixture
def job(start):
    TREE.mkdir(parents=True)
    job = start(python("3.12"), "-c", "print('ready'); input()")
    job.expect("ready")
    return job


def path_of(port, name):
    device, number = port.split("/")
    return TREE / device / "ports" / number / name


def put(port, files):
    for name, value in files.items():
        path_of(port, name).parent.mkdir(parents=True, exist_ok=True)
        Path("draft").write_text(str(value))
        Path("draft").replace(path_of(port, name))


def add(port, amounts):
    put(port, {name: int(path_of(port, name).read_text()) + by for name, by in amounts.items()})


def make_port(port, files, speed=400, layer="InfiniBand"):
    put(
        port, {"state": "4: ACTIVE\n", "rate": f"{speed} Gb/sec (4X)\n", "link_layer": f"{layer}\n"}
    )
    put(port, files)


def copy_tree(name):
    shutil.copytree(public_data(f"infiniband/{name}"), TREE, dirs_exist_ok=True)


def ports():
    return {row["port"]: row for row in stats("trace.tap", "rdma")}


@contextlib.contextmanager
def recording(start, job):
    """The block begins once every counter has been read."""
    command = (GPUTAP, "attach", job.pid, "-t", "rdma", "-d", "10m", "-o", "trace.tap")
    recorder = start(*WITH_TREE, *command, stderr=subprocess.STDOUT)
    recorder.expect("Recording")
    wait_until(lambda: stats("trace.tap", "counters"))
    yield
    recorder.process.send_signal(signal.SIGINT)
    assert recorder.wait() == 0


def test_real_h100_host_with_known_traffic_is_healthy(start, job):
    copy_tree("h100-host")
    rails = [f"mlx5_{number}/1" for number in (0, 1, 4, 5, 6, 7, 8, 9)]
    with recording(start, job):
        for port in rails:
            # As much waiting as the port has had for its data since it came up.
            words, ticks = (
                int(path_of(port, f"counters/port_xmit_{name}").read_text())
                for name in ("data", "wait")
            )
            add(port, {"counters/port_xmit_data": GIB, "counters/port_rcv_data": GIB // 2})
            add(port, {"counters/port_xmit_wait": ticks * GIB // max(words, 1)})
            add(port, {"hw_counters/rx_read_requests": 7, "hw_counters/rx_write_requests": 90001})
        add("mlx5_bond_0/1", {"counters/port_xmit_data": GIB})
    rows = ports()
    assert sorted(rows) == [*rails, "mlx5_bond_0/1"]
    keys = ("sent_bytes", "received_bytes", "rx_read_requests", "rx_write_requests", "link_errors")
    for port in rails:
        assert [rows[port][key] for key in keys] == [4 * GIB, 2 * GIB, 7, 90001, 0]
        assert (rows[port]["speed_gbps"], rows[port]["link_layer"]) == (400, "InfiniBand")
    assert "mlx5_1/1 link_downed" in source("rdma")["reason"]
    assert findings() == {}


def test_faults_planted_in_the_real_host_are_found(start, job):
    copy_tree("h100-host")
    put("mlx5_6/1", {"counters/port_xmit_wait": 0})
    put("mlx5_4/1", {"rate": "100 Gb/sec (1X NDR)"})
    with recording(start, job):
        for number in (0, 4, 5, 6, 7):
            add(f"mlx5_{number}/1", {"counters/port_xmit_data": GIB})
        add("mlx5_5/1", {"counters/symbol_error": 12, "counters/link_error_recovery": 1})
        add("mlx5_6/1", {"counters/port_xmit_wait": 50_000_000})
        add("mlx5_6/1", {"hw_counters/packet_seq_err": 500})
        put("mlx5_9/1", {"state": "1: DOWN", "rate": "10 Gb/sec (4X SDR)"})
    found = findings()
    assert {rule: row["severity"] for rule, row in found.items()} == {
        "link_errors": "critical",
        "congestion": "warning",
        "slow_link": "warning",
    }
    assert found["slow_link"]["evidence"] == (
        "mlx5_4/1 runs at 100 Gb/s, and 4 like it at 400 Gb/s or more."
    )
    assert found["link_errors"]["evidence"] == (
        "mlx5_9/1 went down during the capture. Also found on mlx5_5/1."
    )
    assert "mlx5_6/1 sent 4096 MiB. It waited 50000000 ticks" in found["congestion"]["evidence"]
    assert "lost packets: 500 packet_seq_err." in found["congestion"]["evidence"]
    assert ports()["mlx5_5/1"]["link_errors"] == 13


def test_real_old_adapters(start, job):
    copy_tree("mlx4-i40iw")
    with recording(start, job):
        add("mlx4_0/1", {"counters_ext/port_xmit_data_64": 1000, "counters/port_rcv_errors": 2})
    rows = ports()
    assert (rows["mlx4_0/1"]["sent_bytes"], rows["mlx4_0/1"]["received_bytes"]) == (4000, 0)
    assert rows["mlx4_0/1"]["transmit_wait_ticks"] is rows["mlx4_0/1"]["rx_read_requests"] is None
    assert rows["i40iw0/1"]["sent_bytes"] is rows["i40iw0/1"]["link_errors"] is None
    reason = source("rdma")["reason"]
    assert "no counters for i40iw0/1" in reason and "mlx4_0/1 port_xmit_wait" in reason
    assert "mlx4_0/1 counted 2 port_rcv_errors" in findings()["link_errors"]["evidence"]


def test_wraps_resets_and_each_drivers_names(start, job):
    data, writes = "counters/port_xmit_data", "hw_counters/rx_write_requests"
    cases = {
        # port: file, first value, second value, column, what was counted
        "wraps/1": (writes, 2**32 - 10, 5, "rx_write_requests", 15),
        "is_reset/1": (writes, 10**6, 3, "rx_write_requests", 3),
        "data_is_reset/1": (data, 2**32 - 10, 5, "sent_bytes", 20),
        "passes_32_bits/1": (data, 2**32 - 10, 2**32 + 10, "sent_bytes", 80),
        "sticks/1": (data, 2**32 - 11, 2**32 - 1, "sent_bytes", 40),
        "huge/1": (data, 2**63 + 1, 2**63 + 2, "sent_bytes", 4),
        "vport/1": ("hw_counters/vport_rx_read_requests", 1, 3, "rx_read_requests", 2),
        "vport/2": ("hw_counters/vport_rx_write_requests", 1, 4, "rx_write_requests", 3),
        "bnxt_re0/1": ("hw_counters/rx_read_req", 0, 9, "rx_read_requests", 9),
        "irdma0/1": ("hw_counters/InRdmaWrites", 0, 8, "rx_write_requests", 8),
        "efa_0/1": ("hw_counters/tx_bytes", 2**64 - 1, 99, "sent_bytes", 100),
        "roce/1": ("hw_counters/rp_cnp_handled", 0, 6, "congestion_notices", 6),
    }
    for port, (name, first, *_) in cases.items():
        make_port(port, {name: first})
    make_port("falters/1", {data: 100}, speed=2.5)
    make_port("down/1", {"state": "1: DOWN\n", data: 0})
    with recording(start, job):
        put("falters/1", {data: "N/A (no PMA)\n"})
        for port, (name, _, second, *_) in cases.items():
            put(port, {name: f"{second}\n"})
        wait_until(lambda: "sticks/1 port_xmit_data" in (source("rdma")["reason"] or ""))
        put("falters/1", {data: 101})
    rows = ports()
    assert {port: rows[port][case[3]] for port, case in cases.items()} == {
        port: case[4] for port, case in cases.items()
    }
    assert (rows["falters/1"]["sent_bytes"], rows["falters/1"]["speed_gbps"]) == (4, 2.5)
    assert "down/1" not in rows
    stuck = next(row for row in stats("trace.tap", "counters") if row["subject"] == "sticks/1")
    assert stuck["last"] is None
    assert findings()["slow_link"]["severity"] == "info"


@pytest.mark.parametrize(("state", "words"), [(None, "no RDMA port;"), ("2: INIT", "is active")])
def test_without_a_port_it_says_why(job, state, words):
    if state:
        make_port("mlx5_0/1", {"state": state})
    options = ("-t", "rdma,pystack", "-d", "50ms", "-o", "trace.tap")
    gputap("attach", job.pid, *options, prefix=WITH_TREE)
    assert source("rdma")["status"] == "unavailable" and words in source("rdma")["reason"]


def test_both_host_sources_outlast_trimming_to_steps(start):
    make_port("mlx5_0/1", {"counters/port_xmit_data": 1})
    gpus = FakeGpus(["nvml"], BUSY_GPU)
    job = start(
        python("3.12"),
        "-c",
        "import time\ndef step(): time.sleep(0.2)\nprint('ready')\nwhile True: step()",
    )
    job.expect("ready")
    options = ("--steps", "3", "--step-entry", "__main__:step", "-o", "trace.tap")
    gputap("attach", job.pid, "-t", "rdma,dcgm", *options, prefix=WITH_TREE, env=gpus.env)
    assert (ports()["mlx5_0/1"]["speed_gbps"], ports()["mlx5_0/1"]["sent_bytes"]) == (400, 0)
    assert stats("trace.tap", "dcgm")[0]["max_clock_mhz"] == 2000
    for without, rows in (("rdma", 0), ("dcgm", 1)):
        done = gputap("stats", "trace.tap", "-r", "rdma", "--without", without, "--json")
        assert len(json.loads(done.stdout)) == rows
