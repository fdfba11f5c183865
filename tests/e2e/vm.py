"""Runs a shell command on Debian's kernel, in an emulated x86-64 machine."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from harness import BUILD, CACHE, GPUTAP, PATIENCE, ROOT

KERNEL = CACHE / "vm-kernel" / "vmlinuz"
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin GPUTAP_DCGM=off
mkdir /proc /sys
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
chmod 1777 /tmp /work
cd /work
{command}
status=$?
stty -F /dev/ttyS1 raw
rm /work/gputap
tar cz . >/dev/ttyS1
echo "exit status $status"
poweroff -f
"""


def copy_into(root, path):
    copy = root / Path(path).relative_to("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if Path(path).is_dir() else shutil.copy)(path, copy)


def run_in_vm(command, folder, programs, data, scratch):
    """Runs the command as root in a copy of the folder, whose new contents then come back.

    The folder has a gputap. The machine has BusyBox, these programs of the host's with their
    libraries, and the data.
    """
    root = scratch / "root"
    shutil.copytree(folder, root / "work")
    libraries = subprocess.check_output(
        ["ldd", GPUTAP, BUILD / "gputap-probe.so", *programs], text=True
    )
    for path in {*map(str, programs), *data, *re.findall(r"(/\S+) \(0x", libraries)}:
        copy_into(root, path)
    for name in ("bin", "dev", "tmp"):
        (root / name).mkdir()
    shutil.copy(CACHE / "busybox" / "bin" / "busybox", root / "bin")
    (root / "init").write_text(INIT.format(command=command))
    (root / "init").chmod(0o755)

    results = scratch / "results.tar.gz"
    qemu = ["qemu-system-x86_64", "-accel", "tcg", "-m", "2G"]
    ports = ["-serial", "mon:stdio", "-serial", f"file:{results}"]
    done = subprocess.run(
        ["timeout", str(2 * PATIENCE), ROOT / "scripts" / "boot-vm", KERNEL, root, *qemu, *ports],
        env={**os.environ, "KERNEL_OPTIONS": "console=ttyS0 mitigations=off no_timer_check"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout
    with tarfile.open(results) as archive:
        archive.extractall(folder)
