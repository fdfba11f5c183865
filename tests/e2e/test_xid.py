"""XIDs from kernel logs: every form of log, cause and aftermath, and when a fault expires."""

import gzip
import json
import os
import random
import shlex
import struct
import subprocess
import sys
import time
from collections import Counter

import pytest
from harness import GPUTAP, PATIENCE, gputap, needs_root, public_data

GPU, OTHER_GPU = "0000:3b:00", "0000:5e:00"
DRIVER_LOADS = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.90.07"


def xid(code, text="Ch 00000008", pci=GPU):
    return f"NVRM: Xid (PCI:{pci}): {code}, {text}"


def dmesg(*messages, gap=1):
    return "".join(f"[{100 + gap * i:5}.000000] {text}\n" for i, text in enumerate(messages))


def diagnose(*arguments, **options):
    done = gputap("diagnose", *arguments, "--json", status=None, **options)
    assert done.returncode in (0, 3), done.stderr
    result = json.loads(done.stdout)
    assert (done.returncode == 3) == (result["verdict"] in ("gpu-fault", "hang", "slow"))
    return result


@pytest.fixture
def judge(tmp_path):
    def run(log):
        (tmp_path / "log").write_bytes(log.encode() if isinstance(log, str) else log)
        return diagnose("--kernel-log", tmp_path / "log")

    return run


def rows(result, *fields):
    return [tuple(row[field] for field in fields) for row in result["xids"]]


@pytest.mark.parametrize(
    ("name", "verdict", "counts"),
    [
        ("boot-no-xid", "healthy", {}),
        ("kmsg-peermem", "healthy", {}),
        ("nccl-watchdog-desync", "unknown", {}),
        ("fabricmanager", "healthy", {12028: 1}),
        ("xid119-gsp-timeout", "gpu-fault", {119: 5}),
        ("xid13-xid43-app-fault", "gpu-fault", {13: 629, 43: 7}),
        ("xid149-xid154-nvlink", "gpu-fault", {149: 5, 154: 4}),
        ("xid79-fallen-off-bus-sxid", "gpu-fault", {79: 1, 20034: 8}),
    ],
)
def test_real_logs(name, verdict, counts):
    result = diagnose("--kernel-log", public_data(f"kernel-logs/{name}.log"))
    found = Counter()
    for code, count, role in rows(result, "code", "count", "role"):
        found[code] += count
        assert role == ("cause" if code == next(iter(counts)) else "aftermath")
    assert (result["verdict"], list(found.items())) == (verdict, list(counts.items()))


def journal_entry(second, message):
    return {
        "__CURSOR": "s=1",
        "__REALTIME_TIMESTAMP": str((1740327840 + second) * 10**6),
        "_TRANSPORT": "kernel",
        "MESSAGE": message,
        "_HOSTNAME": "node7",
    }


def exported(second, message):
    return "".join(f"{key}={value}\n" for key, value in journal_entry(second, message).items())


