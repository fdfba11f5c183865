"""Container images made of this machine's files, since no test may contact a registry."""

import hashlib
import io
import json
import re
import subprocess
import tarfile
from pathlib import Path

from harness import GPUTAP, ROOT

PRODUCT, TOOLS = "test.invalid/gputap", "test.invalid/tools"
TAG = "local"


def with_libraries(*paths):
    needed = subprocess.run(["ldd", *paths], capture_output=True, text=True).stdout
    return {str(path): path for path in (*paths, *re.findall(r"(/\S+) \(0x", needed))}


def libraries_of(*packages):
    listed = subprocess.check_output(["dpkg", "--listfiles", *packages], text=True)
    return re.findall(r"^\S*/lib/[^/]+/lib[^/]+\.so\.\d+$", listed, re.MULTILINE)


def add_blob(archive, data):
    member = tarfile.TarInfo(hashlib.sha256(data).hexdigest())
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))
    return member.name


def add_image(archive, name, files, config):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as contents:
        for inside, source in files.items():
            contents.add(source, inside)
    digest = add_blob(archive, layer.getvalue())
    machine = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    about = {"architecture": machine, "os": "linux", "config": config}
    about["rootfs"] = {"type": "layers", "diff_ids": [f"sha256:{digest}"]}
    config_name = add_blob(archive, json.dumps(about).encode())
    return {"Config": config_name, "RepoTags": [f"{name}:{TAG}"], "Layers": [digest]}


def add_product(archive):
    """The Dockerfile's last stage, with no more of its packages than their libraries."""
    stage = (ROOT / "deploy/Dockerfile").read_text().split("\nFROM ")[-1]
    packages = re.search(r"--no-install-recommends (.*) \\", stage)[1].split()
    entry = json.loads(re.search(r"ENTRYPOINT (.*)", stage)[1])
    files = with_libraries(GPUTAP, *libraries_of(*packages))
    files[entry[0]] = files.pop(str(GPUTAP))
    user = re.search(r"USER (.*)", stage)[1]
    return add_image(archive, PRODUCT, files, {"Entrypoint": entry, "User": user})


def write_images(path):
    """As `docker save` would. TOOLS keeps a pod's namespaces open, and can run a mounted Python."""
    files = with_libraries("/bin/sleep", *libraries_of("libc6"))
    with tarfile.open(path, "w") as archive:
        tools = add_image(archive, TOOLS, files, {"Entrypoint": ["/bin/sleep", "infinity"]})
        manifest = Path(path).with_name("manifest.json")
        manifest.write_text(json.dumps([tools, add_product(archive)]))
        archive.add(manifest, manifest.name)
