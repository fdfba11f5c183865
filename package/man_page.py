"""Writes the manual page from the program's help: man_page.py PROGRAM SHARE"""

import gzip
import itertools
import sys
from pathlib import Path

from help_text import Command, ask, read_commands


def escape(line: str) -> str:
    """So that roff shows it as it is, and what is copied from the page works in a shell."""
    names = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    return r"\&" + "".join(names.get(character, character) for character in line)


def is_laid_out(line: str) -> bool:
    return line.startswith((" ", "example:"))


def section(command: Command) -> list[str]:
    usage, *rest = command.help.removeprefix("usage: ").splitlines()
    lines = [f".SH {command.name.upper()}", f".B {escape(usage)}"]
    for keeps_lines, group in itertools.groupby(rest, is_laid_out):
        text = [escape(line) if line else ".PP" for line in group]
        lines += [".nf", *text, ".fi"] if keeps_lines else text
    return lines


def man_page(program: str) -> str:
    commands = read_commands(program)
    purpose = ask(program, "--help").splitlines()[0].removeprefix("gputap ").rstrip(".")
    lines = [f'.TH GPUTAP 1 "" "{ask(program, "--version").strip()}"', ".nh", ".ad l"]
    lines += [".SH NAME", rf"gputap \- {purpose}"]
    lines += [".SH SYNOPSIS", ".B gputap", r"\fICOMMAND\fP [options]", ".SH COMMANDS"]
    for command in commands:
        lines += [".TP 10", f".B {command.name}", escape(command.summary)]
    for command in commands:
        lines += section(command)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    path = Path(sys.argv[2], "man/man1/gputap.1.gz")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(man_page(sys.argv[1]).encode(), mtime=0))