# Each form's line, the host that it names, and how its first time is shown.
BOOT, UTC = "10.500 s after boot", "2025-02-23T16:24:10Z"
FORMS = {
    "dmesg": ("[   {s}.500000] {m}", None, BOOT),
    "raw": ("<4>[   {s}.500000] {m}", None, BOOT),
    "caller": ("[   {s}.500000] [  T812] {m}", None, BOOT),
    "ctime": ("[Sun Feb 23 16:24:{s} 2025] {m}", None, "Sun Feb 23 16:24:10 2025"),
    "german": ("[So Feb 23 16:24:{s} 2025] {m}", None, "So Feb 23 16:24:10 2025"),
    "human": ("[  +0.0000{s}] {m}", None, None),
    "decoded": ("kern  :warn  : 2025-02-23T16:24:{s},498559+01:00 {m}", None, UTC[:-1] + "+01:00"),
    "colour": ("\x1b[32m[   {s}.500000] \x1b[0m\x1b[1m{m}\x1b[0m", None, BOOT),
    "bare": ("{m}", None, None),
    "kmsg": ("4,12{s},{s}500000,-;{m}\n SUBSYSTEM=pci", None, BOOT),
    "journal": ("Feb 23 16:24:{s} node7 kernel: {m}", "node7", "Feb 23 16:24:10"),
    "french": ("févr. 23 16:24:{s} node7 kernel: {m}", "node7", None),
    "iso": ("2025-02-23T16:24:{s}+0000 node7 kernel: {m}", "node7", UTC[:-1] + "+0000"),
    "full": (
        "Sun 2025-02-23 16:24:{s} UTC node7 kernel: {m}",
        "node7",
        "Sun 2025-02-23 16:24:10 UTC",
    ),
    "unix": ("17403278{s}.000000 node7 kernel: {m}", "node7", "2025-02-23T16:23:30Z"),
    "monotonic": ("[   {s}.500000] node7 kernel: {m}", "node7", BOOT),
    "syslog": ("Feb  3 16:24:{s} node7 kernel: [ 8{s}.1] {m}", "node7", "Feb  3 16:24:10"),
    "rfc5424": ("<4>1 2025-02-23T16:24:{s}.1Z node7 kernel - - - {m}", "node7", UTC),
    "pdsh": ("node7: [   {s}.500000] {m}", "node7", BOOT),
    "grep": ("/var/log/kern.log:Feb 23 16:24:{s} node7 kernel: {m}", "node7", "Feb 23 16:24:10"),
    "json": (lambda s, m: json.dumps(journal_entry(s, m)), "node7", UTC),
    "json-bytes": (
        lambda s, m: json.dumps(journal_entry(s, list(m.encode())), separators=",:"),
        "node7",
        UTC,
    ),
    "json-pretty": (lambda s, m: json.dumps(journal_entry(s, m), indent="\t"), "node7", UTC),
    "export": (exported, "node7", UTC),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_log(judge, form):
    line, host, first = FORMS[form]
    spell = line if callable(line) else lambda s, m: line.format(s=s, m=m)
    clean = spell(19, "ACPI: bus type PCI registered") + "\n"
    assert judge(clean)["verdict"] == "healthy"
    messages = [xid(62, "pid=71, name=python3, 0a76(2b00)"), xid(45), xid(45)]
    result = judge("".join(spell(10 + i, text) + "\n" for i, text in enumerate(messages)) + clean)
    assert rows(result, "code", "pci", "count", "role", "host") == [
        (62, GPU, 1, "cause", host),
        (45, GPU, 2, "aftermath", host),
    ]
    assert rows(result, "first", "pid", "process", "message")[0] == (
        first,
        71,
        "python3",
        "0a76(2b00)",
    )
    assert result["conclusion"].startswith("Xid 62 ")
    assert len(result["findings"]) == 1


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        lambda text: bytes(5000) + text.rstrip().encode(),
        lambda text: f"$ sudo dmesg\n{'x' * 100000}\n{text}{xid(79)[:-14]}".encode(),
    ],
)
def test_files_as_people_save_them(judge, save):
    result = judge(save(dmesg(xid(31), xid(31))))
    assert rows(result, "code", "count", "fault", "first") == [
        (31, 2, "application", "100.000 s after boot")
    ]


def test_standard_input():
    assert rows(diagnose("--kernel-log", "-", input=dmesg(xid(48))), "code") == [(48,)]


OFF_THE_BUS = [
    f"NVRM: The NVIDIA GPU {GPU}.0",
    "NVRM: (PCI ID: 10de:2901) installed in this system has",
    "NVRM: fallen off the bus and is not responding to commands.",
]
FELL = f"NVRM: GPU {GPU}.0: GPU has fallen off the bus."
SWITCH = "nvidia-nvswitch0: SXid (PCI:0000:3b:00.0): 20034, Fatal, Link 63 LTSSM Fault Up"
MANAGER = "detected NVSwitch fatal error 20034 on fid 0 on NVSwitch pci bus id 00000000:3B:00.0"


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        (["NVRM: Xid (0000:3B:00): 14, Channel 00000001"], (14, 1, None, None)),
        ([xid(31, "pid=12, name=ray::Worker, Ch 8")], (31, 1, 12, "ray::Worker")),
        ([xid(31, "pid=12, Ch 8")], (31, 1, 12, None)),
        ([xid(79, "pid='<unknown>', name=<unknown>, Gone"), FELL], (79, 1, None, None)),
        ([FELL, xid(79)], (79, 1, None, None)),
        ([xid(94, "pid=7, name=a, Contained", f"{GPU} GPU-I:01 GPU-CI:00")], (94, 1, 7, "a")),
        ([xid(79, "")[:-2]], (79, 1, None, None)),
        ([FELL], (79, 1, None, None)),
        (OFF_THE_BUS, (79, 1, None, None)),
        (["\\x0a".join(OFF_THE_BUS)], (79, 1, None, None)),
        ([xid(79), DRIVER_LOADS, *OFF_THE_BUS], (79, 2, None, None)),
        ([xid(13), f"message repeated 41 times: [ {xid(13)}]"], (13, 42, None, None)),
        ([xid(13), "last message repeated 3 times"], (13, 4, None, None)),
        ([xid(13), "eth0 is up", "last message repeated 3 times"], (13, 1, None, None)),
        ([MANAGER], (20034, 1, None, None)),
        ([SWITCH, MANAGER], (20034, 1, None, None)),
    ],
)
def test_forms_of_message(judge, messages, expected):
    result = judge(dmesg(*messages))
    assert rows(result, "pci", "code", "count", "pid", "process") == [(GPU, *expected)]
    assert result["verdict"] == "gpu-fault"


