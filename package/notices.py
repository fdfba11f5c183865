"""Writes the notices of all that the linker put into the program: notices.py LINK_MAP OUTPUT

It fails on code whose terms nobody has looked at.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

WEB = Path(__file__).resolve().parents[1] / "web"

# Each archive's library, and the licence that it is used under where there is a choice.
LIBRARIES = {
    "libbpf.a": "libbpf, under BSD-2-Clause",
    "libcrypto.a": "OpenSSL, under Apache-2.0",
    "libssl.a": "OpenSSL, under Apache-2.0",
    "libevent.a": "libevent, under BSD-3-Clause",
    "libevent_openssl.a": "libevent, under BSD-3-Clause",
    "libevent_pthreads.a": "libevent, under BSD-3-Clause",
    "libjansson.a": "Jansson, under MIT",
    "libsqlite3.a": "SQLite, in the public domain",
    "libxxhash.a": "xxHash, under BSD-2-Clause",
    "libz.a": "zlib, under Zlib",
    "libzstd.a": "Zstandard, under BSD-3-Clause",
}
# Our own, and the runtimes whose exceptions leave linked programs free of any duty.
EXEMPT = {"libcore.a", "libgcc.a", "libc_nonshared.a"}
# The rest of libiberty is under the LGPL, which would ask for a way to relink the program.
DEMANGLER = ("libiberty.a", "cp-demangle.o")

PREFACE = """\
gputap is under the Apache License 2.0, whose text is in LICENSE beside this file. Its eBPF
programs are also offered under BSD-2-Clause or GPL-2.0-only, as they tell the kernel.

The program holds the following. A distribution's statement covers a whole source package,
so it may name licences of build scripts and tools that are not part of gputap.
"""
DEMANGLER_TERMS = """\
Copyright (C) Free Software Foundation, Inc. Only cp-demangle.c is linked, unchanged. It is
under the GPL, version 2 or later, with unlimited permission to link its compiled form into
other programs and to distribute those without restriction.
"""


def distribution_notice(archive: Path) -> str:
    owner = subprocess.check_output(["dpkg-query", "-S", archive.resolve()], text=True)
    name = owner.split(":")[0]
    version = subprocess.check_output(["dpkg-query", "-W", owner.split(": ")[0]], text=True)
    terms = Path("/usr/share/doc", name, "copyright").read_text()
    return f"From {name} {version.split()[1]}.\n\n{terms}"


def linked_notices(link_map: str) -> dict[str, str]:
    archives, notices = {}, {}
    for path, member in re.findall(r"^(\S+\.a)\((\S+)\)", link_map, re.M):
        archive = Path(path)
        if archive.name in LIBRARIES:
            archives[LIBRARIES[archive.name]] = archive
        elif (archive.name, member) == DEMANGLER:
            notices["GCC's demangler, from libiberty"] = DEMANGLER_TERMS
        elif archive.name not in EXEMPT:
            sys.exit(f"{path}({member}) is linked in; read its licence, then list it in {__file__}")
    if not archives:
        sys.exit("the link map names no library; link with GNU ld")
    return notices | {title: distribution_notice(path) for title, path in archives.items()}


def page_notices() -> dict[str, str]:
    packages = json.loads((WEB / "package-lock.json").read_text())["packages"]
    return {
        f"{Path(folder).name} {package['version']}, in the web pages": (
            WEB / folder / "LICENSE"
        ).read_text()
        for folder, package in packages.items()
        if folder and not package.get("dev")
    }


def main(link_map: str, output: str) -> None:
    notices = linked_notices(Path(link_map).read_text()) | page_notices()
    sections = [f"{title}\n{'=' * len(title)}\n\n{notices[title]}" for title in sorted(notices)]
    Path(output).write_text("\n\n".join([PREFACE, *sections]))


if __name__ == "__main__":
    main(*sys.argv[1:])
