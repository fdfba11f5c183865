"""What the program's help says of its commands."""

import re
import subprocess
from dataclasses import dataclass

OPTION = r"(?<![\w-])(?:--[a-z][a-z0-9-]*|-[a-z]\b)"
# Of what may be another command's options: a quotation, or as in "the samples of -s cpu".
MENTION = r"\s'[^'\n]+'| of -.*"


@dataclass
class Command:
    name: str
    summary: str
    help: str

    def reference(self) -> str:
        """The help without its examples, which hold other programs' options too."""
        return re.split(r"^(?:example: |  gputap )", self.help, maxsplit=1, flags=re.M)[0]

    def options(self) -> list[str]:
        return sorted({"--help", *re.findall(OPTION, re.sub(MENTION, "", self.reference()))})

    def choices(self) -> dict[str, list[str]]:
        """The values of options that are written as in `--measure cpu|gpu`."""
        found = re.findall(r"(?:(-[a-z]), )?(--[a-z-]+) ([\w-]+\|\S+)", self.reference())
        return {
            option: re.findall(r"(?:^|\|)([a-z][\w-]*)", values)
            for letter, name, values in found
            for option in (letter, name)
            if option
        }


def ask(program: str, *arguments: str) -> str:
    return subprocess.check_output([program, *arguments], text=True)


def read_commands(program: str) -> list[Command]:
    listed = re.findall(r"^  ([a-z]+) +(.+)$", ask(program, "--help"), re.M)
    return [Command(name, summary, ask(program, "help", name)) for name, summary in listed]