def test_an_exported_message_of_several_lines(judge):
    message = "\n".join(OFF_THE_BUS).encode()
    entry = b"MESSAGE\n" + struct.pack("<Q", len(message)) + message + b"\n_HOSTNAME=node7\n\n"
    assert rows(judge(b"__CURSOR=s=1\n" + entry), "code", "pci", "host") == [(79, GPU, "node7")]


def test_hosts_are_apart_and_a_quoting_program_adds_nothing(judge):
    lines = [("a kernel", xid(62)), ("a monitor[8]", xid(62)), ("b kernel", xid(45))]
    result = judge("".join(f"Feb 23 16:24:10 {tag}: {text}\n" for tag, text in lines))
    assert rows(result, "host", "code", "count", "role") == [
        ("a", 62, 1, "cause"),
        ("b", 45, 1, "cause"),
    ]


@pytest.mark.parametrize(
    ("messages", "gap", "expected"),
    [
        ([xid(62), xid(45)], 1, [(62, "cause"), (45, "aftermath")]),
        ([xid(45), xid(62), xid(45)], 1, [(62, "cause"), (45, "aftermath")]),
        ([xid(62), xid(45)], 3600, [(62, "cause"), (45, "cause")]),
        ([xid(31), xid(79)], 1, [(79, "cause"), (31, "cause")]),
        ([xid(48), xid(63), xid(31)], 1, [(48, "cause"), (63, "aftermath"), (31, "aftermath")]),
        ([xid(31), xid(43, pci=OTHER_GPU)], 1, [(31, "cause"), (43, "cause")]),
        ([xid(79), xid(74, pci=OTHER_GPU)], 1, [(79, "cause"), (74, "aftermath")]),
    ],
)
def test_cause_and_aftermath(judge, messages, gap, expected):
    assert rows(judge(dmesg(*messages, gap=gap)), "code", "role") == expected


def test_the_advice_is_that_of_the_gravest(judge):
    action = "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"
    (finding,) = judge(dmesg(xid(119), xid(154, action)))["findings"]
    assert finding["title"].startswith("Xid 119 ")
    assert finding["advice"] == "Drain the host and reboot it."


@pytest.mark.parametrize(
    "message",
    [xid(63), xid(92), xid(145, "RLW_RXPIPE Nonfatal XC0"), SWITCH.replace("Fatal", "Non-fatal")],
)
def test_harmless_codes_are_warnings(judge, message):
    result = judge(dmesg(message))
    assert result["verdict"] == "healthy"
    assert [finding["severity"] for finding in result["findings"]] == ["warning"]


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ("", "is empty"),
        ("dmesg: read kernel buffer failed: Operation not permitted\n", "no message of the kernel"),
        ("Feb 23 16:24:10 node7 sshd[4]: Accepted publickey\n", "no message of the kernel"),
        ("[2025-02-23 16:24:10,123] INFO step 4\n", "no message of the kernel"),
        ("[16:24:10] step 4\n2025-02-23 16:24:10,123 step 5\n", "no message of the kernel"),
        (gzip.compress(dmesg(*["eth0 is up"] * 5000).encode(), mtime=0)[:-100], "cut short"),
        (dmesg(xid(79, ""))[:-4], "cut short"),
        (dmesg(xid(48).replace(" (", "\n(")), "wrapped, joined or edited"),
        (dmesg(xid(48, pci="xxxx:xx:xx")), "wrapped, joined or edited"),
        (dmesg(f"{xid(63)} {xid(48)}"), "wrapped, joined or edited"),
    ],
    ids=range(10),
)
def test_what_is_no_whole_kernel_log_is_not_healthy(judge, log, reason):
    result = judge(log)
    assert result["verdict"] == "unknown"
    assert reason in result["unexamined"][0]["reason"]


