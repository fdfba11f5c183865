"""Programs that start under gputap."""

import subprocess
import sys
import textwrap
from pathlib import Path

from harness import GPUTAP, PATIENCE, gputap


def profile(*arguments, output="x.tap", **options):
    """Runs `gputap profile ARGUMENTS` to its end, with no summary. The result has `.trace` too."""
    done = gputap("profile", "--stats=false", "-o", output, *arguments, **options)
    done.trace = Path(options.get("cwd", "."), output).absolute()
    return done


def profiling(*arguments, output="x.tap"):
    """The same as a command, for the `start` fixture. Its PID is gputap's."""
    return (GPUTAP, "profile", "--stats=false", "-o", output, *arguments)


def script(source, interpreter=sys.executable):
    """The command that runs this Python."""
    return (interpreter, "-c", textwrap.dedent(source))


def compiled(source, *flags, name="program", compiler="cc"):
    """Builds a small program at that path."""
    path = Path(name).absolute()
    language = "c++" if compiler.endswith("++") else "c"
    command = [compiler, "-O1", "-x", language, "-", "-x", "none", "-o", path, *flags]
    subprocess.run(command, input=textwrap.dedent(source), text=True, check=True, timeout=PATIENCE)
    return path