def test_unreadable_files_are_errors(tmp_path):
    (tmp_path / "binary").write_bytes(random.Random(1).randbytes(4096))
    for name, message in [("binary", "is not text"), ("absent", "No such"), ("", "directory")]:
        assert message in gputap("diagnose", "--kernel-log", tmp_path / name, status=1).stderr


def test_a_flood_takes_bounded_memory():
    command = [GPUTAP, "diagnose", "--kernel-log", "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        for part in range(30):
            messages = (xid(13, f"pid={part * 10000 + i + 1}, {'x' * 200}") for i in range(10000))
            reader.stdin.write(dmesg(*messages).encode())
        with open(f"/proc/{reader.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        output, _ = reader.communicate(timeout=PATIENCE)
    assert rows(json.loads(output), "code", "count", "pid") == [(13, 300000, 300000)]
    assert peak < 30000  # KiB, for 75 MB


def diagnose_live(tmp_path, *records):
    """Examines rank 5, which is PID 2 of a namespace in which a file stands for /dev/kmsg."""
    now = time.monotonic()
    # A record of age 0 is dated ahead, as the process must be older than its XID.
    times = [max(now - age, 0) if age else now + PATIENCE for age, _ in records]
    lines = (f"4,{i},{int(times[i] * 1e6)},-;{text}\n" for i, (_, text) in enumerate(records))
    (tmp_path / "kmsg").write_text("".join(lines))
    os.mkfifo(tmp_path / "ready")
    job = (
        "import signal; print('trainer', end='', file=open('/proc/self/comm', 'w'), flush=True); "
        "open('ready', 'w').close(); signal.pause()"
    )
    script = f"RANK=5 {sys.executable} -c {shlex.quote(job)} & cat ready; "
    script += 'mount --bind kmsg /dev/kmsg && "$@"'
    prefix = [
        "unshare",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        script,
        "sh",
    ]
    return diagnose("2", "-d", "0", "--no-probe", prefix=prefix, cwd=tmp_path)


RESET_DONE = xid(154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)")


@needs_root
@pytest.mark.parametrize(
    ("messages", "is_current"),
    [
        ([xid(48)], True),
        ([DRIVER_LOADS, xid(48)], True),
        ([xid(48), xid(45), DRIVER_LOADS], False),
        ([xid(48), RESET_DONE], False),
        ([xid(48), RESET_DONE.replace(GPU, OTHER_GPU)], True),
        ([xid(79), f"pci {GPU}.0: [10de:2330] type 00 class 0x030200"], False),
        ([xid(48), DRIVER_LOADS, xid(48)], True),
    ],
)
def test_a_hardware_fault_stays_until_it_is_recovered(tmp_path, messages, is_current):
    result = diagnose_live(tmp_path, *((3600, message) for message in messages))
    assert result["xids"][0]["current"] == is_current
    assert (result["verdict"] == "gpu-fault") == is_current


@needs_root
def test_an_application_fault_names_the_rank_that_it_hit(tmp_path):
    hit, later = xid(43, "pid=2, name=trainer, Ch 8"), xid(43, "pid=999, name=other, Ch 8")
    result = diagnose_live(tmp_path, (0, xid(13)), (0, hit), (0, later))
    assert result["verdict"] == "gpu-fault"
    assert rows(result, "code", "pid", "ranks") == [(13, 2, "5"), (43, 2, "5")]
    (culprit,) = result["culprits"]
    assert (culprit["rank"], culprit["pid"], culprit["host"]) == (5, 2, os.uname().nodename)
    assert (culprit["cause"], culprit["verdict"]) == ("xid", "gpu-fault")


@needs_root
def test_an_application_fault_expires_when_its_pid_is_anothers(tmp_path):
    result = diagnose_live(tmp_path, *[(3600, xid(31, "pid=2, name=trainer, Ch 8"))] * 2)
    assert result["verdict"] != "gpu-fault"
    assert rows(result, "code", "count", "current", "ranks") == [(31, 2, False, None)]
    assert [row["severity"] for row in result["findings"] if row["rule"] == "xid"] == ["info"]
